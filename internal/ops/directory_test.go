package ops

import (
	"errors"
	"strings"
	"testing"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/clone"
	"github.com/murmurations-ai/flyway-go/peers"
)

const (
	directoryHead = "schemaVersion: 0.1.0\nentries:\n"
	acmeEntry     = `  - did: did:web:a.example
    sourceName: Acme
    repoUrl: https://a.example/page
    gitUrl: ../a.git
    inboxUrl: https://a.example/inbox
    fingerprint: FFF
    statementSignature: SSS
`
	birchEntry = "  - did: did:web:b.example\n    sourceName: Birch é & co\n"
)

func fingerprintOf(t *testing.T, text string) string {
	t.Helper()
	d, err := peers.ParseDirectory([]byte(text))
	if err != nil || len(d.Issues) > 0 {
		t.Fatalf("%q: %+v, %v", text, d, err)
	}
	fingerprint, err := directoryFingerprint(d)
	if err != nil {
		t.Fatal(err)
	}
	return fingerprint
}

func TestADirectorysFingerprintCoversOnlyWhatIsTrusted(t *testing.T) {
	const text = directoryHead + acmeEntry + birchEntry
	// This was worked out apart from this code, by the rule in docs/protocol.md.
	const want = "kJWUd6AaiOeoJxE2_z-kQlFWTFoS972sKj3wiK9yVpg"
	for _, same := range []string{
		text,
		"# Ours\nupdatedAt: 2026-07-01\n" + directoryHead + birchEntry + "\n" + acmeEntry + acmeEntry,
		"\uFEFF" + strings.ReplaceAll(text, "\n", "\r\n"),
		strings.ReplaceAll(text, "é", "e\u0301"),
		text + "    mode: async\n    description: New\n    capabilities: [x]\n    unknown: 1\n    gitUrl:\n",
		`{"entries": [{"sourceName": "Birch \u00e9 & co", "did": "did:web:b.example"}, {"did": "did:web:a.example",
			"sourceName": "Acme", "repoUrl": "https://a.example/page", "gitUrl": "../a.git", "fingerprint": "FFF",
			"inboxUrl": "https://a.example/inbox", "statementSignature": "SSS"}], "schemaVersion": "1"}`,
	} {
		if got := fingerprintOf(t, same); got != want {
			t.Errorf("got %s for %q", got, same)
		}
	}
	others := []string{directoryHead + acmeEntry, text + "  - {did: 'did:web:c.example', sourceName: C}\n"}
	for _, value := range []string{"web:a.example", "Acme", "page", "a.git", "/inbox", "FFF", "SSS"} {
		others = append(others, strings.Replace(text, value, value+"x", 1))
	}
	for _, other := range others {
		if fingerprintOf(t, other) == want {
			t.Errorf("the fingerprint is the same for %q", other)
		}
	}
}

func TestAFetchedDirectoryNamesNothingLocal(t *testing.T) {
	dir := t.TempDir()
	for _, text := range []string{dir, "a.git", "../a.git", "~/a.git", "file://" + dir, " FILE://" + dir, `C:\a.git`} {
		if got, err := listedGitURL(text, ""); !errors.Is(err, errLocalURL) {
			t.Errorf("%s: got %q, %v", text, got, err)
		}
	}
	// None of these is contacted: the check only reads addresses.
	for _, address := range []string{
		"https://127.0.0.1:0/a.git", "http://localhost:0/a.git", "ssh://git@[::1]:0/a.git", "git@127.0.0.1:a.git",
		"[::1]:a.git", "a@b@localhost:a.git", "ssh://a.invalid/@[127.0.0.1]/a.git",
	} {
		if err := clone.CheckPublicHost(t.Context(), address); !errors.Is(err, did.ErrPrivateAddress) {
			t.Errorf("%s: got %v", address, err)
		}
	}
	if clone.CheckPublicHost(t.Context(), "git@[::ffff:203.0.114.1]:a.git") != nil {
		t.Error("a public address counts as private")
	}
}

func TestAListedURLStaysOneWordOfARemedy(t *testing.T) {
	got := recognizeCommand(peers.Listing{GitURL: "/srv/it's $(x).git"}).Args
	spaced := recognizeCommand(peers.Listing{GitURL: "/srv/our repo.git"}).Args
	if got != "<URL>" || spaced != `"/srv/our repo.git"` {
		t.Errorf("got %s and %s", got, spaced)
	}
}
