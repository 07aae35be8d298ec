package consent

import (
	"slices"
	"time"

	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/gate"
	"github.com/murmurations-ai/flyway-go/people"
	"github.com/murmurations-ai/flyway-go/sign"
)

// An Agreement is one set of terms, with all that is on file about it.
type Agreement struct {
	Terms *agreement.Terms
	State inbox.AgreementState
	// Dispute says why the state is disputed.
	Dispute string
	// ClosedBy is the earliest ending that counts. A superseded agreement may have one too.
	ClosedBy     *gate.Signal
	SupersededBy *Agreement
	// Path names its file in our store, if it has one.
	Path string
	File *gate.File
	// Proposals are the final ones that are not stray, conclusions included, by date.
	Proposals []*gate.Signal
	// ConclusionFault says why a conclusion on file does not verify.
	ConclusionFault string
	// Unchecked has the signers that some list names, and that we have no key for.
	Unchecked []did.DID

	book         *Book
	participants []did.DID
	// amends is the digest of its parent, or "", and without has those that it drops.
	amends  string
	without []did.DID

	signatures map[did.DID]signature
	// signedWith has every key with which each signer has signed.
	signedWith map[did.DID][]sign.Key
	// carriers has, for each signer, the signals that carry its signature, by date.
	carriers map[did.DID][]*gate.Signal
	listed   map[did.DID]bool // the signers that some list has
	list     *list            // the best one with an entry for everyone
	answers  []answer         // by date
	// strayInList is a signer whose stray signature spoils a list that has everyone.
	strayInList did.DID

	// For approvals.go: approvals are by key id, unapprovedInList is a signer whose lack of them
	// spoils a list that has everyone, and oursConcluded is whether a conclusion carries ours.
	approvals        map[string][]people.Approval
	unapprovedInList did.DID
	oursConcluded    bool

	// own and inherited are the endings of these terms and of their ancestors, of any
	// standing, by date. enclosed has each party's ending that came inside another record.
	own, inherited []*gate.Signal
	enclosed       map[did.DID]*gate.Signal
	// doubtfulEnding would close it, and doubtfulAmendment would supersede it, but for
	// the standing of a signature.
	doubtfulEnding    *gate.Signal
	doubtfulAmendment *Agreement

	saidLeft, saidSigned []did.DID                // see hearsay.go
	preferred            map[string]*Agreement    // see without.go
	objections           map[did.DID]*gate.Signal // see objections.go

	// shared has the facts that we know each peer to hold.
	shared map[did.DID]map[fact]bool

	endingsFound, successorFound bool
	rooted, fits                 *bool
}

func (b *Book) newAgreement(terms *agreement.Terms) *Agreement {
	parent, _ := terms.Amends()
	return &Agreement{
		Terms: terms, book: b, participants: terms.Participants(), amends: parent.Digest, without: terms.Without(),
		signatures: map[did.DID]signature{},
		signedWith: map[did.DID][]sign.Key{},
		carriers:   map[did.DID][]*gate.Signal{},
	}
}

// Names reports whether a party is a participant.
func (a *Agreement) Names(party did.DID) bool { return slices.Contains(a.participants, party) }

// Ours reports whether we are a participant.
func (a *Agreement) Ours() bool { return a.Names(a.book.us) }

// Others returns the participants apart from us.
func (a *Agreement) Others() []did.DID {
	return slices.DeleteFunc(slices.Clone(a.participants), func(p did.DID) bool { return p == a.book.us })
}

// AmongMany reports whether there are three participants or more.
func (a *Agreement) AmongMany() bool { return a.Terms.AmongMany() }

// Signers returns the best co-signature of each signer, in the order of the participants.
func (a *Agreement) Signers() []gate.Signer {
	var all []gate.Signer
	for _, p := range a.participants {
		if s, signed := a.signatures[p]; signed {
			all = append(all, s.Signer)
		}
	}
	return all
}

// Unsigned returns the participants whose signature we lack, or cannot check.
func (a *Agreement) Unsigned() []did.DID {
	return slices.DeleteFunc(slices.Clone(a.participants), func(p did.DID) bool {
		_, signed := a.signatures[p]
		return signed
	})
}

// SignedBy reports whether a party's signature is on file, and counts.
func (a *Agreement) SignedBy(party did.DID) bool { return gate.Counts(a.signatures[party].Standing) }

// Signed reports whether our own signature is on file, and counts.
func (a *Agreement) Signed() bool { return a.SignedBy(a.book.us) }

// AllSigned reports whether every participant's signature is on file. Some may be disowned.
func (a *Agreement) AllSigned() bool { return len(a.signatures) == len(a.participants) }

// Complete reports whether all have signed and, among three or more, one list has them
// all. Until there is such a list, only the proposer knows, and it may still withdraw.
func (a *Agreement) Complete() bool {
	return a.AllSigned() && (!a.AmongMany() || a.list != nil && a.list.ListsEveryone())
}

// Over reports whether it is superseded or closed.
func (a *Agreement) Over() bool { return a.SupersededBy != nil || a.ClosedBy != nil }

// UnderWay reports whether the terms are not over, and nobody has turned them down.
func (a *Agreement) UnderWay() bool { return !a.Over() && a.Blocker().IsZero() }

