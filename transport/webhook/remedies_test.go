package webhook_test

import (
	"strings"
	"testing"
	"time"

	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/store"
)

func TestFollowingARefusalsRemedyDelivers(t *testing.T) {
	ctx, w := t.Context(), newWorld(t)
	sender, base := serve(t, w.handler(nil))
	deliver := func(s *inbox.Signal, remedy string) {
		t.Helper()
		_, err := sender.Deliver(ctx, parcel(s, base+"/flyway/inbox"))
		if (err == nil) != (remedy == "") || err != nil && !strings.Contains(err.Error(), remedy) {
			t.Fatalf("got %v, want %q", err, remedy)
		}
	}
	put := func(s store.Store, name string, data []byte) { testutil.Check(t, store.Put(ctx, s, name, data)) }
	recognize := func(peer *testutil.Party, since time.Time) {
		testutil.Must(w.b.Registry.Recognize(ctx, w.b.Signer, w.b.Box, testutil.Must(peer.Registry.Self(ctx)), peers.RecognizeOptions{Since: since}))
	}

	early := tension(w.c, w.b)
	deliver(early, "ask the recipient to recognize you, with a since time")
	recognize(w.c, time.Time{})
	deliver(early, "with a since time that covers this signal")
	recognize(w.c, early.SentAt())
	deliver(early, "")

	next := testutil.Signer("c, second key")
	testutil.Must(w.c.Registry.Rotate(ctx, w.c.Signer, w.c.Box, peers.RotateOptions{Next: next}))
	w.c.Signer = next
	rekeyed := tension(w.c, w.b)
	deliver(rekeyed, "ask the recipient to recognize the new one")
	recognize(w.c, time.Time{})
	deliver(rekeyed, "")

	signal := tension(w.a, w.b)
	put(w.store, layout.PeerDocument(w.a.DID), []byte{})
	deliver(signal, "ask the recipient to mend")
	testutil.Must(w.b.Registry.Mend(ctx, nil))
	deliver(signal, "")
	put(w.store, inbox.Path(w.a.DID, signal.ID()), []byte{})
	deliver(signal, "")

	subject := tension(w.b, w.a)
	answer := func(s *inbox.Signal, force bool) *inbox.Signal {
		return testutil.Must(w.a.Respond(ctx, w.a.Signer, s, envelope.Response{Decision: envelope.Acknowledge}, force))
	}
	first := answer(w.a.Receive(t, subject), false)
	put(w.store, subject.Path(), []byte{})
	deliver(first, "restore the signal that you answered to its outbox")
	put(w.store, subject.Path(), file(subject))
	deliver(first, "")

	other := rival(w.b, subject)
	put(w.a.Store, inbox.Path(w.b.DID, subject.ID()), other)
	deliver(answer(testutil.Must(w.a.Box.Get(ctx, w.b.DID, w.a.DID, subject.ID())), true), "then answer again, with force")
	put(w.a.Store, inbox.Path(w.b.DID, subject.ID()), file(subject))
	deliver(answer(w.a.Receive(t, subject), true), "")
}
