package consent

import (
	"fmt"

	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/gate"
	"github.com/murmurations-ai/flyway-go/internal/parties"
	"github.com/murmurations-ai/flyway-go/sign"
)

// state returns the first state that applies, and why if that is disputed.
func (a *Agreement) state() (_ inbox.AgreementState, dispute string) {
	switch {
	case a.SupersededBy != nil:
		return inbox.AgreementSuperseded, ""
	case a.ClosedBy != nil:
		return inbox.AgreementClosed, ""
	case !a.AllSigned():
		return inbox.AgreementIncomplete, ""
	}
	if why := a.dispute(); why != "" {
		return inbox.AgreementDisputed, why
	}
	if !a.Ready() {
		return inbox.AgreementIncomplete, ""
	}
	return inbox.AgreementAgreed, ""
}

// Rule 1. Nothing revives.
//
// findSuccessor looks for an amendment that has taken effect. It does not ask whether
// that amendment has ended, before or since: no record can show which came first.
//
// Amendments name their parent by digest, so the recursion cannot loop.
func (a *Agreement) findSuccessor() {
	if a.successorFound {
		return
	}
	a.successorFound = true
	for _, amendment := range a.Amendments() {
		amendment.findSuccessor()
		switch {
		case !amendment.fitsParent() || len(amendment.WaitsFor()) > 0:
		case !amendment.Complete() && !amendment.completeButFor().IsZero():
			// It may have taken effect in another clone, before this one ended that signer's key.
			a.doubtfulAmendment = amendment
		case !amendment.Complete():
		case !amendment.Disowner().IsZero() && amendment.SupersededBy == nil:
			// It rests on a thief's signature, until an honest amendment of it replaces both.
			a.doubtfulAmendment = amendment
		case a.SupersededBy == nil, a.SupersededBy.ClosedBy != nil && amendment.ClosedBy == nil:
			a.SupersededBy = amendment
		}
	}
}

// Ready reports whether the terms lack nothing to be in force: they are complete, and each
// party that they go on without has left. They may have ended since.
func (a *Agreement) Ready() bool { return a.Complete() && len(a.WaitsFor()) == 0 }

// TookEffect reports whether an amendment has replaced its parent: it is ready, and fits
// a parent that is on file.
func (a *Agreement) TookEffect() bool { return a.Ready() && a.Parent() != nil && a.fitsParent() }

// fitsParent reports whether an amendment gives its parent's id rightly, and drops exactly
// those that it says.
func (a *Agreement) fitsParent() bool {
	if a.fits == nil {
		a.fits = new(a.namesParent() && parties.Misfit(a.Terms, a.Parent().Terms) == "")
	}
	return *a.fits
}

func (a *Agreement) namesParent() bool {
	ref, _ := a.Terms.Amends()
	return agreement.SameID(ref.ID, a.Parent().Terms.ID())
}

// dispute returns why terms that all have signed, and that are not over, are disputed, or "".
func (a *Agreement) dispute() string {
	if who := a.Disowner(); !who.IsZero() {
		return fmt.Sprintf("the signature of %s is by a key that was declared stolen, and is not vouched for", who)
	}
	if e := a.doubtfulEnding; e != nil {
		return fmt.Sprintf("the exit %s from %s would close it, but is %s", e.ID, e.From, e.Standing)
	}
	if e := a.doubtfulDeparture(); e != nil {
		return describeDoubtedDeparture(e)
	}
	if next := a.doubtfulAmendment; next != nil {
		signer, standing := next.Disowner(), sign.Disowned
		if !next.Complete() {
			signer, standing = next.completeButFor(), sign.Stray
		}
		return fmt.Sprintf("the amendment %s would replace it, but the signature of %s on that is %s",
			next.Terms.ID(), signer, standing)
	}
	switch rival := a.Rival(); {
	case rival == nil:
		return ""
	case a.DoubtedDeparture() != nil:
		return describeDoubtedDeparture(a.DoubtedDeparture())
	case agreement.SameID(rival.Terms.ID(), a.Terms.ID()):
		return "two different agreements were signed under the id " + a.Terms.ID()
	case rival.Parent() != nil && rival.Parent() == a.Parent():
		return fmt.Sprintf("%s is a second amendment of %s", rival.Terms.ID(), a.Parent().Terms.ID())
	default:
		return fmt.Sprintf("%s is in the same line of amendments, and neither has replaced the other", rival.Terms.ID())
	}
}

func describeDoubtedDeparture(e *gate.Signal) string {
	return fmt.Sprintf("it rests on the exit %s from %s, which is %s, so it needs a valid exit from that party",
		e.ID, e.From, e.Standing)
}

// EndedBy returns the digest of the terms or the ending that keeps the agreement from
// being in force. It is empty if there is none, or if only a signature is at fault.
func (a *Agreement) EndedBy() string {
	switch {
	case a.SupersededBy != nil:
		return a.SupersededBy.Terms.Digest()
	case a.ClosedBy != nil:
		return a.ClosedBy.Env.Digest()
	case a.State != inbox.AgreementDisputed:
		return ""
	case a.doubtfulEnding != nil:
		return a.doubtfulEnding.Env.Digest()
	case a.doubtfulDeparture() != nil:
		return a.doubtfulDeparture().Env.Digest()
	case a.doubtfulAmendment != nil:
		return a.doubtfulAmendment.Terms.Digest()
	case a.Rival() != nil:
		return a.Rival().Terms.Digest()
	}
	return ""
}
