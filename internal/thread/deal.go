package thread

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/gate"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/sign"
)

// A Deal is one set of terms, with all that is known of it: the proposals and
// accepts that carry it, its file, and the exits and amendments that concern it.
type Deal struct {
	Terms *agreement.Terms
	// State is Incomplete, Agreed, Disputed, Closed or Superseded.
	State State
	// Dispute says why the state is Disputed.
	Dispute      string
	ClosedBy     *gate.Signal
	SupersededBy *Deal
	// Path names its file in our store, if it has one.
	Path string
	File *gate.File
	// Conclusion is the earliest one on file whose signatures verify.
	Conclusion *gate.Signal
	// ConclusionFault says why a conclusion on file does not verify.
	ConclusionFault string
	// Unchecked has the signers that a file or conclusion lists, and we have no key for.
	Unchecked []did.DID

	proposals []*node // conclusions included
	accepts   []*node
	lists     []*gate.File // its file, and peers' conclusions
	exits     []*exit
	consents  map[did.DID]*consent
	latest    map[*party]*node // the last proposal with each peer
}

// A consent is a participant's co-signature.
type consent struct {
	gate.Signer
	at time.Time
}

func (s *Story) deal(terms *agreement.Terms) *Deal {
	digest := terms.Digest()
	if s.deals[digest] == nil {
		d, id := &Deal{Terms: terms, consents: map[did.DID]*consent{}, latest: map[*party]*node{}}, strings.ToLower(terms.ID())
		s.deals[digest], s.dealsByID[id] = d, append(s.dealsByID[id], d)
		if ref, ok := terms.Amends(); ok {
			s.amending[ref.Digest] = append(s.amending[ref.Digest], d)
		}
	}
	return s.deals[digest]
}

// AddFile takes an agreement file. path is empty for one that is not in our store.
func (s *Story) AddFile(path string, f *gate.File) {
	d := s.deal(f.Terms)
	if d.lists = append(d.lists, f); path != "" {
		d.Path, d.File = path, f
	}
}

// AddConclusion takes, after [Story.Add], the file that a peer's conclusion stands
// for, or why it does not verify.
func (s *Story) AddConclusion(conclusion *gate.Signal, f *gate.File, fault error) {
	n := s.party(conclusion.Peer()).theirs[conclusion.ID]
	if fault != nil {
		n.issue = "the conclusion " + n.id + " does not count: " + fault.Error()
		n.deal.ConclusionFault = max(n.deal.ConclusionFault, n.issue) // of several, the same one in any order
		return
	}
	s.AddFile("", f)
	// Whoever sent it chose what to list, so a list that leaves someone out concludes nothing.
	if d := n.deal; len(f.Signatures) == len(f.Terms.Participants()) && (d.Conclusion == nil || conclusion.Before(d.Conclusion)) {
		d.Conclusion = conclusion
	}
}

// gatherConsents finds each participant's co-signature. The first source that has
// one gives its date:
//
//  1. a proposal and its accept, the earliest pair first;
//  2. a proposal with no accept. Between two parties that is the latest, since
//     terms that were turned down can be proposed again after an exit;
//  3. a file or a conclusion, where the signer did not sign the date.
//
// A disowned signature gives way to any that counts.
func (d *Deal) gatherConsents() {
	note := func(s gate.Signer) {
		if old := d.consents[s.Participant]; old == nil || !gate.Counts(old.Standing) && gate.Counts(s.Standing) {
			at, _ := record.ParseTime(s.SignedAt)
			d.consents[s.Participant] = &consent{s, at}
		}
	}
	carried := func(n *node) {
		signature, _ := n.signal.Env.CoSignature()
		note(gate.Signer{Signature: signature, Key: n.signal.Key, Standing: n.standing})
	}
	slices.SortFunc(d.proposals, byDate)
	for _, accept := range d.accepts {
		carried(accept.subject())
		carried(accept)
	}
	unaccepted := slices.Clone(d.proposals)
	if len(d.Terms.Participants()) == 2 {
		slices.Reverse(unaccepted)
	}
	for _, n := range unaccepted {
		carried(n)
	}
	for _, f := range d.lists {
		for _, s := range f.Signers {
			note(s)
		}
		d.Unchecked = append(d.Unchecked, f.Unchecked...)
	}
	slices.SortFunc(d.Unchecked, func(a, b did.DID) int { return strings.Compare(a.String(), b.String()) })
	d.Unchecked = slices.Compact(d.Unchecked)

	for _, n := range d.proposals {
		d.latest[n.party] = n
		if n.ours && n.concludes && n.signal.Counts() && (d.Conclusion == nil || n.signal.Before(d.Conclusion)) {
			d.Conclusion = n.signal
		}
	}
}

