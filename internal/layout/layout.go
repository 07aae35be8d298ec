// Package layout says where each record lives in a store.
package layout

import (
	"path"
	"strings"

	"github.com/murmurations-ai/flyway-go/did"
)

// Index holds what is derived to save reading. It is outside flyway/, so that
// no copy of the records takes it along.
const Index = ".flyway-index"

// A Side is the inbox or the outbox.
type Side string

// The two sides.
const (
	Inbox  Side = "flyway/inbox"
	Outbox Side = "flyway/outbox"
)

// Opposite returns the side that holds the answers to this side's signals.
func (s Side) Opposite() Side {
	if s == Inbox {
		return Outbox
	}
	return Inbox
}

// Peer returns which of a signal's two parties is not us.
func (s Side) Peer(from, to did.DID) did.DID {
	if s == Outbox {
		return to
	}
	return from
}

// Folder holds the signals with one peer, or with all if peer is zero.
func (s Side) Folder(peer did.DID) string {
	if peer.IsZero() {
		return string(s)
	}
	return string(s) + "/" + peer.Path()
}

// Signal names one signal with a peer.
func (s Side) Signal(peer did.DID, id string) string {
	return string(s) + "/" + peer.Path() + "/" + id + ".yaml"
}

// Agreements holds the co-signed files.
const Agreements = "flyway/agreements"

// Agreement names an agreement's file.
func Agreement(id string) string { return Agreements + "/" + id + ".yaml" }

// ID returns the id in the name of a signal, an agreement or a claim.
func ID(name string) string { return strings.TrimSuffix(path.Base(name), ".yaml") }

// Receipts holds our notes of how far each signal got.
const Receipts = "flyway/receipts"

// Receipt names the receipt of a signal that we sent.
func Receipt(to did.DID, id string) string { return Receipts + "/" + to.Path() + "/" + id + ".yaml" }

// Claims keep racing writers from signing one thing twice. The first release
// uses the same names, so its replicas and ours exclude each other.
const (
	Claims          = "flyway/claims"
	AgreementClaims = Claims + "/agreements"
	// ClaimsComplete exists once every signal in the outbox has its claim.
	ClaimsComplete = Claims + "/complete.yaml"
)

// AnswerClaim names the claim on answering a peer's signal.
func AnswerClaim(peer did.DID, subjectID string) string {
	return Claims + "/answers/" + peer.Path() + "/" + subjectID + ".yaml"
}

// AgreementClaim names the claim on co-signing under an agreement's id.
func AgreementClaim(id string) string { return AgreementClaims + "/" + id + ".yaml" }

// ExitClaim names the claim of our latest exit to a peer.
func ExitClaim(peer did.DID) string { return Claims + "/exits/" + peer.Path() + "/@latest.yaml" }
