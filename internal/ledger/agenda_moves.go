package ledger

import (
	"cmp"
	"context"
	"strconv"
	"time"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/records"
	"github.com/murmurations-ai/flyway-go/internal/remedy"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/sign"
)

// announcedMove returns the body of a peer's valid notice that it has moved, if the signal is one.
func announcedMove(j records.Judged) (envelope.Notice, bool) {
	if j.Refusal != nil || j.Signal == nil || j.Signal.Ours() {
		return envelope.Notice{}, false
	}
	notice, _ := j.Signal.Body.(envelope.Notice)
	return notice, remedy.CanSpell(notice.Address)
}

// A move is what the agenda needs of a notice that its sender has moved.
type move struct {
	id, address string
	revision    int
	sentAt      time.Time
	// current is 1 if its sender's present key signed it. Revisions may start again after a change of key.
	current int
}

// latestMoves has each peer's latest move.
type latestMoves map[did.DID]move

func (all latestMoves) see(j records.Judged) {
	notice, ok := announcedMove(j)
	if !ok {
		return
	}
	m := move{id: j.Signal.ID, address: notice.Address, revision: notice.Revision, sentAt: j.Signal.SentAt}
	if j.Signal.Standing == sign.Current {
		m.current = 1
	}
	last := all[j.Signal.From]
	order := cmp.Or(m.current-last.current, m.revision-last.revision,
		m.sentAt.Compare(last.sentAt), cmp.Compare(m.id, last.id))
	if order > 0 {
		all[j.Signal.From] = m
	}
}

// entries returns an entry for each peer that we have yet to recognize at its new address.
func (all latestMoves) entries(ctx context.Context, trust *peers.Trust) (entries []entry, _ error) {
	for _, id := range trust.Listed() {
		m, moved := all[id]
		if !moved {
			continue
		}
		peer, err := trust.Peer(ctx, id)
		if records.Untrusted(err) {
			continue
		} else if err != nil {
			return nil, err
		}
		// A later profile means that it has moved on again, and that a person has followed it there.
		latest, revision, err := trust.Address(ctx, id)
		if err != nil {
			return nil, err
		}
		movedOn := revision > m.revision && latest != m.address && layout.SameRepository(latest, peer.GitURL)
		if movedOn || layout.SameRepository(m.address, peer.GitURL) {
			continue
		}
		item := inbox.AgendaItem{
			Kind: inbox.AgendaMoved, ID: m.id, Peer: id, GitURL: m.address, Title: "Has moved to " + m.address,
		}
		// The key leaves out the notice's id, since two clones of the peer may each have sent one.
		key := ReminderKey(string(item.Kind), id.String(), m.address, strconv.Itoa(m.revision))
		entries = append(entries, reminder(item, key).offering(remedy.FollowMove(m.address)))
	}
	return entries, nil
}
