package inbox

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/gate"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/internal/thread"
	"github.com/murmurations-ai/flyway-go/sign"
)

// AgreementState is where an agreement stands, given all that is on file.
type AgreementState string

// The effective states.
const (
	AgreementAgreed     = AgreementState(thread.Agreed)     // in force
	AgreementIncomplete = AgreementState(thread.Incomplete) // a signature is lacking, or a key to check one
	AgreementClosed     = AgreementState(thread.Closed)     // a participant has left it
	AgreementSuperseded = AgreementState(thread.Superseded) // an amendment has replaced it
	AgreementDisputed   = AgreementState(thread.Disputed)   // only an exit or an amendment can settle it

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
	// ClosedBy is the earliest exit that closes it.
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

// agreementOf describes a deal. If it has a file, only the signatures in that count.
func agreementOf(d *thread.Deal, path string, file *gate.File) Agreement {
	a := Agreement{
		ID: d.Terms.ID(), Path: path, EffectiveState: AgreementState(d.State), Participants: d.Terms.Participants(),
		Unsigned: d.Unsigned(), Unrecognized: d.Unchecked, Issue: d.Dispute, Terms: d.Terms,
	}
	signers := d.Signers()
	if file != nil {
		a.FileState, a.Terms, a.Unsigned, a.Unrecognized, signers = string(AgreementAgreed), file.Terms, file.Unsigned, file.Unchecked, file.Signers
		if d.State == thread.Agreed && len(file.Unsigned) > 0 {
			a.EffectiveState = AgreementIncomplete
		}
	}
	a.Signers = convert(signers, func(s gate.Signer) Signer { return Signer{s.Participant, s.SignedAt, s.Key, s.Standing} })
	if ref, amends := d.Terms.Amends(); amends {
		a.Amends = ref.ID
	}
	if d.SupersededBy != nil {
		a.SupersededBy = d.SupersededBy.Terms.ID()
	} else if d.ClosedBy != nil {
		a.ClosedBy = new(Step(thread.ExitStep(d.ClosedBy)))
	}
	return a
}

// Agreements returns every agreement that has a file, valid or not, and any that
// cannot have one because a different agreement has its id.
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
	for _, d := range st.Deals() {
		contested := d.State == thread.Disputed && slices.ContainsFunc(st.DealsUnder(d.Terms.ID()), func(other *thread.Deal) bool { return other != d && other.Complete() })
		if d.File != nil || contested {
			all = append(all, agreementOf(d, d.Path, d.File))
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
	d, err := st.dealNamed(id)
	if err != nil {
		return Agreement{}, err
	}
	return agreementOf(d, d.Path, d.File), nil
}

func (s *story) badFile(id string) *judgedFile {
	for i, f := range s.badFiles {
		if agreement.SameID(f.path, layout.Agreement(id)) {
			return &s.badFiles[i]
		}
	}
	return nil
}

// dealNamed returns the deal that a person means by an id, under which there may
// have been several rounds: one that may be in force, then one that is complete,
// then the one on file, then the latest.
func (s *story) dealNamed(id string) (*thread.Deal, error) {
	// Terms that only a thief has signed are nobody's.
	deals := slices.DeleteFunc(slices.Clone(s.DealsUnder(id)), func(d *thread.Deal) bool {
		return d.File == nil && !slices.ContainsFunc(d.Signers(), func(s gate.Signer) bool { return gate.Counts(s.Standing) })
	})
	if len(deals) == 0 {
		return nil, noAgreement{id}
	}
	prefer := func(a, b bool) int {
		if a == b {
			return 0
		} else if a {
			return 1
		}
		return -1
	}
	latest := func(d *thread.Deal) (at time.Time) {
		if proposals := d.Proposals(); len(proposals) > 0 {
			at = proposals[len(proposals)-1].SentAt
		}
		return at
	}
	return slices.MaxFunc(deals, func(a, b *thread.Deal) int {
		return cmp.Or(prefer(a.Complete() && a.File != nil, b.Complete() && b.File != nil), prefer(a.Live(), b.Live()),
			prefer(a.Complete(), b.Complete()), prefer(a.File != nil, b.File != nil), latest(a).Compare(latest(b)))
	}), nil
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
	return agreementOf(st.Deal(file.Terms.Digest()), "", file), nil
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
