package rules

import (
	"fmt"
	"slices"

	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/consent"
	"github.com/murmurations-ai/flyway-go/internal/gate"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/internal/thread"
)

// This file has the rules for concluding an agreement, and for what its file holds.

// CheckNotTooLate refuses to write the file of terms that ended before it was due.
func CheckNotTooLate(a *consent.Agreement) error {
	if a.TooLateForFile() {
		return errOver(a, "concluded")
	}
	return nil
}

// CheckConcludable refuses to conclude terms that are over or disputed, or that someone
// has not signed. A signature that we have no key to check does not hold it up.
func CheckConcludable(g *thread.Graph, a *consent.Agreement) error {
	if err := CheckNotTooLate(a); err != nil {
		return err
	}
	id := a.Terms.ID()
	if a.State == inbox.AgreementDisputed && a.DoubtedDeparture() != nil {
		return notAllowed("%s is disputed: %s; without one, make a new agreement that amends nothing", id, a.Dispute)
	}
	if a.State == inbox.AgreementDisputed {
		return notAllowed("%s is disputed: %s; an exit or an amendment settles it", id, a.Dispute)
	}
	missing := slices.DeleteFunc(a.Unsigned(), func(p did.DID) bool { return slices.Contains(a.Unchecked, p) })
	who := record.List(missing)
	var why string
	switch {
	case len(missing) == 0:
		return nil
	case !a.Unapproved().IsZero():
		why = fmt.Sprintf("all have signed %s, but we lack the approvals of the people of %s, which it sends "+
			"when it syncs; if it has none, its key may be stolen", id, a.Unapproved())
	case a.ConclusionFault != "":
		why = fmt.Sprintf("%s lacks the signature of %s, and %s; if a signer has changed its key, recognize it again",
			id, who, a.ConclusionFault)
	case !a.Blocker().IsZero():
		why = fmt.Sprintf("%s is not signed by %s, and %s has turned it down; its id is free for new terms",
			id, who, a.Blocker())
	case len(a.Objections()) > 0:
		why = fmt.Sprintf("%s is not signed by %s, and %s has objected to it", id, who, a.Objections()[0].From)
	case a.OurProposal() == nil && a.AmongMany() && !slices.Contains(missing, g.Us()):
		why = fmt.Sprintf("we have no signature of %s on %s; its proposer passes them on when it concludes", who, id)
	default:
		why = fmt.Sprintf("%s is not signed by %s; conclude it once all have accepted", id, who)
	}
	return fmt.Errorf("%w: %s", inbox.ErrIncomplete, why)
}

// CheckFileIDFree refuses a file whose id another agreement's file has.
func CheckFileIDFree(g *thread.Graph, terms *agreement.Terms) error {
	if other := g.IDTakenBy(terms); other != nil {
		return fmt.Errorf("%w: %s holds another agreement, and ids that differ only in letter case count as one",
			inbox.ErrAgreementExists, other.Path)
	}
	return nil
}

// CheckOursToKeep refuses a file that someone hands us, if we have no part in its terms.
func CheckOursToKeep(a *consent.Agreement) error {
	if !a.Signed() && len(a.Proposals) == 0 {
		return notAllowed("we have neither signed %s nor been asked to, so it is not ours to keep", a.Terms.ID())
	}
	if err := record.CheckNewName(a.Terms.ID()); err != nil && !a.Signed() {
		return notAllowed("%v", err)
	}
	return nil
}

// ChooseFile compares the stored file of an agreement with a new one, and returns the one
// that should be on file. It returns nil if both lack signatures, and so are to be merged.
func ChooseFile(old, next *gate.File) (*gate.File, error) {
	path := layout.Agreement(old.Terms.ID())
	sameTerms := old.Terms.Digest() == next.Terms.Digest()
	switch {
	case old.Digest == next.Digest:
		return next, nil
	case consent.Full(next) && (!consent.Full(old) || sameTerms && consent.Improves(next, old)):
		return next, nil
	case !sameTerms:
		return nil, fmt.Errorf("%w: %s holds another agreement", inbox.ErrAgreementExists, path)
	case consent.Full(next):
		return nil, fmt.Errorf("%w: %s holds the same terms, but not the signatures and dates of the proposal "+
			"and its earliest accepts; flyway mend writes it again", inbox.ErrAgreementExists, path)
	case consent.Full(old):
		return old, nil
	}
	return nil, nil
}

// MayKeepMerged reports whether the merge of two partial files may be stored. It must not
// be the first list with everyone on it for terms that have ended: that would complete them.
func MayKeepMerged(g *thread.Graph, merged *gate.File) bool {
	a := g.Agreement(merged.Terms.Digest())
	return a == nil || !consent.Full(merged) || !a.EndedIncomplete()
}
