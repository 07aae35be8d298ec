package courier

import (
	"context"
	"errors"
	"strings"

	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/ledger"
	"github.com/murmurations-ai/flyway-go/internal/records"
	"github.com/murmurations-ai/flyway-go/internal/remedy"
	"github.com/murmurations-ai/flyway-go/peers"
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
		d.Err = c.CheckRoute(ctx, d, routes)
		switch {
		case d.Err == nil && d.Receipt.Cause == transport.CauseNoRoute:
			d.Receipt.Cause, d.Receipt.Detail = "", "it had no route at the last attempt, but has one now"
		case d.Err != nil && !errors.Is(d.Err, transport.ErrNoRoute) && !records.Untrusted(d.Err):
			return nil, d.Err
		}
		items = append(items, Advise(d))
	}
	return items, nil
}

// Advise returns the agenda's item for a signal that has not arrived. It goes by the delivery's
// Err, or by its receipt if that is nil.
//
// Unlike other titles, this one is not cut short, since a transport puts its remedy last. Each
// bounds what it quotes of a host.
func Advise(d transport.Delivery) inbox.AgendaItem {
	cause, detail := d.Receipt.Cause, d.Receipt.Detail
	if d.Err != nil {
		cause, detail = causeOf(d.Err), d.Err.Error()
	}
	title, command := mending(d, cause)
	if detail != "" {
		title += ". Cause: " + strings.Join(strings.Fields(detail), " ")
	}
	item := inbox.AgendaItem{Kind: inbox.AgendaUndelivered, ID: d.Signal.ID(), Peer: d.Signal.To(), Title: title}
	return ledger.Suggest(item, command)
}

// mending returns the command that mends a failure, or tries again once a person has, and the
// words that lead up to it.
//
// Abandoning is the command only if nobody can mend the cause, or we chose it. It never is for
// an ending, since the peer would go on believing that we are bound.
func mending(d transport.Delivery, cause transport.Cause) (string, remedy.Command) {
	resend := remedy.Resend(d.Signal.ID())
	switch {
	case errors.Is(d.Err, peers.ErrWithdrawn) && !isEnding(d.Signal):
		return "Abandon it, unless you mean to recognize its recipient again", resend.With("--abandon")
	case errors.Is(d.Err, peers.ErrUnrecognized):
		return "Recognize its recipient again, by git URL, path or DID, and sync", remedy.RecognizeAt("<PEER>")
	case errors.Is(d.Err, peers.ErrBadRecognition):
		return "Mend our recognition of its recipient, and sync", remedy.Mend()
	case cause == transport.CauseAbsent:
		return "If its recipient has moved, recognize it at its new git URL, and sync. If not, sync keeps trying",
			remedy.RecognizeAt("<URL>")
	case cause == transport.CauseNoRoute:
		return "Give the path of the peer's repository, or use --transport instead", resend.With("--peer", "<PATH>")
	case cause == transport.CauseTransport:
		return "It needs another transport", resend.With("--transport", "<NAME>")
	case cause == transport.CausePrivateAddress:
		return "Go on only if you trust its recipient's host", resend.With("--allow-private-host")
	case cause == transport.CauseContent && !isEnding(d.Signal):
		return "Refused for good, so send a new signal, and abandon this one", resend.With("--abandon")
	case d.Receipt.State == transport.Declined:
		return "Offer it again only if its recipient agrees", resend
	case d.Receipt.Code == inbox.ErrUnknownSubject:
		return "Its recipient lacks what it answers, and may have been restored from a backup. " +
			"Resend it once they have reconciled", resend
	case d.Receipt.Permanent:
		return "Refused, so mend the cause and resend", resend
	case d.Receipt.Transport == "":
		return "Not sent yet", resend
	default:
		return "Not delivered yet", resend
	}
}
