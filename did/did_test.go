package did_test

import (
	"encoding/json"
	"errors"
	"io/fs"
	"strings"
	"testing"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/limits"
)

func TestParse(t *testing.T) {
	longest := strings.Repeat("a", limits.DID-len("did:web:"))
	for text, want := range map[string]struct{ path, owner, repo string }{
		"did:web:github.com:O_1:.github": {"github.com/O_1/.github", "O_1", ".github"},
		"did:web:github.com:o":           {path: "github.com/o"},
		"did:web:github.com:o:r:more":    {path: "github.com/o/r/more"},
		"did:web:github.com.example:o:r": {path: "github.com.example/o/r"},
		"did:web:example.org%3A8443:a":   {path: "example.org%3A8443/a"},
		"did:web:" + longest:             {path: longest},
	} {
		id, err := did.Parse(text)
		owner, repo, ok := id.GitHubRepo()
		if err != nil || id.String() != text || id.Path() != want.path || owner != want.owner || repo != want.repo || ok != (owner != "") {
			t.Errorf("%s: got %q, %q, %q, %v", text, id.Path(), owner, repo, err)
		}
	}
	for _, text := range []string{"", "did:key:z6Mk", "DID:web:a", " did:web:a"} {
		if _, err := did.Parse(text); !errors.Is(err, did.ErrInvalid) {
			t.Errorf("%q: got %v", text, err)
		}
	}
	for _, rest := range []string{
		"", "a:", ":a", "a::b", "a:.", "a:..", "..", "a:.git", "a:.GIT", "a/b", `a\b`, "a#key-1", "a?b", "a\n", "é", "a b",
		"a%3A", "%3A1", "a%3a1", "a%3A0", "a%3A01", "a%3A+1", "a%3A65536", "a%3A1%3A2", "a:b%3A1", "a:%2e%2e", longest + "a",
	} {
		if id, err := did.Parse("did:web:" + rest); !errors.Is(err, did.ErrInvalid) || !id.IsZero() {
			t.Errorf("%q: got %v", rest, err)
		}
	}
}

func TestParseAllocatesNothing(t *testing.T) {
	if n := testing.AllocsPerRun(10, func() { did.MustParse("did:web:example.org%3A8443:a:b") }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestText(t *testing.T) {
	const text = `["did:web:example.org",""]`
	var ids []did.DID
	if err := json.Unmarshal([]byte(text), &ids); err != nil || ids[0] != did.MustParse("did:web:example.org") || !ids[1].IsZero() {
		t.Fatalf("got %v, %v", ids, err)
	}
	if again, err := json.Marshal(ids); err != nil || string(again) != text {
		t.Errorf("got %s, %v", again, err)
	}
	if err := json.Unmarshal([]byte(`["did:web:.."]`), &ids); !errors.Is(err, did.ErrInvalid) {
		t.Errorf("got %v", err)
	}
}

func TestFromRepoURL(t *testing.T) {
	for _, address := range []string{
		"https://github.com/O/r.js", "https://github.com/O/r.js.git", "https://github.com/O/r.js/", "https://github.com/O/r.js.git/",
		"HTTPS://WWW.GitHub.com/O/r.js", "https://github.com/O/r.js?tab=readme#top", "http://github.com/O/r.js", "git://github.com/O/r.js",
		"git@github.com:O/r.js.git", "git@github.com:/O/r.js", "github.com:O/r.js", "ssh://git@github.com/O/r.js.git",
		"ssh://git@ssh.github.com:443/O/r.js", "github.com/O/r.js", " https://github.com/O/r.js\r\n",
		"https://user:secret@github.com/O/r.js", "user:secret@github.com/O/r.js", "did:web:github.com:O:r.js",
	} {
		if id, err := did.FromRepoURL(address); err != nil || id.String() != "did:web:github.com:O:r.js" {
			t.Errorf("%q: got %s, %v", address, id, err)
		}
	}
	for _, address := range []string{
		"", "o/r", "https://github.com", "https://github.com/o", "https://github.com/o/.git", "https://github.com/o/..",
		"https://github.com/o/r/tree/main", "https://github.com/o/r:x", "https://github.com/o/r%2Fx", "file://github.com/o/r",
		"https://github.com.example.org/o/r", "https://example.org/x@github.com/o/r",
		"git@github.com-work:o/r", "git@work.github.com:o/r", "git@gitlab.com_work:o/r", "gh:o/r", "ssh://git@work/o/r", "/srv/r.git", "../r",
		"https://secret@example.org", "https://gitlab.com/g/r/-/tree/main", "https://git.sr.ht/~o/r", "example.org:8443/o/r",
		"https://[::1]/o/r", "https://example.org:0/o/r", "https://example.org/a//b", "https://example.org/a/../b", "https:///o/r", "ext::sh x",
		"https://u:secret@github.com/o", "https://u:secret/x@github.com/o/r", "https://u:secret",
	} {
		if _, err := did.FromRepoURL(address); !errors.Is(err, did.ErrInvalid) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q: got %v", address, err)
		}
	}
	if _, err := did.Parse("https://secret@github.com/o/r"); !errors.Is(err, did.ErrInvalid) || strings.Contains(err.Error(), "secret") {
		t.Errorf("a remote given as a DID: got %v", err)
	}
}

func TestFromRepoURLOnAnyHost(t *testing.T) {
	for want, addresses := range map[string][]string{
		"did:web:gitlab.com:g:sub:r": {
			"https://gitlab.com/g/sub/r", "https://oauth2:secret@GitLab.com:443/g/sub/r.git/", "gitlab.com/g/sub/r",
			"git@gitlab.com:g/sub/r.git", "ssh://git@altssh.gitlab.com:443/g/sub/r.git", "https://gitlab.com./g/sub/r",
		},
		"did:web:example.org:o:r":        {"ssh://git@example.org:2222/o/r", "git://example.org:9418/o/r", "https://github.com@example.org/o/r"},
		"did:web:example.org%3A8443:o:r": {"https://example.org:8443/o/r.git"},
		"did:web:example.org:2026:r":     {"git@example.org:2026/r"},
		"did:web:127.0.0.1%3A3000:o:r":   {"http://127.0.0.1:3000/o/r.git"},
		"did:web:github.company.com:o:r": {"git@github.company.com:o/r"},
		"did:web:forge:r":                {"https://forge/r"},
	} {
		for _, address := range addresses {
			if id, err := did.FromRepoURL(address); err != nil || id.String() != want {
				t.Errorf("%q: got %s, %v; want %s", address, id, err, want)
			}
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"did:web:example.org%3A8443:a", "git@github.com:o/r.git", "https://u:p@github.com/o/r/"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, parse := range []func(string) (did.DID, error){did.Parse, did.FromRepoURL} {
			id, err := parse(text)
			if err != nil {
				if !errors.Is(err, did.ErrInvalid) || !id.IsZero() {
					t.Fatalf("got %q, %v", id, err)
				}
				continue
			}
			path := id.Path()
			if again, _ := did.Parse(id.String()); again != id || !fs.ValidPath(path) || path == "." || strings.ContainsAny(path, "\\:@?# \x00") {
				t.Fatalf("got %q with the path %q", id, path)
			}
		}
	})
}
