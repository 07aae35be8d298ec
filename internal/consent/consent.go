// Package consent decides what binds a party. It does no I/O.
//
// The state of an agreement follows from two sets that only grow, signatures and
// endings, and never from the order in which they arrived. Any participant may leave
// at any time, so resolving every doubt to "ended" gives nobody a new power.
//
//	signatures ──► complete ──► in force ──► superseded, by an amendment that took effect
//	endings ───────────────────────────────► closed
//
// There are four rules, numbered as in docs/protocol.md:
//
//  1. Nothing revives (state.go). An amendment that has taken effect supersedes its
//     parent for good.
//  2. An ending runs down the line (endings.go). It also closes the amendments of
//     the terms that it lists.
//  3. One live signature (line.go). While ours stands on some terms, we sign
//     nothing else in their line but an amendment of them.
//  4. Pass it on (passon.go). Among three or more, everyone tells the others of the
//     complete list of signatures, and of each ending.
//
// An amendment may go on without some parties, once they have left (without.go).
//
// Add what the gate made of each record to a [Book], call [Book.Decide], then read it.
package consent

import (
	"context"
	"slices"
	"strings"

	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/internal/gate"
	"github.com/murmurations-ai/flyway-go/sign"
)

// A Book has all that one party holds about agreements.
type Book struct {
	us         did.DID
	agreements map[string]*Agreement   // by terms digest
	byID       map[string][]*Agreement // by id in lower case
	proposedIn map[string][]*Agreement // by the id of each proposal
	amending   map[string][]*Agreement // by the digest that they amend

	proposals map[string]*gate.Signal // the final ones, of any standing, by path
	answers   []answer
	listing   map[string][]*gate.Signal // endings, by each digest in their closes
	exits     map[exitKey][]*gate.Signal

	// concluding has the notices that we sent in place of conclusions, by terms digest.
	concluding map[string][]*gate.Signal

	// stray has the stray co-signatures that signals carry.
	stray map[coSignature]bool

	lines lines

	invalidFiles []gate.FileVerdict
	// unrecognized has the owners of held signatures that we no longer recognize.
	unrecognized map[did.DID]bool
}

// New returns an empty book for a party.
func New(us did.DID) *Book {
	return &Book{
		us:           us,
		agreements:   map[string]*Agreement{},
		byID:         map[string][]*Agreement{},
		proposedIn:   map[string][]*Agreement{},
		amending:     map[string][]*Agreement{},
		proposals:    map[string]*gate.Signal{},
		listing:      map[string][]*gate.Signal{},
		exits:        map[exitKey][]*gate.Signal{},
		concluding:   map[string][]*gate.Signal{},
		stray:        map[coSignature]bool{},
		unrecognized: map[did.DID]bool{},
	}
}

// Us returns the party whose book this is.
func (b *Book) Us() did.DID { return b.us }

// Add takes a signal of any standing, and passes over one that bears on no agreement.
// A conclusion's list comes separately, through [Book.AddList].
func (b *Book) Add(s *gate.Signal) {
	for _, digest := range s.Env.Closes() {
		b.listing[digest] = append(b.listing[digest], s)
	}
	switch {
	case s.Kind == envelope.KindExit:
		b.addExit(s)
	case s.Kind == envelope.KindRespond:
		b.addAnswer(s)
	case s.Terms() != nil && b.proposals[s.Path()] == nil:
		b.addProposal(s)
	}
}

// AddNotice takes a notice of any standing. What it encloses is added apart, once that is judged.
func (b *Book) AddNotice(s *gate.Signal) {
	if digest := s.Concludes(); digest != "" && s.Ours() {
		b.concluding[digest] = append(b.concluding[digest], s)
	}
}

// agreementOf returns the agreement with these terms, which it adds if need be.
func (b *Book) agreementOf(terms *agreement.Terms) *Agreement {
	digest := terms.Digest()
	if known := b.agreements[digest]; known != nil {
		return known
	}
	a, id := b.newAgreement(terms), strings.ToLower(terms.ID())
	b.agreements[digest] = a
	b.byID[id] = append(b.byID[id], a)
	if a.amends != "" {
		b.amending[a.amends] = append(b.amending[a.amends], a)
	}
	return a
}

// Decide gives every agreement its state. keys says what each co-signature is worth.
func (b *Book) Decide(ctx context.Context, keys gate.Keys) error {
	if err := b.collectSignatures(ctx, keys); err != nil {
		return err
	}
	for _, lists := range []map[string][]*Agreement{b.byID, b.proposedIn, b.amending} {
		for _, list := range lists {
			slices.SortFunc(list, byID)
		}
	}
	for _, a := range b.agreements {
		a.findEndings()
		if err := a.weighDoubts(ctx, keys); err != nil {
			return err
		}
		if err := b.noteUnrecognized(ctx, keys, a); err != nil {
			return err
		}
	}
	for _, a := range b.agreements {
		a.findSuccessor()
	}
	b.lines = b.drawLines()
	for _, a := range b.agreements {
		a.State, a.Dispute = a.state()
	}
	return nil
}

// noteUnrecognized tells apart the two causes of a held signature: its owner has not
// vouched for it, or we have unrecognized its owner.
func (b *Book) noteUnrecognized(ctx context.Context, keys gate.Keys, a *Agreement) error {
	for _, p := range a.participants {
		heldEnding := slices.ContainsFunc(a.own, func(e *gate.Signal) bool {
			return e.From == p && e.Standing == sign.Held
		})
		if !heldEnding && a.signatures[p].Standing != sign.Held {
			continue
		}
		_, _, err := keys.Pinned(ctx, p)
		if err != nil && !gate.Refused(err) {
			return err
		}
		b.unrecognized[p] = err != nil
	}
	return nil
}
