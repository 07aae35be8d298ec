package flyway

import (
	"context"
	"errors"
	"slices"

	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/actions"
	"github.com/murmurations-ai/flyway-go/internal/ledger"
	"github.com/murmurations-ai/flyway-go/internal/outbox"
	"github.com/murmurations-ai/flyway-go/internal/receipt"
	"github.com/murmurations-ai/flyway-go/internal/rules"
	"github.com/murmurations-ai/flyway-go/transport"
)

// This file has the methods that sign and send a signal. If we name our people, those that would
// bind us or end terms return a [*DraftError] instead, until enough have approved.

// Tension raises a tension with a recognized peer.
func (m *Murmuration) Tension(ctx context.Context, to DID, t Tension, opts *SendOptions) (*Sent, error) {
	return m.send(ctx, step{opts: opts, action: func(s *outbox.Sender) (actions.Signed, error) {
		return actions.Tension(ctx, s, to, t)
	}})
}

// FollowUp answers a peer's response to our tension with another tension, in the same thread.
func (m *Murmuration) FollowUp(ctx context.Context, response *Signal, t Tension, opts *SendOptions) (*Sent, error) {
	return m.send(ctx, step{opts: opts, action: func(s *outbox.Sender) (actions.Signed, error) {
		return actions.FollowUp(ctx, s, ledger.Gated(response), t)
	}})
}

// Respond answers a peer's tension or proposal, which it verifies again. Accepting a final
// agreement co-signs it. An objection to final terms among three or more is shared with all
// the participants, by the next [Murmuration.Sync]. Accepting what is withdrawn or closed is [inbox.ErrNotAllowed].
//
// A subject gets one answer, also when replicas race: the others get an error
// that matches [inbox.ErrAnswered]. If this call repeats that answer, and it is
// still undelivered, this call delivers it.
func (m *Murmuration) Respond(ctx context.Context, subject *Signal, r Response, opts *SendOptions) (*Sent, error) {
	ends := r.Decision == Withdraw
	sent, err := m.send(ctx, step{opts: opts, ends: ends, action: func(s *outbox.Sender) (actions.Signed, error) {
		return actions.Respond(ctx, s, ledger.Gated(subject), r, orZero(opts).Force)
	}})
	if earlier, ok := errors.AsType[*inbox.AnsweredError](err); ok && earlier.Unfinished {
		last, readErr := m.courier.Receipt(ctx, earlier.Response)
		if readErr != nil {
			return nil, errors.Join(err, readErr)
		}
		if receipt.Pending(last) {
			m.courier.Send(ctx, earlier.Response, m.routes(opts))
		}
	}
	return sent, err
}

// Propose sends a proposal to a recognized peer. Every earlier stage, and the tension that
// they grew from, is verified first. A final agreement is co-signed, unless its id is taken:
// that is [inbox.ErrAgreementExists].
func (m *Murmuration) Propose(ctx context.Context, to DID, p Proposal, opts *SendOptions) (*Sent, error) {
	return m.PromoteToAll(ctx, []Recipient{{DID: to}}, nil, p, opts)
}

// Promote is Propose for a proposal that grows from a tension, ours or the peer's.
func (m *Murmuration) Promote(ctx context.Context, tension *Signal, p Proposal, opts *SendOptions) (*Sent, error) {
	if tension == nil {
		tension = &Signal{} // which is refused, where nil would mean that there is no tension
	}
	return m.PromoteToAll(ctx, []Recipient{{DID: tension.Peer()}}, tension, p, opts)
}

// ProposeToAll sends one proposal to several recognized peers, as a round. Terms are
// dated once, so that everyone signs the same; participants that are left out are
// named in [Sent].Warnings, and can be asked later with the same terms. The first
// peer's signal is returned, with the rest in [Sent].Others. p.PreviousStageID may name
// the earlier stage's copy to any of the peers.
//
// A failed delivery holds up no other, and repeating the call finishes the round.
func (m *Murmuration) ProposeToAll(ctx context.Context, to []Recipient, p Proposal, opts *SendOptions) (*Sent, error) {
	return m.PromoteToAll(ctx, to, nil, p, opts)
}

