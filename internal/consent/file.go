package consent

import (
	"slices"

	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/gate"
	"github.com/murmurations-ai/flyway-go/internal/layout"
)

// This file says when an agreement's file is written, and with which signatures.

// mayAssemble reports whether we may make the first list that has everyone. For terms
// that are over, that list would supersede their parent after the fact.
func (a *Agreement) mayAssemble() bool { return a.AllSigned() && a.State == inbox.AgreementIncomplete }

// EndedIncomplete reports whether the terms are over, and were never complete.
func (a *Agreement) EndedIncomplete() bool { return a.Over() && !a.Complete() }

// TooLateForFile reports whether the terms ended before their file was due. Terms that
// were withdrawn get none, so that their id is free for the next round.
func (a *Agreement) TooLateForFile() bool {
	withdrawnInTime := a.State == inbox.AgreementClosed && a.Withdrawn() && a.File == nil && a.list == nil
	return a.EndedIncomplete() || withdrawnInTime
}

// AwaitsConclusion reports whether all have signed, the file is not written or not passed
// on, and concluding the id would change that.
func (a *Agreement) AwaitsConclusion() bool {
	if !a.Ours() || a.State != inbox.AgreementAgreed && !a.mayAssemble() {
		return false
	}
	if _, owed := a.Conclusions(); a.hasWholeFile() && len(owed) == 0 {
		return false
	}
	// Concluding goes by id, so of several terms under one it reaches only those that are meant.
	id := a.Terms.ID()
	return a.book.IDTakenBy(a.Terms) == nil && a.book.InvalidFile(id) == nil && a.book.Meant(id) == a
}

func (a *Agreement) hasWholeFile() bool { return a.File != nil && a.File.ListsEveryone() }

// IDTakenBy returns the other agreement whose file keeps these terms from having one, or
// nil. A file that lacks a signature binds nobody, and gives way.
func (b *Book) IDTakenBy(terms *agreement.Terms) *Agreement {
	for _, other := range b.Under(terms.ID()) {
		if other.File == nil || other.Terms.Digest() == terms.Digest() {
			continue
		}
		// A file whose name differs in letter case would stay beside the new one.
		if Full(other.File) || other.Path != layout.Agreement(terms.ID()) {
			return other
		}
	}
	return nil
}

// Full reports whether a file has an entry for every participant, checked or not.
func Full(f *gate.File) bool { return len(f.Signatures) == len(f.Terms.Participants()) }

// Conclusions returns those that we have sent, and our accepted proposals whose
// recipients are still owed one.
func (a *Agreement) Conclusions() (sent, owed []*gate.Signal) {
	if !a.AmongMany() {
		return nil, nil
	}
	told := map[did.DID]bool{}
	for _, p := range a.Proposals {
		if p.Ours() && p.Standing.Valid() && p.Env.Concludes() && !told[p.To] {
			sent = append(sent, p)
			told[p.To] = true
		}
	}
	for _, p := range a.Proposals {
		if accept, _ := a.Accept(p); p.Ours() && p.Counts() && accept != nil && !told[p.To] {
			owed = append(owed, p)
			told[p.To] = true
		}
	}
	return sent, owed
}

// FirstList returns the terms and signatures of the first signing that our own signals show: those
// of the earliest accept or, among three or more, of our earliest conclusion. It may find none.
func (a *Agreement) FirstList() (*agreement.Terms, []agreement.Signature) {
	if accept, _ := a.Accept(nil); accept != nil && !a.AmongMany() {
		return a.List(nil)
	}
	sent, _ := a.Conclusions()
	if len(sent) == 0 {
		return a.Terms, nil
	}
	signatures, _ := sent[0].Env.Signatures()
	return sent[0].Terms(), signatures
}

// Earlier reports whether one list of everyone's signatures is dated before another.
func Earlier(list, other []agreement.Signature) bool {
	byDate := func(l []agreement.Signature) []agreement.Signature {
		return slices.SortedFunc(slices.Values(l), compareSignatures)
	}
	return len(list) == len(other) && slices.CompareFunc(byDate(list), byDate(other), compareSignatures) < 0
}

// Merge returns the signatures of two files of the same terms, the better of each
// signer's. The order of the two makes no difference.
func Merge(a, b *gate.File) []agreement.Signature {
	var merged []agreement.Signature
	add := func(s agreement.Signature) {
		sameSigner := func(other agreement.Signature) bool { return other.Participant == s.Participant }
		if !slices.ContainsFunc(merged, sameSigner) {
			merged = append(merged, s)
		}
	}
	for _, s := range slices.SortedFunc(slices.Values(slices.Concat(a.Signers, b.Signers)), compareSigners) {
		add(s.Signature)
	}
	unchecked := slices.Concat(a.Signatures, b.Signatures)
	slices.SortFunc(unchecked, compareSignatures)
	for _, s := range unchecked {
		add(s)
	}
	return merged
}

// Improves reports whether some signature in next is worth more than its signer's in old.
func Improves(next, old *gate.File) bool {
	return slices.ContainsFunc(next.Signers, func(s gate.Signer) bool {
		return slices.ContainsFunc(old.Signers, func(o gate.Signer) bool {
			return o.Participant == s.Participant && compareWorth(s, o) < 0
		})
	})
}
