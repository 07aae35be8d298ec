package roster

import (
	"bytes"
	"context"
	"errors"
	"iter"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/murmurations-ai/flyway-go/internal/codec"
	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/sign"
)

// ErrTangled means that [Recover] gave up, because there were too many ways to put
// the lines of the file together.
var ErrTangled = errors.New(layout.Roster +
	" is too tangled to mend; take one side of the merge, and recognize the missing peers again")

// A Verifier tells [Recover] which entries are ours.
type Verifier interface {
	// SignedByUs reports whether any key that we have had signed an entry.
	SignedByUs(ctx context.Context, entry jsonv.Object) (bool, error)
	// OwnKeyIDs returns the ids of all those keys.
	OwnKeyIDs(ctx context.Context) ([]string, error)
}

// Recovered is what [Recover] found.
type Recovered struct {
	// Entries are signed by us. Several may be for the same peer.
	Entries []jsonv.Object
	// Named has the text of every DID in the file, so that no peer is dropped in silence.
	// It is empty if the file was simple enough that none can have been missed.
	Named []string
}

var didLine = regexp.MustCompile(`(?m)^[\s-]*did:\s*["']?([^\s"']+)`)

// Recover finds the entries that we signed in a peers.yaml that a merge may have broken.
// Often each side of the conflicts reads as a whole file. If not, it puts the entries
// together again from their lines. With [ErrTangled], the result still has Named.
func Recover(ctx context.Context, data []byte, v Verifier) (Recovered, error) {
	entries, complete, err := readSides(ctx, data, v)
	if err != nil || complete {
		return Recovered{Entries: entries}, err
	}
	var named []string
	for _, match := range didLine.FindAllSubmatch(data, -1) {
		named = append(named, string(match[1]))
	}
	entries, err = reassemble(ctx, splitFragments(data), entries, v)
	return Recovered{Entries: entries, Named: sortedSet(named)}, err
}

// Missing returns those of the recovered entries that a file does not list as they are.
func (r Recovered) Missing(f *File) []jsonv.Object {
	listed := map[string]bool{}
	for _, tree := range f.Trees() {
		listed[string(jsonv.Marshal(tree))] = true
	}
	return slices.DeleteFunc(slices.Clone(r.Entries), func(tree jsonv.Object) bool {
		return listed[string(jsonv.Marshal(tree))]
	})
}

// readSides reads each side of the conflicts as a file, and returns the entries that we
// signed. complete is whether both sides parse and hold nothing else.
func readSides(ctx context.Context, data []byte, v Verifier) (entries []jsonv.Object, complete bool, _ error) {
	ours, theirs := codec.Sides(data)
	complete = true
	for _, side := range slices.CompactFunc([][]byte{ours, theirs}, bytes.Equal) {
		file, err := Parse(side)
		if err != nil {
			complete = false
			continue
		}
		for _, tree := range file.Trees() {
			signed, err := v.SignedByUs(ctx, tree)
			if err != nil {
				return nil, false, err
			}
			if signed {
				entries = append(entries, tree)
			} else {
				complete = false
			}
		}
	}
	return entries, complete, nil
}

// A fragment is the text from one "- did:" line to the next. For each field, it has
// every version of that field's YAML, since a merge may have left several.
type fragment map[string][]string

var (
	// requiredFields are in every entry, in this order.
	requiredFields = []string{
		"did", "sourceName", "mode", "peerVerificationKeyId", "peerPublicKey",
		"entityStatementFingerprint", "recognizedAt", "recognizedBy",
	}
	// nestedFields are the only lines inside peerPublicKey and signature that differ between
	// entries. A fragment holds them as if they were fields of the entry itself.
	nestedFields = []string{"x", "signature", "verificationKeyId", "domain"}

	fieldLine  = regexp.MustCompile(`^  [ -] (\w+):`)
	nestedLine = regexp.MustCompile(`^      (` + strings.Join(nestedFields, "|") + `):`)
)

// How far the lines of an entry are indented.
const (
	fieldIndent  = "    "
	nestedIndent = fieldIndent + "  "
	deepIndent   = nestedIndent + "  "
)

func splitFragments(data []byte) []fragment {
	var all []fragment
	var field string // the one whose lines are being read
	for line := range strings.Lines(strings.ReplaceAll(string(data), "\r\n", "\n")) {
		outer := fieldLine.FindStringSubmatch(line)
		if outer != nil && outer[1] == "did" {
			all = append(all, fragment{})
		}
		if len(all) == 0 || codec.ConflictMarker.MatchString(line) {
			continue
		}
		f := all[len(all)-1]
		nested := nestedLine.FindStringSubmatch(line)
		switch {
		case outer != nil:
			field = outer[1]
			if field != "signature" && field != "peerPublicKey" {
				f[field] = append(f[field], line[len(fieldIndent):])
			}
		case nested != nil && field != "note": // a line of a note can look like anything
			field = nested[1]
			f[field] = append(f[field], line[len(nestedIndent):])
		case strings.HasPrefix(line, nestedIndent) && !slices.Contains(nestedFields, field):
			f.continueField(field, line[len(fieldIndent):])
		case line == "\n" || strings.HasPrefix(line, deepIndent):
			f.continueField(field, line)
		}
	}
	return all
}

// continueField adds a line to the latest version of a field, if there is one.
func (f fragment) continueField(field, line string) {
	if versions := f[field]; len(versions) > 0 {
		versions[len(versions)-1] += line
	}
}

