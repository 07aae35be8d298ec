package github

import (
	"context"
	"crypto/sha1"
	"encoding/hex"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/murmurations-ai/flyway-go/transport"
)

// A repoName is "owner/name", checked so that it is safe in a URL.
type repoName string

var (
	repoPattern = regexp.MustCompile(`^[A-Za-z0-9_-]+/[A-Za-z0-9._-]+$`)
	shaPattern  = regexp.MustCompile(`^[0-9a-f]{40}$`)
)

func (n repoName) check() error {
	if s := string(n); !repoPattern.MatchString(s) || strings.HasSuffix(s, "/.") || strings.HasSuffix(s, "/..") {
		return fmt.Errorf("%s is not a GitHub repository's name: give it as OWNER/NAME", quote(s))
	}
	return nil
}

// UnmarshalText checks the names that GitHub sends.
func (n *repoName) UnmarshalText(text []byte) error {
	*n = repoName(text)
	return n.check()
}

func (n repoName) owner() string {
	owner, _, _ := strings.Cut(string(n), "/")
	return owner
}

// path returns the escaped API path of something in the repository. Slashes within
// parts are not escaped.
func (n repoName) path(parts ...string) string {
	u := url.URL{Path: strings.Join(append([]string{"/repos", string(n)}, parts...), "/")}
	return u.EscapedPath()
}

// A repository is GitHub's description of one. A nil field is one that it left out.
type repository struct {
	Name          repoName `json:"full_name"`
	DefaultBranch string   `json:"default_branch"`
	Archived      bool     `json:"archived"`
	HasPulls      *bool    `json:"has_pull_requests"`
	PullPolicy    string   `json:"pull_request_creation_policy"`
	Permissions   *struct {
		Push bool `json:"push"`
	} `json:"permissions"`
}

func (r repository) takesNoPulls() bool { return r.HasPulls != nil && !*r.HasPulls }

type account struct {
	Login string `json:"login"`
	Type  string `json:"type"`
}

// A pullEnd is the head or the base of a pull request.
type pullEnd struct {
	Ref  string  `json:"ref"`
	SHA  string  `json:"sha"`
	User account `json:"user"`
}

// A pull is a pull request. A merged one has the state "closed", and a MergedAt.
type pull struct {
	Number       int     `json:"number"`
	State        string  `json:"state"`
	MergedAt     *string `json:"merged_at"`
	Head         pullEnd `json:"head"`
	Base         pullEnd `json:"base"`
	ChangedFiles int     `json:"changed_files"`
}

// A change is one file of a diff.
type change struct {
	Path   string `json:"filename"`
	Status string `json:"status"`
	SHA    string `json:"sha"`
}

// A comparison is GitHub's account of what a head commit adds to its merge base with
// another commit.
type comparison struct {
	MergeBase struct {
		SHA string `json:"sha"`
	} `json:"merge_base_commit"`
	Behind       int `json:"behind_by"`
	TotalCommits int `json:"total_commits"`
	Commits      []struct {
		Parents []struct{} `json:"parents"`
	} `json:"commits"`
	Files []change `json:"files"`
}

// repository describes a repository. If that was renamed, the result has its present
// name, which later requests must use.
func (c *call) repository(ctx context.Context, name repoName) (repository, error) {
	var repo repository
	err := c.get(ctx, name.path(), &repo)
	if refused(err, http.StatusNotFound, http.StatusForbidden, http.StatusUnavailableForLegalReasons) {
		return repo, fmt.Errorf("%w: %w; check the name %s, and if it is private, ask its owner for access",
			ErrUnreachable, err, name)
	}
	if err != nil {
		return repo, err
	}
	return repo, repo.Name.check()
}

// login returns the name of the token's user, or "" for an app's token, which has none.
func (c *call) login(ctx context.Context) (string, error) {
	var user account
	err := c.get(ctx, "/user", &user)
	if refused(err, http.StatusForbidden) {
		return "", nil
	}
	return user.Login, err
}

// tip returns the commit that a branch is at.
func (c *call) tip(ctx context.Context, repo repoName, branch string) (string, error) {
	var ref struct{ Object struct{ SHA string } }
	err := c.get(ctx, repo.path("git/ref/heads", branch), &ref)
	return ref.Object.SHA, err
}

// defaultTip returns the commit that the default branch is at.
func (c *call) defaultTip(ctx context.Context, repo repository) (string, error) {
	sha, err := c.tip(ctx, repo.Name, repo.DefaultBranch)
	switch {
	case refused(err, http.StatusNotFound, http.StatusConflict):
		err = fmt.Errorf("%w: %s has no commit on its default branch; its owner must push one",
			ErrUnreachable, repo.Name)
		err = &transport.Error{Cause: transport.CauseAbsent, Err: err}
	case refused(err, http.StatusForbidden):
		err = fmt.Errorf("%w: %w; give the token read access to the contents of %s", ErrForbidden, err, repo.Name)
	}
	return sha, err
}

func (c *call) compare(ctx context.Context, repo repoName, base, head string) (comparison, error) {
	var diff comparison
	err := c.get(ctx, repo.path("compare", base+"..."+head), &diff)
	return diff, err
}

// blob returns the bytes that sha names. The caller has checked their size.
func (c *call) blob(ctx context.Context, repo repoName, sha string) ([]byte, error) {
	var blob struct{ Content []byte } // base64, whose line breaks the decoder skips
	if err := c.get(ctx, repo.path("git/blobs", sha), &blob); err != nil {
		return nil, err
	}
	if blobSHA(blob.Content) != sha {
		return nil, fmt.Errorf("GitHub sent other bytes than those of blob %s; try again", quote(c.redact(sha)))
	}
	return blob.Content, nil
}

// blobSHA returns git's hash of a file. SHA-1 is enough here, since no signature
// depends on it.
func blobSHA(data []byte) string {
	h := sha1.New()
	fmt.Fprintf(h, "blob %d\x00%s", len(data), data)
	return hex.EncodeToString(h.Sum(nil))
}
