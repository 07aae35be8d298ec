package ledger

import (
	"context"
	"slices"
	"strings"

	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/consent"
	"github.com/murmurations-ai/flyway-go/internal/gate"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/records"
	"github.com/murmurations-ai/flyway-go/internal/rules"
	"github.com/murmurations-ai/flyway-go/internal/thread"
	"github.com/murmurations-ai/flyway-go/sign"
)

// Agreements returns, in the order of their files, the agreements that pass a filter.
func Agreements(ctx context.Context, r *records.Records, f inbox.AgreementFilter) ([]inbox.Agreement, error) {
	_, g, err := ReadNow(ctx, r, Selection{agreements: true})
	if err != nil {
		return nil, err
	}
	var all []inbox.Agreement
	for _, invalid := range g.InvalidFiles() {
		all = append(all, describeInvalid(invalid))
	}
	for _, a := range g.Agreements() {
		if a.File != nil || bindsUnderSharedID(g, a) {
			all = append(all, Describe(g, a))
		}
	}
	slices.SortStableFunc(all, func(a, b inbox.Agreement) int {
		return strings.Compare(layout.Agreement(a.ID), layout.Agreement(b.ID))
	})

	found, ids := []inbox.Agreement{}, 0
	for _, a := range all {
		if !keepsAgreement(f, a) {
			continue
		}
		if len(found) == 0 || found[len(found)-1].ID != a.ID {
			ids++
		}
		if f.Limit > 0 && ids > f.Limit {
			break
		}
		found = append(found, a)
	}
	return found, nil
}

// bindsUnderSharedID reports whether terms are in force or disputed, while other terms that
// all have signed, or that have a file, share their id. They may then never get a file of
// their own, and must be listed without one.
func bindsUnderSharedID(g *thread.Graph, a *consent.Agreement) bool {
	if a.State != inbox.AgreementAgreed && a.State != inbox.AgreementDisputed {
		return false
	}
	return slices.ContainsFunc(g.Under(a.Terms.ID()), func(other *consent.Agreement) bool {
		return other != a && (other.AllSigned() || other.File != nil)
	})
}

func keepsAgreement(f inbox.AgreementFilter, a inbox.Agreement) bool {
	switch {
	case f.After != "" && layout.Agreement(a.ID) <= layout.Agreement(f.After),
		f.State != "" && a.EffectiveState != f.State,
		!f.Peer.IsZero() && !slices.Contains(a.Participants, f.Peer):
		return false
	}
	return true
}

// Agreement returns the agreement that a person means by an id, whether or not it has a file.
func Agreement(ctx context.Context, r *records.Records, id string) (inbox.Agreement, error) {
	_, g, err := ReadNow(ctx, r, Named(id))
	if err != nil {
		return inbox.Agreement{}, err
	}
	if invalid := g.InvalidFile(id); invalid != nil {
		return describeInvalid(*invalid), nil
	}
	a, err := rules.Meant(g, id)
	if err != nil {
		return inbox.Agreement{}, err
	}
	return Describe(g, a), nil
}

// Amendment returns the terms from which to start an amendment of the agreement with this id.
func Amendment(ctx context.Context, r *records.Records, id string, without []did.DID) (*agreement.Terms, error) {
	_, g, err := ReadNow(ctx, r, Named(id))
	if err != nil {
		return nil, err
	}
	return rules.Amendment(g, id, without)
}

// VerifyAgreement judges an agreement file from elsewhere, together with what is on file here.
func VerifyAgreement(ctx context.Context, r *records.Records, data []byte) (inbox.Agreement, error) {
	v, err := r.Current(ctx)
	if err != nil {
		return inbox.Agreement{}, err
	}
	file, g, err := ReadWithFile(ctx, v, data)
	if err != nil {
		return inbox.Agreement{}, err
	}
	// The question is about this file, so only the signatures in it count.
	a := Describe(g, g.Agreement(file.Terms.Digest()))
	a.Path = ""
	a.FileState = string(inbox.AgreementAgreed)
	a.Terms = file.Terms
	a.Signers = describeSigners(file.Signers)
	a.Unsigned = slices.Clone(file.Unsigned)
	a.Unrecognized = file.Unchecked
	if a.EffectiveState == inbox.AgreementAgreed && !file.ListsEveryone() {
		a.EffectiveState = inbox.AgreementIncomplete
	}
	return a, nil
}

