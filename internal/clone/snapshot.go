package clone

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/internal/disk"
	"github.com/murmurations-ai/flyway-go/internal/keyfile"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/record"
)

// A snapshot is a commit's tree, with our records as the work tree has them.
type snapshot struct {
	tree string
	// leftOut has the new or changed files that are not in it: keys, and what is no plain file.
	leftOut []string
	// missing has the files that are in it, though the work tree has lost them.
	missing []string
	// conflicted has the files in it that hold the markers of a conflict.
	conflicted []string
}

// A signal may quote a marker, but then it is indented.
var conflictMarker = regexp.MustCompile(`(?m)^<<<<<<< `)

// inKeysFolder reports whether a path is the key's folder or in it, also on a file system that ignores case.
func inKeysFolder(name string) bool {
	return strings.HasPrefix(strings.ToLower(name)+"/", path.Dir(keyfile.Name)+"/")
}

// snapshotOn puts our records on top of a commit, which may be "". Apart from our identity,
// it takes what git would with the user's ignore rules, since a user may mean to keep signals private.
func (c *Clone) snapshotOn(ctx context.Context, commit string) (s snapshot, _ error) {
	base, err := c.treeOf(ctx, commit)
	if err != nil {
		return s, err
	}
	s.tree, err = c.edit(ctx, base, func(x index) error {
		changed, err := x.changedRecords(ctx)
		if err != nil {
			return err
		}
		take, err := c.sift(ctx, changed, &s)
		if err != nil || len(take) == 0 {
			return err
		}
		_, err = x.git.GitWithInput(ctx, input(take), "update-index", "-z", "--add", "--remove", "--replace", "--stdin")
		return err
	})
	return s, cmp.Or(err, c.checkHead(ctx))
}

// changedRecords returns the files in our folders that the work tree may not have as the index does.
func (x index) changedRecords(ctx context.Context) ([]string, error) {
	// With core.ignoreStat, git would otherwise take every file to be unchanged.
	if _, err := x.run(ctx, "update-index", "-q", "--ignore-missing", "--really-refresh"); err != nil {
		return nil, err
	}
	list := []string{"ls-files", "-z", "--modified", "--others", "--exclude=" + disk.TempPrefix + "*"}
	records, err := x.run(ctx, slices.Concat(list, []string{"--exclude-standard", "--"}, layout.Committed())...)
	if err != nil {
		return nil, err
	}
	identity, err := x.run(ctx, slices.Concat(list,
		[]string{"--", layout.Document, layout.Statement, layout.Profile, layout.KeyHistory, layout.VouchLists})...)
	changed := fields(records + identity)
	slices.Sort(changed)
	return slices.Compact(changed), err
}

// removedOnPurpose returns the missing files whose removal may be committed. flyway removes no
// record, and advises it only for a bad file in the inbox. Anything else is likely a slip, which a
// round on a timer would spread to every clone, unless a person has committed it.
func (c *Clone) removedOnPurpose(ctx context.Context, missing []string) (map[string]bool, error) {
	removed := setOf(missing)
	if len(missing) == 0 || c.head == "" {
		return removed, nil
	}
	list := append([]string{"ls-tree", "-r", "-z", "--name-only", c.head}, layout.Committed()...)
	committed, err := c.run(ctx, list...)
	for _, name := range fields(committed) {
		_, noFolder := os.Lstat(filepath.Join(c.top, path.Dir(name)))
		if !strings.HasPrefix(name, string(layout.Inbox)+"/") || noFolder != nil {
			delete(removed, name)
		}
	}
	return removed, err
}

// sift returns the changed files that belong in a snapshot, and notes in s what is wrong with any.
func (c *Clone) sift(ctx context.Context, changed []string, s *snapshot) (take []string, _ error) {
	var missing []string
	for _, name := range changed {
		if inKeysFolder(name) {
			continue
		}
		text, err := c.readStart(name)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			missing = append(missing, name)
			continue
		case errors.Is(err, disk.ErrNotRegular):
			s.leftOut = append(s.leftOut, name)
			continue
		case err != nil:
			return nil, err
		case !record.HoldsPrivateKey(string(text)) && !conflictMarker.Match(text):
			// It is an ordinary file.
		case isPeersSignal(name, text):
			// A peer's text must not keep its signal out of our commits, or stop them.
		case record.HoldsPrivateKey(string(text)):
			s.leftOut = append(s.leftOut, name)
			continue
		case !strings.HasPrefix(name, layout.Replaced+"/"): // mend keeps there what it has resolved
			s.conflicted = append(s.conflicted, name)
		}
		take = append(take, name)
	}
	removed, err := c.removedOnPurpose(ctx, missing)
	s.missing = slices.DeleteFunc(missing, func(name string) bool { return removed[name] })
	return slices.AppendSeq(take, maps.Keys(removed)), err
}

func isPeersSignal(name string, text []byte) bool {
	_, err := envelope.Parse(text)
	return err == nil && strings.HasPrefix(name, string(layout.Inbox)+"/")
}

// readStart reads a plain file of the work tree, up to the size of the largest record.
func (c *Clone) readStart(name string) ([]byte, error) {
	path := filepath.Join(c.top, name)
	if info, err := os.Lstat(path); err != nil {
		return nil, err
	} else if !info.Mode().IsRegular() {
		return nil, disk.ErrNotRegular
	}
	file, err := os.Open(path) //nolint:gosec // git has listed it
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	return io.ReadAll(io.LimitReader(file, limits.Peers))
}

// checkResolved refuses a snapshot that has the markers of a conflict.
func (s snapshot) checkResolved() error {
	if len(s.conflicted) == 0 {
		return nil
	}
	return fmt.Errorf("a conflict is left in %s; run flyway mend, and do what it says", named(s.conflicted))
}
