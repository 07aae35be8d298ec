package gate

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/sign"
)

// A Code names the step of the gate that a signal failed. Codes are errors, for
// use with [errors.Is].
type Code string

// The codes, in the order of the steps.
const (
	TooLarge           Code = "too-large"
	Malformed          Code = "malformed"
	Misplaced          Code = "misplaced"
	WrongRecipient     Code = "wrong-recipient"
	UnrecognizedSender Code = "unrecognized-sender"
	BadRecognition     Code = "bad-recognition"
	BadSignature       Code = "bad-signature"
	BeforeRecognition  Code = "before-recognition"
	InvalidBody        Code = "invalid-body"
	UnknownSubject     Code = "unknown-subject"
	SubjectMismatch    Code = "subject-mismatch"
	BeforeSubject      Code = "before-subject"
	Unapproved         Code = "unapproved"
)

func (c Code) Error() string { return string(c) }

// AfterSignature reports whether the step comes after the one that checks the
// signature: the signal is its sender's own, though it is not valid.
func (c Code) AfterSignature() bool {
	later := []Code{BeforeRecognition, InvalidBody, UnknownSubject, SubjectMismatch, BeforeSubject, Unapproved}
	return slices.Contains(later, c)
}

// Remedy says what the recipient can do about a signal with this code.
func (c Code) Remedy() string {
	switch c {
	case TooLarge:
		return "Ask the sender for a shorter or flatter signal."
	case Malformed:
		return "Restore the file from version control, or remove it and ask the sender to resend it."
	case Misplaced:
		return "Move the file to the path named, or remove it if it is a copy."
	case WrongRecipient:
		return "Do not act on it: it was signed for someone else."
	case UnrecognizedSender:
		return "If you trust the sender, recognize it, with a since time that covers this signal."
	case BadRecognition:
		return "Try flyway mend first. Failing that, confirm the sender's fingerprint, " +
			"and recognize it again with force and a since time that covers its signals."
	case BadSignature:
		return "Do not act on it. If the sender has changed its key, recognize it again. " +
			"Otherwise restore the file from version control, or remove it and ask the sender to resend it."
	case BeforeRecognition:
		return "If you expected it, recognize the sender again with a since time that covers this signal."
	case InvalidBody:
		return "Ask the sender for a corrected signal."
	case UnknownSubject:
		return "If you did send its subject, pull from the clone that sent it, or restore that file in flyway/outbox/. " +
			"If you never did, do not act on it, since your key may be stolen. " +
			"If you were restored from a backup, answer nothing, and run: flyway reconcile <PEER> --fetch"
	case SubjectMismatch:
		return "Do not act on it. Reconcile your records with the sender's, and ask for a new answer."
	case BeforeSubject:
		return "Ask the sender to set its clock and answer again."
	case Unapproved:
		return "Do not act on it: it binds nobody. Tell the sender's people, since their key may be stolen."
	default:
		return ""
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

// Refuse returns a refusal with a formatted detail.
func Refuse(code Code, format string, args ...any) *Refusal {
	return &Refusal{Code: code, Detail: fmt.Sprintf(format, args...)}
}

func (r *Refusal) Error() string { return string(r.Code) + ": " + r.Detail }

// Unwrap returns the code. A nil Refusal matches none.
func (r *Refusal) Unwrap() error {
	if r == nil {
		return nil
	}
	return r.Code
}

// Faulty reports whether the file needs attention, and is false for a nil Refusal.
// A held or disowned signal is refused, but is part of the history and no fault.
func (r *Refusal) Faulty() bool {
	if r == nil {
		return false
	}
	isHistory := r.Standing == sign.Held || r.Standing == sign.Disowned
	return !isHistory || r.Code == BadRecognition
}

// Refused reports whether err is a verdict of the gate, and not a failure to judge.
func Refused(err error) bool {
	_, refused := errors.AsType[*Refusal](err)
	return refused
}

// Cause drops from an error the words of its kind, which a code already says.
func Cause(err, kind error) string { return strings.TrimPrefix(err.Error(), kind.Error()+": ") }
