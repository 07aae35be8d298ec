package clone

import (
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/record"
)

// checkout takes the work tree from our snapshot to its merge with theirs, and moves our
// branch to head. It changes nothing if that would overwrite a person's work.
//
// Git writes the files one by one. So before it starts, a note says between which trees
// and commits it is going, and [Clone.resume] finishes the job if it is cut short.
func (c *Clone) checkout(ctx context.Context, ours, merged, theirs, head string) error {
	from, err := c.withIgnoreRule(ctx, ours)
	if err != nil {
		return err
	}
	to, err := c.withIgnoreRule(ctx, merged)
	if err != nil {
		return err
	}
	changes, err := c.diff(ctx, from, to)
	if err != nil {
		return err
	}
	if i := slices.IndexFunc(changes, replacesKey); i >= 0 {
		return fmt.Errorf("a commit at the origin adds %s, which could replace our key, so nothing was changed; "+
			"revert that commit there", record.Quote(changes[i].path))
	}
	combines, err := c.combinesRecords(ctx, changes, theirs, to)
	if err != nil {
		return err
	}
	err = c.updateIndex(func(x index) error {
		if err := x.prepareCheckout(ctx, from, to, changes); err != nil {
			return err
		}
		if combines {
			if err := c.setNote(mendNote, "due"); err != nil {
				return err
			}
		}
		if err := c.setNote(pullingNote, strings.Join([]string{from, to, head, c.head, c.branch}, " ")); err != nil {
			return err
		}
		if _, err := x.run(ctx, "read-tree", "-m", "-u", from, to); err != nil {
			return err
		}
		return x.takeOurs(ctx, head)
	})
	if err == nil {
		err = c.moveHead(ctx, head)
	}
	if err != nil {
		return err
	}
	return c.dropNote(pullingNote)
}

// replacesKey reports whether a change writes in the keys' folder, or puts a file or a link in the place of flyway/.
func replacesKey(ch change) bool {
	return !ch.removed && (inKeysFolder(ch.path) || strings.EqualFold(ch.path, "flyway"))
}

// combinesRecords reports whether a merge has made a record that neither side had, which mend must then check.
func (c *Clone) combinesRecords(ctx context.Context, fromOurs []change, theirs, merged string) (bool, error) {
	fromTheirs, err := c.diff(ctx, theirs, merged)
	notTheirs := setOf(pathsOf(fromTheirs))
	return slices.ContainsFunc(fromOurs, func(ch change) bool {
		// Receipts are made to be read as git merges them.
		return notTheirs[ch.path] && layout.IsCommitted(ch.path) && !strings.HasPrefix(ch.path, layout.Receipts+"/")
	}), err
}

func setOf(paths []string) map[string]bool {
	set := make(map[string]bool, len(paths))
	for _, path := range paths {
		set[path] = true
	}
	return set
}

// prepareCheckout readies the index for git to go from one tree to another, and fails if a
// person's work is in the way. Git alone would overwrite an ignored file, and refuse one that
// is already as it should be.
func (x index) prepareCheckout(ctx context.Context, from, to string, changes []change) error {
	if err := x.takeOurs(ctx, from); err != nil {
		return err
	}
	touched, err := x.touchedByPerson(ctx, from, changes)
	if err != nil {
		return err
	}
	if len(touched) > 0 {
		unfinished, err := x.unlikeTree(ctx, to, touched)
		if err != nil {
			return err
		}
		if len(unfinished) > 0 {
			return fmt.Errorf("the origin has changed %s, and so have you, so nothing was changed; "+
				"commit your version or move it aside, and run this again", named(pathsOf(unfinished)))
		}
		// What a person has staged stays, and git then refuses it unless it too is as it should be.
		staged, err := x.run(ctx, "diff-index", "--cached", "-z", "--name-only", "--no-renames", from, "--")
		if err != nil {
			return err
		}
		isStaged := setOf(fields(staged))
		unstaged := slices.DeleteFunc(touched, func(ch change) bool { return isStaged[ch.path] })
		if err := x.set(ctx, unstaged...); err != nil {
			return err
		}
	}
	if _, err := x.run(ctx, "read-tree", "-m", "-u", "--dry-run", from, to); err != nil {
		return fmt.Errorf("what the origin has changed does not fit with your changes, so nothing was changed: %w", err)
	}
	return nil
}

// touchedByPerson returns the changes whose files in the work tree are not as the tree from has them.
func (x index) touchedByPerson(ctx context.Context, from string, changes []change) (touched []change, _ error) {
	if err := x.refresh(ctx); err != nil {
		return nil, err
	}
	out, err := x.run(ctx, "diff-index", "-z", "--name-only", "--no-renames", "--ignore-submodules", from, "--")
	edited := setOf(fields(out))
	// What the pull itself removes is in nobody's way, nor are the folders that held it.
	leaving := map[string]bool{}
	for _, ch := range changes {
		for name := ch.path; ch.removed && name != "."; name = path.Dir(name) {
			leaving[name] = true
		}
	}
	for _, ch := range changes {
		if edited[ch.path] || ch.added && x.isOccupied(ch.path, leaving) {
			touched = append(touched, ch)
		}
	}
	return touched, err
}

// isOccupied reports whether something that is not leaving is at a path, or is a file where the path needs a folder.
func (c *Clone) isOccupied(name string, leaving map[string]bool) bool {
	for at := name; at != "."; at = path.Dir(at) {
		info, err := os.Lstat(filepath.Join(c.top, at))
		if err == nil && !leaving[at] && (at == name || !info.IsDir()) {
			return true
		}
	}
	return false
}

// unlikeTree returns the changes that the work tree does not have yet. to is the tree that they lead to.
func (c *Clone) unlikeTree(ctx context.Context, to string, changes []change) ([]change, error) {
	x, err := c.indexOf(ctx, to)
	if err == nil {
		err = x.refresh(ctx)
	}
	if err != nil {
		return nil, err
	}
	out, err := x.run(ctx, "diff-files", "-z", "--name-only", "--ignore-submodules")
	differs := setOf(fields(out))
	return slices.DeleteFunc(slices.Clone(changes), func(ch change) bool {
		if ch.removed {
			_, err := os.Lstat(filepath.Join(c.top, ch.path))
			return err != nil
		}
		return !differs[ch.path]
	}), err
}
