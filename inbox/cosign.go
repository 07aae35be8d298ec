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
	"github.com/murmurations-ai/flyway-go/internal/consent"
	"github.com/murmurations-ai/flyway-go/internal/gate"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/store"
)

// This file has the rules for co-signing terms, by proposing or by accepting.

// idsOf returns the ids and digests of the agreements that terms bear on.
func idsOf(terms *agreement.Terms) []string {
	if terms == nil {
		return nil
	}
	if ref, amends := terms.Amends(); amends {
		return []string{terms.ID(), terms.Digest(), ref.ID, ref.Digest}
	}
	return []string{terms.ID(), terms.Digest()}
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

// prepareCoSigning applies the rules that need the history, and dates the draft after
// the exits that must not close it. proposing is false for an accept.
//
// If a blocked proposal of ours is all that stands in the way, it withdraws that, and
// returns [store.ErrChanged] so that the send is decided again.
func (s *sender) prepareCoSigning(ctx context.Context, st *story, terms *agreement.Terms, proposing bool, d *envelope.Draft) error {
	blocked, obstacle := st.MaySign(terms, proposing)
	if err := checkIDFree(st, terms, proposing); err != nil {
		return err
	}
	if obstacle != nil {
		return explainObstacle(terms, obstacle)
	}
	if proposing {
		*d = d.InLine(st.Line(terms))
	}
	for _, exit := range st.Exits() {
		body, _ := exit.Body.(envelope.Exit)
		switch {
		case terms.Require(exit.Peer()) != nil || !body.Covers(terms):
		case (exit.Ours() || proposing && body.TargetType == envelope.TargetPeer) && exit.SentAt.Sub(s.now()) > limits.Ahead+time.Second:
			return fmt.Errorf("%w: the exit %s from %s is dated %s, and our clock says %s, so it would close these terms at once",
				ErrNotAllowed, exit.ID, exit.From, record.FormatTime(exit.SentAt), record.FormatTime(s.now()))
		default:
			s.keepAfter(d, exit.SentAt)
		}
	}
	if len(blocked) == 0 {
		return nil
	}
	return cmp.Or(s.withdrawBlocked(ctx, st, blocked), store.ErrChanged)
}

// checkIDFree refuses terms whose file could not be written, or that we have proposed already.
func checkIDFree(st *story, terms *agreement.Terms, proposing bool) error {
	const remedy = "a new agreement needs a new id"
	if f := st.badFile(terms.ID()); f != nil {
		return fmt.Errorf("%w: %s exists; %s", ErrAgreementExists, f.path, remedy)
	}
	if other := st.HoldingID(terms); other != nil {
		return fmt.Errorf("%w: %s exists; %s", ErrAgreementExists, other.Path, remedy)
	}
	switch same := st.Agreement(terms.Digest()); {
	case same == nil || !proposing || same.AmongMany():
	case same.File != nil:
		return fmt.Errorf("%w: %s exists; %s", ErrAgreementExists, same.Path, remedy)
	case same.Stands() && same.Blocker().IsZero():
		return fmt.Errorf("%w: we co-signed %s with %s, and that still stands; %s", ErrAgreementExists, terms.ID(), record.List(same.Others()), remedy)
	}
	return nil
}

func explainObstacle(terms *agreement.Terms, o *consent.Obstacle) error {
	ref, _ := terms.Amends()
	a := o.Agreement
	switch o.Kind {
	case consent.IsOver:
		return errOver(a, "signed again")
	case consent.ParentUnknown:
		return fmt.Errorf("%w: the terms amend %s, and no agreement on file has that id and digest", ErrNotAllowed, ref.ID)
	case consent.ParentOver:
		if a.SupersededBy != nil {
			return errSuperseded(a, "amend")
		}
		return fmt.Errorf("%w; make a new agreement", errOver(a, "amended"))
	case consent.ParentIncomplete:
		if a.AllSigned() {
			return fmt.Errorf("%w: %s cannot be amended until it is concluded; run: flyway conclude %s", ErrNotAllowed, ref.ID, argument(ref.ID))
		}
		return fmt.Errorf("%w: %s cannot be amended, because we do not have it signed by %s", ErrNotAllowed, ref.ID, record.List(a.Unsigned()))
	case consent.MissingLink:
		return fmt.Errorf("%w: the terms descend from %s, which names us, through an amendment that is not on file here. "+
			"If another clone of ours signed that, pull first. If none did, our key may be stolen", ErrNotAllowed, a.Terms.ID())
	case consent.Drops:
		return fmt.Errorf("%w: the amendment leaves out %s, which is bound by %s; only an exit drops a party", ErrNotAllowed, o.Party, ref.ID)
	}
	remedy := "wait until its proposer withdraws it, or leave it: " + exitCommand(a)
	if a.Complete() {
		remedy = "amend it instead, or leave it: " + exitCommand(a)
	} else if ours := a.OurProposal(); ours != nil {
		remedy = "withdraw it first: flyway withdraw " + argument(ours.ID)
	}
	if agreement.SameID(a.Terms.ID(), terms.ID()) {
		return fmt.Errorf("%w: we co-signed %s with %s, and that still stands; a new agreement needs a new id, or else %s",
			ErrAgreementExists, a.Terms.ID(), record.List(a.Others()), remedy)
	}
	return fmt.Errorf("%w: we have co-signed %s, which is in the same line of amendments and is not replaced by these terms; %s",
		ErrNotAllowed, a.Terms.ID(), remedy)
}

func (v view) others(terms *agreement.Terms) []did.DID {
	return slices.DeleteFunc(terms.Participants(), func(p did.DID) bool { return p == v.gate.Us })
}

// Warnings returns what a person should know of a signal that we have just sent:
// a deadline that it missed, a parent that we have not seen, and participants whom we
// have not asked or do not recognize.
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
	if terms == nil {
		return warnings, nil
	}
	if ref, amends := terms.Amends(); amends && !proposal.Ours() {
		st, err := v.story(ctx, selection{ids: idsOf(terms)})
		if err != nil {
			return nil, err
		}
		if st.Agreement(ref.Digest) == nil {
			warnings = append(warnings, fmt.Sprintf("%s amends terms that we do not have, so it replaces nothing that we have signed", terms.ID()))
		}
	}
	if len(terms.Participants()) == 2 {
		return warnings, nil
	}
	for _, p := range v.others(terms) {
		if _, err := v.trust.Peer(ctx, p); untrusted(err) {
			warnings = append(warnings, fmt.Sprintf("%s stays incomplete for us until we recognize the participant %s", terms.ID(), p))
		} else if err != nil {
			return nil, err
		}
	}
	if !proposal.Ours() {
		return warnings, nil
	}
	st, err := v.story(ctx, about(proposal))
	if err != nil {
		return nil, err
	}
	for _, c := range st.Subject(proposal).Round {
		if c.ProposalID == "" {
			warnings = append(warnings, fmt.Sprintf("the participant %s has not been asked yet; propose the same terms to it", c.Peer))
		}
	}
	return warnings, nil
}
