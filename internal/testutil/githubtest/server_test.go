package githubtest_test

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/murmurations-ai/flyway-go/internal/testutil/githubtest"
)

func send(t *testing.T, s *githubtest.Server, token, method, url, body string, header ...string) (int, string) {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	if token != "" {
		req.Header.Set("Authorization", "Bearer "+token)
	}
	if header != nil {
		req.Header.Set(header[0], header[1])
	}
	client := s.Client()
	client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	resp, err := client.Do(req)
	if err != nil {
		return 0, err.Error()
	}
	defer func() { _ = resp.Body.Close() }()
	data, err := io.ReadAll(resp.Body)
	if err != nil {
		t.Fatal(err)
	}
	return resp.StatusCode, string(data)
}

func TestRefusals(t *testing.T) {
	s := githubtest.New(t)
	repo := s.CreateRepo("o/old", map[string]string{"f": "1"})
	repo.Rename("o/r")
	sha := repo.Commit("topic", map[string]githubtest.File{"g": {Content: "2"}})
	repo.OpenPull(repo, "topic", "")
	s.CreateRepo("o/empty", nil)
	s.CreateRepo("o/private", nil).Configure(func(s *githubtest.Settings) { s.Private = true })
	owner, other, app := s.User("o"), s.User("x"), s.App("bot")
	ref := func(name string) string { return `{"ref":"refs/heads/` + name + `","sha":"` + sha + `"}` }

	for _, tc := range []struct {
		token, request, body string
		status               int
		says                 string
	}{
		{"", "GET /user", "", 401, "Requires authentication"},
		{"wrong", "GET /user", "", 401, "Bad credentials"},
		{app, "GET /user", "", 403, "integration"},
		{owner, "GET /repos/O/R", "", 200, `"full_name":"o/r"`},
		{owner, "PUT /repos/o/r", "", 404, ""},
		{other, "GET /repos/o/private", "", 404, ""},
		{owner, "GET /repos/o/old", "", 301, ""},
		{owner, "POST /repos/o/old/git/refs", ref("n"), 307, ""},
		{owner, "GET /repos/o/empty/git/ref/heads/main", "", 409, ""},
		{other, "POST /repos/o/empty/forks", "", 403, "no Git content"},
		{app, "POST /repos/o/r/forks", "", 403, "integration"},
		{owner, "GET /repos/o/r/git/ref/heads/none", "", 404, ""},
		{other, "POST /repos/o/r/git/refs", ref("n"), 404, ""},
		{owner, "POST /repos/o/r/git/refs", ref("topic"), 422, "already exists"},
		{owner, "POST /repos/o/r/git/refs", ref("a..b"), 422, "not a valid ref"},
		{owner, "POST /repos/o/r/git/refs", ref("a.lock/b"), 422, "not a valid ref"},
		{owner, "PUT /repos/o/r/contents/f", `{"message":"m","content":"Mg=="}`, 422, "supplied"},
		{owner, "PUT /repos/o/r/contents/f", `{"message":"m","content":"Mg==","sha":"0"}`, 409, ""},
		{owner, "PUT /repos/o/r/contents/h", `{"message":"m","content":"Mg==","branch":"none"}`, 404, ""},
		{owner, "GET /repos/o/r/contents/f", "", 200, "56a6051ca2b02b04ef92d5150c9ef600403cb1de"}, // git hash-object
		{owner, "GET /repos/o/r/pulls?head=none", "", 200, `"number":1`},
		{owner, "GET /repos/o/r/pulls?head=o:none", "", 200, "[]"},
		{owner, "POST /repos/o/r/pulls", `{"head":"o:topic","state":"open"}`, 422, "Invalid request"},
		{owner, "POST /repos/o/r/pulls", `{"title":"t","head":"o:topic","base":"main"}`, 422, "already exists for o:topic"},
		{owner, "POST /repos/o/r/pulls", `{"title":"t","head":"main","base":"main"}`, 422, "No commits between"},
		{owner, "POST /repos/o/r/pulls", `{"title":"t","head":"x:topic","base":"main"}`, 422, `"field":"head"`},
		{app, "POST /repos/o/r/issues/1/comments", `{"body":"b"}`, 403, "integration"},
	} {
		method, path, _ := strings.Cut(tc.request, " ")
		if status, body := send(t, s, tc.token, method, s.URL()+path, tc.body); status != tc.status || !strings.Contains(body, tc.says) {
			t.Errorf("%s %s: got %d %s, want %d %q", tc.request, tc.body, status, body, tc.status, tc.says)
		}
	}
	if status, _ := send(t, s, owner, "GET", s.URL()+"/user", "", "User-Agent", ""); status != 403 {
		t.Errorf("no User-Agent: got %d", status)
	}
	if status, _ := send(t, s, owner, "GET", s.URL()+"/user", "", "X-GitHub-Api-Version", "1999-01-01"); status != 400 {
		t.Errorf("unknown version: got %d", status)
	}
}

func TestRawContentAndRouting(t *testing.T) {
	s := githubtest.New(t)
	s.CreateRepo("o/r", map[string]string{".well-known/did.json": "{}"}).Configure(func(s *githubtest.Settings) { s.DefaultBranch = "trunk" })
	const raw = "https://raw.githubusercontent.com/o/r/"
	for url, want := range map[string]string{
		raw + "trunk/.well-known/did.json": "{}",
		raw + "HEAD/.well-known/did.json":  "{}",
		raw + "main/.well-known/did.json":  "404",
		"https://api.github.com/user":      "Requires authentication",
		"https://other.invalid/":           "refusing to contact",
	} {
		if _, body := send(t, s, "", "GET", url, ""); !strings.Contains(body, want) {
			t.Errorf("%s: got %q, want %q", url, body, want)
		}
	}
}
