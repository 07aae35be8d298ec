// Package keyring says which key counts for an identity, and what a signature by
// any of its keys is worth. It does no I/O.
//
// [Parse] verifies a key history, and [History.Append] extends one. [Compare]
// holds the rules for following a history that a peer offers. [Ring.Standing]
// judges a signature, and [Ring.Rule] says whose approvals it needs. docs/protocol.md describes the format.
package keyring

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"slices"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/carried"
	"github.com/murmurations-ai/flyway-go/internal/codec"
	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/people"
	"github.com/murmurations-ai/flyway-go/sign"
)

const schema = "flyway-key-history-v0"

// A History is a verified chain of changes to an identity's keys. It never changes.
type History struct {
	DID did.DID
	// Entries[n] has the sequence number n. Entry 0 is not in the file: it stands for
	// the key that the identity had when the history began.
	Entries []Entry
	Pending Pending
}

// Pending lets any reader finish an interrupted change of key. Such a change replaces
// the history's file first, and the DID document and the entity statement after it. No
// entry signs these fields.
type Pending struct {
	// Statement is the entity statement by the last key. It has not been verified.
	Statement jsonv.Object
	// Replaces is the digest of the statement before that one.
	Replaces string
}

// Start returns the history of an identity that has had one key. It has no file.
func Start(id did.DID, first sign.Key) *History {
	return &History{DID: id, Entries: []Entry{{Key: first, Reason: First, StolenFrom: NoTheft}}}
}

// Empty returns a file that holds no history.
func Empty() []byte { return codec.JSON(jsonv.Texts("schema", schema).With("entries", []any{})) }

// Parse verifies a history's file. It returns nil for one without entries. The
// error names the first entry that is wrong.
func Parse(data []byte) (*History, error) {
	tree, err := codec.ParseJSON(data, limits.KeyHistory)
	if err != nil {
		return nil, err
	}
	top := record.Read(tree, nil)
	record.OneOf(top.Key("schema"), schema)
	items := top.Key("entries").Items()
	if err := top.Err(); err != nil || len(items) == 0 {
		return nil, err
	}
	if len(items) > limits.KeyEntries {
		return nil, fmt.Errorf("it has %d entries, and the limit is %d", len(items), limits.KeyEntries)
	}
	first := record.Read(items[0].Value(), nil)
	h := Start(record.Parsed(first.Key("did"), did.Parse), ReadKey(first.Key("previousKey")))
	if err := first.Err(); err != nil {
		return nil, fmt.Errorf("entry 1: %w", err)
	}
	approvals := carried.ByStatement(carried.In(top.Object()))
	for _, item := range items {
		if err := h.add(item.Value(), approvals); err != nil {
			return nil, err
		}
	}
	h.Pending.Statement, _ = top.Object().Value("statement").(jsonv.Object)
	h.Pending.Replaces = top.Object().Text("replaces")
	return h, nil
}

func (h *History) add(tree any, approvals map[people.Statement][]people.Approval) error {
	entry, err := h.next(tree)
	if err != nil {
		return fmt.Errorf("entry %d: %w", len(h.Entries), err)
	}
	entry.weigh(h.Head(), approvals)
	h.Entries = append(h.Entries, entry)
	return nil
}

// File returns the history's file. Without pending and approvals, equal histories give equal bytes.
func (h *History) File(pending Pending) ([]byte, error) {
	entries := jsonv.List(h.Entries[1:], func(e Entry) any { return e.tree })
	tree := carried.With(jsonv.Texts("schema", schema).With("entries", entries), h.Approvals())
	if pending.Statement != nil {
		tree = tree.With("statement", pending.Statement).WithText("replaces", pending.Replaces)
	}
	data := codec.JSON(tree)
	if len(data) > limits.KeyHistory || len(h.Entries) > limits.KeyEntries+1 {
		return nil, errors.New("the key history is full")
	}
	return data, nil
}

// Head returns the last entry. Its digest names the whole history.
func (h *History) Head() Entry { return h.Entries[len(h.Entries)-1] }

// Through returns the history up to the entry with a digest, or nil if it has none.
func (h *History) Through(head Digest) *History {
	n := slices.IndexFunc(h.Entries, func(e Entry) bool { return e.Digest == head })
	if n < 1 {
		return nil
	}
	return h.UpTo(n)
}

