// Package index says which records to read for a question, and keeps the journal
// of events. It is derived from the records, lives in the store beside them, and
// decides nothing: whatever it names is judged afresh.
//
// Writers never touch it. A reader, inside [Index.Use],
//
//  1. asks the store what has changed, and links those records to the ones that
//     they name ([Tx.CatchUp]);
//  2. if it needs to know what is open, judges all that the changes bear on, and
//     notes the outcome ([Tx.TakeChanged], [Tx.Mark], [Tx.Append]);
//  3. looks up what to read ([Tx.Closure]).
//
// Each step is saved whole or not at all, and none is saved after a failure to read.
package index

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"syscall"

	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/strict"
	"github.com/murmurations-ai/flyway-go/store"
)

// An Index is safe for concurrent use, also with other processes.
type Index struct {
	// store has the records, and home the index itself.
	store, home store.Store
	progress    func(records int)
	// turn is a lock that a caller can stop waiting for.
	turn chan struct{}
	// last is the state at the end of the last use. It is reused while the stored head
	// is unchanged.
	last *state
	// standIn is an index in memory, for a user who may not read the stored one.
	standIn *Index
}

// A state is the table as one process has it, with the changes that it has yet to
// save.
type state struct {
	table
	version string // of the head, if the store gave one
	// unsaved counts the records, and other changes, that only this process knows of.
	unsaved int
	// firstUnsaved is the number of the first event that only this process knows of, or zero.
	firstUnsaved uint64
	// laterPosition is how far the feed has been read. Moving past records that the index does not
	// watch is not worth a save, which would itself move the position again.
	laterPosition string
	// foldErr is why a save that was found half done could not be finished. Nothing
	// more can be saved until it is.
	foldErr error
}

// New returns the index in a store. progress may be nil.
func New(s store.Store, progress func(records int)) *Index {
	s = strict.Wrap(s)
	return &Index{store: s, home: s, progress: progress, turn: make(chan struct{}, 1)}
}

