package flyway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/thread"
	"github.com/murmurations-ai/flyway-go/peers"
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
		item, err := m.undeliveredItem(ctx, d)
		if err != nil {
			return nil, err
		}
		item.Verb = "resend"
		items = append(items, item)
	}
	slices.SortStableFunc(items, inbox.AgendaItem.Compare)
	return items, nil
}

// undeliveredItem says why a signal has not arrived, and which command deals with that.
func (m *Murmuration) undeliveredItem(ctx context.Context, d transport.Delivery) (inbox.AgendaItem, error) {
	id := d.Signal.ID()
	item := inbox.AgendaItem{Kind: inbox.AgendaUndelivered, ID: id, Peer: d.Signal.To(), Action: "flyway resend " + id}
	switch err := m.courier.CheckRoute(ctx, d, m.routes(nil)); {
	case errors.Is(err, transport.ErrNoRoute):
		item.Title = fmt.Sprintf("Our %s has no route. Give the path of the peer's repository, or use --transport instead", d.Signal.Kind())
		item.Action += " --peer <PATH>"
	case errors.Is(err, peers.ErrUnrecognized), errors.Is(err, peers.ErrBadRecognition):
		item.Title = "Its recipient is not recognized, so recognize it again and resend, or abandon it"
		item.Action += " --abandon"
	case err != nil:
		return item, err
	case d.Receipt.Transport == "":
		item.Title = "Not sent yet"
	case d.Receipt.Permanent && d.Signal.Kind() == envelope.KindExit:
		// Giving up would leave the peer believing that we are still bound.
		item.Title = thread.Title("Refused, so mend the cause and resend: " + d.Receipt.Detail)
	case d.Receipt.Permanent:
		item.Title = thread.Title("Refused, so mend the cause and resend, or abandon it: " + d.Receipt.Detail)
		item.Action += " --abandon"
	default:
		item.Title = thread.Title("Not delivered yet: " + d.Receipt.Detail)
	}
	return item, nil
}

// Dismiss takes the reminder with this key off the agenda, for every clone.
func (m *Murmuration) Dismiss(ctx context.Context, key string) error { return m.box.Dismiss(ctx, key) }
