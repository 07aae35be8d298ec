package flyway

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/murmurations-ai/flyway-go/internal/actions"
	"github.com/murmurations-ai/flyway-go/internal/courier"
	"github.com/murmurations-ai/flyway-go/internal/drafts"
	"github.com/murmurations-ai/flyway-go/internal/ledger"
	"github.com/murmurations-ai/flyway-go/internal/outbox"
	"github.com/murmurations-ai/flyway-go/sign"
	"github.com/murmurations-ai/flyway-go/transport"
	"github.com/murmurations-ai/flyway-go/transport/git"
	"github.com/murmurations-ai/flyway-go/transport/webhook"
)

// SendOptions are the choices in sending. A nil one is the same as the zero value.
type SendOptions struct {
	// Via carries this signal, in place of the route that docs/delivery.md describes.
	// In a step with several signals it carries those to the recipients that are named,
	// or all if none is. One recipient's folder carries only that recipient's.
	Via transport.Transport
	// Force lets Respond answer a subject again. The latest answer counts, but none is taken
	// after we have co-signed terms, or have answered them with [Withdraw].
	Force bool
	// IdempotencyKey makes the send safe to repeat: the same key returns the first
	// signal, also after a crash or on another replica. With other content it is
	// [inbox.ErrIdempotencyKey].
	IdempotencyKey string
}

// ViaDir returns the options that deliver straight into the repository at path.
func ViaDir(path string) *SendOptions { return &SendOptions{Via: transport.ToDir(path)} }

// A Recipient is one of several peers in a step.
type Recipient struct {
	DID DID
	// Via carries this peer's signal, in place of [SendOptions].Via.
	Via transport.Transport
}

func didsOf(to []Recipient) []DID {
	ids := make([]DID, len(to))
	for i, r := range to {
		ids[i] = r.DID
	}
	return ids
}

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
	// Withdrew has the withdrawals of a proposal of ours that a peer had turned down, and
	// whose place this proposal or accept takes. They were sent first, each by its own route.
	Withdrew []*Sent `json:"withdrew,omitempty"`
	// Warnings has what the sender should know, though it did not stop the signal.
	Warnings []string `json:"warnings,omitempty"`
}

// A step is one call that sends signals.
type step struct {
	// to and opts hold the transports that were asked for, and may be nil.
	to   []Recipient
	opts *SendOptions
	// ends is set for an ending, which nothing may hold up.
	ends   bool
	action func(*outbox.Sender) (actions.Signed, error)
}

// send takes a step for a caller or, if our people have to approve it first, makes a draft of it.
func (m *Murmuration) send(ctx context.Context, s step) (*Sent, error) {
	sent, err := m.signAndDeliver(ctx, s)
	if need, ok := errors.AsType[*drafts.Need](err); ok {
		return m.sendOrDraft(ctx, need, s.to, s.opts)
	}
	return sent, err
}

// signAndDeliver runs a step's action, which signs its signals and writes all of them to the outbox.
// Only then is any delivered. It returns the first, with the rest as its Others.
func (m *Murmuration) signAndDeliver(ctx context.Context, s step) (*Sent, error) {
	rotation, err := m.waitingRotation(ctx)
	if err != nil {
		return nil, err
	}
	signer, noKey := m.key(ctx)
	if noKey == nil && rotation != nil && !s.ends {
		noKey = errRotationDrafted(rotation)
	}
	sender, err := m.senderOrKeyless(ctx, signer, noKey, orZero(s.opts).IdempotencyKey)
	if err != nil {
		return nil, err
	}
	signed, err := s.action(sender)
	if err != nil {
		return nil, err
	}
	all := m.deliver(ctx, signed, s.to, s.opts)
	first := all[0]
	first.Covers = signed.Closed
	if len(all) > 1 {
		first.Others = all[1:]
	}
	// The signal is sent, so a failure here is not the call's. But it must not look as if
	// there were nothing to warn of.
	if first.Warnings, err = actions.Warnings(ctx, m.records, signed.Signals[0]); err != nil {
		first.Warnings = []string{fmt.Sprintf("the signal is on file, but looking for warnings about it failed: %v",
			err)}
	}
	first.Warnings = append(first.Warnings, signed.Warnings...)
	if rotation != nil && noKey == nil {
		warning := "the change of our key that waited for approvals does not vouch for this, so ask for it again"
		if err := m.discard(ctx, rotation); err != nil {
			warning += fmt.Sprintf("; dropping its draft failed: %v", err)
		}
		first.Warnings = append(first.Warnings, warning)
	}
	return first, nil
}

