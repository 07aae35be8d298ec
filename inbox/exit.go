package inbox

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/internal/claim"
	"github.com/murmurations-ai/flyway-go/internal/consent"
	"github.com/murmurations-ai/flyway-go/internal/gate"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/sign"
)

// Leave signs an exit to each of several present or former peers, and writes them to the
// outbox. It then sends the participants of each agreement that this closes, and of its
// amendments, an exit from that agreement. It returns the peers' signals first, in their
// order. covered has the ids of the agreements that it closed; none may mean a mistyped target.
//
// For an exit from one agreement, to may be empty. Its target is the agreement's id or,
// to close only one of several sets of terms under that id, a proposal's id or the terms digest.
//
// Repeating it signs what is missing, and returns the rest, unless our key has changed.
func (b *Box) Leave(ctx context.Context, signer sign.Signer, to []did.DID, e envelope.Exit) (signals []*Signal, covered []string, err error) {
	s, err := b.sender(ctx, signer)
	if err != nil {
		return nil, nil, err
	}
	l := &leaving{sender: s, targets: map[*consent.Agreement]string{}}
	if e.TargetType == envelope.TargetAgreement {
		err = l.leaveAgreement(ctx, to, e)
	} else {
		err = l.leavePeers(ctx, to, e)
	}
	if err != nil {
		return nil, nil, err
	}
	for _, a := range l.closed {
		for _, peer := range a.Others() {
			if err := l.tell(ctx, peer, a, peer.String(), a.Terms.Digest()); err != nil {
				return nil, nil, err
			}
		}
	}
	// One that another exit had closed is still announced, but is not this one's doing.
	closed := slices.DeleteFunc(l.closed, func(a *consent.Agreement) bool {
		return a.ClosedBy != nil && !slices.ContainsFunc(l.sent, func(sent *gate.Signal) bool { return gate.ByDate(sent, a.ClosedBy) == 0 })
	})
	return signalsOf(l.sent), agreementIDs(closed), nil
}

// Left returns the ids of the agreements that everyone signed, and that we have left.
func (b *Box) Left(ctx context.Context) ([]string, error) {
	v, err := b.view(ctx)
	if err != nil {
		return nil, err
	}
	st, err := v.story(ctx, selection{agreements: true})
	if err != nil {
		return nil, err
	}
	return agreementIDs(slices.DeleteFunc(slices.Clone(st.Agreements()), func(a *consent.Agreement) bool {
		return !a.Complete() || !slices.ContainsFunc(a.Endings(), func(e *gate.Signal) bool { return e.From == v.trust.Self().DID() && e.Counts() })
	})), nil
}

// A leaving is one call of Leave.
type leaving struct {
	*sender
	// about is told once for all the exits, since an agreement's story grows with its
	// participants, as do they.
	about *story
	// closed has the agreements that we leave, and targets what the exit from each names.
	closed  []*consent.Agreement
	targets map[*consent.Agreement]string
	// reason is that of an exit from one agreement, and audience has those who are told it.
	reason   string
	audience []did.DID
	sent     []*gate.Signal
}

func agreementIDs(all []*consent.Agreement) []string {
	ids := convert(all, func(a *consent.Agreement) string { return a.Terms.ID() })
	slices.Sort(ids)
	return slices.Compact(ids)
}

// close adds an agreement, and the amendments that rule 2 closes with it. A party that
// one of those adds would not hear of an exit from the parent.
func (l *leaving) close(a *consent.Agreement, target string) {
	if l.targets[a] != "" {
		return
	}
	l.closed, l.targets[a] = append(l.closed, a), target
	for _, amendment := range a.Amendments() {
		closedByOthers := amendment.ClosedBy != nil && (!amendment.ClosedBy.Ours() || amendment.Withdrawn())
		if amendment.Ours() && amendment.SupersededBy == nil && !closedByOthers {
			l.close(amendment, amendment.ExitTarget())
		}
	}
}

func (l *leaving) leavePeers(ctx context.Context, to []did.DID, e envelope.Exit) (err error) {
	if err := l.checkExits(ctx, to, e, func(did.DID) bool { return false }); err != nil {
		return err
	}
	var digests []string
	for _, peer := range to {
		err := l.exit(ctx, peer, e, []string{peer.String()}, func(last *gate.Signal) (*story, []string, error) {
			st, err := l.story(ctx, selection{peer: peer}, last)
			if err != nil {
				return nil, nil, err
			}
			closes := slices.DeleteFunc(st.CoveredBy(peer, e), func(a *consent.Agreement) bool { return a.Over() || !a.Signed() && !a.Complete() })
			return st, digestsOf(closes), nil
		})
		if err != nil {
			return err
		}
		digests = append(digests, l.sent[len(l.sent)-1].Env.Closes()...)
	}
	if len(digests) == 0 {
		return nil
	}
	if l.about, err = l.story(ctx, selection{ids: digests}); err != nil {
		return err
	}
	for _, digest := range digests {
		if a := l.about.Agreement(digest); a != nil {
			l.close(a, a.ExitTarget())
		}
	}
	return nil
}

