package peers

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/record"
)

// Name returns the name by which people can be shown a peer, a former peer or ourselves,
// with no DID beside it. It is "" if we trust no name for the DID, or if the name is ambiguous:
// another of those has one that reads the same, or it could pass for something else, such
// as a DID. A name has no control characters, brackets or double quotes, but is the peer's text.
func (t *Trust) Name(ctx context.Context, id did.DID) (string, error) {
	name, err := t.trustedName(ctx, id)
	if err != nil || misleads(name, id) {
		return "", err
	}
	all, err := t.allNames(ctx)
	if err != nil {
		return "", err
	}
	if slices.ContainsFunc(all.alike(name), func(other did.DID) bool { return other != id }) {
		return "", nil
	}
	return strings.Join(strings.Fields(name), " "), nil
}

// Named returns the listed peers that a person may mean by a name or, if there are none,
// the former peers. Letter case, the encoding of accents, the kind and number of spaces, and
// invisible characters make no difference. A match brings with it the names that look like it.
func (t *Trust) Named(ctx context.Context, name string) ([]did.DID, error) {
	if listed := t.listedNames().matching(name); len(listed) > 0 {
		return listed, nil
	}
	former := newNameIndex()
	if err := t.addFormerNames(ctx, former); err != nil {
		return nil, err
	}
	return former.matching(name), nil
}

// trustedName returns the name that we signed for a DID, or "" if there is none.
func (t *Trust) trustedName(ctx context.Context, id did.DID) (string, error) {
	if id == t.self.DID() {
		return t.self.Name(), nil
	}
	entry, err := t.recognized(ctx, id)
	switch {
	case errors.Is(err, ErrBadRecognition):
		return "", nil
	case !errors.Is(err, ErrUnrecognized):
		return entry.Name, err
	}
	former, err := t.Former(ctx, id)
	if len(former) > 0 {
		return former[len(former)-1].Name, err
	}
	if errors.Is(err, ErrBadRecognition) {
		return "", nil
	}
	return "", err
}

// allNames returns our name, and those of our present and former peers.
func (t *Trust) allNames(ctx context.Context) (*nameIndex, error) {
	if known := t.names.Load(); known != nil {
		return known, nil
	}
	all := t.listedNames()
	all.add(t.self.DID(), t.self.Name())
	if err := t.addFormerNames(ctx, all); err != nil {
		return nil, err
	}
	t.names.Store(all)
	return all, nil
}

// listedNames verifies no entry. A forged one can then make a name ambiguous, but no more,
// since an entry is verified before it is used.
func (t *Trust) listedNames() *nameIndex {
	listed := newNameIndex()
	for _, peer := range t.roster.Peers {
		listed.add(peer.DID, peer.Tree.Text("sourceName"))
	}
	return listed
}

func (t *Trust) addFormerNames(ctx context.Context, index *nameIndex) error {
	for rec, err := range t.registry.ownRecords(ctx, layout.Unrecognized) {
		if err != nil {
			return err
		}
		id, err := did.Parse(rec.tree.Text("peer"))
		if err != nil || t.Lists(id) {
			continue
		}
		name, err := t.trustedName(ctx, id)
		if err != nil {
			return err
		}
		index.add(id, name)
	}
	return nil
}

// A nameIndex finds murmurations by how their names are read, and by how they look.
type nameIndex struct {
	spellings map[string][]string // by their folded form
	byShape   map[string][]did.DID
	folded    map[did.DID]string
}

func newNameIndex() *nameIndex {
	return &nameIndex{spellings: map[string][]string{}, byShape: map[string][]did.DID{}, folded: map[did.DID]string{}}
}

func (x *nameIndex) add(id did.DID, name string) {
	x.folded[id] = fold(name)
	if folded := x.folded[id]; !slices.Contains(x.spellings[folded], name) {
		x.spellings[folded] = append(x.spellings[folded], name)
	}
	for _, shape := range shapes(name) {
		x.byShape[shape] = append(x.byShape[shape], id)
	}
}

// alike returns those whose names look like any of these, each once and in order.
func (x *nameIndex) alike(names ...string) (all []did.DID) {
	seen := map[string]bool{}
	for _, name := range names {
		for _, shape := range shapes(name) {
			if !seen[shape] {
				seen[shape] = true
				all = append(all, x.byShape[shape]...)
			}
		}
	}
	slices.SortFunc(all, func(a, b did.DID) int { return strings.Compare(a.String(), b.String()) })
	return slices.Compact(all)
}

// matching returns those that have a typed name, and those whose names look like theirs.
func (x *nameIndex) matching(typed string) []did.DID {
	folded := fold(typed)
	// A peer that names itself after another's DID must not stand in for it.
	if folded == "" || strings.HasPrefix(folded, "did:") {
		return nil
	}
	// Whoever types Corn does not mean Com, but cannot tell a Latin letter from its Cyrillic twin.
	return slices.DeleteFunc(x.alike(x.spellings[folded]...), func(id did.DID) bool {
		beyondASCII := func(r rune) bool { return r > unicode.MaxASCII }
		return x.folded[id] != folded && !strings.ContainsFunc(x.folded[id]+folded, beyondASCII)
	})
}

// ownWords are what our texts say in place of a name.
var ownWords = strings.Fields("us we you them nobody everyone flyway")

// address matches what reads as a DID without its prefix, such as github.com/acme/ops.
var address = regexp.MustCompile(`^\S+\.[\pL\pN]{2}\S*$`)

// misleads reports whether the name of a DID could pass for something that it is not,
// whatever names others have.
func misleads(name string, of did.DID) bool {
	shape, folded := record.Skeleton(name), fold(name)
	switch {
	case shape == "", slices.ContainsFunc(ownWords, func(word string) bool { return record.Skeleton(word) == shape }):
		return true
	case strings.HasPrefix(folded, "did:"), strings.Contains(shape, record.Skeleton("did:web")):
		return true
	case address.MatchString(folded) && folded != fold(of.Path()):
		return true
	}
	return strings.ContainsFunc(name, misleadingRune) || hasUnknownLookalikes(name)
}

// misleadingRune reports whether r can hide or reorder text, or fake the quotes around a name
// or a remark after it.
func misleadingRune(r rune) bool {
	neededToSpell := unicode.In(r, unicode.Zs, unicode.Join_Control, unicode.Variation_Selector)
	if record.Invisible(r) {
		return !neededToSpell
	}
	return unicode.Is(unicode.Ps, r) || strings.ContainsRune(`"“”‟″＂`, r)
}
