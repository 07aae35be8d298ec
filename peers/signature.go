package peers

import (
	"context"
	"errors"
	"iter"
	"slices"
	"time"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/keyring"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/sign"
)

// An Auditor lists what a murmuration has signed, so that a change of trust can say what
// becomes of each signature. An inbox.Box is one.
type Auditor interface {
	// Signatures yields each signature of signer, which may be us, that verifies
	// under one of [Trust.Keys], whatever its standing. Terms may come more than
	// once: with each signal that carries the co-signature, and with their file.
	Signatures(ctx context.Context, t *Trust, signer did.DID) iter.Seq2[Signature, error]
}

// A Signature is a genuine signature on file: on a signal, or on the terms of
// an agreement.
type Signature struct {
	// Digest is the signal's digest, or the terms digest.
	Digest   string        `json:"digest"`
	Key      sign.Key      `json:"-"`
	Standing sign.Standing `json:"standing"`
	// Kind is the signal's kind, or "agreement" for a co-signature.
	Kind string `json:"kind"`
	// SignalID, Peer and SentAt are those of the signal, or of the one that carries
	// the co-signature. They are empty for a signature that is only in an agreement's
	// file, or enclosed in another's signal.
	SignalID string    `json:"signalId,omitempty"`
	Peer     did.DID   `json:"peer,omitzero"`
	SentAt   time.Time `json:"sentAt,omitzero"`
	// AgreementID is set for a co-signature.
	AgreementID string `json:"agreementId,omitempty"`
}

// The kinds of [Signature] that this package tells apart. The last three are on our own
// records of whom we trust.
const (
	kindExit          = "exit"
	kindCoSignature   = "agreement"
	kindRecognition   = "recognition"
	kindArchive       = "archive"
	kindUnrecognition = "withdrawal"
)

func (s Signature) onTrustRecord() bool {
	return s.Kind == kindRecognition || s.Kind == kindArchive || s.Kind == kindUnrecognition
}

func (s Signature) signed() keyring.Signed { return keyring.Signed{Key: s.Key, Digest: s.Digest} }

// mark names the signature in an archive. Unlike the digest, it also covers the key.
func (s Signature) mark() keyring.Digest { return s.signed().Mark() }

// digest is for the signatures from ownSignatures, which has checked that it parses.
func (s Signature) digest() keyring.Digest {
	digest, _ := keyring.ParseDigest(s.Digest)
	return digest
}

// ownSignatures returns all that any key of ours has signed: signals, co-signatures, and
// our records of whom we trust.
func (c change) ownSignatures(ctx context.Context, heartbeat func()) ([]Signature, error) {
	if c.auditor == nil {
		return nil, errNilAuditor
	}
	var all []Signature
	add := func(s Signature) error {
		if _, err := keyring.ParseDigest(s.Digest); err != nil {
			return err
		}
		heartbeat()
		all = append(all, s)
		return nil
	}
	for s, err := range c.auditor.Signatures(ctx, c.Trust, c.self.DID()) {
		if err != nil {
			return nil, err
		}
		if err := add(s); err != nil {
			return nil, err
		}
	}
	if err := c.visitTrustRecords(ctx, add); err != nil {
		return nil, err
	}
	return all, nil
}

// visitTrustRecords visits our signature on each entry of peers.yaml, each archive, and
// each unrecognition. It passes over the records that no key of ours signed.
func (t *Trust) visitTrustRecords(ctx context.Context, visit func(Signature) error) error {
	visitIfOurs := func(kind string, domain sign.Domain, rec *ownRecord, peer string) error {
		signed, err := t.signedBy(ctx, domain, rec)
		if errors.Is(err, sign.ErrInvalid) {
			return nil
		} else if err != nil {
			return err
		}
		if t.self.Rule() != nil && keyring.PosesAsTerms(jsonv.Marshal(rec.tree)) {
			return nil
		}
		standing, err := t.ownStanding(ctx, signed)
		if err != nil {
			return err
		}
		id, _ := did.Parse(peer)
		return visit(Signature{Digest: signed.Digest, Key: signed.Key, Standing: standing, Kind: kind, Peer: id})
	}
	// peers.yaml may have changed since this Trust was loaded.
	list, err := t.registry.readRoster(ctx, nil)
	if err != nil {
		return err
	}
	for _, peer := range list.Peers {
		rec := &list.byDID[peer.DID].ownRecord
		if err := visitIfOurs(kindRecognition, sign.Recognition, rec, peer.DID.String()); err != nil {
			return err
		}
	}
	for rec, err := range t.registry.ownRecords(ctx, layout.Recognitions) {
		if err != nil {
			return err
		}
		entry, _ := rec.tree.Value("entry").(jsonv.Object)
		if err := visitIfOurs(kindArchive, sign.Archive, rec.ownRecord, entry.Text("did")); err != nil {
			return err
		}
	}
	for rec, err := range t.registry.ownRecords(ctx, layout.Unrecognized) {
		if err != nil {
			return err
		}
		if err := visitIfOurs(kindUnrecognition, sign.Unrecognition, rec.ownRecord, rec.tree.Text("peer")); err != nil {
			return err
		}
	}
	return nil
}

// sentAmong returns a test for the signatures that we know to be our own doing: our
// records of trust, and what one of the good signals in our outbox is or carries.
// Anything else has only reached us, in an agreement's file, a conclusion or a
// notice, and a thief can have those sent.
func sentAmong(all []Signature, good func(Signature) bool) func(Signature) bool {
	inOutbox := map[string]bool{}
	for _, s := range all {
		if s.SignalID != "" && good(s) {
			inOutbox[s.Digest] = true
		}
	}
	return func(s Signature) bool { return s.onTrustRecord() || inOutbox[s.Digest] }
}

// namedAmong returns a test for the signatures that ids name: by signal, agreement or
// digest. A signal and the co-signature that it carries are named together. unknown
// has the ids that name nothing.
func namedAmong(all []Signature, ids []string) (named func(Signature) bool, unknown []string) {
	type signal struct {
		peer did.DID
		id   string
	}
	used := map[string]bool{}
	signals := map[signal]bool{}
	for _, s := range all {
		for _, name := range []string{s.SignalID, s.AgreementID, s.Digest} {
			if name != "" && slices.Contains(ids, name) {
				used[name] = true
				signals[signal{s.Peer, s.SignalID}] = true
			}
		}
	}
	named = func(s Signature) bool {
		inNamedSignal := s.SignalID != "" && signals[signal{s.Peer, s.SignalID}]
		return inNamedSignal || used[s.AgreementID] || used[s.Digest]
	}
	unknown = slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return used[id] })
	return named, unknown
}
