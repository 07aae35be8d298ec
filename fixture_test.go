package flyway_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/internal/testutil/pgtest"
	"github.com/murmurations-ai/flyway-go/store"
	"github.com/murmurations-ai/flyway-go/store/postgres"
)

// TestWriteFixture plays a history that leaves a record of every kind. With
// FLYWAY_FIXTURE set, it is kept under that name.
func TestWriteFixture(t *testing.T) {
	release := t.TempDir()
	if version := os.Getenv("FLYWAY_FIXTURE"); version != "" {
		release = filepath.Join("testdata", "releases", version)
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
	rekeyed := profile("a")
	rekeyed.Force, rekeyed.InboxURL, a.Signer = true, "https://a.example.org/flyway/inbox", testutil.Signer("a, second key")
	a = create(t, rekeyed, a.Options)
	must(a.Tension(ctx, b.DID(), overrun, c.direct())) // not delivered
	delivered(b.Tension(ctx, a.DID(), overrun, a.direct()))

	testutil.Check(t, os.Mkdir(filepath.Join(release, "repository"), 0o777))
	must(store.Copy(ctx, testutil.OpenDir(t, filepath.Join(release, "repository")), a.Store))
	testutil.Check(t, os.WriteFile(filepath.Join(release, "summary.json"), []byte(summarize(t, a.Murmuration)), 0o644))
	if os.Getenv("FLYWAY_FIXTURE") != "" {
		dump(t, a.Store, filepath.Join(release, "postgres.sql"))
	}
	carryOn(t, release, a.Store)
}

func dump(t *testing.T, records store.Store, file string) {
	t.Helper()
	url := pgtest.URL(t)
	must(store.Copy(ctx, must(postgres.Open(ctx, pgtest.Connect(t, url), "fixture")), records))
	sql := must(exec.CommandContext(ctx, "pg_dump", "--inserts", "--no-owner", "--no-privileges", url).Output())
	// Without psql's own commands, any driver can restore it.
	testutil.Check(t, os.WriteFile(file, regexp.MustCompile(`(?m)^\\.*\n`).ReplaceAll(sql, nil), 0o644))
}
