package consent

import (
	"slices"

	"github.com/murmurations-ai/flyway-go/did"
)

// Hearsay is what a participant passes on under a key that we have not pinned for its
// signer. It changes no state, since anyone could make it up. But a party that shows
// its new key to only some of its peers would leave the others bound in silence, so a
// person is told.

// NoteHearsay records that a participant is said to have ended the terms or, if isEnding
// is false, to have signed them.
func (a *Agreement) NoteHearsay(signer did.DID, isEnding bool) {
	of := &a.saidSigned
	if isEnding {
		of = &a.saidLeft
	}
	if signer != a.book.us && !slices.Contains(*of, signer) {
		*of = append(*of, signer)
		slices.SortFunc(*of, byDID)
	}
}

// SaidToHaveLeft returns the participants who, by hearsay, have ended terms on which our
// signature stands, or whose exit an amendment that we signed is waiting for.
func (a *Agreement) SaidToHaveLeft() []did.DID {
	return slices.DeleteFunc(slices.Clone(a.saidLeft), func(p did.DID) bool {
		waits := func(next *Agreement) bool { return next.Stands() && slices.Contains(next.WaitsFor(), p) }
		return !a.Stands() && !slices.ContainsFunc(a.Amendments(), waits)
	})
}

// SaidToHaveSigned returns the participants whose signatures, by hearsay, complete terms
// that we have signed, and that wait for nothing else.
func (a *Agreement) SaidToHaveSigned() []did.DID {
	if !a.Signed() || a.Complete() || len(a.WaitsFor()) > 0 {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(a.saidSigned), a.SignedBy)
}
