package agreement

import (
	"crypto/ed25519"
	"encoding/base64"
	"slices"
	"strconv"
	"strings"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/parties"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/internal/seqdiff"
)

// This file finds what differs between two sets of terms.

// A ChangeKind says what happened to a field, an item of a list or a line of text.
type ChangeKind string

// The kinds of change.
const (
	Added   ChangeKind = "added"   // Before is nil
	Removed ChangeKind = "removed" // After is nil
	Changed ChangeKind = "changed" // a nil is the value null
)

// A Change is one difference between two sets of terms. [Compare] says how it applies.
// Its path and values are anyone's text: show people [Change.Place] and [Change.Shown].
type Change struct {
	// Path is a JSON Pointer (RFC 6901), such as /exit/notice or /participants/2.
	Path string     `json:"path"`
	Kind ChangeKind `json:"kind"`
	// Line is set if the change is to one line of the text at Path. The first is 1.
	Line int `json:"line,omitempty"`
	// Before and After are the exact values, in the types that encoding/json uses.
	Before any `json:"before"`
	After  any `json:"after"`
	// Note says in ASCII what the eye would miss, such as an invisible character, or that
	// an item has only moved. For most changes it is empty.
	Note string `json:"note,omitempty"`
}

// Compare lists what differs between earlier terms and later ones. Maps are compared by
// key, in the order of the keys' bytes, lists by item, and text of several lines by line.
// An item or line that moved is removed in one place and added in another.
//
// Applying the changes in order to the earlier terms gives the later ones. As in a JSON
// Patch, each index and line number refers to the terms as the changes before it have left
// them, and so counts the items or lines that precede it in the later terms.
//
//   - [Added] sets a new key, or inserts After so that it has that index or line number.
//   - [Removed] deletes the key, item or line, whose value is Before.
//   - [Changed] replaces Before with After.
//
// The lines of a text are what lies before, between and after its "\n" characters. So a
// "\r" is part of its line, and a text that ends in "\n" has an empty last line.
//
// Fields that differ by necessity are left out: id, createdAt, originTensionId, state,
// signatures, and amends if the later terms are a well-formed amendment of the earlier.
// But one that holds anything other than flyway would write there is compared as usual.
//
// Time and memory grow almost in proportion to the terms. To that end, a map, list or text
// is listed as one change, with a note, if its parts would bring the total above 100,000 or
// their paths above 4 MiB. One that differs in very many places may also get more changes
// than it needs.
func Compare(before, after *Terms) []Change {
	a, b := before.tree, after.tree
	for _, key := range []string{"id", "createdAt", "originTensionId", "state", "signatures", "amends"} {
		if before.isRoutine(key) && after.isRoutine(key) && (key != "amends" || after.replaces(before)) {
			a, b = a.Without(key), b.Without(key)
		}
	}
	c := comparison{changesLeft: limits.Changes, pathBytesLeft: limits.ChangePaths}
	c.maps("", newComparand(a), newComparand(b))
	return c.changes
}

// replaces reports whether t is a well-formed amendment of the earlier terms.
func (t *Terms) replaces(earlier *Terms) bool {
	ref, _ := t.Amends()
	return SameID(ref.ID, earlier.ID()) && ref.Digest == earlier.Digest() && parties.Misfit(t, earlier) == ""
}

// isRoutine reports whether a field that flyway fills in is absent or has the shape that
// flyway gives it, which leaves no room for a term.
func (t *Terms) isRoutine(key string) bool {
	value, present := t.tree.Get(key)
	text, _ := value.(string)
	switch {
	case !present:
		return true
	case key == "createdAt":
		return record.ValidDate(text)
	case key == "state":
		return slices.Contains(states, text)
	case key == "signatures":
		list, isList := value.([]any)
		odd := func(item any) bool { return !t.isRoutineSignature(item) }
		return isList && len(list) <= limits.Participants && !slices.ContainsFunc(list, odd)
	case key == "amends":
		_, ok := t.Amends()
		return ok
	default:
		return record.ValidID(text)
	}
}

// isRoutineSignature reports whether an item has the shape of a [Signature] and no more.
// Terms that were read from an agreement file have such items.
func (t *Terms) isRoutineSignature(item any) bool {
	o, _ := item.(jsonv.Object)
	signer, err := did.Parse(o.Text("participant"))
	if err != nil || len(o) != 4 || !slices.Contains(t.participants, signer) {
		return false
	}
	signature, err := base64.RawURLEncoding.DecodeString(o.Text("signature"))
	if err != nil || len(signature) != ed25519.SignatureSize {
		return false
	}
	keyName, ownKey := strings.CutPrefix(o.Text("verificationKeyId"), o.Text("participant")+"#")
	return ownKey && record.ValidID(keyName) && record.ValidDate(o.Text("signedAt"))
}

// A comparand is a value with its JSON, so that equal values are recognized without
// walking them again at each level.
type comparand struct {
	key   string // if it is in a map
	value any
	json  string      // with sorted keys
	parts []comparand // a list's items, or a map's values in the order of their keys
}

func newComparand(value any) comparand {
	c := comparand{value: value}
	switch value := value.(type) {
	case []any:
		c.parts = make([]comparand, len(value))
		for i, item := range value {
			c.parts[i] = newComparand(item)
		}
		c.json = "[" + strings.Join(c.partsJSON(), ",") + "]"
	case jsonv.Object:
		value = slices.Clone(value)
		slices.SortFunc(value, func(a, b jsonv.Member) int { return strings.Compare(a.Key, b.Key) })
		c.parts = make([]comparand, len(value))
		members := make([]string, len(value))
		for i, m := range value {
			c.parts[i] = newComparand(m.Value)
			c.parts[i].key = m.Key
			members[i] = string(jsonv.Marshal(m.Key)) + ":" + c.parts[i].json
		}
		c.json = "{" + strings.Join(members, ",") + "}"
	default:
		c.json = string(jsonv.Marshal(value))
	}
	return c
}

