package peers_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/codec"
	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/sign"
	"github.com/murmurations-ai/flyway-go/store"
)

func TestTheSameKeyKeepsItsDate(t *testing.T) {
	p := newPair(t)
	first, signal := testutil.Must(p.peer()).RecognizedAt, p.send(p.b, p.a)
	for _, opts := range []peers.RecognizeOptions{{Note: "Met twice."}, {}, {Since: p.clock.Now()}} {
		got := testutil.Must(p.recognize(p.identityOf(p.b), opts))
		if !got.Again || got.KeyChange != nil || !got.RecognizedAt.Equal(first) || got.Note != "Met twice." || len(p.trust().Listed()) != 1 {
			t.Fatalf("got %+v", got)
		}
		testutil.Check(t, p.verdict(signal))
		if opts.Note == "" {
			testutil.Must(p.withdraw(""))
			wantIs(t, p.verdict(signal), inbox.ErrUnrecognizedSender)
		}
	}
}

func TestAnotherKeyNeedsForce(t *testing.T) {
	for _, withdrawn := range []bool{false, true} {
		p := newPair(t)
		old, exit := testutil.Must(p.peer()), p.a.Receive(t, p.exit())
		signal := p.a.Receive(t, p.send(p.b, p.a))
		p.write(inbox.Path(p.b.DID, "junk"), "{")
		if withdrawn {
			testutil.Must(p.withdraw(""))
		}
		next := stranger(p.b.DID.String(), "b", "b2")
		change, ok := errors.AsType[*peers.KeyChange](p.refusedRecognition(next, peers.RecognizeOptions{}))
		if !ok || change.Signals != 2 || !change.Old.Equal(old.Key) || !change.New.Equal(next.Key()) {
			t.Fatalf("got %+v", change)
		}
		got := testutil.Must(p.recognize(next, peers.RecognizeOptions{Force: true}))
		if got.Again || got.KeyChange.Signals != 2 || !got.RecognizedAt.Equal(old.RecognizedAt) {
			t.Errorf("got %+v", got)
		}
		wantIs(t, p.verdict(signal), inbox.ErrBadSignature)
		former, backdated := p.former(), p.exit()
		// The withdrawal has one archive, and the change of key another.
		if len(former) != map[bool]int{false: 1, true: 2}[withdrawn] {
			t.Errorf("the archives are %+v", former)
		}
		p.stands(p.a, exit, "b", sign.Held)
		p.stands(p.a, backdated, "b", sign.Stray)
		// The first release goes by the archive's list of exits.
		first := testutil.Collect(t, p.a.Store.List(t.Context(), "flyway/archive/peers", 1<<20))[0]
		exits := record.Read(testutil.Must(codec.ParseYAML(first.Data, 1<<20)), nil).Key("exits").Items()
		if len(exits) != 1 || exits[0].Text() != exit.Envelope().Digest() {
			t.Errorf("the archive is\n%s", first.Data)
		}
		if keys := testutil.Must(p.trust().Keys(t.Context(), p.b.DID)); !slices.EqualFunc(keys, []sign.Key{old.Key, next.Key()}, sign.Key.Equal) {
			t.Errorf("the keys are %v", keys)
		}
	}
}

func TestSinceCoversAnEarlierSignal(t *testing.T) {
	p := newPair(t)
	c := testutil.NewParty(t, "c", p.clock)
	c.Recognize(t, p.a)
	early := p.send(c, p.a)
	p.a.Recognize(t, c)
	wantIs(t, p.verdict(early), inbox.ErrBeforeRecognition)
	testutil.Must(p.recognize(p.identityOf(c), peers.RecognizeOptions{Since: early.SentAt()}))
	testutil.Check(t, p.verdict(early))
}

