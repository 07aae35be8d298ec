package ledger

import (
	"context"
	"time"

	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/records"
	"github.com/murmurations-ai/flyway-go/internal/remedy"
	"github.com/murmurations-ai/flyway-go/internal/thread"
	"github.com/murmurations-ai/flyway-go/peers"
)

// This file puts peers' changes of key on the agenda.

// keyChangeEntries returns the news of peers' recent changes of key.
func keyChangeEntries(ctx context.Context, trust *peers.Trust, since time.Time) (entries []entry, _ error) {
	for _, id := range trust.Listed() {
		peer, err := trust.Peer(ctx, id)
		if err != nil && !records.Untrusted(err) {
			return nil, err
		}
		if err != nil || peer.KeyChangedAt.IsZero() || peer.KeyChangedAt.Before(since) {
			continue
		}
		item := inbox.AgendaItem{Kind: inbox.AgendaKeyChange, ID: peer.Key.ID, Peer: id, Title: "Changed its key"}
		if peer.KeyChangedBy == peers.FollowedTheft {
			item.Title += ", because the old one was stolen"
		}
		entries = append(entries, reminder(item, keyOf(item)))
	}
	return entries, nil
}

// NoteUnendorsed keeps for the agenda that a peer shows keys which we do not follow without a
// person's say. With a nil change, it notes that the peer no longer does.
func NoteUnendorsed(ctx context.Context, r *records.Records, peer peers.Peer, change *peers.KeyChange) error {
	var next records.Note
	if change != nil {
		next = records.Note{Peer: peer.DID, ID: change.New.ID, About: pinOf(peer), Text: change.New.String()}
	}
	return r.UpdateNote(ctx, layout.UnendorsedNotes, peer.DID, func(records.Note) records.Note { return next })
}

// pinOf returns a text that changes whenever we pin another key or key history of a peer.
func pinOf(peer peers.Peer) string { return peer.Key.String() + " " + peer.KeyHistory }

// unendorsedEntries returns an entry for each noted change that nobody has dealt with, by
// confirming it or by unrecognizing the peer.
func unendorsedEntries(ctx context.Context, v records.View) (entries []entry, _ error) {
	notes, err := v.Notes(ctx, layout.UnendorsedNotes)
	if err != nil {
		return nil, err
	}
	for _, n := range notes {
		peer, err := v.Trust.Peer(ctx, n.Peer)
		if err != nil && !records.Untrusted(err) {
			return nil, err
		}
		if err != nil || pinOf(peer) != n.About {
			continue
		}
		item := inbox.AgendaItem{Kind: inbox.AgendaUnendorsed, ID: thread.Title(n.ID), Peer: n.Peer}
		item.Title = "Shows a change of key that the key we trust has not endorsed, so we refuse what the new one signs. " +
			"Ask its people for their fingerprint, by another way than its host"
		command := remedy.Recognize(n.Peer)
		if remedy.IsPlainAddress(peer.GitURL) {
			command = remedy.RecognizeURL(peer.GitURL)
		} else if peer.InboxURL == "" {
			command = remedy.RecognizeAt("<PEER>") // we may know it only by a folder
		}
		key := ReminderKey(string(item.Kind), n.Peer.String(), n.About, n.Text)
		entries = append(entries, reminder(item, key).offering(command.With("--force", "--fingerprint", "<THEIRS>")))
	}
	return entries, nil
}
