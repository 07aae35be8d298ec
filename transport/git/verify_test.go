package git_test

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/transport"
	"github.com/murmurations-ai/flyway-go/transport/git"
)

// offer commits the parcel on a new branch, with whatever else arrange does.
func (w *world) offer(branch string, arrange func()) {
	w.t.Helper()
	w.git("switch", "--create", branch, "main")
	testutil.WriteFiles(w.t, w.work, map[string]string{w.parcel.Path: string(w.parcel.Data)})
	arrange()
	w.commit(nil)
	w.git("switch", "main")
}

func (w *world) verify(base, head string) (*git.Verdict, error) {
	return w.client().VerifyChange(w.t.Context(), git.Change{Dir: w.work, Base: base, Head: head})
}

// codes lists a verdict's faults.
func codes(v *git.Verdict) string {
	var all []string
	for _, p := range v.Problems {
		all = append(all, p.Code)
	}
	for _, f := range v.Files {
		if !f.Valid {
			all = append(all, f.Code)
		}
	}
	return strings.Join(all, " ")
}

func (w *world) judged(base, head, want string) {
	w.t.Helper()
	if v, err := w.verify(base, head); err != nil || codes(v) != want || v.Valid != (want == "") {
		w.t.Errorf("%s on %s: got %+v, %v; want %q", head, base, v, err, want)
	}
}

func (w *world) receive() []git.Offer {
	w.t.Helper()
	offers, err := w.client().ReceiveBranches(w.t.Context(), w.b.Box, w.work)
	testutil.Check(w.t, err)
	return offers
}

// files returns everything under a folder, git's own files too.
func files(t *testing.T, dir string) map[string]string {
	all := map[string]string{}
	testutil.Check(t, filepath.WalkDir(dir, func(name string, d fs.DirEntry, err error) error {
		if err == nil && !d.IsDir() {
			all[name] = string(testutil.Must(os.ReadFile(name)))
		}
		return err
	}))
	return all
}

func TestABranchThatDoesMoreThanAddSignalsIsRefusedAndChangesNothing(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	folder := path.Dir(w.parcel.Path) + "/"
	at := func(name string) string { return filepath.Join(w.work, filepath.FromSlash(name)) }
	write := func(name, text string) func() {
		return func() { testutil.WriteFiles(t, w.work, map[string]string{name: text}) }
	}
	cases := map[string]struct {
		arrange func()
		code    string
	}{
		"peers":      {write("flyway/peers.yaml", "peers: []\n"), "not-added"},
		"removal":    {func() { w.git("rm", ".well-known/did.json") }, "not-added"},
		"symlink":    {func() { testutil.Check(t, os.Symlink("../../../../peers.yaml", at(folder+"x.yaml"))) }, "not-regular"},
		"executable": {func() { testutil.Check(t, os.Chmod(at(w.parcel.Path), 0o755)) }, "not-regular"},
		"workflow":   {write(".gitlab-ci.yml", "x"), "not-a-signal"},
		"attributes": {write(folder+".gitattributes", "* ident"), "not-a-signal"},
		"case":       {write("flyway/Inbox/x.yaml", "x"), "not-a-signal case-collision"},
		"crowd": {func() {
			for i := range 100 {
				write(fmt.Sprint(folder, i, ".yaml"), "x")()
			}
		}, "too-many-files"},
	}
	for name, c := range cases {
		w.offer(name, c.arrange)
		w.judged("main", name, c.code)
	}
	w.git("push", "origin", "--all")
	records, checkout := testutil.Snapshot(t, w.b.Store), files(t, w.work)
	offers := w.receive()
	for _, o := range offers {
		if want := cases[path.Base(o.Ref)].code; codes(&o.Verdict) != want || o.Valid || len(o.Stored) > 0 {
			t.Errorf("got %+v, want %s", o, want)
		}
	}
	if len(offers) != len(cases) || !maps.Equal(records, testutil.Snapshot(t, w.b.Store)) || !maps.Equal(checkout, files(t, w.work)) {
		t.Errorf("%d offers were seen, or something changed", len(offers))
	}
}

