package codec

import (
	"bytes"
	"cmp"
	"encoding/json"
	"math"
	"slices"
	"strconv"

	"github.com/murmurations-ai/flyway-go/internal/jsonv"
)

// JSON returns v as JavaScript's JSON.stringify(v, null, 2) does, and a newline.
func JSON(v any) []byte {
	var b bytes.Buffer
	if err := json.Indent(&b, jsonv.Marshal(reordered(v)), "", "  "); err != nil {
		panic("codec: " + err.Error()) // Marshal writes only valid JSON
	}
	return append(b.Bytes(), '\n')
}

// reordered copies v with the keys of every object in JavaScript's order.
func reordered(v any) any {
	switch v := v.(type) {
	case []any:
		return jsonv.List(v, reordered)
	case jsonv.Object:
		o := slices.Clone(ordered(v))
		for i := range o {
			o[i].Value = reordered(o[i].Value)
		}
		return o
	}
	return v
}

// ordered moves integer-like keys to the front, ascending, as JavaScript does.
func ordered(o jsonv.Object) jsonv.Object {
	byRank := func(a, b jsonv.Member) int { return cmp.Compare(rank(a.Key), rank(b.Key)) }
	if slices.IsSortedFunc(o, byRank) {
		return o
	}
	var first, rest jsonv.Object
	for _, m := range o {
		if rank(m.Key) < notIndex {
			first = append(first, m)
		} else {
			rest = append(rest, m)
		}
	}
	slices.SortFunc(first, byRank)
	return append(first, rest...)
}

// notIndex is the first number that is too large for a JavaScript array index.
const notIndex uint64 = math.MaxUint32

// rank returns the array index that JavaScript takes a key for, or notIndex.
func rank(key string) uint64 {
	if rest, ok := skipDigits(key); !ok || rest != "" || key[0] == '0' && key != "0" {
		return notIndex
	}
	n, _ := strconv.ParseUint(key, 10, 32) // notIndex when out of range
	return n
}
