package inbox

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/strict"
	"github.com/murmurations-ai/flyway-go/store"
)

// A Filter narrows a listing. Its zero value lets everything through.
type Filter struct {
	// Peer keeps only what is between us and this peer.
	Peer did.DID
	// Since leaves out what is dated earlier. A file with no readable date stays.
	Since time.Time
}

func (f Filter) keeps(j judged) bool {
	if j.Env == nil {
		return true
	}
	h := j.Env.Header()
	// One peer's folder can hold another's: did:web:x.org and did:web:x.org:team.
	if peer := j.side.Peer(h.From, h.To); !f.Peer.IsZero() && peer != f.Peer && j.path == j.side.Signal(peer, h.ID) {
		return false
	}
	return f.Since.IsZero() || !h.SentAt.Before(f.Since)
}

// Check runs the gate on every file in the inbox, on all cores, and yields the
// verdicts in the order of their paths. One bad file hides no other. An error,
// such as an unreadable peers.yaml, ends the sequence.
//
// A file that cannot be read gets no verdict, nor does one that rests on such a
// file. The others get theirs, and then the sequence ends with an error that joins
// one [*store.ReadError] for each.
func (b *Box) Check(ctx context.Context, f Filter) iter.Seq2[Result, error] {
	return b.list(ctx, layout.Inbox, f)
}

// Outbox is Check for the signals that we sent, verified under our own keys.
func (b *Box) Outbox(ctx context.Context, f Filter) iter.Seq2[Result, error] {
	return b.list(ctx, layout.Outbox, f)
}

func (b *Box) list(ctx context.Context, side layout.Side, f Filter) iter.Seq2[Result, error] {
	return func(yield func(Result, error) bool) {
		v, err := b.view(ctx)
		if err != nil {
			yield(Result{}, err)
			return
		}
		files := func(ctx context.Context) iter.Seq2[store.Record, error] {
			return strict.Survey(ctx, b.store, side.Folder(f.Peer), limits.Record)
		}
		var failures []error
		unjudged := 0
		for j, err := range v.judgeEach(ctx, side, files) {
			switch {
			case err != nil:
				failures = append(failures, err)
			case j.unread != nil:
				if unjudged++; unjudged <= namedFailures {
					failures = append(failures, j.unread)
				}
			case f.keeps(j) && !yield(v.result(side, j.path, j.Verdict), nil):
				return
			}
		}
		if more := unjudged - namedFailures; more > 0 {
			failures = append(failures, fmt.Errorf("%d more files could not be judged", more))
		}
		if failures != nil {
			yield(Result{}, errors.Join(failures...))
		}
	}
}

// namedFailures bounds the error of a listing in which every read fails.
const namedFailures = 100
