package layout

import (
	"github.com/murmurations-ai/flyway-go/did"
)

// Claims keep racing writers from signing one thing twice.
const (
	Claims          = "flyway/claims"
	AgreementClaims = Claims + "/agreements"
	// StrandedClaims has a claim for each signal that lost a race with a change of our key.
	StrandedClaims = Claims + "/stranded"
)

// AnswerClaim names the claim on answering a peer's signal.
func AnswerClaim(peer did.DID, subjectID string) string {
	return Claims + "/answers/" + peer.Path() + "/" + subjectID + ".yaml"
}

// AgreementClaim names the claim on co-signing under an agreement's id.
func AgreementClaim(id string) string { return AgreementClaims + "/" + id + ".yaml" }

// AmendmentClaim names the claim on co-signing an amendment of these terms.
func AmendmentClaim(digest string) string { return Claims + "/amendments/" + hashed(digest) + ".yaml" }

// ConclusionClaim names the claim on sending a peer the conclusion of these terms.
func ConclusionClaim(peer did.DID, digest string) string {
	return Claims + "/conclusions/" + peer.Path() + "/@" + hashed(digest) + ".yaml"
}

// NoticeClaim names the claim of our latest notice to a peer about these terms.
func NoticeClaim(peer did.DID, digest string) string {
	return Claims + "/notices/" + peer.Path() + "/@" + hashed(digest) + ".yaml"
}

// MoveClaim names the claim of our latest notice to a peer that we have moved.
func MoveClaim(peer did.DID) string { return Claims + "/notices/" + peer.Path() + "/@move.yaml" }

// RedeliveryClaim names the claim of our latest answer to a peer's request for what it has lost.
func RedeliveryClaim(peer did.DID) string {
	return Claims + "/notices/" + peer.Path() + "/@redelivery.yaml"
}

// ExitClaim names the claim of our latest exit to a peer.
func ExitClaim(peer did.DID) string { return Claims + "/exits/" + peer.Path() + "/@latest.yaml" }

// KeyClaim names the claim on sending under an idempotency key.
func KeyClaim(key string) string { return Claims + "/idempotency/" + hashed(key) + ".yaml" }
