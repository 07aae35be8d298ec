package peers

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

// A fragment is what follows one "- did:" line of a peers.yaml that a merge has
// broken: for each field, and for the two lines that differ inside nested fields,
// every spelling that is there.
type fragment map[string][]string

var (
	entryField = regexp.MustCompile(`^  [ -] (\w+):`)
	didLine    = regexp.MustCompile(`(?m)^[\s-]*did:\s*["']?([^\s"']+)`)
	nestedLine = regexp.MustCompile(`^      (x|signature|verificationKeyId):`)
)

var errTangled = errors.New(layout.Roster + " is too tangled to mend; take one side of the merge, and recognize the missing peers again")

func fragments(data []byte) (all []fragment) {
	var field string
	for line := range strings.Lines(strings.ReplaceAll(string(data), "\r\n", "\n")) {
		outer, nested := entryField.FindStringSubmatch(line), nestedLine.FindStringSubmatch(line)
		if outer != nil && outer[1] == "did" {
			all = append(all, fragment{})
		}
		if len(all) == 0 || codec.ConflictMarker.MatchString(line) {
			continue
		}
		f := all[len(all)-1]
		switch {
		case outer != nil:
			if field = outer[1]; field != "signature" && field != "peerPublicKey" {
				f[field] = append(f[field], line[4:])
			}
		case nested != nil && field != "note":
			f[nested[1]], field = append(f[nested[1]], line[6:]), nested[1]
		case len(f[field]) > 0 && strings.HasPrefix(line, "      ") && !slices.Contains([]string{"x", "signature", "verificationKeyId"}, field):
			f[field][len(f[field])-1] += line[4:]
		case len(f[field]) > 0 && (line == "\n" || strings.HasPrefix(line, "        ")):
			f[field][len(f[field])-1] += line
		}
	}
	return all
}

// untangle finds the entries of ours in a peers.yaml that a merge has broken. Often
// each side of the conflicts reads as a whole file. If not, it also returns every
// DID that is named.
func (m *mending) untangle(ctx context.Context, data []byte) (found []jsonv.Object, named []string, _ error) {
	ours, theirs := codec.Sides(data)
	whole := true
	for _, side := range slices.CompactFunc([][]byte{ours, theirs}, bytes.Equal) {
		list, err := parseRoster(side)
		if err != nil {
			whole = false
			continue
		}
		for _, item := range list.items() {
			tree, _ := item.(jsonv.Object)
			if _, err := m.signedBy(ctx, sign.Recognition, &ownRecord{tree: tree}); err == nil {
				found = append(found, tree)
			} else if errors.Is(err, sign.ErrInvalid) {
				whole = false
			} else {
				return nil, nil, err
			}
		}
	}
	if whole {
		return found, nil, nil
	}
	// However a line is indented, its peer must not be dropped in silence.
	for _, match := range didLine.FindAllSubmatch(data, -1) {
		named = append(named, string(match[1]))
	}
	found, err := m.reassemble(ctx, fragments(data), found)
	return found, union(named, nil), err
}

// reassemble adds an entry to found for each signature that has none yet. Git lines
// entries up by their text, so a signature's fields may lie in the fragments around
// it. Each way to put them together is tried, and the signature tells the right one.
func (m *mending) reassemble(ctx context.Context, all []fragment, found []jsonv.Object) ([]jsonv.Object, error) {
	placed := map[string]bool{}
	for _, tree := range found {
		block, _ := tree.Value("signature").(jsonv.Object)
		placed[block.Text("signature")] = true
	}
	own, err := m.ownKeys(ctx)
	if err != nil {
		return nil, err
	}
	budget := limits.MendTries
	search := func(signature string, near []fragment) error {
		choices := choicesIn(near)
		// One side's rotation may have put its key's id into the other side's entry.
		choices["signature"], choices["verificationKeyId"] = []any{signature}, jsonv.List(own.Keys(), func(k sign.Key) any { return k.ID })
		for tree := range assemblies(choices, slices.Sorted(maps.Keys(choices)), nil) {
			if budget--; budget < 0 {
				return errTangled
			}
			if _, err := m.signedBy(ctx, sign.Recognition, &ownRecord{tree: tree}); err == nil {
				found, placed[signature] = append(found, tree), true
				break
			} else if !errors.Is(err, sign.ErrInvalid) {
				return err
			}
		}
		return ctx.Err()
	}
	for i := range all {
		for _, value := range choicesIn(all[i : i+1])["signature"] {
			signature, _ := value.(string)
			for _, offset := range []int{0, -1, 1, -2, 2, -3, 3} {
				if j := i + offset; !placed[signature] && j >= 0 && j < len(all) {
					if err := search(signature, []fragment{all[j], all[i]}); err != nil {
						return nil, err
					}
				}
			}
		}
	}
	return found, nil
}

// choicesIn returns the values that each field has in some fragments. The DID is the first one's.
func choicesIn(near []fragment) map[string][]any {
	choices := map[string][]any{}
	add := func(field string, value any) {
		if value != nil && !slices.ContainsFunc(choices[field], func(v any) bool { return bytes.Equal(jsonv.Marshal(v), jsonv.Marshal(value)) }) {
			choices[field] = append(choices[field], value)
		}
	}
	for n, f := range near {
		for field, texts := range f {
			if field == "did" && n > 0 {
				continue
			}
			for _, text := range texts {
				tree, _ := parseObject([]byte(text), limits.Record)
				add(field, tree.Value(field))
				// With both sides kept, two lists read as one.
				items, _ := tree.Value(field).([]any)
				for _, item := range items {
					add(field, []any{item})
				}
			}
		}
	}
	return choices
}

// assemblies yields each entry that has one choice for each of the fields. Fields
// that not every entry has may also be left out.
func assemblies(choices map[string][]any, fields []string, chosen jsonv.Object) iter.Seq[jsonv.Object] {
	return func(yield func(jsonv.Object) bool) {
		if len(fields) == 0 {
			yield(assemble(chosen))
			return
		}
		options := make([]jsonv.Object, 0, len(choices[fields[0]])+1)
		for _, value := range choices[fields[0]] {
			options = append(options, chosen.With(fields[0], value))
		}
		if !slices.Contains(strings.Fields(alwaysThere+" x signature verificationKeyId"), fields[0]) {
			options = append(options, chosen)
		}
		for _, option := range options {
			for tree := range assemblies(choices, fields[1:], option) {
				if !yield(tree) {
					return
				}
			}
		}
	}
}

const alwaysThere = "did sourceName mode peerVerificationKeyId peerPublicKey entityStatementFingerprint recognizedAt recognizedBy"

// assemble puts chosen lines back into the shape of an entry.
func assemble(chosen jsonv.Object) (tree jsonv.Object) {
	chosen = chosen.With("peerPublicKey", jsonv.Texts("kty", "OKP", "crv", "Ed25519", "x", chosen.Text("x")))
	block := sign.NewBlock(chosen.Text("verificationKeyId"), sign.Recognition, chosen.Text("signature"))
	for field := range strings.FieldsSeq(alwaysThere) {
		tree = tree.With(field, chosen.Value(field))
	}
	for _, member := range chosen.Without("x").Without("verificationKeyId").Without("signature") {
		tree = tree.With(member.Key, member.Value)
	}
	return tree.With("signature", record.Block(block).Object())
}
