package keyfile

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/murmurations-ai/flyway-go/internal/disk"
	"github.com/murmurations-ai/flyway-go/internal/limits"
)

// A workTree is a folder whose files git checks out. Both paths are absolute.
type workTree struct{ top, gitDir string }

// workTreesAround returns the work trees that hold a file, the nearest first. A
// commit in any of them can put something in its place.
func workTreesAround(path string) (all []workTree, _ error) {
	for path != filepath.Dir(path) {
		top := filepath.Dir(path)
		gitDir, err := gitDirOf(top)
		if err != nil {
			return nil, err
		}
		if gitDir != "" {
			all = append(all, workTree{top, gitDir})
		}
		path = top
	}
	return all, nil
}

// gitDirOf returns the git directory of a folder that is the top of a work tree, and otherwise "".
func gitDirOf(top string) (string, error) {
	dotGit := filepath.Join(top, ".git")
	info, err := os.Stat(dotGit)
	switch {
	case absent(err):
		return "", nil
	case err != nil:
		return "", err
	case info.IsDir():
		return dotGit, nil
	case !info.Mode().IsRegular() || info.Size() > limits.KeyFile:
		return "", nil
	}
	// In a linked work tree or a submodule, .git is a file that names the folder.
	data, err := os.ReadFile(dotGit) //nolint:gosec // git's own file
	gitDir, named := strings.CutPrefix(strings.TrimRight(string(data), "\r\n"), "gitdir: ")
	if err != nil || !named {
		return "", err
	}
	if !filepath.IsAbs(gitDir) {
		gitDir = filepath.Join(top, gitDir)
	}
	return gitDir, nil
}

func absent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

// nameOf returns git's name for a path in the work tree.
func (w workTree) nameOf(path string) string {
	name, _ := filepath.Rel(w.top, path) // both are absolute, so this cannot fail
	return filepath.ToSlash(name)
}

// answers remembers whether git tracks a path, for as long as its index stays the same.
// We ask before each signature, and reading the index of a large repository is slow.
var answers sync.Map

type (
	question struct{ gitDir, name string }
	answer   struct {
		version string // of the index
		tracked bool
	}
)

// tracks reports whether git tracks a path, something under it, or a file in the
// place of a folder above it. Letter case is ignored, as some file systems do.
func (w workTree) tracks(path string) (bool, error) {
	var stamp disk.Stamp
	now := time.Now()
	gitDir, err := disk.Open(w.gitDir)
	if err == nil {
		defer gitDir.Close() //nolint:errcheck // only read
		stamp, err = gitDir.Stamp(indexFile)
	}
	if absent(err) {
		return false, nil // nothing has been added yet
	} else if err != nil {
		return false, err
	}
	q := question{w.gitDir, w.nameOf(path)}
	version := stamp.Version(now)
	known, _ := answers.Load(q)
	if a, ok := known.(answer); ok && version != "" && a.version == version {
		return a.tracked, nil
	}
	name := strings.ToLower(q.name) + "/"
	tracked, err := indexHolds(gitDir, func(e indexEntry) bool {
		entry := strings.ToLower(e.path) + "/"
		atOrUnder := strings.HasPrefix(entry, name)
		fileAbove := strings.HasPrefix(name, entry) && !e.submodule
		return atOrUnder || fileAbove
	})
	if err == nil {
		answers.Store(q, answer{version, tracked})
	}
	return tracked, err
}

// committed asks git whether any commit that this clone has seen touches a path.
func (w workTree) committed(path string) (bool, error) {
	ctx, cancel := context.WithTimeout(context.Background(), limits.GitTimeout)
	defer cancel()
	// A repository's settings can name programs: a monitor, and the means to fetch what
	// a partial clone lacks. The first is turned off, and no protocol is allowed.
	args := []string{
		"-C", w.top, "-c", "core.fsmonitor=false",
		"rev-list", "--max-count=1", "--full-history", "--all", "--reflog", "--ignore-missing", "FETCH_HEAD",
		"--", ":(icase,literal)" + w.nameOf(path),
	}
	cmd := exec.CommandContext(ctx, "git", args...) //nolint:gosec // no shell reads the paths
	// Git's other variables may point at another repository, as they do in a hook.
	cmd.Env = append(slices.DeleteFunc(os.Environ(), func(v string) bool {
		return strings.HasPrefix(v, "GIT_") && !strings.HasPrefix(v, "GIT_CONFIG_")
	}), "GIT_ALLOW_PROTOCOL=")
	out, err := cmd.Output()
	if err != nil {
		return false, fmt.Errorf("git rev-list: %w", err)
	}
	return len(out) > 0, nil
}
