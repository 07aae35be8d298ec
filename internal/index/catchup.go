package index

import (
	"cmp"
	"errors"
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

// unlinked returns the folders and files that the index only watches for changes.
func unlinked() []string {
	return slices.Concat([]string{layout.Receipts, layout.Approvals}, trustFolders(), trustFiles())
}

func underAny(name string, dirs []string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return under(name, dir) })
}

// CatchUp links the records that have changed, and notes them for [Tx.TakeChanged].
// It covers at least these [Folders] and, if all is set, receipts, approvals and trust.
func (tx *Tx) CatchUp(folders []string, all bool) error {
	if tx.caughtUp {
		return nil
	}
	if err := tx.catchUp(folders, all); err != nil || tx.err != nil {
		return err
	}
	tx.caughtUp = tx.fed || all && slices.Equal(folders, Folders(did.DID{}))
	// After reading many records, saving at this point halves the peak use of memory.
	// Other failures can be ignored here, because the final save will meet them again.
	tx.flush()
	if all && tx.read >= limits.IndexBatch {
		if err := tx.commit(); mustRetry(err) {
			return err
		}
	}
	return nil
}

func (tx *Tx) catchUp(folders []string, all bool) error {
	changed, err := tx.readFeed()
	if errors.Is(err, errors.ErrUnsupported) {
		changed, err = tx.compare(folders, all)
	}
	if err != nil || len(changed) == 0 {
		return err
	}
	slices.SortStableFunc(changed, func(a, b store.Entry) int { return strings.Compare(a.Name, b.Name) })
	for _, dir := range Folders(did.DID{}) {
		if err := tx.link(dir, changed); err != nil {
			return err
		}
	}
	trust := append(trustFolders(), trustFiles()...)
	for _, e := range changed {
		switch {
		case under(e.Name, layout.Receipts):
			tx.put(changedGroup, string(RefOf(layout.SignalOf(e.Name))), timeText(e.Written))
		case under(e.Name, layout.Approvals):
			for _, ref := range tx.Under(ID(layout.ApprovedDigest(e.Name))) {
				tx.put(changedGroup, string(ref), timeText(time.Time{}))
			}
		case underAny(e.Name, trust):
			tx.put(trustGroup, string(trustSubject(e.Name)), "1")
		}
	}
	return nil
}

// readFeed asks the store's feed what has changed since the saved position.
func (tx *Tx) readFeed() (changed []store.Entry, err error) {
	feed, ok := tx.store.(store.Feed)
	if !ok {
		return nil, errors.ErrUnsupported
	}
	position := tx.position()
	if tx.err != nil {
		return nil, tx.err
	}
	watched := append(Folders(did.DID{}), unlinked()...)
	position, err = feed.Changes(tx.ctx, "flyway", position, func(e store.Entry) error {
		e.Version = hash(e.Version, 8)
		if underAny(e.Name, watched) {
			changed = append(changed, e)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	tx.fed, tx.laterPosition = true, position
	if len(changed) > 0 {
		tx.change(metaGroup, "position", strconv.Quote(position))
	}
	return changed, nil
}

func (tx *Tx) position() string {
	saved, _ := strconv.Unquote(tx.get(metaGroup, "position"))
	return cmp.Or(tx.laterPosition, saved)
}

// Position returns how far this use has read the store's feed, or "" if it has not.
func (tx *Tx) Position() string {
	if !tx.fed {
		return ""
	}
	return tx.position()
}

// Pending reports whether any change waits for [Tx.TakeChanged] or [Tx.TakeTrustChanges].
func (tx *Tx) Pending() bool {
	changed, trust := tx.within(partOf(changedGroup), changedGroup+" "), tx.within(partOf(trustGroup), trustGroup+" ")
	return changed != "" || trust != ""
}

// link reads the changed records that are under dir, and files each under its keys.
// changed is sorted by name.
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
		at, _ := slices.BinarySearchFunc(changed, rec.Name, func(e store.Entry, name string) int {
			return strings.Compare(e.Name, name)
		})
		l := linksOf(rec.Name, rec.Data)
		old := tx.Record(RefOf(rec.Name))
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
