package index

import (
	"context"
	"crypto/sha256"
	"errors"
	"slices"
	"sync"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/store"
)

// listingTopic is the topic of the note that has a listing's sum.
const listingTopic = "listing"

// A listing is what is in one folder, or in one file.
type listing struct {
	name    string
	entries []store.Entry
	sum     string
	err     error
}

// compare finds what has changed in a store that has no feed, deletions included.
// Only a listing whose sum differs from the last is compared with the index.
func (tx *Tx) compare(folders []string, all bool) (changed []store.Entry, _ error) {
	if all {
		folders = slices.Concat(folders, unlinked())
	}
	listings := make([]listing, len(folders))
	var wg sync.WaitGroup
	for i, name := range folders {
		wg.Go(func() { listings[i] = list(tx.ctx, tx.store, name) })
	}
	wg.Wait()
	var differing []string
	found := map[string]store.Entry{}
	for _, l := range listings {
		if l.err != nil {
			return nil, l.err
		}
		if tx.Note(RefOf(l.name), listingTopic, l.sum) {
			differing = append(differing, l.name)
			for _, e := range l.entries {
				found[e.Name] = store.Entry{Name: e.Name, Version: hash(e.Version, 8), Written: e.Written}
			}
		}
	}
	if differing == nil {
		return nil, nil
	}
	for r := range tx.All() {
		if e, present := found[r.Name]; present && e.Version == r.version {
			delete(found, r.Name)
		} else if !present && r.version != gone && underAny(r.Name, differing) {
			changed = append(changed, store.Entry{Name: r.Name, Version: gone})
		}
	}
	for _, e := range found {
		changed = append(changed, e)
	}
	linked := Folders(did.DID{})
	for _, e := range changed {
		if !underAny(e.Name, linked) {
			tx.putRecord(Record{Ref: RefOf(e.Name), Name: e.Name, version: e.Version})
		}
	}
	return changed, nil
}

// list gives a version to each record in a folder, or to one of the trustFiles, and
// sums them up. A record for which the store has no version is read and hashed.
func list(ctx context.Context, s store.Store, name string) listing {
	l := listing{name: name}
	if slices.Contains(trustFiles(), name) {
		l.entries = []store.Entry{{Name: name}}
		if v, ok := s.(store.Versioner); ok {
			l.entries[0].Version, _ = v.Version(ctx, name) // without one, the file is read
		}
	} else if l.entries, l.err = catalog(ctx, s, name); l.err != nil {
		return l
	}
	sum := sha256.New()
	var line []byte
	for i := range l.entries {
		e := &l.entries[i]
		if e.Version == "" {
			data, err := s.Get(ctx, e.Name, limits.Peers)
			if err != nil && !store.Unusable(err) {
				return listing{err: err}
			}
			e.Version = hash(string(data), 16)
		}
		line = append(append(line[:0], e.Name...), 0)
		line = append(append(line, e.Version...), 0)
		sum.Write(line)
	}
	l.sum = string(sum.Sum(nil))
	return l
}

// catalog lists a folder. In a store that has no catalog it reads the records.
func catalog(ctx context.Context, s store.Store, dir string) (entries []store.Entry, _ error) {
	if c, ok := s.(store.Cataloger); ok {
		var err error
		for e, failure := range c.Catalog(ctx, dir) {
			err = failure
			if err == nil {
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