// LeftByUs reports whether everyone signed the terms, and we have ended them.
func (a *Agreement) LeftByUs() bool {
	ours := func(e *gate.Signal) bool { return e.From == a.book.us && e.Counts() }
	return a.Complete() && slices.ContainsFunc(a.Endings(), ours)
}

// Stands reports whether our signature stands: we have signed, and the terms are not over.
func (a *Agreement) Stands() bool { return a.Signed() && !a.Over() }

// Disowner returns a participant whose signature is disowned, or the zero DID.
func (a *Agreement) Disowner() did.DID {
	for _, p := range a.participants {
		if a.signatures[p].Standing == sign.Disowned {
			return p
		}
	}
	return did.DID{}
}

// Parent returns the agreement that it amends, if that is on file, or else nil.
func (a *Agreement) Parent() *Agreement { return a.book.agreements[a.amends] }

// Amendments returns the agreements that name it as their parent.
func (a *Agreement) Amendments() []*Agreement { return a.book.amending[a.Terms.Digest()] }

// OurProposal returns our first proposal of it that counts, or nil if we made none.
func (a *Agreement) OurProposal() *gate.Signal {
	for _, p := range a.Proposals {
		if p.Ours() && p.Counts() && !p.Env.Concludes() {
			return p
		}
	}
	return nil
}

// Accept returns the earliest accept that counts, and the proposal that it answers.
// If proposal is not nil, only accepts of that one are looked at.
func (a *Agreement) Accept(proposal *gate.Signal) (accept, of *gate.Signal) {
	for _, each := range a.answers {
		if each.decision != envelope.Accept || !each.signal.Counts() {
			continue
		}
		if proposal == nil || each.subject == proposal.Path() {
			return each.signal, a.book.proposals[each.subject]
		}
	}
	return nil, nil
}

// Blocker returns a participant who has not signed, and has objected to the latest
// proposal that it got or has left its sender since. It is zero if there is none. That
// blocks a round, but ends nothing: the participant can still accept.
func (a *Agreement) Blocker() did.DID {
	objected := map[string]bool{}
	for _, each := range a.answers {
		objected[each.subject] = objected[each.subject] || each.decision == envelope.Object
	}
	seen := map[did.DID]bool{}
	for _, p := range slices.Backward(a.Proposals) {
		left := slices.ContainsFunc(a.book.PeerExits(p.Peer()), func(e *gate.Signal) bool {
			return e.Counts() && e.SentAt.After(p.SentAt)
		})
		if !seen[p.To] && !a.SignedBy(p.To) && (objected[p.Path()] || left) {
			return p.To
		}
		seen[p.To] = true
	}
	return did.DID{}
}

// LastSigned returns the date of the last signal in which we co-signed, or zero.
func (a *Agreement) LastSigned() time.Time {
	ours := a.carriers[a.book.us]
	if len(ours) == 0 {
		return time.Time{}
	}
	return ours[len(ours)-1].SentAt
}

// lastProposed returns the date of its latest proposal, or zero.
func (a *Agreement) lastProposed() time.Time {
	if len(a.Proposals) == 0 {
		return time.Time{}
	}
	return a.Proposals[len(a.Proposals)-1].SentAt
}

// Unvouched returns the signers, us included, whose signature is only held although we
// still recognize them: they have changed their key, and do not vouch for it.
func (a *Agreement) Unvouched() []did.DID {
	return slices.DeleteFunc(slices.Clone(a.participants), func(p did.DID) bool {
		return a.signatures[p].Standing != sign.Held || a.book.unrecognized[p]
	})
}

// ExitTarget returns what names these terms alone in an exit: their id or, if other
// terms share that, their digest.
func (a *Agreement) ExitTarget() string {
	if found, _ := a.book.Named(a.Terms.ID()); len(found) == 1 && found[0] == a {
		return a.Terms.ID()
	}
	return a.Terms.Digest()
}

// Handle is ExitTarget for a person to type: it gives a proposal's id in place of a digest,
// if that names these terms alone.
func (a *Agreement) Handle() string {
	target := a.ExitTarget()
	if target != a.Terms.ID() && len(a.Proposals) > 0 {
		if found, _ := a.book.Named(a.Proposals[0].ID); len(found) == 1 && found[0] == a {
			return a.Proposals[0].ID
		}
	}
	return target
}

// Record returns the path under which the index lists the agreement: that of its first
// proposal, or else its file, or else a signal that carries a co-signature.
func (a *Agreement) Record() string {
	if len(a.Proposals) > 0 {
		return a.Proposals[0].Path()
	}
	for _, p := range a.participants {
		if a.Path == "" && len(a.carriers[p]) > 0 {
			return a.carriers[p][0].Path()
		}
	}
	return a.Path
}

// Unconcluded returns the proposal that we accepted, if our signature stands and we have
// heard nothing of a conclusion. It is nil otherwise.
func (a *Agreement) Unconcluded() *gate.Signal {
	if !a.Stands() || a.Complete() || a.list != nil || a.ConclusionFault != "" || a.OurProposal() != nil {
		return nil
	}
	_, proposal := a.Accept(nil)
	return proposal
}
