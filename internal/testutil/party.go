// Package testutil has the identities, vectors and generators that external test
// packages share.
package testutil

import (
	"context"
	"crypto/ed25519"
	"crypto/sha256"
	"iter"
	"sync/atomic"
	"time"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/sign"
	"github.com/murmurations-ai/flyway-go/store"
)

// TB is what testing.TB and rapid.T have in common.
type TB interface {
	Helper()
	Fatalf(format string, args ...any)
}

// Check ends the test on an error.
func Check(t TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("unexpected error: %v", err)
	}
}

// Must is for setup that cannot fail unless the code is broken.
func Must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// Collect drains a sequence that must not fail.
func Collect[T any](t TB, seq iter.Seq2[T, error]) []T {
	t.Helper()
	var all []T
	for v, err := range seq {
		Check(t, err)
		all = append(all, v)
	}
	return all
}

// Key returns the key that follows from a name. Those of "a", "b" and "c" are
// the keys of the vectors.
func Key(name string) ed25519.PrivateKey {
	seed := sha256.Sum256([]byte("flyway-fixture-key:" + name))
	return ed25519.NewKeyFromSeed(seed[:])
}

// Signer returns [Key] as a signer.
func Signer(name string) sign.Signer { return Must(sign.FromCrypto(Key(name))) }

// A Clock advances a second each time it is read, from a day after the vectors.
type Clock struct{ elapsed atomic.Int64 }

// Now returns the next time.
func (c *Clock) Now() time.Time {
	return time.Date(2026, 9, 1, 0, 0, 0, 0, time.UTC).Add(time.Duration(c.elapsed.Add(int64(time.Second))))
}

// Advance moves the clock, also backwards.
func (c *Clock) Advance(d time.Duration) { c.elapsed.Add(int64(d)) }

// A Party is a murmuration put together from the packages below the root.
type Party struct {
	DID      did.DID
	Signer   sign.Signer
	Store    store.Store
	Registry *peers.Registry
	Box      *inbox.Box
}

// Over returns the party whose records are in s, with the key of name.
func Over(t TB, s store.Store, name string, clock *Clock) *Party {
	t.Helper()
	id, err := peers.Owner(context.Background(), s)
	Check(t, err)
	registry := peers.New(s, peers.Options{Now: clock.Now})
	return &Party{id, Signer(name), s, registry, inbox.New(s, registry, inbox.Options{Now: clock.Now})}
}

// NewParty creates did:web:github.com:test:<name> in memory.
func NewParty(t TB, name string, clock *Clock) *Party {
	t.Helper()
	s := store.NewMemory()
	profile := peers.Profile{DID: did.MustParse("did:web:github.com:test:" + name), Name: name}
	_, err := peers.New(s, peers.Options{Now: clock.Now}).Init(context.Background(), Signer(name), profile)
	Check(t, err)
	return Over(t, s, name, clock)
}

// Recognize has p recognize another party.
func (p *Party) Recognize(t TB, other *Party) {
	t.Helper()
	id, err := peers.ReadIdentity(context.Background(), other.Store)
	Check(t, err)
	_, err = p.Registry.Recognize(context.Background(), p.Signer, p.Box, id, peers.RecognizeOptions{})
	Check(t, err)
}

// Acquaint has every party recognize every other.
func Acquaint(t TB, parties ...*Party) {
	t.Helper()
	for _, p := range parties {
		for _, other := range parties {
			if p != other {
				p.Recognize(t, other)
			}
		}
	}
}

// Receive passes another party's signal through p's gate, into its inbox.
func (p *Party) Receive(t TB, sent *inbox.Signal) *inbox.Signal {
	t.Helper()
	signal, _, err := p.Box.Receive(context.Background(), sent.Envelope().InboxFile())
	Check(t, err)
	return signal
}

// Snapshot returns every record of a store, to show that nothing changed.
func Snapshot(t TB, s store.Store) map[string]string {
	t.Helper()
	all := map[string]string{}
	for _, dir := range []string{".well-known", "flyway"} {
		for _, rec := range Collect(t, s.List(context.Background(), dir, 16<<20)) {
			all[rec.Name] = string(rec.Data)
		}
	}
	return all
}
