// Package codec turns YAML and JSON files into jsonv trees and back. It is the
// only package that imports a YAML parser.
//
// There is one YAML writer and there are two readers. A file that is laid out as
// the writer would write it takes the quick reader, in readlayout.go. Any other
// goes to yaml.v3, within the bounds of cost.go.
package codec

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"unicode/utf8"

	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/limits"
)

// ErrTooLarge reports input that is too long, nests too deeply, or grows too
// much when its aliases are expanded. Any other error means malformed input.
var ErrTooLarge = errors.New("too large")

var (
	errTooDeep = fmt.Errorf("%w: maps and lists nest more than %d deep", ErrTooLarge, limits.Depth)
	errEmpty   = errors.New("the file is empty")
	errNotUTF8 = errors.New("the file is not UTF-8: save it as UTF-8")
)

const bom = "\uFEFF"

// admit applies the checks that YAML and JSON share, and strips one byte order mark.
func admit(data []byte, limit int) ([]byte, error) {
	if len(data) > limit {
		return nil, fmt.Errorf("%w: over the limit of %d bytes", ErrTooLarge, limit)
	}
	// UTF-16 without a byte order mark can pass for UTF-8 that is full of NULs.
	if bytes.IndexByte(data[:min(2, len(data))], 0) >= 0 {
		return nil, errNotUTF8
	}
	if !utf8.Valid(data) {
		return nil, atLine(lineOf(data, firstInvalid(data)), errNotUTF8)
	}
	return bytes.TrimPrefix(data, []byte(bom)), nil
}

// firstInvalid returns the offset of the first byte that is not valid UTF-8.
func firstInvalid(data []byte) int {
	i := 0
	for {
		r, size := utf8.DecodeRune(data[i:])
		if r == utf8.RuneError && size <= 1 {
			return i
		}
		i += size
	}
}

func lineOf(data []byte, offset int) int {
	return 1 + bytes.Count(data[:offset], []byte("\n"))
}

func atLine(line int, err error) error {
	return fmt.Errorf("line %d: %w", line, err)
}

// excerpt quotes the start of a stranger's text for an error message.
func excerpt(s string) string {
	const most = 60
	if utf8.RuneCountInString(s) > most {
		return fmt.Sprintf("%.*q...", most, s)
	}
	return strconv.Quote(s)
}

// keySet finds a repeated key while an object is built. Most objects are small
// enough to need no map.
type keySet map[string]struct{}

// add notes the next key of an object, and fails if the members so far have it.
func (s *keySet) add(sofar jsonv.Object, key string) error {
	const small = 16
	var repeated bool
	if len(sofar) < small {
		_, repeated = sofar.Get(key)
	} else {
		if *s == nil {
			*s = keySet{}
			for _, m := range sofar {
				(*s)[m.Key] = struct{}{}
			}
		}
		_, repeated = (*s)[key]
		(*s)[key] = struct{}{}
	}
	if repeated {
		return fmt.Errorf("duplicate key %s", excerpt(key))
	}
	return nil
}
