package rules

import (
	"fmt"

	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/consent"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/parties"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/internal/remedy"
	"github.com/murmurations-ai/flyway-go/internal/thread"
	"github.com/murmurations-ai/flyway-go/internal/wire"
	"github.com/murmurations-ai/flyway-go/sign"
)

// This file has the rules for co-signing terms, by proposing or by accepting them.

// CheckSize refuses terms with too many participants.
func CheckSize(terms *agreement.Terms) error {
	if n := len(terms.Participants()); n > limits.Participants {
		return notAllowed("%s has %d participants, and the limit is %d", terms.ID(), n, limits.Participants)
	}
	return nil
}

// CheckKeysDiffer refuses terms in which two participants have one key, since a signature
// of either would pass for both. pinned has the keys of those whom we recognize.
func CheckKeysDiffer(terms *agreement.Terms, pinned map[did.DID]sign.Key) error {
	owners := map[string]did.DID{}
	for _, p := range terms.Participants() {
		key, known := pinned[p]
		if !known {
			continue
		}
		if other, shared := owners[string(key.Public)]; shared {
			return notAllowed("the participants %s and %s have one key; each needs its own", other, p)
		}
		owners[string(key.Public)] = p
	}
	return nil
}

// A CoSigning is a co-signature that the rules allow.
type CoSigning struct {
	// Draft is the signal that carries it, dated after the exits that must not close the terms.
	Draft envelope.Draft
	// WithdrawFirst has the proposals of ours that are blocked or that give way, and that must be
	// withdrawn before the draft is signed.
	WithdrawFirst []*consent.Agreement
}

// CoSign decides whether we may co-sign terms in a draft, which is a proposal or an accept.
func CoSign(g *thread.Graph, terms *agreement.Terms, d envelope.Draft) (CoSigning, error) {
	_, proposing := d.Body.(envelope.Proposal)
	if err := checkIDFree(g, terms, proposing); err != nil {
		return CoSigning{}, err
	}
	withdrawFirst, obstacle := g.MaySign(terms, proposing)
	if obstacle != nil {
		return CoSigning{}, explainObstacle(terms, obstacle)
	}
	if proposing {
		d = wire.InLine(d, g.Line(terms, d.To))
	}
	for _, exit := range g.Exits() {
		body, _ := exit.Body.(envelope.Exit)
		if terms.Require(exit.Peer()) != nil || !body.Covers(terms) {
			continue
		}
		// An exit closes by date what its sender had signed, and an exit from a peer also
		// closes what was offered. We cannot date a signal after one that is far ahead.
		wouldClose := exit.Ours() || proposing && body.TargetType == envelope.TargetPeer
		if wouldClose && record.FarAhead(exit.SentAt, g.Now()) {
			return CoSigning{}, notAllowed(
				"the exit %s from %s is dated %s, and our clock says %s, so it would close these terms at once",
				exit.ID, exit.From, record.FormatTime(exit.SentAt), record.FormatTime(g.Now()))
		}
		d.SentAt = record.AfterAll(d.SentAt, g.Now(), exit.SentAt)
	}
	return CoSigning{Draft: d, WithdrawFirst: withdrawFirst}, nil
}

// checkIDFree refuses terms whose file could not be written, or that we have proposed already.
func checkIDFree(g *thread.Graph, terms *agreement.Terms, proposing bool) error {
	errFileExists := func(path string) error {
		return fmt.Errorf("%w: %s exists; a new agreement needs a new id", inbox.ErrAgreementExists, path)
	}
	if invalid := g.InvalidFile(terms.ID()); invalid != nil {
		return errFileExists(invalid.Path)
	}
	if other := g.IDTakenBy(terms); other != nil {
		return errFileExists(other.Path)
	}
	switch same := g.Agreement(terms.Digest()); {
	case same == nil || !proposing || same.AmongMany():
		// Among many, proposing the same terms again asks one more participant.
		return nil
	case same.File != nil:
		return errFileExists(same.Path)
	case same.Signed() && same.UnderWay():
		return errStillStands(same)
	}
	return nil
}

func errStillStands(a *consent.Agreement) error {
	return fmt.Errorf("%w: we co-signed %s with %s, and that still stands; a new agreement needs a new id",
		inbox.ErrAgreementExists, a.Terms.ID(), record.List(a.Others()))
}

// explainObstacle puts into words why package consent does not let us sign terms.
func explainObstacle(terms *agreement.Terms, o *consent.Obstacle) error {
	parent, _ := terms.Amends()
	a := o.Agreement
	switch o.Kind {
	case consent.IsOver:
		if len(a.Proposals) == 0 && a.ClosedBy != nil && len(terms.Without()) > 0 {
			return notAllowed("%s has left %s too, so the amendment has to go on without it as well",
				a.ClosedBy.From, parent.ID)
		}
		return errOver(a, "signed again")
	case consent.ParentUnknown:
		return notAllowed("the terms amend %s, and no agreement on file has that id and digest", parent.ID)
	case consent.ParentOver:
		if a.SupersededBy != nil {
			return errSuperseded(a, "amend")
		}
		if leavers := a.MayGoOnWithout(); len(leavers) > 0 {
			return fmt.Errorf("%w; to go on without the leaver, take it out of the participants, and propose "+
				"your terms with: %s", errOver(a, "amended as it is"),
				remedy.GoOnWithout(parent.ID, leavers).With("--agreement-file", "<FILE>"))
		}
		return fmt.Errorf("%w; make a new agreement", errOver(a, "amended"))
	case consent.ParentIncomplete:
		if a.Complete() {
			return notAllowed("%s cannot be amended until it takes effect, with the exit of %s",
				parent.ID, record.List(a.WaitsFor()))
		}
		if a.AllSigned() {
			return notAllowed("%s cannot be amended until it is concluded; run: %s",
				parent.ID, remedy.Conclude(parent.ID))
		}
		return notAllowed("%s cannot be amended, because we do not have it signed by %s",
			parent.ID, record.List(a.Unsigned()))
	case consent.MissingLink:
		return notAllowed("the terms descend from %s, which names us, through an amendment that is not on file here. "+
			"If another clone of ours signed that, pull first. If none did, our key may be stolen", a.Terms.ID())
	case consent.Misfit:
		return notAllowed("as an amendment of %s, its list of participants %s",
			parent.ID, parties.Misfit(terms, a.Terms))
	}
	if agreement.SameID(a.Terms.ID(), terms.ID()) {
		return fmt.Errorf("%w, or else %s", errStillStands(a), howToEnd(a))
	}
	return notAllowed("we have co-signed %s, which is in the same line of amendments "+
		"and is not replaced by these terms; %s", a.Terms.ID(), howToEnd(a))
}

// howToEnd advises on getting our signature off terms that are in the way.
func howToEnd(a *consent.Agreement) string {
	switch {
	case a.Ready():
		return fmt.Sprintf("amend it instead, or leave it: %s", remedy.Exit(a.Handle()))
	case a.OurProposal() != nil:
		return fmt.Sprintf("withdraw it first: %s", remedy.Withdraw(a.OurProposal().ID))
	case a.Complete():
		return fmt.Sprintf("it waits for the exit of %s, so leave it first, which ends nothing else: %s",
			record.List(a.WaitsFor()), remedy.Exit(a.Handle()))
	default:
		return fmt.Sprintf("wait until its proposer withdraws it, or leave it: %s", remedy.Exit(a.Handle()))
	}
}
