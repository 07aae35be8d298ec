package inbox

import (
	"context"
	"errors"
	"iter"
	"path"
	"runtime"
	"strings"
	"sync"
	"time"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/store"
)

// A Filter narrows a listing. Its zero value lets everything through.
type Filter struct {
	// Peer keeps only what is between us and this peer.
	Peer did.DID
	// Since leaves out what is dated earlier. A file with no readable date stays.
	Since time.Time
}

func (f Filter) keeps(s side, r Result) bool {
	if r.Unverified == nil {
		return true
	}
	h := r.Unverified.Header()
	// One peer's folder can hold another's: did:web:x.org and did:web:x.org:team.
	if peer := s.peer(h); !f.Peer.IsZero() && peer != f.Peer && r.Path == s.path(peer, h.ID) {
		return false
	}
	return f.Since.IsZero() || !h.SentAt.Before(f.Since)
}

// Check runs the gate on every file in the inbox, on all cores, and yields the
// verdicts in the order of their paths. One bad file hides no other. An error,
// such as an unreadable peers.yaml, ends the sequence.
func (b *Box) Check(ctx context.Context, f Filter) iter.Seq2[Result, error] {
	return b.list(ctx, received, f)
}

// Outbox is Check for the signals that we sent, verified under our own keys.
func (b *Box) Outbox(ctx context.Context, f Filter) iter.Seq2[Result, error] {
	return b.list(ctx, sent, f)
}

func (b *Box) list(ctx context.Context, s side, f Filter) iter.Seq2[Result, error] {
	return func(yield func(Result, error) bool) {
		g, err := b.gate(ctx)
		if err != nil {
			yield(Result{}, err)
			return
		}
		g.scan(ctx, s, f)(yield)
	}
}

// Audit implements [peers.Auditor].
func (b *Box) Audit(ctx context.Context, t *peers.Trust, peer peers.Peer) (signals int, exits []string, err error) {
	for r, err := range (gate{b, t, &peer}).scan(ctx, received, Filter{Peer: peer.DID}) {
		if err != nil {
			return 0, nil, err
		}
		if r.Signal != nil {
			signals++
			if r.Signal.Kind() == envelope.KindExit {
				exits = append(exits, r.Signal.env.Digest())
			}
		}
	}
	return signals, exits, nil
}

// considered reports whether a listed record could be meant as a signal or an
// agreement. Whatever is not a regular file is, so that it gets reported.
func considered(rec store.Record) bool {
	if rec.Err != nil && !errors.Is(rec.Err, store.ErrTooLarge) {
		return true
	}
	name := path.Base(rec.Name)
	ext := path.Ext(name)
	return name[0] != '.' && (strings.EqualFold(ext, ".yaml") || strings.EqualFold(ext, ".yml"))
}

// A batch is the unit of work of a scan.
type batch struct {
	records []store.Record
	results []Result
	err     error // comes after the results
	done    chan struct{}
}

func (g gate) scan(ctx context.Context, s side, f Filter) iter.Seq2[Result, error] {
	return func(yield func(Result, error) bool) {
		var wg sync.WaitGroup
		defer wg.Wait()
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()

		workers := min(runtime.GOMAXPROCS(0), limits.Workers)
		work, ordered := make(chan *batch, workers), make(chan *batch, 2*workers)
		wg.Go(func() {
			defer close(ordered)
			defer close(work)
			for b := range batches(g.store.List(ctx, s.folder(f.Peer), envelope.MaxSize)) {
				select {
				case ordered <- b:
					work <- b
				case <-ctx.Done():
					return
				}
			}
		})
		for range workers {
			wg.Go(func() {
				for b := range work {
					g.judgeBatch(ctx, s, b)
				}
			})
		}
		for b := range ordered {
			<-b.done
			for _, r := range b.results {
				if f.keeps(s, r) && !yield(r, nil) {
					return
				}
			}
			if b.err != nil {
				yield(Result{}, b.err)
				return
			}
		}
		if err := ctx.Err(); err != nil {
			yield(Result{}, err)
		}
	}
}

func (g gate) judgeBatch(ctx context.Context, s side, b *batch) {
	defer close(b.done)
	b.results = make([]Result, 0, len(b.records))
	for _, rec := range b.records {
		if err := ctx.Err(); err != nil {
			b.err = err
			return
		}
		r, err := g.judge(ctx, s, rec)
		if err != nil {
			b.err = err
			return
		}
		b.results = append(b.results, r)
	}
	b.records = nil
}

func batches(records iter.Seq2[store.Record, error]) iter.Seq[*batch] {
	return func(yield func(*batch) bool) {
		b, size := &batch{done: make(chan struct{})}, 0
		for rec, err := range records {
			if b.err = err; err != nil {
				break
			}
			if !considered(rec) {
				continue
			}
			b.records, size = append(b.records, rec), size+len(rec.Data)+len(rec.Name)
			if size >= limits.Batch {
				if !yield(b) {
					return
				}
				b, size = &batch{done: make(chan struct{})}, 0
			}
		}
		yield(b)
	}
}
