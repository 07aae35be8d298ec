package inbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/internal/claim"
	"github.com/murmurations-ai/flyway-go/internal/gate"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/internal/thread"
)

// This file has the rules for co-signing terms, by proposing or by accepting.

// isSimple reports whether terms, if there are any, concern only their two parties
// and no other agreement.
func isSimple(terms *agreement.Terms) bool {
	if terms == nil {
		return true
	}
	_, amends := terms.Amends()
	return !amends && len(terms.Participants()) == 2
}

// idsOf returns the ids of the agreements that terms bear on.
func idsOf(terms *agreement.Terms) []string {
	if terms == nil {
		return nil
	}
	if ref, amends := terms.Amends(); amends {
		return []string{terms.ID(), ref.ID}
	}
	return []string{terms.ID()}
}

func termsMarkers(terms *agreement.Terms) []string {
	if terms == nil {
		return nil
	}
	return []string{layout.Agreement(terms.ID())}
}

func busyCoSigning(c claim.Claim) error {
	return fmt.Errorf("%w: a call that has not finished is co-signing in the signal %s to %s; repeat that call, or try again in a minute",
		ErrAgreementExists, c.Signal.ID, c.Signal.To)
}

// checkParticipants refuses terms with too many participants, or with two whose
// signatures would be one.
func (s *sender) checkParticipants(ctx context.Context, terms *agreement.Terms) error {
	if terms == nil || len(terms.Participants()) == 2 {
		return nil
	}
	if n := len(terms.Participants()); n > limits.Participants {
		return fmt.Errorf("%w: %s has %d participants, and the limit is %d", ErrNotAllowed, terms.ID(), n, limits.Participants)
	}
	owners := map[string]did.DID{}
	for _, p := range terms.Participants() {
		key, _, err := s.gate.Keys.Pinned(ctx, p)
		if _, unknown := errors.AsType[*gate.Refusal](err); unknown {
			continue
		} else if err != nil {
			return err
		}
		if other, shared := owners[string(key.Public)]; shared {
			return fmt.Errorf("%w: the participants %s and %s have one key; each needs its own", ErrNotAllowed, other, p)
		}
		owners[string(key.Public)] = p
	}
	return nil
}

// checkCoSigning applies the rules that need the history, and dates the draft after
// the exits that must not close it. proposal is the peer's that we accept, or nil.
func (s *sender) checkCoSigning(st *story, terms *agreement.Terms, proposal *gate.Signal, d *envelope.Draft) error {
	if err := cmp.Or(s.checkIDFree(st, terms, proposal), s.checkAmendment(st, terms, proposal)); err != nil {
		return err
	}
	for _, exit := range st.Exits() {
		body, _ := exit.Body.(envelope.Exit)
		switch {
		case slices.Contains(exit.Env.Closes(), terms.Digest()) && terms.Require(exit.From) == nil:
			return fmt.Errorf("%w: these very terms cannot be signed again: %s", ErrNotAllowed, endedBy(exit))
		case terms.Require(exit.Peer()) != nil || !body.Covers(terms):
		case exit.Ours() && exit.SentAt.Sub(s.now()) > limits.Ahead+time.Second:
			return fmt.Errorf("%w: our exit %s is dated %s, and our clock says %s, so it would close these terms at once",
				ErrNotAllowed, exit.ID, record.FormatTime(exit.SentAt), record.FormatTime(s.now()))
		default:
			s.keepAfter(d, exit.SentAt)
		}
	}
	return nil
}

// checkIDFree refuses to co-sign a second agreement under one id.
func (s *sender) checkIDFree(st *story, terms *agreement.Terms, proposal *gate.Signal) error {
	const remedy = "a new agreement needs a new id"
	if f := st.badFile(terms.ID()); f != nil {
		return fmt.Errorf("%w: %s exists; %s", ErrAgreementExists, f.path, remedy)
	}
	for _, other := range st.DealsUnder(terms.ID()) {
		switch {
		case other.Terms.Digest() == terms.Digest() && (proposal != nil || len(terms.Participants()) > 2):
		case other.File != nil && len(other.File.Signatures) < len(other.Terms.Participants()) && !other.Complete() && !s.stands(other, proposal):
			return fmt.Errorf("%w: %s holds some of the signatures of a round that is over; remove it, or use a new id", ErrAgreementExists, other.Path)
		case other.File != nil:
			return fmt.Errorf("%w: %s exists; %s", ErrAgreementExists, other.Path, remedy)
		case s.stands(other, proposal):
			return fmt.Errorf("%w: we co-signed %s with %s, and that still stands; %s", ErrAgreementExists, other.Terms.ID(), s.othersIn(other.Terms), remedy)
		}
	}
	return nil
}

