package consent

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/gate"
	"github.com/murmurations-ai/flyway-go/internal/record"
)

// This file gathers the second of the two sets: who has ended which terms.

// An exitKey finds the exits between us and one peer by what they leave.
type exitKey struct {
	peer   did.DID
	kind   envelope.TargetType
	target string
}

func (b *Book) addExit(s *gate.Signal) {
	body, _ := s.Body.(envelope.Exit)
	keys := []exitKey{{s.Peer(), body.TargetType, body.Target}}
	switch {
	case body.TargetType == envelope.TargetPeer:
		keys[0].target = ""
	case s.Env.Withdraws() != "":
		keys[0] = exitKey{s.Peer(), inbox.TargetSignal, s.Env.Withdraws()}
	case body.AgreementID() != "":
		keys = append(keys, exitKey{s.Peer(), envelope.TargetAgreement, strings.ToLower(body.AgreementID())})
	}
	for _, key := range keys {
		b.exits[key] = append(b.exits[key], s)
	}
}

// Withdrawals returns the exits, of any standing, in which the sender of a signal takes
// it back. digest is the signal's, and is needed only if it is the peer's.
func (b *Book) Withdrawals(peer did.DID, ours bool, id, digest string) []*gate.Signal {
	var found []*gate.Signal
	for _, e := range b.exits[exitKey{peer, inbox.TargetSignal, id}] {
		if named := e.Refs.SubjectDigest; e.Ours() == ours && (ours || named == "" || named == digest) {
			found = append(found, e)
		}
	}
	return byDate(found)
}

// PeerExits returns the exits, of any standing, in which we and a peer leave each other.
func (b *Book) PeerExits(peer did.DID) []*gate.Signal {
	return byDate(slices.Clone(b.exits[exitKey{peer, envelope.TargetPeer, ""}]))
}

// byDate sorts signals, and drops repeats. Of two copies, it keeps one that is not enclosed.
func byDate(signals []*gate.Signal) []*gate.Signal {
	slices.SortFunc(signals, func(a, b *gate.Signal) int {
		return cmp.Or(gate.ByDate(a, b), before(!a.Enclosed, !b.Enclosed))
	})
	return slices.CompactFunc(signals, func(a, b *gate.Signal) bool { return gate.ByDate(a, b) == 0 })
}