// UpTo returns the history as it was when entry n was its last.
func (h *History) UpTo(n int) *History { return &History{DID: h.DID, Entries: h.Entries[: n+1 : n+1]} }

// Then returns the history as if it went on to a key that has no entry.
func (h *History) Then(key sign.Key) *History {
	e := Entry{Sequence: len(h.Entries), Key: key, Reason: Lost, Recovery: h.Head().Recovery, StolenFrom: NoTheft}
	return &History{DID: h.DID, Entries: append(slices.Clip(h.Entries), e)}
}

// Keys returns each key once, oldest first.
func (h *History) Keys() []sign.Key {
	keys := make([]sign.Key, len(h.Entries))
	for i := range h.Entries {
		keys[i] = h.Entries[i].Key
	}
	return slices.CompactFunc(keys, sign.Key.Equal)
}

// Since returns the number of the entry that brought a key in, or -1.
func (h *History) Since(key sign.Key) int {
	return slices.IndexFunc(h.Entries, func(e Entry) bool { return e.Key.Equal(key) })
}

// Find is Since for a key whose id is not known.
func (h *History) Find(public ed25519.PublicKey) int {
	return slices.IndexFunc(h.Entries, func(e Entry) bool { return e.Key.Public.Equal(public) })
}

// until returns the number of the entry that ended a key. That is past the last
// for the current key, and 0 for a key from outside the history.
func (h *History) until(key sign.Key) int {
	for n := len(h.Entries); n > 0; n-- {
		if h.Entries[n-1].Key.Equal(key) {
			return n
		}
	}
	return 0
}

// Ended reports whether a signed entry replaced the key.
func (h *History) Ended(key sign.Key) bool {
	n := h.until(key)
	return n > 0 && n < len(h.Entries) && h.Entries[n].tree != nil
}

// Stolen reports whether a theft was declared when the key ended, or later. Nobody
// knows when a theft began, so it covers every earlier key, whichever one the entry
// names. A key from outside the history counts as earlier than all in it.
func (h *History) Stolen(key sign.Key) bool {
	return slices.ContainsFunc(h.Entries[h.until(key):], func(e Entry) bool { return e.StolenFrom != NoTheft })
}

// stolenAmong is Stolen for a key that may be on a branch that forked from this
// history. Such a key is as old as the last one that both have.
func (h *History) stolenAmong(branches []Branch, key sign.Key) bool {
	if h.Since(key) >= 0 {
		return h.Stolen(key)
	}
	known := make(map[string]sign.Key, len(h.Entries))
	for i := range h.Entries {
		known[string(h.Entries[i].Key.Public)] = h.Entries[i].Key
	}
	for _, b := range slices.Backward(branches) {
		for n := b.Since(key); n >= 0; n-- {
			if shared, ok := known[string(b.Entries[n].Key.Public)]; ok {
				return h.Stolen(shared)
			}
		}
	}
	return h.Stolen(key)
}

// Vouches reports whether a list that counts holds something that an ended key
// signed. A list counts for the keys that had ended when it was made, unless:
//   - it was made while a key that a later entry names as stolen was in force, since
//     the thief may have written it; or
//   - a later declaration of theft voids all the lists before it.
func (h *History) Vouches(key sign.Key, digest Digest, read Reader) (bool, error) {
	var lists []List
	for n, first, stolenFrom := len(h.Entries)-1, h.until(key), NoTheft; n >= first; n-- {
		if n <= stolenFrom {
			lists = append(lists, h.Entries[n].Vouches)
		}
		if h.Entries[n].VoidsLists {
			break
		}
		stolenFrom = min(stolenFrom, h.Entries[n].StolenFrom)
	}
	// Oldest first, since the list that ended the key is the likeliest.
	for _, list := range slices.Backward(lists) {
		if found, err := list.Has(digest, read); found || err != nil {
			return found, err
		}
	}
	return false, nil
}

// LastSafe returns the last entry that the recovery key endorsed or that committed
// to it. A thief may have made any entry after that one.
func (h *History) LastSafe() int {
	n := len(h.Entries) - 1
	for n > 0 && h.Entries[n].Endorser != ByRecovery && h.Entries[n].Recovery == h.Entries[n-1].Recovery {
		n--
	}
	return n
}
