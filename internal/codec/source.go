package codec

import (
	"cmp"
	"encoding/json"
	"strconv"
)

// Source records where the values of a document were typed, and how.
type Source struct {
	line       int
	keyLine    int // 0 unless the value is in a YAML map
	text       string
	bareNumber bool
	items      []*Source
	members    map[string]*Source
}

// ParseTyped reads a file that a person typed: as JSON if it is valid JSON, and
// otherwise as YAML. It refuses YAML in which typed text would be cut or changed
// in silence, such as {fee: 1,500 EUR} or "task: Fix #42" without the quotes, and
// YAML in which a word processor has put its own quotes, dashes or spaces.
func ParseTyped(data []byte, limit int) (any, *Source, error) {
	v, source, typos, err := ParseTypedList(data, limit, "")
	// A typo is the likelier cause of any other error.
	if err := cmp.Or(typos[OutsideList], err); err != nil {
		return nil, nil, err
	}
	return v, source, nil
}

// OutsideList is the index under which [ParseTypedList] reports a typo that is in no
// item of the list.
const OutsideList = -1

// ParseTypedList is ParseTyped for a file with a list under a top-level key, where one
// bad item must not spoil the others. Text that YAML would cut or change does not
// cause an error. Instead, typos has the first such mistake in each item, by index.
func ParseTypedList(data []byte, limit int, key string) (v any, source *Source, typos map[int]error, err error) {
	if isDocument(data) {
		return nil, nil, nil, errDocument
	}
	if data, err = admit(data, limit); err != nil {
		return nil, nil, nil, err
	}
	source = &Source{}
	if json.Valid(data) {
		v, err = readJSON(data, source)
		return v, source, nil, err
	}
	root, err := readNodes(data, limit)
	if err != nil {
		return nil, nil, nil, err
	}
	typos = proofread(data, root, key)
	v, err = readTree(root, limit, source)
	return v, source, typos, err
}

// At follows keys and decimal list indexes. It returns the line of the value
// there, or else of its nearest ancestor; 0 if s is nil. If the value is there
// and is a scalar, text is its spelling, less any quotes and escapes.
func (s *Source) At(path ...string) (line int, text string) {
	if s == nil {
		return 0, ""
	}
	nearest, found := s.follow(path)
	if !found {
		return nearest.line, ""
	}
	return nearest.line, nearest.text
}

// KeyLine is like At, but returns the line of the value's key, if it has one.
func (s *Source) KeyLine(path ...string) int {
	if s == nil {
		return 0
	}
	nearest, _ := s.follow(path)
	return cmp.Or(nearest.keyLine, nearest.line)
}

// BareNumber returns the spelling of the value at path if YAML took it for a
// number by its looks alone, and otherwise "".
func (s *Source) BareNumber(path ...string) string {
	if s != nil {
		if s, found := s.follow(path); found && s.bareNumber {
			return s.text
		}
	}
	return ""
}

func (s *Source) follow(path []string) (nearest *Source, found bool) {
	for _, step := range path {
		next := s.members[step]
		if i, err := strconv.Atoi(step); err == nil && i >= 0 && i < len(s.items) {
			next = s.items[i]
		}
		if next == nil {
			return s, false
		}
		s = next
	}
	return s, true
}

// The methods below do nothing on a nil Source, which is what the readers have when
// nobody needs line numbers.

func (s *Source) note(line int, text string) {
	if s != nil {
		s.line, s.text = line, text
	}
}

func (s *Source) addItem() *Source {
	if s == nil {
		return nil
	}
	item := &Source{}
	s.items = append(s.items, item)
	return item
}

func (s *Source) addMember(key string) *Source {
	if s == nil {
		return nil
	}
	if s.members == nil {
		s.members = map[string]*Source{}
	}
	member := &Source{}
	s.members[key] = member
	return member
}
