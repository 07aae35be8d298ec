package gate

import (
	"fmt"
	"strings"
)

// The codes, in the order of the steps. Package inbox exports them.
const (
	TooLarge           = "too-large"
	Malformed          = "malformed"
	Misplaced          = "misplaced"
	WrongRecipient     = "wrong-recipient"
	UnrecognizedSender = "unrecognized-sender"
	BadRecognition     = "bad-recognition"
	BadSignature       = "bad-signature"
	BeforeRecognition  = "before-recognition"
	InvalidBody        = "invalid-body"
	UnknownSubject     = "unknown-subject"
	SubjectMismatch    = "subject-mismatch"
	BeforeSubject      = "before-subject"
)

// A Refusal names the step that a signal failed, and why.
type Refusal struct{ Code, Detail string }

func (r *Refusal) Error() string { return r.Code + ": " + r.Detail }

// Refuse returns a refusal with a formatted detail.
func Refuse(code, format string, args ...any) *Refusal {
	return &Refusal{code, fmt.Sprintf(format, args...)}
}

// Cause drops from an error the words of its kind, which a code already says.
func Cause(err, kind error) string { return strings.TrimPrefix(err.Error(), kind.Error()+": ") }