// PromoteToAll is ProposeToAll for a proposal that grows from a tension with one of the peers.
func (m *Murmuration) PromoteToAll(
	ctx context.Context, to []Recipient, tension *Signal, p Proposal, opts *SendOptions,
) (*Sent, error) {
	// Repeating a call for final terms finds their round by their id. Any other round
	// is found by the copies that have not arrived.
	if len(to) > 1 && p.Round == "" && envelope.FinalTerms(p) == nil {
		var err error
		if p.Round, err = m.unfinishedRound(ctx, didsOf(to), p); err != nil {
			return nil, err
		}
	}
	return m.send(ctx, step{to: to, opts: opts, action: func(s *outbox.Sender) (actions.Signed, error) {
		return actions.Propose(ctx, s, didsOf(to), ledger.Gated(tension), p)
	}})
}

// unfinishedRound returns the id of a round of this proposal that has yet to reach one of the peers, or "".
func (m *Murmuration) unfinishedRound(ctx context.Context, to []DID, p Proposal) (string, error) {
	for d, err := range m.Undelivered(ctx) {
		if err != nil {
			return "", err
		}
		if d.Signal == nil || d.Receipt.Transport == transport.NoneName || !slices.Contains(to, d.Signal.To()) {
			continue
		}
		earlier, _ := d.Signal.Body().(Proposal)
		if earlier.Round != "" && rules.SameProposal(ledger.Gated(d.Signal), p) {
			return earlier.Round, nil
		}
	}
	return "", nil
}

// Withdraw takes back our tension or proposal with this id, from every peer that got it.
// The id of the peer's response to it does as well. Repeating it returns the first withdrawals.
//
// It also concedes a dispute, and closes final terms even if an accept is on its way;
// [Sent].Covers names them if all had signed. An amendment that has replaced an agreement
// can only be amended or left. to only says how to reach some of the peers; reason may be empty.
func (m *Murmuration) Withdraw(
	ctx context.Context, id, reason string, to []Recipient, opts *SendOptions,
) (*Sent, error) {
	return m.send(ctx, step{to: to, opts: opts, ends: true, action: func(s *outbox.Sender) (actions.Signed, error) {
		return actions.Withdraw(ctx, s, id, reason)
	}})
}

// Exit leaves a present or former peer, or a project, syndicate or agreement shared with it.
// That closes the agreements in [Sent].Covers; if there are none, the target may be mistyped.
// Their other participants are told too, in [Sent].Others, each by its own route. The peer
// stays recognized.
//
// The target of an exit from an agreement is its id or, to close only one of several sets of
// terms under that id, a proposal's id or the terms digest.
func (m *Murmuration) Exit(ctx context.Context, to DID, e Exit, opts *SendOptions) (*Sent, error) {
	return m.Leave(ctx, []Recipient{{DID: to}}, e, opts)
}

// Leave is Exit for several peers. An exit from one agreement goes to all its participants,
// so to may then be empty. Repeating it signs what is missing, and returns the rest, unless
// our key has changed.
func (m *Murmuration) Leave(ctx context.Context, to []Recipient, e Exit, opts *SendOptions) (*Sent, error) {
	return m.send(ctx, step{to: to, opts: opts, ends: true, action: func(s *outbox.Sender) (actions.Signed, error) {
		return actions.Leave(ctx, s, didsOf(to), e)
	}})
}

// WouldClose returns the agreements, and the offers of terms, that [Murmuration.Leave] would
// close for all their participants. Their terms say what notice they ask for. It signs and
// stores nothing, and needs no key.
func (m *Murmuration) WouldClose(ctx context.Context, to []Recipient, e Exit) ([]inbox.Agreement, error) {
	return actions.WouldClose(ctx, m.forRun(true).records, m.givenSigner(ctx), didsOf(to), e)
}
