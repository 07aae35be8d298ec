package git

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/murmurations-ai/flyway-go/internal/gitrun"
)

// inRepository runs do in the user's own repository, whose top is dir. Objects
// that are fetched go to the temporary folder, so the repository stays as it is.
func (c *Client) inRepository(ctx context.Context, dir string, do func(context.Context, *session) error) error {
	dir = cmp.Or(dir, ".")
	return c.withSession(ctx, func(ctx context.Context, s *session) error {
		h := readHook(c.opts.Environ())
		objects, err := s.enter(ctx, dir, h)
		if err != nil {
			return err
		}
		folders := []string{quoteFolder(objects)}
		// Until its hooks have accepted a push, git keeps the new objects in a folder apart.
		if h.objects != "" && (h.runsIn(dir) || sameFile(filepath.Dir(h.objects), objects)) {
			folders = append(folders, quoteFolder(h.objects), h.alternates)
		}
		s.Env = append(s.Env, "GIT_OBJECT_DIRECTORY="+s.temp,
			"GIT_ALTERNATE_OBJECT_DIRECTORIES="+strings.Join(folders, string(filepath.ListSeparator)))
		return do(ctx, s)
	})
}

// enter points the session at the repository whose top is dir, and returns its folder of objects.
func (s *session) enter(ctx context.Context, dir string, h hook) (string, error) {
	inDir := slices.Concat(s.RepoArgs, []string{"-C", dir})
	open := func(flags ...string) (string, error) {
		s.RepoArgs = slices.Concat(inDir, flags)
		return s.Git(ctx, "rev-parse", "--show-prefix", "--path-format=absolute", "--git-path", "objects")
	}
	var flags []string
	if h.runsIn(dir) {
		// Git asks no questions about the safety of a repository that it has named itself.
		flags = []string{"--git-dir=" + h.gitDir}
	}
	out, err := open(flags...)
	switch {
	case gitrun.Says(err, "cannot use bare repository"):
		// safe.bareRepository guards against one that came in a checkout, whose settings name
		// programs. The only such programs that we would run are those that reach a host.
		s.Env = append(s.Env, "GIT_ALLOW_PROTOCOL=")
		out, err = open("--git-dir=.")
	case gitrun.Says(err, "not a git repository") && h.gitDir != "" && sameFile(dir, "."):
		// Git was started with --git-dir, and runs its hooks in a folder that does not lead there.
		out, err = open("--git-dir=" + h.gitDir)
	}
	if err != nil {
		return "", err
	}
	// The first line is the path from the top to dir, so at the top it is empty.
	objects, top := strings.CutPrefix(out, "\n")
	if !top {
		return "", fmt.Errorf("%s is not the top of a git repository, which is where signals are delivered", dir)
	}
	return objects, nil
}

// A hook is what git tells a hook about its repository. It is zero outside one.
type hook struct {
	gitDir, objects string // absolute paths
	alternates      string // a list of further folders of objects, as git wrote it
}

func readHook(environment []string) hook {
	var h hook
	for _, variable := range environment {
		// Abs fails only if there is no working folder, and the path then stays empty.
		switch name, value, _ := strings.Cut(variable, "="); name {
		case "GIT_DIR":
			h.gitDir, _ = filepath.Abs(value)
		case "GIT_OBJECT_DIRECTORY":
			h.objects, _ = filepath.Abs(value)
		case "GIT_ALTERNATE_OBJECT_DIRECTORIES":
			h.alternates = value
		}
	}
	return h
}

// runsIn reports whether the hook's repository is the one whose top is dir.
func (h hook) runsIn(dir string) bool {
	dotGit := filepath.Join(dir, ".git")
	if _, err := os.Stat(dotGit); err == nil {
		return sameFile(h.gitDir, dotGit)
	}
	return sameFile(h.gitDir, dir)
}

func sameFile(a, b string) bool {
	first, errA := os.Stat(a)
	second, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(first, second)
}

// quoteFolder makes a path one entry of a list of folders, although it may hold the separator.
func quoteFolder(path string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(path) + `"`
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
