package scenarios_test

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"sync"
	"testing"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/keyfile"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/internal/testutil/pgtest"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/sign"
	"github.com/murmurations-ai/flyway-go/store"
	"github.com/murmurations-ai/flyway-go/store/postgres"
)

// keepsItsStates returns a check that nothing in the parties' summaries has changed.
func keepsItsStates(t *testing.T, parties ...*party) func() {
	var before []string
	for _, p := range parties {
		before = append(before, summarize(t, p.Murmuration))
	}
	return func() {
		t.Helper()
		for i, p := range parties {
			if after := summarize(t, p.Murmuration); after != before[i] {
				t.Fatalf("%s had\n%s\nand now has\n%s", p.DID(), before[i], after)
			}
		}
	}
}

func TestTwoRotationsWithSignalsInFlightChangeNothing(t *testing.T) {
	a, b, _, _ := four(t)
	a.agrees(charter("old", "Settled.", a, b), b)
	delivered(b.Tension(ctx, a.DID(), overrun, nil))
	a.answers(flyway.Dissolve)
	must(b.Propose(ctx, a.DID(), charter("x", "In flight.", a, b), nil))
	a.net.down[b.DID()] = true
	accept, retired := a.answers(flyway.Accept).Signal, a.clone()
	a.rotate(flyway.RotateOptions{}, false)
	tension := must(a.Tension(ctx, b.DID(), overrun, nil)).Signal
	unchanged := keepsItsStates(t, &a, &b)
	a.rotate(flyway.RotateOptions{}, false)
	if r := b.follows(a, false); len(r.Followed) != 2 || !b.follows(retired, false).Stale {
		t.Fatalf("got %+v, or took a stale copy", r)
	}
	unchanged()

	a.net.down[b.DID()] = false
	for _, s := range []*flyway.Signal{accept, tension} {
		_, _, err := b.Inbox().Receive(ctx, s.Envelope().InboxFile())
		testutil.Check(t, err)
	}
	b.wantStanding(sign.Vouched, accept, tension)
	b.answers(flyway.Acknowledge)
	for _, p := range []party{a, b} {
		testutil.Check(t, p.concluding("x")())
	}
	if !bytes.Equal(a.file("x"), b.file("x")) {
		t.Errorf("A has\n%s\nand B\n%s", a.file("x"), b.file("x"))
	}
	wantState(inbox.AgreementAgreed, "x", a, b)
	checksClean(a, b)

	_, err := a.Inbox().Tension(ctx, retired.Signer, b.DID(), overrun)
	wantError(t, err, peers.ErrWrongSigner)
	_, _, err = b.Inbox().Receive(ctx, must(retired.Inbox().Tension(ctx, retired.Signer, b.DID(), overrun)).Envelope().InboxFile())
	wantError(t, err, inbox.ErrBadSignature)
}

func TestAForcedChangeWithoutAHistoryLeavesThePastHeld(t *testing.T) {
	a, b, _, _ := four(t)
	a.agrees(charter("kept", "Settled.", a, b), b)
	a.agrees(charter("left", "Settled.", a, b), b)
	exit := delivered(a.Exit(ctx, b.DID(), flyway.Exit{TargetType: "agreement", Target: "left"}, nil))
	tension := delivered(a.Tension(ctx, b.DID(), overrun, nil))

	// The registry alone changes a key as the first release does.
	again := profile("p0")
	again.Force = true
	renewed := must(a.Peers().Init(ctx, testutil.Signer("renewed"), again))
	if _, err := b.Recognize(ctx, renewed, nil); err == nil || len(renewed.History()) != 1 {
		t.Fatalf("it was followed, or has the history %v", renewed.History())
	}
	b.follows(a, true)
	b.wantStanding(sign.Held, exit, tension)
	b.wantThread(tension.ID(), inbox.ThreadOpen, inbox.TurnNobody)
	wantState(inbox.AgreementAgreed, "kept", a, b)
	wantState(inbox.AgreementClosed, "left", a, b)
	checksClean(a, b)
}

var errCut = errors.New("cut off")

// A cutStore lets so many writes through, and no more.
type cutStore struct {
	store.Store
	writes int
}

func (s *cutStore) Create(ctx context.Context, name string, data []byte) error {
	if s.writes--; s.writes < 0 {
		return errCut
	}
	return s.Store.Create(ctx, name, data)
}

func (s *cutStore) Swap(ctx context.Context, name string, old, data []byte) error {
	if s.writes--; s.writes < 0 {
		return errCut
	}
	return s.Store.Swap(ctx, name, old, data)
}

// wantRecovered shows that the next call signs, with the key of that entry, and
// leaves plain identity files.
func wantRecovered(t *testing.T, a, b member, entry int) {
	t.Helper()
	a.Murmuration = must(flyway.Open(ctx, a.Options))
	delivered(a.Tension(ctx, b.DID(), overrun, b.direct()))
	files := testutil.Snapshot(t, a.Store)
	plain := must(peers.ParseIdentity([]byte(files[".well-known/did.json"]), []byte(files["flyway/entity-statement.json"])))
	if !plain.Key().Public.Equal(must(keyfile.Load(a.Dir)).Public()) {
		t.Errorf("the key file does not hold %s", plain.Key())
	}
	if r := must(b.Recognize(ctx, must(a.Identity(ctx)), nil)); len(r.Followed) != entry || must(b.Status(ctx)).Flagged > 0 {
		t.Errorf("got %+v, want %d entries and nothing flagged", r, entry)
	}
}

