package index

import (
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/store"
)

// Folders returns the folders whose records are linked: those of the signals with
// one peer or, if peer is zero, of all signals and agreements.
func Folders(peer did.DID) []string {
	folders := []string{layout.Inbox.Folder(peer), layout.Outbox.Folder(peer)}
	if peer.IsZero() {
		folders = append(folders, layout.Agreements)
	}
	return folders
}

// Trust is decided by these records, and those in these folders.
func trustFiles() []string { return []string{layout.Roster, layout.KeyHistory, layout.Statement} }
func trustFolders() []string {
	return []string{layout.PeerCache, layout.Archive, layout.Unrecognized, layout.VouchLists}
}

func underAny(name string, dirs []string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return under(name, dir) })
}

// CatchUp links the records that have changed, and notes them for [Tx.Unsettled].
// It covers at least these [Folders] and, if all is set, receipts and trust.
func (tx *Tx) CatchUp(folders []string, all bool) error {
	changed, err := tx.follow()
	if errors.Is(err, errors.ErrUnsupported) {
		changed, err = tx.compare(folders, all)
	}
	if err != nil || len(changed) == 0 {
		tx.flush()
		return err
	}
	slices.SortStableFunc(changed, func(a, b store.Entry) int { return strings.Compare(a.Name, b.Name) })
	for _, dir := range Folders(did.DID{}) {
		if err := tx.link(dir, changed); err != nil {
			return err
		}
	}
	for _, e := range changed {
		if under(e.Name, layout.Receipts) {
			tx.put(changedGroup, string(RefOf(layout.SignalOf(e.Name))), timeText(e.Written))
		}
	}
	tx.flush()
	return nil
}

// follow asks the store's feed what has changed.
func (tx *Tx) follow() (changed []store.Entry, err error) {
	feed, ok := tx.store.(store.Feed)
	if !ok {
		return nil, errors.ErrUnsupported
	}
	position, _ := strconv.Unquote(tx.get(metaGroup, "position"))
	if tx.err != nil {
		return nil, tx.err
	}
	watched, trust := append(Folders(did.DID{}), layout.Receipts), append(trustFolders(), trustFiles()...)
	trustChanged := false
	position, err = feed.Changes(tx.ctx, "flyway", position, func(e store.Entry) error {
		if e.Version = hash(e.Version, 8); underAny(e.Name, watched) {
			changed = append(changed, e)
		}
		trustChanged = trustChanged || underAny(e.Name, trust)
		return nil
	})
	if err != nil {
		return nil, err
	}
	if trustChanged {
		tx.put(metaGroup, "trust", "changed")
	}
	tx.change(metaGroup, "position", strconv.Quote(position))
	return changed, nil
}

// compare finds what has changed by listing, so it notices deletions too.
func (tx *Tx) compare(folders []string, all bool) (changed []store.Entry, _ error) {
	if all {
		folders = append(slices.Clone(folders), layout.Receipts)
		if _, differs, err := tx.survey(trustFolders(), trustFiles()); err != nil {
			return nil, err
		} else if differs {
			tx.put(metaGroup, "trust", "changed")
		}
	}
	var differing []string
	found := map[string]store.Entry{}
	for _, dir := range folders {
		entries, differs, err := tx.survey([]string{dir}, nil)
		if err != nil {
			return nil, err
		}
		if differs {
			differing = append(differing, dir)
			for _, e := range entries {
				found[e.Name] = e
			}
		}
	}
	if differing == nil {
		return nil, nil
	}
	for r := range tx.All() {
		if e, present := found[r.Name]; present && hash(e.Version, 8) == r.version {
			delete(found, r.Name)
		} else if !present && r.version != gone && underAny(r.Name, differing) {
			changed = append(changed, store.Entry{Name: r.Name, Version: gone})
		}
	}
	for _, e := range found {
		e.Version = hash(e.Version, 8)
		changed = append(changed, e)
	}
	for _, e := range changed {
		if under(e.Name, layout.Receipts) {
			tx.putRecord(Record{Ref: RefOf(e.Name), Name: e.Name, version: e.Version})
		}
	}
	return changed, nil
}

// survey lists some folders and files, and reports whether the listing differs
// from the last. That keeps an idle reader from loading the whole index.
func (tx *Tx) survey(folders, files []string) (entries []store.Entry, differs bool, err error) {
	for _, dir := range folders {
		listed, err := Catalog(tx.ctx, tx.store, dir)
		if err != nil {
			return nil, false, err
		}
		entries = append(entries, listed...)
	}
	for _, name := range files {
		e := store.Entry{Name: name}
		if v, ok := tx.store.(store.Versioner); ok {
			e.Version, _ = v.Version(tx.ctx, name) // without one, the file is read
		}
		entries = append(entries, e)
	}
	sum := sha256.New()
	for i := range entries {
		e := &entries[i]
		if e.Version == "" {
			data, err := tx.store.Get(tx.ctx, e.Name, limits.Peers)
			if err != nil && !store.Unusable(err) {
				return nil, false, err
			}
			e.Version = hash(string(data), 16)
		}
		_, _ = io.WriteString(sum, e.Name+"\x00"+e.Version+"\x00")
	}
	return entries, tx.Note(RefOf(folders[0]), "listing", string(sum.Sum(nil))), nil
}

// Catalog lists a folder. In a store that has no catalog it reads the records.
func Catalog(ctx context.Context, s store.Store, dir string) (entries []store.Entry, _ error) {
	if c, ok := s.(store.Cataloger); ok {
		var err error
		for e, failure := range c.Catalog(ctx, dir) {
			if err = failure; err == nil {
				entries = append(entries, e)
			}
		}
		if !errors.Is(err, errors.ErrUnsupported) {
			return entries, err
		}
		entries = nil
	}
	for rec, err := range s.List(ctx, dir, limits.Peers) {
		if err != nil {
			return nil, err
		}
		entries = append(entries, store.Entry{Name: rec.Name, Version: hash(string(rec.Data), 16)})
	}
	return entries, nil
}

// link files those of the changed records, which are sorted, that are under dir.
func (tx *Tx) link(dir string, changed []store.Entry) error {
	var names []string
	for _, e := range changed {
		if under(e.Name, dir) {
			names = append(names, e.Name)
		}
	}
	parties := map[did.DID]bool{}
	for rec, err := range tx.Reader().Read(tx.ctx, dir, slices.Compact(names)) {
		if err != nil {
			return err
		}
		at, _ := slices.BinarySearchFunc(changed, rec.Name, func(e store.Entry, name string) int { return strings.Compare(e.Name, name) })
		l, old := linksOf(rec.Name, rec.Data), tx.Record(RefOf(rec.Name))
		for _, link := range l.all {
			if key := Key(link[1:]); link[:1] != needs && !old.Filed(key) {
				tx.put(keyGroup+string(key), string(old.Ref), "1")
			}
		}
		for _, p := range l.parties {
			parties[p] = true
		}
		tx.putRecord(Record{old.Ref, rec.Name, changed[at].Written, changed[at].Version, l.text(old.links)})
		tx.put(changedGroup, string(old.Ref), timeText(time.Time{}))
		tx.Count()
	}
	for p := range parties {
		tx.change(partyGroup, p.String(), "1")
	}
	return nil
}
