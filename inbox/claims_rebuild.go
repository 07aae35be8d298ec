package inbox

import (
	"context"
	"errors"
	"path"

	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/store"
)

// check rebuilds the claims in memory if the store has none, as in a repository
// that the TypeScript implementation wrote.
func (cs *claims) check(ctx context.Context) error {
	if cs.checked {
		return nil
	}
	_, err := cs.store.Get(ctx, claimsComplete, limits.Claim)
	cs.complete = err == nil
	if errors.Is(err, store.ErrNotFound) {
		err = cs.rebuild(ctx)
	}
	cs.checked = err == nil
	return err
}

func (cs *claims) rebuild(ctx context.Context) error {
	if cs.rebuilt != nil {
		return nil
	}
	rebuilt := map[string]*Signal{}
	for r, err := range cs.scan(ctx, sent, Filter{}) {
		if err != nil {
			return err
		}
		s := r.Signal
		if s == nil {
			continue
		}
		if name := s.ownClaim(); name != "" && (rebuilt[name] == nil || rebuilt[name].before(s)) {
			rebuilt[name] = s
		}
		terms, err := cs.coSignedTerms(ctx, s)
		if err != nil {
			return err
		}
		if terms == nil {
			continue
		}
		if name := agreementClaim(terms.ID()); rebuilt[name] == nil || outranks(s, rebuilt[name]) {
			rebuilt[name] = s
		}
	}
	cs.rebuilt = rebuilt
	return nil
}

// outranks prefers an accept, which binds us for good, then the later signal.
func outranks(s, other *Signal) bool {
	if s.Kind() != other.Kind() {
		return s.Kind() == envelope.KindRespond
	}
	return other.before(s)
}

// coSignedTerms returns the terms that a signal of ours co-signs, or nil.
func (g gate) coSignedTerms(ctx context.Context, s *Signal) (*agreement.Terms, error) {
	if _, ok := s.env.CoSignature(); ok && s.decision() == envelope.Accept {
		// The proposal may be under a key that we no longer trust, but our accept stands.
		subject, err := g.evidence(ctx, s.To(), func(g gate) (*Signal, error) { return g.subjectOf(ctx, s) })
		if subject == nil {
			return nil, err
		}
		s = subject
	}
	return envelope.FinalTerms(s.body), nil
}

// persist writes the rebuilt claims, so that the outbox is scanned only once.
func (cs *claims) persist(ctx context.Context) error {
	if err := cs.check(ctx); err != nil || cs.complete {
		return err
	}
	create := func(name string, signal *Signal) error {
		if err := cs.store.Create(ctx, name, encodeClaim(signal, "")); !errors.Is(err, store.ErrExists) {
			return err
		}
		return nil
	}
	for name, signal := range cs.rebuilt {
		if err := create(name, signal); err != nil {
			return err
		}
	}
	err := create(claimsComplete, nil)
	cs.complete = err == nil
	return err
}

// coSignedWith returns, by agreement id, the signals in which we co-signed with a peer.
func (cs *claims) coSignedWith(ctx context.Context, peer did.DID) (map[string]*Signal, error) {
	if err := cs.check(ctx); err != nil {
		return nil, err
	}
	found := map[string]*Signal{}
	note := func(name string, s *Signal) {
		if s != nil && s.To() == peer && path.Dir(name) == agreementClaims {
			found[idOf(name)] = s
		}
	}
	for name, s := range cs.rebuilt {
		note(name, s)
	}
	for rec, err := range cs.store.List(ctx, agreementClaims, limits.Claim) {
		if err != nil {
			return nil, err
		}
		c, err := cs.decode(ctx, rec.Name, rec.Data)
		if err != nil {
			return nil, err
		}
		note(c.name, c.signal)
	}
	return found, nil
}
