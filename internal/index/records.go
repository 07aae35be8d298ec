package index

import (
	"iter"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/limits"
)

// The groups, by their first letter.
const (
	recordGroup  = "r" // and a ref: what is known of the record
	factGroup    = "n" // and a ref: what has been announced of it
	keyGroup     = "k" // and a key: the refs filed under it
	setGroup     = "s" // and a set: the refs in it
	eventGroup   = "e" // and a page's number: its events
	changedGroup = "changed"
	partyGroup   = "parties"
	trustGroup   = "trust"
	metaGroup    = "meta"
)

// A Ref stands for a record's name.
type Ref string

// RefOf returns the ref of a name.
func RefOf(name string) Ref { return Ref(hash(name, 16)) }

// A Record is what the index knows of a file. The file may be gone.
type Record struct {
	Ref  Ref
	Name string
	// Written is when the store got it, or zero if the store does not know.
	Written        time.Time
	version, links string
}

// gone is the version of a deleted record.
const gone = "-"

func (tx *Tx) putRecord(r Record) {
	tx.put(recordGroup+string(r.Ref), "", r.version+" "+timeText(r.Written)+" "+r.links+" "+strconv.Quote(r.Name))
}

func parseRecord(ref Ref, text string) Record {
	r := Record{Ref: ref}
	var written string
	r.version, text, _ = strings.Cut(text, " ")
	written, text, _ = strings.Cut(text, " ")
	r.links, text, _ = strings.Cut(text, " ")
	r.Name, _ = strconv.Unquote(text)
	r.Written = parseTime(written)
	return r
}

func timeText(t time.Time) string { return strconv.FormatInt(t.UnixMicro(), 36) }

func parseTime(text string) time.Time {
	micros, _ := strconv.ParseInt(text, 36, 64)
	return time.UnixMicro(micros).UTC()
}

// Record returns what is known of a record. Its name is empty if nothing is.
func (tx *Tx) Record(ref Ref) Record { return parseRecord(ref, tx.get(recordGroup+string(ref), "")) }

// All yields every record, in no order. On a store that has no feed that includes
// receipts and the files that decide trust.
func (tx *Tx) All() iter.Seq[Record] {
	return func(yield func(Record) bool) {
		for part := range tx.parts {
			for key, text := range tx.within(part, recordGroup).all() {
				if !yield(parseRecord(Ref(strings.TrimSpace(key[1:])), text)) {
					return
				}
			}
		}
	}
}

// Filed reports whether the record is under a key.
func (r Record) Filed(key Key) bool {
	for how, k := range eachLink(r.links) {
		if k == key && how != needs {
			return true
		}
	}
	return false
}

// Broad reports whether the record is an exit from a peer, a project or a syndicate.
// Such an exit can end any thread with that peer, and the index does not link it to
// them.
func (r Record) Broad() bool {
	for how, key := range eachLink(r.links) {
		if how == needs && r.Filed(key) {
			return true
		}
	}
	return false
}

// Under returns the records that are filed under some keys.
func (tx *Tx) Under(keys ...Key) []Ref {
	var refs []Ref
	for _, key := range keys {
		for ref := range tx.members(keyGroup + string(key)) {
			refs = append(refs, Ref(ref))
		}
	}
	return refs
}

// Closure returns some records and all that bear on them, in the order of their names.
func (tx *Tx) Closure(refs []Ref) []Record {
	var found []Record
	seen, followed := map[Ref]bool{}, map[Key]bool{}
	for todo := slices.Clone(refs); len(todo) > 0; {
		ref := todo[len(todo)-1]
		todo = todo[:len(todo)-1]
		if seen[ref] {
			continue
		}
		seen[ref] = true
		r := tx.Record(ref)
		if r.links == "" {
			continue
		}
		found = append(found, r)
		for how, key := range eachLink(r.links) {
			if how != filed && !followed[key] {
				followed[key] = true
				todo = append(todo, tx.Under(key)...)
			}
		}
	}
	slices.SortFunc(found, func(a, b Record) int { return strings.Compare(a.Name, b.Name) })
	return found
}

// Batches yields the closure of some records in pieces, each of which is a closure itself, so
// that the caller need not hold them all. An exit that bears on several pieces is in each of
// them. What the caller notes about one piece is visible from the next on.
func (tx *Tx) Batches(refs []Ref) iter.Seq[[]Record] {
	return func(yield func([]Record) bool) {
		todo := slices.Compact(slices.Sorted(slices.Values(refs)))
		for len(todo) > 0 {
			size := min(len(todo), limits.IndexBatch)
			batch := tx.Closure(todo[:size])
			done := make(map[Ref]bool, len(batch))
			for _, r := range batch {
				done[r.Ref] = true
			}
			todo = slices.DeleteFunc(todo[size:], func(ref Ref) bool { return done[ref] })
			if len(batch) > 0 && !yield(batch) {
				return
			}
			tx.flush()
		}
	}
}

// A Set has the records that were last found in some state, each with a date.
type Set string

// Mark puts a record in a set, or takes it out.
func (tx *Tx) Mark(set Set, ref Ref, in bool, date time.Time) {
	var value string
	if in {
		value = timeText(date)
	}
	tx.change(setGroup+string(set), string(ref), value)
}

// Marked returns the records in a set whose dates pass keep, or all if that is nil.
func (tx *Tx) Marked(set Set, keep func(time.Time) bool) []Ref {
	tx.flush()
	var refs []Ref
	for ref, date := range tx.members(setGroup + string(set)) {
		if keep == nil || keep(parseTime(date)) {
			refs = append(refs, Ref(ref))
		}
	}
	return refs
}

// Note stores the hash of a fact about something, under a one-word topic. It reports
// whether the fact differs from the one stored before. If none was, that counts as an
// empty fact.
func (tx *Tx) Note(about Ref, topic, fact string) bool {
	if fact != "" {
		fact = hash(fact, 12)
	}
	return tx.change(factGroup+string(about), topic, fact)
}

// Parties returns every DID that a record has named as its peer or as a participant,
// or that has been in the roster.
func (tx *Tx) Parties() []did.DID {
	var all []did.DID
	for text := range tx.members(partyGroup) {
		if id, err := did.Parse(text); err == nil {
			all = append(all, id)
		}
	}
	return all
}

// TakeChanged returns the records that have changed since it was last called, and clears
// that list. If the last change was to a signal's receipt, the time is when the
// receipt was written. Otherwise it is zero.
func (tx *Tx) TakeChanged() map[Ref]time.Time {
	changed := map[Ref]time.Time{}
	for ref, at := range tx.members(changedGroup) {
		changed[Ref(ref)] = parseTime(at)
		tx.put(changedGroup, ref, "")
	}
	return changed
}

// With returns the signals with a peer, and the terms in which it takes part.
func (tx *Tx) With(peer did.DID) ([]Ref, error) {
	refs := tx.Under(Terms(peer))
	for _, dir := range Folders(peer) {
		entries, err := catalog(tx.ctx, tx.store, dir)
		if err != nil {
			return nil, err
		}
		for _, e := range entries {
			refs = append(refs, RefOf(e.Name))
		}
	}
	return refs, nil
}

// Alone reports whether refs is not empty, and only records in their own peer's
// folders can bear on them.
func (tx *Tx) Alone(refs []Ref) bool {
	crossesPeers := func(r Record) bool { return strings.Contains(r.links, shared) }
	return len(refs) > 0 && !slices.ContainsFunc(tx.Closure(refs), crossesPeers)
}
