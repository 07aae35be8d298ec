package ops

import (
	"slices"
	"time"

	"github.com/murmurations-ai/flyway-go/envelope"
)

// parseSince returns the zero time for empty text.
func parseSince(text string) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	t, err := envelope.ParseTime(text)
	if err != nil {
		return t, Usagef("since: %v", err)
	}
	return t, nil
}

// List makes a nil slice empty, so that its JSON is [] and not null.
func List[T any](items []T) []T {
	if items == nil {
		return []T{}
	}
	return items
}

// appendOnce appends an item unless the list has it.
func appendOnce[T comparable](list []T, item T) []T {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}
