package clone

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/murmurations-ai/flyway-go/internal/gitrun"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/seal"
)

// Pull brings in what [Clone.Fetch] got, and reports whether that was anything. Our records that
// are not committed are merged with it, and stay uncommitted. If it conflicts with anything
// that mend cannot resolve, Pull fails and changes nothing.
func (c *Clone) Pull(ctx context.Context) (pulled bool, _ error) {
	tip := c.origin.tip
	if has, err := c.contains(ctx, c.head, tip); tip == "" || has || err != nil {
		return false, err
	}
	ours, err := c.snapshotOn(ctx, c.head)
	if err != nil {
		return false, err
	}
	if err := ours.checkResolved(); err != nil {
		return false, err
	}
	// A round may have been killed between its push and moving our branch. What it pushed is
	// then an earlier state of our records, and no change by someone else.
	pushed := c.note(pushedNote)
	if arrived, err := c.contains(ctx, tip, pushed); err != nil {
		return false, err
	} else if !arrived || pushed == c.head {
		pushed = ""
	}
	local, err := c.draft(ctx, ours.tree, seal.Subject, c.head, pushed)
	if err != nil {
		return false, err
	}
	byPerson, err := c.aheadByPerson(ctx)
	if err != nil {
		return false, err
	}
	merged, conflicts, err := c.merge(ctx, local, tip, !byPerson)
	if err != nil {
		return false, err
	}
	head, err := c.headAfterPull(ctx, merged, conflicts, byPerson)
	if err != nil {
		return false, err
	}
	return true, c.checkout(ctx, ours.tree, merged, tip, head)
}

// aheadByPerson reports whether our branch has a commit that the origin lacks, and that no round made.
func (c *Clone) aheadByPerson(ctx context.Context) (bool, error) {
	if c.head == "" {
		return false, nil
	}
	found, err := c.run(ctx, "rev-list", "--max-count=1", "--invert-grep", "--basic-regexp",
		"--grep=^"+seal.Subject+"$", c.origin.tip+".."+c.head, "--")
	return found != "", err
}

// merge merges two commits in memory. The only conflicts that it lets pass are those that mend
// resolves, and the tree then has their markers. unrelated allows commits with no history in common.
func (c *Clone) merge(ctx context.Context, ours, theirs string, unrelated bool) (tree string, _ []string, _ error) {
	args := []string{"merge-tree", "--write-tree", "-z", "--name-only", "--no-messages"}
	if unrelated {
		args = append(args, "--allow-unrelated-histories")
	}
	out, err := c.run(ctx, append(args, ours, theirs)...)
	printed := fields(out)
	switch {
	case gitrun.Says(err, "usage: git merge-tree"):
		return "", nil, errors.New("sync --git needs git 2.38 or later")
	case gitrun.Says(err, "unrelated histories"):
		return "", nil, errors.New("this clone and the origin share no history; check the origin's URL, " +
			"or join them with: git pull --no-rebase --allow-unrelated-histories origin HEAD")
	case err != nil && len(printed) < 2:
		return "", nil, err
	}
	tree, conflicts := printed[0], printed[1:]
	unmendable := slices.DeleteFunc(slices.Clone(conflicts), func(name string) bool {
		return name == layout.Roster || path.Dir(name) == layout.Agreements
	})
	switch {
	case slices.ContainsFunc(unmendable, func(name string) bool { return !layout.IsCommitted(name) }):
		return "", nil, fmt.Errorf("your commits conflict with the origin's in %s, so nothing was changed; "+
			"merge them with git pull --no-rebase, and run this again", named(unmendable))
	case len(unmendable) > 0:
		return "", nil, fmt.Errorf("this clone and another have both changed %s, so nothing was changed; "+
			"commit your records, merge with git pull --no-rebase, take the origin's side of each such file, "+
			"and run flyway mend", named(unmendable))
	}
	return tree, conflicts, nil
}

const mergeSubject = "Merge flyway records"

// headAfterPull returns the commit that our branch moves to. That is the origin's if all that
// we have beyond it is records, since the round commits those anew. Otherwise it is a merge.
func (c *Clone) headAfterPull(ctx context.Context, merged string, conflicts []string, byPerson bool) (string, error) {
	toOrigin, err := c.diff(ctx, merged, c.origin.tip)
	if err != nil {
		return "", err
	}
	// A person may have amended a round's commit, so its subject is not enough to go by.
	isOther := func(ch change) bool { return !layout.IsCommitted(ch.path) && ch.path != rootIgnore }
	if !byPerson && !slices.ContainsFunc(toOrigin, isOther) {
		return c.origin.tip, nil
	}
	// The markers of a conflict are never committed.
	theirSides := slices.DeleteFunc(toOrigin, func(ch change) bool { return !slices.Contains(conflicts, ch.path) })
	tree, err := c.edit(ctx, merged, func(x index) error { return x.set(ctx, theirSides...) })
	if err != nil {
		return "", err
	}
	return c.commit(ctx, tree, mergeSubject, c.head, c.origin.tip)
}
