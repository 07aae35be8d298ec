package transport

import (
	"time"

	"github.com/murmurations-ai/flyway-go/inbox"
)

// An Error is a delivery that failed. Every failure that a [Courier] reports is
// one. A [Transport] returns one to say more than "try again later", which is
// what any other error means.
type Error struct {
	// Status is the HTTP status that the recipient answered with, or zero.
	Status int
	// Code is why the recipient's gate refused the signal, if it said so.
	Code inbox.Code
	// Permanent means that trying again cannot help until a person has acted.
	Permanent bool
	// RetryAfter is how long to wait before the next attempt. A transport sets
	// what the recipient asked for, and the courier raises it to its own backoff.
	RetryAfter time.Duration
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
