package peers_test

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/dryrun"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/sign"
	"github.com/murmurations-ai/flyway-go/store"
)

func (p *pair) rotate(party *testutil.Party, next string, opts peers.RotateOptions) *peers.Rotation {
	p.Helper()
	opts.Next = testutil.Signer(next)
	r, err := party.Registry.Rotate(p.Context(), party.Signer, party.Box, opts)
	testutil.Check(p, err)
	party.Signer = opts.Next
	return r
}

func (p *pair) clone(party *testutil.Party) *testutil.Party {
	c := testutil.Over(p, without(p.T, party.Store, "\x00"), "unused", p.clock)
	c.Signer = party.Signer
	return c
}

func (p *pair) over(party *testutil.Party, s store.Store) *testutil.Party {
	c := testutil.Over(p, s, "unused", p.clock)
	c.Signer = party.Signer
	return c
}

func (p *pair) follow(party *testutil.Party) *peers.Recognition {
	p.Helper()
	r, err := p.recognize(p.identityOf(party), peers.RecognizeOptions{})
	testutil.Check(p, err)
	return r
}

func (p *pair) commitRecovery() sign.Signer {
	recovery := testutil.Signer("recovery")
	testutil.Must(p.b.Registry.CommitRecovery(p.Context(), p.b.Signer, p.b.Box, recovery.Public(), nil))
	p.follow(p.b)
	return recovery
}

// stands checks what a signal, signed by the key of that name, is worth to a judge.
func (p *pair) stands(judge *testutil.Party, s *inbox.Signal, key string, want sign.Standing) {
	p.Helper()
	trust := testutil.Must(judge.Registry.Load(p.Context()))
	signed := peers.Signed{Key: sign.Key{ID: s.Envelope().KeyID(), Public: testutil.Signer(key).Public()}, Digest: s.Envelope().Digest(), Kind: string(s.Kind())}
	if got := testutil.Must(trust.Standing(p.Context(), s.From(), signed)); got != want {
		p.Errorf("the signal by %s is %s, want %s", key, got, want)
	}
}

func TestTwoRotationsAreFollowedAndAStaleCopyIsNot(t *testing.T) {
	p := newPair(t)
	since, stale := testutil.Must(p.peer()).RecognizedAt, p.clone(p.b)
	first, unlisted := p.send(p.b, p.a), p.a.Receive(t, p.send(stale, p.a))
	p.rotate(p.b, "b2", peers.RotateOptions{})
	second, middle := p.send(p.b, p.a), p.clone(p.b)
	p.rotate(p.b, "b3", peers.RotateOptions{})
	if r := p.follow(p.b); len(r.Followed) != 2 || r.KeyChange != nil || !r.RecognizedAt.Equal(since) || r.KeyChangedBy != peers.Followed {
		t.Fatalf("got %+v", r)
	}
	for _, old := range []*testutil.Party{stale, middle} {
		if r := p.follow(old); !r.Stale || !r.Key.Public.Equal(p.b.Signer.Public()) {
			t.Errorf("a stale copy gave %+v", r)
		}
	}
	p.a.Receive(t, first)
	p.stands(p.a, second, "b2", sign.Vouched)
	p.stands(p.b, first, "b", sign.Vouched)
	p.stands(p.a, unlisted, "b", sign.Held)
	late := p.send(stale, p.a)
	p.stands(p.a, late, "b", sign.Stray)
	wantIs(t, p.verdict(late), inbox.ErrBadSignature)

	// The colleague's signal is merged, and vouched for by hand.
	name := "flyway/outbox/" + p.a.DID.Path() + "/" + late.ID() + ".yaml"
	testutil.Check(t, p.b.Store.Create(t.Context(), name, testutil.Must(stale.Store.Get(t.Context(), name, 1<<20))))
	p.stands(p.b, late, "b", sign.Stray)
	if v := testutil.Must(p.b.Registry.Vouch(t.Context(), p.b.Signer, p.b.Box, peers.VouchOptions{})); len(v.Vouched) != 1 {
		t.Fatalf("got %+v", v)
	}
	p.follow(p.b)
	testutil.Check(t, p.verdict(late))
}

