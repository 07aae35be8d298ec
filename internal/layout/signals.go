package layout

import "github.com/murmurations-ai/flyway-go/did"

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