func (c comparand) partsJSON() []string {
	all := make([]string, len(c.parts))
	for i, part := range c.parts {
		all[i] = part.json
	}
	return all
}

// A comparison collects changes, within its limits.
type comparison struct {
	changes                    []Change
	changesLeft, pathBytesLeft int
}

// afford reports whether n more changes fit beneath a path, and if so counts them. The top
// level is free, since it is never listed as one change.
func (c *comparison) afford(path string, n int) bool {
	if path == "" {
		return true
	}
	if n > c.changesLeft || n > c.pathBytesLeft/len(path) {
		return false
	}
	c.changesLeft -= n
	c.pathBytesLeft -= n * len(path)
	return true
}

// add lists a change. Its note is the given one, and what is hard to see in its values.
func (c *comparison) add(change Change) {
	change.Before, change.After = jsonv.Plain(change.Before), jsonv.Plain(change.After)
	change.Note = joinNotes(change.Note, change.valueNote())
	c.changes = append(c.changes, change)
}

// values lists the changes between two values that differ.
func (c *comparison) values(path string, a, b comparand) {
	whole := Change{Path: path, Kind: Changed, Before: a.value, After: b.value}
	before, wasText := a.value.(string)
	after, isText := b.value.(string)
	var listed bool
	switch {
	case bothAre[jsonv.Object](a, b):
		listed = c.maps(path, a, b)
	case bothAre[[]any](a, b):
		listed = c.lists(path, a, b)
	case wasText && isText && strings.Contains(before+after, "\n"):
		listed = c.lines(path, before, after)
	default:
		c.add(whole)
		return
	}
	if !listed {
		whole.Before, whole.After = jsonv.Plain(a.value), jsonv.Plain(b.value)
		whole.Note = "the terms differ in too many places to list each: this may hold several changes"
		c.changes = append(c.changes, whole)
	}
}

func bothAre[T any](a, b comparand) bool {
	_, first := a.value.(T)
	_, second := b.value.(T)
	return first && second
}

var pointerEscaper = strings.NewReplacer("~", "~0", "/", "~1")

// maps lists the changes by key. Like lists and lines, it lists none and returns false if
// they are too many.
func (c *comparison) maps(path string, a, b comparand) bool {
	var edits []seqdiff.Edit
	var removedKeys []string
	for i, j := 0, 0; i < len(a.parts) || j < len(b.parts); {
		switch {
		case j == len(b.parts) || i < len(a.parts) && a.parts[i].key < b.parts[j].key:
			edits = append(edits, seqdiff.Edit{A: i, Removes: true})
			removedKeys = append(removedKeys, a.parts[i].key)
			i++
		case i == len(a.parts) || a.parts[i].key > b.parts[j].key:
			edits = append(edits, seqdiff.Edit{B: j, Adds: true})
			j++
		default:
			if a.parts[i].json != b.parts[j].json {
				edits = append(edits, seqdiff.Edit{A: i, B: j, Removes: true, Adds: true})
			}
			i, j = i+1, j+1
		}
	}
	if !c.afford(path, len(edits)) {
		return false
	}
	pathOf := func(field comparand) string { return path + "/" + pointerEscaper.Replace(field.key) }
	removed := outlines(removedKeys[:min(len(removedKeys), limits.DiffPairs)])
	for _, e := range edits {
		switch {
		case !e.Adds:
			field := a.parts[e.A]
			c.add(Change{Path: pathOf(field), Kind: Removed, Before: field.value, Note: keyNote(field.key, nil)})
		case !e.Removes:
			field := b.parts[e.B]
			c.add(Change{Path: pathOf(field), Kind: Added, After: field.value, Note: keyNote(field.key, removed)})
		default:
			c.values(pathOf(b.parts[e.B]), a.parts[e.A], b.parts[e.B])
		}
	}
	return true
}

func (c *comparison) lists(path string, a, b comparand) bool {
	edits := seqdiff.Edits(a.partsJSON(), b.partsJSON())
	if !c.afford(path, len(edits)) {
		return false
	}
	for _, e := range edits {
		itemPath := path + "/" + strconv.Itoa(e.B)
		switch {
		case !e.Adds:
			c.add(Change{Path: itemPath, Kind: Removed, Before: a.parts[e.A].value, Note: moveNote(e)})
		case !e.Removes:
			c.add(Change{Path: itemPath, Kind: Added, After: b.parts[e.B].value, Note: moveNote(e)})
		default:
			c.values(itemPath, a.parts[e.A], b.parts[e.B])
		}
	}
	return true
}

func (c *comparison) lines(path, before, after string) bool {
	a, b := strings.Split(before, "\n"), strings.Split(after, "\n")
	edits := seqdiff.Edits(a, b)
	if !c.afford(path, len(edits)) {
		return false
	}
	for _, e := range edits {
		switch line := e.B + 1; {
		case !e.Adds:
			c.add(Change{Path: path, Kind: Removed, Line: line, Before: a[e.A], Note: lineNote(e, a[e.A:])})
		case !e.Removes:
			c.add(Change{Path: path, Kind: Added, Line: line, After: b[e.B], Note: lineNote(e, b[e.B:])})
		default:
			c.add(Change{Path: path, Kind: Changed, Line: line, Before: a[e.A], After: b[e.B]})
		}
	}
	return true
}
