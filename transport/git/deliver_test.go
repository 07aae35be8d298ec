package git_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/store"
	"github.com/murmurations-ai/flyway-go/transport"
	"github.com/murmurations-ai/flyway-go/transport/git"
)

func TestASignalIsOfferedOnceAndThenAccepted(t *testing.T) {
	t.Parallel()
	for _, filters := range []string{"true", "false"} {
		t.Run("filters "+filters, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			w.host("config", "uploadpack.allowFilter", filters)
			track := func(want transport.State) {
				t.Helper()
				if r, err := w.client().Track(t.Context(), w.parcel, transport.Receipt{}); err != nil || r.State != want {
					t.Fatalf("tracked %+v, %v; want %s", r, err, want)
				}
			}
			track(transport.Recorded)
			first := w.deliver(transport.Offered)
			if first.Ref != w.bare+"#"+w.branch() || w.host("diff", "--name-status", "main", w.branch()) != "A\t"+w.parcel.Path {
				t.Fatalf("offered %+v", first)
			}
			offered := w.host("rev-parse", w.branch())
			w.commit(map[string]string{"README.md": "Later work.\n"})
			w.git("push", "origin", "main")
			if again := w.deliver(transport.Offered); again != first || w.host("rev-parse", w.branch()) != offered {
				t.Errorf("offered again as %+v", again)
			}
			track(transport.Offered)

			w.git("pull", "--no-rebase", "origin", w.branch())
			w.git("push", "origin", "main", ":"+w.branch())
			track(transport.Accepted)
			w.deliver(transport.Accepted)
			if refs := w.host("for-each-ref", "--format=%(refname)"); refs != "refs/heads/main" {
				t.Errorf("the host has %s", refs)
			}
			w.host("fsck", "--strict")
		})
	}
}

func TestRacingSendersOfferOnce(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	var senders sync.WaitGroup
	for range 4 {
		senders.Go(func() {
			if r, err := w.client().Deliver(t.Context(), w.parcel); err != nil || r.State != transport.Offered {
				t.Errorf("got %+v, %v", r, err)
			}
		})
	}
	senders.Wait()
	if n := w.host("rev-list", "--count", "--all"); n != "2" {
		t.Errorf("the host has %s commits", n)
	}
}

func TestAFileThatWasSavedWithCRLFIsAccepted(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.commit(map[string]string{w.parcel.Path: strings.ReplaceAll(string(w.parcel.Data), "\n", "\r\n")})
	w.git("push", "origin", "main")
	w.deliver(transport.Accepted)
}

func TestAnyDefaultBranchAndHashWillDo(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	testutil.Check(t, os.RemoveAll(filepath.Join(w.work, ".git")))
	w.git("init", "--object-format=sha256", "--initial-branch=team/trunk")
	w.commit(nil)
	w.bare = filepath.Join(t.TempDir(), "a b.git")
	w.git("clone", "--bare", ".", w.bare)
	w.parcel.GitURL = testutil.Must(git.ParseURL("file://"+filepath.ToSlash(w.bare), ""))
	w.deliver(transport.Offered)
	w.host("branch", "--force", "team/trunk", w.branch())
	if r := w.deliver(transport.Accepted); !strings.HasSuffix(r.Ref, "#team/trunk") {
		t.Errorf("accepted at %s", r.Ref)
	}
}

func TestNothingIsPushedWhereItDoesNotBelong(t *testing.T) {
	t.Parallel()
	onMain := func(files func(*world) map[string]string) func(*world) {
		return func(w *world) { w.commit(files(w)); w.git("push", "origin", "main") }
	}
	for name, c := range map[string]struct {
		arrange func(*world)
		words   string
	}{
		"other content":          {onMain(func(w *world) map[string]string { return map[string]string{w.parcel.Path: "x"} }), "other content"},
		"a file for the inbox":   {onMain(func(*world) map[string]string { return map[string]string{"flyway/inbox": "x"} }), "other content"},
		"another's repository":   {onMain(func(w *world) map[string]string { return testutil.Snapshot(w.t, w.a.Store) }), "belongs to did:web:github.com:test:a"},
		"its branch is taken":    {func(w *world) { w.host("branch", w.branch(), "main") }, "delete that branch"},
		"a branch in the way":    {func(w *world) { w.host("branch", "flyway", "main") }, "'refs/heads/flyway' exists"},
		"no default branch":      {func(w *world) { w.host("symbolic-ref", "HEAD", "refs/heads/master") }, "git symbolic-ref HEAD"},
		"no repository":          {func(w *world) { w.parcel.GitURL += ".gone" }, "check the URL"},
		"no URL":                 {func(w *world) { w.parcel.GitURL = "" }, "recognize it by the URL"},
		"a path out of bounds":   {func(w *world) { w.parcel.Path = "flyway/peers.yaml" }, "not the inbox path"},
		"a repository too large": {func(w *world) { w.opts.MaxBytes = 1000 }, "limit of 1000 bytes"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			c.arrange(w)
			before := w.host("for-each-ref")
			_ = w.fails(true, c.words)
			if after := w.host("for-each-ref"); after != before {
				t.Errorf("the host now has %s", after)
			}
		})
	}
}

func TestAHostWithPushOptionsIsAskedForAMergeRequest(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.host("config", "receive.advertisePushOptions", "true")
	w.script(filepath.Join(w.bare, "hooks"), "post-receive", "env | grep '^GIT_PUSH_OPTION_[0-9]' | sort >options")
	w.deliver(transport.Offered)
	want := fmt.Sprintf("GIT_PUSH_OPTION_0=merge_request.create\nGIT_PUSH_OPTION_1=merge_request.target=main\nGIT_PUSH_OPTION_2=merge_request.title=flyway signal %s from %s\n", w.parcel.ID, w.a.DID)
	if got := string(testutil.Must(os.ReadFile(filepath.Join(w.bare, "options")))); got != want {
		t.Errorf("the host got:\n%s", got)
	}
}

