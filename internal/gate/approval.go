package gate

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/internal/carried"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/wire"
	"github.com/murmurations-ai/flyway-go/people"
	"github.com/murmurations-ai/flyway-go/sign"
)

// This file says which signatures need the approval of their owner's people. Package people
// says which approvals count.

// CoSigning returns what people approve for a key to co-sign some terms.
func CoSigning(keyID string, terms *agreement.Terms) people.Statement {
	return people.Statement{Act: people.CoSign, KeyID: keyID, Digest: terms.Digest()}
}

// IsFinal reports whether a body is a proposal at the final stage, which binds both sides once
// it is accepted.
func IsFinal(body envelope.Body) bool {
	p, isProposal := body.(envelope.Proposal)
	return isProposal && cmp.Or(p.Stage, envelope.StageFinal) == envelope.StageFinal
}

// Accepting returns what people approve for a key to accept a signal. It reports false if
// accepting that binds nobody, and so needs no approval.
func Accepting(keyID string, subject *Signal) (people.Statement, bool) {
	if terms := subject.Terms(); terms != nil {
		return CoSigning(keyID, terms), true
	}
	statement := people.Statement{Act: people.Accept, KeyID: keyID, Digest: subject.Env.Digest()}
	return statement, IsFinal(subject.Body)
}

// countApprovals is step 9. subject is what a peer's response answers, and otherwise nil.
//
// Only the approvals inside the signal count, so that everyone who has it comes to one verdict.
func (g Gate) countApprovals(ctx context.Context, s, subject *Signal) error {
	accepts := s.Decision() == envelope.Accept
	if !accepts && !IsFinal(s.Body) {
		return nil
	}
	rule, err := g.Keys.Rule(ctx, s.From, s.Key)
	if err != nil || rule == nil {
		return err
	}
	if accepts && g.Read == nil {
		return countWithoutSubject(rule, s)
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
		statement.Digest = wire.ProposalDigest(s.Env)
	}
	if !binds {
		return nil
	}
	s.Approved = rule.Count(statement, wire.Approvals(s.Env))
	// A conclusion only passes signatures on. Its own is counted with the agreement, as any other is,
	// unless this gate has no approvals for that.
	if s.Approved.Enough() || s.Env.Concludes() && g.Approvals != nil {
		return nil
	}
	return Refuse(Unapproved, "%s", shortfall(s.Approved))
}

// countWithoutSubject is as much of step 9 as an accept allows when its subject is not at hand.
// One that co-signs nothing may be of an early stage, and need no approvals. One that co-signs
// needs them, but only the terms can show that they are of the same.
func countWithoutSubject(rule *people.Rule, s *Signal) error {
	offered := wire.Approvals(s.Env)
	if _, coSigns := s.Env.CoSignature(); !coSigns {
		statement := people.Statement{Act: people.Accept, KeyID: s.Key.ID, Digest: s.Refs.SubjectDigest}
		if tally := rule.Count(statement, offered); tally.Enough() {
			s.Approved = tally
		}
		return nil
	}
	best := people.Tally{Required: rule.Required()}
	for statement, group := range carried.ByStatement(offered) {
		if statement.Act != people.CoSign || statement.KeyID != s.Key.ID {
			continue
		}
		if tally := rule.Count(statement, group); tally.Enough() {
			return nil
		} else if len(tally.Names) > len(best.Names) {
			best = tally
		}
	}
	return Refuse(Unapproved, "%s", shortfall(best))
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
		terms != nil && wire.VerifyCoSignature(accept.Env, accept.Key, terms) == nil {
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
