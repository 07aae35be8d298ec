package records

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"path"
	"runtime"
	"strings"
	"sync"
	"time"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/gate"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/strict"
	"github.com/murmurations-ai/flyway-go/store"
)

// This file judges many signals at once, on all cores.

// Judged is the verdict on a file of the inbox or the outbox.
type Judged struct {
	gate.Verdict
	Side layout.Side
	Path string
	// unread takes the verdict's place if the file, or a record that decides what
	// it is worth, could not be read. Only judgeEach yields such a one.
	unread error
}

// Peer returns the other party as the file claims it, or the zero DID if it does not parse.
func (j Judged) Peer() did.DID {
	if j.Env == nil {
		return did.DID{}
	}
	h := j.Env.Header()
	return j.Side.Peer(h.From, h.To)
}

// Considered reports whether a listed record could be meant as a signal or an
// agreement. Whatever is not a regular file is, so that it gets reported.
func Considered(rec store.Record) bool {
	if rec.Err != nil && !errors.Is(rec.Err, store.ErrTooLarge) {
		return true
	}
	name := path.Base(rec.Name)
	ext := path.Ext(name)
	return name[0] != '.' && (strings.EqualFold(ext, ".yaml") || strings.EqualFold(ext, ".yml"))
}

// Scan is [View.JudgeAll] for one side's files with a peer, or with all if peer is zero.
func (v View) Scan(ctx context.Context, side layout.Side, peer did.DID) iter.Seq2[Judged, error] {
	return v.JudgeAll(ctx, side, v.folder(side.Folder(peer)))
}

// JudgeAll judges records, and yields the verdicts in their order. The first failure
// to read ends it with an error.
func (v View) JudgeAll(ctx context.Context, side layout.Side, list Lister) iter.Seq2[Judged, error] {
	return func(yield func(Judged, error) bool) {
		for j, err := range v.judgeEach(ctx, side, list) {
			if j.unread != nil {
				j, err = Judged{}, j.unread
			}
			if !yield(j, err) || err != nil {
				return
			}
		}
	}
}

// namedFailures bounds the error of a survey in which every read fails.
const namedFailures = 100

// Survey is [View.Scan] for a report on each file: it goes on past those that it cannot
// read, and names them in an error at the end. It leaves out what is dated before since.
func (v View) Survey(ctx context.Context, side layout.Side, peer did.DID, since time.Time) iter.Seq2[Judged, error] {
	files := func(ctx context.Context) iter.Seq2[store.Record, error] {
		return strict.Survey(ctx, v.store, side.Folder(peer), limits.Record)
	}
	return func(yield func(Judged, error) bool) {
		var failures []error
		unjudged := 0
		for j, err := range v.judgeEach(ctx, side, files) {
			switch {
			case err != nil:
				failures = append(failures, err)
			case j.unread != nil:
				unjudged++
				if unjudged <= namedFailures {
					failures = append(failures, j.unread)
				}
			case j.matches(peer, since) && !yield(j, nil):
				return
			}
		}
		if more := unjudged - namedFailures; more > 0 {
			failures = append(failures, fmt.Errorf("%d more files could not be judged", more))
		}
		if failures != nil {
			yield(Judged{}, errors.Join(failures...))
		}
	}
}

// matches reports whether a file belongs in a survey. One that does not parse always does.
func (j Judged) matches(peer did.DID, since time.Time) bool {
	if j.Env == nil {
		return true
	}
	h := j.Env.Header()
	// One peer's folder can hold another's: did:web:x.org and did:web:x.org:team.
	if !peer.IsZero() && j.Peer() != peer && j.Path == j.Side.Signal(j.Peer(), h.ID) {
		return false
	}
	return since.IsZero() || !h.SentAt.Before(since)
}

// A batch is the unit of work of judgeEach.
type batch struct {
	records []store.Record
	results []Judged
	err     error // comes after the results
	done    chan struct{}
}

// judgeEach is JudgeAll, but goes on past a file that a failure to read leaves unjudged.
//
// One goroutine reads the records into batches, and hands each to the workers and also
// to this one, which waits for them in order. The channels bound the memory in use.
func (v View) judgeEach(ctx context.Context, side layout.Side, list Lister) iter.Seq2[Judged, error] {
	return func(yield func(Judged, error) bool) {
		var wg sync.WaitGroup
		defer wg.Wait()
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()

		workers := min(runtime.GOMAXPROCS(0), limits.Workers)
		work := make(chan *batch, workers)
		ordered := make(chan *batch, 2*workers)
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
				yield(Judged{}, b.err)
				return
			}
		}
		if err := ctx.Err(); err != nil {
			yield(Judged{}, err)
		}
	}
}

func (v View) judgeBatch(ctx context.Context, side layout.Side, b *batch) {
	defer close(b.done)
	b.results = make([]Judged, 0, len(b.records))
	for _, rec := range b.records {
		j, err := v.judgeRecord(ctx, side, rec)
		if err != nil {
			b.err = err
			return
		}
		b.results = append(b.results, j)
	}
	b.records = nil
}

func (v View) judgeRecord(ctx context.Context, side layout.Side, rec store.Record) (Judged, error) {
	if err := ctx.Err(); err != nil {
		return Judged{}, err
	}
	if strict.Failed(rec.Err) {
		return Judged{unread: rec.Err}, nil
	}
	verdict, err := v.Gate.Judge(ctx, side, ForGate(rec))
	if strict.Failed(err) {
		return Judged{unread: fmt.Errorf("judging %s: %w", rec.Name, err)}, nil
	}
	return Judged{Verdict: verdict, Side: side, Path: rec.Name}, err
}

// batches groups the records that are considered, by size. An error goes in the last batch.
func batches(records iter.Seq2[store.Record, error]) iter.Seq[*batch] {
	return func(yield func(*batch) bool) {
		b, size := &batch{done: make(chan struct{})}, 0
		for rec, err := range records {
			if err != nil {
				b.err = err
				break
			}
			if !Considered(rec) {
				continue
			}
			b.records = append(b.records, rec)
			size += len(rec.Data) + len(rec.Name)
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
