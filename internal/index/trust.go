package index

import (
	"path"
	"strings"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/codec"
	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/store"
)

// Trust is decided by these records, and by those in these folders.
func trustFiles() []string { return []string{layout.Roster, layout.KeyHistory, layout.Statement} }
func trustFolders() []string {
	return []string{layout.PeerCache, layout.Archive, layout.Unrecognized, layout.VouchLists}
}

// A change to those records concerns one peer, or else one of these.
const (
	everyone Ref = "everyone"
	nobody   Ref = "nobody"
)

// trustSubject returns whom a change to one of those records can concern.
func trustSubject(name string) Ref {
	for _, dir := range []string{layout.PeerCache, layout.Recognitions, layout.Unrecognitions} {
		if rest, ok := strings.CutPrefix(name, dir+"/"); ok {
			peerPath, _, _ := strings.Cut(path.Dir(rest), "/@")
			return RefOf(peerPath)
		}
	}
	switch {
	case under(name, layout.Unrecognized):
		return RefOf(name)
	case name == layout.Roster, under(name, layout.Replaced), under(name, layout.HeldLists):
		return nobody // the roster is compared by entry, and a list counts through its archive
	default:
		return everyone
	}
}

// TakeTrustChanges returns the parties whose recognitions or keys may have changed since it
// was last called, or every party if all is set. It saves verifying thousands of
// recognitions again when one has changed.
//
// It considers the parties that records name, and those that others returns. A party
// maps to true if more than its entry in the roster has changed.
func (tx *Tx) TakeTrustChanges(all bool, others func() []did.DID) (map[did.DID]bool, error) {
	changed := map[Ref]bool{}
	for subject := range tx.members(trustGroup) {
		changed[Ref(subject)] = true
		tx.put(trustGroup, subject, "")
	}
	if len(changed) == 0 && !all {
		return nil, nil
	}
	entries, err := tx.rosterEntries()
	if err != nil {
		return nil, err
	}
	suspects := map[did.DID]bool{}
	for _, id := range append(tx.Parties(), others()...) {
		tx.change(partyGroup, id.String(), "1") // so that its leaving the roster is noticed
		files := all || changed[everyone] || changed[RefOf(id.Path())] || changed[RefOf(layout.LatestUnrecognition(id))]
		if tx.Note(RefOf(id.String()), "entry", entries[id.String()]) || files {
			suspects[id] = files
		}
	}
	return suspects, nil
}

// rosterEntries returns the text of each DID's entries, unverified.
func (tx *Tx) rosterEntries() (map[string]string, error) {
	data, err := tx.store.Get(tx.ctx, layout.Roster, limits.Peers)
	if err != nil && !store.Unusable(err) {
		return nil, err
	}
	document, _ := codec.ParseYAML(data, limits.Peers)
	tree, _ := document.(jsonv.Object)
	list, _ := tree.Value("peers").([]any)
	entries := map[string]string{}
	for _, item := range list {
		entry, _ := item.(jsonv.Object)
		entries[entry.Text("did")] += hash(string(jsonv.Marshal(entry)), 12)
	}
	return entries, nil
}
