package actions

import (
	"context"
	"fmt"
	"slices"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/consent"
	"github.com/murmurations-ai/flyway-go/internal/gate"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/ledger"
	"github.com/murmurations-ai/flyway-go/internal/outbox"
	"github.com/murmurations-ai/flyway-go/internal/records"
	"github.com/murmurations-ai/flyway-go/internal/rules"
	"github.com/murmurations-ai/flyway-go/internal/thread"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/sign"
)

// Leave signs an exit to each of some present or former peers. It then signs an exit from
// each agreement that this closes, to each of its other participants. The signals to the
// named peers come first, in their order. For an exit from one agreement, to may be empty.
//
// Repeating it signs what is missing, and returns the rest, unless our key has changed.
func Leave(ctx context.Context, s *outbox.Sender, to []did.DID, e envelope.Exit) (Signed, error) {
	l := &leaver{Sender: s, named: to, asked: e}
	begin := l.leavePeers
	if e.TargetType == envelope.TargetAgreement {
		begin = l.leaveAgreement
	}
	if err := begin(ctx, to, e); err != nil {
		return Signed{}, err
	}
	for _, a := range l.plan.Closed {
		for _, peer := range a.Others() {
			if err := l.tell(ctx, peer, a, peer.String(), a.Terms.Digest()); err != nil {
				return Signed{}, err
			}
		}
	}
	return Signed{Signals: l.sent, Closed: l.plan.ClosedBy(l.sent)}, nil
}

// WouldClose returns the agreements that [Leave] would close. It refuses what Leave would,
// and needs no key. signer, which may be nil, is asked only for its limit.
func WouldClose(
	ctx context.Context, r *records.Records, signer sign.Signer, to []did.DID, e envelope.Exit,
) ([]inbox.Agreement, error) {
	v, err := r.Current(ctx)
	if err != nil {
		return nil, err
	}
	l := &leaver{Sender: &outbox.Sender{View: v}}
	l.Foresee(signer)
	if e.TargetType == envelope.TargetAgreement {
		err = l.planFromAgreement(ctx, to, e)
	} else {
		err = l.foreseeFromPeers(ctx, to, e)
	}
	if err != nil {
		return nil, err
	}
	exits, err := l.foreseeExits()
	if err == nil {
		err = l.CheckFit(ctx, exits...)
	}
	if err != nil {
		return nil, err
	}
	closed := []inbox.Agreement{}
	for _, a := range l.plan.Closed {
		if a.ClosedBy == nil {
			closed = append(closed, ledger.Describe(l.graph, a))
		}
	}
	return closed, nil
}

// A leaver is one call of Leave.
type leaver struct {
	*outbox.Sender
	// named and asked are the peers and the exit as the caller gave them.
	named    []did.DID
	asked    envelope.Exit
	approved bool

	plan *rules.Leaving
	// graph has the agreements that we leave. It is read once for all the exits: both its
	// size and their number grow with the participants.
	graph *thread.Graph
	sent  []*gate.Signal
	// foreseen has the drafts of the exits that foreseeFromPeers has not signed.
	foreseen []envelope.Draft
}

// leavePeers signs the exits from the peers, or from a project or syndicate shared with
// them, and plans our leaving of the agreements that those close.
func (l *leaver) leavePeers(ctx context.Context, to []did.DID, e envelope.Exit) (err error) {
	if err := l.checkExits(ctx, to, e, func(did.DID) bool { return false }); err != nil {
		return err
	}
	var closed []string
	for _, peer := range to {
		read := func(last *gate.Signal) (*thread.Graph, []string, error) { return l.readWith(ctx, peer, e, last) }
		exit, err := l.exit(ctx, peer, e, []string{peer.String()}, read)
		if err != nil {
			return err
		}
		closed = append(closed, exit.Env.Closes()...)
	}
	return l.planFromTerms(ctx, closed)
}

// foreseeFromPeers is leavePeers without the signing.
func (l *leaver) foreseeFromPeers(ctx context.Context, to []did.DID, e envelope.Exit) error {
	if err := l.checkExits(ctx, to, e, func(did.DID) bool { return false }); err != nil {
		return err
	}
	var closed []string
	for _, peer := range to {
		_, digests, err := l.readWith(ctx, peer, e, nil)
		if err != nil {
			return err
		}
		d, err := l.Draft(peer, e, envelope.Refs{})
		if err != nil {
			return err
		}
		closed, l.foreseen = append(closed, digests...), append(l.foreseen, d.Closing(digests))
	}
	return l.planFromTerms(ctx, closed)
}

// foreseeExits drafts each exit that the plan may take, unless the signer takes anything.
func (l *leaver) foreseeExits() ([]envelope.Draft, error) {
	if !l.MayNotFit() {
		return nil, nil
	}
	all := l.foreseen
	for _, a := range l.plan.Closed {
		for _, peer := range a.Others() {
			e, closes := l.plan.ExitTo(peer, a)
			d, err := l.Draft(peer, e, envelope.Refs{})
			if err != nil {
				return nil, err
			}
			all = append(all, d.Closing(closes))
		}
	}
	return all, nil
}