func TestTheRecoveryKeyOverrulesAThief(t *testing.T) {
	for _, pulled := range []bool{false, true} {
		p := newPair(t)
		recovery, honest := p.commitRecovery(), p.a.Receive(t, p.send(p.b, p.a))
		thief := p.clone(p.b)
		forged := p.a.Receive(t, p.send(thief, p.a))
		wantIs(t, errorOf(thief.Registry.CommitRecovery(t.Context(), thief.Signer, thief.Box, testutil.Signer("x").Public(), nil)), peers.ErrRecoveryKey)
		p.rotate(thief, "t2", peers.RotateOptions{})
		p.rotate(thief, "t3", peers.RotateOptions{})
		p.follow(thief)
		later := p.a.Receive(t, p.send(thief, p.a))
		opts := peers.RotateOptions{Recovery: recovery, Stolen: true}
		if pulled {
			p.b, opts.Disown = p.clone(thief), []string{forged.ID(), later.ID()}
		}
		p.b.Signer = nil
		p.rotate(p.b, "b2", opts)
		if r := p.follow(p.b); r.KeyChangedBy != peers.FollowedTheft {
			t.Errorf("got %+v", r)
		}
		p.stands(p.a, honest, "b", sign.Vouched)
		p.stands(p.a, forged, "b", sign.Disowned)
		p.stands(p.a, later, "t3", sign.Disowned)
		if pulled {
			p.stands(p.b, forged, "b", sign.Disowned)
		}
		p.rotate(thief, "t4", peers.RotateOptions{})
		change, ok := errors.AsType[*peers.KeyChange](p.refusedRecognition(p.identityOf(thief), peers.RecognizeOptions{}))
		if !ok || len(change.Ours) == 0 || len(change.Theirs) == 0 {
			t.Errorf("the thief's return gave %+v", change)
		}
		testutil.Must(p.withdraw(""))
		p.stands(p.a, honest, "b", sign.Held)
		p.stands(p.a, forged, "b", sign.Disowned)
	}
}

func TestALostKeyNeedsForceAndNeverGetsItUnattended(t *testing.T) {
	p := newPair(t)
	signal := p.send(p.b, p.a)
	p.b.Signer = nil
	p.rotate(p.b, "b2", peers.RotateOptions{Lost: true})
	wantCause(t, p.refusedRecognition(p.identityOf(p.b), peers.RecognizeOptions{FollowOnly: true, Force: true}), "endorsed entry 1")
	testutil.Must(p.recognize(p.identityOf(p.b), peers.RecognizeOptions{Force: true}))
	p.stands(p.a, signal, "b", sign.Vouched)
	p.b.Signer = testutil.Signer("another")
	wantIs(t, errorOf(p.b.Registry.Rotate(t.Context(), p.b.Signer, p.b.Box, peers.RotateOptions{Next: testutil.Signer("b3"), Lost: true})), peers.ErrWrongSigner)
}

func TestADamagedHistoryNamesTheEntry(t *testing.T) {
	p := newPair(t)
	p.send(p.a, p.b)
	p.rotate(p.a, "a2", peers.RotateOptions{})
	p.rotate(p.a, "a3", peers.RotateOptions{})
	const name = "flyway/key-history.json"
	text := p.read(name)
	for old, cause := range map[string]string{`"sequence": 2`: "entry 2", `"reason": "rotation"`: "entry 1", `"endorsement"`: "entry 1", `"previous"`: "entry 2"} {
		p.write(name, strings.Replace(text, old, `"x`+old[1:], 1))
		wantCause(t, errorOf(peers.ReadIdentity(t.Context(), p.a.Store)), cause)
	}
	p.write(name, text)
	for file, text := range testutil.Snapshot(t, p.a.Store) {
		p.write(file, "\ufeff"+strings.ReplaceAll(text, "\n", "\r\n"))
	}
	p.b.Recognize(t, p.a)
}

func TestARotationSurvivesACutAtEachWrite(t *testing.T) {
	for writes, cut := 0, true; cut; writes++ {
		p := newPair(t)
		signal, next := p.send(p.b, p.a), testutil.Signer("b2")
		b := p.over(p.b, cutAfter(p.b.Store, writes))
		_, err := b.Registry.Rotate(t.Context(), b.Signer, b.Box, peers.RotateOptions{Next: next})
		trust := testutil.Must(p.b.Registry.Load(t.Context()))
		testutil.Must(trust.Peer(t.Context(), p.a.DID))
		p.follow(p.b)
		if cut = errors.Is(err, errCut); cut {
			p.rotate(p.b, "b2", peers.RotateOptions{})
		}
		files := testutil.Snapshot(t, p.b.Store)
		if id := testutil.Must(peers.ParseIdentity([]byte(files[documentFile]), []byte(files[statementFile]))); !id.Key().Public.Equal(next.Public()) || strings.Contains(files[peersFile], "b#key-1") {
			t.Errorf("cut after %d writes, the change was not finished", writes)
		}
		p.follow(p.b)
		p.stands(p.a, signal, "b", sign.Vouched)
	}
}

