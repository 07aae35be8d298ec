package scenarios_test

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/peers"
)

// withEveryRecord has a record of every kind, and has seen both its own key and a peer's change.
func withEveryRecord(t *testing.T) (a, b member) {
	t.Helper()
	a, b = inFolder(t, "a"), create(t, profile("b"), flyway.Options{})
	c := create(t, profile("c"), flyway.Options{})
	acquaint(t, a, b, c)
	for id, peer := range map[string]member{"with-b": b, "with-c": c} {
		delivered(peer.Propose(ctx, a.DID(), finalTerms(id, peer, a), a.direct()))
		delivered(a.Respond(ctx, a.next(t), accept, peer.direct()))
		must(a.Conclude(ctx, id, nil, nil))
	}
	delivered(a.Tension(ctx, b.DID(), overrun, b.direct()))
	must(a.Unrecognize(ctx, c.DID(), ""))
	must(a.Rotate(ctx, nil))
	rekey(&b, "b2")
	acquaint(t, a, b)
	return a, b
}

func TestMendRestoresOrNamesEachDamagedFile(t *testing.T) {
	t.Parallel()
	a, _ := withEveryRecord(t)
	wantWhole(t, a)
	under := func(name string, folders ...string) bool {
		return slices.ContainsFunc(folders, func(folder string) bool { return strings.HasPrefix(name, folder) })
	}
	records := testutil.Snapshot(t, testutil.OpenDir(t, a.Dir))
	for _, name := range slices.Sorted(maps.Keys(records)) {
		// Nothing rests on these.
		if under(name, "flyway/claims/", "flyway/receipts/", "flyway/folders/", "flyway/archive/replaced/", "flyway/peers/github.com/test/c/") {
			continue
		}
		derived := under(name, ".well-known/", "flyway/entity-statement.json", "flyway/agreements/", "flyway/unrecognized/", "flyway/peers/github.com/test/b/did.json") ||
			under(name, "flyway/outbox/") && strings.Contains(records[name], "kind: respond")
		for damage, text := range map[string]string{"emptied": "", "cut short": records[name][:len(records[name])/3]} {
			t.Run(name+" "+damage, func(t *testing.T) {
				t.Parallel()
				opts := flyway.Options{Dir: t.TempDir(), KeyFile: filepath.Join(a.Dir, "flyway/keys/source.key")}
				testutil.WriteFiles(t, opts.Dir, records)
				testutil.WriteFiles(t, opts.Dir, map[string]string{name: text})
				found := mendAfterDryRun(t, opts)
				i := slices.IndexFunc(found.Repairs, func(r peers.Repair) bool { return r.Path == name })
				if i < 0 || found.Repairs[i].Mended != derived || (found.Left() == 0) != derived {
					t.Fatalf("mend found %+v; derived: %v", found, derived)
				}
				if !derived {
					testutil.WriteFiles(t, opts.Dir, map[string]string{name: records[name]}) // from version control
				}
				m := must(flyway.Open(ctx, opts))
				t.Cleanup(func() { testutil.Check(t, m.Close()) })
				wantWhole(t, member{m, opts})
				for name, want := range records {
					if got := string(must(os.ReadFile(filepath.Join(opts.Dir, name)))); got != want {
						t.Errorf("%s is now\n%s\nand was\n%s", name, got, want)
					}
				}
			})
		}
	}
}

func TestMendRestoresOnlyWhatWasSent(t *testing.T) {
	t.Parallel()
	for evidence, restored := range map[string]bool{"a receipt": true, "an answer": true, "none": false} {
		t.Run(evidence, func(t *testing.T) {
			t.Parallel()
			a, b := inFolder(t, "a"), create(t, profile("b"), flyway.Options{})
			acquaint(t, a, b)
			sent := delivered(a.Propose(ctx, b.DID(), finalTerms("deal", a, b), b.direct()))
			if evidence == "an answer" {
				delivered(b.Respond(ctx, b.next(t), accept, a.direct()))
			}
			// With no receipt either, this is what a kill just before the outbox leaves.
			testutil.Check(t, os.Remove(filepath.Join(a.Dir, sent.Path())))
			if evidence != "a receipt" {
				testutil.Check(t, os.RemoveAll(filepath.Join(a.Dir, "flyway/receipts")))
			}
			mendAfterDryRun(t, a.Options)
			if _, err := a.Inbox().Get(ctx, a.DID(), b.DID(), sent.ID()); !restored {
				wantError(t, err, inbox.ErrNotFound)
			} else {
				testutil.Check(t, err)
			}
			wantWhole(t, a)
		})
	}
}

func TestADamagedInboxFileGivesWayAndIsKept(t *testing.T) {
	t.Parallel()
	a, b := inFolder(t, "a"), create(t, profile("b"), flyway.Options{})
	acquaint(t, a, b)
	sent := delivered(b.Tension(ctx, a.DID(), overrun, a.direct()))
	const damaged = "<<<<<<< half a file"
	testutil.WriteFiles(t, a.Dir, map[string]string{inbox.Path(b.DID(), sent.ID()): damaged})
	if _, stored, err := a.Inbox().Receive(ctx, sent.Envelope().InboxFile()); !stored {
		t.Fatalf("it was not stored: %v", err)
	}
	a.next(t)
	if kept := slices.Collect(maps.Values(filesIn(t, filepath.Join(a.Dir, "flyway/archive/replaced")))); !slices.Equal(kept, []string{damaged}) {
		t.Fatalf("the archive has %q", kept)
	}
}

func TestMendRewritesNothingThatAReleaseStored(t *testing.T) {
	t.Parallel()
	dirs := must(filepath.Glob(testutil.Path("testdata/releases/*/repository")))
	if len(dirs) == 0 {
		t.Fatal("there is no fixture")
	}
	for _, dir := range dirs {
		for _, r := range must(flyway.Mend(ctx, flyway.Options{Dir: dir}, &flyway.MendOptions{DryRun: true})).Repairs {
			// The first release kept no history of a withdrawn peer's answers, so check flags them too.
			if r.Mended || !strings.Contains(r.Text, string(inbox.ErrUnrecognizedSender)) {
				t.Errorf("%s: %+v", dir, r)
			}
		}
	}
}
