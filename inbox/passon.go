package inbox

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/internal/claim"
	"github.com/murmurations-ai/flyway-go/internal/consent"
	"github.com/murmurations-ai/flyway-go/internal/gate"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/sign"
)

// PassOn signs the notices that we owe the other participants of our agreements, and
// writes them to the outbox. Each fact is sent once, and only to peers whose profile says
// that they take notices and for whom hasRoute is true. signer is called only if a notice
// is owed. Most programs want flyway.Murmuration.Sync instead.
//
// One notice that fails holds up no other, so there may be both signals and an error.
func (b *Box) PassOn(
	ctx context.Context, signer func(context.Context) (sign.Signer, error), hasRoute func(context.Context, did.DID) (bool, error),
) ([]*Signal, error) {
	v, err := b.view(ctx)
	if err != nil {
		return nil, err
	}
	owed, err := v.noticesOwed(ctx, hasRoute)
	if err != nil || len(owed) == 0 {
		return nil, err
	}
	key, err := signer(ctx)
	if err != nil {
		return nil, err
	}
	s, err := b.sender(ctx, key)
	if err != nil {
		return nil, err
	}
	var signed []*gate.Signal
	var failures []error
	for _, n := range owed {
		signal, err := s.notice(ctx, n)
		if err != nil {
			failures = append(failures, fmt.Errorf("signing a notice to %s: %w", n.To, err))
		} else if signal != nil {
			signed = append(signed, signal)
		}
	}
	return signalsOf(signed), errors.Join(failures...)
}

func (v view) noticesOwed(ctx context.Context, hasRoute func(context.Context, did.DID) (bool, error)) (owed []consent.Notice, _ error) {
	st, err := v.story(ctx, selection{owing: true})
	if err != nil {
		return nil, err
	}
	for _, a := range st.Agreements() {
		notices, err := a.Notices(func(peer did.DID) (bool, error) {
			if takes, err := v.trust.TakesNotices(ctx, peer); !takes || err != nil {
				return false, err
			}
			return hasRoute(ctx, peer)
		})
		if err != nil {
			return nil, err
		}
		owed = append(owed, notices...)
	}
	return owed, nil
}

// notice signs one, and returns nil if another replica has just sent the same.
func (s *sender) notice(ctx context.Context, n consent.Notice) (*gate.Signal, error) {
	repeats := func(earlier *gate.Signal) bool {
		body, _ := earlier.Body.(envelope.Notice)
		return slices.Equal(body.Signatures, n.Body.Signatures) && slices.Equal(body.Signals, n.Body.Signals)
	}
	var twin *gate.Signal
	signal, err := s.send(ctx, request{
		claims: []string{layout.NoticeClaim(n.To, n.Body.TermsDigest)}, repeats: repeats,
		decide: func(held []claim.Claim) (decision, error) {
			if last := held[0].Sent(); last != nil && repeats(last) {
				twin = last
				return decision{earlier: last}, nil
			}
			d, err := s.draft(n.To, n.Body, envelope.Refs{})
			return decision{draft: d}, err
		},
	})
	if twin != nil {
		return nil, err
	}
	return signal, err
}
