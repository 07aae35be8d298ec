package flyway

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/thread"
	"github.com/murmurations-ai/flyway-go/transport"
)

// AgendaOptions are the choices in making an agenda.
type AgendaOptions struct {
	// Within is how far to look ahead for dates, and back for news: 30 days if zero,
	// and not at all if negative.
	Within time.Duration
}

// Agenda returns all that needs a person, most urgent first. opts may be nil.
func (m *Murmuration) Agenda(ctx context.Context, opts *AgendaOptions) ([]inbox.AgendaItem, error) {
	items, err := m.box.Agenda(ctx, max(cmp.Or(orZero(opts).Within, limits.AgendaWindow), 0))
	if err != nil {
		return nil, err
	}
	for d, err := range m.Undelivered(ctx) {
		if err != nil {
			return nil, err
		}
		if d.Signal == nil || d.Receipt.Transport == transport.NoneName {
			continue
		}
		item := inbox.AgendaItem{
			Kind: inbox.AgendaUndelivered, ID: d.Signal.ID(), Peer: d.Signal.To(),
			Title: thread.Title(fmt.Sprintf("Not delivered yet: %s", d.Receipt.Detail)), Action: "flyway resend " + d.Signal.ID(),
		}
		switch {
		case d.Receipt.Transport == "":
			item.Title = "Not sent yet. If the peer has no address, add --transport, or --peer with its path"
		case d.Receipt.Permanent:
			item.Title = thread.Title(fmt.Sprintf("Refused, so mend the cause and resend, or abandon it: %s", d.Receipt.Detail))
			item.Action += " --abandon"
		}
		items = append(items, item)
	}
	slices.SortStableFunc(items, inbox.AgendaItem.Compare)
	return items, nil
}

// Dismiss takes the reminder with this key off the agenda, for every clone.
func (m *Murmuration) Dismiss(ctx context.Context, key string) error { return m.box.Dismiss(ctx, key) }
