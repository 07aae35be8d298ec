package keyring

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/sign"
)

// An Excerpt is as much of a [Ring] as it takes to judge a few signatures, for
// someone who has no records. docs/export.md describes its fields.
type Excerpt struct {
	Ring
	held  []Digest // sorted marks
	parts map[Part][]Digest
	// joined is set for one that was made of several. It lacks the parts that none of
	// those needed, and a part that it lacks vouches for nothing.
	joined bool
}

// NewExcerpt returns one that has only a history.
func NewExcerpt(h *History) *Excerpt {
	return &Excerpt{Ring: Ring{History: h}, parts: map[Part][]Digest{}}
}

// Join adds all that another excerpt of the same identity says, and keeps the longer
// history. The signatures in onFile are marked as held, in case the longer history has
// ended their key. It reports false if neither history extends the other.
func (x *Excerpt) Join(other *Excerpt, onFile []Signed) bool {
	approvals := slices.Concat(x.History.Approvals(), other.History.Approvals())
	switch Compare(x.History, other.History).Relation {
	case Same, Stale:
	case Extends:
		x.History = other.History
	case Displaces, Forks, Unrelated:
		return false
	}
	x.History = x.History.WithApprovals(approvals)
	x.Left = append(x.Left, other.Left...)
	x.Outside = append(x.Outside, other.Outside...)
	x.joined = true
	maps.Copy(x.parts, other.parts)
	for _, s := range onFile {
		x.held = append(x.held, s.Mark())
	}
	x.archive()
	return true
}

// Excerpt returns what an outsider needs to give these signatures their standing.
// Former histories go in only if the last one does not account for them all.
func (r *Ring) Excerpt(signed []Signed, read Lists) (*Excerpt, error) {
	x := NewExcerpt(r.History)
	x.Unrecognized = r.Unrecognized
	left := r.Left
	if head := r.History.Head(); head.Sequence > 0 && head.tree == nil {
		// The last key has no entry, so no file can show that the history leads to it.
		x.History = Start(r.History.DID, head.Key)
		left = append(slices.Clip(left), Branch{r.History.UpTo(head.Sequence - 1), NoTheft})
	}
	for _, s := range signed {
		standing, err := r.Standing(s, read)
		if err != nil {
			return nil, err
		}
		published, err := x.History.Standing(s, read.Vouched)
		if err != nil {
			return nil, err
		}
		byOwner := published.Valid()
		if !byOwner {
			x.Left = left
		}
		if standing != sign.Stray && (!byOwner || r.Unrecognized) {
			x.held = append(x.held, s.Mark())
		}
		if x.History.Since(s.Key) < 0 && !slices.ContainsFunc(x.Outside, s.Key.Equal) {
			x.Outside = append(x.Outside, s.Key)
		}
	}
	// We may know that a key is stolen only from the order of our archives, which
	// shows that it came before a theft in a former history. An excerpt does not keep
	// that order. So it gets a made-up branch in which that key is stolen.
	for _, key := range x.Outside {
		if r.Stolen(key) && !x.Stolen(key) {
			x.Left = slices.Concat([]Branch{{Start(r.History.DID, key), 0}}, x.Left)
		}
	}
	x.archive()
	// Judging as the outsider will shows which parts of the vouch lists it needs.
	keep := func(p Part) (_ []Digest, err error) {
		x.parts[p], err = read.Vouched(p)
		return x.parts[p], err
	}
	for _, s := range signed {
		if _, err := x.Ring.Standing(s, Lists{keep, x.heldPart}); err != nil {
			return nil, err
		}
	}
	return x, nil
}

// Standing says what a signature is worth by its owner's history alone. With no archive
// to ask, it is held or disowned if its key is in the history, and else stray.
func (h *History) Standing(s Signed, read Reader) (sign.Standing, error) {
	standing, err := (&Ring{History: h}).Standing(s, Lists{Vouched: read})
	switch {
	case err != nil || standing.Valid() || h.Since(s.Key) < 0:
		return standing, err
	case h.Stolen(s.Key):
		return sign.Disowned, nil
	}
	return sign.Held, nil
}

// archive makes one archive of the held marks.
func (x *Excerpt) archive() {
	slices.SortFunc(x.held, compare)
	x.held = slices.Compact(x.held)
	if len(x.held) > 0 {
		x.Archives = []Archive{{Held: List{describe(x.held)}, Listed: true}}
	}
}

// heldPart is the [Reader] for the one part of the excerpt's one archive.
func (x *Excerpt) heldPart(Part) ([]Digest, error) { return x.held, nil }

// Vouched reads the parts that came with the excerpt.
func (x *Excerpt) Vouched(p Part) ([]Digest, error) {
	if digests, ok := x.parts[p]; ok || x.joined {
		return digests, nil
	}
	return nil, fmt.Errorf("the part %s of a vouch list of %s is left out", p.Digest, x.History.DID)
}

// Standing is [Ring.Standing] by the excerpt alone.
func (x *Excerpt) Standing(s Signed) (sign.Standing, error) {
	return x.Ring.Standing(s, Lists{x.Vouched, x.heldPart})
}

