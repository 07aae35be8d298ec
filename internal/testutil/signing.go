package testutil

import (
	"context"
	"crypto/ed25519"
	"crypto/sha512"
	"math/big"
	"slices"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/actions"
	"github.com/murmurations-ai/flyway-go/internal/ledger"
	"github.com/murmurations-ai/flyway-go/internal/outbox"
	"github.com/murmurations-ai/flyway-go/internal/records"
	"github.com/murmurations-ai/flyway-go/sign"
	"github.com/murmurations-ai/flyway-go/store"
)

// This file lets a [Party] sign as the root package does, but deliver nothing.

// Records returns the party's box as the inner packages take it.
func (p *Party) Records() *records.Records { return (*records.Records)(p.Box) }

// Act runs an action under an idempotency key, which may be empty, and returns its first signal.
func (p *Party) Act(
	ctx context.Context, signer sign.Signer, key string, action func(*outbox.Sender) (actions.Signed, error),
) (*inbox.Signal, error) {
	sender, err := outbox.NewSender(ctx, p.Records(), signer, key)
	if err != nil {
		return nil, err
	}
	signed, err := action(sender)
	if err != nil {
		return nil, err
	}
	return ledger.Public(signed.Signals[0]), nil
}

// Respond signs an answer.
func (p *Party) Respond(
	ctx context.Context, signer sign.Signer, subject *inbox.Signal, r envelope.Response, force bool,
) (*inbox.Signal, error) {
	return p.Act(ctx, signer, "", func(s *outbox.Sender) (actions.Signed, error) {
		return actions.Respond(ctx, s, ledger.Gated(subject), r, force)
	})
}

// FollowUp signs a tension that answers a response.
func (p *Party) FollowUp(
	ctx context.Context, signer sign.Signer, response *inbox.Signal, t envelope.Tension,
) (*inbox.Signal, error) {
	return p.Act(ctx, signer, "", func(s *outbox.Sender) (actions.Signed, error) {
		return actions.FollowUp(ctx, s, ledger.Gated(response), t)
	})
}

// Propose signs a proposal to one peer.
func (p *Party) Propose(
	ctx context.Context, signer sign.Signer, to did.DID, body envelope.Proposal,
) (*inbox.Signal, error) {
	return p.Act(ctx, signer, "", func(s *outbox.Sender) (actions.Signed, error) {
		return actions.Propose(ctx, s, []did.DID{to}, nil, body)
	})
}

// Promote signs a proposal that grows from a tension.
func (p *Party) Promote(
	ctx context.Context, signer sign.Signer, tension *inbox.Signal, body envelope.Proposal,
) (*inbox.Signal, error) {
	return p.Act(ctx, signer, "", func(s *outbox.Sender) (actions.Signed, error) {
		return actions.Propose(ctx, s, []did.DID{tension.Peer()}, ledger.Gated(tension), body)
	})
}

// Exit signs an exit to one peer, and any that must follow it.
func (p *Party) Exit(ctx context.Context, signer sign.Signer, to did.DID, e envelope.Exit) (*inbox.Signal, error) {
	return p.Act(ctx, signer, "", func(s *outbox.Sender) (actions.Signed, error) {
		return actions.Leave(ctx, s, []did.DID{to}, e)
	})
}

// Drop writes a signal into an inbox without judging it, as a merged pull request does,
// and returns its name there.
func Drop(ctx context.Context, recipient store.Store, data []byte) (string, error) {
	env, err := envelope.Parse(data)
	if err != nil {
		return "", err
	}
	name := inbox.Path(env.Header().From, env.Header().ID)
	_, err = records.Place(ctx, recipient, name, data, env, false)
	return name, err
}

// NonceSigner signs with the named [Key], but its signatures are not the deterministic
// ones. It takes the nonce from another key, so R is that key's public half.
func NonceSigner(name string) sign.Signer { return nonceSigner{Key(name)} }

type nonceSigner struct{ key ed25519.PrivateKey }

func (s nonceSigner) Public() ed25519.PublicKey { return ed25519.PublicKey(s.key[32:]) }

func (s nonceSigner) Sign(_ context.Context, message []byte) ([]byte, error) {
	number := func(little []byte) *big.Int {
		slices.Reverse(little)
		return new(big.Int).SetBytes(little)
	}
	scalar := func(key ed25519.PrivateKey) *big.Int {
		h := sha512.Sum512(key.Seed())
		h[0], h[31] = h[0]&248, h[31]&63|64
		return number(h[:32])
	}
	order, _ := new(big.Int).SetString("1000000000000000000000000000000014def9dea2f79cd65812631a5cf5d3ed", 16)
	nonce := Key("nonce")
	hash := sha512.Sum512(slices.Concat([]byte(nonce[32:]), []byte(s.key[32:]), message))
	sum := number(hash[:])
	proof := sum.Mul(sum, scalar(s.key)).Add(sum, scalar(nonce)).Mod(sum, order).FillBytes(make([]byte, 32))
	slices.Reverse(proof)
	return slices.Concat([]byte(nonce[32:]), proof), nil
}
