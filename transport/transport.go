// Package transport declares what carries a signal to its recipient, and the receipt of
// how far it got. Most users need only these types, to read a result or to write a
// transport of their own; the root package picks the route, and tries again.
//
// A transport confers no trust: the recipient runs the gate on whatever arrives. This
// package has the one that writes a folder. See the webhook, git and github packages for
// the others, and docs/delivery.md for which one a signal takes.
package transport

import (
	"context"
	"time"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/inbox"
)

// A Transport delivers signals.
type Transport interface {
	// Name is what receipts call the transport, such as "local-fs".
	Name() string

	// Deliver hands the parcel over, and reports the State, Ref and Detail that
	// it reached. Delivering a parcel again must not duplicate it. An error names
	// the cause and the remedy; it is stored, so it must hold no secret. An
	// [*Error] also says whether and when to try again.
	Deliver(ctx context.Context, p Parcel) (Receipt, error)
}

// A Tracker is a Transport that can ask what became of a parcel that it offered.
type Tracker interface {
	Transport

	// Track reports the parcel's present state, and changes nothing. last is the
	// receipt on file, which is unsigned and may be empty. The state is Recorded
	// if the parcel was never offered.
	Track(ctx context.Context, p Parcel, last Receipt) (Receipt, error)
}

// A Parcel is one signal, ready for its recipient's inbox.
type Parcel struct {
	From, To did.DID
	ID       string
	// Path is where Data belongs in the recipient's repository.
	Path string
	// Data is the inbox file. Transports move it unchanged.
	Data []byte
	// InboxURL is where the recipient takes signals over HTTP, if it does.
	InboxURL string
	// GitURL is the repository that we recognized the recipient from, if we did.
	GitURL string
}

// State is how far a signal has got.
type State string

// The states of a signal that we sent.
const (
	Recorded State = "recorded" // in our outbox only
	Offered  State = "offered"  // a branch or pull request is open
	Accepted State = "accepted" // in their inbox, or answered
	Declined State = "declined" // the pull request was closed unmerged
)

// A Receipt is the outcome of the latest attempt to deliver a signal. It is our
// own note, and is not signed.
type Receipt struct {
	Transport string `json:"transport"`
	// Delivered is whether State is Offered or Accepted.
	Delivered bool      `json:"delivered"`
	State     State     `json:"state"`
	At        time.Time `json:"at,omitzero"`
	// Ref says where the signal went: a file or a URL.
	Ref string `json:"ref,omitempty"`
	// Detail is the cause and remedy of a failure, or a remark.
	Detail string `json:"detail,omitempty"`
	// Cause and Code are those of the last attempt's [Error]. Cause is empty while an
	// attempt is under way or none has been made, and in a receipt of an earlier release.
	Cause Cause      `json:"cause,omitempty"`
	Code  inbox.Code `json:"code,omitempty"`
	// Attempts counts the deliveries begun, until one arrived.
	Attempts int `json:"attempts,omitempty"`
	// RetryAt is the earliest time for flyway.Murmuration.Sync to try again.
	RetryAt time.Time `json:"retryAt,omitzero"`
	// Permanent means that the last failure needs a person, so retries have stopped.
	Permanent bool `json:"permanent,omitempty"`
	// Abandoned means that a person gave the delivery up. State stays Recorded.
	Abandoned bool `json:"abandoned,omitempty"`

	// Queued orders the retries of one peer's signals, whose own dates can tie. It is in
	// microseconds of Unix time, or zero. A transport does not set it.
	Queued int64 `json:"-"`
	// GitURL is the recipient's git URL at the time of the attempt, whatever the transport, or
	// "none". It only shows that the recipient has moved since. A transport does not set it.
	GitURL string `json:"-"`
}

// A Delivery is one file of the outbox, and how far it has got. If the file does
// not verify, Signal is nil and Refusal says why.
type Delivery struct {
	Path    string
	Signal  *inbox.Signal
	Refusal *inbox.Refusal
	Receipt Receipt
	// Err is why the call that returned this could not deliver the signal, or why no
	// attempt can be made.
	Err error
}

// NoneName is the name of the transport [None].
const NoneName = "none"

// None returns the transport that delivers nothing, for a signal whose file a
// person hands over. Its error is [ErrHandOver], and it is never retried.
func None() Transport { return none{} }

type none struct{}

func (none) Name() string { return NoneName }

func (none) Deliver(context.Context, Parcel) (Receipt, error) {
	return Receipt{}, &Error{Cause: CauseHandOver, Permanent: true, Err: ErrHandOver}
}