// stands reports whether we have co-signed a deal that is in force or may yet be.
// Among three or more, only the proposer hears of an objection, so the others take
// its next proposal as the end of the last round.
func (s *sender) stands(d *thread.Deal, next *gate.Signal) bool {
	if _, signed := d.SignedAt(s.gate.Us); !signed || !d.Live() {
		return false
	}
	if next == nil || d.Complete() || len(d.Terms.Participants()) == 2 {
		return true
	}
	return !slices.ContainsFunc(d.Proposals(), func(p *gate.Signal) bool { return p.From == next.From && p.Before(next) })
}

// checkAmendment allows one live amendment of an agreement that is in force.
func (s *sender) checkAmendment(st *story, terms *agreement.Terms, proposal *gate.Signal) error {
	ref, amends := terms.Amends()
	if !amends {
		return nil
	}
	for _, other := range st.Amendments(ref.Digest) {
		if other.Terms.Digest() != terms.Digest() && s.stands(other, proposal) {
			return fmt.Errorf("%w: we have co-signed %s as the amendment of %s; withdraw or leave that first, or amend it instead", ErrNotAllowed, other.Terms.ID(), ref.ID)
		}
	}
	earlier := st.Deal(ref.Digest)
	switch {
	case earlier == nil && proposal != nil:
		return nil // a party that is being added has not seen it
	case earlier == nil || !agreement.SameID(earlier.Terms.ID(), ref.ID):
		return fmt.Errorf("%w: the terms amend %s, and no agreement on file has that id and digest", ErrNotAllowed, ref.ID)
	case earlier.State == thread.Superseded && earlier.SupersededBy.Terms.Digest() != terms.Digest():
		return fmt.Errorf("%w: %s is superseded by %s; amend that instead", ErrNotAllowed, ref.ID, earlier.SupersededBy.Terms.ID())
	case earlier.State == thread.Closed:
		return fmt.Errorf("%w: %s cannot be amended: %s; make a new agreement", ErrNotAllowed, ref.ID, endedBy(earlier.ClosedBy))
	case earlier.State == thread.Incomplete && proposal == nil:
		return fmt.Errorf("%w: %s cannot be amended, because it is not signed by %s", ErrNotAllowed, ref.ID, record.List(earlier.Unsigned()))
	}
	for _, p := range earlier.Terms.Participants() {
		if terms.Require(p) != nil {
			return fmt.Errorf("%w: the amendment leaves out %s, which is bound by %s; only an exit drops a party", ErrNotAllowed, p, ref.ID)
		}
	}
	return nil
}

func (v view) others(terms *agreement.Terms) []did.DID {
	return slices.DeleteFunc(terms.Participants(), func(p did.DID) bool { return p == v.gate.Us })
}

func (v view) othersIn(terms *agreement.Terms) string { return record.List(v.others(terms)) }

// Warnings returns what a person should know of a signal that we have just sent:
// a deadline that it missed, participants whom we have not asked or do not recognize,
// and an earlier round that its proposer could still conclude.
func (b *Box) Warnings(ctx context.Context, sent *Signal) ([]string, error) {
	if sent == nil || !sent.Ours() || sent.gated.Decision() != envelope.Accept && sent.gated.Terms() == nil {
		return nil, nil
	}
	v, err := b.view(ctx)
	if err != nil {
		return nil, err
	}
	var warnings []string
	proposal := &sent.gated
	if proposal.Kind == envelope.KindRespond {
		if proposal, err = v.subjectOf(ctx, proposal); err != nil {
			return nil, err
		}
		p, _ := proposal.Body.(envelope.Proposal)
		if _, end, ok := dueSpan(p.Deadline); ok && sent.SentAt().After(end) {
			warnings = append(warnings, fmt.Sprintf("the proposal's deadline, %s, has passed", p.Deadline))
		}
	}
	terms := proposal.Terms()
	if terms == nil || len(terms.Participants()) == 2 {
		return warnings, nil
	}
	for _, p := range v.others(terms) {
		if _, err := v.trust.Peer(ctx, p); untrusted(err) {
			warnings = append(warnings, fmt.Sprintf("%s stays incomplete for us until we recognize the participant %s", terms.ID(), p))
		} else if err != nil {
			return nil, err
		}
	}
	st, err := v.story(ctx, about(proposal))
	if err != nil {
		return nil, err
	}
	if !proposal.Ours() {
		ref, _ := terms.Amends()
		for _, other := range withDeals(slices.Clone(st.DealsUnder(terms.ID())), st.Amendments(ref.Digest)) {
			if _, signed := other.SignedAt(v.gate.Us); signed && other.Live() && other.Terms.Digest() != terms.Digest() {
				warnings = append(warnings, fmt.Sprintf("our signature on the earlier terms of %s still stands; ask %s to withdraw them", other.Terms.ID(), proposal.From))
			}
		}
		return warnings, nil
	}
	for _, c := range st.Subject(proposal).Round {
		if c.ProposalID == "" {
			warnings = append(warnings, fmt.Sprintf("the participant %s has not been asked yet; propose the same terms to it", c.Peer))
		}
	}
	return warnings, nil
}
