package ops

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/inbox"
)

// This file works out the terms of an amendment, and who gets them.

var errWithoutAlone = Usagef("going on without a party needs amends: the id of the agreement that it leaves")

// leavers resolves the parties that an amendment goes on without. They need not be recognized.
func (s *Session) leavers(ctx context.Context, args []string) (all []flyway.DID, _ error) {
	for _, arg := range args {
		peer, err := s.peer(ctx, arg)
		if err != nil {
			return nil, outsideError{fmt.Errorf("%w; a leaver can always be named by its DID", err)}
		}
		all = appendOnce(all, peer.did)
	}
	return all, nil
}

// termsToPropose returns the terms of a request, as the amendment that it asks for, if any.
func (s *Session) termsToPropose(ctx context.Context, req ProposeRequest) (*agreement.Terms, error) {
	if req.Amends == "" && len(req.Without) == 0 {
		return req.Terms, nil
	}
	id := req.Amends
	if id == "" {
		if id = amendedBy(req.Terms); id == "" {
			return nil, errWithoutAlone
		}
	}
	without, err := s.leavers(ctx, req.Without)
	if err != nil {
		return nil, err
	}
	if req.Terms == nil {
		return s.sameTermsWithout(ctx, id, without)
	}
	earlier, err := s.m.Agreement(ctx, id)
	if err != nil {
		return nil, err
	}
	if earlier.Terms == nil {
		return nil, fmt.Errorf("%s cannot be amended, because its file does not verify: %s", id, earlier.Issue)
	}
	return req.Terms.Amending(earlier.Terms, without...)
}

// amendedBy returns the id of the agreement that terms amend, or "". The terms may be nil.
func amendedBy(terms *agreement.Terms) string {
	if terms == nil {
		return ""
	}
	ref, _ := terms.Amends()
	return ref.ID
}

// sameTermsWithout returns an agreement's terms without some parties, if they can be proposed as they are.
func (s *Session) sameTermsWithout(ctx context.Context, id string, without []flyway.DID) (*agreement.Terms, error) {
	if len(without) == 0 {
		return nil, Usagef("an amendment needs the whole new terms, as an agreement, or a party to go on without; "+
			"to get the terms in force to edit, run: flyway terms %s", Flag("--amends", id))
	}
	terms, err := s.m.Amendment(ctx, id, without...)
	if err != nil {
		return nil, err
	}
	return terms, checkFitToPropose(terms)
}

// checkFitToPropose refuses an unedited amendment that needs editing.
func checkFitToPropose(terms *agreement.Terms) error {
	var duties []string
	without := terms.Without()
	for _, e := range terms.Expectations() {
		if slices.Contains(without, e.Participant) {
			duties = append(duties, fmt.Sprintf("  | %s: %s", e.Participant, e.Description))
		}
	}
	if len(duties) > 0 {
		cause := fmt.Errorf("%s gives duties to a leaver, which must be handed on or removed", amendedBy(terms))
		return &editNeededError{cause, duties, terms}
	}
	// A peer's terms, or old ones, may lack what we require of terms that we propose.
	if _, err := terms.Dated(time.Now()); err != nil {
		cause := fmt.Errorf("the terms of %s cannot be proposed as they are: %w", amendedBy(terms), err)
		return &editNeededError{cause, nil, terms}
	}
	return nil
}

// An editNeededError means that a person must edit an agreement's terms before the rest can go on.
type editNeededError struct {
	error
	// duties has a line for each expectation of a leaver.
	duties []string
	terms  *agreement.Terms
}

func (e *editNeededError) remedy() Remedy {
	file := e.terms.ID() + ".yaml"
	args := Flag("--amends", amendedBy(e.terms))
	for _, leaver := range e.terms.Without() {
		args += " --without " + leaver.String()
	}
	r := advise("Nothing was signed. To get the terms,", "terms", args+" "+Flag("--out", file)).
		thenAdvise("Edit them, and then", "propose", Flag("--agreement-file", file))
	r.evidence, r.steps = e.duties, true
	return r
}

// refuseUnedited refuses an amendment that is still as [Session.Terms] gave it. One that
// changes nothing has a use only where it settles a dispute, or has an id that a person chose.
func (s *Session) refuseUnedited(ctx context.Context, terms *agreement.Terms) error {
	earlier, err := s.m.Agreement(ctx, amendedBy(terms))
	switch {
	case errors.Is(err, inbox.ErrNotFound):
		return nil // proposing says so
	case err != nil:
		return err
	case earlier.EffectiveState != inbox.AgreementAgreed:
		return nil
	}
	suggested, err := s.m.Amendment(ctx, earlier.ID)
	if err != nil {
		return err
	}
	if terms.ID() == suggested.ID() && len(agreement.Compare(earlier.Terms, terms)) == 0 {
		const format = "these terms are unedited: they change nothing in %s, which is in force; edit them first"
		return fmt.Errorf(format, earlier.ID)
	}
	return nil
}

// otherParticipants returns everyone but us who is to sign terms. named only says how to reach some of them.
func (s *Session) otherParticipants(
	terms *agreement.Terms, named []flyway.Recipient, transportName string,
) ([]flyway.Recipient, error) {
	others := slices.DeleteFunc(terms.Participants(), func(id flyway.DID) bool { return id == s.m.DID() })
	if err := checkConcerned(named, others, "the amendment "+terms.ID()); err != nil {
		return nil, err
	}
	to := slices.Clone(named)
	for _, id := range others {
		if slices.ContainsFunc(named, func(r flyway.Recipient) bool { return r.DID == id }) {
			continue
		}
		route, err := s.w.route(transportName, "")
		if err != nil {
			return nil, err
		}
		to = append(to, flyway.Recipient{DID: id, Via: route.Via})
	}
	return to, nil
}
