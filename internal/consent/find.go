package consent

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/internal/gate"
	"github.com/murmurations-ai/flyway-go/internal/layout"
)

// This file finds agreements in a book.

// Agreement returns the one with this terms digest, or nil.
func (b *Book) Agreement(digest string) *Agreement { return b.agreements[digest] }

// Under returns the agreements with this id, in any letter case.
func (b *Book) Under(id string) []*Agreement { return b.byID[strings.ToLower(id)] }

// Named returns the agreements that a person means by a terms digest, an agreement's id
// or a proposal's id. They are tried in that order, because a peer chooses the ids.
func (b *Book) Named(name string) (found []*Agreement, byProposal bool) {
	if a := b.agreements[name]; a != nil {
		return []*Agreement{a}, false
	}
	if found = b.Under(name); len(found) > 0 {
		return found, false
	}
	return b.proposedIn[name], true
}

// Meant returns the agreement that a person means by an id, or nil. Several rounds of terms
// may have had that id, so it prefers them in the order below, and then the latest proposed.
func (b *Book) Meant(id string) *Agreement {
	// Terms that only a thief has signed are nobody's.
	found := Keep(b.Under(id), func(a *Agreement) bool {
		return a.File != nil || slices.ContainsFunc(a.participants, a.SignedBy)
	})
	if len(found) == 0 {
		return nil
	}
	for _, prefer := range []func(*Agreement) bool{
		func(a *Agreement) bool { return a.Complete() && !a.Over() },
		func(a *Agreement) bool { return a.Complete() && a.File != nil },
		(*Agreement).Stands,
		(*Agreement).UnderWay,
		func(a *Agreement) bool { return !a.Over() },
		(*Agreement).AllSigned,
	} {
		if slices.ContainsFunc(found, prefer) {
			found = Keep(found, prefer)
		}
	}
	return slices.MaxFunc(found, func(a, b *Agreement) int { return a.lastProposed().Compare(b.lastProposed()) })
}

// InvalidFiles returns the records in the agreements folder that do not verify.
func (b *Book) InvalidFiles() []gate.FileVerdict { return b.invalidFiles }

// InvalidFile returns the invalid record that lies where the file for an id belongs, or nil.
func (b *Book) InvalidFile(id string) *gate.FileVerdict {
	for i, f := range b.invalidFiles {
		if agreement.SameID(f.Path, layout.Agreement(id)) {
			return &b.invalidFiles[i]
		}
	}
	return nil
}

// CoveredBy returns the agreements between us and a peer that an exit's target covers.
func (b *Book) CoveredBy(peer did.DID, e envelope.Exit) []*Agreement {
	return Keep(b.Agreements(), func(a *Agreement) bool { return a.Ours() && a.Names(peer) && e.Covers(a.Terms) })
}

// Agreements returns all, by id.
func (b *Book) Agreements() []*Agreement { return slices.SortedFunc(maps.Values(b.agreements), byID) }

func byID(a, b *Agreement) int {
	return cmp.Or(strings.Compare(a.Terms.ID(), b.Terms.ID()), strings.Compare(a.Terms.Digest(), b.Terms.Digest()))
}

// Keep returns, in a new slice, the agreements that pass a test.
func Keep(all []*Agreement, test func(*Agreement) bool) (kept []*Agreement) {
	for _, a := range all {
		if test(a) {
			kept = append(kept, a)
		}
	}
	return kept
}

// IDs returns the agreements' ids, sorted, each once.
func IDs(all []*Agreement) (ids []string) {
	for _, a := range all {
		ids = append(ids, a.Terms.ID())
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

// Digests returns the agreements' terms digests, in their order.
func Digests(all []*Agreement) (digests []string) {
	for _, a := range all {
		digests = append(digests, a.Terms.Digest())
	}
	return digests
}
