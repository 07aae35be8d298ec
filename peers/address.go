package peers

import (
	"context"

	"github.com/murmurations-ai/flyway-go/did"
)

// Address returns the git URL that the signed profile of a recognized peer, or our own, says
// that it has moved to, or "". It is only a claim: signals go to [Peer].GitURL, which a person
// gave. Of two profiles, the later has the higher revision.
func (t *Trust) Address(ctx context.Context, id did.DID) (gitURL string, revision int, _ error) {
	p, err := t.signedProfile(ctx, id)
	if p == nil || err != nil {
		return "", 0, err
	}
	return p.Address, p.Revision, nil
}
