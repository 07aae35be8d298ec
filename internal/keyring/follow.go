package keyring

import (
	"fmt"
	"slices"

	"github.com/murmurations-ai/flyway-go/internal/record"
)

// A Relation is how an offered history stands to the one that we follow.
type Relation int

// The relations.
const (
	// Same has nothing new.
	Same Relation = iota
	// Stale is an earlier state of ours.
	Stale
	// Extends goes on from ours.
	Extends
	// Displaces forks from ours, and the recovery key has endorsed its side.
	Displaces
	// Forks forks from ours, and nothing shows which side is right.
	Forks
	// Unrelated does not have the key that we pinned.
	Unrelated
)

// A Move is what following an offered history would mean.
type Move struct {
	Relation Relation
	// Shared is the number of the last offered entry that we already have. All after
	// it are new to us.
	Shared int
	// Doubt, if set, says why a person must confirm the move.
	Doubt string
	// Theft is whether our history's keys count as stolen, from entry Shared on.
	Theft bool
}

// alike reports whether two entries differ at most in the bytes of their signatures.
// Otherwise a thief could sign the recovery key's entry again, and so have that key
// on both sides of a fork.
func alike(a, b Entry) bool { return a.content == b.content && a.Endorser == b.Endorser }

// Compare applies the rules for following. For an identity without a history, pass
// the result of [Start].
//  1. A history that ours goes on from is stale.
//  2. One that diverges from ours is a fork, unless the recovery key that was committed
//     there endorsed an entry on its side and none on ours.
//  3. Each new entry needs an endorsement, a reason that we know, and any approvals that a
//     rule asks for.
func Compare(ours, offered *History) Move {
	var m Move
	switch {
	case len(offered.Entries) == 1 && len(ours.Entries) > 1 && ours.Since(offered.Head().Key) >= 0:
		return Move{Relation: Stale}
	case len(ours.Entries) == 1:
		// The pinned key signed the entry that brought it in, and so all before that.
		m.Shared = offered.Since(ours.Head().Key)
	case !ours.Entries[0].Key.Equal(offered.Entries[0].Key):
		m.Shared = -1
	default:
		for m.Shared+1 < min(len(ours.Entries), len(offered.Entries)) &&
			alike(ours.Entries[m.Shared+1], offered.Entries[m.Shared+1]) {
			m.Shared++
		}
	}
	if m.Shared < 0 {
		if len(ours.Entries) > 1 && len(offered.Entries) > 1 {
			return Move{Relation: Forks, Doubt: "its key history starts from another key than the one that we follow"}
		}
		return Move{Relation: Unrelated, Doubt: "no key history leads from the old key to the new one"}
	}
	var left []Entry
	if len(ours.Entries) > 1 {
		left = ours.Entries[m.Shared+1:]
	}
	taken := offered.Entries[m.Shared+1:]
	recovers := func(e Entry) bool { return e.Endorser == ByRecovery }
	committed := !offered.Entries[m.Shared].Recovery.IsZero()
	switch {
	case len(left) == 0 && offered.Head().Digest == ours.Head().Digest:
		m.Relation = Same
	case len(left) == 0:
		m.Relation = Extends
	case len(taken) == 0: // Rule 1.
		m.Relation = Stale
	case committed && slices.ContainsFunc(taken, recovers) && !slices.ContainsFunc(left, recovers): // Rule 2.
		m.Relation, m.Theft = Displaces, true
	default:
		// If the key at the fork was stolen, what it endorsed on our side was the thief's.
		m.Relation = Forks
		m.Theft = offered.Stolen(offered.Entries[m.Shared].Key)
		m.Doubt = fmt.Sprintf("its key history forks from the one that we follow at entry %d", m.Shared+1)
		if committed && !slices.ContainsFunc(taken, recovers) && slices.ContainsFunc(left, recovers) {
			m.Doubt += ", and the recovery key endorsed only ours, so the new one is probably a thief's"
		}
		return m
	}
	// Rule 3. A key that we pinned without a history may have made up the entries before its own.
	if len(ours.Entries) == 1 {
		if n := offered.UpTo(m.Shared).FirstUnapproved(ours.Head().Key); n > 0 {
			m.Doubt = Lacks(n)
			return m
		}
	}
	for _, e := range taken {
		switch {
		case e.Endorser == Nobody:
			m.Doubt = fmt.Sprintf("no earlier key endorsed entry %d of its key history", e.Sequence)
		case e.Unapproved:
			m.Doubt = Lacks(e.Sequence)
		case !slices.Contains([]string{Rotation, Stolen, Lost, Recovery, Vouch}, e.Reason):
			m.Doubt = fmt.Sprintf("entry %d of its key history has the unknown reason %s",
				e.Sequence, record.Quote(e.Reason))
		}
		if m.Doubt != "" {
			break
		}
	}
	return m
}
