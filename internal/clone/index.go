package clone

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/murmurations-ai/flyway-go/internal/keyfile"
	"github.com/murmurations-ai/flyway-go/internal/layout"
)

// An index is a private copy of git's index. Its Clone runs git on that copy.
type index struct {
	*Clone
	path string
}

func (c *Clone) indexPath() string { return filepath.Join(c.gitDir, "index") }

// copyIndex copies the index. The copy knows which files are unchanged, so git need not read them.
func (c *Clone) copyIndex() (index, error) {
	onCopy := *c
	x := index{&onCopy, filepath.Join(c.notePath(scratch), rand.Text())}
	x.git.Env = append(slices.Clip(c.git.Env), "GIT_INDEX_FILE="+x.path)
	info, err := os.Stat(c.indexPath())
	if errors.Is(err, fs.ErrNotExist) {
		return x, nil
	} else if err != nil {
		return x, err
	}
	data, err := os.ReadFile(c.indexPath())
	if err == nil {
		err = os.WriteFile(x.path, data, info.Mode().Perm())
	}
	if err != nil {
		return x, err
	}
	// Git distrusts what an index says of a file that is as new as the index. So keep its time.
	return x, os.Chtimes(x.path, time.Time{}, info.ModTime())
}

// indexOf returns a private index that holds a tree or a commit.
func (c *Clone) indexOf(ctx context.Context, tree string) (index, error) {
	x, err := c.copyIndex()
	if err == nil {
		_, err = x.run(ctx, "read-tree", "-i", "--reset", tree)
	}
	return x, err
}

// ourLock is what the index's lock file holds when we have made it.
const ourLock = "flyway sync --git is updating the index\n"

// updateIndex has update change a copy of the index, and then puts that in the index's
// place. Meanwhile it holds the lock that git would, so that nothing a person stages is lost.
func (c *Clone) updateIndex(update func(index) error) error {
	lockPath := c.indexPath() + ".lock"
	lock, err := os.OpenFile(lockPath, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666) //nolint:gosec // git's own file
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("another git is running in this clone; try again when it has ended, "+
			"or remove %s if none is", lockPath)
	} else if err != nil {
		return err
	}
	defer func() { _ = os.Remove(lockPath) }()
	_, err = lock.WriteString(ourLock)
	if err := errors.Join(err, lock.Close()); err != nil {
		return err
	}
	x, err := c.copyIndex()
	if err == nil {
		err = update(x)
	}
	if err != nil {
		return err
	}
	return os.Rename(x.path, c.indexPath())
}

// removeOurIndexLock removes the index's lock if we made it, even if we were killed before writing to it.
func (c *Clone) removeOurIndexLock() {
	path := c.indexPath() + ".lock"
	text, err := os.ReadFile(path) //nolint:gosec // git's own file
	if err == nil && strings.HasPrefix(ourLock, string(text)) {
		_ = os.Remove(path)
	}
}

// set puts changes in the index, whatever the work tree has.
func (x index) set(ctx context.Context, changes ...change) error {
	if len(changes) == 0 {
		return nil
	}
	var entries []string
	for _, ch := range changes {
		entries = append(entries, ch.entry())
	}
	_, err := x.git.GitWithInput(ctx, input(entries), "update-index", "-z", "--index-info")
	return err
}

// takeOurs makes the index agree with a tree on the files that we commit, and leaves the rest.
func (x index) takeOurs(ctx context.Context, tree string) error {
	reset := append([]string{"reset", "--quiet", tree, "--"}, layout.Committed()...)
	if _, err := x.run(ctx, reset...); err != nil {
		return err
	}
	return x.addIgnoreRule(ctx)
}

// refresh has git note which files in the work tree are as the index has them.
func (x index) refresh(ctx context.Context) error {
	_, err := x.run(ctx, "update-index", "-q", "--ignore-missing", "--refresh")
	return err
}

const rootIgnore = ".gitignore"

// addIgnoreRule adds the rule that init wrote in the work tree's .gitignore to the index's.
// A person's other changes to that file stay out.
func (x index) addIgnoreRule(ctx context.Context) error {
	written, _ := x.readStart(rootIgnore)
	if keyfile.Ignoring(string(written)) != string(written) {
		return nil
	}
	listed, err := x.run(ctx, "ls-files", "--stage", "--", rootIgnore)
	if err != nil {
		return err
	}
	var staged strings.Builder
	rule := change{path: rootIgnore, mode: "100644"}
	if info := strings.Fields(listed); len(info) > 1 {
		rule.mode = info[0]
		if err := x.git.Stream(ctx, nil, &staged, "cat-file", "blob", info[1]); err != nil {
			return err
		}
	}
	text := keyfile.Ignoring(staged.String())
	if text == staged.String() || !strings.HasPrefix(rule.mode, "100") {
		return nil
	}
	if rule.sha, err = x.git.GitWithInput(ctx, strings.NewReader(text), "hash-object", "-w", "--stdin"); err != nil {
		return err
	}
	return x.set(ctx, rule)
}

// withIgnoreRule returns a tree with [index.addIgnoreRule] applied to it.
func (c *Clone) withIgnoreRule(ctx context.Context, tree string) (string, error) {
	return c.edit(ctx, tree, func(x index) error { return x.addIgnoreRule(ctx) })
}

// edit returns the tree that results from changing an index that holds another.
func (c *Clone) edit(ctx context.Context, tree string, do func(index) error) (string, error) {
	x, err := c.indexOf(ctx, tree)
	if err != nil {
		return "", err
	}
	defer func() { _ = os.Remove(x.path) }()
	if err := do(x); err != nil {
		return "", err
	}
	return x.run(ctx, "write-tree")
}
