package peers

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/record"
)

// Find returns the recognized peer with this DID or, failing that, this source
// name in any letter case. Peers choose their own names, so one that several
// have is refused.
func (t *Trust) Find(ctx context.Context, didOrName string) (Peer, error) {
	// A peer that names itself after another's DID must not stand in for it.
	if strings.HasPrefix(didOrName, "did:") {
		id, err := did.Parse(didOrName)
		if err != nil {
			return Peer{}, err
		}
		return t.Peer(ctx, id)
	}
	var found []string
	for _, id := range t.roster.order {
		if strings.EqualFold(t.roster.entries[id].tree.Text("sourceName"), didOrName) {
			found = append(found, id.String())
		}
	}
	switch len(found) {
	case 0:
		return Peer{}, fmt.Errorf("%s is %w", record.Quote(didOrName), ErrUnrecognized)
	case 1:
		return t.Find(ctx, found[0])
	default:
		return Peer{}, errors.New("several peers are named " + record.Quote(didOrName) + "; give the DID: " + record.Choices(found))
	}
}
