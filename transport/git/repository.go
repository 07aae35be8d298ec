package git

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/murmurations-ai/flyway-go/internal/gitrun"
)

var errNoDefault = errors.New("the repository has no commit on its default branch; " +
	"its owner must push one, or choose another default " +
	"(in a bare repository: git symbolic-ref HEAD refs/heads/main)")

// A clone is the latest commit of another repository's default branch, without
// the content of its files if the host has filters.
type clone struct {
	*session
	branch, tip string // the default branch, and its commit
}

// withClone runs do in a temporary clone of the repository at url. Its errors name the
// repository, without credentials.
func (c *Client) withClone(ctx context.Context, url string, do func(context.Context, *clone) error) error {
	r, err := parseRemote(url)
	if err != nil {
		return err
	}
	err = c.withSession(ctx, func(ctx context.Context, s *session) error {
		s.remote, s.Secret = r, r.secret
		// Start git in the empty folder, so that it reads no repository that we are in.
		s.RepoArgs = []string{"-C", s.temp, "--git-dir=" + filepath.Join(s.temp, "clone")}
		s.ForbidSSHPrompts(ctx)
		_, err := s.Git(ctx, "clone", "--quiet", "--bare", "--no-local", "--no-tags", "--template=",
			"--depth=1", "--filter=blob:none", "--", r.given, "clone")
		if err := cmp.Or(err, s.checkSize()); err != nil {
			return err
		}
		head, err := s.Git(ctx, "rev-parse", "HEAD^{commit}", "--symbolic-full-name", "HEAD")
		if _, failed := errors.AsType[*gitrun.Failure](err); err != nil && !failed {
			return err
		}
		tip, branch, ok := strings.Cut(head, "\nrefs/heads/")
		if err != nil || !ok {
			return errNoDefault
		}
		return do(ctx, &clone{s, branch, tip})
	})
	if err != nil {
		return fmt.Errorf("%s: %w", r.shown, err)
	}
	return nil
}

// inRepository runs do in the user's own repository, whose top is dir. Objects
// that are fetched go to the temporary folder, so the repository stays as it is.
func (c *Client) inRepository(ctx context.Context, dir string, do func(context.Context, *session) error) error {
	dir = cmp.Or(dir, ".")
	return c.withSession(ctx, func(ctx context.Context, s *session) error {
		s.RepoArgs = []string{"-C", dir}
		out, err := s.Git(ctx, "rev-parse", "--show-prefix", "--path-format=absolute", "--git-path", "objects")
		if err != nil {
			return err
		}
		// The first line is the path from the top to dir, so at the top it is empty.
		objects, top := strings.CutPrefix(out, "\n")
		if !top {
			return fmt.Errorf("%s is not the top of a git repository, which is where signals are delivered", dir)
		}
		// The variable is a list of folders, so a separator in the path must be quoted.
		quoted := `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(objects) + `"`
		s.Env = append(s.Env, "GIT_OBJECT_DIRECTORY="+s.temp, "GIT_ALTERNATE_OBJECT_DIRECTORIES="+quoted)
		return do(ctx, s)
	})
}

// A ref is a name at the remote, and the commit or file that it stands for.
type ref struct{ name, sha string }

var (
	refLine = regexp.MustCompile(`(?m)^([0-9a-f]{40}|[0-9a-f]{64})\t(\S+)$`)
	// GitHub, Gitea and Forgejo use the first name, and GitLab the second.
	pullRef = regexp.MustCompile(`^refs/(?:pull|merge-requests)/([0-9]{1,9})/head$`)
)

// pullNumber returns the number in a pull request's ref, or zero for any other ref.
func pullNumber(name string) int {
	match := pullRef.FindStringSubmatch(name)
	if match == nil {
		return 0
	}
	number, _ := strconv.Atoi(match[1])
	return number
}

// listRefs returns the origin's pull requests, newest first, and its other refs
// that match the patterns.
func (s *session) listRefs(ctx context.Context, patterns ...string) (pulls, others []ref, err error) {
	args := []string{"ls-remote", "origin", "refs/pull/*/head", "refs/merge-requests/*/head"}
	out, err := s.Git(ctx, append(args, patterns...)...)
	for _, match := range refLine.FindAllStringSubmatch(out, -1) {
		r := ref{name: match[2], sha: match[1]}
		if pullNumber(r.name) > 0 {
			pulls = append(pulls, r)
		} else {
			others = append(others, r)
		}
	}
	slices.SortFunc(pulls, func(a, b ref) int { return pullNumber(b.name) - pullNumber(a.name) })
	return pulls, others, err
}

// fetch gets objects by their hashes, so that it writes no ref, and no name that
// the host chose becomes an argument.
func (s *session) fetch(ctx context.Context, refs []ref, flags ...string) error {
	if len(refs) == 0 {
		return nil
	}
	var hashes strings.Builder
	for _, r := range refs {
		hashes.WriteString(r.sha + "\n")
	}
	args := []string{"fetch", "--quiet", "--stdin", "--no-tags", "--no-prune", "--no-write-fetch-head", "--refmap="}
	args = append(args, flags...)
	args = append(args, "origin")
	_, err := s.GitWithInput(ctx, strings.NewReader(hashes.String()), args...)
	return cmp.Or(err, s.checkSize())
}
