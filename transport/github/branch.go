package github

import (
	"context"
	"fmt"
	"net/http"
	"path"
	"time"

	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/transport/internal/offer"
)

// refClash is all that GitHub says when another branch is in a new one's way.
const refClash = "reference update failed"

// wantsSignature reports a refusal by a rule that demands signed commits.
func wantsSignature(err error) bool {
	return says(err, " signatures", "signed commit")
}

// brokeRule reports a refusal by a ruleset or by a branch's protection.
func brokeRule(err error) bool {
	return wantsSignature(err) || says(err, "rule violation", "protected branch", "through a pull request")
}

// commit starts the branch at base and adds the file, taking over whatever an
// earlier attempt left. It returns a 404 only if the branch could not be started.
func (d *delivery) commit(ctx context.Context, repo repoName, base string) error {
	request := map[string]string{"ref": "refs/heads/" + d.branch, "sha": base}
	err := d.write(ctx, http.MethodPost, repo.path("git/refs"), request, nil)
	created := err == nil
	switch {
	case says(err, refClash):
		return d.explainClash(ctx, repo, err)
	case created, says(err, "already exists"):
		err = d.awaitBranch(ctx, repo, func() error { return d.addFile(ctx, repo, created) })
	}
	if !brokeRule(err) {
		return err
	}
	if created {
		// The branch is empty and of no use. If this fails, a later attempt takes it over.
		_ = d.write(ctx, http.MethodDelete, repo.path("git/refs/heads", d.branch), nil, nil)
	}
	if wantsSignature(err) {
		return fmt.Errorf(`%w: %w; %s has the rule "Require signed commits": `+
			"ask its owner to exempt flyway/inbox/ branches, or use the git transport: "+
			"recognize the peer by its git URL, set commit.gpgSign in your global git settings, "+
			"resend with --transport git, and open a pull request from the branch", ErrBranchRule, err, repo)
	}
	return fmt.Errorf("%w: %w; ask the owner of %s to exempt flyway/inbox/ branches", ErrBranchRule, err, repo)
}

// awaitBranch repeats step while it fails with 404. For some seconds after creating a
// branch, GitHub may answer that it does not exist. So the error that is returned in
// the end does not wrap the 404, which callers would take for a missing permission.
func (d *delivery) awaitBranch(ctx context.Context, repo repoName, step func() error) error {
	for tries := 1; ; tries++ {
		err := step()
		if !refused(err, http.StatusNotFound) {
			return err
		}
		unseen := fmt.Errorf("%w: the branch %s of %s was created, but %s; try again in a minute",
			ErrUnreachable, d.branch, repo, err.Error())
		if err := d.pauseForBranch(ctx, tries, unseen); err != nil {
			return err
		}
	}
}

// pauseForBranch waits before another try, or returns failure if none is left.
func (d *delivery) pauseForBranch(ctx context.Context, tries int, failure error) error {
	if tries >= limits.GitHubBranchTries {
		return failure
	}
	return d.wait(ctx, time.Duration(tries)*time.Second, "new branch", failure)
}

// addFile commits the parcel's file to its branch, unless the branch has it already.
// created is whether this attempt made the branch.
func (d *delivery) addFile(ctx context.Context, repo repoName, created bool) error {
	if !created {
		if done, err := d.branchHasFile(ctx, repo); done || err != nil {
			return err
		}
	}
	request := struct {
		Message string `json:"message"`
		Branch  string `json:"branch"`
		Content []byte `json:"content"`
	}{"Add flyway signal " + d.parcel.ID, d.branch, d.parcel.Data}
	err := d.write(ctx, http.MethodPut, repo.path("contents", d.parcel.Path), request, nil)
	if refused(err, http.StatusUnprocessableEntity, http.StatusConflict) && !brokeRule(err) {
		// Another process may be delivering the same parcel.
		if done, err := d.branchHasFile(ctx, repo); done || err != nil {
			return err
		}
	}
	return err
}

// branchHasFile reports whether the parcel's branch, which exists, has the file already.
// It fails if the branch would offer anything else.
func (d *delivery) branchHasFile(ctx context.Context, repo repoName) (bool, error) {
	match, err := d.matchAt(ctx, repo, d.branch)
	if err != nil {
		return false, err
	}
	diff, err := d.compareBranch(ctx, repo, d.branch)
	switch {
	case says(err, "no common ancestor"):
		match = offer.Different
	case refused(err, http.StatusForbidden):
		// Not wrapped, so that no caller takes it for a refused write.
		return false, fmt.Errorf("the branch %s of %s could not be compared: %s; try again, or delete that branch",
			d.branch, repo, err.Error())
	case err != nil:
		return false, err
	}
	for _, f := range diff.Files {
		if f.Path != d.parcel.Path {
			match = offer.Different
		}
	}
	if match == offer.Different {
		return false, fmt.Errorf("%w: branch %s of %s holds something other than this signal; "+
			"delete that branch, and try again", ErrConflict, d.branch, repo)
	}
	return match == offer.Same, nil
}

// explainClash looks for the branch in the way. Git keeps branches as paths, so
// it cannot have both flyway and flyway/inbox/x.
func (d *delivery) explainClash(ctx context.Context, repo repoName, refusal error) error {
	for name := path.Dir(d.branch); name != "."; name = path.Dir(name) {
		_, err := d.tip(ctx, repo, name)
		if err == nil {
			return fmt.Errorf("%w: %w, because git allows no branch under another's name; "+
				"rename or delete the branch %s of %s", ErrConflict, refusal, name, repo)
		}
		if !refused(err, http.StatusNotFound) {
			return err
		}
	}
	return fmt.Errorf("%w; check that in %s no branch's name starts with %s/ "+
		"and no rule restricts new branches, and try again", refusal, repo, d.branch)
}
