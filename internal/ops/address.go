package ops

import (
	"cmp"
	"context"
	"fmt"
	"os"

	"github.com/murmurations-ai/flyway-go/internal/clone"
	"github.com/murmurations-ai/flyway-go/transport/git"
)

// movedTo returns the git URL that we have moved to, or "".
func (s *Session) movedTo(ctx context.Context) (string, error) {
	trust, err := s.m.Peers().Load(ctx)
	if err != nil {
		return "", err
	}
	address, _, err := trust.Address(ctx, s.m.DID())
	return address, err
}

// originURL returns the origin's address without credentials. It is empty if this folder is
// not the top of a clone whose origin peers could use.
func (w *Workspace) originURL(ctx context.Context) string {
	if w.outputOf(ctx, "git", "rev-parse", "--show-prefix") != "" {
		return ""
	}
	url, _ := git.ParseURL(w.publicAddress(ctx, "origin"), w.Dir)
	return url
}

// ownGitURL returns the git URL at which peers reach us, or "".
func (s *Session) ownGitURL(ctx context.Context) (string, error) {
	address, err := s.movedTo(ctx)
	return cmp.Or(address, s.w.originURL(ctx)), err
}

// checkOriginHasMoved warns if we have moved, and this clone still uses another repository.
// It would never see what peers deliver to the new one.
func (s *Session) checkOriginHasMoved(ctx context.Context) (warnings []string) {
	address, _ := s.movedTo(ctx)
	if address == "" {
		return nil
	}
	hasOrigin, _ := clone.HasOrigin(ctx, s.w.Path("."))
	if !hasOrigin || clone.SameRepository(s.w.originURL(ctx), address) {
		return nil
	}
	return []string{fmt.Sprintf("we have moved, and peers deliver to the new address, "+
		"but this clone's origin is another; run: git remote set-url origin %s", clone.SpellURL(address))}
}

// checkProfileCounts warns of a profile that peers will ignore, as when one clone has moved
// while another changed the key. They would then send us no notices.
func (s *Session) checkProfileCounts(ctx context.Context) (warnings []string) {
	trust, err := s.m.Peers().Load(ctx)
	if err != nil {
		return nil
	}
	_, revision, err := trust.Address(ctx, s.m.DID())
	_, statErr := os.Stat(s.w.Path("flyway/profile.json"))
	if statErr != nil || err != nil || revision > 0 {
		return nil
	}
	return []string{"our present key has not signed flyway/profile.json, so peers ignore it; run: flyway init"}
}
