package github

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"
)

// push puts the file on its branch, and returns the repository that has it:
// the recipient's if that takes the branch, and otherwise our fork.
func (d *delivery) push(ctx context.Context) (repoName, error) {
	base, err := d.defaultTip(ctx, d.repo)
	if err != nil {
		return "", err
	}
	if !d.mayPush() {
		return d.pushToFork(ctx, base)
	}
	pushErr := d.commit(ctx, d.repo.Name, base)
	// A fork has neither the branches nor the rules of its parent, so it gets round
	// both. A demand for signatures is the exception: it would still block the merge.
	avoidableRule := brokeRule(pushErr) && !wantsSignature(pushErr)
	obstructed := says(pushErr, refClash) || avoidableRule
	denied := !brokeRule(pushErr) && refused(pushErr, http.StatusForbidden, http.StatusNotFound)
	forkWouldHelp := denied || obstructed
	switch {
	case denied && !d.canFork():
		return "", fmt.Errorf("%w: %w; give it write access to the contents, workflows and pull requests of %s, "+
			"or use the gh login or classic token of a user who can fork it", ErrForbidden, pushErr, d.repo.Name)
	case !forkWouldHelp, !d.canFork():
		return d.repo.Name, pushErr
	}
	fork, err := d.pushToFork(ctx, base)
	if obstructed && (errors.Is(err, ErrForkingDisabled) || errors.Is(err, ErrForbidden)) {
		err = fmt.Errorf("%w; a fork was tried too: %w", pushErr, err)
	}
	return fork, err
}

// pushToFork puts the file on its branch in our fork, starting from the recipient's
// commit base. It returns the fork's name.
func (d *delivery) pushToFork(ctx context.Context, base string) (repoName, error) {
	fork, err := d.fork(ctx)
	if err != nil {
		return "", err
	}
	err = d.commit(ctx, fork.Name, base)
	explained := says(err, refClash) || brokeRule(err)
	if refused(err, http.StatusNotFound, http.StatusUnprocessableEntity) && !explained {
		// A stale fork may not know the newest commit. Its own tip could bring
		// unrelated changes along, so start from the last commit that both have.
		if base, err = d.lastSharedCommit(ctx, fork); err != nil {
			return "", err
		}
		err = d.commit(ctx, fork.Name, base)
	}
	switch {
	case refused(err, http.StatusNotFound):
		err = fmt.Errorf("%w: %w; if the two repositories differ in a workflow, "+
			"the token needs the workflow scope besides the repo scope: "+
			"run `gh auth refresh --scopes workflow`, or sync your fork %s on GitHub's site",
			ErrForbidden, err, fork.Name)
	case refused(err, http.StatusForbidden) && !brokeRule(err):
		err = fmt.Errorf("%w: %w; use a token with the repo scope, and check that your fork %s is not archived",
			ErrForbidden, err, fork.Name)
	}
	return fork.Name, err
}

// lastSharedCommit returns the newest commit that the recipient and the fork both have.
func (d *delivery) lastSharedCommit(ctx context.Context, fork repository) (string, error) {
	diff, err := d.compareBranch(ctx, fork.Name, fork.DefaultBranch)
	if isRefusal(err) {
		err = fmt.Errorf("%w: it lacks the newest commit of %s, and comparing the two failed: %w; "+
			"sync your fork %s on GitHub's site, and try again", ErrForkNotReady, d.repo.Name, err, fork.Name)
	}
	return diff.MergeBase.SHA, err
}

// compareBranch compares a branch of repo with the recipient's default branch. It
// names both branches, because GitHub documents no other way to compare across forks.
func (d *delivery) compareBranch(ctx context.Context, repo repoName, branch string) (comparison, error) {
	return d.compare(ctx, d.repo.Name, d.repo.DefaultBranch, repo.owner()+":"+branch)
}

// fork creates our fork, or finds the one that we have, and waits until it can be
// written. Its name may differ from its parent's.
func (d *delivery) fork(ctx context.Context) (repository, error) {
	var fork repository
	request := map[string]bool{"default_branch_only": true}
	err := d.write(ctx, http.MethodPost, d.repo.Name.path("forks"), request, &fork)
	switch {
	case says(err, "forking is disabled"):
		return fork, fmt.Errorf("%w: %w; ask the owner of %s to allow forks, or to let you push",
			ErrForkingDisabled, err, d.repo.Name)
	case refused(err, http.StatusForbidden, http.StatusNotFound):
		return fork, fmt.Errorf("%w: %w; to fork, use a gh login or a classic token with the repo scope",
			ErrForbidden, err)
	case err != nil:
		return fork, err
	}
	if err := fork.Name.check(); err != nil {
		return fork, err
	}
	notReady := fmt.Errorf("%w: GitHub is still creating %s; try again in a few minutes", ErrForkNotReady, fork.Name)
	for delay := time.Second; ; delay = min(2*delay, 15*time.Second) {
		_, err := d.tip(ctx, fork.Name, fork.DefaultBranch)
		if !refused(err, http.StatusNotFound, http.StatusConflict) {
			return fork, err
		}
		if err := d.wait(ctx, delay, "new fork", notReady); err != nil {
			return fork, err
		}
	}
}
