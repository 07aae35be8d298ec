package testutil

import (
	"crypto/rand"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"
)

// A Gitea is the server that .ci/gitea started.
type Gitea struct {
	// URL has no final slash.
	URL string
	// Password is that of its users, "owner" and "reader".
	Password string
}

// NeedGitea returns the server. If none was started, the test ends as [Setting] says.
func NeedGitea(t testing.TB) Gitea {
	t.Helper()
	return Gitea{URL: Setting(t, "FLYWAY_TEST_GITEA"), Password: Setting(t, "FLYWAY_TEST_GITEA_PASSWORD")}
}

// Call makes a request of the API as the owner, and returns the reply.
func (g Gitea) Call(t testing.TB, method, path, body string) (status int, reply []byte) {
	t.Helper()
	req := Must(http.NewRequestWithContext(t.Context(), method, g.URL+"/api/v1"+path, strings.NewReader(body)))
	req.SetBasicAuth("owner", g.Password)
	req.Header.Set("Content-Type", "application/json")
	resp, err := http.DefaultClient.Do(req)
	Check(t, err)
	defer func() { _ = resp.Body.Close() }()
	return resp.StatusCode, Must(io.ReadAll(resp.Body))
}

// NewRepo makes a private repository that the reader may only read, and returns
// its name, as owner/NAME.
func (g Gitea) NewRepo(t testing.TB) string {
	t.Helper()
	name := strings.ToLower(rand.Text())
	repo := `{"name":"` + name + `","private":true,"default_branch":"main"}`
	created, _ := g.Call(t, http.MethodPost, "/user/repos", repo)
	shared, _ := g.Call(t, http.MethodPut, "/repos/owner/"+name+"/collaborators/reader", `{"permission":"read"}`)
	if created != http.StatusCreated || shared != http.StatusNoContent {
		t.Fatalf("Gitea answered %d and %d", created, shared)
	}
	return "owner/" + name
}

// As returns a repository's URL with a user's login in it.
func (g Gitea) As(user, repo string) string {
	return strings.Replace(g.URL, "://", "://"+user+":"+g.Password+"@", 1) + "/" + repo + ".git"
}

// Push sends a working tree's main branch as the owner, and waits until Gitea has
// noticed that the repository is not empty.
func (g Gitea) Push(t testing.TB, work, repo string) {
	t.Helper()
	Git(t, work, "push", g.As("owner", repo), "main")
	g.await(t, http.MethodGet, "/repos/"+repo, "", `"empty":false`)
}

// Pulls counts a repository's pull requests, open or not.
func (g Gitea) Pulls(t testing.TB, repo string) int {
	t.Helper()
	var pulls []struct{}
	_, reply := g.Call(t, http.MethodGet, "/repos/"+repo+"/pulls?state=all", "")
	Check(t, json.Unmarshal(reply, &pulls))
	return len(pulls)
}

// Merge merges the first pull request, once Gitea has checked that it can.
func (g Gitea) Merge(t testing.TB, repo string) {
	t.Helper()
	g.await(t, http.MethodPost, "/repos/"+repo+"/pulls/1/merge", `{"Do":"merge"}`, "")
}

// Protect has a repository's main branch take only pull requests.
func (g Gitea) Protect(t testing.TB, repo string) {
	t.Helper()
	if status, reply := g.Call(t, http.MethodPost, "/repos/"+repo+"/branch_protections", `{"rule_name":"main"}`); status != http.StatusCreated {
		t.Fatalf("Gitea answered %d %s", status, reply)
	}
}

// MergeBranch opens a pull request from a branch, and merges it in a style such as "squash".
func (g Gitea) MergeBranch(t testing.TB, repo, branch, style string) {
	t.Helper()
	var pull struct{ Number json.Number }
	status, reply := g.Call(t, http.MethodPost, "/repos/"+repo+"/pulls", `{"title":"Records","base":"main","head":"`+branch+`"}`)
	if status != http.StatusCreated || json.Unmarshal(reply, &pull) != nil {
		t.Fatalf("Gitea answered %d %s", status, reply)
	}
	g.await(t, http.MethodPost, "/repos/"+repo+"/pulls/"+pull.Number.String()+"/merge", `{"Do":"`+style+`"}`, "")
}

// await repeats a request until it succeeds with a reply that contains want.
func (g Gitea) await(t testing.TB, method, path, body, want string) {
	t.Helper()
	for start := time.Now(); ; time.Sleep(200 * time.Millisecond) {
		status, reply := g.Call(t, method, path, body)
		if status == http.StatusOK && strings.Contains(string(reply), want) {
			return
		}
		if time.Since(start) > time.Minute {
			t.Fatalf("Gitea answers %s with %d %s", path, status, reply)
		}
	}
}
