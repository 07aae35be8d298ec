package inbox

import (
	"context"
	"iter"

	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/internal/gate"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/receipt"
	"github.com/murmurations-ai/flyway-go/store"
)

// repliedTo returns the name of the signal of ours that a peer's signal shows to
// have arrived. It may name nothing.
func repliedTo(s *gate.Signal) string {
	id := s.Refs.InReplyTo
	if s.Kind == envelope.KindRespond {
		_, id = s.Refs.Subject()
	}
	return layout.Outbox.Signal(s.From, id)
}

func stillUndelivered(outcome string) bool { return outcome == "" || outcome == receipt.Refused }

// Undelivered yields the outbox's files that are not valid, and the signals that
// have neither left, nor been given up, nor been answered. Package transport adds
// their receipts.
func (b *Box) Undelivered(ctx context.Context) iter.Seq2[Result, error] {
	return func(yield func(Result, error) bool) {
		if err := b.undelivered(ctx, func(r Result) bool { return yield(r, nil) }); err != nil {
			yield(Result{}, err)
		}
	}
}

func (b *Box) undelivered(ctx context.Context, yield func(Result) bool) error {
	v, err := b.view(ctx)
	if err != nil {
		return err
	}
	from, err := v.sources(ctx, selection{undelivered: true})
	if err != nil {
		return err
	}
	var answered map[string]bool
	for j, err := range v.judgeAll(ctx, layout.Outbox, from.outbox) {
		if err != nil {
			return err
		}
		if j.Refusal == nil {
			data, err := b.store.Get(ctx, layout.ReceiptOf(j.path), limits.Record)
			if err != nil && !store.Unusable(err) {
				return err
			} else if err == nil && !stillUndelivered(receipt.Decode(data).Outcome()) {
				continue
			}
			if answered == nil {
				if answered, err = v.answered(ctx, from.inbox); err != nil {
					return err
				}
			}
			if answered[j.path] {
				continue
			}
		}
		if !yield(v.result(layout.Outbox, j.path, j.Verdict)) {
			break
		}
	}
	return nil
}

func (v view) answered(ctx context.Context, received lister) (map[string]bool, error) {
	names := map[string]bool{}
	for j, err := range v.judgeAll(ctx, layout.Inbox, received) {
		if err != nil {
			return nil, err
		}
		if j.Refusal == nil {
			names[repliedTo(j.Signal)] = true
		}
	}
	return names, nil
}
