package git

import (
	"context"
	"errors"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/transport/internal/offer"
)

// RemoveTaken deletes, at the origin remote of the repository whose top is dir, each
// delivery's branch that brings nothing but signals which the default branch there has.
// A branch that has moved since it was read stays. It returns the full names of those
// that it deleted, also with an error.
func (c *Client) RemoveTaken(ctx context.Context, dir string) (removed []string, _ error) {
	err := c.withOrigin(ctx, dir, deliveries, func(ctx context.Context, at *origin) error {
		at.Remedy = nil // those are for a sender
		var taken []ref
		for _, r := range at.refs {
			isTaken, err := at.isTaken(ctx, r.sha)
			if err != nil && !errors.Is(err, errBadTree) && !errors.Is(err, errUnrelated) {
				return err
			}
			if isTaken {
				taken = append(taken, r)
			}
		}
		for batch := range slices.Chunk(taken, removalsPerPush(taken)) {
			gone, err := at.remove(ctx, batch)
			removed = append(removed, gone...)
			if err != nil {
				return err
			}
		}
		return nil
	})
	return removed, err
}

// deliveries keeps the refs that are named as the branch of a delivery is.
func deliveries(refs []ref) []ref {
	return slices.DeleteFunc(refs, func(r ref) bool {
		return !strings.HasPrefix(r.name, "refs/heads/"+layout.DeliveryBranches)
	})
}

// isTaken reports whether deleting a commit's branch would lose nothing.
func (at *origin) isTaken(ctx context.Context, head string) (bool, error) {
	if fork, _ := at.fork(head); fork == head {
		return true, nil // it was merged
	}
	changes, err := at.changesOf(ctx, head)
	if err != nil || offer.CheckCount(len(changes)) != nil {
		return false, err
	}
	for _, c := range changes {
		if has, err := at.onDefault(ctx, c); err != nil || !has {
			return false, err
		}
	}
	return true, nil
}

// removalsPerPush returns how many branches fit on one command line. The host lists all
// its refs for each push, so the fewer pushes, the better.
func removalsPerPush(branches []ref) int {
	room, longest := limits.GitArguments, 0
	if runtime.GOOS == "windows" {
		room = limits.GitArgumentsWindows
	}
	for _, r := range branches {
		longest = max(longest, len(r.lease())+len(r.name)+len(" : "))
	}
	return max(room/max(longest, 1), 1)
}

// lease is the flag that lets a push change a ref only if it is still at its commit.
func (r ref) lease() string { return "--force-with-lease=" + r.name + ":" + r.sha }

// deletedRef matches the line that git push --porcelain prints for a ref that it has deleted.
var deletedRef = regexp.MustCompile(`(?m)^-\t[^\t:]*:([^\t]+)\t`)

// remove deletes each branch if it is still at the commit that was read.
func (at *origin) remove(ctx context.Context, branches []ref) (removed []string, _ error) {
	var conditions, deletions []string
	for _, r := range branches {
		conditions = append(conditions, r.lease())
		deletions = append(deletions, ":"+r.name)
	}
	out, err := at.Push(ctx, slices.Concat(conditions, []string{"origin"}, deletions)...)
	for _, match := range deletedRef.FindAllStringSubmatch(out, -1) {
		removed = append(removed, match[1])
	}
	if err == nil {
		return removed, nil
	}
	// It is no failure if each of the rest has moved, or another clone has just deleted it.
	_, left, listErr := at.listRefs(ctx, "refs/heads/"+layout.DeliveryBranches+"*")
	if listErr != nil || slices.ContainsFunc(left, func(r ref) bool { return slices.Contains(branches, r) }) {
		return removed, err
	}
	return removed, nil
}
