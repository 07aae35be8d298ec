package github

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/murmurations-ai/flyway-go/transport"
	"github.com/murmurations-ai/flyway-go/transport/internal/offer"
)

// Deliver implements [transport.Transport]. If the parcel is already offered,
// accepted or declined, it reports that and writes nothing; see
// [Options.Reoffer]. Declined is a state, not an error. Every error is a
// [*transport.Error].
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
		return c.receipt(transport.Recorded, "", err.Error()), failure(err)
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

// open opens the pull request. Its text holds only the DID, the id and the
// path, none of which can have a backtick or an at sign.
func (d *delivery) open(ctx context.Context, head repoName) (transport.Receipt, error) {
	p := d.parcel
	request := struct {
		Title     string `json:"title"`
		Body      string `json:"body"`
		Head      string `json:"head"`
		Base      string `json:"base"`
		CanModify bool   `json:"maintainer_can_modify"`
	}{
		Title: offer.Title(p),
		Body: fmt.Sprintf("This adds one signed flyway signal from `%s` to your inbox, as `%s`.\n\n"+
			"Verify it with `flyway verify-pr` first. Merging records that you received it, not that you agree with it. Closing declines it.\n", p.From, p.Path),
		Head: head.owner() + ":" + d.branch,
		Base: d.repo.DefaultBranch,
	}
	var pr pull
	var err error
	for tries := 1; ; tries++ {
		// An invalid head is how this call fails to find a new branch.
		if err = d.write(ctx, http.MethodPost, d.repo.Name.path("pulls"), request, &pr); !says(err, "head invalid") {
			break
		}
		if stop := d.pauseForBranch(ctx, tries, err); stop != nil {
			err = stop
			break
		}
	}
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
