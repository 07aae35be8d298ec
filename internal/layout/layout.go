// Package layout says where each record lives in a store.
package layout

import (
	"crypto/sha256"
	"fmt"
	"path"
	"strings"

	"github.com/murmurations-ai/flyway-go/did"
)

// Shared returns the folders that every clone needs. Receipts are not among them.
func Shared() []string {
	return []string{
		".well-known", "flyway", string(Inbox), string(Outbox), Agreements,
		PeerCache, Unrecognized, Archive, VouchLists,
		Approvals, Drafts, keyNotes, Dismissals, PullRequestMarks, privateMarks,
	}
}

// ID returns the id in the name of a signal, an agreement or a claim.
func ID(name string) string { return strings.TrimSuffix(path.Base(name), ".yaml") }

// hashed makes any text safe as a name, on any file system.
func hashed(text string) string {
	sum := sha256.Sum256([]byte(text))
	return fmt.Sprintf("%x", sum[:16])
}

// A Side is the inbox or the outbox.
type Side string

// The two sides.
const (
	Inbox  Side = "flyway/inbox"
	Outbox Side = "flyway/outbox"
)

// SideOf returns the outbox for a signal of ours, and otherwise the inbox.
func SideOf(ours bool) Side {
	if ours {
		return Outbox
	}
	return Inbox
}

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

// Index is the folder of the index, which is derived from the records. It is outside
// flyway/, so that a copy of the records does not take it along.
const Index = ".flyway-index"

// IndexHead names the record that says what the index's parts must hold.
const IndexHead = Index + "/head"

// IndexPart names one part of the index.
func IndexPart(n int) string { return fmt.Sprintf("%s/parts/%02x", Index, n) }

// Offers notes what was on offer at the origin when we last looked. Git ignores it.
const Offers = Index + "/offers"

// The folders that have at most one note for each peer. Git ignores them.
const (
	RedeliveryNotes    = Index + "/redeliveries"
	RefusedAnswerNotes = Index + "/refused-answers"
	UnendorsedNotes    = Index + "/unendorsed"
)

// PeerNote names a peer's note in one of those folders.
func PeerNote(folder string, peer did.DID) string { return folder + "/" + hashed(peer.String()) }

// Fence has a marker for each change of trust that is under way. Git ignores it.
const Fence = Index + "/fence"
