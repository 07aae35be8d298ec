package inbox

import (
	"fmt"
	"slices"

	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/internal/gate"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/sign"
)

// A Code names the step of the gate that a signal failed. Codes are errors, for
// use with [errors.Is].
type Code string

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
)

func (c Code) Error() string { return string(c) }

// AfterSignature reports whether the step comes after the one that checks the
// signature: the signal is its sender's own, though it is not valid.
func (c Code) AfterSignature() bool {
	return slices.Contains([]Code{ErrBeforeRecognition, ErrInvalidBody, ErrUnknownSubject, ErrSubjectMismatch, ErrBeforeSubject}, c)
}

// Remedy says what the recipient can do about a signal with this code.
func (c Code) Remedy() string {
	switch c {
	case ErrTooLarge:
		return "Ask the sender for a shorter or flatter signal."
	case ErrMalformed:
		return "Restore the file from version control, or remove it and ask the sender to resend it."
	case ErrMisplaced:
		return "Move the file to the path named, or remove it if it is a copy."
	case ErrWrongRecipient:
		return "Do not act on it: it was signed for someone else."
	case ErrUnrecognizedSender:
		return "If you trust the sender, recognize it, with a since time that covers this signal."
	case ErrBadRecognition:
		return "Try flyway mend first. Failing that, confirm the sender's fingerprint, and recognize it again with force and a since time that covers its signals."
	case ErrBadSignature:
		return "Do not act on it. If the sender has changed its key, recognize it again. Otherwise restore the file from version control, or remove it and ask the sender to resend it."
	case ErrBeforeRecognition:
		return "If you expected it, recognize the sender again with a since time that covers this signal."
	case ErrInvalidBody:
		return "Ask the sender for a corrected signal."
	case ErrUnknownSubject:
		return "If you did send its subject, pull from the clone that sent it, or restore that file in flyway/outbox/. Otherwise do not act on it."
	case ErrSubjectMismatch:
		return "Do not act on it. Reconcile your records with the sender's, and ask for a new answer."
	case ErrBeforeSubject:
		return "Ask the sender to set its clock and answer again."
	default:
		return ""
	}
}

// Remedy is [Code.Remedy] for a refused file of the inbox. It ends in a command where
// one helps, with <WORDS> where a person has to decide.
func (r Result) Remedy() string {
	if r.Refusal == nil {
		return ""
	}
	text := r.Refusal.Code.Remedy()
	switch r.Refusal.Code {
	case ErrUnrecognizedSender:
		// Nothing has vouched for this file, so its date is not offered.
		return fmt.Sprintf("%s Run: flyway recognize %s --since <TIME> --fingerprint <THEIRS>", text, r.Unverified.Header().From)
	case ErrBadRecognition:
		return fmt.Sprintf("%s Run: flyway recognize %s --force --since <TIME> --fingerprint <THEIRS>", text, r.Unverified.Header().From)
	case ErrBeforeRecognition:
		h := r.Unverified.Header()
		return fmt.Sprintf("%s Run: flyway recognize %s --since %s", text, h.From, record.FormatTime(h.SentAt))
	default:
		return text
	}
}

// A Refusal is the gate's verdict on a signal that is not valid.
type Refusal struct {
	Code Code
	// Detail names the cause. It may name records, and quotes a sender's text.
	Detail string
	// Standing is empty unless some key of its sender's signed it.
	Standing sign.Standing
	// Claimed is what the signal says of itself, or nil if it does not parse. None
	// of it is verified.
	Claimed *envelope.Envelope `json:"-"`
}

func (r *Refusal) Error() string { return string(r.Code) + ": " + r.Detail }

// Unwrap returns the code. The nil Refusal of a valid [Result] matches none.
func (r *Refusal) Unwrap() error {
	if r == nil {
		return nil
	}
	return r.Code
}

func refusalOf(v gate.Verdict) *Refusal {
	if v.Refusal == nil {
		return nil
	}
	return &Refusal{Code(v.Refusal.Code), v.Refusal.Detail, v.Standing, v.Env}
}
