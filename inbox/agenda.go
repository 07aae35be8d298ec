package inbox

import (
	"cmp"
	"math"
	"slices"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/record"
)

// AgendaKind is why something needs a person.
type AgendaKind string

// The kinds, most urgent first. Whatever is overdue comes before all of them.
const (
	AgendaDisputed    AgendaKind = "disputed"    // an agreement is disputed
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
	// an exit item that is about no one signal. It is the new key's for key-change, the
	// branch's name for refused, the draft's for approve, and otherwise the signal's.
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
	rank := func(item AgendaItem) int {
		if item.Overdue {
			return -1
		}
		return slices.Index([]AgendaKind{
			AgendaDisputed, AgendaFlagged, AgendaMoved, AgendaUndelivered, AgendaOffered, AgendaRefused,
			AgendaApprove, AgendaAnswer, AgendaConclude, AgendaChase, AgendaReview, AgendaTermEnds, AgendaExit,
			AgendaUnvouched, AgendaKeyChange,
		}, item.Kind)
	}
	due := func(item AgendaItem) int64 {
		if start, _, ok := record.DateSpan(item.Due); ok {
			return start.Unix()
		}
		return math.MaxInt64
	}
	return cmp.Or(rank(a)-rank(b), cmp.Compare(due(a), due(b)))
}