// Use runs work and saves what it changed. If another process saves first, work may
// run again. A damaged index is emptied first, so that catching up rebuilds it.
//
// Without durable, a failure to save is no error, since it only costs time later, and
// a user who may not read the stored index gets one in memory. With durable, both are
// errors, except that a store which takes no writes is still none.
func (x *Index) Use(ctx context.Context, durable bool, work func(*Tx) error) error {
	select {
	case x.turn <- struct{}{}:
		defer func() { <-x.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	err := x.use(ctx, durable, work)
	if durable || !forbidden(err) {
		return err
	}
	if x.standIn == nil {
		x.standIn = &Index{store: x.store, home: store.NewMemory(), progress: x.progress}
	}
	return x.standIn.use(ctx, false, work)
}

// forbidden reports whether err is a lack of permission to read the index itself.
func forbidden(err error) bool {
	unread, ok := errors.AsType[*store.ReadError](err)
	return ok && under(unread.Name, layout.Index) && errors.Is(unread, fs.ErrPermission)
}

// use runs work, and starts over for as long as other processes change the index under
// it.
func (x *Index) use(ctx context.Context, durable bool, work func(*Tx) error) error {
	var err error
	for range limits.IndexTries {
		first := x.last == nil
		var tx *Tx
		if tx, err = x.begin(ctx); err == nil {
			err = x.run(tx, work, durable, first)
		}
		if errors.Is(err, store.ErrPosition) && tx.reused {
			// The store may have lost only what this process alone has seen.
			x.last, err = nil, store.ErrChanged
		} else if errors.Is(err, errMismatch) || errors.Is(err, store.ErrPosition) {
			err = x.resetIfDamaged(ctx, tx)
		}
		if !errors.Is(err, store.ErrChanged) {
			return err
		}
	}
	return fmt.Errorf("the index keeps changing: %w", err)
}

// begin starts a Tx from the stored head. It reuses what it can of the last use, and
// finishes any save that was interrupted.
func (x *Index) begin(ctx context.Context) (*Tx, error) {
	tx := &Tx{ctx: ctx, store: x.store, progress: x.progress}
	version := headVersion(ctx, x.home)
	versioned := x.last != nil && version != "" && x.last.version != ""
	if versioned && version == x.last.version {
		tx.state, tx.reused = *x.last, true
		return tx, nil
	}
	head, err := readHead(ctx, x.home)
	if err != nil {
		return nil, err
	}
	// The same head under another version may be on another server, which need not have the
	// records behind our unsaved changes.
	if x.last != nil && !versioned && bytes.Equal(head, x.last.head) {
		tx.state, tx.reused = *x.last, true
		tx.version = version
		return tx, nil
	}
	tx.state = state{table: table{home: x.home, head: head}, version: version}
	tx.decode()
	for i := range tx.parts {
		if x.last == nil {
			break
		}
		p, last := &tx.parts[i], &x.last.parts[i]
		if p.size == last.size && p.sum == last.sum && last.next == "" {
			p.content = last.content
		}
	}
	if err := tx.fold(ctx); mustRetry(err) {
		return tx, err
	} else if err != nil {
		tx.foldErr = err
	}
	return tx, nil
}

// headVersion returns "" if the store gives no version. The head then has to be read.
func headVersion(ctx context.Context, home store.Store) string {
	versioner, ok := home.(store.Versioner)
	if !ok {
		return ""
	}
	version, err := versioner.Version(ctx, layout.IndexHead)
	if errors.Is(err, store.ErrNotFound) {
		return "\x00absent"
	}
	return version
}

// mustRetry reports whether an error calls for starting the use over.
func mustRetry(err error) bool {
	return errors.Is(err, store.ErrChanged) || errors.Is(err, errMismatch)
}

// run calls work once, and saves if that is due. first is set for the first use in
// this process.
func (x *Index) run(tx *Tx, work func(*Tx) error, durable, first bool) error {
	tx.revise()
	if tx.err != nil {
		return tx.err
	}
	err := work(tx)
	if tx.err != nil {
		return tx.err
	} else if err != nil {
		return err
	}
	tx.flush()
	// The first use always saves, because a command has only the one. A service, which
	// uses the index again and again, saves once enough has piled up.
	err = tx.foldErr
	if tx.unsaved > 0 && (durable || first || tx.unsaved >= limits.IndexUnsaved) {
		err = tx.save()
	}
	if tx.foldErr == nil {
		x.last = new(tx.state)
	}
	if err != nil && (errors.Is(err, errMismatch) || durable && !readOnly(err)) {
		return fmt.Errorf("saving the index: %w", err)
	}
	return nil
}

// readOnly reports whether a save failed because the store takes no writes from us.
func readOnly(err error) bool {
	refused := errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS) ||
		errors.Is(err, errors.ErrUnsupported)
	return refused && !strict.Failed(err)
}

// save commits. After a failure the store is not asked again at once, and one that takes no
// writes not until there is more to save.
func (tx *Tx) save() error {
	err := tx.commit()
	if readOnly(err) {
		tx.unsaved = 0
	} else if err != nil {
		tx.unsaved = 1
	}
	return err
}

// saveIfAllowed saves in the middle of a use. If the store takes no writes, that is in refusal.
func (tx *Tx) saveIfAllowed() error {
	if tx.err != nil {
		return tx.err
	}
	tx.refusal = nil
	if err := tx.save(); readOnly(err) {
		tx.refusal = err
	} else if err != nil {
		return fmt.Errorf("saving the index: %w", err)
	} else {
		tx.readyForIdling()
	}
	return nil
}

// readyForIdling reads, after a save, what the next use would have to read to learn that
// nothing is new.
func (tx *Tx) readyForIdling() {
	tx.Pending()
	if !tx.fed {
		return
	}
	// The version comes first. If the head is still ours afterwards, so was the version.
	version := headVersion(tx.ctx, tx.home)
	if moved, err := tx.moved(tx.ctx); err == nil && !moved {
		tx.version = version
	}
}

// commit saves what is flushed. After a failure the Tx still has it.
func (tx *Tx) commit() error {
	if tx.foldErr != nil {
		return tx.foldErr
	}
	saved := tx.table
	if err := saved.planFolds(tx.ctx); err != nil {
		return err
	}
	if tx.unsaved >= limits.IndexBatch { // so many changes need the memory for their head
		tx.forget()
		saved.forget()
	}
	err := saved.save(tx.ctx)
	if err == nil {
		tx.state = state{table: saved, laterPosition: tx.laterPosition}
	}
	return err
}

// resetIfDamaged follows a failed checksum or a refused feed position. If the head is
// unchanged, no other process's save explains that, so the next try starts from an
// empty index. It returns [store.ErrChanged] to have the caller try again.
func (x *Index) resetIfDamaged(ctx context.Context, tx *Tx) error {
	head, err := readHead(ctx, x.home)
	if err != nil {
		return err
	}
	if bytes.Equal(head, tx.head) {
		x.last = &state{table: table{home: x.home, head: head}, unsaved: limits.IndexUnsaved}
	}
	return store.ErrChanged
}

// A Tx is one use of the index. After a failure to read it finds nothing, and
// [Index.Use] reports the failure.
//
// The index maps a group and a member to a value. The first letter of a group's name
// says what the group is for, and the rest chooses the part that holds it. So the
// different groups about one record are read together.
type Tx struct {
	state
	ctx      context.Context
	store    store.Store
	err      error
	progress func(records int)
	read     int // how many records this use has read
	// reused is set if the state is from the last use, fed once the store's feed has been
	// read, and caughtUp once no folder is left to catch up with.
	reused, fed, caughtUp bool
	refusal               error // see saveIfAllowed
	// written has the new lines for each part, unsorted. Lookups do not see them until
	// flush.
	written [limits.IndexParts][]byte
}

func partOf(group string) int { return int(checksum([]byte(group[1:])) % limits.IndexParts) }

// lines returns a part's stored lines, and the recent changes that override them.
func (tx *Tx) lines(part int) (older, recent lines) {
	if tx.err == nil {
		older, tx.err = tx.content(tx.ctx, part)
	}
	return older, tx.parts[part].recent
}

func (tx *Tx) get(group, member string) string {
	older, recent := tx.lines(partOf(group))
	key := group + " " + member
	if value, found := recent.get(key); found {
		return value
	}
	if value, found := older.get(key); found {
		return value
	}
	return ""
}

// members yields a group's members, in order, with their values.
func (tx *Tx) members(group string) iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		for key, value := range tx.within(partOf(group), group+" ").all() {
			if !yield(key[len(group)+1:], value) {
				return
			}
		}
	}
}

