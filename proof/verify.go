package proof

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/internal/consent"
	"github.com/murmurations-ai/flyway-go/internal/gate"
	"github.com/murmurations-ai/flyway-go/internal/layout"
)

// Verify checks an export, or several of one agreement. It reads nothing else, not even
// the clock; ctx can only stop it. These must hold, or the error wraps [ErrInvalid]:
//
//  1. Each file is whole, within [MaxSize], and as its exporter signed it. Line ends,
//     indentation and a byte order mark do not matter.
//  2. Each key history and entity statement verifies.
//  3. Each agreement and signal passes the gate, as at the exporter.
//  4. It holds the agreement that it names, and the exporter takes part in that.
//  5. All name the same terms, and give no DID two key histories that fork.
//
// Several exports are judged as one: an ending or a declared theft in any of them counts.
//
// A nil error does not mean that the agreement holds: see [Proof.Valid] and its EffectiveState.
func Verify(ctx context.Context, export []byte, more ...[]byte) (*Proof, error) {
	p, err := verify(ctx, append([][]byte{export}, more...))
	if err != nil {
		return nil, cmp.Or(ctx.Err(), fmt.Errorf("%w: %w", ErrInvalid, err))
	}
	return p, nil
}

func verify(ctx context.Context, exports [][]byte) (*Proof, error) {
	memo := gate.NewMemo(-1)
	var files []*file
	var p *Proof
	for i, data := range exports {
		f, err := parse(data)
		if err == nil {
			p, err = judge(ctx, memo, f.keys, f)
		}
		if err != nil && len(exports) > 1 {
			err = fmt.Errorf("export %d: %w", i+1, err)
		}
		if err != nil {
			return nil, err
		}
		files = append(files, f)
		if f.subject != files[0].subject {
			return nil, fmt.Errorf("export %d is of other terms than the first: %s (%s), not %s (%s)",
				i+1, f.subject.ID, f.subject.Digest, files[0].subject.ID, files[0].subject.Digest)
		}
	}
	if len(files) == 1 {
		return p, nil
	}
	joined, err := join(files)
	if err != nil {
		return nil, err
	}
	return judge(ctx, memo, joined, files...)
}

// A reading is what the gate makes of one export's records.
type reading struct {
	*file
	gate              gate.Gate
	lists             []*gate.File
	signals, enclosed []*gate.Signal
}

// judge decides the agreement's state as each exporter would, given every export's
// signatures and endings, and describes the outcome. k has the keys of all the files.
func judge(ctx context.Context, memo *gate.Memo, k keys, files ...*file) (*Proof, error) {
	var readings []*reading
	var lists []*gate.File
	var endings []*gate.Signal
	for _, f := range files {
		r := &reading{file: f, gate: gate.Gate{Us: f.by, Keys: k, Approvals: f.countApprovals, Memo: memo}}
		if err := r.read(ctx, len(files) > 1); err != nil {
			return nil, err
		}
		readings = append(readings, r)
		lists = append(lists, r.lists...)
		endings = slices.Concat(endings, r.signals, r.enclosed)
	}
	var outcomes []outcome
	for _, r := range readings {
		a, err := r.decide(ctx, lists, endings)
		if err != nil {
			return nil, err
		}
		outcomes = append(outcomes, outcome{agreement: a, state: a.State})
	}
	for i, r := range readings {
		if r.notInForce.State != "" {
			outcomes = append(outcomes, outcome{outcomes[i].agreement, r.notInForce.State, r.file})
		}
	}
	return describe(k, readings, slices.MinFunc(outcomes, byPrecedence)), nil
}

// read puts each record through the gate. rereading is set when the export has already
// passed alone, and is now judged under the keys of all the exports. Those may disown
// the subject of a response, so a refused signal is then passed over.
func (r *reading) read(ctx context.Context, rereading bool) error {
	for i, text := range r.agreements {
		list, err := r.gate.Agreement(ctx, []byte(text))
		if err := cmp.Or(ctx.Err(), err); err != nil {
			return fmt.Errorf("agreements[%d]: %w", i, err)
		}
		r.lists = append(r.lists, list)
	}
	records, sides, err := r.fileSignals(ctx)
	if err != nil {
		return err
	}
	for i, rec := range records {
		v, err := r.gate.Judge(ctx, sides[i], rec)
		if v.Signal != nil {
			r.signals = append(r.signals, v.Signal)
		} else if err == nil && !rereading {
			err = errors.New(v.Refusal.Error()) // the export is at fault, not a signal of the caller's
		}
		if err := cmp.Or(ctx.Err(), err); err != nil {
			return fmt.Errorf("signals[%d]: %w", i, err)
		}
	}
	for i, text := range r.file.enclosed {
		ending, _, err := r.gate.Enclosed(ctx, []byte(text))
		if err := cmp.Or(ctx.Err(), err); err != nil {
			return fmt.Errorf("enclosed[%d]: %w", i, err)
		}
		if ending == nil || !ending.IsEnding() {
			return fmt.Errorf("enclosed[%d] is not an ending that verifies under the export's keys", i)
		}
		r.enclosed = append(r.enclosed, ending)
	}
	return nil
}

// fileSignals gives each signal the place that it has at the exporter, where the gate
// finds the subject of a response.
func (r *reading) fileSignals(ctx context.Context) (records []gate.Record, sides []layout.Side, _ error) {
	onFile := map[string]gate.Record{}
	for i, text := range r.file.signals {
		data := []byte(text)
		env, err := envelope.Parse(data)
		if err := cmp.Or(ctx.Err(), err); err != nil {
			return nil, nil, fmt.Errorf("signals[%d]: %w", i, err)
		}
		h, side := env.Header(), layout.Inbox
		if h.From == r.by {
			side = layout.Outbox
		}
		rec := gate.Record{Name: side.Signal(side.Peer(h.From, h.To), h.ID), Data: data}
		if _, repeated := onFile[rec.Name]; repeated {
			return nil, nil, fmt.Errorf("signals[%d] repeats the id %s", i, h.ID)
		}
		onFile[rec.Name] = rec
		records = append(records, rec)
		sides = append(sides, side)
	}
	r.gate.Read = func(_ context.Context, name string) (gate.Record, error) {
		if rec, ok := onFile[name]; ok {
			return rec, nil
		}
		return gate.Record{}, gate.ErrAbsent
	}
	return records, sides, nil
}

// decide returns the agreement that the export names, with its state. lists and endings
// are those of all the exports. A signal among the endings that lists no terms is passed over.
func (r *reading) decide(ctx context.Context, lists []*gate.File, endings []*gate.Signal) (*consent.Agreement, error) {
	book := consent.New(r.by)
	for _, list := range lists {
		book.AddFile(gate.FileVerdict{File: list})
	}
	for _, s := range r.signals {
		book.Add(s)
	}
	for _, ending := range endings {
		for _, digest := range ending.Env.Closes() {
			if a := book.Agreement(digest); a != nil {
				a.AddEnclosed(r.by, ending)
			}
		}
	}
	if err := book.Decide(ctx, r.gate.Keys); err != nil {
		return nil, err
	}
	a := book.Agreement(r.subject.Digest)
	switch {
	case a == nil || a.Terms.ID() != r.subject.ID:
		return nil, fmt.Errorf("it does not hold the agreement that it names, %s", r.subject.ID)
	case !a.Ours():
		return nil, fmt.Errorf("its exporter, %s, takes no part in %s", r.by, r.subject.ID)
	}
	return a, nil
}
