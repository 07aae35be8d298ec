package inbox

import (
	"context"
	"errors"
	"fmt"
	"path"
	"strings"
	"time"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/internal/codec"
	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/store"
)

const (
	claimSchema = "flyway-claim-v0"
	claimHeader = "# flyway claim: keeps racing writers from signing the same thing twice.\n" +
		"# Delete the whole flyway/claims folder to have it rebuilt from the outbox.\n"

	agreementClaims = "flyway/claims/agreements"
	// claimsComplete exists once every signal in the outbox has its claim.
	claimsComplete = "flyway/claims/complete.yaml"
)

func answerClaim(peer did.DID, subjectID string) string {
	return "flyway/claims/answers/" + peer.Path() + "/" + subjectID + ".yaml"
}

func agreementClaim(id string) string { return agreementClaims + "/" + id + ".yaml" }

func exitClaim(peer did.DID) string { return "flyway/claims/exits/" + peer.Path() + "/@latest.yaml" }

// A claim is the one signal of ours that holds a name: the latest answer to a
// subject, the co-signature under an agreement id, or the latest exit to a peer.
// It is written before the outbox, so that writers race for the claim instead.
type claim struct {
	name   string
	data   []byte  // nil if there is no record
	signal *Signal // nil if the name is free
	// replaces is, in an agreement's claim, the answer that its accept supersedes.
	replaces string
	// finished is whether this call had to put the signal in the outbox.
	finished bool
}

func (c claim) id() string {
	if c.signal == nil {
		return ""
	}
	return c.signal.ID()
}

// claims reads and writes them for one call.
type claims struct {
	gate
	checked  bool
	complete bool
	rebuilt  map[string]*Signal
}

func untilClaimed(try func() (*Signal, error)) (*Signal, error) {
	for {
		if signal, err := try(); !errors.Is(err, store.ErrChanged) {
			return signal, err
		}
	}
}

func (s *sender) sendClaimed(ctx context.Context, d envelope.Draft, c claim) (*Signal, error) {
	signal, err := s.seal(ctx, d)
	if err != nil {
		return nil, err
	}
	if _, err := s.claims.take(ctx, c, signal, ""); err != nil {
		return nil, err
	}
	return s.record(ctx, signal)
}

func encodeClaim(signal *Signal, replaces string) []byte {
	tree := jsonv.Texts("schema", claimSchema, "replaces", replaces)
	if signal != nil {
		tree = tree.With("signal", string(signal.env.OutboxFile()))
	}
	return append([]byte(claimHeader), codec.YAML(tree)...)
}

// take gives a claim to signal, or returns store.ErrChanged if it has moved on
// since it was read.
func (cs *claims) take(ctx context.Context, c claim, signal *Signal, replaces string) (claim, error) {
	taken := claim{name: c.name, data: encodeClaim(signal, replaces), signal: signal, replaces: replaces}
	err := store.Replace(ctx, cs.store, c.name, c.data, taken.data)
	if errors.Is(err, store.ErrChanged) {
		// Someone who took us for interrupted may have done it for us.
		if now, readErr := cs.read(ctx, c.name); readErr == nil && now.data != nil && now.id() == signal.ID() {
			return now, nil
		}
	}
	return taken, err
}

func (cs *claims) release(ctx context.Context, c claim) error {
	return cs.store.Swap(ctx, c.name, c.data, encodeClaim(nil, ""))
}

// read returns a claim, from the outbox if its record is damaged or not made yet.
func (cs *claims) read(ctx context.Context, name string) (claim, error) {
	if err := cs.check(ctx); err != nil {
		return claim{}, err
	}
	data, err := cs.store.Get(ctx, name, limits.Claim)
	if errors.Is(err, store.ErrNotFound) {
		return claim{name: name, signal: cs.rebuilt[name]}, nil
	}
	if store.Unusable(err) {
		err = fmt.Errorf("%w; delete flyway/claims to have it rebuilt", err)
	}
	if err != nil {
		return claim{}, err
	}
	return cs.decode(ctx, name, append([]byte{}, data...))
}

func (cs *claims) decode(ctx context.Context, name string, data []byte) (claim, error) {
	c := claim{name: name, data: data}
	document, _ := codec.ParseYAML(data, limits.Claim)
	tree, _ := document.(jsonv.Object)
	if tree.Text("schema") == claimSchema {
		signal, err := cs.verify(ctx, sent, store.Record{Data: []byte(tree.Text("signal"))})
		if err == nil && signal.fits(name) {
			c.signal, c.replaces = signal, tree.Text("replaces")
			return c, nil
		}
		if err != nil && !absent(err) {
			return c, err
		}
	}
	err := cs.rebuild(ctx)
	c.signal = cs.rebuilt[name]
	return c, err
}

// fits reports whether the signal can hold the claim with this name.
func (s *Signal) fits(name string) bool {
	if _, coSigns := s.env.CoSignature(); path.Dir(name) == agreementClaims {
		terms := envelope.FinalTerms(s.body)
		// Letter case aside, because the file system may ignore it.
		return coSigns && (s.decision() == envelope.Accept || terms != nil && strings.EqualFold(name, agreementClaim(terms.ID())))
	}
	return strings.EqualFold(name, s.ownClaim())
}

// ownClaim names the claim of a response or an exit.
func (s *Signal) ownClaim() string {
	switch s.Kind() {
	case envelope.KindRespond:
		_, subject := s.Refs().Subject()
		return answerClaim(s.To(), subject)
	case envelope.KindExit:
		return exitClaim(s.To())
	default:
		return ""
	}
}

// settled is read, after which the claim's signal is in the outbox.
func (cs *claims) settled(ctx context.Context, name string) (claim, error) {
	c, err := cs.read(ctx, name)
	if err != nil || c.signal == nil {
		return c, err
	}
	if recorded, err := cs.awaitOutbox(ctx, c.signal); recorded || err != nil {
		return c, err
	}
	// An accept that holds an agreement id has yet to win its subject.
	if own := c.signal.ownClaim(); own != "" && path.Dir(name) == agreementClaims {
		answer, err := cs.read(ctx, own)
		if err != nil {
			return c, err
		}
		if answer.id() != c.signal.ID() {
			if answer.id() != c.replaces {
				c.signal = nil
				return c, nil
			}
			if _, err := cs.take(ctx, answer, c.signal, ""); err != nil {
				return c, err
			}
		}
	}
	c.finished = true
	_, err = cs.record(ctx, c.signal)
	return c, err
}

// awaitOutbox gives a living writer time to finish, so that just one caller
// reports having sent the signal. Safety does not depend on the wait.
func (cs *claims) awaitOutbox(ctx context.Context, signal *Signal) (bool, error) {
	const polls = 50
	for range polls {
		_, err := cs.store.Get(ctx, signal.Path(), envelope.MaxSize)
		if !errors.Is(err, store.ErrNotFound) {
			if store.Unusable(err) {
				err = nil
			}
			return true, err
		}
		select {
		case <-ctx.Done():
			return false, ctx.Err()
		case <-time.After(limits.ClaimGrace / polls):
		}
	}
	return false, nil
}
