package git

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/murmurations-ai/flyway-go/internal/gitrun"
	"github.com/murmurations-ai/flyway-go/transport"
	"github.com/murmurations-ai/flyway-go/transport/internal/offer"
)

// staged is the ref in the temporary clone that points at the commit to push.
const staged = "refs/flyway/offer"

// commit puts the file on top of the default branch. It uses git fast-import, which
// needs no index, author or signing key, and reads no other file. The commit has
// the signal's date, so that two processes that send it make the same commit.
func (d *delivery) commit(ctx context.Context) error {
	date := max(d.signal.Header().SentAt.Unix(), 0)
	message := offer.Title(d.parcel) + "\n"
	var script strings.Builder
	fmt.Fprintf(&script, "commit %s\n", staged)
	fmt.Fprintf(&script, "committer flyway <flyway@flyway.invalid> %d +0000\n", date)
	fmt.Fprintf(&script, "data %d\n%s", len(message), message)
	fmt.Fprintf(&script, "from %s\n", d.tip)
	fmt.Fprintf(&script, "M 100644 inline %s\n", d.parcel.Path)
	fmt.Fprintf(&script, "data %d\n%s\n", len(d.parcel.Data), d.parcel.Data)
	_, err := d.GitWithInput(ctx, strings.NewReader(script.String()), "fast-import", "--quiet")
	return err
}

// commitAsUser makes the commit again with the user's name, their sign-off if signOff is
// set, and their signature if they sign commits.
func (d *delivery) commitAsUser(ctx context.Context, signOff bool) error {
	args := []string{"commit-tree", "-p", d.tip, "-m", offer.Title(d.parcel), staged + "^{tree}"}
	if signOff {
		identity, err := d.Git(ctx, "var", "GIT_COMMITTER_IDENT")
		if err != nil {
			return err
		}
		person, _, _ := strings.Cut(identity, ">") // the time follows the address
		args = append(args, "-m", "Signed-off-by: "+person+">")
	}
	if signs, _ := d.Git(ctx, "config", "--type=bool", "commit.gpgSign"); signs == "true" {
		args = append(args, "-S")
		// Leave gpg no terminal or window in which to ask for a passphrase.
		d.Env = append(d.Env, "GPG_TTY=", "DISPLAY=", "WAYLAND_DISPLAY=")
	}
	commit, err := d.Git(ctx, args...)
	if err == nil {
		_, err = d.Git(ctx, "update-ref", staged, commit)
	}
	return err
}

// openedPull matches the line that git push --porcelain prints when a host opens a pull request.
var openedPull = regexp.MustCompile(`:(refs/pull/[0-9]{1,9}/head)\t`)

// push runs git push with these push options, and returns its output.
func (d *delivery) push(ctx context.Context, refspec string, options ...string) (string, error) {
	var args []string
	for _, option := range options {
		args = append(args, "--push-option="+option)
	}
	return d.Push(ctx, append(args, "origin", refspec)...)
}

// offer pushes the commit in the first of these ways that the host takes:
//
//  1. to the parcel's branch, with GitLab's options for a merge request;
//  2. without them, if the host takes no options;
//  3. made by the user, if the host has a rule on authors, sign-offs or signatures;
//  4. as a request for review.
func (d *delivery) offer(ctx context.Context) (transport.Receipt, error) {
	if err := d.commit(ctx); err != nil {
		return transport.Receipt{}, err
	}
	refspec := staged + ":" + d.ownRef()
	options := []string{
		"merge_request.create",
		"merge_request.target=" + d.branch,
		"merge_request.title=" + offer.Title(d.parcel),
	}
	_, err := d.push(ctx, refspec, options...)
	if gitrun.Says(err, "push option", "push options", "does not support ''") {
		options = nil
		_, err = d.push(ctx, refspec)
	}
	// A host names one broken rule at a time, so it may ask for a sign-off only once it
	// is content with the author.
	asUser, signedOff := false, false
	for !asUser && gitrun.WantsUser(err) || !signedOff && gitrun.WantsSignOff(err) {
		asUser, signedOff = true, gitrun.WantsSignOff(err)
		if failed := d.commitAsUser(ctx, signedOff); failed != nil {
			return transport.Receipt{}, fallbackFailed(err, "committing in your name", failed)
		}
		_, err = d.push(ctx, refspec, options...)
	}
	switch {
	case err == nil:
		return d.receipt(transport.Offered, d.ownRef()), nil
	case options != nil && gitrun.Says(err, "[remote rejected]"):
		return d.askForReview(ctx, err)
	default:
		return transport.Receipt{}, err
	}
}

// askForReview pushes to refs/for/, which Gitea and Forgejo turn into a pull
// request. refusal is why the branch could not be pushed.
func (d *delivery) askForReview(ctx context.Context, refusal error) (transport.Receipt, error) {
	review := "refs/for/" + d.branch
	out, err := d.push(ctx, staged+":"+review, "topic="+offer.Branch(d.parcel), "title="+offer.Title(d.parcel))
	pull := openedPull.FindStringSubmatch(out)
	switch {
	case err == nil && pull != nil:
		return d.receipt(transport.Offered, pull[1]), nil
	case err == nil:
		// The host took the name for an ordinary ref, which nobody would look at. Delete it.
		_, _ = d.push(ctx, ":"+review)
		return transport.Receipt{}, refusal
	case gitrun.Says(err, "same with old commit", "same as the old commit",
		"`force-push` option", "`force-push` push option"):
		// Our pull request is already open. It is not among the newest, so progress missed it.
		return d.receipt(transport.Offered, review), nil
	case gitrun.Says(err, "[remote rejected]"):
		return transport.Receipt{}, fallbackFailed(refusal, "asking for a pull request", err)
	default:
		return transport.Receipt{}, err
	}
}

// fallbackFailed returns the error for a refused push whose fallback failed too, with
// err. If err is not git's own, such as a timeout, it is returned alone.
func fallbackFailed(refusal error, attempt string, err error) error {
	if f, ok := errors.AsType[*gitrun.Failure](err); ok {
		return fmt.Errorf("%w (%s failed too: %s)", refusal, attempt, f.Shown)
	}
	return err
}