func TestRecognizeRefuses(t *testing.T) {
	p := newPair(t)
	c, force := stranger("did:web:example.org", "c", "c"), peers.RecognizeOptions{Force: true}
	wantIs(t, p.refusedRecognition(nil, force), peers.ErrBadIdentity)
	wantIs(t, p.refusedRecognition(&peers.Identity{}, force), peers.ErrBadIdentity)
	for _, fingerprint := range []string{" ", c.Fingerprint()[:20], strings.ToLower(c.Fingerprint()), p.identityOf(p.b).Fingerprint()} {
		wantIs(t, p.refusedRecognition(c, peers.RecognizeOptions{Fingerprint: fingerprint, Force: true}), peers.ErrFingerprint)
	}
	wantCause(t, p.refusedRecognition(p.identityOf(p.a), force), "our own")
	for _, id := range []string{"did:web:github.com:test:A", "did:web:github.com:Test:b"} {
		wantCause(t, p.refusedRecognition(stranger(id, "x", "x"), force), "letter case")
	}
	for cause, opts := range map[string]peers.RecognizeOptions{
		"future": {Since: p.clock.Now().Add(time.Hour)}, "year 0": {Since: time.Time{}.AddDate(-5, 0, 0)},
		"UTF-8": {Note: "\xff"}, "limit": {Note: strings.Repeat("x", 1<<20)},
	} {
		wantCause(t, p.refusedRecognition(c, opts), cause)
	}
	wantCause(t, p.refused(func() error { return errorOf(p.a.Registry.Unrecognize(t.Context(), p.a.Signer, nil, p.b.DID, "")) }), "auditor")
	wantIs(t, p.refused(func() error { return errorOf(p.a.Registry.Unrecognize(t.Context(), p.a.Signer, p.a.Box, c.DID(), "")) }), peers.ErrUnrecognized)
	testutil.Must(p.recognize(c, peers.RecognizeOptions{Fingerprint: c.Fingerprint() + "\n"}))
	for _, p.a.Signer = range []sign.Signer{nil, p.b.Signer} {
		wantIs(t, p.refusedRecognition(c, force), peers.ErrWrongSigner)
		wantIs(t, p.refused(func() error { return errorOf(p.withdraw("")) }), peers.ErrWrongSigner)
	}
}

func TestNoArchiveOrWithdrawalIsLost(t *testing.T) {
	p := newPair(t)
	var texts []string
	for i := range 3 {
		texts = append(texts, p.read(testutil.Must(p.withdraw(fmt.Sprint("Reason ", i))).Path))
		testutil.Must(p.recognize(stranger(p.b.DID.String(), "b", fmt.Sprint("b", i)), peers.RecognizeOptions{Force: true}))
	}
	all := fmt.Sprint(testutil.Snapshot(t, p.a.Store))
	for i, key := range []string{"b", "b0", "b1"} {
		// Each key has the archive of its withdrawal, and then that of the change.
		if !p.former()[2*i].Key.Public.Equal(testutil.Signer(key).Public()) || !strings.Contains(all, texts[i]) {
			t.Errorf("the recognition or withdrawal of %s is lost", key)
		}
	}
}

func TestOnlyOurOwnArchiveCounts(t *testing.T) {
	p := newPair(t)
	testutil.Must(p.withdraw(""))
	p.a.Recognize(t, p.b)
	name := testutil.Collect(t, p.a.Store.List(t.Context(), "flyway/archive/peers", 1<<20))[0].Name
	text := p.read(name)
	p.write(strings.Replace(name, "/b/", "/c/", 1), text)
	if got := testutil.Must(p.trust().Former(t.Context(), testutil.NewParty(t, "c", p.clock).DID)); got != nil {
		t.Errorf("a copy counts for another peer: %+v", got)
	}
	p.write(name, text+"added: true\n")
	if got := p.former(); got != nil {
		t.Errorf("an edited archive counts: %+v", got)
	}
}

// The TypeScript implementation writes no archive.
func TestAWithdrawalWithoutAnArchive(t *testing.T) {
	p := newPair(t)
	first, before := testutil.Must(p.peer()).RecognizedAt, p.a.Receive(t, p.exit())
	testutil.Must(p.withdraw(""))
	after := p.exit()
	testutil.Must(testutil.Drop(t.Context(), p.a.Store, after.Envelope().InboxFile()))
	p.a = testutil.Over(t, without(t, p.a.Store, "flyway/archive"), "a", p.clock)
	next := stranger(p.b.DID.String(), "b", "b2")
	wantCause(t, p.refusedRecognition(next, peers.RecognizeOptions{}), "changed its key")
	for _, stage := range []string{"withdrawn", "replaced"} {
		if f := p.former()[0]; !f.RecognizedAt.Equal(first) {
			t.Errorf("%s: got %+v", stage, f)
		}
		// Only the exit from before the withdrawal counts.
		for exit, want := range map[*inbox.Signal]sign.Standing{before: sign.Held, after: sign.Stray} {
			signed := signedBy(exit, "b")
			signed.SentAt = exit.SentAt()
			if got := testutil.Must(p.trust().Standing(t.Context(), p.b.DID, signed)); got != want {
				t.Errorf("%s: the exit of %v is %s, want %s", stage, exit.SentAt(), got, want)
			}
		}
		testutil.Must(p.recognize(next, peers.RecognizeOptions{Force: true}))
	}
}

