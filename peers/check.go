package peers

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/roster"
	"github.com/murmurations-ai/flyway-go/sign"
	"github.com/murmurations-ai/flyway-go/store"
)

// This file decides whether a peer that peers.yaml lists is recognized.

// A checkedPeer is what [Trust.recognized] found.
type checkedPeer struct {
	entry roster.Entry
	err   error
}

// recognized returns the entry that counts for a peer, or an error of [Trust.Peer]. If the
// peer does not count, but we did sign its entry, it returns that entry with the error.
func (t *Trust) recognized(ctx context.Context, id did.DID) (roster.Entry, error) {
	if id.IsZero() || !t.Lists(id) {
		return roster.Entry{}, errNotListed(id)
	}
	checked, err := t.checked.get(id, 0, func() (checkedPeer, int, error) {
		entry, err := t.checkPeer(ctx, id)
		if notRecognized(err) {
			return checkedPeer{entry, err}, 0, nil // an answer, which is worth remembering
		}
		return checkedPeer{entry: entry}, 0, err
	})
	return checked.entry, cmp.Or(err, checked.err)
}

// checkPeer decides whether a listed peer counts:
//  1. We signed its entry.
//  2. No archive ended that entry, or an archive names the one that took its place.
//  3. The entry undoes each unrecognition of the peer.
//  4. Our copy of the peer's document holds the pinned key. An entry that pins a history,
//     or is from an archive, needs no copy, so no kill or merge can make the two disagree.
func (t *Trust) checkPeer(ctx context.Context, id did.DID) (roster.Entry, error) {
	entry, err := t.listedEntry(ctx, id) // Rule 1.
	if err != nil {
		return entry, err
	}
	fetched, err := t.snapshotOfPeer(ctx, id)
	if err != nil {
		return roster.Entry{}, err
	}
	entry, err = t.entryInForce(ctx, entry) // Rule 2.
	if err != nil && !errors.Is(err, errEnded) {
		return entry, err
	}
	// Rule 3. If it fails along with rule 2, it is the one to report.
	if err := cmp.Or(t.checkUnrecognitions(ctx, fetched, entry), err); err != nil {
		return entry, err
	}
	if entry.Head.IsZero() && !entry.FromArchive {
		err = t.checkDocumentCopy(ctx, fetched, &entry) // Rule 4.
	}
	return entry, err
}

// snapshotOfPeer fetches all that checkPeer reads about a listed peer with no archives, which is
// the usual case. For any other it returns nil.
func (t *Trust) snapshotOfPeer(ctx context.Context, id did.DID) (snapshot, error) {
	archives := layout.PeerFolder(layout.Recognitions, id) + "/"
	fetched, err := t.registry.takeSnapshot(ctx, archives, layout.LatestUnrecognition(id), layout.PeerDocument(id))
	if !errors.Is(fetched[archives].Err, store.ErrNotFound) {
		return nil, err
	}
	// This spares archivesOf the listing.
	_, err = t.archives.get(id, 0, func() ([]archive, int, error) { return nil, 0, nil })
	return fetched, err
}

// listedEntry returns the entry that peers.yaml has for a listed peer, if we signed it.
func (t *Trust) listedEntry(ctx context.Context, id did.DID) (roster.Entry, error) {
	bad := func(cause error) (roster.Entry, error) {
		return roster.Entry{}, fmt.Errorf("%w: the entry for %s in %s: %w", ErrBadRecognition, id, layout.Roster, cause)
	}
	listed := t.roster.byDID[id]
	err := t.checkOurs(ctx, sign.Recognition, &listed.ownRecord)
	switch {
	case err != nil && !errors.Is(err, sign.ErrInvalid):
		return roster.Entry{}, err
	case listed.ambiguous:
		return bad(errors.New("it is listed more than once; run flyway mend"))
	case err != nil:
		return bad(err)
	}
	entry, err := listed.parse()
	if err != nil {
		return bad(err)
	}
	return entry, nil
}

// checkDocumentCopy requires our copy of the peer's document to hold the pinned key. For an
// entry that pins no route, it takes the inbox URL from there.
func (t *Trust) checkDocumentCopy(ctx context.Context, fetched snapshot, e *roster.Entry) error {
	name := layout.PeerDocument(e.DID)
	data, err := fetched.over(t.registry.store)(ctx, name, limits.Record)
	if store.Unusable(err) {
		return fmt.Errorf("%w: %w", ErrBadRecognition, err)
	} else if err != nil {
		return err
	}
	url, err := t.roster.byDID[e.DID].inboxURL.get(data, nil, func() (string, error) { return inboxIn(data, *e) })
	if err != nil {
		return fmt.Errorf("%w: %s: %w", ErrBadRecognition, name, err)
	}
	if e.InboxURL == "" && e.GitURL == "" {
		e.InboxURL = url
	}
	return nil
}

// inboxIn returns the inbox URL in a document. It fails unless that holds an entry's DID and key.
func inboxIn(document []byte, e roster.Entry) (string, error) {
	doc, err := did.ParseDocument(document)
	if err != nil {
		return "", err
	}
	public, err := doc.Key(e.Key.ID)
	if err != nil {
		return "", err
	}
	if doc.ID() != e.DID || !public.Equal(e.Key.Public) {
		return "", errors.New("it does not hold the DID and key that we pinned")
	}
	return doc.InboxURL(), nil
}
