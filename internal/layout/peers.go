package layout

import (
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/murmurations-ai/flyway-go/did"
)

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

// Withdrawal names our latest withdrawal from a peer, where older readers look.
func Withdrawal(peer did.DID) string {
	return Unrecognized + "/" + strings.ReplaceAll(peer.String(), ":", "_") + ".yaml"
}
