package codec

import (
	"encoding/json"
	"strconv"
)

// Source records where the values of a document were typed, and how.
type Source struct {
	line    int
	text    string
	items   []*Source
	members map[string]*Source
}

// ParseTyped reads a file that a person typed: as JSON if it is valid JSON, and
// otherwise as YAML.
func ParseTyped(data []byte, limit int) (any, *Source, error) {
	data, err := admit(data, limit)
	if err != nil {
		return nil, nil, err
	}
	var v any
	source := &Source{}
	if json.Valid(data) {
		v, err = readJSON(data, source)
	} else {
		v, err = readYAML(data, limit, source)
	}
	if err != nil {
		return nil, nil, err
	}
	return v, source, nil
}

// At follows keys and decimal list indexes. It returns the line of the value
// there, or else of its nearest ancestor; 0 if s is nil. If the value is there
// and is a scalar, text is its spelling, less any quotes and escapes.
func (s *Source) At(path ...string) (line int, text string) {
	if s == nil {
		return 0, ""
	}
	for _, step := range path {
		next := s.members[step]
		if i, err := strconv.Atoi(step); err == nil && i >= 0 && i < len(s.items) {
			next = s.items[i]
		}
		if next == nil {
			return s.line, ""
		}
		s = next
	}
	return s.line, s.text
}

// The readers call what follows on a nil Source when nobody wants one.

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
