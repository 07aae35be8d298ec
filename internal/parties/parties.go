// Package parties compares the participants of an amendment with those of the terms that it amends.
package parties

import (
	"fmt"
	"slices"

	"github.com/murmurations-ai/flyway-go/did"
)

// Terms are *agreement.Terms. That package imports this one.
type Terms interface {
	ID() string
	Participants() []did.DID
	Without() []did.DID
}

// Misfit says what is wrong with the participants of an amendment of the earlier terms, in
// words that follow "the list of participants". It returns "" if nothing is.
//
// The amendment has to name exactly those who are dropped, itself or through alsoWithout, and
// may add nobody if it drops anyone.
func Misfit(amendment, earlier Terms, alsoWithout ...did.DID) string {
	now, before := amendment.Participants(), earlier.Participants()
	without := slices.Concat(alsoWithout, amendment.Without())
	dropped := NotIn(now, before)
	if unnamed := NotIn(without, dropped); len(unnamed) > 0 {
		return fmt.Sprintf("must include %s, unless the amendment says that it goes on without it", unnamed[0])
	}
	if strangers := NotIn(before, without); len(strangers) > 0 {
		return fmt.Sprintf("cannot go on without %s, which is no participant of %s", strangers[0], earlier.ID())
	}
	if kept := NotIn(dropped, without); len(kept) > 0 {
		return fmt.Sprintf("still lists %s, which the amendment is to go on without", kept[0])
	}
	if added := NotIn(before, now); len(added) > 0 && len(dropped) > 0 {
		return fmt.Sprintf("adds %s and drops %s: that takes two amendments", added[0], dropped[0])
	}
	return ""
}

// NotIn returns the parties that a list lacks, in their order.
func NotIn(list, parties []did.DID) (missing []did.DID) {
	listed := make(map[did.DID]bool, len(list))
	for _, p := range list {
		listed[p] = true
	}
	for _, p := range parties {
		if !listed[p] {
			missing = append(missing, p)
		}
	}
	return missing
}
