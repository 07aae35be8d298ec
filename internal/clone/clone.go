// Package clone does what flyway sync --git needs done in the user's own git clone: it
// pulls, commits our records and pushes them. Only the command uses it.
//
// The clone is a person's too, so nothing here runs git merge, commit or stash, which act on
// whatever is staged. Trees are built in copies of the index, and merged in memory. Only
// then do the work tree, the index and the branch move, in that order.
//
// The process may be killed at any point. What the next one needs in order to finish is
// noted beforehand, in a folder of the git directory.
package clone

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/murmurations-ai/flyway-go/internal/disk"
	"github.com/murmurations-ai/flyway-go/internal/gitrun"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/record"
)

// ErrBehind means that another clone has pushed since we fetched. Fetch, and try again.
var ErrBehind = errors.New("another clone has pushed meanwhile")

// Tries is how often a round should be tried, if it keeps ending in [ErrBehind].
const Tries = limits.RoundTries

// The files in the folder of notes.
const (
	notesFolder = "flyway-sync"
	runningNote = "running" // a round is under way, or was killed
	pullingNote = "pulling" // the work tree is being updated; see [checkout]
	mendNote    = "mend"    // a merge has left files for mend
	pushedNote  = "pushed"  // the commit that we last tried to push
	recordsNote = "records" // our branch for records, and the commits that we pushed to it
	turnNote    = "turn"    // the commit with which we last asked for the turn to sign
	scratch     = "scratch" // a folder for copies of the index
)

// A Clone is the user's repository, locked against other rounds. It is not safe for concurrent use.
type Clone struct {
	git         gitrun.Runner
	top, gitDir string
	notes       *disk.Folder
	release     []func() // what Close undoes, in reverse order

	branch string // the short name of the branch that is checked out
	head   string // its commit, or "" before the first
	// origin is what the last Fetch saw.
	origin    remote
	holdsTurn bool
	wasKilled bool
	warnings  []string
}

// ErrNoOrigin means that a folder is not the top of a git clone that has a remote named origin.
var ErrNoOrigin = errors.New("this folder is not the top of a git clone with a remote named origin")

// find returns the clone whose top is dir, without locking or changing it.
func find(ctx context.Context, dir string, logger *slog.Logger) (*Clone, error) {
	c := &Clone{top: dir, git: newRunner(dir, logger)}
	if _, err := os.Lstat(filepath.Join(dir, ".git")); err != nil {
		return nil, ErrNoOrigin
	}
	var err error
	if c.gitDir, err = c.run(ctx, "rev-parse", "--absolute-git-dir"); err != nil {
		return nil, err
	}
	if _, err := c.run(ctx, "remote", "get-url", "origin"); gitrun.Says(err, "no such remote") {
		return nil, ErrNoOrigin
	} else if err != nil {
		return nil, err
	}
	return c, nil
}

// Open locks the clone whose top is dir, and finishes what a killed round has left. The
// same goroutine must call Close.
func Open(ctx context.Context, dir string, logger *slog.Logger) (*Clone, error) {
	c, err := find(ctx, dir, logger)
	if errors.Is(err, ErrNoOrigin) {
		err = fmt.Errorf("%w; go to the top of one, or make this one with git init and: "+
			"git remote add origin <URL>", err)
	}
	if err != nil {
		return nil, err
	}
	if err := c.open(ctx); err != nil {
		c.Close(ctx)
		return nil, err
	}
	return c, nil
}

func (c *Clone) open(ctx context.Context) error {
	c.git.ForbidSSHPrompts(ctx)
	c.chooseAuthor(ctx)
	if err := c.lock(ctx); err != nil {
		return err
	}
	branch, err := c.run(ctx, "symbolic-ref", "--quiet", "HEAD")
	if err != nil {
		return errors.New("no branch is checked out; finish any rebase, and switch to the default branch")
	}
	c.branch = strings.TrimPrefix(branch, "refs/heads/")
	for _, marker := range []string{"MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-apply"} {
		if _, err := os.Lstat(filepath.Join(c.gitDir, marker)); err == nil {
			return errors.New("git is in the middle of a merge or the like; finish or abort that (see git status)")
		}
	}
	if c.head, err = c.resolve(ctx, "HEAD"); err != nil {
		return err
	}
	if err := c.clearLeftovers(ctx); err != nil {
		return err
	}
	return c.resume(ctx)
}

