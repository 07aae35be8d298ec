package flyway_test

import (
	"maps"
	"slices"
	"strings"

	"pgregory.net/rapid"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/store"
)

// tracked returns the records that git takes.
func (w *world) tracked(s store.Store) map[string]string {
	all := testutil.Snapshot(w.t, s)
	maps.DeleteFunc(all, func(name, _ string) bool { return strings.HasPrefix(name, "flyway/claims/") })
	return all
}

// workApart clones a citizen, lets both clones work, merges them, and mends.
func (w *world) workApart(t *rapid.T) {
	c := w.pick("cloned")
	if c.thief != nil {
		return
	}
	base, twin := w.tracked(c.Store), &citizen{member: c.member}
	twin.Store = store.NewMemory()
	for name, data := range base {
		testutil.Check(t, twin.Store.Create(ctx, name, []byte(data)))
	}
	twin.Murmuration = must(flyway.Open(ctx, twin.Options))

	withdrawn := map[flyway.DID]bool{}
	for range rapid.IntRange(2, 5).Draw(t, "steps apart") {
		clone, peer := rapid.SampledFrom([]*citizen{c, twin}).Draw(t, "clone"), rapid.SampledFrom(w.others(c)).Draw(t, "peer")
		switch rapid.SampledFrom([]string{"answer", "conclude", "exit", "recognize", "withdraw"}).Draw(t, "work") {
		case "answer":
			w.respond(clone, rapid.Bool().Draw(t, "consent"))
		case "conclude":
			for _, id := range must(clone.Inbox().Unconcluded(ctx)) {
				_, err := clone.Conclude(ctx, id, nil, nil)
				w.allowed(err)
			}
		case "exit":
			_, err := clone.Exit(ctx, peer.DID(), flyway.Exit{TargetType: "peer"}, nil)
			w.allowed(err)
		case "recognize":
			if peer.thief == nil && !withdrawn[peer.DID()] {
				must(clone.Recognize(ctx, must(peer.Identity(ctx)), nil))
			}
		case "withdraw":
			if w.recognizes(clone, peer) {
				withdrawn[must(clone.Unrecognize(ctx, peer.DID(), "")).Peer] = true
			}
		}
	}
	want := map[flyway.DID]bool{}
	for _, peer := range w.others(c) {
		want[peer.DID()] = !withdrawn[peer.DID()] && (w.recognizes(c, peer) || w.recognizes(twin, peer))
	}
	waiting := func(m *citizen) (ids []string) {
		for _, s := range testutil.Collect(t, m.Waiting(ctx)) {
			ids = append(ids, s.ID())
		}
		return ids
	}
	var answered []string
	for _, d := range testutil.Collect(t, twin.Outbox(ctx, flyway.Filter{})) {
		if d.Signal != nil && d.Signal.Kind() == "respond" {
			_, subject := d.Signal.Envelope().Header().Refs.Subject()
			answered = append(answered, subject)
		}
	}

	w.merge(c.Store, base, w.tracked(twin.Store))
	must(c.Mend(ctx, nil))
	for _, peer := range w.others(c) {
		if got := w.recognizes(c, peer); got != want[peer.DID()] {
			t.Fatalf("after the merge %s recognizes %s: %v", c.DID(), peer.DID(), got)
		}
	}
	for _, id := range waiting(c) {
		if slices.Contains(answered, id) {
			t.Fatalf("%s still waits, though the other clone answered it", id)
		}
	}
}

// merge brings another clone's records into a store as git does, but by whole files.
func (w *world) merge(into store.Store, base, theirs map[string]string) {
	ours := w.tracked(into)
	for name, data := range theirs {
		folder, _, _ := strings.Cut(strings.TrimPrefix(name, "flyway/"), "/")
		switch {
		case data == base[name] || data == ours[name]:
			continue
		case ours[name] == base[name]:
		case slices.Contains([]string{"peers", "unrecognized", "receipts"}, folder): // merge=union
			data = ours[name] + data
		case name == rosterFile || folder == "agreements":
			data = "<<<<<<< ours\n" + ours[name] + "=======\n" + data + ">>>>>>> theirs\n"
		default:
			w.t.Fatalf("%s conflicts", name)
		}
		testutil.Check(w.t, store.Put(ctx, into, name, []byte(data)))
	}
}
