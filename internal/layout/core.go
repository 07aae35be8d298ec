package layout

import (
	"crypto/sha256"
	"fmt"

	"github.com/murmurations-ai/flyway-go/did"
)

// hashed makes any text safe as a name, on any file system.
func hashed(text string) string {
	sum := sha256.Sum256([]byte(text))
	return fmt.Sprintf("%x", sum[:16])
}

// AmendmentClaim names the claim on co-signing an amendment of these terms.
func AmendmentClaim(digest string) string { return Claims + "/amendments/" + hashed(digest) + ".yaml" }

// ConclusionClaim names the claim on sending a peer the conclusion of these terms.
func ConclusionClaim(peer did.DID, digest string) string {
	return Claims + "/conclusions/" + peer.Path() + "/@" + hashed(digest) + ".yaml"
}

// ExitReceived exists, in a store that cannot be indexed, once a peer has sent an exit.
func ExitReceived(peer did.DID) string { return Claims + "/exits/" + peer.Path() + "/@received.yaml" }

// KeyClaim names the claim on sending under an idempotency key.
func KeyClaim(key string) string { return Claims + "/idempotency/" + hashed(key) + ".yaml" }

// KeyNotes is the folder that says which signal was sent under an idempotency key.
// Unlike a claim it goes into git, and so has a file for each clone's signal.
func KeyNotes(key string) string { return "flyway/idempotency/" + hashed(key) }

// Dismissed exists once a person has taken this item off the agenda.
func Dismissed(key string) string { return "flyway/dismissed/" + key + ".yaml" }
