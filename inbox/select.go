package inbox

import (
	"context"
	"time"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/store"
)

// A selection says which records a question is about. Reading more than that
// changes no answer, so the zero value, which is everything, always does.
type selection struct {
	// ids selects the threads and agreements that hold a signal, a round or an
	// agreement with one of these ids. If peer is set too, only signals with that peer need match.
	ids []string
	// exitsWith adds our exits to these peers, and theirs to us, from the peer, a
	// project or a syndicate.
	exitsWith []did.DID
	// peer alone selects all that we have with that peer.
	peer did.DID
	// waiting selects the threads in which it is our turn.
	waiting bool
	// agendaFrom and agendaTo, if set, select all that could be on the agenda for
	// that span.
	agendaFrom, agendaTo time.Time
	// unconcluded selects the agreements for which view.awaitsConclusion holds.
	unconcluded bool
	// agreements selects every agreement.
	agreements bool
}

// sources are the records that a story is made of.
type sources struct{ inbox, outbox, agreements lister }

// indexed reports whether a selection costs less than reading everything.
func (b *Box) indexed() bool { return canIndex(b.store) }

func canIndex(s store.Store) bool {
	_, catalogs := s.(store.Cataloger)
	_, feeds := s.(store.Feed)
	return catalogs || feeds
}

// sources returns the selected records, with every record that bears on them.
func (v view) sources(context.Context, selection) (sources, error) {
	return sources{v.folder(string(layout.Inbox)), v.folder(string(layout.Outbox)), v.folder(layout.Agreements)}, nil
}
