package layout

import (
	"crypto/sha256"
	"fmt"

	"github.com/murmurations-ai/flyway-go/did"
)

// What we keep of trust that has ended.
const (
	Archive = "flyway/archive"
	// Recognitions holds a folder for each peer of which a recognition has ended.
	Recognitions = Archive + "/peers"
	// Withdrawals holds a folder for each peer from which we have withdrawn.
	Withdrawals = Archive + "/withdrawals"
	// HeldLists holds the parts of the lists that the archives name.
	HeldLists = Archive + "/held"
	// Replaced holds files that we overwrote.
	Replaced = Archive + "/replaced"
	// FormerKeys holds, for each key of ours, the list of the keys before it.
	FormerKeys = Archive + "/keys"
)

// PeerFolder is a peer's part of [Recognitions] or [Withdrawals]. Its own files
// start with "@", and so differ from the folders of longer DIDs.
func PeerFolder(folder string, peer did.DID) string { return folder + "/" + peer.Path() }

// Ended names the nth archive of a peer, by the hash of its file.
func Ended(peer did.DID, n int, hash [sha256.Size]byte) string {
	return fmt.Sprintf("%s/@%06d-%x.yaml", PeerFolder(Recognitions, peer), n, hash[:16])
}

// BindingWithdrawal names a withdrawal from a peer, by the hash of its file.
func BindingWithdrawal(peer did.DID, hash [sha256.Size]byte) string {
	return fmt.Sprintf("%s/@%x.yaml", PeerFolder(Withdrawals, peer), hash[:16])
}

// Succession names the list of our keys before one.
func Succession(keyID string, public []byte) string {
	sum := sha256.Sum256(append([]byte(keyID), public...))
	return fmt.Sprintf("%s/%x.yaml", FormerKeys, sum[:16])
}

// Kept names the copy of a file that we overwrote, by its content.
func Kept(folder, extension string, data []byte) string {
	sum := sha256.Sum256(data)
	return fmt.Sprintf("%s/%x%s", folder, sum[:16], extension)
}
