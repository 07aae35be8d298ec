package inbox

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/internal/claim"
	"github.com/murmurations-ai/flyway-go/internal/gate"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/internal/thread"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/sign"
)

// Exit signs an exit to a present or former peer, and writes it to the outbox.
// covered has the ids of the agreements that it closes; none may mean a mistyped
// target. Repeating an exit returns the first, unless there is more to close or
// our key has changed.
//
// Deprecated: it tells that one peer, and leaves an agreement's other participants
// believing it in force. Use [Box.Leave].
func (b *Box) Exit(ctx context.Context, signer sign.Signer, to did.DID, e envelope.Exit) (signal *Signal, covered []string, err error) {
	s, err := b.sender(ctx, signer)
	if err == nil {
		err = s.checkExit(ctx, to, e)
	}
	if err != nil {
		return nil, nil, err
	}
	exit, closed, err := s.exit(ctx, to, e, nil)
	return signalOf(exit), dealIDs(closed), err
}

// Leave is Exit for each of several peers, followed by an exit from each agreement
// that those close to its other participants. It returns the peers' signals first,
// in their order. For an exit from one agreement, to may be empty.
//
// If it is cut short, repeating it signs what is missing.
func (b *Box) Leave(ctx context.Context, signer sign.Signer, to []did.DID, e envelope.Exit) (signals []*Signal, covered []string, err error) {
	s, err := b.sender(ctx, signer)
	if err != nil {
		return nil, nil, err
	}
	var closed []*thread.Deal
	if e.TargetType == envelope.TargetAgreement {
		if closed, err = s.leavable(ctx, e.Target, to); err != nil {
			return nil, nil, err
		}
	}
	if len(to) > 0 || closed == nil {
		if err := checkRecipients(to); err != nil {
			return nil, nil, err
		}
	}
	for _, peer := range to {
		if err := s.checkExit(ctx, peer, e); err != nil {
			return nil, nil, err
		}
	}

	var all []*gate.Signal
	told := func(peer did.DID, d *thread.Deal) bool {
		return slices.ContainsFunc(all, func(sent *gate.Signal) bool {
			return sent.To == peer && slices.Contains(sent.Env.Closes(), d.Terms.Digest())
		})
	}
	for i, peer := range to {
		if i > 0 {
			s.keyNext(peer.String())
		}
		exit, deals, err := s.exit(ctx, peer, e, closed)
		if err != nil {
			return nil, nil, err
		}
		all, closed = append(all, exit), withDeals(closed, deals)
	}
	for _, d := range closed {
		notice := envelope.Exit{TargetType: envelope.TargetAgreement, Target: d.Terms.ID()}
		if e.TargetType != envelope.TargetPeer {
			notice.Reason = e.Reason // why we leave one peer is not for the others
		}
		for _, peer := range s.others(d.Terms) {
			if told(peer, d) {
				continue
			}
			if len(all) > 0 {
				s.keyNext(peer.String(), d.Terms.Digest())
			}
			exit, _, err := s.exit(ctx, peer, notice, closed)
			if err != nil {
				return nil, nil, err
			}
			all = append(all, exit)
		}
	}
	// One that another exit had closed is still announced, but is not this one's doing.
	closed = slices.DeleteFunc(closed, func(d *thread.Deal) bool {
		return d.ClosedBy != nil && !slices.ContainsFunc(all, func(sent *gate.Signal) bool { return sent.Path() == d.ClosedBy.Path() })
	})
	return signalsOf(all), dealIDs(closed), nil
}

func withDeals(all, more []*thread.Deal) []*thread.Deal {
	for _, d := range more {
		if !hasDeal(all, d) {
			all = append(all, d)
		}
	}
	return all
}

func hasDeal(all []*thread.Deal, d *thread.Deal) bool {
	return slices.ContainsFunc(all, func(other *thread.Deal) bool { return other.Terms.Digest() == d.Terms.Digest() })
}