// Unconcluded returns the ids of the agreements that everyone has signed, and whose
// file is not written or not passed on.
func Unconcluded(ctx context.Context, r *records.Records) ([]string, error) {
	return idsWhere(ctx, r, Selection{set: unconcludedSet}, (*consent.Agreement).AwaitsConclusion)
}

// Left returns the ids of the agreements that everyone signed, and that we have left.
func Left(ctx context.Context, r *records.Records) ([]string, error) {
	return idsWhere(ctx, r, Selection{agreements: true}, (*consent.Agreement).LeftByUs)
}

func idsWhere(
	ctx context.Context, r *records.Records, sel Selection, test func(*consent.Agreement) bool,
) ([]string, error) {
	_, g, err := ReadNow(ctx, r, sel)
	if err != nil {
		return nil, err
	}
	return consent.IDs(consent.Keep(g.Agreements(), test)), nil
}

// NoticesOwed returns the notices that we owe to peers who take notices, and for whom hasRoute is true.
func NoticesOwed(
	ctx context.Context, r *records.Records, hasRoute func(did.DID) (bool, error),
) ([]consent.Notice, error) {
	v, g, err := ReadNow(ctx, r, Selection{set: owingSet})
	if err != nil {
		return nil, err
	}
	reaches := func(peer did.DID) (bool, error) {
		if takes, err := v.Trust.TakesNotices(ctx, peer); !takes || err != nil {
			return false, err
		}
		return hasRoute(peer)
	}
	var owed []consent.Notice
	for _, a := range g.Agreements() {
		notices, err := a.Notices(reaches)
		if err != nil {
			return nil, err
		}
		owed = append(owed, notices...)
	}
	return owed, nil
}

// Describe returns what users are told of an agreement.
func Describe(g *thread.Graph, a *consent.Agreement) inbox.Agreement {
	found := inbox.Agreement{
		ID:             a.Terms.ID(),
		Path:           a.Path,
		EffectiveState: a.State,
		Participants:   a.Terms.Participants(),
		Signers:        describeSigners(a.Signers()),
		Unsigned:       a.Unsigned(),
		Unrecognized:   a.Unchecked,
		Issue:          a.Dispute,
		Terms:          a.Terms,
	}
	found.EndDate, _ = a.Terms.EndDate()
	found.Expired = a.Terms.Expired(g.Now())
	if !a.Over() {
		found.WaitsFor = a.WaitsFor()
	}
	if a.File != nil {
		found.FileState, found.Terms = string(inbox.AgreementAgreed), a.File.Terms
	}
	if parent, amends := a.Terms.Amends(); amends {
		found.Amends = parent.ID
	}
	if a.SupersededBy != nil {
		found.SupersededBy = a.SupersededBy.Terms.ID()
	} else if a.ClosedBy != nil {
		found.ClosedBy = new(g.EndingStep(a.ClosedBy))
	}
	return found
}

func describeSigners(signers []gate.Signer) (all []inbox.Signer) {
	for _, s := range signers {
		key := sign.Key{ID: s.Key.ID, Public: slices.Clone(s.Key.Public)}
		all = append(all, inbox.Signer{
			DID: s.Participant, SignedAt: s.SignedAt, Key: key, Standing: s.Standing,
			ApprovedBy: slices.Clone(s.Approved.Names),
		})
	}
	return all
}

func describeInvalid(f gate.FileVerdict) inbox.Agreement {
	return inbox.Agreement{
		ID: layout.ID(f.Path), Path: f.Path, FileState: f.ClaimedState,
		EffectiveState: inbox.AgreementInvalid, Issue: f.Fault.Error(),
	}
}
