package actions

import (
	"context"
	"errors"
	"fmt"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/internal/gate"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/outbox"
)

// AnnounceMove signs a notice of our new address to each of these peers. Repeated for the same
// revision of our profile, it returns the first notices. One that fails holds up no other.
func AnnounceMove(ctx context.Context, s *outbox.Sender, to []did.DID, address string, revision int) (Signed, error) {
	body := envelope.Notice{Address: address, Revision: revision}
	repeats := func(earlier *gate.Signal) bool {
		sent, _ := earlier.Body.(envelope.Notice)
		return sent.Address == address && sent.Revision == revision
	}
	var signed Signed
	var failures []error
	for _, peer := range to {
		signal, _, err := signNotice(ctx, s, peer, layout.MoveClaim(peer), body, envelope.Refs{}, repeats)
		if err != nil {
			failures = append(failures, fmt.Errorf("signing a notice to %s: %w", peer, err))
		} else {
			signed.Signals = append(signed.Signals, signal)
		}
	}
	return signed, errors.Join(failures...)
}
