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

// announcedMove returns the body of a peer's notice that it has moved, if the signal is one.
func announcedMove(j records.Judged) (envelope.Notice, bool) {
	if j.Signal == nil || j.Signal.Ours() {
		return envelope.Notice{}, false
	}
	notice, _ := j.Signal.Body.(envelope.Notice)
	return notice, remedy.IsPlainAddress(notice.Address)
}

// Announcers returns the peers that have ever sent us a notice of an address that matches.
func Announcers(ctx context.Context, r *records.Records, matches func(address string) bool) ([]did.DID, error) {
	v, err := r.Current(ctx)
	if err != nil {
		return nil, err
	}
	var all []did.DID
	see := func(j records.Judged) {
		if notice, ok := announcedMove(j); ok && matches(notice.Address) {
			all = append(all, j.Signal.From)
		}
	}
	_, err = (&reader{view: v, see: see}).readSelected(ctx, Selection{set: movedSet})
	return all, err
}

// A move is what the agenda needs of a notice that its sender has moved.
type move struct {
	id, address string
	revision    int
	sentAt      time.Time
	// current is 1 if its sender's present key signed it. Revisions may start again after a change of key.
	current int
}

func (m move) isAfter(other move) bool {
	return cmp.Or(m.current-other.current, m.revision-other.revision,
		m.sentAt.Compare(other.sentAt), cmp.Compare(m.id, other.id)) > 0
}

// latestMoves has each peer's latest valid notice of a move.
type latestMoves map[did.DID]move

func (all latestMoves) see(j records.Judged) {
	notice, ok := announcedMove(j)
	if !ok || j.Refusal != nil {
		return
	}
	m := move{id: j.Signal.ID, address: notice.Address, revision: notice.Revision, sentAt: j.Signal.SentAt}
	if j.Signal.Standing == sign.Current {
		m.current = 1
	}
	if m.isAfter(all[j.Signal.From]) {
		all[j.Signal.From] = m
	}
}

// entries returns an entry for each peer that we have yet to recognize at its new address.
func (all latestMoves) entries(ctx context.Context, trust *peers.Trust) (entries []entry, _ error) {
	for _, id := range trust.Listed() {
		peer, err := trust.Peer(ctx, id)
		if err != nil && !records.Untrusted(err) {
			return nil, err
		}
		told, wasTold := all[id]
		if err != nil || !wasTold && peer.GitURL == "" {
			continue
		}
		// Its profile tells of a move that came before we met, or whose notice has not arrived.
		address, revision, err := trust.Address(ctx, id)
		if err != nil {
			return nil, err
		}
		profileIsLater := remedy.IsPlainAddress(address) && address != told.address && revision > told.revision
		switch {
		case profileIsLater && !layout.SameRepository(address, peer.GitURL):
			// A profile can be replaced without trace, so [Announcers] cannot vouch for this command.
			command := remedy.RecognizeURL(address).With("--fingerprint", peer.Fingerprint)
			entries = append(entries, moveEntry(id, move{id: "profile", address: address, revision: revision}, command))
		case wasTold && !profileIsLater && !isAt(peer, told.address):
			entries = append(entries, moveEntry(id, told, remedy.RecognizeURL(told.address)))
		}
	}
	return entries, nil
}

// isAt reports whether we reach a peer at an address. Another port or protocol counts as another
// address, since a peer may move because the old one has stopped working.
func isAt(peer peers.Peer, address string) bool {
	if peer.GitURL == "" {
		_, _, byPullRequest := layout.GitHubRepoAt(peer.DID, address)
		spelled, _ := did.FromRepoURL(address)
		return byPullRequest && spelled == peer.DID
	}
	return layout.SameAddress(peer.GitURL, address)
}

func moveEntry(peer did.DID, m move, command remedy.Command) entry {
	item := inbox.AgendaItem{Kind: inbox.AgendaMoved, ID: m.id, Peer: peer, GitURL: m.address}
	item.Title = "Has moved to " + m.address
	// The key leaves out the notice's id, since two clones of the peer may each have sent one.
	key := ReminderKey(string(item.Kind), peer.String(), m.address, strconv.Itoa(m.revision))
	return reminder(item, key).offering(command)
}