// senderOrKeyless returns a sender for a signer, unless noKey says why there is none. Under a
// rule, a clone without the key can still make drafts.
func (m *Murmuration) senderOrKeyless(
	ctx context.Context, signer sign.Signer, noKey error, idempotencyKey string,
) (*outbox.Sender, error) {
	if noKey == nil {
		return outbox.NewSender(ctx, m.records, signer, idempotencyKey)
	}
	if sender, err := outbox.NewKeyless(ctx, m.records, noKey, idempotencyKey); err == nil && sender.UnderRule() {
		sender.Foresee(signer)
		return sender, nil
	}
	return nil, noKey
}

// sender returns what signs notices, with our current key.
func (m *Murmuration) sender(ctx context.Context) (*outbox.Sender, error) {
	signer, err := m.signer(ctx)
	if err != nil {
		return nil, err
	}
	return outbox.NewSender(ctx, m.records, signer, "")
}

// deliver is the one way out for what an action has signed. One failure holds up no other signal.
// to and opts hold the transports that were asked for, and may be nil.
func (m *Murmuration) deliver(ctx context.Context, signed actions.Signed, to []Recipient, opts *SendOptions) []*Sent {
	var told []DID
	for _, s := range signed.Signals {
		told = append(told, s.To)
	}
	routesTo := func(peer DID) courier.Routes {
		return m.routes(&SendOptions{Via: askedFor(ctx, peer, told, to, orZero(opts).Via)})
	}
	var withdrew, all []*Sent
	for _, s := range signed.Withdrew {
		withdrew = append(withdrew, sentOf(m.courier.Finish(ctx, ledger.Public(s), routesTo(s.To))))
	}
	// A step with several signals, or with a key, may be a repeat, which only finishes the job.
	carry := m.courier.Send
	if len(signed.Signals) > 1 || orZero(opts).IdempotencyKey != "" {
		carry = m.courier.Finish
	}
	for _, s := range signed.Signals {
		all = append(all, sentOf(carry(ctx, ledger.Public(s), routesTo(s.To))))
	}
	if len(all) > 0 {
		all[0].Withdrew = withdrew
	}
	return all
}

func sentOf(d transport.Delivery) *Sent {
	return &Sent{Signal: d.Signal, Receipt: d.Receipt, Err: d.Err}
}

// askedFor returns the transport that the caller asked for, for one peer, or nil. told has the
// recipient of each of the step's signals, and via is what was given for the step as a whole.
func askedFor(
	ctx context.Context, peer DID, told []DID, named []Recipient, via transport.Transport,
) transport.Transport {
	inStep := func(id DID) bool { return slices.Contains(told, id) }
	if !inStep(peer) {
		return nil // it only gets a withdrawal, which the caller did not have in mind
	}
	i := slices.IndexFunc(named, func(r Recipient) bool { return r.DID == peer })
	if i >= 0 && named[i].Via != nil {
		return named[i].Via
	}
	if len(told) > 1 {
		// A transport that writes one recipient's folder is for that recipient alone.
		if owner := transport.OwnerOf(ctx, via); owner == peer {
			return via
		} else if inStep(owner) {
			return nil
		}
	}
	if i < 0 && len(named) > 0 {
		return nil
	}
	return via
}

// routes returns the ways that a signal sent with these options may take.
func (m *Murmuration) routes(opts *SendOptions) courier.Routes {
	return courier.Routes{
		Via:             orZero(opts).Via,
		Default:         m.opts.Transport,
		Inbox:           webhook.New(webhook.Options{HTTPClient: m.opts.HTTPClient, AllowPrivate: m.opts.AllowPrivate}),
		Git:             git.New(git.Options{Logger: m.opts.Logger}),
		GitHub:          m.opts.GitHub,
		NoGitHubDefault: m.opts.NoGitHubDefault,
	}
}
