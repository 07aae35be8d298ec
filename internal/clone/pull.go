package clone

import (
	"context"
	"slices"
	"strings"

	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/seal"
)

// Pull brings in what [Clone.Fetch] got, and reports whether that was anything. Our records that
// are not committed are merged with it, and stay uncommitted. If it conflicts with anything
// that mend cannot resolve, Pull fails and changes nothing.
func (c *Clone) Pull(ctx context.Context) (pulled bool, _ error) {
	if err := c.checkHead(ctx); err != nil {
		return false, err
	}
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
	byPerson, err := c.aheadByPerson(ctx)
	if err != nil {
		return false, err
	}
	merged, conflicts, err := c.mergeWithOrigin(ctx, ours.tree, byPerson)
	if err != nil {
		return false, err
	}
	head, err := c.headAfterPull(ctx, merged, conflicts, byPerson)
	if err != nil {
		return false, err
	}
	return true, c.checkout(ctx, ours.tree, merged, tip, head)
}

// mergeWithOrigin merges a snapshot with the origin's tip, as [Clone.merge] does.
//
// Records that we pushed ourselves are an earlier state of ours, and no change by someone else.
// Git cannot tell that if we were killed before our branch moved to them, or if they reached the
// default branch by a squash or a rebase.
func (c *Clone) mergeWithOrigin(ctx context.Context, ours string, byPerson bool) (string, []string, error) {
	pushed := c.note(pushedNote)
	if arrived, err := c.contains(ctx, c.origin.tip, pushed); err != nil {
		return "", nil, err
	} else if !arrived || pushed == c.head {
		pushed = ""
	}
	local, err := c.draft(ctx, ours, seal.Subject, c.head, pushed)
	if err != nil {
		return "", nil, err
	}
	squashed, err := c.squashedAtOrigin(ctx, local)
	if err != nil {
		return "", nil, err
	}
	fork, _ := c.run(ctx, "merge-base", local, c.origin.tip) // it fails if there is none
	if squashed == "" || fork == "" {
		return c.merge(ctx, local, c.origin.tip, !byPerson)
	}
	base, err := c.edit(ctx, fork, func(x index) error { return x.takeOurs(ctx, squashed) })
	if err != nil {
		return "", nil, err
	}
	return c.mergeTrees(ctx, base, ours, c.origin.tip+"^{tree}")
}

// squashedAtOrigin returns our latest commit that the origin lacks, but whose records are those
// of one of the origin's new commits. It is "" if there is none.
func (c *Clone) squashedAtOrigin(ctx context.Context, local string) (string, error) {
	ours, ourRecords, err := c.recordsIn(ctx, c.origin.tip+".."+local)
	if err != nil {
		return "", err
	}
	_, theirRecords, err := c.recordsIn(ctx, local+".."+c.origin.tip)
	theirs := setOf(theirRecords)
	if i := slices.IndexFunc(ourRecords, func(records string) bool { return theirs[records] }); i >= 0 {
		return ours[i], err
	}
	return "", err
}

// recordsIn returns the commits in a range, latest first. For each it also returns a text that
// is the same for two commits only if both have our folders, with the same files.
func (c *Clone) recordsIn(ctx context.Context, commitRange string) (commits, records []string, _ error) {
	out, err := c.run(ctx, "rev-list", "--topo-order", commitRange, "--")
	if out == "" || err != nil {
		return nil, nil, err
	}
	commits = strings.Split(out, "\n")
	var folders strings.Builder
	for _, commit := range commits {
		for _, folder := range layout.Committed() {
			folders.WriteString(commit + ":" + folder + "\n")
		}
	}
	// For a folder that is missing, git prints its name, which has the commit in it.
	out, err = c.git.GitWithInput(ctx, strings.NewReader(folders.String()), "cat-file", "--batch-check=%(objectname)")
	for hashes := range slices.Chunk(strings.Split(out, "\n"), len(layout.Committed())) {
		records = append(records, strings.Join(hashes, " "))
	}
	return commits, records, err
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
