package github

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/murmurations-ai/flyway-go/transport"
)

// Deliver implements [transport.Transport]. If the parcel is already offered,
// accepted or declined, it reports that and writes nothing; see
// [Options.Reoffer]. Declined is a state, not an error.
func (c *Client) Deliver(ctx context.Context, p transport.Parcel) (transport.Receipt, error) {
	var receipt transport.Receipt
	d, err := c.prepare(ctx, p)
	if err == nil {
		err = d.persist(ctx, func() (err error) {
			receipt, err = d.attempt(ctx)
			return err
		})
	}
	if err != nil {
		return c.receipt(transport.Recorded, "", err.Error()), err
	}
	return receipt, nil
}

func (d *delivery) attempt(ctx context.Context) (transport.Receipt, error) {
	receipt, err := d.standing(ctx, "")
	if err != nil || receipt.Delivered || receipt.State == transport.Declined && !d.opts.Reoffer {
		return receipt, err
	}
	if err := d.pullsDisabled(); err != nil {
		return receipt, err
	}
	head, err := d.push(ctx)
	if err != nil {
		return receipt, err
	}
	return d.open(ctx, head)
}

// pullsDisabled spares the sender a fork that would be of no use.
func (d *delivery) pullsDisabled() error {
	switch {
	case d.repo.Archived:
		return fmt.Errorf("%w: %s is archived; ask its owner to unarchive it", ErrPullsDisabled, d.repo.Name)
	case d.repo.takesNoPulls():
		return fmt.Errorf("%w: %s takes none; ask its owner to turn them on, or use another transport", ErrPullsDisabled, d.repo.Name)
	case d.repo.PullPolicy == "collaborators_only" && !d.mayPush():
		return fmt.Errorf("%w: %s takes them from collaborators only; ask its owner to add you, or use another transport", ErrPullsDisabled, d.repo.Name)
	default:
		return nil
	}
}

// mayPush is a guess. GitHub reports the user's role, not the token's scope,
// and nothing useful for an app.
func (d *delivery) mayPush() bool {
	return d.user == "" || d.repo.Permissions == nil || d.repo.Permissions.Push
}

func (d *delivery) canFork() bool {
	return d.user != "" && !strings.EqualFold(d.user, d.repo.Name.owner())
}

// push puts the file on its branch, and returns the repository that has it.
func (d *delivery) push(ctx context.Context) (repoName, error) {
	base, err := d.defaultTip(ctx, d.repo)
	if err != nil {
		return "", err
	}
	if d.mayPush() {
		err := d.commit(ctx, d.repo.Name, base)
		if !refused(err, http.StatusForbidden, http.StatusNotFound) {
			return d.repo.Name, err
		}
		if !d.canFork() {
			return "", fmt.Errorf("%w: %w; give it write access to the contents and pull requests of %s, or use the gh login or classic token of a user who can fork it", ErrForbidden, err, d.repo.Name)
		}
	}
	fork, err := d.fork(ctx)
	if err != nil {
		return "", err
	}
	err = d.commit(ctx, fork.Name, base)
	if refused(err, http.StatusNotFound, http.StatusUnprocessableEntity) {
		// A stale fork may not know the newest commit. Its own tip could bring
		// unrelated changes along, so start from the last commit that both have.
		var diff comparison
		if diff, err = d.compare(ctx, d.repo.Name, base, fork.Name.owner()+":"+fork.DefaultBranch); err == nil {
			err = d.commit(ctx, fork.Name, diff.MergeBase.SHA)
		}
	}
	if refused(err, http.StatusForbidden, http.StatusNotFound) {
		err = fmt.Errorf("%w: %w; use a token with the repo scope, and sync your fork %s", ErrForbidden, err, fork.Name)
	}
	return fork.Name, err
}

// fork returns our fork once it can be written, whatever it is called.
func (d *delivery) fork(ctx context.Context) (repository, error) {
	var fork repository
	err := d.write(ctx, http.MethodPost, d.repo.Name.path("forks"), map[string]bool{"default_branch_only": true}, &fork)
	switch {
	case says(err, "forking is disabled"):
		return fork, fmt.Errorf("%w: %s cannot be forked, and you cannot push to it; ask its owner to allow forks or to give you write access", ErrForkingDisabled, d.repo.Name)
	case refused(err, http.StatusForbidden, http.StatusNotFound):
		return fork, fmt.Errorf("%w: %w; to fork, use a gh login or a classic token with the repo scope", ErrForbidden, err)
	case err != nil:
		return fork, err
	}
	if err := fork.Name.check(); err != nil {
		return fork, err
	}
	notReady := fmt.Errorf("%w: GitHub is still creating %s; try again in a few minutes", ErrForkNotReady, fork.Name)
	for delay := time.Second; ; delay = min(2*delay, 15*time.Second) {
		if _, err := d.tip(ctx, fork.Name, fork.DefaultBranch); !refused(err, http.StatusNotFound, http.StatusConflict) {
			return fork, err
		}
		if err := d.wait(ctx, delay, "new fork", notReady); err != nil {
			return fork, err
		}
	}
}