// within returns the current lines of a part whose keys start with prefix.
func (tx *Tx) within(part int, prefix string) lines {
	older, recent := tx.lines(part)
	return older.within(prefix).with(recent.within(prefix), false)
}

// put sets a member's value. An empty value deletes the member.
func (tx *Tx) put(group, member, value string) {
	w := &tx.written[partOf(group)]
	for _, text := range [...]string{group, " ", member, "\t", value, "\n"} {
		*w = append(*w, text...)
	}
}

// change is put, but writes only if the value differs from the present one. It reports
// whether it did.
func (tx *Tx) change(group, member, value string) bool {
	differs := tx.get(group, member) != value
	if differs {
		tx.put(group, member, value)
	}
	return differs
}

// flush merges the written lines into their parts' recent changes, where lookups see
// them.
func (tx *Tx) flush() {
	for i, text := range &tx.written {
		if p := &tx.parts[i]; text != nil {
			p.recent = p.recent.with(sorted(text), p.size > 0 || p.next != "")
			tx.written[i] = nil
			tx.unsaved = max(tx.unsaved, 1)
		}
	}
}

// Count notes that a record has been read for the index, and reports progress.
func (tx *Tx) Count() {
	tx.unsaved++
	tx.read++
	if tx.progress != nil && tx.read%limits.IndexReport == 0 {
		tx.progress(tx.read)
	}
}
