package simulator

import (
	"context"
	"errors"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/store"
	"github.com/murmurations-ai/flyway-go/transport"
	"github.com/murmurations-ai/flyway-go/transport/webhook"
)

// This file restores a party from a backup, and follows docs/recovery.md.

// A recoveryRoute returns how a restored clone reaches a peer's records.
type recoveryRoute func(peer *clone) flyway.ReconcileOptions

func byCopy(peer *clone) flyway.ReconcileOptions {
	return flyway.ReconcileOptions{Copy: peer.opts.Store}
}

func byAsking(*clone) flyway.ReconcileOptions { return flyway.ReconcileOptions{Ask: true} }

func (w *world) backUp() {
	p := pick(w, w.honest())
	w.settleRotation(p.main)
	w.t.Logf("%v makes a backup", p)
	p.backup = w.copyOf(p.main)
}

// restoreSomeone has a party lose all that came after its backup. What it takes back is only what its
// peers have, so they must be honest, and must have had all that it sent.
func (w *world) restoreSomeone() {
	backedUp := slices.DeleteFunc(slices.Clone(w.parties), func(p *party) bool { return p.backup == nil })
	if len(backedUp) == 0 {
		return
	}
	p := pick(w, backedUp)
	w.deliveriesFail = false
	w.comeToRest()
	w.urgent = false
	before, now := must(p.backup.Identity(ctx)).History(), must(p.main.Identity(ctx)).History()
	// An entry that keeps the key cannot be told from a thief's, and a thief's signals would come back too.
	keepsKey := len(now) > len(before) && now[len(now)-1].KeyID == now[len(now)-2].KeyID
	if keepsKey || slices.ContainsFunc(w.parties, func(p *party) bool { return p.wasRobbed }) || len(w.inFlight) > 0 {
		p.backup = nil
		return
	}
	route := byCopy
	if len(now) > len(before) {
		w.reached["a restore to before a change of key"] = true
	} else if w.chance(1, 2) {
		route = byAsking
		w.reached["a restore by asking"] = true
	}
	w.restore(p, p.backup, route)
	p.backup = nil
}

// restore replaces a party's records with a backup, follows the runbook, and requires the states that it had.
func (w *world) restore(p *party, backup *clone, route recoveryRoute) {
	w.t.Logf("%v is restored", p)
	lost, want := p.main, w.states(p.main)
	c := w.copyOf(backup)
	c.knows, c.sawEnd, c.sawEndComplete = lost.knows, lost.sawEnd, lost.sawEndComplete
	c.sentAs, c.mergedSends = map[string]string{}, w.approvedSends(lost)
	p.main = c
	for _, d := range w.drafts(c) {
		testutil.Check(w.t, c.Discard(ctx, d.ID))
	}
	ourKey := must(lost.Identity(ctx)).Key()
	for _, peer := range w.others(p) {
		if !must(c.Identity(ctx)).Key().Equal(ourKey) && w.recognizes(c, peer) {
			w.fetch(c, peer.main, route)
		}
	}
	for _, peer := range w.others(p) {
		w.recognizeAfterRestore(c, peer.main)
	}
	for _, peer := range w.others(p) {
		w.fetch(c, peer.main, route)
	}
	if left := must(c.Mend(ctx, nil)); left.Left() > 0 {
		w.t.Fatalf("%v has more to mend: %+v", p, left.Repairs)
	}
	w.sync(c)
	for _, item := range must(c.Agenda(ctx, nil)) {
		if item.Kind == inbox.AgendaReconcile {
			w.t.Fatalf("%v is still told to reconcile: %+v", p, item)
		}
	}
	if got := w.states(c); !maps.Equal(got, want) {
		w.t.Fatalf("%v had the states\n%v\nand after the runbook has\n%v", p, want, got)
	}
	w.reached["a restore"] = true
}

// recognizeAfterRestore also mends an entry that a key which we took back does not vouch for.
func (w *world) recognizeAfterRestore(c, peer *clone) {
	_, err := must(c.Peers().Load(ctx)).Peer(ctx, peer.DID())
	force := errors.Is(err, peers.ErrBadRecognition)
	must(c.Recognize(ctx, must(peer.Identity(ctx)), &flyway.RecognizeOptions{Since: longAgo, Force: force}))
}