// readWith returns all that we have with a peer, and the digests of the terms that an exit
// to it closes. last is our latest exit to the peer, which may be nil.
func (l *leaver) readWith(
	ctx context.Context, peer did.DID, e envelope.Exit, last *gate.Signal,
) (*thread.Graph, []string, error) {
	g, err := ledger.Read(ctx, l.View, ledger.Selection{Peer: peer}, last)
	if err != nil {
		return nil, nil, err
	}
	return g, rules.ClosedByLeaving(g, peer, e), rules.CheckTarget(g, peer, e)
}

// planFromTerms plans our leaving of the terms with these digests.
func (l *leaver) planFromTerms(ctx context.Context, closed []string) (err error) {
	if len(closed) > 0 {
		if l.graph, err = ledger.Read(ctx, l.View, ledger.Selection{IDs: closed}); err != nil {
			return err
		}
	}
	l.plan = rules.LeaveTerms(l.graph, closed)
	return nil
}

// planFromAgreement plans our leaving of one agreement.
func (l *leaver) planFromAgreement(ctx context.Context, to []did.DID, e envelope.Exit) (err error) {
	if l.graph, err = ledger.Read(ctx, l.View, ledger.Named(e.Target)); err != nil {
		return err
	}
	l.plan, err = rules.LeaveAgreement(l.graph, to, e)
	if err != nil || len(to) == 0 {
		return err
	}
	return l.checkExits(ctx, to, e, func(peer did.DID) bool { return l.plan.With(peer).Signed() })
}

// leaveAgreement plans our leaving of one agreement, and signs the exits to the peers that were named.
func (l *leaver) leaveAgreement(ctx context.Context, to []did.DID, e envelope.Exit) error {
	if err := l.planFromAgreement(ctx, to, e); err != nil {
		return err
	}
	for _, peer := range to {
		if err := l.tell(ctx, peer, l.plan.With(peer), peer.String()); err != nil {
			return err
		}
	}
	return nil
}

// checkExits refuses a step before any of it is signed. A recipient must be a present or
// former peer, unless we signed the terms that we are leaving with it.
func (l *leaver) checkExits(ctx context.Context, to []did.DID, e envelope.Exit, signedWith func(did.DID) bool) error {
	if err := rules.CheckRecipients(to); err != nil {
		return err
	}
	for _, peer := range to {
		if peer.IsZero() {
			return fmt.Errorf("an empty DID is %w", peers.ErrUnrecognized)
		}
		if known, err := everRecognized(ctx, l.Trust, peer); err != nil {
			return err
		} else if !known && !signedWith(peer) {
			return fmt.Errorf("%s is %w, and never was", peer, peers.ErrUnrecognized)
		}
		d, err := l.Draft(peer, e, envelope.Refs{})
		if err != nil {
			return err
		}
		if err := l.Validate(d); err != nil {
			return err
		}
	}
	return nil
}

func everRecognized(ctx context.Context, trust *peers.Trust, peer did.DID) (bool, error) {
	if trust.Lists(peer) {
		return true, nil
	}
	former, err := trust.Former(ctx, peer)
	return len(former) > 0, err
}

// tell signs our exit from an agreement to one participant, unless this call has told it already.
func (l *leaver) tell(ctx context.Context, peer did.DID, a *consent.Agreement, keyParts ...string) error {
	if slices.ContainsFunc(l.sent, func(exit *gate.Signal) bool { return rules.Tells(exit, peer, a) }) {
		return nil
	}
	// Anyone can name strangers in a proposal. They need our exit only if we signed.
	if known, err := everRecognized(ctx, l.Trust, peer); err != nil || !known && !a.Signed() {
		return err
	}
	e, closes := l.plan.ExitTo(peer, a)
	_, err := l.exit(ctx, peer, e, keyParts, func(*gate.Signal) (*thread.Graph, []string, error) {
		return l.graph, closes, nil
	})
	return err
}

// exit signs one exit. keyParts set its idempotency key apart from the others' of this call.
//
// read returns the records that bear on the exit, and the digests that it is to list. It is
// given our latest exit to the peer, which may be nil.
func (l *leaver) exit(
	ctx context.Context, to did.DID, e envelope.Exit, keyParts []string,
	read func(last *gate.Signal) (*thread.Graph, []string, error),
) (*gate.Signal, error) {
	if len(l.sent) > 0 {
		l.KeyNext(keyParts...)
	}
	signal, err := l.Send(ctx, outbox.Request{
		Claims:  []string{layout.ExitClaim(to)},
		Repeats: func(earlier *gate.Signal) bool { return rules.SameExit(earlier, to, e) },
		Decide: func(claims []outbox.Claim) (outbox.Decision, error) {
			last := claims[0].Sent()
			g, closes, err := read(last)
			if err != nil {
				return outbox.Decision{}, err
			}
			d, err := l.Draft(to, e, envelope.Refs{})
			if err != nil {
				return outbox.Decision{}, err
			}
			d, earlier := rules.FinishExit(g, d, closes, last)
			if earlier == nil {
				err = l.approve(ctx)
			}
			return outbox.Decision{Draft: d, Earlier: earlier}, err
		},
	})
	l.sent = append(l.sent, signal)
	return signal, err
}
