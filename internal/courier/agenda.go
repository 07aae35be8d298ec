package courier

import (
	"context"
	"errors"
	"fmt"

	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/ledger"
	"github.com/murmurations-ai/flyway-go/internal/records"
	"github.com/murmurations-ai/flyway-go/internal/remedy"
	"github.com/murmurations-ai/flyway-go/internal/thread"
	"github.com/murmurations-ai/flyway-go/transport"
)

// Agenda returns an item for each signal that has not arrived, and that needs a person.
func (c *Courier) Agenda(ctx context.Context, routes Routes) (items []inbox.AgendaItem, _ error) {
	for d, err := range c.Undelivered(ctx) {
		if err != nil {
			return nil, err
		}
		// The ledger's agenda has the files that do not verify.
		if d.Signal == nil || d.Receipt.Transport == transport.NoneName {
			continue
		}
		title, flags, err := explain(d, c.CheckRoute(ctx, d, routes))
		if err != nil {
			return nil, err
		}
		item := inbox.AgendaItem{Kind: inbox.AgendaUndelivered, ID: d.Signal.ID(), Peer: d.Signal.To(), Title: title}
		items = append(items, ledger.Suggest(item, remedy.Resend(item.ID).With(flags...)))
	}
	return items, nil
}

// explain says why a signal has not arrived, and with which flags to resend it. routeErr is
// from [Courier.CheckRoute], and is returned if it is a failure to read.
func explain(d transport.Delivery, routeErr error) (title string, flags []string, _ error) {
	abandon := []string{"--abandon"}
	switch {
	case errors.Is(routeErr, transport.ErrNoRoute):
		const text = "Our %s has no route. Give the path of the peer's repository, or use --transport instead"
		return fmt.Sprintf(text, d.Signal.Kind()), []string{"--peer", "<PATH>"}, nil
	case records.Untrusted(routeErr):
		return "Its recipient is not recognized, so recognize it again and resend, or abandon it", abandon, nil
	case routeErr != nil:
		return "", nil, routeErr
	case d.Receipt.Transport == "":
		return "Not sent yet", nil, nil
	case d.Receipt.Permanent && d.Signal.Kind() == envelope.KindExit:
		// Giving up would leave the peer believing that we are still bound.
		return thread.Title("Refused, so mend the cause and resend: " + d.Receipt.Detail), nil, nil
	case d.Receipt.Permanent:
		return thread.Title("Refused, so mend the cause and resend, or abandon it: " + d.Receipt.Detail), abandon, nil
	default:
		return thread.Title("Not delivered yet: " + d.Receipt.Detail), nil, nil
	}
}