func TestAPullRequestThatHoldsTheSignalIsTheOffer(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.deliver(transport.Offered)
	w.host("update-ref", "refs/merge-requests/7/head", w.branch())
	w.host("update-ref", "refs/merge-requests/8/head", "main")
	w.host("branch", "-D", w.branch())
	if r := w.deliver(transport.Offered); r.Ref != w.bare+"#refs/merge-requests/7/head" || w.host("branch", "--list", "flyway/*") != "" {
		t.Errorf("offered again as %+v", r)
	}
}

func TestARefThatOpensNoPullRequestIsNoOffer(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.host("config", "receive.advertisePushOptions", "true")
	w.script(filepath.Join(w.bare, "hooks"), "update", `case $1 in refs/heads/*) echo "Branches are for members."; exit 1;; esac`)
	_ = w.fails(true, "Branches are for members.")
	if refs := w.host("for-each-ref", "--format=%(refname)"); refs != "refs/heads/main" {
		t.Errorf("the host has %s", refs)
	}
}

func TestReadGivesTheDefaultBranchAsAStore(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	for _, filters := range []string{"false", "true"} {
		w.host("config", "uploadpack.allowFilter", filters)
		if id, err := w.client().Identity(t.Context(), w.bare); err != nil || id.DID() != w.b.DID {
			t.Fatalf("got %v, %v", id, err)
		}
	}
	testutil.WriteFiles(t, w.work, map[string]string{"d/a/x": "1", "d/a-b": "", "d/a0": "far too long", "d/.hidden": "3", "d/z": "4"})
	testutil.Check(t, os.Symlink("z", filepath.Join(w.work, "d", "link")))
	w.git("rm", "-r", ".well-known")
	w.commit(nil)
	w.git("push", "origin", "main")
	testutil.Check(t, git.ReadFiles(t.Context(), w.client(), w.bare, func(ctx context.Context, s store.Store) error {
		var got []string
		for _, r := range testutil.Collect(t, s.List(ctx, "d", 5)) {
			got = append(got, fmt.Sprintf("%s=%s,%v", r.Name, r.Data, r.Err != nil))
		}
		if want := "d/a-b=,false d/a/x=1,false d/a0=,true d/link=,true d/z=4,false"; strings.Join(got, " ") != want {
			t.Errorf("listed %v", got)
		}
		for name, want := range map[string]error{
			"d/z": nil, "d/a0": store.ErrTooLarge, "d/link": store.ErrNotRegular, "d/link/x": store.ErrNotRegular,
			"d/a": store.ErrNotRegular, "d/no/x": store.ErrNotFound, "../x": store.ErrInvalidName,
		} {
			if _, err := s.Get(ctx, name, 5); !errors.Is(err, want) {
				t.Errorf("%s: got %v, want %v", name, err, want)
			}
		}
		if s.Create(ctx, "d/new", nil) == nil {
			t.Error("the store took a write")
		}
		return nil
	}))
	if _, err := w.client().Identity(t.Context(), w.bare); !errors.Is(err, peers.ErrNoIdentity) {
		t.Errorf("got %v", err)
	}
}

type countedWriter struct {
	http.ResponseWriter
	n *atomic.Int64
}

func (c countedWriter) Write(p []byte) (int, error) {
	c.n.Add(int64(len(p)))
	return c.ResponseWriter.Write(p)
}

// large serves a repository that does not compress, with filters, and counts
// the bytes of the bodies in both directions.
func large(t testing.TB, size, files int) (w *world, url string, moved *atomic.Int64) {
	w, moved = newWorld(t), new(atomic.Int64)
	content := map[string]string{}
	for i := range files {
		data := make([]byte, size/files)
		_, _ = rand.Read(data)
		content[fmt.Sprintf("assets/%d/%d.bin", i%50, i)] = string(data)
	}
	w.git("config", "core.compression", "0")
	w.git("config", "pack.window", "0")
	w.commit(content)
	w.git("push", "origin", "main")
	w.host("config", "uploadpack.allowFilter", "true")
	handler := testutil.GitHandler(t, w.bare)
	server := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		moved.Add(max(r.ContentLength, 0))
		handler.ServeHTTP(countedWriter{rw, moved}, r)
	}))
	t.Cleanup(server.Close)
	return w, server.URL + "/repo.git", moved
}

func TestALargeRepositoryIsNotFetched(t *testing.T) {
	t.Parallel()
	w, url, moved := large(t, 3<<20, 20)
	if id, err := w.client().Identity(t.Context(), url); err != nil || id.DID() != w.b.DID {
		t.Fatalf("got %v, %v", id, err)
	}
	w.parcel.GitURL = url
	w.deliver(transport.Offered)
	w.deliver(transport.Offered)
	if moved.Load() >= 1e6 {
		t.Errorf("moved %d bytes", moved.Load())
	}
	w.host("config", "uploadpack.allowFilter", "false")
	w.opts.MaxBytes = 1 << 20
	if err := w.fails(true, "uploadpack.allowFilter"); !errors.Is(err, git.ErrTooLarge) {
		t.Errorf("got %v", err)
	}
}

func BenchmarkDeliverTo20MB(b *testing.B) {
	w, url, moved := large(b, 20<<20, 2000)
	for b.Loop() {
		w.parcel = w.tension()
		w.parcel.GitURL = url
		w.deliver(transport.Offered)
	}
	each := float64(moved.Load()) / float64(b.N)
	b.ReportMetric(each, "moved-B/op")
	if each >= 1e6 {
		b.Errorf("one delivery moved %.0f bytes", each)
	}
}
