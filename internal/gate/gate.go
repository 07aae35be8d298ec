// Package gate decides whether a signal or an agreement file is valid. It gets
// keys and records through lookups, so a murmuration and an outsider's verifier
// apply the same rules. It uses no network and no private key.
package gate

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/internal/keyring"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/people"
	"github.com/murmurations-ai/flyway-go/sign"
)

// Keys says which keys count for a DID, ours included. An error that is not a
// [*Refusal] is a failure to find out.
type Keys interface {
	// Pinned returns the key that is trusted now, and since when its owner has been.
	// If there is none, it refuses with UnrecognizedSender or BadRecognition.
	Pinned(ctx context.Context, id did.DID) (key sign.Key, since time.Time, err error)
	// Ever returns every key that has been trusted. Several may share an id.
	Ever(ctx context.Context, id did.DID) ([]sign.Key, error)
	// Standing says what a genuine signature under one of those keys is worth.
	Standing(ctx context.Context, id did.DID, s keyring.Signed) (sign.Standing, error)
	// Stolen reports whether one of those keys falls under a declared theft.
	Stolen(ctx context.Context, id did.DID, key sign.Key) (bool, error)
	// InHistory reports whether one of those keys is in the history that is followed now.
	InHistory(ctx context.Context, id did.DID, key sign.Key) (bool, error)
	// Rule returns whose approvals one of those keys needs, or nil if it needs none.
	Rule(ctx context.Context, id did.DID, key sign.Key) (*people.Rule, error)
}

// CoSignature is the kind of a signature over an agreement's terms.
const CoSignature = "agreement"

// A Record is a file to judge.
type Record struct {
	// Name is empty for bytes that have no place yet.
	Name string
	Data []byte
	// Fault is why there is no Data, though the file exists.
	Fault *Refusal
}

// ErrAbsent means that no such signal is on file.
var ErrAbsent = errors.New("no such signal")

// A Gate judges from the point of view of one murmuration.
type Gate struct {
	Us   did.DID
	Keys Keys
	// Read returns the record with this name, or an error that wraps [ErrAbsent]. It is nil
	// for a gate with no records, which judges a response without its subject.
	Read func(ctx context.Context, name string) (Record, error)
	// Approvals counts, under a rule, those at hand for a co-signature in an agreement's file.
	Approvals func(context.Context, *people.Rule, people.Statement) (people.Tally, error)
	Memo      *Memo
}

// A Signal is genuine and keeps every rule. Its Standing says what it is worth.
type Signal struct {
	envelope.Header
	Env      *envelope.Envelope
	Body     envelope.Body
	Side     layout.Side
	Key      sign.Key
	Standing sign.Standing
	// Enclosed is set for an ending that came inside a notice or an export. It may be
	// between two other parties, and has no file of its own.
	Enclosed bool
	// Approved has the approvals that count for it. They are enough, except in a conclusion.
	Approved people.Tally
}

// A Verdict is the outcome for one file, which is valid exactly if Refusal is nil.
type Verdict struct {
	Refusal *Refusal
	// Env is what the file claims to be, or nil if it does not parse.
	Env *envelope.Envelope
	// Standing is set once the signature has verified under some key of its sender's.
	Standing sign.Standing
	// Signal is set if the file is valid, or would be but for its standing.
	Signal *Signal
}

// Judge runs the gate. The first step that fails gives the code:
//
//  1. The file parses, within the limits: too-large, malformed.
//  2. It lies where its sender and id say: misplaced.
//  3. It is addressed to us: wrong-recipient. In the outbox, it is from us: misplaced.
//  4. We trust a key of its sender's: unrecognized-sender, bad-recognition.
//  5. That key signed it, or an ended key whose owner vouches for it: bad-signature.
//  6. Unless it is a notice, it is not dated before we recognized its sender: before-recognition.
//  7. Its body keeps the rules of its kind: invalid-body.
//  8. A response fits the signal of ours that it answers: unknown-subject,
//     subject-mismatch, before-subject.
//  9. If it binds a sender that names its people, enough of them have approved it: unapproved.
//
// A held, disowned or stray signal is refused at step 4 or 5, but still goes
// through 7 to 9, because history is made of the ones that pass those.
//
// The error is a failure to judge, never a verdict.
func (g Gate) Judge(ctx context.Context, side layout.Side, rec Record) (Verdict, error) {
	r, err := g.parse(ctx, rec)
	if err != nil {
		return Verdict{}.failed(err)
	}
	return g.judgeParsed(ctx, side, rec.Name, r)
}

