package inbox

import (
	"cmp"
	"math"
	"slices"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/record"
)

// AgendaKind is why something needs a person.
type AgendaKind string

// The kinds, most urgent first. Whatever is overdue ranks before all but the first.
const (
	AgendaReconcile   AgendaKind = "reconcile"   // a peer answers a signal that we lack, so we may have lost records
	AgendaDisputed    AgendaKind = "disputed"    // an agreement is disputed
	AgendaUnendorsed  AgendaKind = "unendorsed"  // a peer shows a key that we do not follow without a person's say
	AgendaFlagged     AgendaKind = "flagged"     // a file does not verify
	AgendaMoved       AgendaKind = "moved"       // a peer has a new git URL
	AgendaUndelivered AgendaKind = "undelivered" // a signal of ours has not reached its peer
	AgendaOffered     AgendaKind = "offered"     // a signal waits on a branch; only the command and MCP list these
	AgendaRefused     AgendaKind = "refused"     // a branch offers what we do not take; likewise
	AgendaApprove     AgendaKind = "approve"     // a draft waits for our people, or for our key
	AgendaAnswer      AgendaKind = "answer"      // it is our turn
	AgendaConclude    AgendaKind = "conclude"    // all have signed; the file is not written or not passed on
	AgendaChase       AgendaKind = "chase"       // a deadline has passed, or a party has to be asked for its exit
	AgendaReview      AgendaKind = "review"      // an agreement's review is near or past
	AgendaTermEnds    AgendaKind = "term-ends"   // so is the end of its term
	AgendaExit        AgendaKind = "exit"        // a peer has left something
	AgendaUnvouched   AgendaKind = "unvouched"   // a change of key leaves a signature or an ending unconfirmed
	AgendaKeyChange   AgendaKind = "key-change"  // a peer has changed its key
)

// An AgendaItem is one thing that needs a person.
type AgendaItem struct {
	Kind AgendaKind `json:"kind"`
	// ID is the agreement's for conclude, review, term-ends, disputed and unvouched, and for
	// an exit item that is about no one signal. It is the new key's for key-change and unendorsed,
	// the branch's name for refused, the draft's for approve, and otherwise the signal's.
	ID string `json:"id"`
	// AgreementID is set if the item is about an agreement.
	AgreementID string `json:"agreementId,omitempty"`
	// Peer is the other party, or the first of them.
	Peer did.DID `json:"peer"`
	// GitURL is set for moved. It is where the peer says that it is now.
	GitURL string `json:"gitUrl,omitempty"`
	// Title may be a peer's text.
	Title string `json:"title"`
	// Due is a date as it was written, or empty.
	Due     string `json:"due"`
	Overdue bool   `json:"overdue"`
	// Action is the command that deals with it. It holds only ids, DIDs, a git URL that
	// no shell acts on, and <WORDS> where a person has to decide.
	Action string `json:"action"`
	// Verb is the name of the command in Action, such as "respond".
	Verb string `json:"-"`
	// Key is for flyway.Murmuration.Dismiss. Only reminders and news have one.
	Key string `json:"key,omitempty"`
}

// Compare orders items by urgency, for [slices.SortStableFunc].
func (a AgendaItem) Compare(b AgendaItem) int {
	due := func(item AgendaItem) int64 {
		if start, _, ok := record.DateSpan(item.Due); ok {
			return start.Unix()
		}
		return math.MaxInt64
	}
	return cmp.Or(a.rank()-b.rank(), cmp.Compare(due(a), due(b)))
}

func (a AgendaItem) rank() int {
	switch {
	case a.Kind == AgendaReconcile:
		return -2 // until that is done, every other item may be wrong
	case a.Overdue:
		return -1
	}
	return slices.Index([]AgendaKind{
		AgendaDisputed, AgendaUnendorsed, AgendaFlagged, AgendaMoved, AgendaUndelivered, AgendaOffered, AgendaRefused,
		AgendaApprove, AgendaAnswer, AgendaConclude, AgendaChase, AgendaReview, AgendaTermEnds, AgendaExit,
		AgendaUnvouched, AgendaKeyChange,
	}, a.Kind)
}

// SortAgenda puts items in the agenda's order: the most urgent kind first, and within a kind,
// one item of each peer in turn. A peer can make its own items urgent, so only its first ten
// come before other peers' less urgent ones. Its next ten come after those, and so on.
func SortAgenda(items []AgendaItem) {
	// A group is one peer's items of one rank, in one round of ten.
	type group struct {
		peer        did.DID
		round, rank int
	}
	type placed struct {
		AgendaItem
		group
		turn int
	}
	slices.SortStableFunc(items, AgendaItem.Compare)
	all := make([]placed, len(items))
	ofPeer, ofGroup := map[did.DID]int{}, map[group]int{}
	for i, item := range items {
		g := group{item.Peer, ofPeer[item.Peer] / limits.AgendaRound, item.rank()}
		all[i] = placed{item, g, ofGroup[g]}
		ofPeer[item.Peer]++
		ofGroup[g]++
	}
	slices.SortStableFunc(all, func(a, b placed) int {
		return cmp.Or(a.round-b.round, a.group.rank-b.group.rank, a.turn-b.turn)
	})
	for i := range all {
		items[i] = all[i].AgendaItem
	}
}
