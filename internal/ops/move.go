package ops

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	flyway "github.com/murmurations-ai/flyway-go"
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
