package inbox

import (
	"context"
	"errors"
	"iter"
	"time"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/internal/gate"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/sign"
)

// Signatures implements [peers.SignatureLister].
func (b *Box) Signatures(ctx context.Context, t *peers.Trust, signer did.DID) iter.Seq2[peers.Signature, error] {
	return func(yield func(peers.Signature, error) bool) {
		v := b.viewUnder(t)
		for _, list := range []func(context.Context, did.DID) iter.Seq2[peers.Signature, error]{v.signedSignals, v.signedFiles} {
			for s, err := range list(ctx, signer) {
				if !yield(s, err) || err != nil {
					return
				}
			}
		}
	}
}

// signedSignals yields the signer's signals, each followed by any co-signature that it carries.
func (v view) signedSignals(ctx context.Context, signer did.DID) iter.Seq2[peers.Signature, error] {
	return func(yield func(peers.Signature, error) bool) {
		side, only := layout.Inbox, signer
		if signer == v.gate.Us {
			side, only = layout.Outbox, did.DID{}
		}
		for j, err := range v.scan(ctx, side, only) {
			if err != nil {
				yield(peers.Signature{}, err)
				return
			}
			s := j.Signal
			if s == nil || s.From != signer {
				continue
			}
			found := peers.Signature{
				Digest: s.Env.Digest(), Key: s.Key, Standing: s.Standing, Kind: string(s.Kind), SignalID: s.ID, Peer: s.Peer(), SentAt: s.SentAt,
			}
			if !yield(found, nil) {
				return
			}
			terms, err := v.coSignedTerms(ctx, s)
			if terms != nil {
				found.Digest, found.Kind, found.AgreementID = terms.Digest(), gate.CoSignature, terms.ID()
				found.Standing, err = v.gate.Keys.Standing(ctx, signer, gate.Signed{Key: s.Key, Digest: found.Digest, Kind: found.Kind, SentAt: s.SentAt})
			}
			if _, refused := errors.AsType[*gate.Refusal](err); refused {
				continue
			}
			if (terms != nil || err != nil) && (!yield(found, err) || err != nil) {
				return
			}
		}
	}
}

// signedFiles yields the signer's co-signatures in agreement files, and in the
// conclusions that other peers have sent us.
func (v view) signedFiles(ctx context.Context, signer did.DID) iter.Seq2[peers.Signature, error] {
	return func(yield func(peers.Signature, error) bool) {
		for file, err := range v.gatheredSignatures(ctx, signer) {
			if err != nil {
				yield(peers.Signature{}, err)
				return
			}
			for _, s := range file.Signers {
				found := peers.Signature{Digest: file.Terms.Digest(), Key: s.Key, Standing: s.Standing, Kind: gate.CoSignature, AgreementID: file.Terms.ID()}
				if s.Participant == signer && !yield(found, nil) {
					return
				}
			}
		}
	}
}

// Audit implements [peers.Auditor].
//
// Deprecated: use [Box.Signatures], which lists all that rests on a key.
func (b *Box) Audit(ctx context.Context, t *peers.Trust, peer peers.Peer) (signals int, exits []string, err error) {
	v := b.viewUnder(t)
	v.gate.Keys = pinnedAs{v.gate.Keys, peer}
	for j, err := range v.scan(ctx, layout.Inbox, peer.DID) {
		if err != nil {
			return 0, nil, err
		}
		if j.Refusal == nil && j.Signal.From == peer.DID && j.Standing == sign.Current {
			signals++
			if j.Signal.Kind == envelope.KindExit {
				exits = append(exits, j.Env.Digest())
			}
		}
	}
	return signals, exits, nil
}

// pinnedAs puts one peer in the place of its recognition.
type pinnedAs struct {
	gate.Keys
	peer peers.Peer
}

func (k pinnedAs) Pinned(ctx context.Context, id did.DID) (sign.Key, time.Time, error) {
	if id == k.peer.DID {
		return k.peer.Key, k.peer.RecognizedAt, nil
	}
	return k.Keys.Pinned(ctx, id)
}
