package consent

import (
	"slices"

	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/gate"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/sign"
)

// Rule 4. Pass it on.

// A fact is something that every participant needs to know: that a party has ended
// the terms, that a party has objected to them, that its people have approved them, or that
// they are complete.
type fact struct {
	leaver did.DID
	// objection is the id of an objection of ours.
	objection string
	// approvalsOf is the id of a signer's key.
	approvalsOf string
}

// theList is the fact that the terms are complete.
var theList = fact{}

// share notes that a peer holds a fact, because one of us sent it to the other.
func (a *Agreement) share(peer did.DID, f fact) {
	if a.shared == nil {
		a.shared = map[did.DID]map[fact]bool{}
	}
	if a.shared[peer] == nil {
		a.shared[peer] = map[fact]bool{}
	}
	a.shared[peer][f] = true
}

func (a *Agreement) shareEnding(peer did.DID, e *gate.Signal) {
	if a.AmongMany() && e.Counts() && public(e) {
		a.share(peer, fact{leaver: e.From})
	}
}

// public reports whether an ending is one that a notice may enclose. An exit from a peer,
// a project or a syndicate is not, because its reason is for that peer alone.
func public(e *gate.Signal) bool {
	body, isExit := e.Body.(envelope.Exit)
	aboutTerms := !isExit || body.AgreementID() != "" || e.Env.Withdraws() != ""
	return aboutTerms && len(e.Env.InboxFile()) <= limits.Enclosed
}

// enclosable returns one ending of each party that would convince the others. A held
// one would not, since its sender does not vouch for it, unless it is held only because
// we have unrecognized its sender.
func (a *Agreement) enclosable() (found []*gate.Signal) {
	seen := map[did.DID]bool{}
	for _, e := range a.own {
		convinces := e.Standing.Valid() || e.Standing == sign.Held && a.book.unrecognized[e.From]
		if !seen[e.From] && convinces && e.Ends(a.Terms) && public(e) {
			found = append(found, e)
			seen[e.From] = true
		}
	}
	return found
}

// EndingsToShow returns the endings that go into an export of subject, which is these terms
// or an amendment of them. A private one goes in only if the subject is between its two
// parties alone, and its sender has not also ended the terms with a public one.
func (a *Agreement) EndingsToShow(subject *Agreement) []*gate.Signal {
	all, inPublic := a.Endings(), map[did.DID]bool{}
	for _, e := range all {
		inPublic[e.From] = inPublic[e.From] || public(e) && e.Counts() && e.Ends(a.Terms)
	}
	return slices.DeleteFunc(all, func(e *gate.Signal) bool {
		betweenItsParties := !subject.AmongMany() && subject.Names(e.From) && subject.Names(e.To)
		return !public(e) && (!betweenItsParties || inPublic[e.From])
	})
}

// NeedsOurExit reports whether terms that we signed are closed by nothing that we can
// pass on. The others may then still have them in force, and only our own exit tells them.
func (a *Agreement) NeedsOurExit() bool {
	return a.AmongMany() && a.Signed() && a.State == inbox.AgreementClosed && len(a.enclosable()) == 0
}

// MayNotKnow returns the participants of closed terms who are not known to hold an ending.
func (a *Agreement) MayNotKnow() []did.DID {
	endings := a.Endings()
	return slices.DeleteFunc(a.Others(), func(p did.DID) bool {
		return slices.ContainsFunc(endings, func(e *gate.Signal) bool {
			return e.From == p || e.To == p || a.shared[p][fact{leaver: e.From}]
		})
	})
}

// A Notice is one that we owe a participant.
type Notice struct {
	To   did.DID
	Body envelope.Notice
}

// Notices returns the notices that we owe. They go to the few participants who follow us
// in the list, wrapping round at its end, and passing over those for whom reaches is false.
// Each of them does the same, so a fact gets to everyone without each party telling every other.
//
// Only our own approvals may have to go further: see [Agreement.oursToSpread].
func (a *Agreement) Notices(reaches func(did.DID) (bool, error)) (owed []Notice, _ error) {
	if !a.AmongMany() || !a.Ours() {
		return nil, nil
	}
	endings, ours := a.enclosable(), a.oursToSpread()
	var list []agreement.Signature
	if a.Complete() && convincesAll(a.Signers()) {
		_, list = a.List(nil)
	}
	spreads := len(a.ApprovalsOf(ours)) > 0
	if len(endings)+len(list) == 0 && !spreads {
		return a.objectionNotices(reaches)
	}
	us, reached := slices.Index(a.participants, a.book.us), 0
	for _, peer := range slices.Concat(a.participants[us+1:], a.participants[:us]) {
		ok, err := reaches(peer)
		if err != nil {
			return nil, err
		}
		if !ok {
			continue
		}
		owed = append(owed, a.noticesTo(peer, list, ours, endings)...)
		reached++
		if reached == limits.NoticePeers {
			if !spreads {
				break
			}
			list, endings = nil, nil
		}
	}
	return owed, nil
}

// noticesTo packs what a peer lacks into as few notices as will hold it: a complete list with
// its approvals or else the approvals of ours, and the endings. Each of these may be empty.
func (a *Agreement) noticesTo(peer did.DID, list, ours []agreement.Signature, endings []*gate.Signal) (owed []Notice) {
	body, size := envelope.Notice{TermsDigest: a.Terms.Digest()}, 0
	makeRoom := func(bytes int) {
		if size > 0 && size+bytes > limits.EnclosedTogether {
			owed = append(owed, Notice{peer, body})
			body, size = envelope.Notice{TermsDigest: body.TermsDigest}, 0
		}
		size += bytes
	}
	if !a.shared[peer][theList] {
		body.Signatures = list
		for _, s := range list {
			size += len(s.KeyID) + len(s.SignedAt)
		}
	}
	approved := list
	if list == nil {
		approved = ours
	}
	for _, group := range a.lackedBy(peer, approved) {
		makeRoom(Size(group))
		body.Approvals = append(body.Approvals, group...)
	}
	for _, e := range endings {
		if !a.shared[peer][fact{leaver: e.From}] {
			file := e.Env.InboxFile()
			makeRoom(len(file))
			body.Signals = append(body.Signals, string(file))
		}
	}
	if size > 0 {
		owed = append(owed, Notice{peer, body})
	}
	return owed
}
