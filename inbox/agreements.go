package inbox

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/consent"
	"github.com/murmurations-ai/flyway-go/internal/gate"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/sign"
)

// AgreementState is where an agreement stands, given all that is on file.
type AgreementState string

// The effective states.
const (
	AgreementAgreed     = AgreementState(consent.Agreed)     // in force
	AgreementIncomplete = AgreementState(consent.Incomplete) // a signature is lacking, a key to check one, or its conclusion
	AgreementClosed     = AgreementState(consent.Closed)     // a participant has left it
	AgreementSuperseded = AgreementState(consent.Superseded) // an amendment has replaced it
	AgreementDisputed   = AgreementState(consent.Disputed)   // only an exit or an amendment can settle it

	AgreementInvalid AgreementState = "invalid" // the file does not verify
)

// An Agreement is one set of terms, judged.
type Agreement struct {
	ID string `json:"id"`
	// Path is empty if its file is not written.
	Path string `json:"path,omitempty"`
	// FileState is what the file says, which nothing ever changes.
	FileState      string         `json:"fileState"`
	EffectiveState AgreementState `json:"effectiveState"`
	Participants   []did.DID      `json:"participants,omitempty"`
	Signers        []Signer       `json:"signers,omitempty"`
	Unsigned       []did.DID      `json:"unsigned,omitempty"`
	// Unrecognized has those in Unsigned who are listed as signers, but whom we must
	// recognize before we can check that.
	Unrecognized []did.DID `json:"unrecognized,omitempty"`
	// ClosedBy is the earliest ending that closes it. That may be one of an agreement that it amends.
	ClosedBy *Step `json:"closedBy,omitempty"`
	// Amends and SupersededBy are ids of other agreements.
	Amends       string `json:"amends,omitempty"`
	SupersededBy string `json:"supersededBy,omitempty"`
	// Issue is why it is invalid or disputed.
	Issue string `json:"issue,omitempty"`
	// Terms is nil if the file is invalid.
	Terms *agreement.Terms `json:"-"`
}

// A Signer is one participant's co-signature.
type Signer struct {
	DID did.DID `json:"did"`
	// SignedAt is a claim, like any date.
	SignedAt string        `json:"signedAt"`
	Key      sign.Key      `json:"-"`
	Standing sign.Standing `json:"standing"`
}

// describe returns what callers are told of an agreement.
func (s *story) describe(a *consent.Agreement) Agreement {
	found := Agreement{
		ID: a.Terms.ID(), Path: a.Path, EffectiveState: AgreementState(a.State), Participants: a.Terms.Participants(),
		Signers: convert(a.Signers(), signerOf), Unsigned: a.Unsigned(), Unrecognized: a.Unchecked, Issue: a.Dispute, Terms: a.Terms,
	}
	if a.File != nil {
		found.FileState, found.Terms = string(AgreementAgreed), a.File.Terms
	}
	if ref, amends := a.Terms.Amends(); amends {
		found.Amends = ref.ID
	}
	if a.SupersededBy != nil {
		found.SupersededBy = a.SupersededBy.Terms.ID()
	} else if a.ClosedBy != nil {
		found.ClosedBy = new(Step(s.EndingStep(a.ClosedBy)))
	}
	return found
}

func signerOf(s gate.Signer) Signer {
	return Signer{s.Participant, s.SignedAt, sign.Key{ID: s.Key.ID, Public: slices.Clone(s.Key.Public)}, s.Standing}
}

// Agreements returns every agreement that has a file, valid or not, and any that is
// in force or disputed, and shares its id with another that all have signed.
func (b *Box) Agreements(ctx context.Context) ([]Agreement, error) {
	return b.FindAgreements(ctx, AgreementFilter{})
}

// An AgreementFilter narrows [Box.FindAgreements]. Its zero value lets everything through.
type AgreementFilter struct {
	// Peer keeps the agreements in which it is a participant.
	Peer  did.DID
	State AgreementState
	// After starts the listing behind the agreement with this id.
	After string
	// Limit, if above zero, is the most ids to list.
	Limit int
}

// FindAgreements is Agreements with a filter. They come in the order of their files.
func (b *Box) FindAgreements(ctx context.Context, f AgreementFilter) ([]Agreement, error) {
	v, err := b.view(ctx)
	if err != nil {
		return nil, err
	}
	st, err := v.story(ctx, selection{agreements: true})
	if err != nil {
		return nil, err
	}
	all := convert(st.badFiles, judgedFile.invalid)
	for _, a := range st.Agreements() {
		binds := a.State == consent.Agreed || a.State == consent.Disputed
		sharesID := slices.ContainsFunc(st.Under(a.Terms.ID()), func(other *consent.Agreement) bool {
			return other != a && (other.AllSigned() || other.File != nil)
		})
		if a.File != nil || binds && sharesID {
			all = append(all, st.describe(a))
		}
	}
	place := func(a Agreement) string { return layout.Agreement(a.ID) }
	slices.SortStableFunc(all, func(a, b Agreement) int { return strings.Compare(place(a), place(b)) })
	found, ids := []Agreement{}, 0
	for _, a := range all {
		if f.After != "" && place(a) <= layout.Agreement(f.After) || f.State != "" && a.EffectiveState != f.State ||
			!f.Peer.IsZero() && !slices.Contains(a.Participants, f.Peer) {
			continue
		}
		if len(found) == 0 || found[len(found)-1].ID != a.ID {
			if ids++; f.Limit > 0 && ids > f.Limit {
				break
			}
		}
		found = append(found, a)
	}
	return found, nil
}

