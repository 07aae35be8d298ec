package scenarios_test

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"testing"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/internal/testutil/pgtest"
	"github.com/murmurations-ai/flyway-go/proof"
	"github.com/murmurations-ai/flyway-go/sign"
	"github.com/murmurations-ai/flyway-go/store"
	"github.com/murmurations-ai/flyway-go/store/postgres"
	"github.com/murmurations-ai/flyway-go/transport"
)

// A summary is what a release saw in its own fixture.
type summary struct {
	Peers             []flyway.DID
	Verified, Flagged int
	Outbox            map[transport.State]int
	Agreements        map[string]inbox.AgreementState
	Threads           map[string]inbox.ThreadState
	Issues            []string
	Drafts            []string `json:",omitempty"`
}

func summarize(t *testing.T, m *flyway.Murmuration) string {
	t.Helper()
	status := must(m.Status(ctx))
	s := summary{nil, status.Verified, status.Flagged, status.Outbox, map[string]inbox.AgreementState{}, map[string]inbox.ThreadState{}, status.Issues, nil}
	for _, d := range must(m.Drafts(ctx)) {
		s.Drafts = append(s.Drafts, d.ID+d.Problem)
	}
	for _, p := range status.Peers {
		s.Peers = append(s.Peers, p.DID)
	}
	for _, a := range status.Agreements {
		s.Agreements[a.ID] = a.EffectiveState
	}
	for _, thread := range testutil.Collect(t, m.Threads(ctx, flyway.ThreadFilter{})) {
		s.Threads[thread.ID] = thread.State
	}
	return string(must(json.MarshalIndent(s, "", "  "))) + "\n"
}

// standings has what each signal on file is worth.
func standings(t *testing.T, m *flyway.Murmuration) string {
	t.Helper()
	all := map[string]sign.Standing{}
	for _, r := range testutil.Collect(t, m.Check(ctx, flyway.Filter{})) {
		all[r.Path] = r.Standing
	}
	for _, d := range testutil.Collect(t, m.Outbox(ctx, flyway.Filter{})) {
		if d.Refusal != nil {
			all[d.Path] = d.Refusal.Standing
		} else {
			all[d.Path] = d.Signal.Standing()
		}
	}
	return string(must(json.MarshalIndent(all, "", "  "))) + "\n"
}

// wantUsable opens a fixture, which must read as it did, and goes on working in it.
func wantUsable(t *testing.T, release string, s store.Store) {
	t.Helper()
	m := member{Options: flyway.Options{Store: s, Signer: testutil.Signer("a, second key")}}
	m.Murmuration = must(flyway.Open(ctx, m.Options))
	if got, want := summarize(t, m.Murmuration), string(must(os.ReadFile(filepath.Join(release, "summary.json")))); got != want {
		t.Fatalf("it now reads as\n%s\nand its release saw\n%s", got, want)
	}
	if want, err := os.ReadFile(filepath.Join(release, "standings.json")); filepath.Base(release) != "v1" && (err != nil || standings(t, m.Murmuration) != string(want)) {
		t.Fatalf("the standings are now\n%s\nand its release saw\n%s%v", standings(t, m.Murmuration), want, err)
	}
	b := create(t, profile("b"), flyway.Options{})
	for _, d := range testutil.Collect(t, m.Outbox(ctx, flyway.Filter{Peer: b.DID()})) {
		if r, ok := d.Signal.Body().(flyway.Response); ok {
			_, subject := d.Signal.Refs().Subject()
			_, err := m.Respond(ctx, must(m.Inbox().Get(ctx, b.DID(), m.DID(), subject)), r, b.direct())
			wantError(t, err, inbox.ErrAnswered)
		}
	}
	_, err := m.Propose(ctx, b.DID(), finalTerms("in-force", m, b), b.direct())
	wantError(t, err, inbox.ErrAgreementExists)
	delivered(m.Respond(ctx, m.next(t), acknowledge, b.direct()))
}

// wantExportsVerify checks that a fixture's exports, if it has any, show the states that its release saw.
func wantExportsVerify(t *testing.T, release string) {
	t.Helper()
	var saw summary
	testutil.Check(t, json.Unmarshal(must(os.ReadFile(filepath.Join(release, "summary.json"))), &saw))
	for _, file := range must(filepath.Glob(filepath.Join(release, "exports", "*.json"))) {
		if p := must(proof.Verify(ctx, must(os.ReadFile(file)))); !p.Valid || p.EffectiveState != saw.Agreements[p.ID] {
			t.Errorf("%s is %s (%s), and its release saw %s", p.ID, p.EffectiveState, p.Issue, saw.Agreements[p.ID])
		}
	}
}

func TestWhatEveryReleaseStoredStillOpens(t *testing.T) {
	for _, entry := range must(os.ReadDir(testutil.Path("testdata/releases"))) {
		release := testutil.Path("testdata/releases/" + entry.Name())
		t.Run(entry.Name()+"/repository", func(t *testing.T) {
			dir := t.TempDir()
			testutil.Check(t, os.CopyFS(dir, os.DirFS(filepath.Join(release, "repository"))))
			wantUsable(t, release, testutil.OpenDir(t, dir))
			wantExportsVerify(t, release)
		})
		t.Run(entry.Name()+"/postgres", func(t *testing.T) {
			url := pgtest.URL(t)
			must(pgtest.Connect(t, url).ExecContext(ctx, string(must(os.ReadFile(filepath.Join(release, "postgres.sql"))))))
			s := must(postgres.Open(ctx, pgtest.Connect(t, url), "fixture"))
			if !maps.Equal(testutil.Snapshot(t, s), testutil.Snapshot(t, testutil.OpenDir(t, filepath.Join(release, "repository")))) {
				t.Error("the database and the repository hold different records")
			}
			wantUsable(t, release, s)
		})
	}
}

func finalTerms(id string, a, b member) flyway.Proposal {
	return flyway.Proposal{Type: "agreement", Title: id, Body: "As discussed.", Agreement: must(agreement.New(testutil.Draft(id, a.DID(), b.DID())))}
}
