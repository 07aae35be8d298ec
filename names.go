package flyway

import (
	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/peers"
)

// These are the other packages' types, named here so that a dialogue needs one import.
type (
	// A DID names a murmuration.
	DID = did.DID
	// A Profile is what a new identity says of itself: its DID and Name, and optionally its
	// Mode and the InboxURL at which it takes signals.
	Profile = peers.Profile
	// RecognizeOptions are the choices in recognizing a peer, such as the Fingerprint to expect,
	// and a Since time that covers signals which came earlier.
	RecognizeOptions = peers.RecognizeOptions
	// A Signal is a message that passed the gate, or that we signed.
	Signal = inbox.Signal
	// A Tension tells a peer that something needs attention. It needs the Conditions, which
	// are what is happening, and their Effect.
	Tension = envelope.Tension
	// A Proposal asks for a peer's consent. It needs a Type, a Title and a Body, and the terms
	// in Agreement if it is of an agreement. It is final unless its Stage makes it an early
	// step, such as a draft, which binds nobody.
	Proposal = envelope.Proposal
	// A Response answers a tension or a proposal with a Decision. All but [Acknowledge] and
	// [Accept] need a Reason.
	Response = envelope.Response
	// An Exit leaves a peer, a project, a syndicate or an agreement, as its TargetType says.
	// All but a peer need the id in Target.
	Exit = envelope.Exit
	// An Event is something that a murmuration's store has learned.
	Event = inbox.Event
	// ExportOptions are the choices in [Murmuration.Export].
	ExportOptions = inbox.ExportOptions
	// A Filter narrows [Murmuration.Check].
	Filter = inbox.Filter
	// A ThreadFilter narrows [Murmuration.Threads].
	ThreadFilter = inbox.ThreadFilter
)

// Answers to a tension.
const (
	Acknowledge = envelope.Acknowledge
	Dispute     = envelope.Dispute
	Dissolve    = envelope.Dissolve
	Transfer    = envelope.Transfer
)

// Answers to a proposal. Withdraw is the decision "exit": we take no further part in the peer's
// proposal. To take back a signal of our own, see [Murmuration.Withdraw].
const (
	Accept   = envelope.Accept
	Object   = envelope.Object
	Withdraw = envelope.Withdraw
)

// The types of event.
const (
	EventReceived  = inbox.EventReceived
	EventSent      = inbox.EventSent
	EventDelivery  = inbox.EventDelivery
	EventAgreement = inbox.EventAgreement
	EventKeyChange = inbox.EventKeyChange
	EventStartOver = inbox.EventStartOver
)

// ErrCursor means that a cursor is malformed, is from another store, or is from before
// a restore or a rebuilt index. Start again from the empty cursor.
var ErrCursor = inbox.ErrCursor

// ParseDID reads a DID such as "did:web:github.com:owner:repo".
func ParseDID(s string) (DID, error) { return did.Parse(s) }
