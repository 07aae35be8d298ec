package peers_test

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/sign"
	"github.com/murmurations-ai/flyway-go/store"
)

func TestWritesTheVectorsByteForByte(t *testing.T) {
	ctx, clock := t.Context(), &testutil.Clock{}
	identities := map[did.DID]*peers.Identity{}
	vectors := map[string]*testutil.Party{}
	for _, name := range []string{"a", "b", "c"} {
		vectors[name] = testutil.Vector(t, "dialogue/"+name, clock)
		identities[vectors[name].DID] = testutil.Must(peers.ReadIdentity(ctx, vectors[name].Store))
	}
	for name, vector := range vectors {
		now, s, self := time.Date(2026, 5, 1, 9, 0, 0, 0, time.UTC), store.NewMemory(), identities[vector.DID]
		registry := peers.New(s, peers.Options{Now: func() time.Time { return now }})
		box := inbox.New(s, registry, inbox.Options{})
		testutil.Must(registry.Init(ctx, vector.Signer, peers.Profile{DID: self.DID(), Name: self.Name(), Mode: self.Mode()}))
		trust := testutil.Must(vector.Registry.Load(ctx))
		for _, id := range trust.Listed() {
			peer := testutil.Must(trust.Peer(ctx, id))
			now = peer.RecognizedAt
			testutil.Must(registry.Recognize(ctx, vector.Signer, box, identities[id], peers.RecognizeOptions{Note: peer.Note}))
		}
		got, want := testutil.Snapshot(t, s), testutil.Snapshot(t, vector.Store)
		delete(got, profileFile) // the reference has none
		if len(got) != 7 {
			t.Errorf("%s has %v", name, slices.Sorted(maps.Keys(got)))
		}
		for file, text := range got {
			if text != want[file] {
				t.Errorf("%s/%s is\n%s", name, file, text)
			}
		}
		if name != "a" {
			continue
		}
		third := identities[vectors["c"].DID]
		since := time.Date(2026, 7, 2, 5, 0, 1, 257e6, time.UTC)
		s = store.NewMemory()
		registry = peers.New(s, peers.Options{Now: func() time.Time { return time.Date(2026, 7, 4, 13, 0, 4, 609e6, time.UTC) }})
		box = inbox.New(s, registry, inbox.Options{})
		testutil.Must(registry.Init(ctx, vector.Signer, peers.Profile{DID: self.DID(), Name: self.Name()}))
		testutil.Must(registry.Recognize(ctx, vector.Signer, box, third, peers.RecognizeOptions{Since: since}))
		w := testutil.Must(registry.Unrecognize(ctx, vector.Signer, box, third.DID(), "Nothing is left between us after the exit."))
		if text := testutil.Snapshot(t, s)[w.Path]; text != testutil.Snapshot(t, testutil.Vector(t, "exit/a", clock).Store)[w.Path] {
			t.Errorf("%s is\n%s", w.Path, text)
		}
	}
}

func TestFilesAsWindowsSavesThem(t *testing.T) {
	for _, c := range [][2]string{{"", "\r\n"}, {"\ufeff", "\n"}, {"\ufeff", "\r\n"}} {
		p := newPair(t)
		p.a.Receive(t, p.exit())
		testutil.Must(p.withdraw(""))
		want := testutil.Must(p.recognize(p.identityOf(p.b), peers.RecognizeOptions{Note: "Two\nlines."})).Peer
		self := p.trust().Self().Fingerprint()
		for name, text := range testutil.Snapshot(t, p.a.Store) {
			p.write(name, c[0]+strings.ReplaceAll(text, "\n", c[1]))
		}
		got := testutil.Must(p.peer())
		if got.Note != want.Note || !got.Key.Equal(want.Key) || p.trust().Self().Fingerprint() != self || len(p.former()) != 1 {
			t.Errorf("%q: got %+v", c, got)
		}
		testutil.Acquaint(t, p.a, p.b)
	}
}

func TestParseIdentityRefuses(t *testing.T) {
	document, statement := stranger("did:web:example.org", "Name", "a").Files()
	otherKey, _ := stranger("did:web:example.org", "Name", "b").Files()
	edit := func(data []byte, old, replacement string) []byte {
		return []byte(strings.Replace(string(data), old, replacement, 1))
	}
	for cause, files := range map[string][2][]byte{
		"did.json":               {nil, statement},
		"entity-statement.json":  {document, []byte("[]")},
		"another key signed":     {otherKey, statement},
		"content changed":        {document, edit(statement, `"Name"`, `"Other"`)},
		"as in the DID document": {edit(document, `"did:web:example.org"`, `"did:web:example.net"`), statement},
		"no such key":            {edit(document, "#key-1", "#key-2"), statement},
		"five strings":           {document, edit(statement, `"algorithm"`, `"more": "", "algorithm"`)},
		"limit":                  {document, append(statement, strings.Repeat(" ", limits.Record)...)},
	} {
		_, err := peers.ParseIdentity(files[0], files[1])
		wantIs(t, err, peers.ErrBadIdentity)
		wantCause(t, err, cause)
	}
	wantIs(t, errorOf(peers.ReadIdentity(t.Context(), store.NewMemory())), peers.ErrNoIdentity)
}

