package main

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/transport"
)

type service struct {
	m       *flyway.Murmuration
	log     *slog.Logger
	arrived chan *flyway.Signal
}

// onSignal keeps the sender from waiting while we answer. The signal is durable
// by now, so one that is dropped here, or lost in a crash, turns up in a sweep.
func (s *service) onSignal(_ context.Context, signal *flyway.Signal) error {
	select {
	case s.arrived <- signal:
	default:
	}
	return nil
}

func (s *service) work(ctx context.Context, strangers []flyway.DID, every time.Duration) {
	due := time.NewTimer(0)
	defer due.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case signal := <-s.arrived:
			s.answer(ctx, signal)
		case <-due.C:
			// A peer may start later than we do, so each is tried until it is recognized.
			strangers = slices.DeleteFunc(strangers, func(id flyway.DID) bool { return s.report(ctx, "recognizing a peer", s.recognize(ctx, id)) })
			s.sweep(ctx)
			due.Reset(every)
		}
	}
}

func (s *service) recognize(ctx context.Context, id flyway.DID) error {
	peer, err := s.m.Resolve(ctx, id)
	if err != nil {
		return err
	}
	// A restart must not undo a withdrawal.
	_, err = s.m.Recognize(ctx, peer, &flyway.RecognizeOptions{KeepWithdrawn: true})
	if errors.Is(err, peers.ErrWithdrawn) {
		s.log.WarnContext(ctx, "not recognizing a withdrawn peer", "peer", id)
		return nil
	}
	if err == nil {
		s.log.InfoContext(ctx, "recognized", "peer", id, "fingerprint", peer.Fingerprint())
	}
	return err
}

// answer is the part that a real service would replace.
func (s *service) answer(ctx context.Context, signal *flyway.Signal) {
	tension, ok := signal.Body().(flyway.Tension)
	if !ok {
		return
	}
	sent, err := s.m.Respond(ctx, signal, flyway.Response{Decision: flyway.Acknowledge, Reason: "Noted by our service."}, nil)
	if errors.Is(err, inbox.ErrAnswered) {
		return // by another replica, or before a restart
	}
	if s.report(ctx, "answering", err) {
		s.log.InfoContext(ctx, "acknowledged", "from", signal.From(), "id", signal.ID(), "conditions", tension.Conditions)
		s.report(ctx, "delivering", sent.Err)
	}
}

// sweep delivers what is only recorded, and answers what still waits.
func (s *service) sweep(ctx context.Context) {
	unreachable := map[flyway.DID]bool{}
	for d, err := range s.m.Outbox(ctx, flyway.Filter{}) {
		if s.report(ctx, "reading the outbox", err) && d.Receipt.State == transport.Recorded && !unreachable[d.Signal.To()] {
			sent, err := s.m.Resend(ctx, d.Signal, nil)
			if s.report(ctx, "resending", err) && !s.report(ctx, "resending", sent.Err) {
				// A peer that is down would otherwise cost a timeout for each signal.
				unreachable[d.Signal.To()] = errors.Is(sent.Err, context.DeadlineExceeded) || errors.Is(sent.Err, peers.ErrUnrecognized)
			}
		}
	}
	for signal, err := range s.m.Waiting(ctx) {
		if s.report(ctx, "reading the inbox", err) {
			s.answer(ctx, signal)
		}
	}
}

// report logs an error, and returns whether there was none.
func (s *service) report(ctx context.Context, doing string, err error) bool {
	if err != nil && ctx.Err() == nil {
		s.log.WarnContext(ctx, doing, "error", err)
	}
	return err == nil
}
