package peers_test

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"runtime"
	"strings"
	"testing"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/peers"
)

const typedDirectory = `schemaVersion: 0.10
updatedAt: 2026-07-01
entries:
  - did: did:web:github.com:example:garden
    sourceName: Garden
    mode: async
    capabilities: [Seed-Exchange, 3.0]
    repoUrl: https://github.com/example/garden
  - did: did:web:example.org
    sourceName: 007
    capabilities:
    description: Κήπος, friend of did:web:github.com:example:garden
    unknown: ignored
`

func wantedDirectory() *peers.Directory {
	return &peers.Directory{SchemaVersion: "0.10", UpdatedAt: "2026-07-01", Entries: []peers.Listing{
		{DID: did.MustParse("did:web:github.com:example:garden"), Name: "Garden", Mode: peers.Async,
			Capabilities: []string{"Seed-Exchange", "3.0"}, RepoURL: "https://github.com/example/garden"},
		{DID: did.MustParse("did:web:example.org"), Name: "007", Description: "Κήπος, friend of did:web:github.com:example:garden"},
	}}
}

func TestParseDirectory(t *testing.T) {
	for _, text := range []string{typedDirectory, string(testutil.Must(json.MarshalIndent(wantedDirectory(), "", "\t")))} {
		for _, saved := range []string{text, "\uFEFF" + strings.ReplaceAll(text, "\n", "\r\n")} {
			if got, err := peers.ParseDirectory([]byte(saved)); err != nil || !reflect.DeepEqual(got, wantedDirectory()) {
				t.Errorf("%q: got %+v, %v", saved, got, err)
			}
		}
	}
	if got, err := peers.ParseDirectory([]byte("schemaVersion: 1\nentries:\n")); err != nil || len(got.Entries) != 0 {
		t.Errorf("no entries yet: got %+v, %v", got, err)
	}
	for _, text := range []string{"", "<html>", "[]", "entries: []", "schemaVersion: 1", "schemaVersion: 1\nentries: {}", "a: [b"} {
		if _, err := peers.ParseDirectory([]byte(text)); !errors.Is(err, peers.ErrBadDirectory) {
			t.Errorf("%q: got %v", text, err)
		}
	}
}

func TestBadDirectoryEntriesHideNoOthers(t *testing.T) {
	got, err := peers.ParseDirectory([]byte(`schemaVersion: 1
entries:
  - {did: "did:web:..", sourceName: a}
  - {did: "did:web:b"}
  - text
  - did: did:web:d
    sourceName: d
    mode: sometimes
  - {did: "did:web:e", sourceName: e, capabilities: [x, [y]]}
` + strings.Repeat("  - 1\n", limits.DirectoryIssues) + `  - {did: "did:web:good", sourceName: good}`))
	if err != nil || len(got.Entries) != 1 || got.Entries[0].Name != "good" || len(got.Issues) != limits.DirectoryIssues+1 {
		t.Fatalf("got %+v, %v", got, err)
	}
	for i, want := range map[int]string{
		0: "line 3: entries[0].did ", 1: "line 4: entries[1].sourceName ", 2: "line 5: entries[2] ",
		3: "line 8: entries[3].mode ", 4: "line 9: entries[4].capabilities[1] ", limits.DirectoryIssues: "5 more ",
	} {
		if !strings.HasPrefix(got.Issues[i], want) {
			t.Errorf("got %q, want %q first", got.Issues[i], want)
		}
	}
}

func TestDirectorySearch(t *testing.T) {
	for query, want := range map[string]string{
		"": "Garden007", "GARDEN": "Garden007", "seed-ex": "Garden", "ΚΉΠΟΣ": "007", "00": "007", ".*": "", "async": "",
		"did:web:github.com:example:garden": "Garden", "did:web:github.com:example:Garden": "", "did:web:example": "",
	} {
		var got string
		for _, l := range wantedDirectory().Search(query + " ") {
			got += l.Name
		}
		if got != want {
			t.Errorf("%q: got %q, want %q", query, got, want)
		}
	}
}

func TestLoadDirectory(t *testing.T) {
	dir := t.TempDir()
	full := typedDirectory + "#" + strings.Repeat("x", limits.Directory-len(typedDirectory)-1)
	files := map[string]string{"/small": typedDirectory, "/full": full, "/over": full + "x"}
	for name, text := range files {
		testutil.Check(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if files[r.URL.Path] == "" {
			w.WriteHeader(http.StatusNotFound)
		}
		_, _ = io.WriteString(w, files[r.URL.Path])
	}))
	defer server.Close()
	cases := map[string]error{
		dir + "/full": nil, dir + "/over": peers.ErrBadDirectory, dir + "/none": fs.ErrNotExist, dir: peers.ErrBadDirectory,
		server.URL + "/small": nil, server.URL + "/over": peers.ErrBadDirectory, server.URL + "/none": did.ErrNotFound,
	}
	if runtime.GOOS != "windows" {
		testutil.Check(t, exec.CommandContext(t.Context(), "mkfifo", dir+"/fifo").Run())
		cases[dir+"/fifo"] = peers.ErrBadDirectory
	}
	for place, want := range cases {
		got, err := peers.LoadDirectory(t.Context(), place, did.ResolveOptions{HTTPClient: server.Client(), AllowPrivate: true})
		if !errors.Is(err, want) || err == nil && !reflect.DeepEqual(got, wantedDirectory()) {
			t.Errorf("%s: got %+v, %v", place, got, err)
		}
	}
	if _, err := peers.LoadDirectory(t.Context(), server.URL+"/small", did.ResolveOptions{}); !errors.Is(err, did.ErrPrivateAddress) {
		t.Errorf("loopback by default: got %v", err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := peers.LoadDirectory(ctx, dir+"/small", did.ResolveOptions{}); !errors.Is(err, context.Canceled) {
		t.Errorf("cancelled: got %v", err)
	}
}

func TestTextThatYAMLCutsSpoilsOnlyItsOwnDirectoryEntry(t *testing.T) {
	got, err := peers.ParseDirectory([]byte(`schemaVersion: 1 #draft
entries:
  - {did: did:web:a.example, sourceName: A, description: Serves 1,500}
  - did: did:web:b.example
    sourceName: Team #1
  - did: did:web:c.example # checked
    sourceName: "Team #2"
    capabilities: [code review, hosting]
`))
	if err != nil || len(got.Entries) != 1 || got.Entries[0].Name != "Team #2" || len(got.Issues) != 3 {
		t.Fatalf("%+v, %v", got, err)
	}
	for i, want := range []string{"line 3: inside {...} a comma", `line 5: "#1" would be dropped`, `line 1: "#draft"`} {
		if !strings.HasPrefix(got.Issues[i], want) {
			t.Errorf("got %q, want %q first", got.Issues[i], want)
		}
	}
}