// before orders true ahead of false.
func before(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

// AddEnclosed takes an ending that came inside another record, exchanged with peer. It
// counts only if its sender is a participant and it lists these terms. Only each sender's
// best is kept, since a peer may enclose any number.
func (a *Agreement) AddEnclosed(peer did.DID, e *gate.Signal) {
	if !e.Ends(a.Terms) {
		return
	}
	if a.enclosed == nil {
		a.enclosed = map[did.DID]*gate.Signal{}
	}
	if old := a.enclosed[e.From]; old == nil || compareEndings(e, old) < 0 {
		a.enclosed[e.From] = e
	}
	a.shareEnding(peer, e)
}

// compareEndings orders two endings of one party, the better first.
func compareEndings(a, b *gate.Signal) int {
	return cmp.Or(worth(a.Standing)-worth(b.Standing), before(public(a), public(b)), gate.ByDate(a, b))
}

// Endings returns, by date, each ending of any standing that would close it.
func (a *Agreement) Endings() []*gate.Signal { return byDate(slices.Concat(a.own, a.inherited)) }

// Withdrawn reports whether a withdrawal that counts has taken back a proposal of it.
func (a *Agreement) Withdrawn() bool {
	return slices.ContainsFunc(a.own, func(e *gate.Signal) bool { return e.Counts() && e.Env.Withdraws() != "" })
}

// findEndings finds what would close an agreement:
//
//   - a participant's ending that lists it, whatever the dates;
//   - the withdrawal of a proposal of it, or an answer of exit to one;
//   - an exit that closes it by date;
//   - what it inherits, by rule 2.
func (a *Agreement) findEndings() {
	if a.endingsFound {
		return
	}
	a.endingsFound = true
	for _, e := range a.book.listing[a.Terms.Digest()] {
		if a.Names(e.From) {
			a.own = append(a.own, e)
			a.shareEnding(e.Peer(), e)
		}
	}
	for _, e := range a.enclosed {
		a.own = append(a.own, e)
	}
	for _, p := range a.Proposals {
		a.own = append(a.own, a.book.Withdrawals(p.Peer(), p.Ours(), p.ID, p.Env.Digest())...)
	}
	for _, each := range a.answers {
		if each.decision == envelope.Withdraw {
			a.own = append(a.own, each.signal)
		}
	}
	for _, e := range a.exitsCovering() {
		if a.closedByDate(e) {
			a.own = append(a.own, e)
		}
	}
	a.own = byDate(a.own)
	a.inherit()
	a.ClosedBy = gate.FirstCounting(a.Endings())
}

// Rule 2. An ending runs down the line.
//
// inherit takes over each ending that lists the parent, or that the parent has
// inherited, for as long as its sender is a participant. The best of each sender's is enough.
func (a *Agreement) inherit() {
	parent := a.Parent()
	if parent == nil {
		return
	}
	parent.findEndings()
	listing := slices.DeleteFunc(slices.Clone(parent.own), func(e *gate.Signal) bool { return !e.Ends(parent.Terms) })
	best := map[did.DID]*gate.Signal{}
	for _, e := range byDate(append(listing, parent.inherited...)) {
		if old := best[e.From]; a.Names(e.From) && (old == nil || worth(e.Standing) < worth(old.Standing)) {
			best[e.From] = e
		}
	}
	for _, e := range best {
		a.inherited = append(a.inherited, e)
	}
	a.inherited = byDate(a.inherited)
}

// weighDoubts finds an ending that does not count, and so leaves the terms disputed.
//
// An inherited one does that too, or disowning an exit would revive the amendments
// that it closed. The doubt goes if its sender has signed the amendment only with other
// keys that are not stolen, which is how the owner of a stolen key takes part again.
func (a *Agreement) weighDoubts(ctx context.Context, keys gate.Keys) error {
	if a.ClosedBy != nil {
		return nil
	}
	if len(a.own) > 0 {
		a.doubtfulEnding = a.own[0]
		return nil
	}
	for _, e := range a.inherited {
		for _, key := range a.signedWith[e.From] {
			stolen, err := keys.Stolen(ctx, e.From, key)
			if err != nil {
				return err
			}
			if stolen || key.Equal(e.Key) {
				a.doubtfulEnding = e
			}
		}
	}
	return nil
}

// exitsCovering returns the exits between us and other participants whose target covers the terms.
func (a *Agreement) exitsCovering() (found []*gate.Signal) {
	if !a.Ours() {
		return nil
	}
	for _, peer := range a.Others() {
		for _, key := range []exitKey{
			{peer, envelope.TargetPeer, ""},
			{peer, envelope.TargetAgreement, strings.ToLower(a.Terms.ID())},
			{peer, envelope.TargetProject, a.Terms.ProjectID()},
			{peer, envelope.TargetSyndicate, a.Terms.SyndicateID()},
		} {
			found = append(found, a.book.exits[key]...)
		}
	}
	return found
}

// closedByDate is the rule for an exit that covers the terms without listing them, as
// older software sends. It closes what its sender had signed by then, and only signed
// dates say what that was. An exit from a peer also closes what either had offered the
// other by then: that ends their open threads, and a later accept must not revive one.
func (a *Agreement) closedByDate(e *gate.Signal) bool {
	if created, dated := a.Terms.CreatedAt(); dated && created.After(e.SentAt) {
		return false
	}
	if carriers := a.carriers[e.From]; len(carriers) > 0 && !carriers[0].SentAt.After(e.SentAt) {
		return true
	}
	offered := func(p *gate.Signal) bool { return p.Peer() == e.Peer() && !p.SentAt.After(e.SentAt) }
	body, _ := e.Body.(envelope.Exit)
	if body.TargetType == envelope.TargetPeer && slices.ContainsFunc(a.Proposals, offered) {
		return true
	}
	// We may know the sender's signature only from a list, whose dates are not signed. The
	// check of createdAt above then has to do, unless the exit lists what it closes. Whether
	// we dealt with the sender directly is decided by what we sent, not by what we received,
	// so that no later signal of a peer's can revive the terms.
	direct := slices.ContainsFunc(a.carriers[a.book.us], func(ours *gate.Signal) bool {
		return e.Ours() || ours.To == e.From
	})
	return a.listed[e.From] && !direct && e.Env.Closes() == nil
}

// SparedBy returns an exit that older software takes to close terms which are in force
// for us, because it goes by other dates. It is nil if there is none.
func (a *Agreement) SparedBy() *gate.Signal {
	if a.State != inbox.AgreementAgreed {
		return nil
	}
	return gate.FirstCounting(slices.DeleteFunc(byDate(a.exitsCovering()), func(e *gate.Signal) bool {
		signedAt, _ := record.ParseTime(a.signatures[e.From].SignedAt)
		return signedAt.After(e.SentAt)
	}))
}

// Crossed reports whether terms that everyone signed were closed by an ending that was
// sent while they were still being signed. Nobody then meant to leave an agreement in
// force, so a person may well believe that the terms, or their parent, still are.
func (a *Agreement) Crossed() bool {
	if a.State != inbox.AgreementClosed || !a.Complete() || !a.Signed() {
		return false
	}
	// A file is written while terms are in force, so without one we may never have seen that.
	if a.TookEffect() && (a.Withdrawn() || !a.hasWholeFile()) {
		return true
	}
	return !slices.ContainsFunc(a.own, func(e *gate.Signal) bool {
		signedAgain := slices.ContainsFunc(a.carriers[e.From], func(s *gate.Signal) bool {
			return s.SentAt.After(e.SentAt)
		})
		return e.Counts() && e.Kind == envelope.KindExit && (e.Ends(a.Terms) || !signedAgain)
	})
}
