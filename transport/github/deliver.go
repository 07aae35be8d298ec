package github

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/limits"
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
		err = d.retryWrites(ctx, func() (err error) {
			receipt, err = d.attempt(ctx)
			return err
		})
		err = d.withTokenSource(err)
	}
	if err != nil {
		return c.receipt(transport.Recorded, "", err.Error()), transportError(err)
	}
	return receipt, nil
}

// A delivery is one parcel on its way to one repository.
type delivery struct {
	*call
	parcel transport.Parcel
	branch string     // the one that offers the parcel
	repo   repository // the recipient's
	user   string     // our login; empty for an app
}

// prepare checks the parcel, then learns where it goes and who we are.
func (c *Client) prepare(ctx context.Context, p transport.Parcel) (*delivery, error) {
	owner, name, ok := p.To.GitHubRepo()
	if newOwner, newName, moved := layout.GitHubRepoAt(p.To, p.GitURL); moved {
		owner, name = newOwner, newName
	}
	target := repoName(owner + "/" + name)
	if !ok || target.check() != nil {
		return nil, fmt.Errorf("%w: %s names no repository there; use the git, url-webhook or local-fs transport",
			ErrNotGitHub, p.To)
	}
	if err := offer.CheckParcel(p); err != nil {
		return nil, offer.Permanent(err)
	}
	d := &delivery{parcel: p, branch: offer.Branch(p)}
	if len("refs/heads/"+d.branch) > limits.GitHubRef {
		err := fmt.Errorf("the sender's DID and the id make a branch name over GitHub's limit of %d bytes; "+
			"use the url-webhook or local-fs transport", limits.GitHubRef)
		return nil, &transport.Error{Cause: transport.CauseTransport, Permanent: true, Err: err}
	}
	var err error
	if d.call, err = c.begin(ctx); err != nil {
		return nil, err
	}
	if d.repo, err = d.repository(ctx, target); err != nil {
		return nil, err
	}
	d.user, err = d.login(ctx)
	return d, err
}

func (c *Client) receipt(state transport.State, ref, detail string) transport.Receipt {
	return transport.Receipt{
		Transport: c.Name(), State: state, At: c.opts.Now(), Ref: ref, Detail: detail,
		Delivered: state == transport.Offered || state == transport.Accepted,
	}
}

// attempt offers the parcel, unless that has been done already.
func (d *delivery) attempt(ctx context.Context) (transport.Receipt, error) {
	receipt, err := d.progress(ctx, "")
	if err != nil || receipt.Delivered {
		return receipt, err
	}
	if receipt.State == transport.Declined && !d.opts.Reoffer {
		return receipt, nil
	}
	if err := d.checkTakesPulls(); err != nil {
		return receipt, err
	}
	head, err := d.push(ctx)
	if err != nil {
		return receipt, err
	}
	return d.openPull(ctx, head)
}

// checkTakesPulls fails if the repository would refuse our pull request. Asking first
// spares the sender a fork that would be of no use.
func (d *delivery) checkTakesPulls() error {
	switch {
	case d.repo.Archived:
		return fmt.Errorf("%w: %s is archived; ask its owner to unarchive it", ErrPullsDisabled, d.repo.Name)
	case d.repo.takesNoPulls():
		return fmt.Errorf("%w: %s takes none; ask its owner to turn them on, or use another transport",
			ErrPullsDisabled, d.repo.Name)
	case d.repo.PullPolicy == "collaborators_only" && !d.mayPush():
		return fmt.Errorf("%w: %s takes them from collaborators only; "+
			"ask its owner to add you, or use another transport", ErrPullsDisabled, d.repo.Name)
	default:
		return nil
	}
}

// mayPush guesses whether we can push to the recipient's repository. It cannot know:
// GitHub reports the user's role, not the token's scope, and nothing useful for an app.
func (d *delivery) mayPush() bool {
	return d.user == "" || d.repo.Permissions == nil || d.repo.Permissions.Push
}

// canFork reports whether we could have a fork. An app cannot, nor can the repository's owner.
func (d *delivery) canFork() bool {
	return d.user != "" && !strings.EqualFold(d.user, d.repo.Name.owner())
}

// openPull opens the pull request from the parcel's branch in the repository head.
func (d *delivery) openPull(ctx context.Context, head repoName) (transport.Receipt, error) {
	pr, err := d.postPull(ctx, head)
	if err == nil {
		return d.receipt(transport.Offered, d.pullURL(pr.Number), ""), nil
	}
	if refused(err, http.StatusUnprocessableEntity) {
		// Another process may have opened it, and it may even be merged by now.
		if receipt, err := d.progress(ctx, ""); err != nil || receipt.Delivered {
			return receipt, err
		}
	}
	switch {
	case says(err, "not accessible by"):
		err = fmt.Errorf("%w: %w; give it write access to pull requests, or use a gh login", ErrForbidden, err)
	case says(err, "disabled", "collaborator"), refused(err, http.StatusGone):
		err = fmt.Errorf("%w: %w; ask the owner of %s to allow yours, or use another transport",
			ErrPullsDisabled, err, d.repo.Name)
	case isRefusal(err):
		err = fmt.Errorf("the pull request was refused: %w; "+
			"try again later, or ask the owner of %s whether it limits pull requests", err, d.repo.Name)
	}
	return transport.Receipt{}, err
}

// postPull asks for the pull request, and asks again while GitHub does not yet see
// the new branch. The text needs no escaping: it holds only the DID, the id and the
// path, none of which can have a backtick or an at sign.
func (d *delivery) postPull(ctx context.Context, head repoName) (pull, error) {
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
			"Verify it with `flyway verify-pr` first. "+
			"Merging records that you received it, not that you agree with it. Closing declines it.\n", p.From, p.Path),
		Head: head.owner() + ":" + d.branch,
		Base: d.repo.DefaultBranch,
	}
	for tries := 1; ; tries++ {
		var pr pull
		err := d.write(ctx, http.MethodPost, d.repo.Name.path("pulls"), request, &pr)
		if !says(err, "head invalid") {
			return pr, err
		}
		if err := d.pauseForBranch(ctx, tries, err); err != nil {
			return pull{}, err
		}
	}
}