func digestsOf(all []*consent.Agreement) []string {
	return convert(all, func(a *consent.Agreement) string { return a.Terms.Digest() })
}

func (l *leaving) leaveAgreement(ctx context.Context, to []did.DID, e envelope.Exit) (err error) {
	if l.about, err = l.story(ctx, selection{ids: []string{e.Target}}); err != nil {
		return err
	}
	named, target, err := l.about.leavable(e.Target)
	if err != nil {
		return err
	}
	all := named
	if len(to) > 0 {
		// Anyone can offer us other terms under the same id.
		named = slices.DeleteFunc(slices.Clone(named), func(a *consent.Agreement) bool { return !slices.ContainsFunc(to, a.Names) })
	}
	for _, a := range named {
		l.close(a, target)
	}
	l.reason, l.audience = e.Reason, slices.Concat(to, audienceOf(named, l.closed))
	withPeer := func(peer did.DID) int {
		return slices.IndexFunc(named, func(a *consent.Agreement) bool { return a.Names(peer) })
	}
	for _, peer := range to {
		if withPeer(peer) < 0 {
			return fmt.Errorf("%w: %s is not a participant of %s", ErrNotAllowed, peer, all[0].Terms.ID())
		}
	}
	if len(to) > 0 {
		if err := l.checkExits(ctx, to, e, func(peer did.DID) bool { return named[withPeer(peer)].Signed() }); err != nil {
			return err
		}
	}
	for _, peer := range to {
		if err := l.tell(ctx, peer, named[withPeer(peer)], peer.String()); err != nil {
			return err
		}
	}
	return nil
}

// audienceOf returns who may learn why we leave: the participants of the closed terms that
// we signed or, if we signed none, of those that were named. An outsider does not get in
// by offering us an amendment, or terms under the same id.
func audienceOf(named, closed []*consent.Agreement) (audience []did.DID) {
	signed := slices.DeleteFunc(slices.Clone(closed), func(a *consent.Agreement) bool { return !a.Signed() })
	if len(signed) == 0 {
		signed = named
	}
	for _, a := range signed {
		audience = append(audience, a.Others()...)
	}
	return audience
}

// leavable returns the agreements that a person means by a name, and what the exit names.
func (s *story) leavable(name string) (_ []*consent.Agreement, target string, _ error) {
	found, byProposal := s.Named(name)
	switch {
	case !byProposal || len(found) == 0:
		target = name
	case len(found) == 1:
		target = found[0].Terms.Digest()
	default:
		return nil, "", fmt.Errorf("%w: several proposals have the id %s; name the terms by their digest: %s",
			ErrNotAllowed, name, record.Choices(digestsOf(found)))
	}
	why := fmt.Errorf("%w: we take part in no agreement, and no final proposal, with the id %s", ErrNotFound, record.Quote(name))
	found = slices.DeleteFunc(slices.Clone(found), func(a *consent.Agreement) bool {
		if a.Ours() && a.SupersededBy != nil {
			why = errSuperseded(a, "leave")
		}
		return !a.Ours() || a.SupersededBy != nil
	})
	if len(found) == 0 {
		return nil, "", why
	}
	return found, target, nil
}

// errSuperseded sends a person on to the amendment, unless that has ended too.
func errSuperseded(a *consent.Agreement, verb string) error {
	next := a.SupersededBy
	if next.State == consent.Closed {
		return fmt.Errorf("%w: %s is superseded by %s, which is closed, so neither is in force", ErrNotAllowed, a.Terms.ID(), next.Terms.ID())
	}
	return fmt.Errorf("%w: %s is superseded by %s; %s that instead", ErrNotAllowed, a.Terms.ID(), next.Terms.ID(), verb)
}

