package git

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/murmurations-ai/flyway-go/transport"
	"github.com/murmurations-ai/flyway-go/transport/internal/offer"
)

// staged is where the commit waits in the clone.
const staged = "refs/flyway/offer"

// commit puts the file on top of the default branch. git fast-import needs no
// index, author or signing key, and reads no other file. The date is the
// signal's, so that racing senders make one and the same commit.
func (d *delivery) commit(ctx context.Context) error {
	title := offer.Title(d.parcel) + "\n"
	script := fmt.Sprintf("commit %s\ncommitter flyway <flyway@flyway.invalid> %d +0000\ndata %d\n%sfrom %s\nM 100644 inline %s\ndata %d\n%s\n",
		staged, max(d.signal.Header().SentAt.Unix(), 0), len(title), title, d.tip, d.parcel.Path, len(d.parcel.Data), d.parcel.Data)
	_, err := d.feed(ctx, strings.NewReader(script), "fast-import", "--quiet")
	return err
}

// commitAsUser makes the commit again with the user's name, and their signature
// if they sign commits.
func (d *delivery) commitAsUser(ctx context.Context) error {
	args := []string{"commit-tree", "-p", d.tip, "-m", offer.Title(d.parcel), staged + "^{tree}"}
	if signs, _ := d.git(ctx, "config", "--type=bool", "commit.gpgSign"); signs == "true" {
		args = append(args, "-S")
		d.env = append(d.env, "GPG_TTY=", "DISPLAY=", "WAYLAND_DISPLAY=") // where gpg would ask
	}
	commit, err := d.git(ctx, args...)
	if err == nil {
		_, err = d.git(ctx, "update-ref", staged, commit)
	}
	return err
}

// wantsUser reports whether a host refused a commit for who made it.
func wantsUser(err error) bool {
	return says(err, "[remote rejected]") && says(err, "signature", "signed", "unverified commit", "committer", "author's", "author '")
}

var (
	rejection  = regexp.MustCompile(`(?m)^!\t[^\t]*\t(.{1,500})`)
	openedPull = regexp.MustCompile(`:(refs/pull/[0-9]{1,9}/head)\t`)
)

func (d *delivery) push(ctx context.Context, refspec string, options ...string) (string, error) {
	args := []string{"push", "--porcelain"}
	for _, option := range options {
		args = append(args, "--push-option="+option)
	}
	out, err := d.git(ctx, append(args, "origin", refspec)...)
	if f, ok := errors.AsType[*failure](err); ok {
		// With --porcelain, the reason for a rejection is in the standard output.
		if match := rejection.FindStringSubmatch(out); match != nil {
			_ = f.add(d.session, match[1])
		}
	}
	return out, err
}

// offer pushes the commit in the first of these ways that the host takes:
//
//  1. to the parcel's branch, with GitLab's options for a merge request;
//  2. without them, if the host takes no options;
//  3. made by the user, if the host has a rule on authors or signatures;
//  4. as a request for review.
func (d *delivery) offer(ctx context.Context) (transport.Receipt, error) {
	if err := d.commit(ctx); err != nil {
		return transport.Receipt{}, err
	}
	refspec := staged + ":" + d.ownRef()
	options := []string{"merge_request.create", "merge_request.target=" + d.branch, "merge_request.title=" + offer.Title(d.parcel)}
	_, err := d.push(ctx, refspec, options...)
	if says(err, "push option", "push-option") {
		options = nil
		_, err = d.push(ctx, refspec)
	}
	if wantsUser(err) {
		if failed := d.commitAsUser(ctx); failed != nil {
			return transport.Receipt{}, also(err, "committing in your name", failed)
		}
		_, err = d.push(ctx, refspec, options...)
	}
	switch {
	case err == nil:
		return d.receipt(transport.Offered, d.ownRef()), nil
	case options != nil && says(err, "[remote rejected]"):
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
	switch pull := openedPull.FindStringSubmatch(out); {
	case err == nil && pull != nil:
		return d.receipt(transport.Offered, pull[1]), nil
	case err == nil:
		// The host took the name for an ordinary ref, which nobody would look at.
		_, _ = d.push(ctx, ":"+review)
		return transport.Receipt{}, refusal
	case says(err, "same with old commit", "same as the old commit", "force-push"):
		// Our pull request is open, but too old to have been looked at.
		return d.receipt(transport.Offered, review), nil
	case says(err, "[remote rejected]"):
		return transport.Receipt{}, also(refusal, "asking for a pull request", err)
	default:
		return transport.Receipt{}, err
	}
}

// also adds to a refusal what became of the way around it.
func also(refusal error, attempt string, err error) error {
	if f, ok := errors.AsType[*failure](err); ok {
		return fmt.Errorf("%w (%s failed too: %s)", refusal, attempt, f.said)
	}
	return err
}