func TestReceiveTakesEachValidSignalOnce(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.offer("mixed", func() {
		testutil.WriteFiles(t, w.work, map[string]string{"flyway/inbox/large.yaml": strings.Repeat("x", envelope.MaxSize+1), "flyway/inbox/x.yaml": "x"})
	})
	w.git("switch", "--create", "other-work")
	w.commit(map[string]string{"README.md": "Hello.\n"})
	w.git("push", "origin", "--all")
	w.parcel = w.tension()
	w.deliver(transport.Offered)
	w.host("update-ref", "refs/pull/1/head", w.branch())
	w.parcel = w.tension()
	w.deliver(transport.Offered)
	w.host("update-ref", "refs/merge-requests/2/head", w.branch())
	w.host("branch", "-D", w.branch())

	checkout := files(t, w.work)
	for _, stored := range []int{1, 0} {
		var got []string
		for _, o := range w.receive() {
			got = append(got, codes(&o.Verdict))
			if len(o.Stored) != stored {
				t.Errorf("got %+v, want %d stored", o, stored)
			}
		}
		if !slices.Equal(got, []string{"", "too-large malformed", ""}) {
			t.Errorf("got %q", got)
		}
	}
	if _, err := w.b.Box.Get(t.Context(), w.a.DID, w.b.DID, w.parcel.ID); err != nil || !maps.Equal(checkout, files(t, w.work)) {
		t.Errorf("the signal is not on file (%v), or the repository changed", err)
	}

	// Once they are on the default branch, they are offers no longer.
	w.git("switch", "main")
	w.commit(testutil.Snapshot(t, w.b.Store))
	w.git("push", "origin", "main", ":mixed")
	if offers := w.receive(); len(offers) > 0 {
		t.Errorf("got %+v", offers)
	}
	w.deliver(transport.Accepted)
}

func TestReceiveSaysWhatTheCloneLacks(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.deliver(transport.Offered)
	w.commit(map[string]string{"README.md": "Later work.\n"})
	w.git("push", "origin", "main")
	w.work = filepath.Join(t.TempDir(), `a:"b`)
	w.host("clone", "--no-local", "--depth=1", "--origin=upstream", ".", w.work)
	fails := func(dir, words string) {
		t.Helper()
		if _, err := w.client().ReceiveBranches(t.Context(), w.b.Box, dir); err == nil || !strings.Contains(err.Error(), words) {
			t.Fatalf("got %v, want %q", err, words)
		}
	}
	fails(filepath.Join(w.work, "flyway"), "not the top")
	fails(w.work, "git remote add origin")
	w.git("remote", "add", "origin", w.bare)
	fails(w.work, "git fetch --unshallow")
	w.git("fetch", "--unshallow")
	if offers := w.receive(); len(offers) != 1 || len(offers[0].Stored) != 1 {
		t.Errorf("got %+v", offers)
	}
}

func TestTheBaseDecidesWhateverIsCheckedOut(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.offer("signal", func() {})
	w.judged("main", "signal", "")
	w.judged("main", "main", "no-files")
	if v, err := w.client().VerifyChange(t.Context(), git.Change{Dir: w.bare, Base: "main", Head: "main"}); err != nil || v.Valid {
		t.Errorf("in a bare repository: got %+v, %v", v, err)
	}
	w.git("switch", "--create", "taken")
	w.commit(map[string]string{w.parcel.Path: "x"})
	w.judged("taken", "signal", "conflict")

	w.git("switch", "main")
	_, err := w.b.Registry.Unrecognize(t.Context(), w.b.Signer, w.b.Box, w.a.DID, "")
	testutil.Check(t, err)
	w.commit(testutil.Snapshot(t, w.b.Store))
	w.git("switch", "signal")
	w.judged("main", "HEAD", "unrecognized-sender")

	for _, name := range []string{"", "gone", "--all", "^main", "main..signal", "main:flyway"} {
		if v, err := w.verify("main", name); err == nil || !strings.Contains(err.Error(), "is not a commit") {
			t.Errorf("%q gives %+v, %v", name, v, err)
		}
	}
}

func TestHistoryThatCouldHideAChangeIsRefused(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.offer("signal", func() {})
	w.commit(map[string]string{"README.md": "One.\n"})
	w.judged("main", "signal", "")
	w.git("switch", "signal")
	w.git("merge", "main")
	w.judged("main", "signal", "")
	w.git("switch", "main")
	w.commit(map[string]string{"README.md": "Two.\n"})
	w.judged("main", "signal", "merge-commits")
	w.judged("main", w.git("commit-tree", "-m", "Unrelated", "signal^{tree}"), "bad-commit")
}

func TestASmallCommitWithAVastTreeIsRefused(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	mktree := func(listing string) string {
		cmd := exec.CommandContext(t.Context(), "git", "mktree")
		cmd.Dir, cmd.Env, cmd.Stdin = w.work, testutil.GitEnv(), strings.NewReader(listing)
		return strings.TrimSpace(string(testutil.Must(cmd.Output())))
	}
	commit := func(listing string) string {
		return w.git("commit-tree", "-p", "main", "-m", "Odd", mktree(w.git("ls-tree", "main")+"\n"+listing))
	}
	for leaf, want := range map[string]string{"": "bad-commit", "100644 blob " + w.git("rev-parse", "main:flyway/peers.yaml") + "\tx\n": "too-many-files"} {
		listing := leaf
		for range 10 {
			tree := mktree(listing)
			listing = ""
			for i := range 10 {
				listing += fmt.Sprintf("040000 tree %s\t%d\n", tree, i)
			}
		}
		w.judged("main", commit(listing), want)
	}
	twice := "120000 blob " + w.git("rev-parse", "main:flyway/peers.yaml") + "\tflyway\n"
	w.judged("main", commit(twice), "bad-commit")
}
