package peers_test

import (
	"context"
	"errors"
	"maps"
	"strings"
	"testing"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/store"
)

func TestMain(m *testing.M) { testutil.Main(m) }

const (
	documentFile  = ".well-known/did.json"
	statementFile = "flyway/entity-statement.json"
	profileFile   = "flyway/profile.json"
	peersFile     = "flyway/peers.yaml"
)

// A pair is a and b, who recognize each other.
type pair struct {
	*testing.T
	clock *testutil.Clock
	a, b  *testutil.Party
}

func newPair(t *testing.T) *pair {
	p := &pair{T: t, clock: &testutil.Clock{}}
	p.a, p.b = testutil.NewParty(t, "a", p.clock), testutil.NewParty(t, "b", p.clock)
	testutil.Acquaint(t, p.a, p.b)
	return p
}

func (p *pair) trust() *peers.Trust { return testutil.Must(p.a.Registry.Load(p.Context())) }

func (p *pair) peer() (peers.Peer, error) { return p.trust().Peer(p.Context(), p.b.DID) }

func (p *pair) former() []peers.Former { return testutil.Must(p.trust().Former(p.Context(), p.b.DID)) }

func (p *pair) identityOf(party *testutil.Party) *peers.Identity {
	return testutil.Must(peers.ReadIdentity(p.Context(), party.Store))
}

func (p *pair) recognize(id *peers.Identity, opts peers.RecognizeOptions) (*peers.Recognition, error) {
	return p.a.Registry.Recognize(p.Context(), p.a.Signer, p.a.Box, id, opts)
}

func (p *pair) withdraw(reason string) (*peers.Withdrawal, error) {
	return p.a.Registry.Unrecognize(p.Context(), p.a.Signer, p.a.Box, p.b.DID, reason)
}

func (p *pair) send(from, to *testutil.Party) *inbox.Signal {
	return testutil.Must(from.Box.Tension(p.Context(), from.Signer, to.DID, envelope.Tension{Conditions: "The door sticks.", Effect: "Trays pile up."}))
}

func (p *pair) exit() *inbox.Signal {
	exit, err := p.b.Exit(p.Context(), p.b.Signer, p.a.DID, envelope.Exit{TargetType: envelope.TargetPeer, Reason: p.clock.Now().String()})
	testutil.Check(p, err)
	return exit
}

// verdict is a's on a signal.
func (p *pair) verdict(s *inbox.Signal) error {
	_, err := p.a.Box.Verify(p.Context(), s.Envelope().InboxFile())
	return err
}

func (p *pair) read(name string) string {
	return string(testutil.Must(p.a.Store.Get(p.Context(), name, 1<<20)))
}

func (p *pair) write(name, text string) {
	testutil.Check(p, store.Put(p.Context(), p.a.Store, name, []byte(text)))
}

// refused returns the error of a call that must fail and leave a's records alone.
func (p *pair) refused(call func() error) error {
	p.Helper()
	before := testutil.Snapshot(p, p.a.Store)
	err := call()
	if err == nil || !maps.Equal(before, testutil.Snapshot(p, p.a.Store)) {
		p.Fatalf("want an error and no change, got %v", err)
	}
	return err
}

func (p *pair) refusedRecognition(id *peers.Identity, opts peers.RecognizeOptions) error {
	p.Helper()
	return p.refused(func() error { return errorOf(p.recognize(id, opts)) })
}

func errorOf[T any](_ T, err error) error { return err }

func wantIs(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got %v, want %v", err, want)
	}
}

func wantCause(t *testing.T, err error, cause string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), cause) {
		t.Fatalf("got %v, want an error about %q", err, cause)
	}
}

// stranger makes an identity with any DID, name and key.
func stranger(id, name, key string) *peers.Identity {
	profile := peers.Profile{DID: did.MustParse(id), Name: name}
	return testutil.Must(peers.New(store.NewMemory(), peers.Options{}).Init(context.Background(), testutil.Signer(key), profile))
}

// hooked calls before ahead of each write, which fails if that does.
type hooked struct {
	store.Store
	before func(name string) error
}

func (s hooked) Create(ctx context.Context, name string, data []byte) error {
	if err := s.before(name); err != nil {
		return err
	}
	return s.Store.Create(ctx, name, data)
}

func (s hooked) Swap(ctx context.Context, name string, old, data []byte) error {
	if err := s.before(name); err != nil {
		return err
	}
	return s.Store.Swap(ctx, name, old, data)
}

var errCut = errors.New("cut off")

// cutAfter lets a number of writes through, and no more.
func cutAfter(s store.Store, writes int) store.Store {
	return hooked{s, func(string) error {
		if writes--; writes < 0 {
			return errCut
		}
		return nil
	}}
}

// without copies a store, less the records whose names start with prefix.
func without(t *testing.T, s store.Store, prefix string) store.Store {
	rest := store.NewMemory()
	for name, text := range testutil.Snapshot(t, s) {
		if !strings.HasPrefix(name, prefix) {
			testutil.Check(t, rest.Create(t.Context(), name, []byte(text)))
		}
	}
	return rest
}