// fetch takes back all that one peer has, and requires that no signal is left.
func (w *world) fetch(c, peer *clone, route recoveryRoute) {
	opts := route(peer)
	opts.Fetch, opts.Ours = true, func([]*flyway.Signal) bool { return true }
	for range 5 {
		r := must(c.ReconcileWith(ctx, peer.DID(), &opts))
		if r.Pending {
			w.now = w.now.Add(5 * time.Minute)
			w.deliverInOrder()
			w.sync(peer)
			w.deliverInOrder()
			continue
		}
		for _, d := range r.Differences {
			if d.Kind == inbox.WeLack && !d.From.IsZero() {
				w.t.Fatalf("%v still lacks %+v", c, d)
			}
		}
		return
	}
	w.t.Fatalf("%v never has all from %v", c, peer)
}

// deliverInOrder offers what has just been posted, once.
func (w *world) deliverInOrder() {
	for _, l := range w.posted {
		w.offer(w.party(l.to).main, l)
	}
	w.posted = nil
}

// overHTTP gives each party a real inbox on loopback, and has the world deliver there.
func (w *world) overHTTP(t *testing.T) {
	urls := map[flyway.DID]string{}
	for _, p := range w.parties {
		server := httptest.NewTLSServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
			p.main.Handler(nil).ServeHTTP(rw, r)
		}))
		t.Cleanup(server.Close)
		urls[p.did] = server.URL + "/flyway/inbox"
		client := webhook.New(webhook.Options{HTTPClient: server.Client(), AllowPrivate: true})
		w.post = func(ctx context.Context, parcel transport.Parcel) (transport.Receipt, error) {
			parcel.InboxURL = urls[parcel.To]
			return client.Deliver(ctx, parcel)
		}
	}
}

func TestAGroupRecoversFromEachOfTwentyBackups(t *testing.T) {
	testutil.RandomCases(t, 1)
	rapid.Check(t, func(rt *rapid.T) {
		w := newWorld(rt)
		w.liar, w.older, w.urgent = nil, nil, true
		p := w.parties[0]
		by := func(move func(*clone)) func() { return func() { move(w.actor()) } }
		moves := []func(){
			by(w.proposePromptly), by(w.proposePromptly), by(w.propose), by(w.answer), by(w.leave), by(w.withdraw),
			by(w.objectPromptly), w.acceptAndSync, w.deliverSome,
			func() { w.proposePromptly(p.main) }, func() { w.leave(p.main) },
			func() { w.replaceKey(pick(w, w.others(p)), flyway.RotateOptions{}) },
		}
		w.random = rand.New(rand.NewPCG(w.random.Uint64(), 1))
		var backups []*clone
		for range testutil.Size(4, 20) {
			backups = append(backups, w.copyOf(p.main))
			for range 2 {
				w.now = w.now.Add(time.Minute)
				pick(w, moves)()
				w.collect()
			}
		}
		w.comeToRest()
		folders, urls := map[*clone]store.Store{}, map[*clone]string{}
		for _, peer := range w.others(p) {
			work, bare := testutil.Publish(t, peer.main.opts.Store)
			dir := must(store.OpenDir(work))
			t.Cleanup(func() { _ = dir.Close() })
			folders[peer.main], urls[peer.main] = dir, bare
		}
		w.overHTTP(t)
		for _, route := range []recoveryRoute{
			func(peer *clone) flyway.ReconcileOptions { return flyway.ReconcileOptions{Copy: folders[peer]} },
			func(peer *clone) flyway.ReconcileOptions { return flyway.ReconcileOptions{GitURL: urls[peer]} },
			byAsking,
		} {
			for _, backup := range backups {
				w.restore(p, backup, route)
				w.checkSameInForce()
			}
		}
		t.Logf("%d backups among %d parties; at the end the group has %d signals, and the states %v", len(backups),
			len(w.parties), len(w.records(p.main, "flyway/inbox"))+len(w.records(p.main, "flyway/outbox")),
			slices.Sorted(maps.Values(w.states(p.main))))
	})
}
