package store

import (
	"fmt"
	"io/fs"
	"path"
	"strings"
	"unicode"

	"github.com/murmurations-ai/flyway-go/internal/limits"
)

// CheckName returns [ErrInvalidName] unless name can be a record's. It must pass
// [CheckFolder], and its last part must not start with a dot.
func CheckName(name string) error {
	if err := CheckFolder(name); err != nil {
		return err
	}
	if path.Base(name)[0] == '.' {
		return invalidName(name, "its last part starts with a dot")
	}
	return nil
}

// CheckFolder returns [ErrInvalidName] unless records can be under dir. It must
// be a clean relative path in UTF-8, of at most 2,048 bytes and 255 a part, with
// no backslash, colon or control character, and outside flyway/keys.
func CheckFolder(dir string) error {
	switch {
	case len(dir) > limits.Path:
		return invalidName(dir, fmt.Sprintf("it is longer than %d bytes", limits.Path))
	case dir == "." || !fs.ValidPath(dir):
		return invalidName(dir, "it is not a clean relative path in UTF-8")
	case hasBarredCharacter(dir):
		return invalidName(dir, "it holds a backslash, a colon or a control character")
	case inKeys(dir):
		return invalidName(dir, "flyway/keys holds no records")
	case len(dir) <= limits.PathPart:
		return nil
	}
	for part := range strings.SplitSeq(dir, "/") {
		if len(part) > limits.PathPart {
			return invalidName(dir, fmt.Sprintf("a part is longer than %d bytes", limits.PathPart))
		}
	}
	return nil
}

func hasBarredCharacter(name string) bool {
	for _, r := range name {
		if r == '\\' || r == ':' || unicode.IsControl(r) {
			return true
		}
	}
	return false
}

func invalidName(name, why string) error {
	return fmt.Errorf("%.200q: %w: %s", name, ErrInvalidName, why)
}

// inKeys reports whether some file system would find name in the keys folder.
// Many ignore letter case, and Windows drops dots and spaces from a part's end.
func inKeys(name string) bool {
	is := func(part, want string) bool { return strings.EqualFold(strings.TrimRight(part, ". "), want) }
	first, rest, _ := strings.Cut(name, "/")
	second, _, _ := strings.Cut(rest, "/")
	return is(second, "keys") && is(first, "flyway")
}