// A search looks for the entries that the signatures in a broken file belong to.
type search struct {
	verifier  Verifier
	keyIDs    []any
	domains   []any
	triesLeft int
	found     []jsonv.Object
	matched   map[string]bool // the signatures of found
}

// reassemble adds an entry to found for each signature that has none yet. Git lines
// entries up by their text, so a signature's fields may lie in the fragments around
// it. Each way to put them together is tried, and the signature tells the right one.
func reassemble(ctx context.Context, all []fragment, found []jsonv.Object, v Verifier) ([]jsonv.Object, error) {
	keyIDs, err := v.OwnKeyIDs(ctx)
	if err != nil {
		return nil, err
	}
	s := search{
		verifier:  v,
		keyIDs:    jsonv.Strings(keyIDs),
		domains:   domainsIn(all),
		triesLeft: limits.MendTries,
		found:     found,
		matched:   map[string]bool{},
	}
	for _, tree := range found {
		block, _ := tree.Value("signature").(jsonv.Object)
		s.matched[block.Text("signature")] = true
	}
	for i, f := range all {
		for _, value := range choicesIn(f)["signature"] {
			signature, _ := value.(string)
			for _, j := range []int{i, i - 1, i + 1, i - 2, i + 2, i - 3, i + 3} {
				if s.matched[signature] || j < 0 || j >= len(all) {
					continue
				}
				if err := s.match(ctx, signature, choicesIn(all[j], f)); err != nil {
					return nil, err
				}
			}
		}
	}
	return s.found, nil
}

// domainsIn returns the domains that a signature in the file may be under. There is more than
// one only if some entry was signed by its digest.
func domainsIn(all []fragment) []any {
	domains := []string{string(sign.Recognition)}
	for _, f := range all {
		for _, text := range f["domain"] {
			if domain, ok := parseField("domain", text).(string); ok {
				domains = append(domains, domain)
			}
		}
	}
	return jsonv.Strings(sortedSet(domains))
}

// match tries each entry that the choices allow, until the signature fits one.
func (s *search) match(ctx context.Context, signature string, choices map[string][]any) error {
	choices["signature"] = []any{signature}
	// One side's rotation may have put its key's id into the other side's entry.
	choices["verificationKeyId"], choices["domain"] = s.keyIDs, s.domains
	for tree := range combinations(choices, slices.Sorted(maps.Keys(choices)), nil) {
		if s.triesLeft == 0 {
			return ErrTangled
		}
		s.triesLeft--
		signed, err := s.verifier.SignedByUs(ctx, tree)
		if err != nil {
			return err
		}
		if signed {
			s.found = append(s.found, tree)
			s.matched[signature] = true
			break
		}
	}
	return ctx.Err()
}

// choicesIn returns the values that each field has in some fragments. Only the first
// fragment gives the DID.
func choicesIn(fragments ...fragment) map[string][]any {
	choices := map[string][]any{}
	add := func(field string, value any) {
		same := func(other any) bool { return bytes.Equal(jsonv.Marshal(other), jsonv.Marshal(value)) }
		if value != nil && !slices.ContainsFunc(choices[field], same) {
			choices[field] = append(choices[field], value)
		}
	}
	for n, f := range fragments {
		for field, versions := range f {
			if field == "did" && n > 0 {
				continue
			}
			for _, text := range versions {
				value := parseField(field, text)
				add(field, value)
				// When a merge keeps both sides, two lists of one item read as one list.
				items, _ := value.([]any)
				for _, item := range items {
					add(field, []any{item})
				}
			}
		}
	}
	return choices
}

// parseField returns the value in one field's YAML, or nil if that does not parse.
func parseField(field, text string) any {
	document, err := codec.ParseYAML([]byte(text), limits.Record)
	if err != nil {
		return nil
	}
	tree, _ := document.(jsonv.Object)
	return tree.Value(field)
}

// combinations yields each entry that has the chosen values, and one of the choices for
// each of the remaining fields. A field that not every entry has may also be left out.
func combinations(choices map[string][]any, remaining []string, chosen jsonv.Object) iter.Seq[jsonv.Object] {
	return func(yield func(jsonv.Object) bool) {
		if len(remaining) == 0 {
			yield(shapeEntry(chosen))
			return
		}
		field := remaining[0]
		var options []jsonv.Object
		for _, value := range choices[field] {
			options = append(options, chosen.With(field, value))
		}
		if !slices.Contains(requiredFields, field) && !slices.Contains(nestedFields, field) {
			options = append(options, chosen)
		}
		for _, option := range options {
			for tree := range combinations(choices, remaining[1:], option) {
				if !yield(tree) {
					return
				}
			}
		}
	}
}

// shapeEntry puts chosen values in the order of an entry, and nests the nested fields again.
func shapeEntry(chosen jsonv.Object) jsonv.Object {
	chosen = chosen.With("peerPublicKey", jsonv.Texts("kty", "OKP", "crv", "Ed25519", "x", chosen.Text("x")))
	var tree jsonv.Object
	for _, field := range requiredFields {
		tree = tree.With(field, chosen.Value(field))
	}
	for _, member := range chosen {
		if !slices.Contains(nestedFields, member.Key) {
			tree = tree.With(member.Key, member.Value)
		}
	}
	domain := sign.Domain(chosen.Text("domain"))
	block := sign.NewBlock(chosen.Text("verificationKeyId"), domain, chosen.Text("signature"))
	return tree.With("signature", record.Block(block).Object())
}
