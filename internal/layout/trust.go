package layout

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"

	"github.com/murmurations-ai/flyway-go/did"
)

// Our identity, which we publish.
const (
	Document   = ".well-known/did.json"
	Statement  = "flyway/entity-statement.json"
	Profile    = "flyway/profile.json"
	KeyHistory = "flyway/key-history.json"
	// VouchLists holds the parts of the lists that the history names.
	VouchLists = "flyway/key-history"
)

// Part names one part of a list of digests, in a folder of them.
func Part(folder string, digest [sha256.Size]byte) string {
	return fmt.Sprintf("%s/%x.txt", folder, digest)
}

var optionalFile = regexp.MustCompile(`/(flyway/(?:profile\.json|key-history\.json|key-history/[0-9a-f]{64}\.txt))$`)

// OptionalFile returns the record that a URL's path asks for, under any prefix, if
// that is one which not every identity has: the profile, the key history or a part
// of a vouch list.
func OptionalFile(urlPath string) (name string, ok bool) {
	if match := optionalFile.FindStringSubmatch(urlPath); match != nil {
		return match[1], true
	}
	return "", false
}

// Whom we recognize.
const (
	Roster       = "flyway/peers.yaml"
	PeerCache    = "flyway/peers"
	Unrecognized = "flyway/unrecognized"
)

// PeerDocument names our copy of a peer's DID document.
func PeerDocument(peer did.DID) string { return PeerCache + "/" + peer.Path() + "/did.json" }

// PeerStatement names our copy of a peer's entity statement.
func PeerStatement(peer did.DID) string {
	return PeerCache + "/" + peer.Path() + "/entity-statement.json"
}

// PeerProfile names our copy of a peer's signed profile.
func PeerProfile(peer did.DID) string { return PeerCache + "/" + peer.Path() + "/@profile.json" }

// PeerKeys holds our copies of a peer's key histories and vouch lists, each named
// by its content. No DID's folder starts with "@".
func PeerKeys(peer did.DID) string { return PeerCache + "/" + peer.Path() + "/@keys" }

// PeerHistory names our copy of the history that ends in the entry with this digest.
func PeerHistory(peer did.DID, head [sha256.Size]byte) string {
	return fmt.Sprintf("%s/%x.json", PeerKeys(peer), head)
}

// LatestUnrecognition names the latest record that unrecognizes a peer. Older software looks
// only there.
func LatestUnrecognition(peer did.DID) string {
	return Unrecognized + "/" + strings.ReplaceAll(peer.String(), ":", "_") + ".yaml"
}

// What we keep of trust that has ended.
const (
	Archive = "flyway/archive"
	// Recognitions holds a folder for each peer of which a recognition has ended.
	Recognitions = Archive + "/peers"
	// Unrecognitions holds a folder for each peer that we have unrecognized.
	Unrecognitions = Archive + "/withdrawals"
	// HeldLists holds the parts of the lists that the archives name.
	HeldLists = Archive + "/held"
	// Replaced holds files that we overwrote.
	Replaced = Archive + "/replaced"
	// formerKeys holds, for each key of ours, the list of the keys before it.
	formerKeys = Archive + "/keys"
)

// PeerFolder is a peer's part of [Recognitions] or [Unrecognitions]. Its own files
// start with "@", and so differ from the folders of longer DIDs.
func PeerFolder(folder string, peer did.DID) string { return folder + "/" + peer.Path() }

// Ended names the archive that was made the nth time that a recognition of a peer
// ended. hash is that of its file.
func Ended(peer did.DID, n int, hash [sha256.Size]byte) string {
	return fmt.Sprintf("%s/@%06d-%x.yaml", PeerFolder(Recognitions, peer), n, hash[:16])
}

// Unrecognition names the lasting copy of a record that unrecognizes a peer. hash
// is that of its file.
func Unrecognition(peer did.DID, hash [sha256.Size]byte) string {
	return fmt.Sprintf("%s/@%x.yaml", PeerFolder(Unrecognitions, peer), hash[:16])
}

// FormerKeysOf names the list of the keys that we had before the given one.
func FormerKeysOf(keyID string, public []byte) string {
	sum := sha256.Sum256(append([]byte(keyID), public...))
	return fmt.Sprintf("%s/%x.yaml", formerKeys, sum[:16])
}

// Kept names the copy of a file that we overwrote, by its content.
func Kept(folder, extension string, data []byte) string {
	sum := sha256.Sum256(data)
	return fmt.Sprintf("%s/%x%s", folder, sum[:16], extension)
}