// checkExits refuses a step before any of it is signed. A recipient is a present or
// former peer, unless we signed the terms that we are leaving with it.
func (l *leaving) checkExits(ctx context.Context, to []did.DID, e envelope.Exit, signedWith func(did.DID) bool) error {
	if err := checkRecipients(to); err != nil {
		return err
	}
	for _, peer := range to {
		if peer.IsZero() {
			return fmt.Errorf("an empty DID is %w", peers.ErrUnrecognized)
		}
		if known, err := l.everRecognized(ctx, peer); err != nil {
			return err
		} else if !known && !signedWith(peer) {
			return fmt.Errorf("%s is %w, and never was", peer, peers.ErrUnrecognized)
		}
		d, err := l.draft(peer, e, envelope.Refs{})
		if err == nil {
			err = l.validate(d)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (v view) everRecognized(ctx context.Context, peer did.DID) (bool, error) {
	if v.trust.Lists(peer) {
		return true, nil
	}
	former, err := v.trust.Former(ctx, peer)
	return len(former) > 0, err
}

// tell sends a participant our exit from an agreement, unless this call has. Among three
// or more, an exit from the peer is not enough, since the peer may not pass that on.
func (l *leaving) tell(ctx context.Context, peer did.DID, a *consent.Agreement, keyParts ...string) error {
	if slices.ContainsFunc(l.sent, func(sent *gate.Signal) bool {
		body, _ := sent.Body.(envelope.Exit)
		return sent.To == peer && slices.Contains(sent.Env.Closes(), a.Terms.Digest()) && (!a.AmongMany() || body.AgreementID() != "")
	}) {
		return nil
	}
	// Anyone can name strangers in a proposal. They need our exit only if we signed.
	if known, err := l.everRecognized(ctx, peer); err != nil || !known && !a.Signed() {
		return err
	}
	e := envelope.Exit{TargetType: envelope.TargetAgreement, Target: a.Terms.ID()}
	if slices.Contains(l.audience, peer) {
		e.Reason = l.reason
	}
	e.Reason, e.Target = e.SignedFor(peer).Reason, l.targets[a]
	closes := slices.DeleteFunc(slices.Clone(l.closed), func(other *consent.Agreement) bool { return l.targets[other] != e.Target || !other.Names(peer) })
	return l.exit(ctx, peer, e, keyParts, func(*gate.Signal) (*story, []string, error) { return l.about, digestsOf(closes), nil })
}

// exit signs one exit. closing returns the records that bear on it, and the terms
// digests that it lists. It is given our latest exit to the peer, which may be nil.
func (l *leaving) exit(ctx context.Context, to did.DID, e envelope.Exit, keyParts []string, closing func(last *gate.Signal) (*story, []string, error)) error {
	if len(l.sent) > 0 {
		l.keyNext(keyParts...)
	}
	repeats := func(earlier *gate.Signal) bool {
		before, isExit := earlier.Body.(envelope.Exit)
		return isExit && earlier.Ours() && earlier.To == to && before == e.SignedFor(to) && earlier.Env.Withdraws() == ""
	}
	signal, err := l.send(ctx, request{
		claims: []string{layout.ExitClaim(to)}, repeats: repeats,
		decide: func(held []claim.Claim) (decision, error) {
			st, closes, err := closing(held[0].Sent())
			if err != nil {
				return decision{}, err
			}
			d, err := l.draft(to, e, envelope.Refs{})
			if err != nil {
				return decision{}, err
			}
			return l.decideExit(st, d, closes, held[0].Sent(), repeats), nil
		},
	})
	l.sent = append(l.sent, signal)
	return err
}

// decideExit finishes the draft of an exit, or finds an earlier one that serves. last,
// which may be nil or newer than the story, is our latest exit to the peer.
func (s *sender) decideExit(st *story, d envelope.Draft, closes []string, last *gate.Signal, repeats func(*gate.Signal) bool) decision {
	// Older readers close by date, so the exit must come after all that it ends.
	e, _ := d.Body.(envelope.Exit)
	after := convert(st.CoveredBy(d.To, e), (*consent.Agreement).LastSigned)
	if e.TargetType == envelope.TargetPeer {
		after = append(after, st.Unsettled(d.To)...)
	}
	after = slices.DeleteFunc(after, time.Time.IsZero)

	// The same exit serves if it ends all that a new one would.
	var needed envelope.Draft
	s.keepAfter(&needed, after...)
	exits := st.Exits()
	if last.Counts() {
		exits = append(exits, last)
	}
	for _, earlier := range slices.Backward(exits) {
		if !earlier.Ours() || earlier.To != d.To {
			continue
		}
		listed := earlier.Env.Closes()
		if repeats(earlier) && earlier.Standing == sign.Current && !earlier.SentAt.Before(needed.SentAt) &&
			!slices.ContainsFunc(closes, func(digest string) bool { return !slices.Contains(listed, digest) }) {
			return decision{earlier: earlier}
		}
		after = append(after, earlier.SentAt)
	}
	s.keepAfter(&d, after...)
	return decision{draft: d.Closing(closes)}
}
