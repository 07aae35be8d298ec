package gate

import (
	"context"
	"errors"
	"fmt"

	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/people"
	"github.com/murmurations-ai/flyway-go/sign"
)

// This file says which signatures need the approval of their owner's people. Package people
// says which approvals count.

// CoSigning returns what people approve for a key to co-sign some terms.
func CoSigning(keyID string, terms *agreement.Terms) people.Statement {
	return people.Statement{Act: people.CoSign, KeyID: keyID, Digest: terms.Digest()}
}

// Accepting returns what people approve for a key to accept a signal. It reports false if
// accepting that binds nobody, and so needs no approval.
func Accepting(keyID string, subject *Signal) (people.Statement, bool) {
	if terms := subject.Terms(); terms != nil {
		return CoSigning(keyID, terms), true
	}
	statement := people.Statement{Act: people.Accept, KeyID: keyID, Digest: subject.Env.Digest()}
	return statement, envelope.IsFinal(subject.Body)
}

// countApprovals is step 9. subject is what a peer's response answers, and otherwise nil.
//
// Only the approvals inside the signal count, so that everyone who has it comes to one verdict.
func (g Gate) countApprovals(ctx context.Context, s, subject *Signal) error {
	accepts := s.Decision() == envelope.Accept
	if !accepts && !envelope.IsFinal(s.Body) {
		return nil
	}
	rule, err := g.Keys.Rule(ctx, s.From, s.Key)
	if err != nil || rule == nil {
		return err
	}
	if accepts && s.Ours() {
		if subject, err = g.acceptedBy(ctx, s); subject == nil {
			return err
		}
	}
	statement, binds := people.Statement{Act: people.Propose, KeyID: s.Key.ID}, true
	switch {
	case accepts:
		statement, binds = Accepting(s.Key.ID, subject)
	case s.Terms() != nil:
		statement = CoSigning(s.Key.ID, s.Terms())
	default:
		statement.Digest = s.Env.ProposalDigest()
	}
	if !binds {
		return nil
	}
	s.Approved = rule.Count(statement, s.Env.Approvals())
	// A conclusion only passes signatures on. Its own counts if it is approved, as any other does.
	if s.Approved.Enough() || s.Env.Concludes() {
		return nil
	}
	return Refuse(Unapproved, "%s", shortfall(s.Approved))
}

// acceptedBy returns the proposal that an accept of ours answers, whatever its standing. It
// returns nil if that is not on file, as when the peer has swapped it for other text.
func (g Gate) acceptedBy(ctx context.Context, accept *Signal) (*Signal, error) {
	kind, id := accept.Refs.Subject()
	v, err := g.Load(ctx, layout.Inbox, accept.To, id, kind)
	if errors.Is(err, ErrAbsent) {
		return nil, nil
	} else if v.Signal == nil {
		return nil, err
	}
	named, terms := accept.Refs.SubjectDigest, v.Signal.Terms()
	if named == "" || named == v.Env.Digest() ||
		terms != nil && accept.Env.VerifyCoSignature(accept.Key, terms) == nil {
		return v.Signal, nil
	}
	return nil, nil
}

func shortfall(t people.Tally) string {
	return fmt.Sprintf("its key needs the approval of %d of its people for this, and has that of %d",
		t.Required, len(t.Names))
}

// countCoSignature counts the approvals that are at hand for a co-signature in a file.
func (g Gate) countCoSignature(
	ctx context.Context, signer did.DID, key sign.Key, terms *agreement.Terms,
) (people.Tally, error) {
	rule, err := g.Keys.Rule(ctx, signer, key)
	if err != nil || rule == nil {
		return people.Tally{}, err
	}
	return g.Approvals(ctx, rule, CoSigning(key.ID, terms))
}

// An UnapprovedError refuses a file whose signatures are genuine, because one lacks the
// approvals of its signer's people. It matches [agreement.ErrInvalid] and [Unapproved].
type UnapprovedError struct {
	File   *agreement.File
	Signer did.DID
	tally  people.Tally
}

func (e *UnapprovedError) Error() string {
	return fmt.Sprintf("%v: signed by %s: %v: %s", agreement.ErrInvalid, e.Signer, Unapproved, shortfall(e.tally))
}

func (e *UnapprovedError) Unwrap() []error { return []error{agreement.ErrInvalid, Unapproved} }
