package clone

import (
	"cmp"
	"context"
	"crypto/rand"
	mathrand "math/rand/v2"
	"time"

	"github.com/murmurations-ai/flyway-go/internal/limits"
)

// turnRef exists at the origin while a clone has the turn to sign. It is no branch, so
// hosts do not show it, and run no jobs for it.
const turnRef = "refs/flyway/turn"

// TakeTurn is called before a round signs anything. Two clones that sync at once see the same
// things due, and would each sign a conclusion or a notice. So the one waits until the other
// has pushed what it signed, and then gets [ErrBehind]. The turn lasts until Close.
//
// It is only a courtesy. A clone that cannot ask for the turn signs without it, and one that
// has waited too long, as for a clone that was killed, takes it over.
func (c *Clone) TakeTurn(ctx context.Context) error {
	if err := c.checkHead(ctx); err != nil || c.origin.tip == "" {
		return err
	}
	deadline := time.Now().Add(limits.RoundTurn)
	for asked := false; ; {
		now, err := c.look(ctx)
		if err != nil {
			return ctx.Err()
		}
		holder := now.refs[turnRef]
		c.holdsTurn = holder != "" && holder == c.note(turnNote)
		switch {
		case c.holdsTurn, holder == "" && asked: // in the second case, the host has refused the ref
			if now.tip != c.origin.tip {
				return ErrBehind
			}
			return nil
		case holder == "":
			if err := c.askForTurn(ctx); err != nil {
				return err
			}
			asked = true
		case time.Now().Before(deadline):
			asked = false
			if err := Pause(ctx); err != nil {
				return err
			}
		default:
			deadline = time.Now().Add(limits.RoundTurn)
			if c.removeRef(ctx, turnRef, holder) != nil {
				// This host deletes no ref, so the turn will never come back. Do not wait for it again.
				return cmp.Or(ctx.Err(), c.setNote(turnNote, holder))
			}
		}
	}
}

// askForTurn pushes a commit that no other clone has. The origin refuses that if the ref exists.
func (c *Clone) askForTurn(ctx context.Context) error {
	ticket, err := c.draft(ctx, c.origin.tip+"^{tree}", "Take the turn to sign\n\n"+rand.Text(), c.origin.tip)
	if err == nil {
		err = c.setNote(turnNote, ticket)
	}
	if err == nil {
		_ = c.push(ctx, "origin", ticket+":"+turnRef) // the next look tells whether we got it
	}
	return err
}

// endTurn gives the turn back if we have it, or a killed round of ours had.
func (c *Clone) endTurn(ctx context.Context) {
	if !c.holdsTurn && c.origin.refs[turnRef] == "" {
		return
	}
	if ticket := c.note(turnNote); c.holdsTurn || ticket == c.origin.refs[turnRef] {
		_ = c.removeRef(ctx, turnRef, ticket) // if this fails, other clones take it over in time
	}
}

// Pause waits for a short and random time, so that clones which race fall out of step.
func Pause(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(mathrand.N(limits.RoundPause)): //nolint:gosec // it is no secret
		return nil
	}
}
