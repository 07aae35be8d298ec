package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/internal/clone"
	"github.com/murmurations-ai/flyway-go/store"
	"github.com/murmurations-ai/flyway-go/transport/git"
)

// A MoveReport tells of a move to a new git URL.
type MoveReport struct {
	Address string     `json:"address"`
	Told    []passedOn `json:"told"`
	// Untold has the peers that a person must tell.
	Untold   []flyway.DID `json:"untold"`
	Issues   []string     `json:"issues"`
	Warnings []string     `json:"warnings,omitempty"`
}

// Failed implements [Verdict].
func (r *MoveReport) Failed() bool { return len(r.Issues) > 0 }

// AllWarnings implements [Warner].
func (r *MoveReport) AllWarnings() []string { return slices.Concat(r.Issues, r.Warnings) }

// Move records our new git URL, and tells our peers.
func (s *Session) Move(ctx context.Context, gitURL string) (*MoveReport, error) {
	moved, err := s.m.Move(ctx, ExpandHome(gitURL))
	switch {
	case errors.Is(err, git.ErrNotURL):
		return nil, Usagef("--url takes the address that you would clone, or the path of a bare repository that exists")
	case moved == nil:
		return nil, err
	}
	r := &MoveReport{Address: moved.Address, Told: []passedOn{}, Untold: List(moved.Untold), Issues: []string{}}
	if err != nil {
		r.Issues = append(r.Issues, fmt.Sprintf("not every peer was told: %v; run this again", err))
	}
	for _, notice := range moved.Told {
		r.Told = append(r.Told, passedOn{notice.Signal.ID(), notice.Signal.To(), notice.Receipt.Delivered})
		if notice.Err != nil {
			r.Warnings = append(r.Warnings, fmt.Sprintf(
				"the notice to %s is not delivered, and sync will try again: %v", notice.Signal.To(), notice.Err))
		}
	}
	r.Warnings = slices.Concat(r.Warnings, s.checkOriginHasMoved(ctx), s.checkKeyIsKnown(ctx))
	return r, nil
}

// checkKeyIsKnown warns if our key is so new that a peer may not have followed it. Such a peer
// refuses the notice, and cannot read the key at an address that is gone.
func (s *Session) checkKeyIsKnown(ctx context.Context) (warnings []string) {
	const recent = 30 * 24 * time.Hour
	self, err := s.m.Peers().Self(ctx)
	if err != nil {
		return nil
	}
	if history := self.History(); time.Since(history[len(history)-1].At) > recent {
		return nil
	}
	return []string{"our key has changed lately. A peer that has not followed that refuses this notice, " +
		"so also give your peers the new address yourself"}
}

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

// checkAnnouncedBy refuses to recognize an identity at an address that only another peer has said
// it has moved to. That peer could put a copy of anyone's identity there, and so get their signals.
func (s *Session) checkAnnouncedBy(ctx context.Context, found flyway.DID, address string) error {
	announcers, err := clone.Announcers(ctx, s.m.Inbox(), address)
	// Other damage than a failure to read may be what recognizing is to mend.
	if _, unreadable := errors.AsType[*store.ReadError](err); unreadable {
		return err
	}
	if len(announcers) == 0 || slices.Contains(announcers, found) {
		return nil
	}
	return fmt.Errorf("%s has said that it moved there, but the identity there is that of %s, so nothing was changed; "+
		"ask the first for its right address. If you do mean the second, add --fingerprint <THEIRS>",
		announcers[0], found)
}
