package scenarios_test

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/flywaytest"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/internal/testutil/pgtest"
	"github.com/murmurations-ai/flyway-go/store"
	"github.com/murmurations-ai/flyway-go/store/postgres"
)

// A killingStore ends its caller's goroutine at one write, as a kill would.
type killingStore struct {
	store.Store
	writes atomic.Int32
}

func (d *killingStore) exitIfDue() {
	if d.writes.Add(-1) < 0 {
		runtime.Goexit()
	}
}

func (d *killingStore) Create(ctx context.Context, name string, data []byte) error {
	d.exitIfDue()
	return d.Store.Create(ctx, name, data)
}

func (d *killingStore) Swap(ctx context.Context, name string, old, data []byte) error {
	d.exitIfDue()
	return d.Store.Swap(ctx, name, old, data)
}

// keyedSends has each kind of send from a to b, with content that depends on text.
func keyedSends(t *testing.T, a, b *flywaytest.Member) map[string]func(m *flyway.Murmuration, text string, opts *flyway.SendOptions) (*flyway.Sent, error) {
	raised := delivered(b.Tension(ctx, a.DID(), overrun, nil))
	subject := must(a.Inbox().Get(t.Context(), b.DID(), a.DID(), raised.ID()))
	return map[string]func(*flyway.Murmuration, string, *flyway.SendOptions) (*flyway.Sent, error){
		"tension": func(m *flyway.Murmuration, text string, opts *flyway.SendOptions) (*flyway.Sent, error) {
			return m.Tension(ctx, b.DID(), flyway.Tension{Conditions: text, Effect: text}, opts)
		},
		"promote": func(m *flyway.Murmuration, text string, opts *flyway.SendOptions) (*flyway.Sent, error) {
			return m.Promote(ctx, subject, flyway.Proposal{Type: "directive", Title: text, Body: text}, opts)
		},
		"respond": func(m *flyway.Murmuration, text string, opts *flyway.SendOptions) (*flyway.Sent, error) {
			return m.Respond(ctx, subject, flyway.Response{Decision: flyway.Dispute, Reason: text}, opts)
		},
		"exit": func(m *flyway.Murmuration, text string, opts *flyway.SendOptions) (*flyway.Sent, error) {
			return m.Exit(ctx, b.DID(), flyway.Exit{TargetType: "project", Target: text}, opts)
		},
	}
}

func TestAKeyedSendKilledAtAnyWriteSignsOnce(t *testing.T) {
	for _, kind := range []string{"tension", "promote", "respond", "exit"} {
		for writes, finished := int32(0), false; !finished; writes++ {
			synctest.Test(t, func(t *testing.T) {
				net := flywaytest.New(t)
				a, b := net.Add("a"), net.Add("b")
				net.Acquaint(a, b)
				send, keyed := keyedSends(t, a, b)[kind], &flyway.SendOptions{IdempotencyKey: "order 7"}
				opts, dying := a.Options, &killingStore{Store: a.Options.Store}
				opts.Store = dying
				dying.writes.Store(writes)
				var wg sync.WaitGroup
				wg.Go(func() { finished = delivered(send(must(flyway.Open(ctx, opts)), "One.", keyed)) != nil })
				wg.Wait()

				id := delivered(send(a.Murmuration, "One.", keyed)).ID()
				posts := len(b.Received())
				if again := delivered(send(a.Murmuration, "One.", keyed)).ID(); again != id || len(b.Received()) != posts {
					t.Errorf("%s after %d writes: repeating %s gave %s, or posted it again", kind, writes, id, again)
				}
				_, err := send(a.Murmuration, "Two.", keyed)
				wantError(t, err, inbox.ErrIdempotencyKey)
				if signed, stored := testutil.Collect(t, a.Outbox(ctx, flyway.Filter{})), testutil.Collect(t, b.Check(ctx, flyway.Filter{})); len(signed) != 1 || len(stored) != 1 {
					t.Errorf("%s after %d writes: %d signed, %d arrived", kind, writes, len(signed), len(stored))
				}
			})
		}
	}
}

func TestReplicasThatRaceUnderOneKeySignOnce(t *testing.T) {
	net, url := flywaytest.New(t), pgtest.URL(t)
	connect := func() store.Store { return must(postgres.Open(ctx, pgtest.Connect(t, url), "a")) }
	a, b := net.AddOn("a", connect()), net.Add("b")
	net.Acquaint(a, b)
	var replicas []*flyway.Murmuration
	for range 4 {
		opts := a.Options
		opts.Store = connect()
		replicas = append(replicas, must(flyway.Open(ctx, opts)))
	}
	sends := keyedSends(t, a, b)
	for kind, send := range sends {
		ids := make([]string, len(replicas))
		inParallel(len(replicas), len(replicas), func(i int) {
			ids[i] = delivered(send(replicas[i], "One.", &flyway.SendOptions{IdempotencyKey: fmt.Sprint("the ", kind)})).ID()
		})
		if len(slices.Compact(ids)) != 1 {
			t.Errorf("%s: the replicas got %v", kind, ids)
		}
	}
	if signed := testutil.Collect(t, a.Outbox(ctx, flyway.Filter{})); len(signed) != len(sends) {
		t.Errorf("%d signals were signed for %d keys", len(signed), len(sends))
	}
}
