package peers

import (
	"context"
	"iter"
	"time"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/keyring"
	"github.com/murmurations-ai/flyway-go/sign"
)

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

func (s Signature) signed() keyring.Signed { return keyring.Signed{Key: s.Key, Digest: s.Digest} }

// digest is for the signatures from ownSignatures, which has checked that it parses.
func (s Signature) digest() keyring.Digest {
	digest, _ := keyring.ParseDigest(s.Digest)
	return digest
}

// A SignatureLister is an [Auditor] that can list what a murmuration has signed.
// An inbox.Box is one.
type SignatureLister interface {
	// Signatures yields each signature of signer, which may be us, that verifies
	// under one of [Trust.Keys], whatever its standing. Terms may come more than
	// once: with each signal that carries the co-signature, and with their file.
	Signatures(ctx context.Context, t *Trust, signer did.DID) iter.Seq2[Signature, error]
}
