package flyway

import (
	"context"
	"errors"
	"slices"

	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/sign"
	"github.com/murmurations-ai/flyway-go/transport"
	"github.com/murmurations-ai/flyway-go/transport/git"
	"github.com/murmurations-ai/flyway-go/transport/webhook"
)

// SendOptions are the choices in sending one signal. A nil one is the same as
// the zero value.
type SendOptions struct {
	// Via carries this signal, in place of the route that [transport.Routes] gives it.
	// In a step with several signals it carries those to the recipients that are named,
	// or all if none is. One recipient's folder carries only that recipient's.
	Via transport.Transport
	// Force lets Respond answer a subject again.
	Force bool
	// IdempotencyKey makes the send safe to repeat: the same key returns the first
	// signal, also after a crash or on another replica. With other content it is
	// [inbox.ErrIdempotencyKey].
	IdempotencyKey string
}

// ViaDir returns the options that deliver straight into the repository at path.
func ViaDir(path string) *SendOptions { return &SendOptions{Via: transport.ToDir(path)} }

// Sent is a signal that is signed and in the outbox. Whether it also reached its
// recipient is in Receipt: a failed delivery is an outcome, not an error, and
// [Murmuration.Sync] or [Murmuration.Resend] tries again.
type Sent struct {
	Signal  *Signal           `json:"envelope"`
	Receipt transport.Receipt `json:"receipt"`
	// Err is nil if the signal was delivered, and otherwise a [*transport.Error].
	Err error `json:"-"`
	// Covers has, for an exit or a withdrawal, the ids of the agreements that it closed.
	Covers []string `json:"covers,omitempty"`
	// Others has the same step's signals to other participants.
	Others []*Sent `json:"others,omitempty"`
	// Warnings has what the sender should know, though it did not stop the signal.
	Warnings []string `json:"warnings,omitempty"`
}

// Tension raises a tension with a recognized peer.
func (m *Murmuration) Tension(ctx context.Context, to DID, t Tension, opts *SendOptions) (*Sent, error) {
	return m.send(ctx, opts, func(b *inbox.Box, s sign.Signer) (*Signal, error) { return b.Tension(ctx, s, to, t) })
}

// FollowUp answers a peer's response to our tension with another tension, in
// the same thread.
func (m *Murmuration) FollowUp(ctx context.Context, response *Signal, t Tension, opts *SendOptions) (*Sent, error) {
	return m.send(ctx, opts, func(b *inbox.Box, s sign.Signer) (*Signal, error) { return b.FollowUp(ctx, s, response, t) })
}

// Propose sends a proposal to a recognized peer. A final agreement is co-signed.
func (m *Murmuration) Propose(ctx context.Context, to DID, p Proposal, opts *SendOptions) (*Sent, error) {
	return m.send(ctx, opts, func(b *inbox.Box, s sign.Signer) (*Signal, error) { return b.Propose(ctx, s, to, p) })
}

// Promote sends a proposal that grows from a tension, ours or the peer's.
func (m *Murmuration) Promote(ctx context.Context, tension *Signal, p Proposal, opts *SendOptions) (*Sent, error) {
	return m.send(ctx, opts, func(b *inbox.Box, s sign.Signer) (*Signal, error) { return b.Promote(ctx, s, tension, p) })
}

// Respond answers a peer's tension or proposal. Accepting a final agreement
// co-signs it.
//
// A subject gets one answer, also when replicas race: the others get an error
// that matches [inbox.ErrAnswered]. If this call repeats that answer, and it is
// still undelivered, this call delivers it.
func (m *Murmuration) Respond(ctx context.Context, subject *Signal, r Response, opts *SendOptions) (*Sent, error) {
	sent, err := m.send(ctx, opts, func(b *inbox.Box, s sign.Signer) (*Signal, error) {
		return b.Respond(ctx, s, subject, r, inbox.RespondOptions{Force: orZero(opts).Force})
	})
	if earlier, ok := errors.AsType[*inbox.AnsweredError](err); ok && earlier.Unfinished {
		last, readErr := m.courier.Receipt(ctx, earlier.Response)
		if readErr != nil {
			return nil, errors.Join(err, readErr)
		}
		if last.State == transport.Recorded && !last.Abandoned {
			m.deliverAll(ctx, []*Signal{earlier.Response}, nil, opts)
		}
	}
	return sent, err
}

func (m *Murmuration) send(ctx context.Context, opts *SendOptions, record func(*inbox.Box, sign.Signer) (*Signal, error)) (*Sent, error) {
	signer, err := m.signer(ctx)
	if err != nil {
		return nil, err
	}
	signal, err := record(m.box.Once(orZero(opts).IdempotencyKey), signer)
	if err != nil {
		return nil, err
	}
	sent := m.deliverAll(ctx, []*Signal{signal}, nil, opts)[0]
	sent.Warnings = m.warnings(ctx, signal)
	return sent, nil
}

// routes are the ways that a signal sent with these options may take.
func (m *Murmuration) routes(opts *SendOptions) transport.Routes {
	return transport.Routes{
		Via:     orZero(opts).Via,
		Default: m.opts.Transport,
		Inbox:   webhook.New(webhook.Options{HTTPClient: m.opts.HTTPClient, AllowPrivate: m.opts.AllowPrivate}),
		Git:     git.New(git.Options{Logger: m.opts.Logger}),
		GitHub:  m.opts.GitHub, NoGitHubDefault: m.opts.NoGitHubDefault,
	}
}

// deliverAll delivers the signals that one step has just signed, each whatever became
// of the others. to and opts hold the transports that were asked for, and may be nil.
func (m *Murmuration) deliverAll(ctx context.Context, signals []*Signal, to []Recipient, opts *SendOptions) []*Sent {
	// Repeating a step that has several signals, or a key, only finishes the job.
	finishOnly := len(signals) > 1 || orZero(opts).IdempotencyKey != ""
	var all []*Sent
	for _, signal := range signals {
		routes := m.routes(&SendOptions{Via: askedFor(ctx, signal.To(), signals, to, orZero(opts).Via)})
		all = append(all, m.deliver(ctx, signal, routes, finishOnly))
	}
	return all
}

func (m *Murmuration) deliver(ctx context.Context, signal *Signal, routes transport.Routes, finishOnly bool) *Sent {
	if finishOnly {
		last, err := m.courier.Receipt(ctx, signal)
		if err != nil {
			unknown := transport.Receipt{State: transport.Recorded, Detail: err.Error()}
			return &Sent{Signal: signal, Receipt: unknown, Err: &transport.Error{Err: err}}
		}
		if last.Delivered {
			return &Sent{Signal: signal, Receipt: last}
		}
	}
	receipt, err := m.courier.Send(ctx, signal, routes)
	return &Sent{Signal: signal, Receipt: receipt, Err: err}
}

// askedFor returns the transport that the caller asked for, for one recipient of a
// step's signals, or nil. via is the one that was given for the step as a whole.
func askedFor(ctx context.Context, peer DID, step []*Signal, named []Recipient, via transport.Transport) transport.Transport {
	i := slices.IndexFunc(named, func(r Recipient) bool { return r.DID == peer })
	if i >= 0 && named[i].Via != nil {
		return named[i].Via
	}
	if len(step) > 1 {
		owner := transport.OwnerOf(ctx, via)
		if owner == peer {
			return via
		}
		if slices.ContainsFunc(step, func(s *Signal) bool { return s.To() == owner }) {
			return nil
		}
	}
	if i < 0 && len(named) > 0 {
		return nil
	}
	return via
}
