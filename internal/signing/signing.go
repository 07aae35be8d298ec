// Package signing knows how long a message a signer takes, and lets a step find out whether
// all of its records can be signed before it signs one. Package sign does the signing.
package signing

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"math"

	"github.com/murmurations-ai/flyway-go/internal/limits"
)

// The domains of the records that only flyway's own packages sign.
const (
	KeyEntry       = "flyway-v1:key-entry"
	KeyEndorsement = "flyway-v1:key-endorsement"
	Profile        = "flyway-v1:profile"
	Export         = "flyway-v1:export"
)

// Signer is sign.Signer. That package imports this one.
type Signer interface {
	Public() ed25519.PublicKey
	Sign(ctx context.Context, message []byte) ([]byte, error)
}

// The limits that are not a length.
const (
	// Unsaid is that of a signer which does not give one.
	Unsaid = 0
	// None is that of a key in this process.
	None = math.MaxInt
)

// Limit returns the most bytes that a signer says that it signs, or [Unsaid]. A type that
// wraps a signer has to pass this on.
func Limit(signer any) int {
	if limited, ok := signer.(interface{ MaxMessage() int }); ok {
		return max(limited.MaxMessage(), Unsaid)
	}
	return Unsaid
}

// Whole is a signer that must sign the record itself, even where a digest is allowed.
type Whole struct{ Signer }

// MaxMessage passes on the signer's limit.
func (w Whole) MaxMessage() int { return Limit(w.Signer) }

// ByDigest is a signer that signs a digest wherever one is allowed.
type ByDigest struct{ Signer }

// MaxMessage passes on the signer's limit.
func (d ByDigest) MaxMessage() int { return Limit(d.Signer) }

const probePrefix = "flyway-v1:probe\x00"

// Probe has a signer sign a message of at least this length that means nothing, and drops
// the signature. No record has the domain of a probe.
func Probe(ctx context.Context, signer Signer, length int) error {
	padding := bytes.Repeat([]byte{' '}, max(0, length-len(probePrefix)))
	_, err := signer.Sign(ctx, append([]byte(probePrefix), padding...))
	return err
}

// A Rehearsal takes exactly the messages that another signer would, but signs them with a
// key that everyone knows. It is for one goroutine.
type Rehearsal struct {
	limit int
	// probed is nil if the other signer is not to be asked. taken is the most that it has taken.
	probed Signer
	taken  int
}

// Rehearse returns a rehearsal for a signer, which may be nil. One that gives no limit is
// probed with long messages.
func Rehearse(signer Signer) *Rehearsal {
	if signer == nil {
		return RehearseDry(nil)
	}
	r := &Rehearsal{limit: Limit(signer), taken: limits.LeastMessage}
	if r.limit == Unsaid {
		r.probed = signer
	}
	return r
}

// RehearseDry is [Rehearse] for a call that must not use the key. It goes by what the signer
// says, and takes everything if that says nothing, or is nil.
func RehearseDry(signer Signer) *Rehearsal {
	if limit := Limit(signer); limit != Unsaid {
		return &Rehearsal{limit: limit}
	}
	return &Rehearsal{limit: None}
}

// Needless reports whether the rehearsal would take everything. r may be nil.
func (r *Rehearsal) Needless() bool { return r == nil || r.limit == None }

// MaxMessage returns the other signer's limit.
func (r *Rehearsal) MaxMessage() int { return r.limit }

func knownKey() ed25519.PrivateKey { return ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)) }

// Public returns the key that everyone knows.
func (r *Rehearsal) Public() ed25519.PublicKey {
	return ed25519.PublicKey(knownKey()[ed25519.SeedSize:])
}

// Sign fails if the other signer fails for a probe as long as the message. A short message
// needs no probe.
func (r *Rehearsal) Sign(ctx context.Context, message []byte) ([]byte, error) {
	// A probe is passed on, since it asks whether that signer works at all.
	isProbe := bytes.HasPrefix(message, []byte(probePrefix))
	if r.probed != nil && (len(message) > r.taken || isProbe) {
		if err := Probe(ctx, r.probed, len(message)); err != nil {
			return nil, err
		}
		r.taken = max(r.taken, len(message))
	}
	return ed25519.Sign(knownKey(), message), nil
}
