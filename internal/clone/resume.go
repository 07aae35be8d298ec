package clone

import (
	"context"
	"errors"
	"io/fs"
	"strings"
)

// resume finishes a checkout that was cut short. Other commands may have written records
// since, so it merges what was being checked out with what the work tree has now.
func (c *Clone) resume(ctx context.Context) error {
	note := strings.Split(c.note(pullingNote), " ")
	if len(note) != 5 {
		return nil
	}
	from, to, head, formerHead, branch := note[0], note[1], note[2], note[3], note[4]
	// If the branch has moved, the checkout was done, or a person has taken over.
	if c.head != formerHead || c.branch != branch {
		return c.dropNote(pullingNote)
	}
	if err := c.rewriteTornFiles(ctx, from, to); err != nil {
		return err
	}
	ours, err := c.snapshotOn(ctx, from)
	if err != nil {
		return err
	}
	merged, _, err := c.mergeTrees(ctx, from, ours.tree, to)
	if err != nil {
		return err
	}
	return c.checkout(ctx, ours.tree, merged, to, head)
}

// A write that is cut short ends at a multiple of diskBlock. A file of another length is
// whole, even if it is the start of what git was to write: a person may have shortened it.
const diskBlock = 512

// rewriteTornFiles writes the files that git had removed, or only begun to write, when it was stopped.
func (c *Clone) rewriteTornFiles(ctx context.Context, from, to string) error {
	changes, err := c.diff(ctx, from, to)
	if err == nil {
		changes, err = c.unlikeTree(ctx, to, changes)
	}
	if err != nil {
		return err
	}
	var torn []string
	for _, ch := range changes {
		have, err := c.readStart(ch.path)
		switch {
		case ch.removed:
		case errors.Is(err, fs.ErrNotExist) && !ch.added:
			torn = append(torn, ch.path)
		case err == nil && len(have)%diskBlock == 0:
			if whole, _ := c.run(ctx, "cat-file", "blob", ch.sha); strings.HasPrefix(whole, string(have)) {
				torn = append(torn, ch.path)
			}
		}
	}
	if len(torn) == 0 {
		return nil
	}
	x, err := c.indexOf(ctx, to)
	if err == nil {
		_, err = x.git.GitWithInput(ctx, input(torn), "checkout-index", "--force", "-z", "--stdin")
	}
	return err
}
