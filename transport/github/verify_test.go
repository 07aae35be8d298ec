package github_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/seal"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/internal/testutil/githubtest"
	"github.com/murmurations-ai/flyway-go/transport"
	"github.com/murmurations-ai/flyway-go/transport/github"
)

// propose opens a pull request from the branch "topic" of the sender's fork.
func (w *world) propose(changes files) int {
	fork := w.repo.Fork("sender")
	fork.Commit("topic", changes)
	return w.repo.OpenPull(fork, "topic", "")
}

// wantVerdict takes the distinct codes, sorted. None means valid.
func (w *world) wantVerdict(number int, want string) (v *github.Verdict) {
	w.t.Helper()
	w.readOnly(func() { v = testutil.Must(w.client().VerifyPR(w.t.Context(), w.b.Box, "test/b", number)) })
	var codes []string
	for _, p := range v.Problems {
		codes = append(codes, p.Code)
	}
	for _, f := range v.Files {
		if !f.Valid {
			codes = append(codes, f.Code)
		}
	}
	slices.Sort(codes)
	if got := strings.Join(slices.Compact(codes), " "); got != want || v.Valid != (want == "") {
		w.t.Fatalf("got %q, want %q: %+v", got, want, v)
	}
	return v
}

func TestDeliveredSignalVerifies(t *testing.T) {
	w := newWorld(t)
	w.deliver(transport.Offered)
	w.repo.Push(map[string]string{"news": "the default branch moves on"})
	w.repo.Rename("test/c")
	w.opts.Token = w.server.App("github-actions", w.repo)
	v := w.wantVerdict(1, "")
	want := []github.FileResult{{Path: w.parcel.Path, Valid: true, From: w.a.DID.String(), Kind: "tension"}}
	if !slices.Equal(v.Files, want) || v.Head != w.onePull().HeadSHA || v.Repo != "test/c" || v.Number != 1 {
		t.Errorf("got %+v", v)
	}
	w.repo.Merge(1)
	w.wantVerdict(1, "")
}

func TestOnlyValidAdditionsPass(t *testing.T) {
	// Each case changes a pull request that would add one valid signal.
	type change func(w *world, f files)
	also := func(path string, file githubtest.File) change { return func(_ *world, f files) { f[path] = file } }
	mode := func(mode string) change {
		return func(w *world, f files) {
			f[w.parcel.Path] = githubtest.File{Content: string(w.parcel.Data), Mode: mode}
		}
	}
	content := func(old, with string) change {
		return func(w *world, f files) {
			f[w.parcel.Path] = githubtest.File{Content: strings.ReplaceAll(string(w.parcel.Data), old, with)}
		}
	}
	upstream := func(path func(string) string) change {
		return func(w *world, _ files) {
			w.repo.Fork("sender")
			w.repo.Push(map[string]string{path(w.parcel.Path): "other"})
		}
	}
	const folder = "flyway/inbox/github.com/test/a/"
	text := githubtest.File{Content: "text"}
	for name, tc := range map[string]struct {
		change change
		want   string
	}{
		"CRLF":             {content("\n", "\r\n"), ""},
		"edits peers.yaml": {also("flyway/peers.yaml", text), "not-added"},
		"edits a key":      {also("flyway/peers/github.com/test/a/did.json", text), "not-added"},
		"deletes a file":   {also("flyway/peers.yaml", githubtest.File{Delete: true}), "not-added"},
		"adds a key":       {also("flyway/peers/github.com/test/c/did.json", text), "not-a-signal"},
		"adds a workflow":  {also(".github/workflows/x.yaml", text), "not-a-signal"},
		"similar folder":   {also("flyway/inbox2/x.yaml", text), "not-a-signal"},
		"dot file":         {also(folder+".x.yaml", text), "not-a-signal"},
		"other extension":  {also(folder+"x.txt", text), "not-a-signal"},
		"deep path":        {also(folder+strings.Repeat("d/", 100)+"x.yaml", text), "not-a-signal"},
		"not YAML":         {also(folder+"x.yaml", text), "malformed"},
		"empty file":       {also(folder+"x.yaml", githubtest.File{}), "malformed"},
		"too large":        {also(folder+"x.yaml", githubtest.File{Content: strings.Repeat("x", envelope.MaxSize+1)}), "too-large"},
		"symlink":          {mode(githubtest.Symlink), "not-regular"},
		"executable":       {mode(githubtest.Executable), "not-regular"},
		"submodule":        {mode(githubtest.Submodule), "not-regular"},
		"tampered":         {content("look", "leap"), "bad-signature"},
		"no files":         {func(_ *world, f files) { clear(f) }, "no-files"},
		"misplaced copy":   {func(w *world, f files) { f[folder+"x.yaml"] = f[w.parcel.Path] }, "misplaced"},
		"rename": {func(w *world, f files) {
			w.repo.Push(map[string]string{"old": string(w.parcel.Data)})
			f["old"] = githubtest.File{Delete: true}
		}, "not-added"},
		"unrecognized sender": {func(w *world, _ files) { w.b = testutil.NewParty(w.t, "b", &testutil.Clock{}) }, "unrecognized-sender"},
		"too many files": {func(_ *world, f files) {
			for i := range limits.PullFiles {
				f[fmt.Sprint(folder, i, ".yaml")] = text
			}
		}, "too-many-files"},
		"as many as allowed": {func(w *world, f files) {
			for range limits.PullFiles - 1 {
				_, p := w.send("more")
				f[p.Path] = githubtest.File{Content: string(p.Data)}
			}
		}, ""},
		"same file upstream":    {func(w *world, f files) { w.repo.Fork("sender"); w.repo.Commit("", f) }, ""},
		"other file upstream":   {upstream(func(p string) string { return p }), "conflict"},
		"a file for its folder": {upstream(path.Dir), "conflict"},
		"case of a file":        {upstream(func(p string) string { return strings.TrimSuffix(p, "yaml") + "YAML" }), "case-collision"},
		"case of a folder":      {upstream(func(string) string { return "flyway/inbox/github.com/TEST/a/x.yaml" }), "case-collision"},
		"case within":           {also("flyway/inbox/github.com/test/A/x.yaml", text), "case-collision"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			f := w.file()
			tc.change(w, f)
			w.wantVerdict(w.propose(f), tc.want)
		})
	}
}

