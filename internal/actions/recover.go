package actions

import (
	"context"
	"errors"
	"time"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/gate"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/ledger"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/outbox"
	"github.com/murmurations-ai/flyway-go/internal/receipt"
	"github.com/murmurations-ai/flyway-go/internal/records"
	"github.com/murmurations-ai/flyway-go/store"
	"github.com/murmurations-ai/flyway-go/transport"
)

// This file takes back lost signals, asks a peer for them, and answers a peer that asks.

// Take stores the lost signals that a comparison has found, each if it passes the gate, and returns
// those that were new. Ours are taken only if withOurs is set. They come first, since the peer's
// answers rest on them.
func Take(
	ctx context.Context, r *records.Records, c *ledger.Comparison, withOurs bool,
) (taken []inbox.Difference, _ error) {
	note := func(s *inbox.Signal, stored bool, err error) error {
		if stored {
			taken = append(taken, inbox.Difference{
				Kind: inbox.WeLack, ID: s.ID(), From: s.From(), OurPath: s.Path(), Signal: s,
			})
		}
		if gate.Refused(err) || errors.Is(err, records.ErrConflict) {
			return nil // the next comparison shows it
		}
		return err
	}
	if withOurs {
		for _, data := range c.Ours {
			if err := note(takeOurs(ctx, r, data)); err != nil {
				return taken, err
			}
		}
	}
	for _, data := range c.Theirs {
		if err := note((*inbox.Box)(r).Receive(ctx, data)); err != nil {
			return taken, err
		}
	}
	return taken, nil
}

// takeOurs writes a signal to our outbox, with a receipt that says that its recipient has it.
func takeOurs(ctx context.Context, r *records.Records, data []byte) (_ *inbox.Signal, stored bool, _ error) {
	v, err := r.Current(ctx)
	if err != nil {
		return nil, false, err
	}
	s, err := records.Valid(v.Gate.Judge(ctx, layout.Outbox, gate.Record{Data: data}))
	if err != nil {
		return nil, false, err
	}
	if stored, err = records.Place(ctx, v.Store(), s.Path(), s.Env.OutboxFile(), s.Env, true); err != nil {
		return nil, false, err
	}
	arrived := transport.Receipt{At: v.Now(), Detail: "taken back from its recipient's records"}
	arrived = receipt.InState(arrived, transport.Accepted)
	return ledger.Public(s), stored, store.Put(ctx, v.Store(), layout.ReceiptOf(s.Path()), receipt.Encode(arrived))
}

// Ask signs a request to a peer for what we have lost.
func Ask(ctx context.Context, s *outbox.Sender, peer did.DID, request *envelope.Request) (*gate.Signal, error) {
	return s.Send(ctx, outbox.Request{Decide: func([]outbox.Claim) (outbox.Decision, error) {
		d, err := s.Draft(peer, envelope.Notice{Request: request}, envelope.Refs{})
		return outbox.Decision{Draft: d}, err
	}})
}

// TakeTurn uses up one of the answers that a peer may have. If it has none left, TakeTurn returns
// when it next will. The note holds the time at which the peer has them all again.
func TakeTurn(ctx context.Context, r *records.Records, peer did.DID) (notBefore time.Time, _ error) {
	const whole = limits.AnswerBurst * limits.AnswerEvery
	now := r.Now()
	err := r.UpdateNote(ctx, layout.RedeliveryNotes, peer, func(last records.Note) records.Note {
		owed := last.At.Sub(now)
		if owed < 0 || owed > 2*whole { // a longer wait must come from a wrong clock
			owed = 0
		}
		if over := owed + limits.AnswerEvery - whole; over > 0 {
			notBefore = now.Add(over)
			return last
		}
		notBefore = time.Time{}
		return records.Note{Peer: peer, At: now.Add(owed + limits.AnswerEvery)}
	})
	return notBefore, err
}

// Answer signs the answer to a peer's request. It returns nil if another replica has just done so,
// since that replica also delivers everything.
func Answer(ctx context.Context, s *outbox.Sender, request envelope.Header, mayEnclose bool) (*gate.Signal, error) {
	body, err := ledger.Redelivery(ctx, s.View, request, mayEnclose)
	if err != nil {
		return nil, err
	}
	peer, refs := request.From, envelope.Refs{InReplyTo: request.ID}
	repeats := func(earlier *gate.Signal) bool { return earlier.Refs == refs }
	signal, isNew, err := signNotice(ctx, s, peer, layout.RedeliveryClaim(peer), envelope.Notice{Redelivery: body}, refs, repeats)
	if !isNew {
		return nil, err
	}
	return signal, err
}
