package inbox

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/internal/consent"
	"github.com/murmurations-ai/flyway-go/internal/gate"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/proof"
	"github.com/murmurations-ai/flyway-go/sign"
)

// ExportOptions are the choices in [Box.Export].
type ExportOptions struct {
	// Signals adds those that led to the agreement, with all that was said in them.
	Signals bool
}

// Export returns one file with which anyone can check an agreement, through
// [proof.Verify]. It holds the agreement, those that it amends, any that supersedes
// or disputes it, their exits, and their signers' keys. It stores nothing, and fails
// rather than give a file that shows another state than our records do.
func (b *Box) Export(ctx context.Context, signer sign.Signer, id string, opts ExportOptions) ([]byte, error) {
	v, err := b.view(ctx)
	if err != nil {
		return nil, err
	}
	st, err := v.story(ctx, selection{ids: []string{id}})
	if err != nil {
		return nil, err
	}
	if bad := st.badFile(id); bad != nil {
		return nil, fmt.Errorf("%w: %s does not verify (%s)", ErrNotAllowed, bad.path, bad.issue)
	}
	d, err := st.named(id)
	if err != nil {
		return nil, err
	}
	if !slices.Contains(d.Terms.Participants(), v.gate.Us) {
		return nil, fmt.Errorf("%w: we take no part in %s, so it is not ours to export", ErrNotAllowed, d.Terms.ID())
	}
	var trail []*gate.Signal
	if opts.Signals {
		if trail, err = v.trail(ctx, st, d); err != nil {
			return nil, err
		}
	}
	for _, deals := range st.grounds(d) {
		contents, err := v.contents(deals, trail)
		if err != nil {
			return nil, err
		}
		data, err := proof.Seal(ctx, signer, v.trust, contents)
		if err != nil {
			return nil, err
		}
		p, err := proof.Verify(ctx, data)
		if err != nil {
			return nil, fmt.Errorf("exporting %s: %w", d.Terms.ID(), err)
		}
		if p.EffectiveState == proof.State(d.State) {
			return data, nil
		}
	}
	if !opts.Signals {
		return nil, fmt.Errorf("%w: %s is %s, which its files and exits alone do not show; export it with its signals", ErrNotAllowed, d.Terms.ID(), d.State)
	}
	return nil, fmt.Errorf("%w: %s is %s, which only records of other peers or agreements would show", ErrNotAllowed, d.Terms.ID(), d.State)
}

// grounds returns sets of deals that may show the state of d, each starting with d.
// The one that tells least of other agreements is first.
func (s *story) grounds(d *consent.Agreement) [][]*consent.Agreement {
	line := []*consent.Agreement{d}
	for last := d; ; {
		ref, _ := last.Terms.Amends()
		if last = s.Agreement(ref.Digest); last == nil {
			break
		}
		line = append(line, last)
	}
	// An amendment that a thief signed counts only once it is amended in turn.
	for next := d.SupersededBy; next != nil; next = next.SupersededBy {
		line = append(line, next)
		if !slices.ContainsFunc(next.Signers(), func(s gate.Signer) bool { return s.Standing == sign.Disowned }) {
			break
		}
	}
	sets := [][]*consent.Agreement{line}
	if d.State == consent.Disputed {
		for _, other := range slices.Concat(s.Under(d.Terms.ID()), d.Amendments(), []*consent.Agreement{cmp.Or(d.Rival(), d)}) {
			if other != d && other.Complete() {
				sets = append(sets, append(slices.Clip(line), other))
			}
		}
	}
	return sets
}

// contents returns the deals, their exits and the trail, for an export of deals[0].
func (v view) contents(deals []*consent.Agreement, trail []*gate.Signal) (proof.Contents, error) {
	terms := deals[0].Terms
	c := proof.Contents{Agreement: agreement.Ref{ID: terms.ID(), Digest: terms.Digest()}, At: v.now(), Signed: map[did.DID][]peers.Signed{}}
	signals := slices.Clone(trail)
	for _, d := range deals {
		// These have the dates that our rule on exits used, which a file that someone
		// handed us may not.
		var signatures []agreement.Signature
		for _, s := range d.Signers() {
			at, _ := record.ParseTime(s.SignedAt)
			signatures = append(signatures, s.Signature)
			c.Signed[s.Participant] = append(c.Signed[s.Participant], peers.Signed{Key: s.Key, Digest: d.Terms.Digest(), Kind: gate.CoSignature, SentAt: at})
		}
		file, err := agreement.Encode(d.Terms, signatures)
		if err != nil {
			return c, err
		}
		c.Agreements = append(c.Agreements, string(file))
		for _, exit := range d.Endings() {
			if slices.Contains(d.Terms.Participants(), exit.Peer()) {
				signals = append(signals, exit)
			}
		}
	}
	added := map[string]bool{}
	for _, s := range signals {
		if !added[s.Path()] {
			added[s.Path()] = true
			c.Signals = append(c.Signals, string(s.Env.InboxFile()))
			c.Signed[s.From] = append(c.Signed[s.From], peers.Signed{Key: s.Key, Digest: s.Env.Digest(), Kind: string(s.Kind), SentAt: s.SentAt})
		}
	}
	return c, nil
}

// trail returns the signals that led to a deal, less any that a thief signed or that
// names a murmuration outside it, and less the answers to those.
func (v view) trail(ctx context.Context, st *story, d *consent.Agreement) ([]*gate.Signal, error) {
	var signals []*gate.Signal
	kept := map[string]bool{}
	for _, place := range st.Trail(d) {
		side := layout.Inbox
		if place.Ours {
			side = layout.Outbox
		}
		verdict, err := v.gate.Load(ctx, side, place.Peer, place.ID, "")
		if err != nil {
			return nil, err
		}
		if s := verdict.Signal; s.Counts() && d.Terms.Require(partiesOf(s)...) == nil {
			signals, kept[s.Path()] = append(signals, s), true
		}
	}
	return slices.DeleteFunc(signals, func(s *gate.Signal) bool {
		_, subject := s.Refs.Subject()
		return s.Kind == envelope.KindRespond && !kept[s.Side.Opposite().Signal(s.Peer(), subject)]
	}), nil
}

func partiesOf(s *gate.Signal) []did.DID {
	parties := []did.DID{s.Peer()}
	switch b := s.Body.(type) {
	case envelope.Proposal:
		if b.Agreement != nil {
			parties = append(parties, b.Agreement.Participants()...)
		}
	case envelope.Response:
		if to, err := did.Parse(b.TransferTo); err == nil {
			parties = append(parties, to)
		}
	}
	return parties
}
