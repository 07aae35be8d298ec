package actions

import (
	"context"
	"errors"
	"fmt"

	"github.com/murmurations-ai/flyway-go/internal/keyring"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/records"
	"github.com/murmurations-ai/flyway-go/sign"
	"github.com/murmurations-ai/flyway-go/store"
)

// PublishAddress puts a git URL in our signed profile, unless it is there, and returns the profile's revision.
func PublishAddress(
	ctx context.Context, r *records.Records, signer sign.Signer, gitURL string,
) (revision int, _ error) {
	for {
		// The file is read first, so that writing it fails if it was another that counted below.
		old, err := r.Store().Get(ctx, layout.Profile, limits.Peers)
		onFile := err == nil
		if !onFile && !errors.Is(err, store.ErrNotFound) {
			return 0, err
		}
		trust, err := r.Registry().Load(ctx)
		if err != nil {
			return 0, err
		}
		self := trust.Self()
		address, revision, err := trust.Address(ctx, self.DID())
		if err != nil || address == gitURL {
			return revision, err
		}
		last, _ := keyring.ParseProfile(old)
		if onFile && (last == nil || revision == 0) {
			return 0, fmt.Errorf("%s is damaged, or an earlier key signed it; sign it anew with: flyway init",
				layout.Profile)
		}
		if err := trust.CheckSigner(signer); err != nil {
			return 0, err
		}
		data, err := keyring.MovedProfile(ctx, signer, self.DID(), self.Key().ID, last, gitURL)
		if err != nil {
			return 0, err
		}
		// The next turn reads it back, in case a racing call or a change of key has undone it.
		err = store.Replace(ctx, r.Store(), layout.Profile, old, data)
		if err != nil && !errors.Is(err, store.ErrChanged) {
			return 0, err
		}
	}
}