func dealIDs(deals []*thread.Deal) []string {
	var ids []string
	for _, d := range deals {
		ids = append(ids, d.Terms.ID())
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

// checkExit lets us leave a peer even when its recognition is damaged or withdrawn.
func (s *sender) checkExit(ctx context.Context, to did.DID, e envelope.Exit) error {
	if to.IsZero() {
		return fmt.Errorf("an empty DID is %w", peers.ErrUnrecognized)
	}
	if !s.trust.Lists(to) {
		if former, err := s.trust.Former(ctx, to); err != nil {
			return err
		} else if len(former) == 0 {
			return fmt.Errorf("%s is %w, and never was", to, peers.ErrUnrecognized)
		}
	}
	d, err := s.draft(to, e, envelope.Refs{})
	if err != nil {
		return err
	}
	return s.validate(d)
}

// storyOfAgreement is told once for all the exits of a step, since an agreement's
// story grows with its participants, as do they.
func (s *sender) storyOfAgreement(ctx context.Context, id string) (_ *story, err error) {
	if s.leaving.id != id || s.leaving.story == nil {
		s.leaving.id = id
		s.leaving.story, err = s.story(ctx, selection{ids: []string{id}})
	}
	return s.leaving.story, err
}

// leavable returns what an exit from the agreement with this id closes, or has
// closed. That includes an amendment under way, or our signature on it would bind us again.
func (s *sender) leavable(ctx context.Context, id string, named []did.DID) ([]*thread.Deal, error) {
	st, err := s.storyOfAgreement(ctx, id)
	if err != nil {
		return nil, err
	}
	var deals []*thread.Deal
	why := fmt.Errorf("%w: we take part in no agreement with the id %s", ErrNotFound, record.Quote(id))
	for _, d := range st.DealsUnder(id) {
		switch {
		case d.Terms.Require(s.gate.Us) != nil:
		case d.State == thread.Superseded:
			why = fmt.Errorf("%w: %s is superseded by %s; leave that instead", ErrNotAllowed, id, d.SupersededBy.Terms.ID())
		default:
			deals = append(deals, d)
		}
	}
	if deals == nil {
		return nil, why
	}
	for _, peer := range named {
		if !slices.ContainsFunc(deals, func(d *thread.Deal) bool { return d.Terms.Require(peer) == nil }) {
			return nil, fmt.Errorf("%w: %s is not a participant of %s", ErrNotAllowed, peer, id)
		}
	}
	for _, d := range slices.Clone(deals) {
		for _, amendment := range st.Amendments(d.Terms.Digest()) {
			leftAlready := amendment.State == thread.Closed && amendment.ClosedBy.Ours() && amendment.ClosedBy.Env.Withdraws() == ""
			if _, signed := amendment.SignedAt(s.gate.Us); signed && (amendment.Live() || leftAlready) {
				deals = append(deals, amendment)
			}
		}
	}
	return deals, nil
}

// exit signs one exit, and returns it with the deals that it closes. leaving has
// those that this step has closed already, by its exits to other peers.
func (s *sender) exit(ctx context.Context, to did.DID, e envelope.Exit, leaving []*thread.Deal) (_ *gate.Signal, closed []*thread.Deal, _ error) {
	repeats := func(earlier *gate.Signal) bool {
		before, isExit := earlier.Body.(envelope.Exit)
		return isExit && earlier.Ours() && earlier.To == to && before == e.SignedFor(to) && earlier.Env.Withdraws() == ""
	}
	var st *story
	load := func(last *gate.Signal) (err error) {
		if e.TargetType == envelope.TargetAgreement {
			st, err = s.storyOfAgreement(ctx, e.Target)
		} else {
			st, err = s.story(ctx, selection{peer: to}, last)
		}
		return err
	}
	signal, err := s.send(ctx, request{
		claims: []string{layout.ExitClaim(to)}, repeats: repeats,
		decide: func(held []claim.Claim) (decision, error) {
			if err := load(held[0].Sent()); err != nil {
				return decision{}, err
			}
			return s.decideExit(st, to, e, leaving, held[0].Sent(), repeats)
		},
	})
	if err == nil && st == nil {
		err = load(nil)
	}
	if err != nil {
		return nil, nil, err
	}
	for _, digest := range signal.Env.Closes() {
		if d := st.Deal(digest); d != nil {
			closed = append(closed, d)
		}
	}
	return signal, closed, nil
}

// decideExit drafts an exit, or finds one that serves. last, which may be nil or
// newer than the story, is our latest exit to the peer.
func (s *sender) decideExit(st *story, to did.DID, e envelope.Exit, leaving []*thread.Deal, last *gate.Signal, repeats func(*gate.Signal) bool) (decision, error) {
	// Older readers close by date, so the exit must come after all that it ends.
	var closes []string
	var after []time.Time
	for _, d := range st.Deals() {
		if d.Terms.Require(s.gate.Us, to) != nil || !e.Covers(d.Terms) {
			continue
		}
		signedAt, signed := d.SignedAt(s.gate.Us)
		if hasDeal(leaving, d) || d.Live() && (signed || d.Complete() || e.TargetType == envelope.TargetAgreement) {
			closes = append(closes, d.Terms.Digest())
		}
		after = append(after, signedAt)
	}
	if e.TargetType == envelope.TargetPeer {
		after = append(after, st.Unsettled(to)...)
	}
	d, err := s.draft(to, e, envelope.Refs{})
	if err != nil {
		return decision{}, err
	}

	// The same exit serves if it ends all that a new one would.
	var needed envelope.Draft
	s.keepAfter(&needed, after...)
	exits := st.Exits()
	if last.Counts() {
		exits = append(exits, last)
	}
	for _, earlier := range slices.Backward(exits) {
		if !earlier.Ours() || earlier.To != to {
			continue
		}
		listed := earlier.Env.Closes()
		if repeats(earlier) && earlier.Standing == sign.Current && !earlier.SentAt.Before(needed.SentAt) &&
			!slices.ContainsFunc(closes, func(digest string) bool { return !slices.Contains(listed, digest) }) {
			return decision{earlier: earlier}, nil
		}
		after = append(after, earlier.SentAt)
	}
	s.keepAfter(&d, after...)
	return decision{draft: d.Closing(closes)}, nil
}