func TestInitRefuses(t *testing.T) {
	p := newPair(t)
	init := func(signer sign.Signer, profile peers.Profile) error {
		return p.refused(func() error { return errorOf(p.a.Registry.Init(t.Context(), signer, profile)) })
	}
	for _, profile := range []peers.Profile{
		{Name: "a"}, {DID: p.a.DID}, {DID: p.a.DID, Name: " "}, {DID: p.a.DID, Name: "\xff"}, {DID: p.a.DID, Name: "a", Mode: "busy"},
		{DID: p.a.DID, Name: strings.Repeat("a", limits.Name+1)}, {DID: p.a.DID, Name: "a", InboxURL: "http://example.org"},
	} {
		profile.Force = true
		wantIs(t, init(p.a.Signer, profile), peers.ErrBadIdentity)
	}
	profile := peers.Profile{DID: p.a.DID, Name: "a"}
	wantCause(t, init(nil, profile), "signer")
	wantIs(t, init(p.a.Signer, profile), peers.ErrInitialized)
	wantIs(t, init(p.b.Signer, profile), peers.ErrInitialized)
}

func TestOnlyTheSameKeyRestoresHalfAnIdentity(t *testing.T) {
	for _, lost := range []string{documentFile, statementFile} {
		p := newPair(t)
		signer, profile := testutil.Signer("a2"), peers.Profile{DID: p.a.DID, Name: "a", Force: true}
		want := testutil.Must(p.a.Registry.Init(t.Context(), signer, profile)).Key()
		p.a.Store, profile.Force = without(t, p.a.Store, lost), false
		p.a.Registry = peers.New(p.a.Store, peers.Options{})
		wantIs(t, p.refused(func() error { return errorOf(p.a.Registry.Init(t.Context(), p.b.Signer, profile)) }), peers.ErrInitialized)
		if got := testutil.Must(p.a.Registry.Init(t.Context(), signer, profile)).Key(); !got.Equal(want) {
			t.Errorf("without %s, the key became %s", lost, got)
		}
		testutil.Must(p.peer())
	}
}

func TestInitFinishesAnInterruptedInit(t *testing.T) {
	profile := peers.Profile{DID: did.MustParse("did:web:example.org"), Name: "a"}
	for writes := range 2 {
		s := store.NewMemory()
		wantIs(t, errorOf(peers.New(cutAfter(s, writes), peers.Options{}).Init(t.Context(), testutil.Signer("a"), profile)), errCut)
		registry := peers.New(s, peers.Options{})
		wantIs(t, errorOf(registry.Load(t.Context())), peers.ErrNoIdentity)
		testutil.Must(registry.Init(t.Context(), testutil.Signer("a"), profile))
		if got := testutil.Must(registry.Load(t.Context())).Self().Key().ID; got != "did:web:example.org#key-1" {
			t.Errorf("cut after %d writes, the key is %s", writes, got)
		}
	}
}

func TestForcedInitKeepsOurRecords(t *testing.T) {
	for writes, cut := 0, true; cut; writes++ {
		p := newPair(t)
		old, subject := p.read(documentFile), p.send(p.a, p.b)
		response := testutil.Must(p.b.Respond(t.Context(), p.b.Signer, p.b.Receive(t, subject), envelope.Response{Decision: envelope.Acknowledge}, false))
		profile := peers.Profile{DID: p.a.DID, Name: "a", Force: true}
		_, err := peers.New(cutAfter(p.a.Store, writes), peers.Options{}).Init(t.Context(), testutil.Signer("a2"), profile)
		cut = errors.Is(err, errCut)
		for i, key := range []string{"a2", "a3"} {
			self := testutil.Must(p.a.Registry.Init(t.Context(), testutil.Signer(key), profile))
			if want := p.a.DID.String() + []string{"#key-2", "#key-3"}[i]; self.Key().ID != want {
				t.Fatalf("cut after %d writes, the key is %s", writes, self.Key())
			}
			// This needs both the recognition and the subject that the first key signed.
			testutil.Check(t, p.verdict(response))
		}
		if keys := testutil.Must(p.trust().Keys(t.Context(), p.a.DID)); len(keys) != 3 {
			t.Errorf("our keys are %v", keys)
		}
		if !slices.Contains(slices.Collect(maps.Values(testutil.Snapshot(t, p.a.Store))), old) {
			t.Error("the first document is lost")
		}
		wantIs(t, p.trust().CheckSigner(p.a.Signer), peers.ErrWrongSigner)
		p.a.Signer = testutil.Signer("a3")
		wantIs(t, errorOf(p.b.Box.Verify(t.Context(), p.send(p.a, p.b).Envelope().InboxFile())), inbox.ErrBadSignature)
	}
}

func TestOurFormerKeysMustBeSigned(t *testing.T) {
	p := newPair(t)
	testutil.Must(p.a.Registry.Init(t.Context(), testutil.Signer("a2"), peers.Profile{DID: p.a.DID, Name: "a", Force: true}))
	testutil.Must(p.peer())
	rec := testutil.Collect(t, p.a.Store.List(t.Context(), "flyway/archive/keys", limits.Record))[0]
	p.write(rec.Name, string(rec.Data)+"added: true\n")
	wantIs(t, errorOf(p.peer()), peers.ErrBadRecognition)
}

func TestAdvertise(t *testing.T) {
	p := newPair(t)
	for _, url := range []string{"https://example.org/inbox", ""} {
		id := testutil.Must(p.b.Registry.Advertise(t.Context(), url))
		again := testutil.Must(p.recognize(id, peers.RecognizeOptions{})).Again
		if got := testutil.Must(p.peer()).InboxURL; got != url || !again {
			t.Errorf("got %q, want %q", got, url)
		}
	}
	wantIs(t, errorOf(p.b.Registry.Advertise(t.Context(), "ftp://example.org")), did.ErrInvalid)
}
