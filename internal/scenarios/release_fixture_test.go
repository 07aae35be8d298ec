package scenarios_test

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/custom"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/internal/testutil/pgtest"
	"github.com/murmurations-ai/flyway-go/sign"
	"github.com/murmurations-ai/flyway-go/store"
	"github.com/murmurations-ai/flyway-go/store/postgres"
)

// TestWriteFixture plays a history that leaves a record of every kind. With
// FLYWAY_FIXTURE set, it is kept under that name.
func TestWriteFixture(t *testing.T) {
	release := t.TempDir()
	if version := os.Getenv("FLYWAY_FIXTURE"); version != "" {
		release = testutil.Path("testdata/releases/" + version)
		testutil.Check(t, os.Mkdir(release, 0o777))
	}
	opts := flyway.Options{Now: new(testutil.Clock).Now}
	a, b, c := create(t, profile("a"), opts), create(t, profile("b"), opts), create(t, profile("c"), opts)
	acquaint(t, a, b, c)
	agree := func(id string, proposer, other member) {
		delivered(proposer.Propose(ctx, other.DID(), finalTerms(id, proposer, other), other.direct()))
		accept := delivered(other.Respond(ctx, other.next(t), flyway.Response{Decision: flyway.Accept, Concerns: []string{"Holidays."}}, proposer.direct()))
		must(a.Materialize(ctx, must(a.Inbox().Get(ctx, accept.From(), accept.To(), accept.ID()))))
	}
	delivered(a.Tension(ctx, b.DID(), overrun, b.direct()))
	delivered(b.Respond(ctx, b.next(t), flyway.Response{Decision: flyway.Dissolve, Reason: "Two\nlines, and ünïcode."}, a.direct()))
	agree("in-force", b, a)
	agree("closed", a, c)
	delivered(c.Exit(ctx, a.DID(), flyway.Exit{TargetType: "peer"}, a.direct()))
	delivered(a.Exit(ctx, c.DID(), flyway.Exit{TargetType: "project", Target: "website"}, c.direct()))
	must(a.Unrecognize(ctx, c.DID(), "They left."))
	playKeysAndRounds(t, &a, b, opts)
	drafted(a.Propose(ctx, b.DID(), finalTerms("drafted", a, b), nil))
	must(a.Tension(ctx, b.DID(), overrun, c.direct())) // not delivered
	delivered(b.Tension(ctx, a.DID(), overrun, a.direct()))

	testutil.Check(t, os.Mkdir(filepath.Join(release, "repository"), 0o777))
	must(store.Copy(ctx, testutil.OpenDir(t, filepath.Join(release, "repository")), a.Store))
	testutil.Check(t, os.WriteFile(filepath.Join(release, "summary.json"), []byte(summarize(t, a.Murmuration)), 0o644))
	testutil.Check(t, os.WriteFile(filepath.Join(release, "standings.json"), []byte(standings(t, a.Murmuration)), 0o644))
	testutil.Check(t, os.Mkdir(filepath.Join(release, "exports"), 0o777))
	for _, held := range must(a.Status(ctx)).Agreements {
		if held.ID != "forged" {
			file := filepath.Join(release, "exports", held.ID+".json")
			testutil.Check(t, os.WriteFile(file, must(a.Export(ctx, held.ID, nil)), 0o644))
		}
	}
	if os.Getenv("FLYWAY_FIXTURE") != "" {
		dump(t, a.Store, filepath.Join(release, "postgres.sql"))
	}
	wantUsable(t, release, a.Store)
	wantExportsVerify(t, release)
}

