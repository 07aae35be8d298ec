package inbox

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"path"
	"runtime"
	"strings"
	"sync"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/gate"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/strict"
	"github.com/murmurations-ai/flyway-go/store"
)

// judged is the verdict on a file of the inbox or the outbox.
type judged struct {
	gate.Verdict
	side layout.Side
	path string
	// unread takes the verdict's place if the file, or a record that decides what
	// it is worth, could not be read. Only judgeEach yields such a one.
	unread error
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

// A lister yields records until its context ends.
type lister func(context.Context) iter.Seq2[store.Record, error]

func (b *Box) folder(dir string) lister {
	return func(ctx context.Context) iter.Seq2[store.Record, error] { return b.store.List(ctx, dir, limits.Record) }
}

// scan judges one side's files with a peer, or with all if peer is zero.
func (v view) scan(ctx context.Context, side layout.Side, peer did.DID) iter.Seq2[judged, error] {
	return v.judgeAll(ctx, side, v.folder(side.Folder(peer)))
}

// A batch is the unit of work of judgeEach.
type batch struct {
	records []store.Record
	results []judged
	err     error // comes after the results
	done    chan struct{}
}

// judgeAll judges records on all cores, and yields the verdicts in their order. A
// failure to read ends it with an error.
func (v view) judgeAll(ctx context.Context, side layout.Side, list lister) iter.Seq2[judged, error] {
	return func(yield func(judged, error) bool) {
		for j, err := range v.judgeEach(ctx, side, list) {
			if j.unread != nil {
				j, err = judged{}, j.unread
			}
			if !yield(j, err) || err != nil {
				return
			}
		}
	}
}

// judgeEach is judgeAll, but goes on past a file that a failure to read leaves unjudged.
func (v view) judgeEach(ctx context.Context, side layout.Side, list lister) iter.Seq2[judged, error] {
	return func(yield func(judged, error) bool) {
		var wg sync.WaitGroup
		defer wg.Wait()
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()

		workers := min(runtime.GOMAXPROCS(0), limits.Workers)
		work, ordered := make(chan *batch, workers), make(chan *batch, 2*workers)
		wg.Go(func() {
			defer close(ordered)
			defer close(work)
			for b := range batches(list(ctx)) {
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
					v.judgeBatch(ctx, side, b)
				}
			})
		}

		for b := range ordered {
			<-b.done
			for _, j := range b.results {
				if !yield(j, nil) {
					return
				}
			}
			if b.err != nil {
				yield(judged{}, b.err)
				return
			}
		}
		if err := ctx.Err(); err != nil {
			yield(judged{}, err)
		}
	}
}

func (v view) judgeBatch(ctx context.Context, side layout.Side, b *batch) {
	defer close(b.done)
	b.results = make([]judged, 0, len(b.records))
	for _, rec := range b.records {
		if err := ctx.Err(); err != nil {
			b.err = err
			return
		}
		j := judged{side: side, path: rec.Name}
		if strict.Failed(rec.Err) {
			j.unread = rec.Err
		} else if verdict, err := v.gate.Judge(ctx, side, toJudge(rec)); err == nil {
			j.Verdict = verdict
		} else if strict.Failed(err) {
			j.unread = fmt.Errorf("judging %s: %w", rec.Name, err)
		} else {
			b.err = err
			return
		}
		b.results = append(b.results, j)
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