// Tree returns the excerpt as an export holds it.
func (x *Excerpt) Tree() (jsonv.Object, error) {
	tree, err := historyTree(x.History)
	if err != nil {
		return nil, err
	}
	var left []any
	for _, b := range x.Left {
		item, err := historyTree(b.History)
		if err != nil {
			return nil, err
		}
		if b.StolenFrom != NoTheft {
			item = item.With("stolenFrom", float64(b.StolenFrom))
		}
		left = append(left, item)
	}
	var parts jsonv.Object
	byDigest := func(a, b Part) int { return compare(a.Digest, b.Digest) }
	for _, p := range slices.SortedFunc(maps.Keys(x.parts), byDigest) {
		parts = parts.With(p.Digest.String(), string(PartFile(x.parts[p])))
	}
	return slices.Concat(jsonv.Texts("did", x.History.DID.String()), tree, jsonv.Object{
		{Key: "vouchParts", Value: parts},
		{Key: "withdrawn", Value: x.Unrecognized},
		{Key: "formerHistories", Value: left},
		{Key: "otherKeys", Value: jsonv.List(x.Outside, func(k sign.Key) any { return KeyTree(k) })},
		{Key: "held", Value: jsonv.List(x.held, func(d Digest) any { return d.String() })},
	}), nil
}

// historyTree returns a history as an export holds it: the last key, and the history's
// file if it has one.
func historyTree(h *History) (jsonv.Object, error) {
	tree := jsonv.Object{{Key: "key", Value: KeyTree(h.Head().Key)}}
	if len(h.Entries) == 1 {
		return tree, nil
	}
	file, err := h.File(Pending{})
	return tree.With("keyHistory", string(file)), err
}

// ReadExcerpt reads what [Excerpt.Tree] wrote, and verifies its histories and parts.
// Mistakes are noted in f.
func ReadExcerpt(f *record.Field) *Excerpt {
	id := record.Parsed(f.Key("did"), did.Parse)
	x := NewExcerpt(readHistory(f, id))
	var isBool bool
	x.Unrecognized, isBool = f.Key("withdrawn").Value().(bool)
	if !isBool {
		f.Key("withdrawn").Want("true or false")
	}
	for _, item := range f.Key("formerHistories").Items() {
		b := Branch{readHistory(item, id), NoTheft}
		if from := item.Key("stolenFrom"); from.Present() {
			b.StolenFrom = readNumber(from, 0, len(b.Entries))
		}
		x.Left = append(x.Left, b)
	}
	for _, item := range f.Key("otherKeys").Items() {
		x.Outside = append(x.Outside, ReadKey(item))
	}
	if len(x.Left)+len(x.Outside) > limits.ExportKeys {
		f.Fail("has over %d former histories and other keys", limits.ExportKeys)
	}
	for _, item := range f.Key("held").Items() {
		x.held = append(x.held, record.Parsed(item, ParseDigest))
	}
	x.archive()
	x.readParts(f.Key("vouchParts"))
	return x
}

// readHistory returns a history that ends in f's key, also after a mistake.
func readHistory(f *record.Field, id did.DID) *History {
	key, file := ReadKey(f.Key("key")), f.Key("keyHistory")
	if !file.Present() || f.Err() != nil {
		return Start(id, key)
	}
	return record.Parsed(file, func(text string) (*History, error) {
		h, err := Parse([]byte(text))
		if err == nil && (h == nil || h.DID != id || !h.Head().Key.Equal(key)) {
			err = errors.New("it is of another DID, or ends in another key")
		}
		if err != nil {
			h = Start(id, key)
		}
		return h, err
	})
}

// readParts reads the parts of vouch lists that came with the excerpt, and checks each
// against the history that names it.
func (x *Excerpt) readParts(f *record.Field) {
	named := map[string]Part{}
	for _, b := range append(slices.Clip(x.Left), Branch{History: x.History}) {
		for _, e := range b.Entries {
			for _, p := range e.Vouches {
				named[p.Digest.String()] = p
			}
		}
	}
	for _, m := range f.Object() {
		// A part that no history names is the zero Part, which no text matches.
		text, _ := m.Value.(string)
		digests, err := named[m.Key].Parse([]byte(text))
		if err != nil {
			f.Fail("holds a wrong part, %s: %v", record.Quote(m.Key), err)
			return
		}
		x.parts[named[m.Key]] = digests
	}
}

// Reach returns as much of the history as someone who trusts one of its keys can
// trust. That is everything before the key, since the key signed it, and the later
// entries for as long as each can be followed without asking a person. For a key from
// outside the history, or one whose people have not approved its past, it is that key alone.
func (h *History) Reach(key sign.Key) *History {
	n := h.Since(key)
	if n < 0 || h.UpTo(n).FirstUnapproved(key) > 0 {
		return Start(h.DID, key)
	}
	for n < h.Head().Sequence && Compare(h.UpTo(n), h.UpTo(n+1)).Doubt == "" {
		n++
	}
	return h.UpTo(n)
}