func TestInterruptedChangesAreFinished(t *testing.T) {
	next := stranger("did:web:github.com:test:b", "b", "b2")
	for want, change := range map[inbox.Code]func(*pair) error{
		inbox.ErrUnrecognizedSender: func(p *pair) error { return errorOf(p.withdraw("")) },
		inbox.ErrBadSignature:       func(p *pair) error { return errorOf(p.recognize(next, peers.RecognizeOptions{Force: true})) },
	} {
		for writes, cut := 0, true; cut; writes++ {
			p := newPair(t)
			exit, whole := p.a.Receive(t, p.exit()), p.a
			p.a = testutil.Over(t, cutAfter(whole.Store, writes), "a", p.clock)
			cut, p.a = errors.Is(change(p), errCut), whole
			if cut {
				if peer, _ := p.peer(); peer.Key.Equal(next.Key()) && len(p.former()) == 0 {
					t.Errorf("cut after %d writes, the new key is trusted and the old one has no archive", writes)
				}
				testutil.Check(t, change(p))
			}
			wantIs(t, p.verdict(exit), want)
			if testutil.Must(p.trust().Standing(t.Context(), p.b.DID, signedBy(exit, "b"))) != sign.Held {
				t.Errorf("cut after %d writes, the exit is lost", writes)
			}
		}
	}
}

func TestRacingRecognitionsAllLand(t *testing.T) {
	t.Parallel()
	const racers = 8
	p, dir := newPair(t), t.TempDir()
	testutil.Must(store.Copy(t.Context(), testutil.OpenDir(t, dir), p.a.Store))
	var wg sync.WaitGroup
	for i := range racers {
		p.a = testutil.Over(t, testutil.OpenDir(t, dir), "a", p.clock)
		racer := *p
		wg.Go(func() {
			if _, err := racer.recognize(stranger(fmt.Sprint("did:web:example.org:", i), "x", "x"), peers.RecognizeOptions{}); err != nil {
				t.Error(err)
			}
		})
	}
	testutil.Must(p.withdraw(""))
	wg.Wait()
	trust := p.trust()
	for _, id := range trust.Listed() {
		testutil.Must(trust.Peer(t.Context(), id))
	}
	if len(trust.Listed()) != racers || trust.Lists(p.b.DID) {
		t.Errorf("listed: %v", trust.Listed())
	}
}

func TestTheLoserOfARaceLeavesTheWinnersKey(t *testing.T) {
	winner, loser := stranger("did:web:example.org", "x", "x"), stranger("did:web:example.org", "y", "y")
	for turn := 1; turn <= 3; turn++ {
		p := newPair(t)
		slow, writes := *p, 0
		slow.a = testutil.Over(t, hooked{p.a.Store, func(string) error {
			if writes++; writes == turn {
				testutil.Must(p.recognize(winner, peers.RecognizeOptions{}))
			}
			return nil
		}}, "a", p.clock)
		wantCause(t, errorOf(slow.recognize(loser, peers.RecognizeOptions{})), "changed its key")
		testutil.Must(p.trust().Peer(t.Context(), winner.DID()))
	}

	// The winner has cached its files, but not yet signed, when the loser starts.
	p := newPair(t)
	before := p.read(peersFile)
	testutil.Must(p.recognize(winner, peers.RecognizeOptions{}))
	entry := p.read(peersFile)
	p.write(peersFile, before)
	slow := *p
	slow.a = testutil.Over(t, hooked{p.a.Store, func(name string) error {
		if name == peersFile {
			p.write(peersFile, entry)
		}
		return nil
	}}, "a", p.clock)
	wantCause(t, errorOf(slow.recognize(loser, peers.RecognizeOptions{})), "changed its key")
	testutil.Must(p.trust().Peer(t.Context(), winner.DID()))
}

