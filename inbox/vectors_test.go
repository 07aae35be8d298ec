package inbox_test

import (
	"encoding/json"
	"errors"
	"os"
	"path"
	"path/filepath"
	"slices"
	"testing"

	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/ledger"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
)

func readGateJSON[T any](t *testing.T, name string) (v T) {
	testutil.Check(t, json.Unmarshal(testutil.Must(os.ReadFile(testutil.Path("testdata/vectors/"+name))), &v))
	return v
}

func TestGateAcceptsTheVectors(t *testing.T) {
	bodies := map[string]envelope.Body{}
	for _, repo := range []string{"agreement/a", "agreement/b", "dialogue/a", "dialogue/b", "dialogue/c", "exit/a", "exit/b", "exit/c", "text/b"} {
		p := testutil.Vector(t, repo, &testutil.Clock{})
		results := testutil.Collect(t, p.Box.Check(t.Context(), inbox.Filter{}))
		all := slices.Clone(results)
		for _, d := range testutil.Collect(t, ledger.Outbox(t.Context(), p.Records(), inbox.Filter{})) {
			all = append(all, resultOf(d))
		}
		for _, r := range all {
			if r.Signal == nil {
				t.Fatalf("%s/%s: %v", repo, r.Path, r.Refusal)
			}
		}
		for _, r := range results {
			bodies[path.Join(repo, r.Path)] = r.Signal.Body()
		}
	}
	if len(bodies) != 91 {
		t.Errorf("%d inbox signals verified, want 91", len(bodies))
	}
	samples := readGateJSON[[]struct{ Inbox, Text string }](t, "repos/text/strings.json")
	for _, sample := range samples {
		if got, _ := bodies["text/"+sample.Inbox].(envelope.Tension); got.Effect != sample.Text {
			t.Errorf("%s: got %q, want %q", sample.Inbox, got.Effect, sample.Text)
		}
	}
	if len(samples) == 0 {
		t.Error("no texts")
	}
}

func TestGateCases(t *testing.T) {
	cases := readGateJSON[[]struct {
		Name, Expect, Path string
		Write              map[string]string
	}](t, "gate.json")
	if len(cases) != 59 {
		t.Fatalf("%d cases, want 59", len(cases))
	}
	for _, c := range cases {
		t.Run(c.Name, func(t *testing.T) {
			dir := testutil.CopyRepo(t, "dialogue/a")
			a := testutil.Over(t, testutil.OpenDir(t, dir), "a", &testutil.Clock{})
			testutil.Collect(t, a.Box.Check(t.Context(), inbox.Filter{}))
			for name, text := range c.Write {
				testutil.Check(t, os.MkdirAll(filepath.Join(dir, path.Dir(name)), 0o755))
				testutil.Check(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
			}
			want := inbox.Code(c.Expect)
			if want == "valid" {
				want = ""
			}
			fresh := testutil.Over(t, a.Store, "a", &testutil.Clock{}).Box
			for _, cache := range []struct {
				name string
				box  *inbox.Box
			}{{"cold", fresh}, {"warm", fresh}, {"from before the change", a.Box}, {"off", inbox.New(a.Store, a.Registry, inbox.Options{CacheBytes: -1})}} {
				results := testutil.Collect(t, cache.box.Check(t.Context(), inbox.Filter{}))
				i := slices.IndexFunc(results, func(r inbox.Result) bool { return r.Path == c.Path })
				if i < 0 || len(results) != 6 {
					t.Fatalf("cache %s: %d results, and the case is at %d", cache.name, len(results), i)
				}
				if gateCode(t, results[i]) != want {
					t.Errorf("cache %s: got %v, want %s", cache.name, results[i].Refusal, c.Expect)
				}
				signed := []inbox.Code{"", inbox.ErrBeforeRecognition, inbox.ErrInvalidBody, inbox.ErrUnknownSubject, inbox.ErrSubjectMismatch, inbox.ErrBeforeSubject}
				if got := results[i].Signal != nil || results[i].Refusal.Code.AfterSignature(); got != slices.Contains(signed, want) {
					t.Errorf("that the signature is good: %v", got)
				}
			}
			_, err := fresh.VerifyAt(t.Context(), c.Path, []byte(c.Write[c.Path]))
			if want == "" && err != nil || want != "" && !errors.Is(err, want) {
				t.Errorf("VerifyAt: got %v, want %s", err, c.Expect)
			}
		})
	}
}