// playKeysAndRounds adds an amended agreement of three, a withdrawal, a peer's stolen
// key, and two changes of our own. The last names our people, and is to a signer with a limit.
func playKeysAndRounds(t *testing.T, a *member, b member, opts flyway.Options) {
	f := &federation{}
	opts.Transport = f
	a.Transport, b.Transport = f, f
	a.Murmuration, b.Murmuration = must(flyway.Open(ctx, a.Options)), must(flyway.Open(ctx, b.Options))
	us, them, d := party{*a, t, f}, party{b, t, f}, party{create(t, profile("d"), opts), t, f}
	f.parties = []party{us, them, d}
	must(d.CommitRecovery(ctx, testutil.Signer("d, recovery").Public(), nil))
	acquaint(t, *a, d.member)
	acquaint(t, b, d.member)
	us.agrees(charter("charter", "Three.", us, them, d), them, d)
	them.agrees(them.amending("charter", charter("charter-2", "Amended.", us, them, d)), us, d)
	must(us.Withdraw(ctx, delivered(us.Tension(ctx, d.DID(), overrun, &flyway.SendOptions{IdempotencyKey: "fixture"})).ID(), "", nil, nil))

	thief := d.clone()
	delivered(thief.Propose(ctx, us.DID(), charter("forged", "A thief's.", us, d), nil))
	must(us.Materialize(ctx, us.answers(flyway.Accept).Signal))
	must(d.Rotate(ctx, &flyway.RotateOptions{Next: testutil.Signer("d, second key"), Recovery: testutil.Signer("d, recovery"), Stolen: true}))
	must(us.Recognize(ctx, must(d.Identity(ctx)), nil))
	for _, item := range must(us.Agenda(ctx, nil)) {
		if item.Kind == inbox.AgendaKeyChange {
			testutil.Check(t, us.Dismiss(ctx, item.Key))
		}
	}

	playDeparture(t, us, them, party{create(t, profile("e"), opts), t, f})

	must(a.CommitRecovery(ctx, testutil.Signer("a, recovery").Public(), nil))
	between, last := testutil.Signer("a, key in between"), testutil.Limited(testutil.Signer("a, second key"), true)
	must(a.Rotate(ctx, &flyway.RotateOptions{Next: between}))
	a.Signer, a.Transport = nil, nil
	a.SignerFor = func(_ context.Context, key sign.Key) (sign.Signer, error) {
		if key.Public.Equal(between.Public()) {
			return between, nil
		}
		return last, nil
	}
	a.Murmuration = must(flyway.Open(ctx, a.Options))
	naming := &flyway.RotateOptions{Next: last, People: twoOfThree, Recovery: testutil.Signer("a, recovery")}
	party{*a, t, f}.approves(drafted(a.Rotate(ctx, naming)), ann, bo)
	must(a.Peers().Advertise(ctx, "https://a.example.org/flyway/inbox"))
}

// playDeparture adds a peer that has a rule of people, and that leaves terms with custom fields. The rest
// pass its exit on, and go on without it. Then one of them asks us for what it has lost.
func playDeparture(t *testing.T, us, them, e party) {
	acquaint(t, us.member, e.member)
	acquaint(t, them.member, e.member)
	e.net.parties = append(e.net.parties, e)
	e = e.ruled(us, them)
	pact := charter("pact", "With people.", us, them, e)
	pact.Custom = must(custom.New(map[string]int{"budget": 7}))
	must(us.ProposeToAll(ctx, to(them, e), pact, nil))
	them.answers(flyway.Accept)
	e.acceptsWith(ann, cy)
	must(us.Sync(ctx))
	e.approves(drafted(e.Leave(ctx, nil, leaving("pact"), nil)), ann, bo)
	must(us.Sync(ctx))
	rest := charter("rest", "Without one.", us, them)
	rest.Agreement = must(us.Amendment(ctx, "pact", e.DID()))
	us.agrees(rest, them)
	must(them.ReconcileWith(ctx, us.DID(), &flyway.ReconcileOptions{Fetch: true, Ask: true}))
	must(us.Sync(ctx))
}

func dump(t *testing.T, records store.Store, file string) {
	t.Helper()
	url := pgtest.URL(t)
	must(store.Copy(ctx, must(postgres.Open(ctx, pgtest.Connect(t, url), "fixture")), records))
	sql := must(exec.CommandContext(ctx, "pg_dump", "--inserts", "--no-owner", "--no-privileges", url).Output())
	// Without psql's own commands, any driver can restore it.
	testutil.Check(t, os.WriteFile(file, regexp.MustCompile(`(?m)^\\.*\n`).ReplaceAll(sql, nil), 0o644))
}
