package custom

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/big"
	"slices"
	"strings"

	"github.com/murmurations-ai/flyway-go/internal/codec"
	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/record"
)

// This file refuses the values that would change between one application and the other.

// parseExactly returns the tree of what encoding/json wrote, or of a peer's fields.
func parseExactly(text []byte) (any, error) {
	// encoding/json writes this escape for a byte that is not UTF-8, and never for the character itself.
	if bytes.Contains(bytes.ReplaceAll(text, []byte(`\\`), nil), []byte(`\ufffd`)) {
		return nil, errors.New("some text in them is not valid UTF-8; send such bytes as a []byte")
	}
	// The numbers are checked as they are spelled, since the tree holds them rounded.
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	var spelled any
	if err := decoder.Decode(&spelled); err != nil {
		return nil, err
	}
	if _, isMap := spelled.(map[string]any); !isMap && spelled != nil {
		return nil, fmt.Errorf("they must be a struct or a map, not %s", record.Quote(string(text)))
	}
	if err := checkValue(spelled, nil); err != nil {
		return nil, err
	}
	tree, err := codec.ParseJSON(text, len(text))
	if err != nil {
		return nil, err
	}
	if size := len(jsonv.Marshal(tree)); size > limits.Custom {
		return nil, fmt.Errorf("they are %d bytes of JSON, and the limit is %d", size, limits.Custom)
	}
	return tree, nil
}

func place(path []string) string { return record.Quote(strings.Join(path, ".")) }

func checkValue(value any, path []string) error {
	var inside map[string]any
	switch value := value.(type) {
	case json.Number:
		if !isExact(value) {
			return fmt.Errorf("%s is the number %s, which cannot be signed exactly: "+
				"it is beyond 2^53-1, or has too many digits; send it as text",
				place(path), record.Quote(string(value)))
		}
		return nil
	case map[string]any:
		inside = value
	case []any:
		inside = make(map[string]any, len(value))
		for i, item := range value {
			inside[fmt.Sprint(i)] = item
		}
	default:
		return nil
	}
	if len(path) == limits.CustomDepth {
		return fmt.Errorf("%s is nested more than %d deep", place(path), limits.CustomDepth)
	}
	for _, key := range slices.Sorted(maps.Keys(inside)) {
		if err := checkValue(inside[key], append(path, key)); err != nil {
			return err
		}
	}
	return nil
}

// isExact reports whether a number is signed with the value that it is spelled with.
func isExact(n json.Number) bool {
	f, err := n.Float64()
	if err != nil || math.Abs(f) > 1<<53-1 {
		return false
	}
	spelled, ok := new(big.Rat).SetString(string(n))
	signed, _ := new(big.Rat).SetString(jsonv.Number(f))
	return ok && spelled.Cmp(signed) == 0
}

// checkKeptApart refuses keys such as "amount" and "Amount" if decoding into v has put one over
// the other. encoding/json matches a struct's fields in any letter case, so a peer could show
// people one value, and the application another.
func checkKeptApart(tree, v any) error {
	a, b := lostTwins(tree, nil)
	if a == b {
		return nil
	}
	text, err := json.Marshal(v)
	if err != nil {
		return err
	}
	var kept any
	if err := json.Unmarshal(text, &kept); err != nil {
		return err
	}
	if a, b = lostTwins(tree, kept); a != b {
		return fmt.Errorf("the keys %s and %s differ only in letter case, and %T does not keep them apart",
			record.Quote(a), record.Quote(b), v)
	}
	return nil
}

// lostTwins returns two keys of one map in tree that differ only in letter case, and that kept
// does not have both of in the same place. If there are none, both are "".
func lostTwins(tree, kept any) (a, b string) {
	items, _ := tree.([]any)
	keptItems, _ := kept.([]any)
	for i, item := range items {
		var keptItem any
		if i < len(keptItems) {
			keptItem = keptItems[i]
		}
		if a, b = lostTwins(item, keptItem); a != b {
			return a, b
		}
	}
	members, _ := tree.(jsonv.Object)
	keptMembers, _ := kept.(map[string]any)
	has := func(key string) bool { _, ok := keptMembers[key]; return ok }
	seen := map[string]string{}
	for _, m := range members {
		folded := strings.ToLower(strings.ToUpper(m.Key))
		if twin, ok := seen[folded]; ok && (!has(twin) || !has(m.Key)) {
			return twin, m.Key
		}
		seen[folded] = m.Key
		if a, b = lostTwins(m.Value, keptMembers[m.Key]); a != b {
			return a, b
		}
	}
	return "", ""
}