// commit starts the branch at base and adds the file, taking over whatever an
// earlier attempt left.
func (d *delivery) commit(ctx context.Context, repo repoName, base string) error {
	err := d.write(ctx, http.MethodPost, repo.path("git/refs"), map[string]string{"ref": "refs/heads/" + d.branch, "sha": base}, nil)
	if says(err, "already exists") {
		var done bool
		if done, err = d.leftover(ctx, repo); done {
			return nil
		}
	}
	if err != nil {
		return err
	}
	err = d.write(ctx, http.MethodPut, repo.path("contents", d.parcel.Path), struct {
		Message string `json:"message"`
		Branch  string `json:"branch"`
		Content []byte `json:"content"`
	}{"Add flyway signal " + d.parcel.ID, d.branch, d.parcel.Data}, nil)
	if refused(err, http.StatusUnprocessableEntity, http.StatusConflict) {
		// Another process may be delivering the same parcel.
		if done, err := d.leftover(ctx, repo); done || err != nil {
			return err
		}
	}
	return err
}

// leftover reports whether an existing branch has the file already. It refuses
// one that would offer anything else.
func (d *delivery) leftover(ctx context.Context, repo repoName) (bool, error) {
	has, err := d.holds(ctx, repo, d.branch)
	if err != nil {
		return false, err
	}
	diff, err := d.compare(ctx, d.repo.Name, d.repo.DefaultBranch, repo.owner()+":"+d.branch)
	if err != nil {
		return false, err
	}
	for _, f := range diff.Files {
		if f.Path != d.parcel.Path {
			has = different
		}
	}
	if has == different {
		return false, fmt.Errorf("%w: branch %s of %s holds something other than this signal; delete that branch, and try again", ErrConflict, d.branch, repo)
	}
	return has == same, nil
}

// open opens the pull request. Its text holds only the DID, the id and the
// path, none of which can have a backtick or an at sign.
func (d *delivery) open(ctx context.Context, head repoName) (transport.Receipt, error) {
	p := d.parcel
	var pr pull
	err := d.write(ctx, http.MethodPost, d.repo.Name.path("pulls"), struct {
		Title     string `json:"title"`
		Body      string `json:"body"`
		Head      string `json:"head"`
		Base      string `json:"base"`
		CanModify bool   `json:"maintainer_can_modify"`
	}{
		Title: fmt.Sprintf("flyway signal %s from %s", p.ID, p.From),
		Body: fmt.Sprintf("This adds one signed flyway signal from `%s` to your inbox, as `%s`.\n\n"+
			"Verify it with `flyway verify-pr` first. Merging records that you received it, not that you agree with it. Closing declines it.\n", p.From, p.Path),
		Head: head.owner() + ":" + d.branch,
		Base: d.repo.DefaultBranch,
	}, &pr)
	if err == nil {
		return d.receipt(transport.Offered, d.pullURL(pr.Number), ""), nil
	}
	if refused(err, http.StatusUnprocessableEntity) {
		// Another process may have opened it, and it may even be merged by now.
		if receipt, err := d.standing(ctx, ""); err != nil || receipt.Delivered {
			return receipt, err
		}
	}
	_, isRefusal := errors.AsType[*apiError](err)
	switch {
	case says(err, "not accessible by"):
		err = fmt.Errorf("%w: %w; give it write access to pull requests, or use a gh login", ErrForbidden, err)
	case says(err, "disabled"), says(err, "collaborator"), refused(err, http.StatusGone):
		err = fmt.Errorf("%w: %w; ask the owner of %s to allow yours, or use another transport", ErrPullsDisabled, err, d.repo.Name)
	case isRefusal:
		err = fmt.Errorf("the pull request was refused: %w; try again later, or ask the owner of %s whether it limits pull requests", err, d.repo.Name)
	}
	return transport.Receipt{}, err
}
