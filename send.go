package flyway

import (
	"context"
	"errors"
	"fmt"

	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/sign"
	"github.com/murmurations-ai/flyway-go/transport"
	"github.com/murmurations-ai/flyway-go/transport/webhook"
)

// SendOptions are the choices in sending one signal. A nil one is the same as
// the zero value.
type SendOptions struct {
	// Via carries this signal, in place of [Options].Transport.
	Via transport.Transport
	// Force lets Respond answer a subject again.
	Force bool
	// IdempotencyKey makes the send safe to repeat: the same key returns the first
	// signal, also after a crash or on another replica. With other content it is
	// an error.
	IdempotencyKey string
}

// ViaDir returns the options that deliver straight into the repository at path.
func ViaDir(path string) *SendOptions { return &SendOptions{Via: transport.ToDir(path)} }

// Sent is a signal that is signed and in the outbox. Whether it also reached its
// recipient is in Receipt: a failed delivery is an outcome, not an error, and
// [Murmuration.Resend] tries again.
type Sent struct {
	Signal  *Signal           `json:"envelope"`
	Receipt transport.Receipt `json:"receipt"`
	// Err is why the signal was not delivered, or nil if it was.
	Err error `json:"-"`
	// Covers has, for an exit, the ids of the agreements that it matches.
	Covers []string `json:"covers,omitempty"`
	// Others has the same step's signals to other participants.
	Others []*Sent `json:"others,omitempty"`
	// Warnings has what the sender should know, though it did not stop the signal.
	Warnings []string `json:"warnings,omitempty"`
}

// Tension raises a tension with a recognized peer.
func (m *Murmuration) Tension(ctx context.Context, to DID, t Tension, opts *SendOptions) (*Sent, error) {
	return m.send(ctx, opts, func(s sign.Signer) (*Signal, error) { return m.box.Tension(ctx, s, to, t) })
}

// FollowUp answers a peer's response to our tension with another tension, in
// the same thread.
func (m *Murmuration) FollowUp(ctx context.Context, response *Signal, t Tension, opts *SendOptions) (*Sent, error) {
	return m.send(ctx, opts, func(s sign.Signer) (*Signal, error) { return m.box.FollowUp(ctx, s, response, t) })
}

// Propose sends a proposal to a recognized peer. A final agreement is co-signed.
func (m *Murmuration) Propose(ctx context.Context, to DID, p Proposal, opts *SendOptions) (*Sent, error) {
	return m.send(ctx, opts, func(s sign.Signer) (*Signal, error) { return m.box.Propose(ctx, s, to, p) })
}

// Promote sends a proposal that grows from a tension, ours or the peer's.
func (m *Murmuration) Promote(ctx context.Context, tension *Signal, p Proposal, opts *SendOptions) (*Sent, error) {
	return m.send(ctx, opts, func(s sign.Signer) (*Signal, error) { return m.box.Promote(ctx, s, tension, p) })
}

// Respond answers a peer's tension or proposal. Accepting a final agreement
// co-signs it.
//
// A subject gets one answer, also when replicas race: the others get an error
// that matches [inbox.ErrAnswered]. If the call that gave that answer was cut
// short, this one delivers it.
func (m *Murmuration) Respond(ctx context.Context, subject *Signal, r Response, opts *SendOptions) (*Sent, error) {
	sent, err := m.send(ctx, opts, func(s sign.Signer) (*Signal, error) {
		return m.box.Respond(ctx, s, subject, r, inbox.RespondOptions{Force: orZero(opts).Force})
	})
	if earlier, ok := errors.AsType[*inbox.AnsweredError](err); ok && earlier.Unfinished {
		if last, readErr := m.courier.Receipt(ctx, earlier.Response); readErr == nil && last.State == transport.Recorded {
			m.deliver(ctx, earlier.Response, opts)
		}
	}
	return sent, err
}

// Resend delivers a signal from the outbox again. The recipient never gets it
// twice. Unless a transport is set, it goes the way of the last attempt. As in
// any send, a failed delivery is in the result.
func (m *Murmuration) Resend(ctx context.Context, signal *Signal, opts *SendOptions) (*Sent, error) {
	if signal == nil || !signal.Ours() {
		return nil, fmt.Errorf("%w: only a signal from our outbox can be resent", inbox.ErrNotAllowed)
	}
	last, err := m.courier.Receipt(ctx, signal)
	if err != nil {
		return nil, err
	}
	if orZero(opts).Via == nil && m.opts.Transport == nil {
		_, _, onGitHub := signal.To().GitHubRepo()
		switch folder := last.Folder(signal); {
		case folder != "":
			opts = ViaDir(folder)
		case last.Transport == m.webhook().Name():
			opts = &SendOptions{Via: m.webhook()}
		case last.Transport == m.opts.GitHub.Name() && onGitHub:
			opts = &SendOptions{Via: m.opts.GitHub}
		}
	}
	return m.deliver(ctx, signal, opts), nil
}

func (m *Murmuration) send(ctx context.Context, opts *SendOptions, record func(sign.Signer) (*Signal, error)) (*Sent, error) {
	signer, err := m.signer()
	if err != nil {
		return nil, err
	}
	signal, err := record(signer)
	if err != nil {
		return nil, err
	}
	return m.deliver(ctx, signal, opts), nil
}

func (m *Murmuration) webhook() transport.Transport {
	return webhook.New(webhook.Options{HTTPClient: m.opts.HTTPClient, AllowPrivate: m.opts.AllowPrivate})
}

func (m *Murmuration) deliver(ctx context.Context, signal *Signal, opts *SendOptions) *Sent {
	receipt, err := m.courier.Deliver(ctx, signal, func(p transport.Parcel) transport.Transport {
		switch via := orZero(opts).Via; {
		case via != nil:
			return via
		case m.opts.Transport != nil:
			return m.opts.Transport
		case p.InboxURL != "":
			return m.webhook()
		default:
			return m.opts.GitHub
		}
	})
	return &Sent{Signal: signal, Receipt: receipt, Err: err}
}