// JudgeSealed is Judge for a signal that we have just signed.
func (g Gate) JudgeSealed(ctx context.Context, env *envelope.Envelope) (Verdict, error) {
	return g.judgeParsed(ctx, layout.Outbox, "", &reading{env: env, sealed: true})
}

// parse is step 1.
func (g Gate) parse(ctx context.Context, rec Record) (*reading, error) {
	if rec.Fault != nil {
		return nil, rec.Fault
	}
	r, err := g.Memo.parse(ctx, rec.Data)
	switch {
	case errors.Is(err, envelope.ErrTooLarge):
		return nil, Refuse(TooLarge, "%s", Cause(err, envelope.ErrTooLarge))
	case errors.Is(err, envelope.ErrMalformed):
		return nil, Refuse(Malformed, "%s", Cause(err, envelope.ErrMalformed))
	}
	return r, err
}

func (g Gate) judgeParsed(ctx context.Context, side layout.Side, name string, r *reading) (Verdict, error) {
	h, v := r.env.Header(), Verdict{Env: r.env}

	// Step 2.
	if name != "" {
		if want := side.Signal(side.Peer(h.From, h.To), h.ID); name != want {
			return v.failed(Refuse(Misplaced, "it belongs at %s", want))
		}
	}

	// Step 3.
	if side == layout.Outbox && h.From != g.Us {
		return v.failed(Refuse(Misplaced, "it is from %s, and we are %s", h.From, g.Us))
	}
	if side == layout.Inbox && h.To != g.Us {
		return v.failed(Refuse(WrongRecipient, "it is addressed to %s, and we are %s", h.To, g.Us))
	}

	// Steps 4 and 5.
	a, err := g.authenticate(ctx, r)
	if err != nil {
		return v.failed(err)
	}
	v.Standing, v.Refusal = a.standing, a.refusal

	// Step 6. A notice only carries other records, so its date says nothing.
	if side == layout.Inbox && h.Kind != envelope.KindNotice && v.Refusal == nil && h.SentAt.Before(a.since) {
		return v.failed(Refuse(BeforeRecognition, "it is dated %s, and we recognized its sender at %s",
			record.FormatTime(h.SentAt), record.FormatTime(a.since)))
	}

	// Step 7.
	if a.bodyErr != nil {
		return v.failed(Refuse(InvalidBody, "%s", Cause(a.bodyErr, envelope.ErrInvalidBody)))
	}
	signal := &Signal{Header: h, Env: r.env, Body: a.body, Side: side, Key: a.key, Standing: a.standing}

	// Step 8. What we sent stays ours, whatever becomes of its subject.
	var subject *Signal
	if side == layout.Inbox && h.Kind == envelope.KindRespond && g.Read != nil {
		if subject, err = g.Subject(ctx, signal); err != nil {
			return v.failed(err)
		}
	}
	// Step 9.
	if err := g.countApprovals(ctx, signal, subject); err != nil {
		return v.failed(err)
	}
	v.Signal = signal
	return v.refusedWith(v.Refusal), nil
}

// failed ends the judging with a refusal, unless an earlier step gave one. Any
// other error is a failure to judge.
func (v Verdict) failed(err error) (Verdict, error) {
	refusal, refused := errors.AsType[*Refusal](err)
	if !refused {
		return Verdict{}, err
	}
	return v.refusedWith(cmp.Or(v.Refusal, refusal)), nil
}

// refusedWith sets the refusal, which may be nil, and tells it what is known of the file.
func (v Verdict) refusedWith(r *Refusal) Verdict {
	if r != nil {
		v.Refusal = &Refusal{Code: r.Code, Detail: r.Detail, Standing: v.Standing, Claimed: v.Env}
	}
	return v
}