func withKeyFile(t *testing.T) (a, b member) {
	a, b = create(t, profile("a"), flyway.Options{Dir: t.TempDir(), Store: store.NewMemory()}), create(t, profile("b"), flyway.Options{})
	converse(t, a, b)
	return a, b
}

func TestARotationOfTheKeyFileSurvivesACutAtEachWrite(t *testing.T) {
	t.Parallel()
	staged := map[int]bool{} // by whether the change had committed
	for writes, cut := 0, true; cut; writes++ {
		a, b := withKeyFile(t)
		_, err := must(flyway.Open(ctx, flyway.Options{Dir: a.Dir, Store: &cutStore{a.Store, writes}})).Rotate(ctx, nil)
		if cut = err != nil; cut {
			wantError(t, err, errCut)
		}
		entry := len(must(a.KeyHistory(ctx, a.DID()))) - 1
		staged[entry] = staged[entry] || len(must(filepath.Glob(filepath.Join(a.Dir, "flyway/keys/next-*")))) > 0
		wantDryRunsToWriteNothing(t, a)
		wantRecovered(t, a, b, entry)
		must(a.Rotate(ctx, nil))
		wantRecovered(t, a, b, 1)
	}
	if !staged[0] || !staged[1] {
		t.Errorf("no cut left a staged key on one side of the commit: %v", staged)
	}
}

// wantDryRunsToWriteNothing matters most while a rotation is unfinished, since any real call finishes it.
func wantDryRunsToWriteNothing(t *testing.T, p member) {
	t.Helper()
	files := func() map[string]string {
		all := map[string]string{}
		testutil.Check(t, filepath.WalkDir(p.Dir, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				all[path] = string(must(os.ReadFile(path)))
			}
			return err
		}))
		return all
	}
	before := files()
	must(p.Vouch(ctx, &flyway.VouchOptions{DryRun: true}))
	must(p.Rotate(ctx, &flyway.RotateOptions{DryRun: true}))
	if warnings := must(p.Mend(ctx, &flyway.MendOptions{DryRun: true})).Warnings; len(warnings) > 0 {
		t.Errorf("a dry run of mend warns: %q", warnings)
	}
	if !maps.Equal(before, files()) {
		t.Error("a dry run changed a file")
	}
}

func TestACommittedKeyIsMovedIntoPlaceFromEachStep(t *testing.T) {
	next := testutil.Key("next")
	for name, step := range map[string]func(t *testing.T, dir string){
		"only staged": func(*testing.T, string) {},
		"the old key kept": func(t *testing.T, dir string) {
			testutil.Check(t, os.Link(filepath.Join(dir, keyfile.Name), filepath.Join(dir, keyfile.Name+".1")))
		},
		"the staged key not yet removed": func(t *testing.T, dir string) {
			must(keyfile.Promote(dir, testutil.Signer("next").Public()))
			testutil.Check(t, keyfile.Stage(dir, next))
		},
	} {
		t.Run(name, func(t *testing.T) {
			a, b := withKeyFile(t)
			old := must(keyfile.Load(a.Dir))
			testutil.Check(t, keyfile.Stage(a.Dir, next))
			must(a.Rotate(ctx, &flyway.RotateOptions{Next: testutil.Signer("next")}))
			step(t, a.Dir)
			wantRecovered(t, a, b, 1)
			if !old.Equal(must(keyfile.Read(filepath.Join(a.Dir, keyfile.Name+".1")))) {
				t.Error("the old key was not kept")
			}
		})
	}
}

func TestRotationAndRecoveryOnPostgreSQLWithSignersHeldElsewhere(t *testing.T) {
	var vault sync.Map
	deposit := func(name string) sign.Signer {
		signer := testutil.Signer(name)
		vault.Store(string(signer.Public()), signer)
		return signer
	}
	url := pgtest.URL(t)
	connect := func() store.Store { return must(postgres.Open(ctx, pgtest.Connect(t, url), "a")) }
	signerFor := func(_ context.Context, key sign.Key) (sign.Signer, error) {
		held, _ := vault.Load(string(key.Public))
		signer, _ := held.(sign.Signer)
		return signer, nil
	}
	a := create(t, profile("a"), flyway.Options{Store: connect(), Signer: deposit("first"), SignerFor: signerFor})
	replica := must(flyway.Open(ctx, flyway.Options{Store: connect(), SignerFor: signerFor}))
	b := party{member: create(t, profile("b"), flyway.Options{}), t: t}
	acquaint(t, a, b.member)
	send := func() *flyway.Signal { return delivered(replica.Tension(ctx, b.DID(), overrun, b.direct())) }
	recovery := party{member: a}.commitsRecovery(b)

	first := send()
	must(a.Rotate(ctx, &flyway.RotateOptions{Next: deposit("second")}))
	b.follows(party{member: a}, false)
	second, forged := send(), send()
	vault.Clear()
	_, err := replica.Tension(ctx, b.DID(), overrun, b.direct())
	wantError(t, err, flyway.ErrNoKey)
	must(a.Rotate(ctx, &flyway.RotateOptions{Next: deposit("third"), Recovery: recovery, Stolen: true, Disown: []string{forged.ID()}}))
	b.follows(party{member: a}, false)

	b.wantStanding(sign.Current, send())
	b.wantStanding(sign.Vouched, first, second)
	b.wantStanding(sign.Disowned, forged)
	checksClean(b, party{member: a, t: t})
}