func TestForgedEntriesDoNotCount(t *testing.T) {
	const cached = "flyway/peers/github.com/test/b/did.json"
	signedBy := func(p *pair, name, key string, opts peers.RecognizeOptions) string {
		s := store.NewMemory()
		testutil.Must(peers.New(s, peers.Options{}).Init(p.Context(), testutil.Signer(key), peers.Profile{DID: testutil.NewParty(p, name, p.clock).DID, Name: name}))
		forger := pair{p.T, p.clock, testutil.Over(p, s, key, p.clock), p.b}
		testutil.Must(forger.recognize(p.identityOf(p.b), opts))
		return forger.read(peersFile)
	}
	for name, forge := range map[string]func(*pair){
		"backdated":          func(p *pair) { p.write(peersFile, strings.ReplaceAll(p.read(peersFile), "2026-", "2020-")) },
		"unsigned":           func(p *pair) { p.write(peersFile, strings.ReplaceAll(p.read(peersFile), "signature", "autograph")) },
		"someone else's":     func(p *pair) { p.write(peersFile, signedBy(p, "c", "c", peers.RecognizeOptions{})) },
		"under our key's id": func(p *pair) { p.write(peersFile, signedBy(p, "a", "c", peers.RecognizeOptions{})) },
		"listed twice": func(p *pair) {
			_, entry, _ := strings.Cut(signedBy(p, "a", "a", peers.RecognizeOptions{Note: "Again."}), "\npeers:\n")
			p.write(peersFile, p.read(peersFile)+entry)
		},
		"signed without a date": func(p *pair) {
			file := record.Read(testutil.Must(codec.ParseYAML([]byte(p.read(peersFile)), 1<<20)), nil)
			entry := file.Key("peers").Items()[0].Object().Without("signature").Without("recognizedAt")
			block := testutil.Must(sign.Sign(p.Context(), p.a.Signer, p.trust().Self().Key().ID, sign.Recognition, jsonv.Marshal(entry)))
			p.write(peersFile, string(codec.YAML(file.Object().With("peers", []any{entry.With("signature", record.Block(block).Object())}))))
		},
		"cache lost":    func(p *pair) { p.a = testutil.Over(p, without(p.T, p.a.Store, cached), "a", p.clock) },
		"cache damaged": func(p *pair) { p.write(cached, "{") },
		"cached key id": func(p *pair) { p.write(cached, strings.ReplaceAll(p.read(cached), "#key-1", "#key-2")) },
		"cached DID":    func(p *pair) { p.write(cached, strings.Replace(p.read(cached), `test:b"`, `test:z"`, 1)) },
		"cached key": func(p *pair) {
			document, _ := stranger(p.b.DID.String(), "b", "b2").Files()
			p.write(cached, string(document))
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPair(t)
			testutil.Must(p.peer())
			forge(p)
			wantIs(t, errorOf(p.peer()), peers.ErrBadRecognition)
			wantIs(t, errorOf(p.trust().Find(t.Context(), "b")), peers.ErrBadRecognition)
			wantIs(t, errorOf(p.trust().Keys(t.Context(), p.b.DID)), peers.ErrBadRecognition)
			damagedEntry := !strings.HasPrefix(name, "cache")
			if damagedEntry {
				wantIs(t, p.refusedRecognition(p.identityOf(p.b), peers.RecognizeOptions{}), peers.ErrBadRecognition)
			}
			was := p.read(peersFile)
			testutil.Must(p.recognize(p.identityOf(p.b), peers.RecognizeOptions{Force: damagedEntry}))
			if testutil.Must(p.peer()).RecognizedAt.Year() != 2026 || !strings.Contains(fmt.Sprint(testutil.Snapshot(t, p.a.Store)), was) {
				t.Error("the repair kept a forged date, or lost the old file")
			}
		})
	}
}

func TestEntriesFollowOurIdentity(t *testing.T) {
	p := newPair(t)
	testutil.Must(p.peer())
	document, statement := stranger(p.a.DID.String(), "a", "a2").Files()
	p.write(documentFile, string(document))
	p.write(statementFile, string(statement))
	wantIs(t, errorOf(p.peer()), peers.ErrBadRecognition)
}

func TestAnUnreadableListIsNotAnEmptyOne(t *testing.T) {
	for text, cause := range map[string]string{"": "empty", "a: 1\na: 2\n": "duplicate key"} {
		p := &pair{T: t, a: testutil.NewParty(t, "a", &testutil.Clock{})}
		p.trust()
		p.write(peersFile, text)
		wantCause(t, errorOf(p.a.Registry.Load(t.Context())), cause)
		p.write(peersFile, "schema: flyway-peers-v0\npeers:\n")
		if got := p.trust().Listed(); len(got) != 0 {
			t.Errorf("listed: %v", got)
		}
	}
}

func TestFind(t *testing.T) {
	p := newPair(t)
	for i, name := range []string{"Upland Growers", "Twin", "TWIN", p.b.DID.String(), "did:web:example.net"} {
		testutil.Must(p.recognize(stranger(fmt.Sprint("did:web:example.org:", i), name, "x"), peers.RecognizeOptions{}))
	}
	trust := p.trust()
	for query, want := range map[string]string{"upland growers": "did:web:example.org:0", p.b.DID.String(): p.b.DID.String()} {
		if got := testutil.Must(trust.Find(t.Context(), query)); got.DID.String() != want {
			t.Errorf("%s found %s", query, got.DID)
		}
	}
	for _, query := range []string{"", "Upland", "did:web:example.net"} {
		wantIs(t, errorOf(trust.Find(t.Context(), query)), peers.ErrUnrecognized)
	}
	wantCause(t, errorOf(trust.Find(t.Context(), "twin")), "did:web:example.org:1 or did:web:example.org:2")
}
