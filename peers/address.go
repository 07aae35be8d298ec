package peers

import (
	"context"
	"errors"
	"fmt"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/keyring"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/sign"
	"github.com/murmurations-ai/flyway-go/store"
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

// PublishAddress puts a git URL in our signed profile, unless it is there, and returns the profile's revision.
//
// Only flyway's own packages need it.
func (r *Registry) PublishAddress(ctx context.Context, signer sign.Signer, gitURL string) (revision int, _ error) {
	for {
		self, err := r.Self(ctx)
		if err != nil {
			return 0, err
		}
		old, err := r.readOptional(ctx, layout.Profile, limits.Peers)
		if err != nil {
			return 0, err
		}
		last := self.keys().LatestProfile(old)
		switch {
		case last != nil && last.Address == gitURL:
			return last.Revision, nil
		case last == nil && old != nil:
			return 0, fmt.Errorf("%s is damaged, or an earlier key signed it; sign it anew with: flyway init",
				layout.Profile)
		}
		if err := self.checkSigner(signer); err != nil {
			return 0, err
		}
		data, err := keyring.MovedProfile(ctx, signer, self.DID(), self.key.ID, last, gitURL)
		if err != nil {
			return 0, err
		}
		// The next turn reads it back, in case a racing call or a change of key has undone it.
		err = store.Replace(ctx, r.store, layout.Profile, old, data)
		if err != nil && !errors.Is(err, store.ErrChanged) {
			return 0, err
		}
	}
}
