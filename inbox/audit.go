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
		for _, list := range []func(context.Context, did.DID) iter.Seq2[peers.Signature, error]{v.signedSignals, v.signedElsewhere} {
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
				found.Standing, err = s.CoSignatureStanding(ctx, v.gate.Keys, terms)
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

// signedElsewhere yields the signer's co-signatures in agreement files, conclusions and
// notices, and its endings that notices enclose. None of them has a SignalID.
func (v view) signedElsewhere(ctx context.Context, signer did.DID) iter.Seq2[peers.Signature, error] {
	return func(yield func(peers.Signature, error) bool) {
		var found []peers.Signature
		seen := map[[2]string]bool{}
		add := func(by did.DID, s peers.Signature) {
			if name := [2]string{s.Digest, string(s.Key.Public)}; by == signer && !seen[name] {
				found, seen[name] = append(found, s), true
			}
		}
		st := v.newStory()
		st.onList = func(f *gate.File) {
			for _, s := range f.Signers {
				add(s.Participant, peers.Signature{Digest: f.Terms.Digest(), Key: s.Key, Standing: s.Standing, Kind: gate.CoSignature, AgreementID: f.Terms.ID()})
			}
		}
		st.onEnding = func(e *gate.Signal) {
			add(e.From, peers.Signature{Digest: e.Env.Digest(), Key: e.Key, Standing: e.Standing, Kind: string(e.Kind)})
		}
		from, err := v.sources(ctx, selection{agreements: true})
		if err == nil {
			err = v.readInto(ctx, st, from, func(judged) {})
		}
		if err == nil {
			err = v.readNotices(ctx, st)
		}
		if err != nil {
			yield(peers.Signature{}, err)
			return
		}
		for _, s := range found {
			if !yield(s, nil) {
				return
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
