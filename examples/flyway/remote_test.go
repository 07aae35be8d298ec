package main

import (
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/peers"
)

// The server has only what the notes name, at the addresses that they give.
func TestServingWhatThePublishingNotesSay(t *testing.T) {
	served := regexp.MustCompile(`(?m)^  (\.well-known/did\.json|flyway/).* at https://[^/]+(\S+)$`)
	for _, path := range []string{"", ":team:ops"} {
		dir, mux := t.TempDir(), http.NewServeMux()
		server := httptest.NewTLSServer(mux)
		t.Cleanup(server.Close)
		id := did.MustParse("did:web:" + strings.Replace(server.Listener.Addr().String(), ":", "%3A", 1) + path)
		testutil.Check(t, exec.CommandContext(t.Context(), "flyway", "-C", dir, "init", "--did", id.String(), "--source-name", "Ops").Run())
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
