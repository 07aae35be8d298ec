package envelope

import (
	"fmt"
	"time"

	"github.com/murmurations-ai/flyway-go/internal/record"
)

// ParseTime reads a time as a person types it, by the rule that deadlines and
// other dates in a signal follow: 2026-07-01, 2026-07-01T17:00, or any RFC 3339
// time. A space may stand for the T, and letters may be in lower case. A time
// with no zone is in UTC, and a date alone is its first instant.
func ParseTime(s string) (time.Time, error) {
	t, ok := record.ParseTypedTime(s)
	if !ok {
		return time.Time{}, fmt.Errorf("%s is not %s", record.Quote(s), record.TimeRule)
	}
	return t, nil
}
