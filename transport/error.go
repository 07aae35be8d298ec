package transport

import (
	"errors"
	"time"

	"github.com/murmurations-ai/flyway-go/inbox"
)

// Causes of a failed delivery that are not a transport's own.
var (
	// ErrDeclined means that the recipient closed the signal's pull request unmerged.
	ErrDeclined = errors.New("the recipient declined the signal")
	// ErrNoRoute means that the caller must say how the signal is to go, or where
	// its recipient's folder now is.
	ErrNoRoute = errors.New("no route")
	// ErrHandOver means that the signal's transport is [None].
	ErrHandOver = errors.New("its file is for you to hand over")
)

// A Cause is the kind of a failed delivery. There are few, so one can label a counter.
// The root package gives every failure one.
type Cause string

// The causes that usually pass by themselves.
const (
	// CauseUnreachable means that no answer came from the recipient's host.
	CauseUnreachable Cause = "unreachable"
	// CauseUnavailable means that the host answered, but could not take the signal just now.
	CauseUnavailable Cause = "unavailable"
	// CauseRateLimited means that the recipient or its host asks us to send less.
	CauseRateLimited Cause = "rate-limited"
)

// The other causes, each with what mends it.
const (
	// CauseAbsent means that the recipient's repository is missing, or does not hold its
	// identity. It may have yet to push, so the root package keeps trying, even if the
	// transport calls the failure permanent. If it has moved, recognize it at its new git URL.
	CauseAbsent Cause = "absent"
	// CauseNoRoute needs the recipient's folder, or the name of a transport.
	CauseNoRoute Cause = "no-route"
	// CauseTransport means that only another transport can carry this signal.
	CauseTransport Cause = "wrong-transport"
	// CausePrivateAddress needs private addresses to be allowed.
	CausePrivateAddress Cause = "private-address"
	// CauseContent means that the recipient refuses what was signed. Nothing mends that
	// but a new signal.
	CauseContent Cause = "content"
	// CauseRefused is any other refusal by the recipient or its host. If the gate
	// refused, the Code says why.
	CauseRefused Cause = "refused"
	// CauseConflict needs the recipient to remove the other content that is in the signal's place.
	CauseConflict Cause = "conflict"
	// CauseAccess needs a login, a token or a permission.
	CauseAccess Cause = "no-access"
	// CauseUnrecognized needs us to recognize the recipient, or to mend that recognition.
	CauseUnrecognized Cause = "unrecognized"
	// CauseHandOver needs a person to hand the file over: see [None].
	CauseHandOver Cause = "hand-over"
	// CauseOther is a failure of our own, such as the store's, or one for which a
	// transport gave no cause. Only its text says more.
	CauseOther Cause = "other"
)

// An Error is a delivery that failed. Every failure that the root package reports is
// one. A [Transport] returns one to say more than "try again later", which is
// what any other error means.
type Error struct {
	// Status is the HTTP status that the recipient answered with, or zero.
	Status int
	// Code is why the recipient's gate refused the signal, if it said so.
	Code inbox.Code
	// Cause is the kind of failure. A transport may leave it empty.
	Cause Cause
	// Permanent means that trying again cannot help until a person has acted.
	Permanent bool
	// RetryAfter and RetryAt say when to try again. A transport sets either to what
	// the recipient asked for. The root package adds its own backoff and sets
	// both, unless the failure is permanent.
	RetryAfter time.Duration
	RetryAt    time.Time
	// Err names the cause and the remedy.
	Err error
}

func (e *Error) Error() string {
	if e.Err == nil {
		return "the delivery failed"
	}
	return e.Err.Error()
}

// Unwrap returns the cause.
func (e *Error) Unwrap() error { return e.Err }
