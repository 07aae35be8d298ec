package flyway

import (
	"context"
	"errors"
	"fmt"

	"github.com/murmurations-ai/flyway-go/internal/strict"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/store"
)

// unreadable names the file at which mending stopped, and all others that cannot be
// opened, so that a person can see to them in one go.
func unreadable(ctx context.Context, s store.Store, first *store.ReadError) []peers.Repair {
	repair := func(e *store.ReadError) peers.Repair {
		text := fmt.Sprintf("It could not be read (%v), and may well be intact. %s Then mend again.", e.Err, e.Remedy())
		return peers.Repair{Path: e.Name, Text: text}
	}
	repairs := []peers.Repair{repair(first)}
	for _, dir := range []string{".well-known", "flyway"} {
		for rec, err := range strict.Survey(ctx, s, dir, 0) {
			if err != nil {
				break // the caller reports the first failure, so this only names less
			}
			if e, ok := errors.AsType[*store.ReadError](rec.Err); ok && e.Name != first.Name {
				repairs = append(repairs, repair(e))
			}
		}
	}
	return repairs
}
