package peers

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"regexp"
	"slices"
	"strings"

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
	conflictMarker = regexp.MustCompile(`^(<{7}|\|{7}|={7}|>{7})`)
	entryField     = regexp.MustCompile(`^  [ -] (\w+):`)
	nestedLine     = regexp.MustCompile(`^      (x|signature|verificationKeyId):`)
)

func fragments(data []byte) (all []fragment) {
	var field string
	for line := range strings.Lines(strings.ReplaceAll(string(data), "\r\n", "\n")) {
		outer, nested := entryField.FindStringSubmatch(line), nestedLine.FindStringSubmatch(line)
		if outer != nil && outer[1] == "did" {
			all = append(all, fragment{})
		}
		if len(all) == 0 || conflictMarker.MatchString(line) {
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

// untangle finds the entries of ours in a peers.yaml with conflict markers, or with
// both sides kept. Git writes the lines that two entries share only once, so a
// fragment may lack fields, or have its neighbour's too. Each way to put one
// together is tried, and our signature tells the right ones. It also returns every
// DID that is named.
func (m *mending) untangle(ctx context.Context, data []byte) (found []jsonv.Object, named []string, err error) {
	all, budget := fragments(data), limits.MendTries
	for i, own := range all {
		choices := map[string][]any{}
		add := func(f fragment, skip string) {
			for field, texts := range f {
				for _, text := range texts {
					tree, _ := parseObject([]byte(text), limits.Record)
					value := tree.Value(field)
					if value != nil && field != skip && !slices.ContainsFunc(choices[field], func(v any) bool { return bytes.Equal(jsonv.Marshal(v), jsonv.Marshal(value)) }) {
						choices[field] = append(choices[field], value)
					}
				}
			}
		}
		add(own, "")
		if len(choices["did"]) == 0 {
			continue
		}
		if id, ok := choices["did"][0].(string); ok && !slices.Contains(named, id) {
			named = append(named, id)
		}
		// A whole entry needs no help. Part of one borrows from the fragments around it.
		before := len(found)
		for _, borrow := range []bool{false, true} {
			if borrow && len(found) > before {
				break
			}
			for j := max(i-1, 0); borrow && j < min(i+3, len(all)); j++ {
				if j > i || len(all[j]["signature"]) == 0 {
					add(all[j], "did")
				}
			}
			for tree := range assemblies(choices, slices.Sorted(maps.Keys(choices)), nil) {
				if budget--; budget < 0 {
					return nil, nil, fmt.Errorf("%s is too tangled to mend; take one side of the merge, and recognize the missing peers again", layout.Roster)
				}
				if _, err := m.signedBy(ctx, sign.Recognition, &ownRecord{tree: tree}); err == nil {
					found = append(found, tree)
				} else if !errors.Is(err, sign.ErrInvalid) {
					return nil, nil, err
				}
			}
		}
	}
	return found, named, nil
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
