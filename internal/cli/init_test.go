package cli

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/peers"
)

func TestStatusAsksForTheProfileAndInitPublishesIt(t *testing.T) {
	t.Parallel()
	_, ops, _ := keyPair(t)
	file := filepath.Join(ops, "flyway/profile.json")
	for remedyFrom, damage := range map[string]func() error{
		"status": func() error { return os.Remove(file) },
		"mend":   func() error { return os.WriteFile(file, []byte("{"), 0o600) },
	} {
		before := succeed(t, ops, "status")
		testutil.Check(t, damage())
		out, err := command(t, ops, remedyFrom).CombinedOutput()
		if strings.Contains(before, "flyway init") || !strings.Contains(string(out), "run: flyway init") || (err == nil) != (remedyFrom == "status") {
			t.Fatalf("%s gave %v: %s", remedyFrom, err, out)
		}
		if out := succeed(t, ops, "init"); !strings.Contains(out, "Published the profile") || succeed(t, ops, "status") != before {
			t.Fatalf("init said %s", out)
		}
		if out, err := command(t, ops, "init").CombinedOutput(); err == nil || !strings.Contains(string(out), "already initialized") {
			t.Fatalf("a further init gave %v: %s", err, out)
		}
	}
}

// The server has only what the notes name, at the addresses that they give.
func TestServingWhatThePublishingNotesSay(t *testing.T) {
	t.Parallel()
	served := regexp.MustCompile(`(?m)^  (\.well-known/did\.json|flyway/).* at https://[^/]+(\S+)$`)
	for _, path := range []string{"", ":team:ops"} {
		dir, mux := t.TempDir(), http.NewServeMux()
		server := httptest.NewTLSServer(mux)
		t.Cleanup(server.Close)
		id := did.MustParse("did:web:" + strings.Replace(server.Listener.Addr().String(), ":", "%3A", 1) + path)
		succeed(t, dir, "init", "--did", id.String(), "--source-name", "Ops")
		notes := strings.Join(publishingNotes(id), "\n")
		for _, line := range served.FindAllStringSubmatch(notes, -1) {
			mux.Handle(line[2], http.StripPrefix(strings.TrimSuffix(line[2], line[1]), http.FileServerFS(os.DirFS(dir))))
		}
		found, err := peers.Resolve(t.Context(), id, did.ResolveOptions{HTTPClient: server.Client(), AllowPrivate: true})
		if err != nil || found.Name() != "Ops" || !strings.Contains(notes, ".nojekyll") {
			t.Errorf("%s: got %v after following:\n%s", id, err, notes)
		}
	}
	if notes := publishingNotes(did.MustParse("did:web:github.com:acme:ops")); notes != nil {
		t.Errorf("on github.com, got %q", notes)
	}
}
