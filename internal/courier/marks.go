package courier

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"path"
	"slices"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/ledger"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/records"
	"github.com/murmurations-ai/flyway-go/store"
	"github.com/murmurations-ai/flyway-go/transport"
)

// A mark is a file that says one thing by existing. Unlike a receipt it names no
// place, so it always goes into git. Its text never varies, so clones cannot conflict.
const (
	pullRequestMarkText = "# flyway: GitHub may be asked about this signal. Not signed; safe to delete.\n"
	privateMarkText     = "# flyway: this signal is not pushed to its recipient's git URL " +
		"unless that is asked for. Not signed.\n"
	folderMarkText = "# flyway: this peer was recognized from a folder, " +
		"so its first pull request must be asked for. Not signed.\n"
)

func (c *Courier) mark(ctx context.Context, name, text string) error {
	return records.CreateOnce(ctx, c.store, name, []byte(text))
}

// hasMark takes anything in a mark's place for the mark, even a folder or a symlink. Most
// marks keep a signal private, so that is the safe mistake.
func (c *Courier) hasMark(ctx context.Context, name string) (bool, error) {
	_, err := c.store.Get(ctx, name, limits.Record)
	switch {
	case errors.Is(err, store.ErrNotFound):
		return false, nil
	case err != nil && !store.Unusable(err):
		return false, fmt.Errorf("reading %s: %w", name, err)
	default:
		return true, nil
	}
}

// markRoute keeps what must be known of an attempt even if its receipt is lost.
func (c *Courier) markRoute(ctx context.Context, a *attempt) {
	switch {
	case named(a.routes.GitHub, a.via.Name()) && a.to.onGitHub():
		name := layout.PullRequestMark(a.to.did, a.parcel.ID)
		c.warn(ctx, name, c.mark(ctx, name, pullRequestMarkText))
	case a.routes.Via != nil && !a.routes.public(a.via) && a.to.gitURL != "":
		name := layout.PrivateMark(a.to.did, a.parcel.ID)
		c.warn(ctx, name, c.mark(ctx, name, privateMarkText))
	}
}

// keptOffGitHub reports whether we may only ever have used folders with a peer. That
// is so if no signal to it was meant to become a pull request, and either we
// recognized it from a folder, or a signal went to a folder or has lost its route.
//
// Earlier releases did not note a recognition from a folder. So an ending or a notice, which
// may be our first signal to a fellow signer, is also kept off if that is so of all our peers.
func (c *Courier) keptOffGitHub(ctx context.Context, gitHub string, q routing) (bool, error) {
	marks := path.Dir(layout.PullRequestMark(q.to.did, "any"))
	if marked, err := anyMark(c.list(ctx, marks)); marked || err != nil {
		return false, err
	}
	earlier, err := oldestFirst(c.sentBefore(ctx, q.to.did, q.signal))
	if err == nil && c.awaitRoutes(ctx, earlier) {
		earlier, err = oldestFirst(c.sentBefore(ctx, q.to.did, q.signal))
	}
	switch {
	case err != nil:
		return false, err
	case anyWentBy(earlier, gitHub): // The first release wrote no marks.
		return false, nil
	case anyWentBy(earlier, transport.FolderName, ""):
		return true, nil
	}
	fromFolder, err := c.hasMark(ctx, layout.FolderMark(q.to.did))
	mayBeOurFirst := q.signal == nil || isEnding(q.signal) || isNotice(q.signal)
	if err != nil || fromFolder || !mayBeOurFirst {
		return fromFolder, err
	}
	if marked, err := anyMark(c.store.List(ctx, layout.PullRequestMarks, limits.Record)); marked || err != nil {
		return false, err
	}
	toAnyone, err := oldestFirst(c.sentBefore(ctx, did.DID{}, q.signal))
	return !anyWentBy(toAnyone, gitHub) && anyWentBy(toAnyone, transport.FolderName, ""), err
}

func anyMark(listing iter.Seq2[store.Record, error]) (bool, error) {
	for rec, err := range listing {
		if err != nil || path.Ext(rec.Name) == ".yaml" {
			return err == nil, err
		}
	}
	return false, nil
}

// anyWentBy reports whether a receipt names one of the transports. That of a lost route is "".
func anyWentBy(deliveries []transport.Delivery, transports ...string) bool {
	return slices.ContainsFunc(deliveries, func(d transport.Delivery) bool {
		return slices.Contains(transports, d.Receipt.Transport)
	})
}

// choseOnlyFolders reports whether each earlier signal to a peer went to a folder, and we
// chose that at least once although the peer had a git URL.
func (c *Courier) choseOnlyFolders(ctx context.Context, q routing) (bool, error) {
	marked := map[string]bool{}
	for rec, err := range c.list(ctx, path.Dir(layout.FolderMark(q.to.did))) {
		if err != nil {
			return false, err
		}
		if rec.Name != layout.FolderMark(q.to.did) {
			marked[rec.Name] = true
		}
	}
	if len(marked) == 0 {
		return false, nil
	}
	// This stops at the first that did not, so a conversation that has moved to git stays cheap.
	for d, err := range c.sentBefore(ctx, q.to.did, q.signal) {
		if err != nil {
			return false, err
		}
		lostButPrivate := d.Receipt.Transport == "" && marked[layout.PrivateMark(q.to.did, d.Signal.ID())]
		if d.Receipt.Transport != transport.FolderName && !lostButPrivate {
			return false, nil
		}
	}
	return true, nil
}

// sentBefore yields our signals to a peer, or to any if that is zero, other than s, which
// may be nil. It leaves out later ones that have no route, so that signals sent together
// do not bar each other, and notices, which only follow the routes of the rest.
func (c *Courier) sentBefore(
	ctx context.Context, peer did.DID, s *inbox.Signal,
) iter.Seq2[transport.Delivery, error] {
	return func(yield func(transport.Delivery, error) bool) {
		for d, err := range ledger.Outbox(ctx, c.records, inbox.Filter{Peer: peer}) {
			if err == nil && (d.Signal == nil || isNotice(d.Signal)) {
				continue
			}
			if err == nil {
				d.Receipt, err = c.Receipt(ctx, d.Signal)
			}
			if err != nil {
				yield(transport.Delivery{}, err)
				return
			}
			isEarlier := s == nil || d.Receipt.Transport != "" ||
				inOrderSent(d, transport.Delivery{Path: s.Path(), Signal: s}) < 0
			if isEarlier && !yield(d, nil) {
				return
			}
		}
	}
}
