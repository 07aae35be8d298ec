package inbox

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/internal/claim"
	"github.com/murmurations-ai/flyway-go/internal/gate"
	"github.com/murmurations-ai/flyway-go/internal/layout"
)

// A store that cannot be indexed has no cheap way to find what bears on a signal.
// There the claims double as a filter: when none of a signal's names was ever
// claimed, nothing on file can stand in its way, and the history is not read.

// untouched reports whether the claims prove that there is nothing to look up.
// markers are further names that must not exist.
func (s *sender) untouched(ctx context.Context, held []claim.Claim, markers ...string) (bool, error) {
	if s.indexed() || slices.ContainsFunc(held, claim.Claim.Exists) {
		return false, nil
	}
	for _, name := range markers {
		if found, err := s.claims.Exists(ctx, name); found || err != nil {
			return false, err
		}
	}
	return s.claimsComplete(ctx)
}

func (s *sender) claimsComplete(ctx context.Context) (complete bool, err error) {
	if !s.complete {
		s.complete, err = s.claims.Exists(ctx, layout.ClaimsComplete)
	}
	return s.complete, err
}

// backfill makes the claims for what was written without them, as by the TypeScript
// implementation. It reads the history once.
func (s *sender) backfill(ctx context.Context) error {
	if s.indexed() {
		return nil
	}
	if complete, err := s.claimsComplete(ctx); complete || err != nil {
		return err
	}
	holders := map[string]*gate.Signal{}
	for _, side := range []layout.Side{layout.Outbox, layout.Inbox} {
		for j, err := range s.scan(ctx, side, did.DID{}) {
			var names []string
			if err == nil && j.Signal.Counts() {
				names, err = s.claimsOf(ctx, j.Signal)
			}
			if err != nil {
				return err
			}
			for _, name := range names {
				if holders[name] == nil || gate.ByDate(holders[name], j.Signal) < 0 {
					holders[name] = j.Signal
				}
			}
		}
	}
	for name, signal := range holders {
		if !signal.Ours() {
			signal = nil
		}
		if err := s.claims.Backfill(ctx, name, signal); err != nil {
			return err
		}
	}
	return s.claims.Backfill(ctx, layout.ClaimsComplete, nil)
}

// claimsOf returns the names that a signal on file would have claimed.
func (v view) claimsOf(ctx context.Context, s *gate.Signal) ([]string, error) {
	switch {
	case s.Kind == envelope.KindExit && s.Ours():
		return []string{layout.ExitClaim(s.To)}, nil
	case s.Kind == envelope.KindExit:
		return []string{layout.ExitReceived(s.From)}, nil
	case !s.Ours():
		return nil, nil
	}
	terms, err := v.coSignedTerms(ctx, s)
	names := termsClaims(terms)
	if _, subject := s.Refs.Subject(); s.Kind == envelope.KindRespond {
		names = append(names, layout.AnswerClaim(s.To, subject))
	}
	return names, err
}

// termsClaims returns the names that co-signing these terms claims, if there are any.
func termsClaims(terms *agreement.Terms) []string {
	if terms == nil {
		return nil
	}
	// The first release claims an id as it is spelled.
	names := slices.Compact([]string{layout.AgreementClaim(terms.ID()), layout.AgreementClaim(strings.ToLower(terms.ID()))})
	if ref, amends := terms.Amends(); amends {
		names = append(names, layout.AmendmentClaim(ref.Digest))
	}
	return names
}

// coSignedTerms returns the terms that a signal co-signs, or nil.
func (v view) coSignedTerms(ctx context.Context, s *gate.Signal) (*agreement.Terms, error) {
	if _, ok := s.Env.CoSignature(); !ok || s.Decision() != envelope.Accept {
		return s.Terms(), nil
	}
	// The proposal may be stray by now. The co-signature itself shows which terms are meant.
	kind, id := s.Refs.Subject()
	subject, err := v.gate.Load(ctx, s.Side.Opposite(), s.Peer(), id, kind)
	if err != nil && !errors.Is(err, ErrNotFound) {
		return nil, err
	}
	if subject.Signal != nil && subject.Signal.Terms() != nil && s.Env.VerifyCoSignature(s.Key, subject.Signal.Terms()) == nil {
		return subject.Signal.Terms(), nil
	}
	return nil, nil
}

// sentBy returns the holders of claims that are in the outbox, or once were.
func sentBy(held []claim.Claim) []*gate.Signal {
	var all []*gate.Signal
	for _, c := range held {
		all = append(all, c.Sent())
	}
	return all
}
