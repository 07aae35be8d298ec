package records

import (
	"context"
	"errors"
	"iter"

	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/internal/gate"
	"github.com/murmurations-ai/flyway-go/internal/index"
	"github.com/murmurations-ai/flyway-go/internal/keyring"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/wire"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/sign"
)

// This file lists everything on file that one party has signed. Package peers needs that
// when a key or a recognition ends, to note which signatures were made in time.

// Signatures yields the signer's signals and co-signatures, wherever they are on file.
func (v View) Signatures(ctx context.Context, signer did.DID) iter.Seq2[peers.Signature, error] {
	return func(yield func(peers.Signature, error) bool) {
		for s, err := range v.signaturesInSignals(ctx, signer) {
			if !yield(s, err) || err != nil {
				return
			}
		}
		copies, err := v.copiedSignatures(ctx, signer)
		if err != nil {
			yield(peers.Signature{}, err)
			return
		}
		for _, s := range copies {
			if !yield(s, nil) {
				return
			}
		}
	}
}

// signaturesInSignals yields the signer's signals, each followed by any co-signature that it carries.
func (v View) signaturesInSignals(ctx context.Context, signer did.DID) iter.Seq2[peers.Signature, error] {
	side, peer := layout.Inbox, signer
	if signer == v.Gate.Us {
		side, peer = layout.Outbox, did.DID{}
	}
	return func(yield func(peers.Signature, error) bool) {
		for j, err := range v.Scan(ctx, side, peer) {
			if err != nil {
				yield(peers.Signature{}, err)
				return
			}
			s := j.Signal
			if s == nil || s.From != signer || s.Ours() && v.posesAsTerms(s) {
				continue
			}
			found := signatureOf(s)
			found.SignalID, found.Peer, found.SentAt = s.ID, s.Peer(), s.SentAt
			if !yield(found, nil) {
				return
			}

			terms, err := v.coSignedTerms(ctx, s)
			var coSigner gate.Signer
			if terms != nil {
				coSigner, err = s.CoSigner(ctx, v.Gate.Keys, terms)
				found.Digest, found.Kind, found.AgreementID = terms.Digest(), gate.CoSignature, terms.ID()
				found.Standing = coSigner.Standing
			}
			if gate.Refused(err) || err == nil && (terms == nil || !coSigner.Approved.Enough()) {
				continue
			}
			if !yield(found, err) || err != nil {
				return
			}
		}
	}
}

// posesAsTerms reports whether a signal of ours has to stay off our vouch lists for that reason.
func (v View) posesAsTerms(s *gate.Signal) bool {
	if v.Trust.Self().Rule() == nil {
		return false
	}
	signed, _ := s.Env.MarshalJSON()
	return keyring.PosesAsTerms(signed)
}

func signatureOf(s *gate.Signal) peers.Signature {
	return peers.Signature{Digest: s.Env.Digest(), Key: s.Key, Standing: s.Standing, Kind: string(s.Kind)}
}

// coSignedTerms returns the terms that a proposal or an accept co-signs, or nil.
func (v View) coSignedTerms(ctx context.Context, s *gate.Signal) (*agreement.Terms, error) {
	if _, ok := s.Env.CoSignature(); !ok || s.Decision() != envelope.Accept {
		return s.Terms(), nil
	}
	// The proposal may be stray by now. The co-signature itself shows which terms are meant.
	kind, id := s.Refs.Subject()
	subject, err := v.Gate.Load(ctx, s.Side.Opposite(), s.Peer(), id, kind)
	if err != nil && !errors.Is(err, gate.ErrAbsent) {
		return nil, err
	}
	if subject.Signal == nil {
		return nil, nil
	}
	if terms := subject.Signal.Terms(); terms != nil && wire.VerifyCoSignature(s.Env, s.Key, terms) == nil {
		return terms, nil
	}
	return nil, nil
}

// copiedSignatures returns the signer's co-signatures in agreement files, conclusions and
// notices, and its endings that notices enclose. None of them has a SignalID.
func (v View) copiedSignatures(ctx context.Context, signer did.DID) ([]peers.Signature, error) {
	from, err := v.Select(ctx, func(tx *index.Tx) (Sources, error) {
		if err := tx.CatchUp(index.Folders(did.DID{}), false); err != nil {
			return Sources{}, err
		}
		return SourcesOf(tx, tx.Closure(tx.Under(index.Terms(did.DID{})))), nil
	})
	if err != nil {
		return nil, err
	}
	finder := &signatureFinder{signer: signer, terms: map[string]*agreement.Terms{}, seen: map[signatureName]bool{}}
	walk := v.Walk(finder)
	if err := walk.Records(ctx, from); err != nil {
		return nil, err
	}
	err = walk.Notices(ctx)
	return finder.found, err
}

// A signatureFinder is the [Visitor] that collects one signer's signatures, each once.
type signatureFinder struct {
	signer did.DID
	terms  map[string]*agreement.Terms // by digest
	seen   map[signatureName]bool
	found  []peers.Signature
}

type signatureName struct{ digest, publicKey string }

func (f *signatureFinder) Terms(digest string) *agreement.Terms { return f.terms[digest] }

func (f *signatureFinder) Signal(j Judged) {
	if j.Signal != nil && j.Standing != sign.Stray {
		f.addTerms(j.Signal.Terms())
	}
}

func (f *signatureFinder) File(verdict gate.FileVerdict) { f.addFile(verdict.File, verdict.Fault) }

func (f *signatureFinder) List(_ context.Context, l List) error {
	f.addFile(l.File, l.Fault)
	return nil
}

func (f *signatureFinder) Notice(*gate.Signal, *agreement.Terms) {}

func (f *signatureFinder) Enclosure(_ context.Context, e Enclosure) error {
	if e.Ending != nil && e.Ending.Ends(e.Terms) {
		f.add(e.Ending.From, signatureOf(e.Ending))
	}
	return nil
}

func (f *signatureFinder) addTerms(terms *agreement.Terms) {
	if terms != nil && f.terms[terms.Digest()] == nil {
		f.terms[terms.Digest()] = terms
	}
}

func (f *signatureFinder) addFile(file *gate.File, fault error) {
	if file == nil {
		if stray := gate.CompleteButStray(fault); stray != nil {
			f.addTerms(stray.File.Terms)
		}
		return
	}
	f.addTerms(file.Terms)
	for _, s := range file.Signers {
		f.add(s.Participant, peers.Signature{
			Digest: file.Terms.Digest(), Key: s.Key, Standing: s.Standing,
			Kind: gate.CoSignature, AgreementID: file.Terms.ID(),
		})
	}
}

func (f *signatureFinder) add(by did.DID, s peers.Signature) {
	name := signatureName{s.Digest, string(s.Key.Public)}
	if by == f.signer && !f.seen[name] {
		f.seen[name] = true
		f.found = append(f.found, s)
	}
}