// Agreement returns the agreement with this id, in any letter case, whether or not
// its file is written. The error wraps [ErrNotFound] if no final terms have the id.
func (b *Box) Agreement(ctx context.Context, id string) (Agreement, error) {
	v, err := b.view(ctx)
	if err != nil {
		return Agreement{}, err
	}
	st, err := v.story(ctx, selection{ids: []string{id}})
	if err != nil {
		return Agreement{}, err
	}
	if bad := st.badFile(id); bad != nil {
		return bad.invalid(), nil
	}
	a, err := st.named(id)
	if err != nil {
		return Agreement{}, err
	}
	return st.describe(a), nil
}

func (s *story) badFile(id string) *judgedFile {
	for i, f := range s.badFiles {
		if agreement.SameID(f.path, layout.Agreement(id)) {
			return &s.badFiles[i]
		}
	}
	return nil
}

// named returns the agreement that a person means by an id, under which there may have
// been several rounds. The first of these tests that tells two apart decides, and failing
// that, the later proposal.
func (s *story) named(id string) (*consent.Agreement, error) {
	// Terms that only a thief has signed are nobody's.
	found := slices.DeleteFunc(slices.Clone(s.Under(id)), func(a *consent.Agreement) bool {
		return a.File == nil && !slices.ContainsFunc(a.Terms.Participants(), a.SignedBy)
	})
	for _, prefer := range []func(*consent.Agreement) bool{
		func(a *consent.Agreement) bool { return a.Complete() && !a.Over() },
		func(a *consent.Agreement) bool { return a.Complete() && a.File != nil },
		(*consent.Agreement).Stands,
		func(a *consent.Agreement) bool { return !a.Over() && a.Blocker().IsZero() },
		func(a *consent.Agreement) bool { return !a.Over() },
		(*consent.Agreement).AllSigned,
	} {
		if slices.ContainsFunc(found, prefer) {
			found = slices.DeleteFunc(found, func(a *consent.Agreement) bool { return !prefer(a) })
		}
	}
	if len(found) == 0 {
		return nil, noAgreement{id}
	}
	latest := func(a *consent.Agreement) time.Time {
		if len(a.Proposals) == 0 {
			return time.Time{}
		}
		return a.Proposals[len(a.Proposals)-1].SentAt
	}
	return slices.MaxFunc(found, func(a, b *consent.Agreement) int { return latest(a).Compare(latest(b)) }), nil
}

// noAgreement matches [ErrNotFound], whose own words speak of a signal.
type noAgreement struct{ id string }

func (e noAgreement) Error() string {
	return "no agreement or final proposal on file has the id " + record.Quote(e.id)
}

func (noAgreement) Unwrap() error { return ErrNotFound }

// VerifyAgreement verifies one agreement file under the keys that we pinned, and
// applies the exits and amendments on file. It stores nothing. A file that does not
// verify is an error that wraps [agreement.ErrInvalid].
func (b *Box) VerifyAgreement(ctx context.Context, data []byte) (Agreement, error) {
	v, err := b.view(ctx)
	if err != nil {
		return Agreement{}, err
	}
	file, st, err := v.storyWith(ctx, data)
	if err != nil {
		return Agreement{}, err
	}
	// The question is about this file, so only the signatures in it count.
	a := st.describe(st.Agreement(file.Terms.Digest()))
	a.Path, a.FileState, a.Terms = "", string(AgreementAgreed), file.Terms
	a.Signers, a.Unsigned, a.Unrecognized = convert(file.Signers, signerOf), slices.Clone(file.Unsigned), file.Unchecked
	if a.EffectiveState == AgreementAgreed && !file.ListsEveryone() {
		a.EffectiveState = AgreementIncomplete
	}
	return a, nil
}

// storyWith verifies an agreement file from elsewhere, and tells its story.
func (v view) storyWith(ctx context.Context, data []byte) (*gate.File, *story, error) {
	file, err := v.gate.Agreement(ctx, data)
	if err != nil {
		return nil, nil, err
	}
	st, err := v.gather(ctx, selection{ids: idsOf(file.Terms), exitsWith: v.others(file.Terms)})
	if err != nil {
		return nil, nil, err
	}
	st.AddFile("", file)
	return file, st, v.finish(ctx, st)
}
