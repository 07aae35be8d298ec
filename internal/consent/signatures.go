package consent

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/internal/gate"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/internal/wire"
	"github.com/murmurations-ai/flyway-go/sign"
)

// This file gathers the first of the two sets: who has signed which terms.

// A source is where a signature was found. If one is in several, the first of these
// gives the date that is shown for it.
type source int

const (
	inSignal source = iota
	inFile
	inConclusion
	inNotice
)

type signature struct {
	gate.Signer
	source source
}

// A coSignature names who signed which terms.
type coSignature struct {
	signer did.DID
	digest string
}

// A list is the signatures in one file, conclusion or notice.
type list struct {
	*gate.File
	source source
}

// An answer is a response to a proposal.
type answer struct {
	subject  string // the proposal's path
	decision envelope.Decision
	sentAt   time.Time
	reply    gate.Reply
	// signal is nil for an objection. Few of those are to terms, and there may be many.
	signal *gate.Signal
	// open is set for an objection that is meant for all the participants.
	open *gate.Signal
}

func (b *Book) addProposal(s *gate.Signal) {
	b.proposals[s.Path()] = s
	if s.Standing != sign.Stray {
		a := b.agreementOf(s.Terms())
		a.Proposals = append(a.Proposals, s)
		if !slices.Contains(b.proposedIn[s.ID], a) {
			b.proposedIn[s.ID] = append(b.proposedIn[s.ID], a)
		}
	}
}

func (b *Book) addAnswer(s *gate.Signal) {
	kind, id := s.Refs.Subject()
	_, coSigns := s.Env.CoSignature()
	each := answer{
		subject: s.Side.Opposite().Signal(s.Peer(), id), decision: s.Decision(), sentAt: s.SentAt,
		reply: s.Reply(), signal: s,
	}
	if wire.ObjectsTo(s.Env) != "" {
		each.open = s
	}
	switch {
	case kind != envelope.KindProposal, each.decision == envelope.Accept && !coSigns:
	case each.decision != envelope.Object:
		b.answers = append(b.answers, each)
	case s.Counts():
		each.signal, each.reply.Refs = nil, envelope.Refs{}
		b.answers = append(b.answers, each)
	}
}

// AddFile takes the verdict on an agreement's file. Its Path is empty for a file that is
// not in our store.
func (b *Book) AddFile(v gate.FileVerdict) {
	if v.File == nil {
		b.invalidFiles = append(b.invalidFiles, v)
		b.AddRefused(v.Fault)
		return
	}
	a := b.agreementOf(v.File.Terms)
	if v.Path != "" {
		a.Path, a.File = v.Path, v.File
	}
	a.addList(list{v.File, inFile})
}

// AddList takes the signatures that a conclusion or a notice lists, whatever the
// standing of that signal. peer is its other party.
func (b *Book) AddList(kind envelope.Kind, peer did.DID, f *gate.File) {
	a, l := b.agreementOf(f.Terms), list{f, inConclusion}
	if kind == envelope.KindNotice {
		l.source = inNotice
	}
	a.addList(l)
	if f.ListsEveryone() && convincesAll(f.Signers) {
		a.share(peer, theList)
	}
}

// convincesAll reports whether every participant can check these signatures, and will count them.
func convincesAll(signers []gate.Signer) bool {
	return !slices.ContainsFunc(signers, func(s gate.Signer) bool { return !gate.Counts(s.Standing) || s.OffHistory })
}

// AddRefused takes why the gate refused a file or a list. Only a stray or an unapproved
// signature matters, among those of everyone.
func (b *Book) AddRefused(fault error) {
	e, unapproved := errors.AsType[*gate.UnapprovedError](fault)
	if unapproved && len(e.File.Signatures) == len(e.File.Terms.Participants()) {
		a := b.agreements[e.File.Terms.Digest()]
		if a != nil && (a.unapprovedInList.IsZero() || byDID(e.Signer, a.unapprovedInList) < 0) {
			a.unapprovedInList = e.Signer
		}
	}
	if stray := gate.CompleteButStray(fault); stray != nil {
		a := b.agreementOf(stray.File.Terms)
		if a.strayInList.IsZero() || byDID(stray.Signer, a.strayInList) < 0 {
			a.strayInList = stray.Signer
		}
	}
}

// completeButFor returns a signer whose stray signature is all that keeps the terms from
// being complete, or the zero DID.
func (a *Agreement) completeButFor() did.DID {
	unsigned := a.Unsigned()
	if !a.AmongMany() && len(unsigned) == 1 && a.book.stray[coSignature{unsigned[0], a.Terms.Digest()}] {
		return unsigned[0]
	}
	return a.strayInList
}

// addList keeps only the best of what it is given, since a peer may send any number of lists.
func (a *Agreement) addList(l list) {
	if a.listed == nil {
		a.listed = map[did.DID]bool{}
	}
	for _, s := range l.Signers {
		a.listed[s.Participant] = true
		a.addSignature(signature{s, l.source})
	}
	a.Unchecked = append(a.Unchecked, l.Unchecked...)
	slices.SortFunc(a.Unchecked, byDID)
	a.Unchecked = slices.Compact(a.Unchecked)
	if Full(l.File) && (a.list == nil || compareLists(l, *a.list) < 0) {
		a.list = &l
	}
}

func compareLists(a, b list) int {
	return cmp.Or(
		len(a.Unchecked)-len(b.Unchecked),
		cmp.Compare(a.source, b.source),
		strings.Compare(a.Digest, b.Digest),
	)
}

func byDID(a, b did.DID) int { return strings.Compare(a.String(), b.String()) }

// worth orders standings, the best first.
func worth(s sign.Standing) int {
	if s.Valid() {
		return 0
	}
	return 1 + slices.Index([]sign.Standing{sign.Held, sign.Disowned, sign.Stray}, s)
}