// checkHead fails if a person has switched branches or committed since the round began. The work
// tree then has another commit's records, which we would take for changes to ours.
func (c *Clone) checkHead(ctx context.Context) error {
	branch, _ := c.run(ctx, "symbolic-ref", "--quiet", "HEAD") // it fails if none is checked out
	head, err := c.resolve(ctx, "HEAD")
	if err == nil && (branch != "refs/heads/"+c.branch || head != c.head) {
		return errors.New("someone switched branches or committed in this clone during the round")
	}
	return err
}

// Warnings returns what the person who runs the round should know, and has not been told.
func (c *Clone) Warnings() (all []string) {
	all, c.warnings = c.warnings, nil
	return all
}

func (c *Clone) warn(format string, args ...any) {
	c.warnings = append(c.warnings, fmt.Sprintf(format, args...))
}

// lock waits for any other round in this clone, and for any git that a killed one left running.
func (c *Clone) lock(ctx context.Context) error {
	tree, err := disk.Open(c.gitDir)
	if err != nil {
		return err
	}
	c.release = append(c.release, func() { _ = tree.Close() })
	if c.notes, err = tree.MakeFolder(notesFolder, 0o777); err != nil {
		return err
	}
	c.release = append(c.release, c.notes.Close)
	ctx, cancel := context.WithTimeout(ctx, limits.RoundLock)
	defer cancel()
	unlock, err := c.notes.Lock(ctx)
	if err != nil {
		return fmt.Errorf("another flyway sync --git is running in this clone: %w", err)
	}
	c.release = append(c.release, unlock)
	return nil
}

// clearLeftovers removes the lock files that git leaves when it is killed, if the last round
// was, and notes that this one is running. A person's git holds the locks of refs only for an
// instant. It may hold that of the index for long, so that one must be our own.
func (c *Clone) clearLeftovers(ctx context.Context) error {
	c.wasKilled = c.note(runningNote) != ""
	if c.wasKilled {
		c.removeOurIndexLock()
		for _, ref := range []string{"HEAD", "packed-refs", "refs/heads/" + c.branch, c.trackingRef()} {
			path, err := c.run(ctx, "rev-parse", "--path-format=absolute", "--git-path", ref)
			if err != nil {
				return err
			}
			_ = os.Remove(path + ".lock")
		}
	}
	if err := os.MkdirAll(c.notePath(scratch), 0o777); err != nil {
		return err
	}
	c.release = append(c.release, func() {
		_ = os.RemoveAll(c.notePath(scratch))
		if ctx.Err() == nil { // an interrupt kills git
			_ = c.dropNote(runningNote)
		}
	})
	return c.setNote(runningNote, "yes")
}

// Close gives back the turn to sign, and unlocks the clone.
func (c *Clone) Close(ctx context.Context) {
	c.endTurn(ctx)
	for _, release := range slices.Backward(c.release) {
		release()
	}
}

// WasKilled reports whether the round before this one was killed or interrupted.
func (c *Clone) WasKilled() bool { return c.wasKilled }

// MendDue reports whether a merge has combined two clones' versions of a record, and
// [Clone.Mended] has not been called since.
func (c *Clone) MendDue() bool { return c.note(mendNote) != "" }

// Mended notes that the records have been mended.
func (c *Clone) Mended() error { return c.dropNote(mendNote) }

func (c *Clone) notePath(name string) string { return filepath.Join(c.gitDir, notesFolder, name) }

// note returns the text of a note, or "" if there is none.
func (c *Clone) note(name string) string {
	text, _ := c.notes.Read(name, limits.Record)
	return string(text)
}

func (c *Clone) setNote(name, text string) error { return c.notes.Replace(name, []byte(text), 0o666) }

func (c *Clone) dropNote(name string) error {
	if err := os.Remove(c.notePath(name)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// named lists a few paths for an error.
func named(paths []string) string {
	var quoted []string
	for _, path := range paths[:min(len(paths), limits.RoundNamed)] {
		quoted = append(quoted, record.Quote(path))
	}
	if more := len(paths) - len(quoted); more > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(quoted, ", "), more)
	}
	return strings.Join(quoted, ", ")
}
