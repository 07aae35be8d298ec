package inbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/internal/claim"
	"github.com/murmurations-ai/flyway-go/internal/gate"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/sign"
)

// A sender signs for one call.
type sender struct {
	view
	signer sign.Signer
	claims claim.Book
	// key is the idempotency key of the next signal.
	key string
	// complete is whether the claims are known to cover the whole outbox.
	complete bool
	// withdrew has the withdrawals that had to go before the signal that was asked for.
	withdrew []*gate.Signal
}

func (b *Box) sender(ctx context.Context, signer sign.Signer) (*sender, error) {
	if len(b.key) > limits.IdempotencyKey {
		return nil, fmt.Errorf("the idempotency key has %d bytes, and the limit is %d", len(b.key), limits.IdempotencyKey)
	}
	v, err := b.view(ctx)
	if err != nil {
		return nil, err
	}
	if err := v.trust.CheckSigner(signer); err != nil {
		return b.senderAfter(ctx, signer, err)
	}
	return &sender{view: v, signer: signer, claims: claim.Book{Store: b.store, Gate: v.gate, Now: b.now}, key: b.key}, nil
}

// result returns the signal that was asked for, which may be nil, as the caller gets it.
func (s *sender) result(signal *gate.Signal) *Signal {
	if signal == nil {
		return nil
	}
	return &Signal{gated: *signal, withdrew: signalsOf(s.withdrew)}
}

// senderOn is for a signal that builds on one from a peer, which it returns
// freshly verified.
func (b *Box) senderOn(ctx context.Context, signer sign.Signer, theirs *Signal) (*sender, *gate.Signal, error) {
	s, err := b.sender(ctx, signer)
	if err != nil {
		return nil, nil, err
	}
	earlier, err := s.again(ctx, theirs, valid)
	if err != nil {
		return nil, nil, err
	}
	if earlier.Ours() {
		return nil, nil, fmt.Errorf("%w: %s is our own signal, and only a peer's can be answered", ErrNotAllowed, earlier.ID)
	}
	return s, earlier, nil
}

// draft starts a signal on top of earlier ones, nil ones aside, and dates it after
// them. One that is dated far ahead would drag ours along, and is refused.
func (s *sender) draft(to did.DID, body envelope.Body, refs envelope.Refs, on ...*gate.Signal) (envelope.Draft, error) {
	now := s.now().Truncate(time.Millisecond)
	d := envelope.Draft{From: s.gate.Us, To: to, SentAt: now, Refs: refs, Body: body}
	for _, earlier := range on {
		if earlier == nil {
			continue
		}
		if earlier.SentAt.Sub(now) > limits.Ahead {
			return d, fmt.Errorf("%w: %s from %s is dated %s, more than a day ahead of our clock, which says %s; if our clock is right, it has to be sent anew",
				ErrNotAllowed, earlier.ID, earlier.From, record.FormatTime(earlier.SentAt), record.FormatTime(now))
		}
		dateAfter(&d, earlier.SentAt)
	}
	var random [4]byte
	s.randMu.Lock()
	defer s.randMu.Unlock()
	if _, err := io.ReadFull(s.rand, random[:]); err != nil {
		return d, fmt.Errorf("making an id: %w", err)
	}
	d.ID = fmt.Sprintf("%013d-%x", now.UnixMilli(), random)
	return d, nil
}

func dateAfter(d *envelope.Draft, t time.Time) {
	// Rounded up, because a peer's time may be finer than ours is written.
	if next := t.Add(2*time.Millisecond - 1).Truncate(time.Millisecond); next.After(d.SentAt) {
		d.SentAt = next
	}
}

// keepAfter dates a draft after things that it does not build on, so that a slow
// clock cannot reorder them. It passes over dates that are far ahead.
func (s *sender) keepAfter(d *envelope.Draft, dates ...time.Time) {
	if len(dates) == 0 {
		return
	}
	// The slack is for our own signals, which were dated just after a peer's.
	limit := s.now().Add(limits.Ahead + time.Second)
	for _, t := range dates {
		if !t.After(limit) {
			dateAfter(d, t)
		}
	}
}

// keepAfterExit keeps our latest exit to the peer from ending what the draft starts.
func (s *sender) keepAfterExit(ctx context.Context, d *envelope.Draft) error {
	last, err := s.claims.Peek(ctx, layout.ExitClaim(d.To))
	if last.Signal != nil {
		s.keepAfter(d, last.Signal.SentAt)
	}
	return err
}

func (s *sender) validate(d envelope.Draft) error { return d.Validate(s.trust.Self().Key().ID) }

// Tension signs a tension to a recognized peer, and writes it to the outbox.
func (b *Box) Tension(ctx context.Context, signer sign.Signer, to did.DID, t envelope.Tension) (*Signal, error) {
	s, err := b.sender(ctx, signer)
	if err != nil {
		return nil, err
	}
	if _, err := s.trust.Peer(ctx, to); err != nil {
		return nil, err
	}
	return s.tension(ctx, to, t, envelope.Refs{}, nil)
}

// FollowUp signs a tension that answers a peer's response to one of ours, in the
// same thread, and writes it to the outbox.
func (b *Box) FollowUp(ctx context.Context, signer sign.Signer, response *Signal, t envelope.Tension) (*Signal, error) {
	s, answer, err := b.senderOn(ctx, signer, response)
	if err != nil {
		return nil, err
	}
	if kind, _ := answer.Refs.Subject(); answer.Kind != envelope.KindRespond || kind != envelope.KindTension {
		return nil, fmt.Errorf("%w: a follow-up answers a response to a tension, and %s is not one", ErrNotAllowed, answer.ID)
	}
	first, err := s.subjectOf(ctx, answer)
	if err != nil {
		return nil, err
	}
	if id := first.Refs.TensionID; id != "" {
		if first, err = s.tensionNamed(ctx, answer.From, id); err != nil {
			return nil, err
		}
	}
	return s.tension(ctx, answer.From, t, envelope.Refs{TensionID: first.ID, InReplyTo: answer.ID}, answer)
}

func (s *sender) tension(ctx context.Context, to did.DID, t envelope.Tension, refs envelope.Refs, on *gate.Signal) (*Signal, error) {
	signal, err := s.send(ctx, request{
		repeats: func(earlier *gate.Signal) bool {
			before, isTension := earlier.Body.(envelope.Tension)
			return isTension && before == t && earlier.To == to && earlier.Refs == refs
		},
		decide: func([]claim.Claim) (decision, error) {
			d, err := s.draft(to, t, refs, on)
			if err == nil {
				err = s.keepAfterExit(ctx, &d)
			}
			return decision{draft: d}, err
		},
	})
	return signalOf(signal), err
}

// tensionNamed returns our tension to a peer with this id, or else the peer's.
func (s *sender) tensionNamed(ctx context.Context, peer did.DID, id string) (*gate.Signal, error) {
	tension, err := valid(s.gate.Load(ctx, layout.Outbox, peer, id, envelope.KindTension))
	if errors.Is(err, ErrNotFound) {
		tension, err = valid(s.gate.Load(ctx, layout.Inbox, peer, id, envelope.KindTension))
	}
	if errors.Is(err, ErrNotFound) {
		return nil, fmt.Errorf("%w: the thread's tension, %s, is in neither the inbox nor the outbox", ErrNotFound, id)
	}
	return tension, stale(envelope.KindTension, id, err)
}