func TestOfRacingRotationsOneWins(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	signal := p.send(p.b, p.a)
	var wins atomic.Int32
	var wg sync.WaitGroup
	for i := range 20 {
		b := p.over(p.b, p.b.Store)
		wg.Go(func() {
			_, err := b.Registry.Rotate(t.Context(), b.Signer, b.Box, peers.RotateOptions{Next: testutil.Signer(fmt.Sprint("racer", i))})
			if err == nil {
				wins.Add(1)
			} else if !errors.Is(err, peers.ErrRotated) && !errors.Is(err, peers.ErrWrongSigner) {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	if r := p.follow(p.b); wins.Load() != 1 || len(r.Followed) != 1 {
		t.Errorf("%d won, and a peer followed %d entries", wins.Load(), len(r.Followed))
	}
	p.stands(p.a, signal, "b", sign.Vouched)
}

func TestWhatIsWrittenJustBeforeACommitIsNotMissed(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	var signal *inbox.Signal
	slow := p.over(p.b, hooked{p.b.Store, func(name string) error {
		if name == "flyway/key-history.json" && signal == nil {
			signal = p.send(p.b, p.a)
		}
		return nil
	}})
	p.rotate(slow, "b2", peers.RotateOptions{})
	p.follow(slow)
	p.stands(p.a, signal, "b", sign.Vouched)

	p.b.Signer, signal = slow.Signer, nil
	exit, whole := p.exit(), p.a
	p.a = p.over(whole, hooked{whole.Store, func(name string) error {
		if name == peersFile && signal == nil {
			signal = whole.Receive(t, exit)
		}
		return nil
	}})
	testutil.Must(p.withdraw(""))
	p.stands(p.a, exit, "b2", sign.Held)
}

func TestAWithdrawalOutlivesAMerge(t *testing.T) {
	p := newPair(t)
	theirs := p.read(peersFile)
	testutil.Must(p.withdraw(""))
	p.write(peersFile, theirs)
	wantIs(t, errorOf(p.peer()), peers.ErrWithdrawn)
	wantIs(t, p.refusedRecognition(p.identityOf(p.b), peers.RecognizeOptions{FollowOnly: true}), peers.ErrWithdrawn)
	older := &pair{t, p.clock, p.over(p.a, without(t, p.a.Store, "flyway/archive/withdrawals")), p.b}
	testutil.Must(older.peer())
	for _, p := range []*pair{p, older} {
		before := testutil.Must(p.trust().Doubts(t.Context()))
		p.follow(p.b)
		testutil.Must(p.peer())
		if after := testutil.Must(p.trust().Doubts(t.Context())); len(before) != 1 || len(after) != 0 {
			t.Errorf("the doubts were %v, and are %v", before, after)
		}
	}
}

func TestMendJoinsWhatGitCouldNot(t *testing.T) {
	git := testutil.Program(t, "git")
	for _, style := range []string{"-q", "--diff3", "--union"} {
		for _, same := range []bool{false, true} {
			p := newPair(t)
			other := &pair{t, p.clock, p.clone(p.a), p.b}
			files := map[string]string{"base": p.read(peersFile)}
			c, d := stranger("did:web:c.example", "c", "c"), stranger("did:web:d.example", "d", "d")
			if same {
				d = c
			}
			first := testutil.Must(other.recognize(d, peers.RecognizeOptions{Note: "Two\nlines."}))
			testutil.Must(p.recognize(c, peers.RecognizeOptions{}))
			files["ours"], files["theirs"] = p.read(peersFile), other.read(peersFile)
			merge := exec.CommandContext(t.Context(), git, "merge-file", "-p", style, "ours", "base", "theirs")
			merge.Dir = t.TempDir()
			for name, text := range files {
				testutil.Check(t, os.WriteFile(filepath.Join(merge.Dir, name), []byte(text), 0o600))
			}
			merged, _ := merge.Output() // its status counts the conflicts
			p.write(peersFile, string(merged))
			p.write(documentFile, "")
			before := testutil.Snapshot(t, p.a.Store)
			dry := peers.New(dryrun.Over(p.a.Store), peers.Options{})
			if len(testutil.Must(dry.Mend(t.Context(), p.a.Signer))) < 2 || !maps.Equal(before, testutil.Snapshot(t, p.a.Store)) {
				t.Errorf("%s: the dry run found too little, or wrote", style)
			}
			testutil.Must(p.a.Registry.Mend(t.Context(), p.a.Signer))
			testutil.Must(p.peer())
			testutil.Must(p.trust().Peer(t.Context(), c.DID()))
			if got := testutil.Must(p.trust().Peer(t.Context(), d.DID())); !got.RecognizedAt.Equal(first.RecognizedAt) {
				t.Errorf("%s: got %+v", style, got)
			}
			if left := testutil.Must(p.a.Registry.Mend(t.Context(), nil)); len(left) != 0 {
				t.Errorf("%s: left %v", style, left)
			}
		}
	}
}
