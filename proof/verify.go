package proof

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/internal/consent"
	"github.com/murmurations-ai/flyway-go/internal/gate"
	"github.com/murmurations-ai/flyway-go/internal/keyring"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/internal/thread"
	"github.com/murmurations-ai/flyway-go/sign"
)

// Verify checks an export. It reads nothing else, not even the clock; ctx can only
// stop it. These must hold, or the error wraps [ErrInvalid]:
//
//  1. The file is whole, within [MaxSize], and as its exporter signed it. Line ends,
//     indentation and a byte order mark do not matter.
//  2. Each key history and entity statement verifies.
//  3. Each agreement and signal passes the gate, as at the exporter.
//  4. It holds the agreement that it names, and the exporter takes part in that.
//
// A nil error does not mean that the agreement is in force: see its EffectiveState.
func Verify(ctx context.Context, export []byte) (*Proof, error) {
	f, err := parse(export)
	var p *Proof
	if err == nil {
		p, err = f.judge(ctx)
	}
	if err != nil {
		return nil, cmp.Or(ctx.Err(), fmt.Errorf("%w: %w", ErrInvalid, err))
	}
	return p, nil
}

func (f *file) judge(ctx context.Context) (*Proof, error) {
	story := thread.New(f.by, f.at)
	onFile := map[string]gate.Record{}
	g := gate.Gate{Us: f.by, Keys: f.keys, Memo: gate.NewMemo(-1), Read: func(_ context.Context, name string) (gate.Record, error) {
		if rec, ok := onFile[name]; ok {
			return rec, nil
		}
		return gate.Record{}, gate.ErrAbsent
	}}
	for i, text := range f.agreements {
		verified, err := g.Agreement(ctx, []byte(text))
		if err := cmp.Or(ctx.Err(), err); err != nil {
			return nil, fmt.Errorf("agreements[%d]: %w", i, err)
		}
		story.AddFile("", verified)
		for _, s := range verified.Signers {
			f.keys[s.Participant].note(coSigned(s, verified.Terms.Digest()), s.Standing)
		}
	}
	// Each signal is filed before any is judged, since a response needs its subject.
	records, sides := make([]gate.Record, len(f.signals)), make([]layout.Side, len(f.signals))
	for i, text := range f.signals {
		data := []byte(text)
		env, err := envelope.Parse(data)
		if err := cmp.Or(ctx.Err(), err); err != nil {
			return nil, fmt.Errorf("signals[%d]: %w", i, err)
		}
		h := env.Header()
		if sides[i] = layout.Inbox; h.From == f.by {
			sides[i] = layout.Outbox
		}
		records[i] = gate.Record{Name: sides[i].Signal(sides[i].Peer(h.From, h.To), h.ID), Data: data}
		if _, repeated := onFile[records[i].Name]; repeated {
			return nil, fmt.Errorf("signals[%d] repeats the id %s", i, h.ID)
		}
		onFile[records[i].Name] = records[i]
	}
	trail := 0
	for i, rec := range records {
		v, err := g.Judge(ctx, sides[i], rec)
		if err == nil && v.Signal == nil {
			err = v.Refusal
		}
		if err := cmp.Or(ctx.Err(), err); err != nil {
			return nil, fmt.Errorf("signals[%d]: %w", i, err)
		}
		if story.Add(v.Signal); v.Signal.Kind != envelope.KindExit {
			trail++
		}
		f.keys[v.Signal.From].note(sent(v.Signal), v.Standing)
	}
	// Trust decides only whose turn it is, which an outsider is not told.
	if err := story.Finish(ctx, f.keys, func(did.DID) (thread.Trust, error) { return thread.Recognized, nil }); err != nil {
		return nil, err
	}
	deal := story.Agreement(f.subject.Digest)
	switch {
	case deal == nil || deal.Terms.ID() != f.subject.ID:
		return nil, fmt.Errorf("it does not hold the agreement that it names, %s", f.subject.ID)
	case !slices.Contains(deal.Terms.Participants(), f.by):
		return nil, fmt.Errorf("its exporter, %s, takes no part in %s", f.by, f.subject.ID)
	}
	return f.describe(deal, trail), nil
}

func coSigned(s gate.Signer, termsDigest string) keyring.Signed {
	at, _ := record.ParseTime(s.SignedAt)
	return keyring.Signed{Key: s.Key, Digest: termsDigest, Kind: gate.CoSignature, SentAt: at}
}

func sent(s *gate.Signal) keyring.Signed {
	return keyring.Signed{Key: s.Key, Digest: s.Env.Digest(), Kind: string(s.Kind), SentAt: s.SentAt}
}

func (id *identity) note(s keyring.Signed, standing sign.Standing) {
	if gate.Counts(standing) {
		id.signed = append(id.signed, s)
	}
}

func (id *identity) signature(s keyring.Signed, signedAt string, standing sign.Standing) Signature {
	// The gate has read the same parts, so this cannot fail.
	byOwner, _ := id.History.StandsBy(s, id.Vouched)
	return Signature{SignedAt: signedAt, KeyID: s.Key.ID, Standing: standing, OnExportersWord: gate.Counts(standing) && !byOwner}
}

func (f *file) describe(d *consent.Agreement, trail int) *Proof {
	p := &Proof{
		ID: d.Terms.ID(), Purpose: d.Terms.Purpose(), Terms: d.Terms, EffectiveState: State(d.State), Issue: d.Dispute,
		Signers: []Signer{}, Unsigned: d.Unsigned(), Signals: trail, ExportedBy: f.by, ExportedAt: f.at, keys: f.keys,
	}
	for _, s := range d.Signers() {
		id := f.keys[s.Participant]
		p.Signers = append(p.Signers, Signer{id.party(s.Participant == f.by), id.signature(coSigned(s, d.Terms.Digest()), s.SignedAt, s.Standing)})
	}
	for party, id := range f.keys {
		if !slices.ContainsFunc(p.Signers, func(s Signer) bool { return s.DID == party }) {
			p.Others = append(p.Others, id.party(party == f.by))
		}
	}
	slices.SortFunc(p.Others, func(a, b Party) int { return strings.Compare(a.DID.String(), b.DID.String()) })
	if ref, amends := d.Terms.Amends(); amends {
		p.Amends = ref.ID
	}
	if exit := d.ClosedBy; d.SupersededBy != nil {
		p.SupersededBy = d.SupersededBy.Terms.ID()
	} else if exit != nil {
		p.ClosedBy = &Exit{exit.ID, exit.From, exit.Reason(), f.keys[exit.From].signature(sent(exit), record.FormatTime(exit.SentAt), exit.Standing)}
	}
	return p
}
