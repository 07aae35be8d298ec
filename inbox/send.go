package inbox

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/sign"
)

// A sender makes one signal to one peer.
type sender struct {
	gate
	signer sign.Signer
	to     did.DID
	claims claims
}

func (b *Box) sender(ctx context.Context, signer sign.Signer) (*sender, error) {
	g, err := b.gate(ctx)
	if err != nil {
		return nil, err
	}
	if err := g.trust.CheckSigner(signer); err != nil {
		return nil, err
	}
	return &sender{gate: g, signer: signer, claims: claims{gate: g}}, nil
}

func (b *Box) senderTo(ctx context.Context, signer sign.Signer, to did.DID) (*sender, error) {
	s, err := b.sender(ctx, signer)
	if err != nil {
		return nil, err
	}
	s.to = to
	_, err = s.trust.Peer(ctx, to)
	return s, err
}

// senderOn is for a signal that builds on one from a peer, which it returns
// freshly verified.
func (b *Box) senderOn(ctx context.Context, signer sign.Signer, earlier *Signal) (*sender, *Signal, error) {
	s, err := b.sender(ctx, signer)
	if err != nil {
		return nil, nil, err
	}
	if earlier, err = s.current(ctx, earlier); err != nil {
		return nil, nil, err
	}
	if earlier.Ours() {
		return nil, nil, fmt.Errorf("%w: %s is our own signal, and only a peer's can be answered", ErrNotAllowed, earlier.ID())
	}
	s.to = earlier.From()
	return s, earlier, nil
}

// draft dates a signal now, or just after the latest of the signals that it
// follows (nil ones aside), so that a slow clock cannot put it before them.
func (s *sender) draft(body envelope.Body, refs envelope.Refs, follows ...*Signal) (envelope.Draft, error) {
	now := s.now().Truncate(time.Millisecond)
	d := envelope.Draft{From: s.trust.Self().DID(), To: s.to, SentAt: now, Refs: refs, Body: body}
	for _, earlier := range follows {
		if earlier == nil {
			continue
		}
		// Rounded up, because a peer's time may be finer than ours is written.
		if next := earlier.SentAt().Add(2*time.Millisecond - 1).Truncate(time.Millisecond); next.After(d.SentAt) {
			d.SentAt = next
		}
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

// seal signs a draft. Nothing is written before it has succeeded, so a refused
// signal changes nothing.
func (s *sender) seal(ctx context.Context, d envelope.Draft) (*Signal, error) {
	key := s.trust.Self().Key()
	env, err := envelope.Seal(ctx, s.signer, key.ID, d)
	if err != nil {
		return nil, err
	}
	signal, err := s.steps(ctx, sent, "", &reading{env: env, fresh: true})
	if err != nil {
		return nil, err
	}
	return signal, s.claims.persist(ctx)
}

// send is for a signal that needs no claim.
func (s *sender) send(ctx context.Context, d envelope.Draft) (*Signal, error) {
	signal, err := s.seal(ctx, d)
	if err != nil {
		return nil, err
	}
	return s.record(ctx, signal)
}

func (g gate) record(ctx context.Context, signal *Signal) (*Signal, error) {
	path, data := signal.Path(), signal.env.OutboxFile()
	_, err := place(ctx, g.store, path, data, signal.env)
	if err != nil && checkSame(ctx, g.store, path, signal.env) == nil {
		// The write took effect, so a caller that tried again would sign a second
		// signal. Writing once more finds out whether it is durable.
		_, err = place(ctx, g.store, path, data, signal.env)
	}
	if err != nil {
		return nil, fmt.Errorf("writing the outbox: %w", err)
	}
	return signal, nil
}

// Tension signs a tension to a recognized peer, and writes it to the outbox.
func (b *Box) Tension(ctx context.Context, signer sign.Signer, to did.DID, t envelope.Tension) (*Signal, error) {
	s, err := b.senderTo(ctx, signer, to)
	if err != nil {
		return nil, err
	}
	d, err := s.draft(t, envelope.Refs{})
	if err != nil {
		return nil, err
	}
	return s.send(ctx, d)
}

// FollowUp signs a tension that answers a peer's response to one of ours, in the
// same thread, and writes it to the outbox.
func (b *Box) FollowUp(ctx context.Context, signer sign.Signer, response *Signal, t envelope.Tension) (*Signal, error) {
	s, response, err := b.senderOn(ctx, signer, response)
	if err != nil {
		return nil, err
	}
	if kind, _ := response.Refs().Subject(); response.Kind() != envelope.KindRespond || kind != envelope.KindTension {
		return nil, fmt.Errorf("%w: a follow-up answers a response to a tension, and %s is not one", ErrNotAllowed, response.ID())
	}
	first, err := s.subjectOf(ctx, response)
	if err != nil {
		return nil, err
	}
	if id := first.Refs().TensionID; id != "" {
		if first, err = s.tensionNamed(ctx, id); err != nil {
			return nil, err
		}
	}
	d, err := s.draft(t, envelope.Refs{TensionID: first.ID(), InReplyTo: response.ID()}, response)
	if err != nil {
		return nil, err
	}
	return s.send(ctx, d)
}
