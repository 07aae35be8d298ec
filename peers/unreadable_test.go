package peers_test

import (
	"context"
	"errors"
	"iter"
	"maps"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/sign"
	"github.com/murmurations-ai/flyway-go/store"
)

var errUnreadable = errors.New("input/output error")

// unreadable fails the nth read of a record of trust, whether by name or in a listing.
type unreadable struct {
	store.Store
	n *atomic.Int64
}

func (s unreadable) fails(name string) bool {
	others := name == layout.Fence || strings.HasPrefix(name, string(layout.Inbox)) || strings.HasPrefix(name, string(layout.Outbox))
	return !others && s.n.Add(-1) == 0
}

func (s unreadable) Get(ctx context.Context, name string, limit int) ([]byte, error) {
	if s.fails(name) {
		return nil, errUnreadable
	}
	return s.Store.Get(ctx, name, limit)
}

func (s unreadable) List(ctx context.Context, dir string, limit int) iter.Seq2[store.Record, error] {
	return func(yield func(store.Record, error) bool) {
		if s.fails(dir) {
			yield(store.Record{}, errUnreadable)
			return
		}
		for rec, err := range s.Store.List(ctx, dir, limit) {
			if s.fails(rec.Name) {
				rec.Data, rec.Err = nil, errUnreadable
			}
			if !yield(rec, err) {
				return
			}
		}
	}
}

// followOver has a follow b through a store that holds a's records.
func (p *pair) followOver(s store.Store) error {
	a := p.over(p.a, s)
	signer := func(context.Context) (sign.Signer, error) { return a.Signer, nil }
	return errorOf(a.Registry.Follow(p.Context(), signer, a.Box, p.identityOf(p.b)))
}

func TestNoFailedReadIsTakenForAbsenceOrDamage(t *testing.T) {
	t.Parallel()
	p, ctx := newPair(t), t.Context()
	ours, theirs := p.send(p.a, p.b), p.a.Receive(t, p.send(p.b, p.a))
	testutil.Must(p.withdraw(""))
	p.follow(p.b)
	p.rotate(p.b, "b2", peers.RotateOptions{})
	p.follow(p.b)
	p.rotate(p.a, "a2", peers.RotateOptions{})
	p.rotate(p.b, "b3", peers.RotateOptions{})
	next := p.identityOf(p.b)
	loaded := func(ask func(*peers.Trust) error) func(*testutil.Party) error {
		return func(a *testutil.Party) error {
			trust, err := a.Registry.Load(ctx)
			if err != nil {
				return err
			}
			return ask(trust)
		}
	}
	for name, call := range map[string]func(*testutil.Party) error{
		"read":   func(a *testutil.Party) error { return errorOf(peers.ReadIdentity(ctx, a.Store)) },
		"doubts": loaded(func(t *peers.Trust) error { return errorOf(t.Doubts(ctx)) }),
		"takes":  loaded(func(t *peers.Trust) error { return errorOf(t.TakesNotices(ctx, p.b.DID)) }),
		"our evidence": loaded(func(t *peers.Trust) error {
			return errorOf(t.Evidence(ctx, p.a.DID, []peers.Signed{signedBy(ours, "a")}))
		}),
		"their evidence": loaded(func(t *peers.Trust) error {
			return errorOf(t.Evidence(ctx, p.b.DID, []peers.Signed{signedBy(theirs, "b")}))
		}),
		"recognize": func(a *testutil.Party) error {
			return errorOf(a.Registry.Recognize(ctx, a.Signer, a.Box, next, peers.RecognizeOptions{Force: true}))
		},
		"unrecognize": func(a *testutil.Party) error {
			return errorOf(a.Registry.Unrecognize(ctx, a.Signer, a.Box, p.b.DID, ""))
		},
		"rotate": func(a *testutil.Party) error {
			opts := peers.RotateOptions{Next: testutil.Signer("a3"), Stolen: true, Profile: &peers.Profile{DID: a.DID, Name: "a"}}
			return errorOf(a.Registry.Rotate(ctx, a.Signer, a.Box, opts))
		},
		"vouch": func(a *testutil.Party) error {
			return errorOf(a.Registry.Vouch(ctx, a.Signer, a.Box, peers.VouchOptions{}))
		},
		"init": func(a *testutil.Party) error {
			return errorOf(a.Registry.Init(ctx, testutil.Signer("a3"), peers.Profile{DID: a.DID, Name: "a", Force: true}))
		},
		"mend": func(a *testutil.Party) error { return errorOf(a.Registry.Mend(ctx, a.Signer)) },
	} {
		before := testutil.Snapshot(t, p.a.Store)
		for n := int64(1); ; n++ {
			records, left := without(t, p.a.Store, "\x00"), new(atomic.Int64)
			a := p.over(p.a, unreadable{records, left})
			left.Store(n)
			err := call(a)
			if left.Load() > 0 {
				testutil.Check(t, err)
				break
			}
			if !errors.Is(err, errUnreadable) || errors.Is(err, peers.ErrBadRecognition) || errors.Is(err, peers.ErrBadIdentity) {
				t.Errorf("%s, with read %d failing: got %v", name, n, err)
			}
			if name == "mend" && !maps.Equal(before, testutil.Snapshot(t, records)) {
				t.Errorf("with read %d failing, mend wrote", n)
			}
		}
	}
}
