package ledger

import (
	"context"
	"iter"
	"sync"
	"time"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/gate"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/receipt"
	"github.com/murmurations-ai/flyway-go/internal/records"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/store"
	"github.com/murmurations-ai/flyway-go/transport"
)

// This file lists our own signals, for the courier, which adds their receipts.

// Outbox yields the files of the outbox that pass a filter, in the order of their paths.
func Outbox(ctx context.Context, r *records.Records, f inbox.Filter) iter.Seq2[transport.Delivery, error] {
	return func(yield func(transport.Delivery, error) bool) {
		v, err := r.Current(ctx)
		if err != nil {
			yield(transport.Delivery{}, err)
			return
		}
		for j, err := range v.Survey(ctx, layout.Outbox, f.Peer, f.Since) {
			if !yield(deliveryOf(j), err) {
				return
			}
		}
	}
}

func deliveryOf(j records.Judged) transport.Delivery {
	if j.Refusal != nil {
		return transport.Delivery{Path: j.Path, Refusal: j.Refusal}
	}
	return transport.Delivery{Path: j.Path, Signal: Public(j.Signal)}
}

// AnsweredBy returns the paths of the signals of ours that a peer has answered.
func AnsweredBy(ctx context.Context, r *records.Records, peer did.DID) (map[string]bool, error) {
	v, err := r.Current(ctx)
	if err != nil {
		return nil, err
	}
	return answered(v.Survey(ctx, layout.Inbox, peer, time.Time{}))
}

// answered returns the paths of the signals of ours that valid signals in the inbox reply to.
// Those have arrived, whatever their receipts say.
func answered(received iter.Seq2[records.Judged, error]) (map[string]bool, error) {
	paths := map[string]bool{}
	for j, err := range received {
		if err != nil {
			return nil, err
		}
		if j.Refusal == nil {
			paths[gate.RepliedTo(j.Signal.Header)] = true
		}
	}
	return paths, nil
}

// Undelivered yields the outbox's files that are not valid, and the signals that
// have neither left, nor been given up, nor been answered.
func Undelivered(ctx context.Context, r *records.Records) iter.Seq2[transport.Delivery, error] {
	return func(yield func(transport.Delivery, error) bool) {
		if err := eachUndelivered(ctx, r, func(d transport.Delivery) bool { return yield(d, nil) }); err != nil {
			yield(transport.Delivery{}, err)
		}
	}
}

func eachUndelivered(ctx context.Context, r *records.Records, yield func(transport.Delivery) bool) error {
	v, err := r.Current(ctx)
	if err != nil {
		return err
	}
	from, err := Selection{set: undeliveredSet}.sources(ctx, v)
	if err != nil {
		return err
	}
	// The inbox is read only if some receipt leaves it open whether its signal arrived.
	answers := sync.OnceValues(func() (map[string]bool, error) {
		return answered(v.JudgeAll(ctx, layout.Inbox, from.Inbox))
	})
	isUndelivered := func(path string, to did.DID) (bool, error) {
		data, err := v.Store().Get(ctx, layout.ReceiptOf(path), limits.Record)
		if err != nil && !store.Unusable(err) {
			return false, err
		}
		if err == nil {
			if pending, err := isPending(ctx, v.Trust, to, receipt.Decode(data)); !pending {
				return false, err
			}
		}
		isAnswered, err := answers()
		return !isAnswered[path], err
	}
	for j, err := range v.JudgeAll(ctx, layout.Outbox, from.Outbox) {
		listed := true
		if err == nil && j.Refusal == nil {
			listed, err = isUndelivered(j.Path, j.Signal.To)
		}
		if err != nil {
			return err
		}
		if listed && !yield(deliveryOf(j)) {
			break
		}
	}
	return nil
}

// isPending reports whether a signal with this receipt has yet to leave for its recipient's present address.
func isPending(ctx context.Context, trust *peers.Trust, to did.DID, r transport.Receipt) (bool, error) {
	if r.State != transport.Offered {
		return receipt.Pending(r), nil
	}
	gitURL, err := GitURLOf(ctx, trust, to)
	return receipt.Pending(receipt.At(r, gitURL)), err
}

// GitURLOf returns a party's git URL, or "" if it has none or is not recognized.
func GitURLOf(ctx context.Context, trust *peers.Trust, id did.DID) (string, error) {
	peer, err := trust.Peer(ctx, id)
	if records.Untrusted(err) {
		return "", nil
	}
	return peer.GitURL, err
}