// compareWorth orders two signatures of one party by what they are worth to others, the better first.
func compareWorth(a, b gate.Signer) int {
	return cmp.Or(worth(a.Standing)-worth(b.Standing), before(!a.OffHistory, !b.OffHistory))
}

// compareSigners orders two signatures of one party, the better first, so that every
// reader picks the same one.
func compareSigners(a, b gate.Signer) int {
	return cmp.Or(compareWorth(a, b), compareSignatures(a.Signature, b.Signature))
}

func compareSignatures(a, b agreement.Signature) int {
	aAt, _ := record.ParseTime(a.SignedAt)
	bAt, _ := record.ParseTime(b.SignedAt)
	return cmp.Or(aAt.Compare(bAt), strings.Compare(a.SignedAt, b.SignedAt), strings.Compare(a.Signature, b.Signature))
}

func (a *Agreement) addSignature(s signature) {
	a.addApprovals(s.Signer)
	if keys := a.signedWith[s.Participant]; !slices.ContainsFunc(keys, s.Key.Equal) {
		a.signedWith[s.Participant] = append(keys, s.Key)
	}
	if old, had := a.signatures[s.Participant]; !had || s.betterThan(old) {
		a.signatures[s.Participant] = s
	}
}

func (s signature) betterThan(old signature) bool {
	return cmp.Or(
		compareWorth(s.Signer, old.Signer),
		cmp.Compare(s.source, old.source),
		compareSigners(s.Signer, old.Signer),
	) < 0
}

// collectSignatures takes the co-signature of each proposal and accept, and gives each
// answer to the terms that it is about.
func (b *Book) collectSignatures(ctx context.Context, keys gate.Keys) error {
	for _, proposal := range slices.SortedFunc(maps.Values(b.proposals), gate.ByDate) {
		if err := b.addCarried(ctx, keys, proposal.Terms(), proposal); err != nil {
			return err
		}
	}
	slices.SortFunc(b.answers, func(x, y answer) int {
		if x.signal != nil && y.signal != nil {
			return gate.ByDate(x.signal, y.signal)
		}
		return cmp.Or(x.sentAt.Compare(y.sentAt), strings.Compare(string(x.decision), string(y.decision)))
	})
	for _, each := range b.answers {
		proposal := b.proposals[each.subject]
		if proposal == nil {
			continue
		}
		// The gate has compared a peer's answer with its subject. Ours stay valid when
		// the peer swaps the subject for other text, but no longer answer it.
		if !proposal.Ours() && each.reply.Mismatch(proposal.Env.Digest(), proposal.SentAt, proposal.Terms()) != nil {
			continue
		}
		if each.decision == envelope.Accept {
			if err := b.addCarried(ctx, keys, proposal.Terms(), each.signal); err != nil {
				return err
			}
		}
		if a := b.agreements[proposal.Terms().Digest()]; a != nil {
			a.answers = append(a.answers, each)
			a.addObjection(each.open)
		}
	}
	for _, a := range b.agreements {
		slices.SortFunc(a.Proposals, gate.ByDate)
		for _, carriers := range a.carriers {
			slices.SortFunc(carriers, gate.ByDate)
		}
	}
	return nil
}

// addCarried takes the co-signature in a signal. By rule 1 it counts by its own standing,
// or a party could undo an amendment by disowning only the signal that carried it.
func (b *Book) addCarried(ctx context.Context, keys gate.Keys, terms *agreement.Terms, carrier *gate.Signal) error {
	signer, err := carrier.CoSigner(ctx, keys, terms)
	switch {
	case err != nil && !gate.Refused(err):
		return err
	case !signer.Approved.Enough():
		return nil
	case err != nil || signer.Standing == sign.Stray:
		b.stray[coSignature{carrier.From, terms.Digest()}] = true
	default:
		b.agreementOf(terms).addSignature(signature{signer, inSignal})
	}
	// A stray carrier is kept for its signed date. On unrecognizing a peer, the first release
	// archived only its exits, so every other signal of that peer is stray.
	if a := b.agreements[terms.Digest()]; a != nil {
		a.carriers[carrier.From] = append(a.carriers[carrier.From], carrier)
		a.ShareApprovals(carrier)
	}
	return nil
}

// List returns the terms and signatures of its file, as every participant writes it.
// Between two parties those come from the earliest accept, or from that of the given
// proposal. Among more they come from the list that has everyone, once there is one.
func (a *Agreement) List(proposal *gate.Signal) (*agreement.Terms, []agreement.Signature) {
	terms, chosen := a.Terms, map[did.DID]agreement.Signature{}
	accept, proposal := a.Accept(proposal)
	switch {
	case accept != nil && !a.AmongMany():
		terms = proposal.Terms()
		for _, carrier := range []*gate.Signal{proposal, accept} {
			if carrier.Key.Equal(a.signatures[carrier.From].Key) {
				chosen[carrier.From], _ = carrier.Env.CoSignature()
			}
		}
	case a.list != nil:
		terms = a.list.Terms
		for _, s := range a.list.Signatures {
			chosen[s.Participant] = s
		}
		for _, s := range a.list.Signers {
			if compareWorth(s, a.signatures[s.Participant].Signer) > 0 {
				delete(chosen, s.Participant)
			}
		}
	case proposal != nil:
		terms = proposal.Terms() // for the order of its keys
	}
	for _, best := range a.Signers() {
		chosen[best.Participant] = cmp.Or(chosen[best.Participant], best.Signature)
	}
	return terms, slices.SortedFunc(maps.Values(chosen), func(x, y agreement.Signature) int {
		return byDID(x.Participant, y.Participant)
	})
}
