package report

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/thread"
)

// A deal is an agreement as the page shows it. One that failed our checks has only
// an anchor and a badge: even its id and its fault may be a stranger's words.
type deal struct {
	Anchor, ID, Title, Digest string
	Badge                     badge
	State                     inbox.AgreementState
	Parties                   []*party
	Signers                   []signer
	Unsigned, Unrecognized    []*party
	Review, Ends, Dispute     string
	Amends, ReplacedBy        *deal
	// AmendsID is set even if the earlier agreement is not on the page.
	AmendsID string
	ClosedBy *party
	Closing  *inbox.Step
	Terms    *signedTerms
}

type signer struct {
	Party *party
	At    string
}

// Over reports whether the agreement is history.
func (d *deal) Over() bool { return d.Badge.Tone == quiet }

// A dealIndex finds the page's agreements.
type dealIndex struct{ byID, byDigest map[string]*deal }

func (x dealIndex) named(id string) *deal { return x.byID[strings.ToLower(id)] }

// allAgreements adds, to the agreements that have a file, those that were signed
// but whose file nobody has written: they bind all the same.
func allAgreements(ctx context.Context, m *flyway.Murmuration, threads []inbox.Thread) ([]inbox.Agreement, error) {
	all, err := m.Agreements(ctx, inbox.AgreementFilter{})
	if err != nil {
		return nil, err
	}
	seen := map[string]bool{"": true}
	for _, a := range all {
		seen[strings.ToLower(a.ID)] = true
	}
	for _, t := range threads {
		id := strings.ToLower(t.AgreementID)
		if seen[id] || !slices.ContainsFunc(t.Steps, func(s inbox.Step) bool { return s.Decision == flyway.Accept || s.Conclusion }) {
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

func (p *page) addAgreements(all []inbox.Agreement) dealIndex {
	order := []inbox.AgreementState{
		inbox.AgreementDisputed, inbox.AgreementAgreed, inbox.AgreementIncomplete, inbox.AgreementSuperseded, inbox.AgreementClosed, inbox.AgreementInvalid,
	}
	slices.SortStableFunc(all, func(a, b inbox.Agreement) int {
		return slices.Index(order, a.EffectiveState) - slices.Index(order, b.EffectiveState)
	})
	index := dealIndex{map[string]*deal{}, map[string]*deal{}}
	for i, a := range all {
		d := &deal{Anchor: fmt.Sprint("agreement-", i+1), State: a.EffectiveState, Badge: agreementBadge(a.EffectiveState)}
		p.Agreements = append(p.Agreements, d)
		if a.Terms == nil {
			continue
		}
		d.describe(a, p.Parties)
		index.byDigest[d.Digest], index.byID[strings.ToLower(a.ID)] = d, cmp.Or(index.named(a.ID), d)
		if d.State == inbox.AgreementAgreed {
			p.InForce++
		}
	}
	for i, a := range all {
		if d := p.Agreements[i]; a.Terms != nil {
			ref, _ := a.Terms.Amends()
			d.Amends, d.ReplacedBy = index.byDigest[ref.Digest], index.named(a.SupersededBy)
		}
	}
	return index
}

func (d *deal) describe(a inbox.Agreement, ps *parties) {
	d.ID, d.Digest, d.Title = a.ID, a.Terms.Digest(), cmp.Or(thread.Title(a.Terms.Purpose()), a.ID)
	d.Parties, d.Unrecognized = ps.each(a.Participants), ps.each(a.Unrecognized)
	for _, id := range a.Unsigned {
		if !slices.Contains(a.Unrecognized, id) {
			d.Unsigned = append(d.Unsigned, ps.get(id))
		}
	}
	for _, s := range a.Signers {
		d.Signers = append(d.Signers, signer{ps.get(s.DID), s.SignedAt})
	}
	d.Review, d.Dispute, d.AmendsID, d.Terms = a.Terms.Review().NextDate, a.Issue, a.Amends, ps.termsOf(a.Terms)
	if term := a.Terms.Term(); term != nil {
		d.Ends = term.EndDate
	}
	if d.Closing = a.ClosedBy; d.Closing != nil {
		d.ClosedBy = ps.get(d.Closing.From)
	}
}
