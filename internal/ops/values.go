package ops

import (
	"fmt"
	"slices"
	"strings"
	"time"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/peers"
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

// Count writes a number and its noun, such as "1 signal" or "2 signals".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

// Timestamp writes a time as the records do.
func Timestamp(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05.000Z") }

// DescribeKey sums up an entry of a key history in one line.
func DescribeKey(e peers.KeyEntry) string {
	parts := []string{fmt.Sprintf("%d %s: %s (%s)", e.Sequence, e.Reason, e.KeyID, e.PublicKey)}
	if e.Sequence > 0 {
		endorsers := map[string]string{"key": "the key before it", "recovery": "the recovery key", "": "nobody"}
		parts = append(parts, Timestamp(e.At))
		if !e.Unapproved {
			parts = append(parts, "endorsed by "+endorsers[e.EndorsedBy])
		}
	}
	switch {
	case e.Approvers.Required() > 0:
		parts = append(parts, fmt.Sprintf("requires %d of %d people", e.Approvers.Required(), len(e.Approvers.People())))
	case e.Approvers != nil:
		parts = append(parts, "removes the rule")
	}
	if e.Unapproved {
		parts = append(parts, "lacks the approvals of its people")
	} else if len(e.ApprovedBy) > 0 {
		parts = append(parts, "approved by "+strings.Join(e.ApprovedBy, ", "))
	}
	if e.Vouches > 0 {
		parts = append(parts, "vouches for "+Count(e.Vouches, "digest"))
	}
	if e.Stolen {
		parts = append(parts, "later declared stolen")
	}
	return strings.Join(parts, ", ")
}

// ListDIDs names DIDs in a message, with commas between them.
func ListDIDs(ids []flyway.DID) string {
	texts := make([]string, len(ids))
	for i, id := range ids {
		texts[i] = id.String()
	}
	return strings.Join(texts, ", ")
}

// Flag spells a flag for a suggested command, so that an id that starts with a dash stays its value.
func Flag(name, id string) string {
	if strings.HasPrefix(id, "-") {
		return name + "=" + id
	}
	return name + " " + id
}

// Operand is [Flag] for an id that is the last argument of a suggested command.
func Operand(id string) string {
	if strings.HasPrefix(id, "-") {
		return "-- " + id
	}
	return id
}
