package peers

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/internal/roster"
)

// A merge or a kill can leave peers.yaml with an entry whose key we have left. No merge
// drops an archive, so the rules in this file let the archives overrule such an entry.

// errEnded marks an entry that an archive ended, when nothing on file says what came next.
var errEnded = errors.New("we went on to another key, so a merge or an interruption has left it there")

// ends reports whether the archive ended an entry. The archive of a change of key ends
// each entry with that key, whichever clone signed it, except one that came back to the
// key afterwards.
func (a archive) ends(e roster.Entry) bool {
	if !a.keyChange || !a.entry.Key.Equal(e.Key) {
		return false
	}
	undone := slices.Contains(e.Undoes, a.digest)
	followedBack := len(e.FormerHistories) > len(a.entry.FormerHistories)
	// Older software does not name the archive when a person forces a key back.
	forcedBack := a.next == nil && e.KeyChangedBy == roster.Forced && e.KeyChangedAt.After(a.at)
	return !undone && !followedBack && !forcedBack
}

// endedBy returns the digests of the archives that ended an entry.
func endedBy(archives []archive, e roster.Entry) []string {
	var digests []string
	for _, a := range archives {
		if a.ends(e) {
			digests = append(digests, a.digest)
		}
	}
	return digests
}

// entryInForce returns the entry that counts for a peer, given the one in peers.yaml.
// A successor is an entry that an archive names as the next, and that none has ended.
//  1. An entry that an archive ended gives way to the newest successor.
//  2. An entry also gives way to a successor whose key follows from its own, since
//     another clone may have pinned a key that this one passed by.
//  3. The archives of older software name no successor. If there is none, the peer has
//     no recognition, and the result is the last archived entry with errEnded.
func (t *Trust) entryInForce(ctx context.Context, listed roster.Entry) (roster.Entry, error) {
	archives, err := t.archivesOf(ctx, listed.DID)
	if err != nil {
		return roster.Entry{}, err
	}
	entry := listed
	ended := len(endedBy(archives, listed)) > 0
	for _, a := range slices.Backward(archives) {
		if a.next == nil || len(endedBy(archives, *a.next)) > 0 {
			continue
		}
		givesWay := ended // Rule 1.
		if !ended && !a.next.Key.Equal(entry.Key) {
			givesWay, err = t.registry.leadsTo(ctx, entry, *a.next) // Rule 2.
			if err != nil && !notRecognized(err) {
				return roster.Entry{}, err
			}
		}
		if givesWay {
			entry = a.next.Absorb(listed)
			entry.Signed = entry.Tree(t.self.DID())
			entry.FromArchive = true
			ended = false
		}
	}
	if ended { // Rule 3.
		err := fmt.Errorf("%w: the entry for %s in %s has the key %s, but %w. Run: flyway recognize %[2]s",
			ErrBadRecognition, listed.DID, layout.Roster, listed.Key, errEnded)
		return archives[len(archives)-1].entry, err
	}
	return entry, nil
}

// lastTrusted returns the last that we knew of a peer that has archives and no entry that
// counts. The newest archive may be from a clone that had not followed its later keys.
func (t *Trust) lastTrusted(ctx context.Context, archives []archive) (roster.Entry, error) {
	last := archives[len(archives)-1].entry
	entry, err := t.entryInForce(ctx, last)
	if errors.Is(err, errEnded) {
		return last, nil
	}
	return entry, err
}

// leadsTo reports whether the key history of one entry is superseded by that of another.
// A history that the first entry has already left supersedes nothing.
func (r *Registry) leadsTo(ctx context.Context, from, to roster.Entry) (bool, error) {
	if slices.ContainsFunc(from.FormerHistories, func(h roster.FormerHistory) bool { return h.Head == to.Head }) {
		return false, nil
	}
	earlier, err := r.pinnedHistory(ctx, from)
	if err != nil {
		return false, err
	}
	later, err := r.pinnedHistory(ctx, to)
	if err != nil {
		return false, err
	}
	return roster.Supersedes(later, earlier), nil
}

// A Doubt is an entry in peers.yaml that another record of ours calls into question.
type Doubt struct {
	Peer did.DID `json:"peer"`
	// Text says what is the matter, and what to do.
	Text string `json:"text"`
}

// Doubts returns the entries in peers.yaml that a person should look at:
//   - one for a peer that we have unrecognized. That peer is not trusted.
//   - one that may or may not undo an unrecognition, because older software does not
//     record that. That peer is trusted.
//   - one with a key that we have left. We go by our archive, but older software
//     still goes by the entry.
func (t *Trust) Doubts(ctx context.Context) ([]Doubt, error) {
	var doubts []Doubt
	for _, peer := range t.roster.Peers {
		text, err := t.doubt(ctx, peer.DID)
		if err != nil {
			return nil, err
		}
		if text != "" {
			doubts = append(doubts, Doubt{Peer: peer.DID, Text: text})
		}
	}
	return doubts, nil
}

// doubt returns the text of the doubt about a listed peer, or "" if there is none.
func (t *Trust) doubt(ctx context.Context, id did.DID) (string, error) {
	last, err := t.lastUnrecognition(ctx, id)
	if err != nil {
		return "", err
	}
	entry, err := t.recognized(ctx, id)
	advice := fmt.Sprintf("To trust it, recognize it again; if not, run: flyway unrecognize %s", id)
	switch {
	case errors.Is(err, ErrWithdrawn):
		return fmt.Sprintf("%s is listed, but our withdrawal from it stands. %s", id, advice), nil
	case notRecognized(err):
		return "", nil
	case err != nil:
		return "", err
	case last != nil && !last.undoneBy(entry) && !entry.RecognizedAt.After(last.at):
		return fmt.Sprintf("%s is trusted, though we withdrew from it on %s; a merge may have brought it back. %s",
			id, record.FormatTime(last.at), advice), nil
	case entry.FromArchive:
		return fmt.Sprintf("%s is listed with a key that we have left, as after a merge. "+
			"Only its later key, %s, counts. Run: flyway mend", id, entry.Key), nil
	}
	return "", nil
}
