package inbox

import (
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
// [proof.Verify]. It holds the agreement, those that it amends, their endings, and
// their signers' keys. Of a later or rival agreement it holds only the digest. It stores
// nothing, and fails rather than show terms in force that our records do not, or the reverse.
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
		return nil, fmt.Errorf("%w: %s does not verify (%s)", ErrNotAllowed, bad.path, bad.issue())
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
	contents, err := v.contents(d, trail)
	if err != nil {
		return nil, err
	}
	data, shown, err := v.seal(ctx, signer, contents)
	if err == nil && shown != d.State && d.EndedBy() != "" {
		contents.NotInForce = proof.NotInForce{State: proof.State(d.State), Digest: d.EndedBy()}
		data, shown, err = v.seal(ctx, signer, contents)
	}
	if err != nil {
		return nil, fmt.Errorf("exporting %s: %w", d.Terms.ID(), err)
	}
	// An exit from a peer that we no longer recognize leaves us in doubt, but not an outsider.
	if shown != d.State && (shown != consent.Closed || d.State != consent.Disputed) {
		return nil, fmt.Errorf("%w: %s is %s, but an export of it would show it as %s", ErrNotAllowed, d.Terms.ID(), d.State, shown)
	}
	return data, nil
}

// seal signs an export, and returns the state that an outsider will find in it.
func (v view) seal(ctx context.Context, signer sign.Signer, c proof.Contents) ([]byte, consent.State, error) {
	data, err := proof.Seal(ctx, signer, v.trust, c)
	if err != nil {
		return nil, "", err
	}
	p, err := proof.Verify(ctx, data)
	if err != nil {
		return nil, "", err
	}
	return data, consent.State(p.EffectiveState), nil
}

// contents returns the records for an export: the agreement and those that it amends,
// their endings, and the trail.
func (v view) contents(subject *consent.Agreement, trail []*gate.Signal) (proof.Contents, error) {
	ref := agreement.Ref{ID: subject.Terms.ID(), Digest: subject.Terms.Digest()}
	c := proof.Contents{Agreement: ref, At: v.now(), Signed: map[did.DID][]peers.Signed{}}
	added := map[string]bool{}
	add := func(list *[]string, s *gate.Signal) {
		if digest := s.Env.Digest(); !added[digest] {
			added[digest] = true
			*list = append(*list, string(s.Env.InboxFile()))
			c.Signed[s.From] = append(c.Signed[s.From], peers.Signed{Key: s.Key, Digest: digest, Kind: string(s.Kind), SentAt: s.SentAt})
		}
	}
	for _, s := range trail {
		add(&c.Signals, s)
	}
	for a := subject; a != nil; a = a.Parent() {
		files, err := exportedFiles(a)
		if err != nil {
			return c, err
		}
		c.Agreements = append(c.Agreements, files...)
		for _, s := range a.Signers() {
			at, _ := record.ParseTime(s.SignedAt)
			c.Signed[s.Participant] = append(c.Signed[s.Participant], peers.Signed{Key: s.Key, Digest: a.Terms.Digest(), Kind: gate.CoSignature, SentAt: at})
		}
		for _, ending := range a.EndingsToShow(subject) {
			// An answer passes the gate only beside its subject, so it goes in enclosed.
			switch {
			case ending.Kind == envelope.KindExit && !ending.Enclosed:
				add(&c.Signals, ending)
			case len(ending.Env.Closes()) > 0 && ending.Standing != sign.Stray:
				add(&c.Enclosed, ending)
			}
		}
	}
	return c, nil
}

// exportedFiles returns an agreement's file, with the dates of the signals that carried
// its signatures. If all have signed but no list has them all, it returns two partial
// files: a whole one would complete the terms, even after they were withdrawn.
func exportedFiles(a *consent.Agreement) (files []string, _ error) {
	var signatures []agreement.Signature
	for _, s := range a.Signers() {
		signatures = append(signatures, s.Signature)
	}
	lists := [][]agreement.Signature{signatures}
	if a.AllSigned() && !a.Complete() {
		lists = [][]agreement.Signature{signatures[:1], signatures[1:]}
	}
	for _, list := range lists {
		file, err := agreement.Encode(a.Terms, list)
		if err != nil {
			return nil, err
		}
		files = append(files, string(file))
	}
	return files, nil
}

// trail returns the signals that led to an agreement, less any that a thief signed or that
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
