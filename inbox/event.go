package inbox

import (
	"time"

	"github.com/murmurations-ai/flyway-go/did"
)

// EventType is what happened.
type EventType string

// The types of event.
const (
	EventReceived  EventType = "received"   // a peer's signal is on file, and valid
	EventSent      EventType = "sent"       // so is one of ours
	EventDelivery  EventType = "delivery"   // the delivery of one of ours has ended
	EventAgreement EventType = "agreement"  // an agreement is in another state
	EventKeyChange EventType = "key-change" // we have pinned another key for a peer

	// EventStartOver comes only from Consume, and has only its At. The consumer's cursor was
	// refused, as after a restore, so the events that follow begin with the first again.
	EventStartOver EventType = "start-over"
)

// An Event is something that this store has learned. Only its Signal is verified:
// the rest says what to look at.
type Event struct {
	// Cursor resumes behind this event. It can be stored as text.
	Cursor string    `json:"cursor"`
	Type   EventType `json:"type"`
	// ID is the signal's, the agreement's or the new key's.
	ID string `json:"id"`
	// Peer is the other party, or the first of them.
	Peer did.DID `json:"peer"`
	// At is when it reached this store, not a date that a peer claims.
	At time.Time `json:"at"`
	// State is how a delivery ended (accepted, offered, declined, refused or
	// abandoned), an agreement's new [AgreementState], or how a key was changed.
	State string `json:"state,omitempty"`
	// Signal is the one received, sent or delivered. It has passed the gate in this
	// call, and is nil if it no longer does.
	Signal *Signal `json:"-"`
}

// A FailedEvent is one that a consumer has set aside.
type FailedEvent struct {
	Event
	// Cause is the text of the handler's last error.
	Cause string `json:"cause"`
}
