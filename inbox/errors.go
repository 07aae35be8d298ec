package inbox

import (
	"errors"
	"fmt"

	"github.com/murmurations-ai/flyway-go/internal/gate"
	"github.com/murmurations-ai/flyway-go/internal/index"
	"github.com/murmurations-ai/flyway-go/internal/outbox"
	"github.com/murmurations-ai/flyway-go/internal/records"
)

// Errors that callers may act on, besides the gate's codes.
var (
	// ErrNotFound means that no such signal, or agreement, is on file.
	ErrNotFound = gate.ErrAbsent
	// ErrConflict means that other content is on file under the same sender and id.
	ErrConflict = records.ErrConflict
	// ErrNotAllowed means that a signal may not follow the one that it builds on.
	ErrNotAllowed = outbox.ErrNotAllowed
	// ErrAgreementExists means that an agreement's id is taken.
	ErrAgreementExists = errors.New("the agreement id is taken")
	// ErrIncomplete means that an agreement lacks a signature, or a key to check one.
	ErrIncomplete = errors.New("the agreement is incomplete")
	// ErrIdempotencyKey means that a key was used before, for other content.
	ErrIdempotencyKey = outbox.ErrIdempotencyKey
	// ErrAnswered matches an [*AnsweredError].
	ErrAnswered = errors.New("already answered")
	// ErrCursor means that a cursor is malformed, is from another store, or is from before
	// a restore or a rebuilt index. Start again from the empty cursor.
	ErrCursor = index.ErrCursor
)

// An AnsweredError means that we have answered the subject before, or that another
// call is doing so.
type AnsweredError struct {
	// Response is the answer that counts. It is in the outbox, unless Pending is set.
	Response *Signal
	// Pending is whether the call that signed Response has yet to finish.
	Pending bool
	// Unfinished is whether this call asked for that same answer, which is in the
	// outbox: the call that gave it may have been cut short before it delivered.
	Unfinished bool
}

func (e *AnsweredError) Error() string {
	_, subject := e.Response.Refs().Subject()
	decision := e.Response.gated().Decision()
	if e.Pending {
		return fmt.Sprintf("%s is being answered with %s by a call that has not finished; "+
			"repeat that call, or try again in a minute", subject, decision)
	}
	return fmt.Sprintf("%s is already answered, with %s in %s", subject, decision, e.Response.ID())
}

// Unwrap returns [ErrAnswered].
func (e *AnsweredError) Unwrap() error { return ErrAnswered }

// A Refusal is the gate's verdict on a signal that is not valid. It is an error, which
// matches its code with [errors.Is], and has these fields:
//
//	Code     Code               // the first step that failed
//	Detail   string             // the cause; it may name records, and quotes a sender's text
//	Standing sign.Standing      // empty unless some key of its sender's signed it
//	Claimed  *envelope.Envelope // what the signal says of itself, unverified; nil if it does not parse
//
// Its method Faulty is as [Result.Faulty].
type Refusal = gate.Refusal

// A Code names the step of the gate that a signal failed. It is a string, and an error for
// use with [errors.Is]. Its method Remedy says what the recipient can do, and AfterSignature
// whether the signal is its sender's own, though it is not valid.
type Code = gate.Code

// The gate's codes, in the order of its steps.
const (
	ErrTooLarge           Code = gate.TooLarge
	ErrMalformed          Code = gate.Malformed
	ErrMisplaced          Code = gate.Misplaced
	ErrWrongRecipient     Code = gate.WrongRecipient
	ErrUnrecognizedSender Code = gate.UnrecognizedSender
	ErrBadRecognition     Code = gate.BadRecognition
	ErrBadSignature       Code = gate.BadSignature
	ErrBeforeRecognition  Code = gate.BeforeRecognition
	ErrInvalidBody        Code = gate.InvalidBody
	ErrUnknownSubject     Code = gate.UnknownSubject
	ErrSubjectMismatch    Code = gate.SubjectMismatch
	ErrBeforeSubject      Code = gate.BeforeSubject
	ErrUnapproved         Code = gate.Unapproved
)
