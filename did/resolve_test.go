package did_test

import (
	"errors"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/limits"
)

// A web maps a host and escaped path to a body, or to a status code.
type web map[string]string

func (w web) RoundTrip(r *http.Request) (*http.Response, error) {
	reply := httptest.NewRecorder()
	body, ok := w[r.URL.Host+r.URL.EscapedPath()]
	if status, err := strconv.Atoi(body); err == nil {
		reply.WriteHeader(status)
	} else if !ok {
		reply.WriteHeader(http.StatusNotFound)
	}
	_, _ = io.WriteString(reply, body)
	return reply.Result(), nil
}

func (w web) with(more web) web {
	all := maps.Clone(w)
	maps.Copy(all, more)
	return all
}

func TestResolve(t *testing.T) {
	const (
		repo = "did:web:github.com:o:r"
		ops  = "did:web:example.org:ops"
		raw  = "raw.githubusercontent.com/o/r/"
		api  = "api.github.com/repos/o/r"
	)
	site := func(id, base, file string) web {
		return web{base + file: `{"id":"` + id + `"}`, base + "flyway/entity-statement.json": base}
	}
	on := func(branch string) web { return site(repo, raw+branch+"/", ".well-known/did.json") }
	asItIs := site(ops, "example.org/ops/", ".well-known/did.json")
	trunk := on("trunk").with(on("HEAD")).with(web{api: `{"default_branch":"trunk"}`})
	for name, c := range map[string]struct {
		id, branch string
		web        web
		base       string // where both files must come from
		err        error  // if base is empty; nil means "could not ask"
	}{
		"main first":      {id: repo, web: on("main").with(trunk), base: raw + "main/"},
		"default branch":  {id: repo, web: trunk, base: raw + "trunk/"},
		"rate limit":      {id: repo, web: trunk.with(web{api: "403"}), base: raw + "HEAD/"},
		"API nonsense":    {id: repo, web: trunk.with(web{api: "{}"}), base: raw + "HEAD/"},
		"escaped branch":  {id: repo, branch: "a/b#c?%", web: on("a/b%23c%3F%25"), base: raw + "a/b%23c%3F%25/"},
		"bare host":       {id: "did:web:example.org", web: site("did:web:example.org", "example.org/", ".well-known/did.json"), base: "example.org/"},
		"port and path":   {id: "did:web:example.org%3A8443:a:b", web: site("did:web:example.org%3A8443:a:b", "example.org:8443/a/b/", "did.json"), base: "example.org:8443/a/b/"},
		"served as it is": {id: ops, web: asItIs, base: "example.org/ops/"},
		"403 if missing":  {id: ops, web: asItIs.with(web{"example.org/ops/did.json": "403"}), base: "example.org/ops/"},
		"page if missing": {id: ops, web: asItIs.with(web{"example.org/ops/did.json": "<html>"}), base: "example.org/ops/"},
		"did.json first":  {id: ops, web: asItIs.with(web{"example.org/ops/did.json": `{"id":"` + repo + `"}`}), err: did.ErrInvalid},
		"not the host's":  {id: ops, web: site(ops, "example.org/", ".well-known/did.json"), err: did.ErrNotFound},
		"first is down":   {id: ops, web: web{"example.org/ops/did.json": "503"}},
		"second is down":  {id: ops, web: web{"example.org/ops/.well-known/did.json": "503"}},
		"given branch":    {id: repo, branch: "main", web: trunk, err: did.ErrNotFound},
		"no repository":   {id: repo, err: did.ErrNotFound},
		"main is default": {id: repo, web: trunk.with(web{api: `{"default_branch":"main"}`}), err: did.ErrNotFound},
		"no mixing":       {id: repo, web: trunk.with(web{raw + "main/.well-known/did.json": `{"id":"` + repo + `"}`}), err: did.ErrNotFound},
		"another's DID":   {id: repo, web: site("did:web:github.com:O:r", raw+"main/", ".well-known/did.json"), err: did.ErrInvalid},
		"a web page":      {id: repo, web: web{raw + "main/.well-known/did.json": "<html>"}, err: did.ErrInvalid},
		"main is down":    {id: repo, web: trunk.with(web{raw + "main/.well-known/did.json": "503"})},
		"nobody knows":    {id: repo, web: web{api: "403"}},
		"climbing branch": {id: repo, branch: "../x", web: on("../x")},
		"huge statement":  {id: repo, web: on("main").with(web{raw + "main/flyway/entity-statement.json": strings.Repeat("x", limits.Record+1)})},
	} {
		opts := did.ResolveOptions{HTTPClient: &http.Client{Transport: c.web}, AllowPrivate: true, Branch: c.branch}
		got, err := did.Resolve(t.Context(), did.MustParse(c.id), opts)
		switch {
		case c.base != "":
			if err != nil || string(got.Statement) != c.base || got.Base != "https://"+c.base || !strings.HasPrefix(got.URL, "https://"+c.base) || got.Document.ID().String() != c.id {
				t.Errorf("%s: got %+v, %v", name, got, err)
			}
		case c.err != nil && !errors.Is(err, c.err), c.err == nil && (err == nil || errors.Is(err, did.ErrNotFound)):
			t.Errorf("%s: got %v, want %v", name, err, c.err)
		}
	}
}

func TestHiddenDotFolderIsExplained(t *testing.T) {
	for id, address := range map[string]string{
		"did:web:example.org":     "https://example.org/.well-known/did.json",
		"did:web:example.org:ops": "https://example.org/ops/.well-known/did.json",
	} {
		_, err := did.Resolve(t.Context(), did.MustParse(id), did.ResolveOptions{HTTPClient: &http.Client{Transport: web{}}, AllowPrivate: true})
		if !errors.Is(err, did.ErrNotFound) || !strings.Contains(err.Error(), address) || !strings.Contains(err.Error(), ".nojekyll") {
			t.Errorf("%s: got %v", id, err)
		}
	}
}

func TestResolveOnLoopback(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, `{"id":"did:web:`+strings.Replace(r.Host, ":", "%3A", 1)+`"}`)
	}))
	defer server.Close()
	id := did.MustParse("did:web:" + strings.Replace(server.Listener.Addr().String(), ":", "%3A", 1))
	for allow, want := range map[bool]error{false: did.ErrPrivateAddress, true: nil} {
		if _, err := did.Resolve(t.Context(), id, did.ResolveOptions{HTTPClient: server.Client(), AllowPrivate: allow}); !errors.Is(err, want) {
			t.Errorf("AllowPrivate %t: got %v", allow, err)
		}
	}
	if _, err := did.Resolve(t.Context(), did.DID{}, did.ResolveOptions{}); !errors.Is(err, did.ErrInvalid) {
		t.Errorf("the zero DID: got %v", err)
	}
}