// Signers returns the co-signatures, in the order of the participants.
func (d *Deal) Signers() []gate.Signer {
	var all []gate.Signer
	for _, p := range d.Terms.Participants() {
		if c := d.consents[p]; c != nil {
			all = append(all, c.Signer)
		}
	}
	return all
}

// Unsigned returns the participants whose signature we lack, or cannot check.
func (d *Deal) Unsigned() []did.DID {
	return slices.DeleteFunc(d.Terms.Participants(), func(p did.DID) bool { return d.consents[p] != nil })
}

// Complete reports whether every participant has signed. Some may be disowned.
func (d *Deal) Complete() bool { return len(d.consents) == len(d.Terms.Participants()) }

// SignedAt returns when a participant co-signed, unless it has not or that is disowned.
func (d *Deal) SignedAt(p did.DID) (time.Time, bool) {
	if c := d.consents[p]; c != nil && gate.Counts(c.Standing) {
		return c.at, true
	}
	return time.Time{}, false
}

// disowner returns a participant whose signature is disowned, or the zero DID.
func (d *Deal) disowner() did.DID {
	for _, s := range d.Signers() {
		if s.Standing == sign.Disowned {
			return s.Participant
		}
	}
	return did.DID{}
}

// Proposals returns the final proposals of it, conclusions included, by date.
func (d *Deal) Proposals() []*gate.Signal {
	all := make([]*gate.Signal, len(d.proposals))
	for i, n := range d.proposals {
		all[i] = n.signal
	}
	return all
}

// Accept returns the earliest accept that counts, and the proposal that it answers.
// If proposal is not nil, only accepts of that one are looked at.
func (d *Deal) Accept(proposal *gate.Signal) (accept, of *gate.Signal) {
	for _, n := range d.accepts {
		if subject := n.subject().signal; n.signal.Counts() && (proposal == nil || subject.Path() == proposal.Path()) {
			return n.signal, subject
		}
	}
	return nil, nil
}

// Blocker returns a participant who turned down the latest proposal that it got,
// or left before answering, and has not signed. It is zero if there is none.
func (d *Deal) Blocker() did.DID {
	seen := map[did.DID]bool{}
	for _, n := range slices.Backward(d.proposals) {
		to := n.signal.To
		if !seen[to] && d.consents[to] == nil && (n.answer != nil || n.endedBy != nil) {
			return to
		}
		seen[to] = true
	}
	return did.DID{}
}

// Live reports whether the deal is in force, or may yet be.
func (d *Deal) Live() bool { return d.State != Closed && d.State != Superseded && d.Blocker().IsZero() }

// Unannounced reports whether a deal of three or more is closed only by exits that
// do not name it. Older software sends those, and tells no other participant.
func (d *Deal) Unannounced() bool {
	digest := d.Terms.Digest()
	return d.State == Closed && d.Complete() && len(d.Terms.Participants()) > 2 && !d.withdrawn() &&
		!slices.ContainsFunc(d.exits, func(e *exit) bool { return e.Counts() && slices.Contains(e.Env.Closes(), digest) })
}

// Overtaken reports whether a round of ours was accepted after all, when we had
// already put other terms under its id. Which of the two stands is for a person to say.
func (s *Story) Overtaken(d *Deal) bool {
	if d.Conclusion != nil || len(d.Terms.Participants()) == 2 || len(d.proposals) == 0 {
		return false
	}
	last := d.proposals[len(d.proposals)-1]
	return last.ours && slices.ContainsFunc(s.DealsUnder(d.Terms.ID()), func(other *Deal) bool {
		return other != d && other.Live() && slices.ContainsFunc(other.proposals, func(n *node) bool {
			return n.ours && n.signal.Counts() && byDate(last, n) < 0
		})
	})
}

// Deal returns the deal with this terms digest, or nil.
func (s *Story) Deal(digest string) *Deal { return s.deals[digest] }

// DealsUnder returns the deals with this id, in any letter case.
func (s *Story) DealsUnder(id string) []*Deal { return s.dealsByID[strings.ToLower(id)] }

// Amendments returns the deals that claim to amend the terms with this digest.
func (s *Story) Amendments(digest string) []*Deal { return s.amending[digest] }

// Deals returns all, by id.
func (s *Story) Deals() []*Deal { return slices.SortedFunc(maps.Values(s.deals), dealsByID) }

func dealsByID(a, b *Deal) int {
	return cmp.Or(strings.Compare(a.Terms.ID(), b.Terms.ID()), strings.Compare(a.Terms.Digest(), b.Terms.Digest()))
}
