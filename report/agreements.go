package report

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/thread"
)

// An agreementCard is an agreement as the page shows it. One that failed our checks has
// only an anchor, a state and a badge, since even its id and the description of its
// fault may be a stranger's words.
type agreementCard struct {
	Anchor, ID, Title, Digest string
	Badge                     badge
	State                     inbox.AgreementState
	Parties                   []*party
	Signers                   []signer
	// Unsigned have not signed. Unrecognized are those whose signatures we cannot check.
	Unsigned, Unrecognized []*party
	// Objectors have shared an objection to the terms, and have not signed since.
	Objectors []*party
	// Without has the parties that an amendment goes on without, and WaitsFor those of
	// them that have yet to leave.
	Without, WaitsFor []*party
	// Review says when the next review is. ReviewDue is the date of an earlier one that is
	// still on the agenda.
	Review, ReviewDue string
	// Ends is when the term ends, and Expired is whether that has passed.
	Ends    string
	Expired bool
	// Dispute says why the agreement is disputed, if it is.
	Dispute            sentence
	Amends, ReplacedBy *agreementCard
	// AmendsID is set even if the earlier agreement is not on the page.
	AmendsID string
	Changes  []*changeList
	// Proposed has a conversation for each amendment of it that is under way and has no
	// card, by the digest of those terms.
	Proposed map[string]*conversation
	// Closing is the step that ended the agreement, and ClosedBy is its sender.
	ClosedBy *party
	Closing  *inbox.Step
	Terms    *signedTerms

	terms *agreement.Terms
	// origin is the lower-case id of the agreement that its line began with, and generation
	// is how many amendments have led from there to it.
	origin     string
	generation int
}

type signer struct {
	Party      *party
	At         string
	ApprovedBy []string
}

// Over reports whether the agreement has ended or been replaced.
func (c *agreementCard) Over() bool {
	return c.State == inbox.AgreementClosed || c.State == inbox.AgreementSuperseded
}

// lacksSignature reports whether the agreement waits for a signature that we can check.
func (c *agreementCard) lacksSignature() bool {
	return c.State == inbox.AgreementIncomplete && len(c.Unsigned)+len(c.Unrecognized) > 0
}

// others returns the agreement's parties without us.
func (c *agreementCard) others(us *party) []*party {
	return slices.DeleteFunc(slices.Clone(c.Parties), func(p *party) bool { return p == us })
}

// A cardIndex finds the page's agreements, by lower-case id or by the digest of their terms.
type cardIndex struct{ byID, byDigest map[string]*agreementCard }

func (x cardIndex) withID(id string) *agreementCard { return x.byID[strings.ToLower(id)] }

// allAgreements returns the agreements that have a file, and those that were signed but
// have none yet, which bind all the same.
func allAgreements(ctx context.Context, m *flyway.Murmuration, threads []inbox.Thread) ([]inbox.Agreement, error) {
	all, err := m.Agreements(ctx, inbox.AgreementFilter{})
	if err != nil {
		return nil, err
	}
	seen := map[string]bool{"": true}
	for _, a := range all {
		seen[strings.ToLower(a.ID)] = true
	}
	signsAgreement := func(s inbox.Step) bool { return s.Decision == flyway.Accept || s.Conclusion }
	for _, t := range threads {
		id := strings.ToLower(t.AgreementID)
		if seen[id] || !slices.ContainsFunc(t.Steps, signsAgreement) {
			continue
		}
		seen[id] = true
		a, err := m.Agreement(ctx, t.AgreementID)
		if err != nil && !errors.Is(err, inbox.ErrNotFound) {
			return nil, err
		}
		if len(a.Signers) > 1 {
			all = append(all, a)
		}
	}
	return all, nil
}

// addAgreements puts a card on the page for each agreement, the disputed ones first.
func (p *page) addAgreements(all []inbox.Agreement) cardIndex {
	order := []inbox.AgreementState{
		inbox.AgreementDisputed, inbox.AgreementAgreed, inbox.AgreementIncomplete,
		inbox.AgreementSuperseded, inbox.AgreementClosed, inbox.AgreementInvalid,
	}
	slices.SortStableFunc(all, func(a, b inbox.Agreement) int {
		return slices.Index(order, a.EffectiveState) - slices.Index(order, b.EffectiveState)
	})
	index := cardIndex{byID: map[string]*agreementCard{}, byDigest: map[string]*agreementCard{}}
	for i, a := range all {
		card := &agreementCard{
			Anchor: fmt.Sprint("agreement-", i+1),
			State:  a.EffectiveState,
			Badge:  agreementBadge(a.EffectiveState),
		}
		p.Agreements = append(p.Agreements, card)
		if a.Terms == nil {
			continue // it failed our checks
		}
		card.describe(a, p.Parties)
		card.Review = nextReview(a.Terms, p.Date)
		index.byDigest[card.Digest] = card
		if index.withID(a.ID) == nil {
			index.byID[strings.ToLower(a.ID)] = card
		}
		if card.State == inbox.AgreementAgreed {
			p.InForce++
		}
	}
	// Link the cards to each other, once all of them are in the index.
	for i, a := range all {
		if a.Terms == nil {
			continue
		}
		card := p.Agreements[i]
		amended, _ := a.Terms.Amends()
		card.Amends = index.byDigest[amended.Digest]
		card.ReplacedBy = index.withID(a.SupersededBy)
		card.Dispute = p.Parties.nameParties(a.Issue)
		if card.Amends != nil {
			changes := agreement.Compare(card.Amends.terms, a.Terms)
			card.Changes = []*changeList{p.Parties.listChanges(againstAmended, changes, a.Terms)}
		}
	}
	return index
}

// describe fills in the card from an agreement that has passed our checks.
func (c *agreementCard) describe(a inbox.Agreement, ps *parties) {
	c.ID = a.ID
	c.Digest = a.Terms.Digest()
	c.Title = cmp.Or(thread.Title(a.Terms.Purpose()), a.ID)
	c.Parties = ps.getAll(a.Participants)
	c.Unrecognized = ps.getAll(a.Unrecognized)
	for _, id := range a.Unsigned {
		if !slices.Contains(a.Unrecognized, id) {
			c.Unsigned = append(c.Unsigned, ps.get(id))
		}
	}
	for _, s := range a.Signers {
		c.Signers = append(c.Signers, signer{ps.get(s.DID), s.SignedAt, s.ApprovedBy})
	}
	c.Without, c.WaitsFor = ps.getAll(a.Terms.Without()), ps.getAll(a.WaitsFor)
	c.AmendsID = a.Amends
	c.Proposed = map[string]*conversation{}
	c.terms, c.Terms = a.Terms, ps.termsOf(a.Terms)
	c.Expired = a.Expired
	if term := a.Terms.Term(); term != nil {
		c.Ends = cmp.Or(a.EndDate, term.EndDate)
	}
	if a.ClosedBy != nil {
		c.Closing = a.ClosedBy
		c.ClosedBy = ps.get(a.ClosedBy.From)
	}
}

// nextReview says when the first review after now is. A date that cannot be read stays as it was written.
func nextReview(terms *agreement.Terms, now time.Time) string {
	if next, ok := terms.ReviewDate(terms.ReviewsBy(now)); ok {
		return date(next)
	}
	if only, ok := terms.ReviewDate(0); ok {
		return "None is set after " + date(only)
	}
	return cmp.Or(terms.Review().NextDate, "No date is set")
}