func TestWrongBase(t *testing.T) {
	w := newWorld(t)
	w.repo.Commit("side", nil)
	w.repo.Commit("topic", w.file())
	w.wantVerdict(w.repo.OpenPull(w.repo, "topic", "side"), "wrong-base")
}

func TestMergeCommitsMustBeUpToDate(t *testing.T) {
	w := newWorld(t)
	number := w.propose(w.file())
	w.repo.Push(map[string]string{"news": "1"})
	w.repo.UpdateBranch(number)
	w.wantVerdict(number, "")
	w.repo.Push(map[string]string{"news": "2"})
	w.wantVerdict(number, "merge-commits")
}

func TestHeadMovesWhileItIsRead(t *testing.T) {
	for _, back := range []bool{false, true} {
		w := newWorld(t)
		number, fork := w.propose(w.file()), w.repo.Fork("sender")
		good := w.onePull().HeadSHA
		bad := fork.Commit("topic", files{"flyway/peers.yaml": {Content: "edited"}})
		// The list of files is always the good commit's.
		if !back {
			fork.Reset("topic", good)
		}
		w.server.Intercept(func(r githubtest.Request) *githubtest.Fault {
			if r.Is("GET", "/files") {
				fork.Reset("topic", good)
			} else if r.Is("GET", "/git/") {
				fork.Reset("topic", bad)
			}
			return nil
		})
		w.wantVerdict(number, "head-moved")
	}
}

type failingGate struct{ error }

func (g failingGate) VerifyAt(context.Context, string, []byte) (*inbox.Signal, error) {
	return nil, g.error
}

func TestNoVerdictWithoutAJudgement(t *testing.T) {
	w := newWorld(t)
	number := w.propose(w.file())
	verify := func(gate github.Gate, repo string, number int) error {
		v, err := w.client().VerifyPR(t.Context(), gate, repo, number)
		if v != nil {
			t.Errorf("got %+v", v)
		}
		return err
	}
	broken := errors.New("peers.yaml is unreadable")
	wantError(t, verify(failingGate{broken}, "test/b", number), broken, "")
	wantError(t, verify(nil, "test/b", number), nil, "no gate")
	wantError(t, verify(w.b.Box, "test/b", 9), nil, "no pull request 9")
	wantError(t, verify(w.b.Box, "test/b", 0), nil, "not the number")
	wantError(t, verify(w.b.Box, "test/none", number), github.ErrUnreachable, "check the name")
	for _, repo := range []string{"", "test", "test/..", "test/b/pulls", "test/b?x"} {
		wantError(t, verify(w.b.Box, repo, number), nil, "OWNER/NAME")
	}
	w.server.Fail("GET", "/git/blobs/", 1, &githubtest.Fault{Status: http.StatusOK})
	wantError(t, verify(w.b.Box, "test/b", number), nil, "other bytes")
	w.server.Fail("GET", "/git/trees/", 9, &githubtest.Fault{Status: http.StatusBadGateway})
	wantError(t, verify(w.b.Box, "test/b", number), github.ErrUnreachable, "502")
}

func TestConflictInTheGatesStore(t *testing.T) {
	w := newWorld(t)
	number := w.propose(w.file())
	v := testutil.Must(w.client().VerifyPR(t.Context(), failingGate{inbox.ErrConflict}, "test/b", number))
	if v.Valid || v.Files[0].Code != "conflict" {
		t.Errorf("got %+v", v)
	}
}

func TestOurOwnRecordsPassOnlyUnderOurSeal(t *testing.T) {
	records := files{"flyway/dismissed/0123456789abcdef.yaml": {Content: "x"}, ".gitignore": {Content: "flyway/keys/\n"}}
	for name, c := range map[string]struct {
		changes          files
		bySender, behind bool
		want             string
	}{
		"records":          {changes: records},
		"a peer's seal":    {changes: records, bySender: true, want: "bad-seal"},
		"an earlier base":  {changes: records, behind: true, want: "bad-seal"},
		"a workflow":       {changes: files{".github/workflows/x.yml": {Content: "x"}}, want: "not-records"},
		"a link as ignore": {changes: files{".gitignore": {Content: "x", Mode: githubtest.Symlink}}, want: "not-records"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			const branch = "flyway/records/abc"
			base, signer := w.repo.Commit("", files{"README": {Content: "x"}}), w.b.Signer
			if c.bySender {
				signer = w.a.Signer
			}
			head := w.repo.Commit(branch, c.changes)
			change := seal.Change{Base: base, Tree: githubtest.TreeOf(head)}
			w.repo.SetMessage(head, testutil.Must(seal.Message(t.Context(), signer, w.b.DID.String()+"#key-1", change)))
			if c.behind {
				w.repo.Push(map[string]string{"news": "x"})
			}
			w.wantVerdict(w.repo.OpenPull(w.repo, branch, ""), c.want)
		})
	}
}
