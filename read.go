package flyway

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"time"

	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/ledger"
	"github.com/murmurations-ai/flyway-go/internal/limits"
)

// This file has the methods that read what is on file. None of them needs the key or a network.

// AgendaOptions are the choices in making an agenda.
type AgendaOptions struct {
	// Within is how far to look ahead for dates, and back for news: 30 days if zero,
	// and not at all if negative.
	Within time.Duration
	// Peer, if set, keeps only the items that concern this peer.
	Peer DID
}

// Agenda returns all that needs a person, most urgent first. Peers take turns, so that one
// cannot crowd out the rest: see [inbox.SortAgenda]. opts may be nil.
func (m *Murmuration) Agenda(ctx context.Context, opts *AgendaOptions) ([]inbox.AgendaItem, error) {
	within := max(cmp.Or(orZero(opts).Within, limits.AgendaWindow), 0)
	peer := orZero(opts).Peer
	items, err := ledger.Agenda(ctx, m.records, within, peer)
	if err != nil {
		return nil, err
	}
	undelivered, err := m.courier.Agenda(ctx, m.routes(nil))
	if err != nil {
		return nil, err
	}
	drafts, err := m.Drafts(ctx)
	if err != nil {
		return nil, err
	}
	if !peer.IsZero() {
		undelivered = slices.DeleteFunc(undelivered, func(item inbox.AgendaItem) bool { return item.Peer != peer })
		drafts = slices.DeleteFunc(drafts, func(d *Draft) bool { return !slices.Contains(d.To, peer) })
	}
	items = ledger.WithDrafts(append(items, undelivered...), drafts)
	inbox.SortAgenda(items)
	return items, nil
}

// Dismiss takes the reminder with this key off the agenda, for every clone. It signs
// nothing, and changes no state.
func (m *Murmuration) Dismiss(ctx context.Context, key string) error {
	return ledger.Dismiss(ctx, m.records, key)
}

// Waiting yields the peers' tensions and proposals that we have yet to answer, oldest
// thread first. It is worked out from the records, so a restart loses none.
func (m *Murmuration) Waiting(ctx context.Context) iter.Seq2[*Signal, error] {
	return ledger.Waiting(ctx, m.records)
}

// Threads yields the conversations on file, oldest first. Every signal in them has
// been through the gate in this call.
func (m *Murmuration) Threads(ctx context.Context, f ThreadFilter) iter.Seq2[inbox.Thread, error] {
	return ledger.Threads(ctx, m.records, f)
}

// Thread returns, with its signals, the conversation that holds a signal or an agreement
// with this id. If there are several, as for an agreement among many, it is the oldest.
func (m *Murmuration) Thread(ctx context.Context, id string) (*inbox.Conversation, error) {
	return ledger.Thread(ctx, m.records, id)
}

// Conversation adds its signals to a thread from [Murmuration.Threads].
func (m *Murmuration) Conversation(ctx context.Context, t inbox.Thread) (*inbox.Conversation, error) {
	return ledger.Conversation(ctx, m.records, t)
}

// Check runs the gate on every file in the inbox, and yields each verdict. One bad file
// hides no other. An error, such as an unreadable peers.yaml, ends the sequence.
func (m *Murmuration) Check(ctx context.Context, f Filter) iter.Seq2[inbox.Result, error] {
	return m.box.Check(ctx, f)
}

// Inbox returns the box underneath, to get a signal by its id, or to verify or receive
// the bytes of one that came some other way than by a transport.
func (m *Murmuration) Inbox() *inbox.Box { return m.box }
