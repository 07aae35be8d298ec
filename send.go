package flyway

import (
	"context"
	"errors"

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
		if last, readErr := m.courier.Receipt(ctx, earlier.Response); readErr == nil && last.State == transport.Recorded && !last.Abandoned {
			m.deliver(ctx, earlier.Response, opts)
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
	sent := m.deliver(ctx, signal, opts)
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

// deliver is for a signal that the caller has just asked for.
func (m *Murmuration) deliver(ctx context.Context, signal *Signal, opts *SendOptions) *Sent {
	if orZero(opts).IdempotencyKey != "" {
		if done := m.alreadyDelivered(ctx, signal); done != nil {
			return done
		}
	}
	receipt, err := m.courier.Send(ctx, signal, m.routes(opts))
	return &Sent{Signal: signal, Receipt: receipt, Err: err}
}

// alreadyDelivered returns the outcome of an earlier delivery that succeeded, or nil.
func (m *Murmuration) alreadyDelivered(ctx context.Context, signal *Signal) *Sent {
	if last, err := m.courier.Receipt(ctx, signal); err == nil && last.Delivered {
		return &Sent{Signal: signal, Receipt: last}
	}
	return nil
}

// deliverAsBefore is deliver for a party that the caller did not name.
func (m *Murmuration) deliverAsBefore(ctx context.Context, signal *Signal) *Sent {
	receipt, err := m.courier.SendAsBefore(ctx, signal, m.routes(nil))
	return &Sent{Signal: signal, Receipt: receipt, Err: err}
}
