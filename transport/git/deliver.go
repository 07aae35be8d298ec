package git

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/store"
	"github.com/murmurations-ai/flyway-go/transport"
	"github.com/murmurations-ai/flyway-go/transport/internal/offer"
)

// Deliver implements [transport.Transport], for the repository at the parcel's
// GitURL. If the parcel is offered or accepted already, it reports that and
// writes nothing. Otherwise it pushes a branch, for which GitLab opens a merge
// request. If that is refused it asks for a pull request, which Gitea and Forgejo
// open for anyone who may read.
//
// The receipt's Ref is the URL, "#", and the branch or ref that has the file.
func (c *Client) Deliver(ctx context.Context, p transport.Parcel) (transport.Receipt, error) {
	return c.withDelivery(ctx, p, func(ctx context.Context, d *delivery) (transport.Receipt, error) {
		if r, err := d.standing(ctx, ""); err != nil || r.Delivered {
			return r, err
		}
		owner, err := peers.Owner(ctx, snapshot{d.objects, d.tip})
		if err == nil && owner != p.To {
			return transport.Receipt{}, permanent(fmt.Errorf("the repository belongs to %s, but the signal is for %s", owner, p.To))
		}
		if errors.Is(err, peers.ErrNoIdentity) || errors.Is(err, peers.ErrBadIdentity) || store.Unusable(err) {
			err = permanent(err)
		}
		if err != nil {
			return transport.Receipt{}, err
		}
		r, err := d.offer(ctx)
		if err != nil && says(err, "rejected") {
			// Another process may have delivered the same parcel meanwhile.
			if now, _ := d.standing(ctx, ""); now.Delivered {
				return now, nil
			}
		}
		return r, err
	})
}

// Track implements [transport.Tracker]. Git does not show that a pull request
// was closed, so the state is never Declined.
func (c *Client) Track(ctx context.Context, p transport.Parcel, last transport.Receipt) (transport.Receipt, error) {
	return c.withDelivery(ctx, p, func(ctx context.Context, d *delivery) (transport.Receipt, error) {
		return d.standing(ctx, last.Ref)
	})
}

// A delivery is one parcel on its way to one repository.
type delivery struct {
	*clone
	parcel transport.Parcel
	signal *envelope.Envelope
}

func (c *Client) withDelivery(ctx context.Context, p transport.Parcel, do func(context.Context, *delivery) (transport.Receipt, error)) (transport.Receipt, error) {
	r := transport.Receipt{Transport: c.Name(), State: transport.Recorded}
	signal, err := envelope.Parse(p.Data)
	if err = cmp.Or(offer.CheckParcel(p), err); err != nil {
		return r, permanent(err)
	}
	if p.GitURL == "" {
		return r, permanent(fmt.Errorf("no git URL is on file for %s; recognize it by the URL of its repository, or use another transport", p.To))
	}
	err = c.withClone(ctx, p.GitURL, func(ctx context.Context, cl *clone) error {
		reached, err := do(ctx, &delivery{cl, p, signal})
		if err == nil {
			r = reached
		}
		return err
	})
	return r, classify(err)
}

func (d *delivery) receipt(state transport.State, refName string) transport.Receipt {
	r := transport.Receipt{Transport: d.Name(), State: state, Delivered: state != transport.Recorded}
	if r.Delivered {
		r.Ref = d.remote.shown + "#" + strings.TrimPrefix(refName, "refs/heads/")
	}
	return r
}

func (d *delivery) ownRef() string { return "refs/heads/" + offer.Branch(d.parcel) }

// standing looks for the file on the default branch, on the parcel's own branch,
// and then in the newest pull requests and the one that lastRef names.
func (d *delivery) standing(ctx context.Context, lastRef string) (transport.Receipt, error) {
	recorded := d.receipt(transport.Recorded, "")
	switch has, err := d.holds(ctx, d.tip); {
	case err != nil:
		return recorded, err
	case has == same:
		return d.receipt(transport.Accepted, d.branch), nil
	case has == different:
		return recorded, fmt.Errorf("%w: the default branch has something else at or above %s; reconcile with the recipient, or send a new signal", ErrConflict, d.parcel.Path)
	}
	pulls, others, err := d.listRefs(ctx, d.ownRef())
	if err != nil {
		return recorded, err
	}
	refs := slices.DeleteFunc(others, func(r ref) bool { return r.name != d.ownRef() })
	if len(refs) == 0 {
		for i, r := range pulls {
			if i < limits.GitPullsToSend || strings.HasSuffix(lastRef, "#"+r.name) {
				refs = append(refs, r)
			}
		}
	}
	if err := d.fetch(ctx, refs, "--depth=1"); err != nil {
		return recorded, err
	}
	for _, r := range refs {
		// A ref's name proves nothing about what is on it.
		switch has, err := d.holds(ctx, r.commit); {
		case err != nil && !errors.Is(err, errBadTree):
			return recorded, err
		case has == same:
			return d.receipt(transport.Offered, r.name), nil
		case r.name == d.ownRef():
			return recorded, fmt.Errorf("%w: the branch %s does not hold this signal; delete that branch, and try again", ErrConflict, offer.Branch(d.parcel))
		}
	}
	return recorded, nil
}

// A holding is what a commit has at the parcel's path.
type holding int

const (
	absent holding = iota
	same
	different
)

func (d *delivery) holds(ctx context.Context, commit string) (holding, error) {
	data, err := snapshot{d.objects, commit}.Get(ctx, d.parcel.Path, limits.Record)
	switch {
	case errors.Is(err, store.ErrNotFound):
		return absent, nil
	case err != nil && !store.Unusable(err):
		return absent, err
	case err == nil && d.signal.Matches(data):
		return same, nil
	default:
		return different, nil
	}
}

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

// staged is where the commit waits in the clone.
const staged = "refs/flyway/offer"

func (d *delivery) push(ctx context.Context, refspec string, options ...string) (string, error) {
	args := []string{"push", "--porcelain"}
	for _, option := range options {
		args = append(args, "--push-option="+option)
	}
	out, err := d.git(ctx, append(args, "origin", refspec)...)
	if f, ok := errors.AsType[*failure](err); ok {
		// With --porcelain, the reason for a rejection is in the standard output.
		if match := rejection.FindStringSubmatch(out); match != nil {
			f.said += " " + d.cause(match[1])
		}
	}
	return out, err
}

var (
	rejection  = regexp.MustCompile(`(?m)^!\t[^\t]*\t(.{1,500})`)
	openedPull = regexp.MustCompile(`:(refs/pull/[0-9]{1,9}/head)\t`)
)

func (d *delivery) offer(ctx context.Context) (transport.Receipt, error) {
	if err := d.commit(ctx); err != nil {
		return transport.Receipt{}, err
	}
	title := offer.Title(d.parcel)
	_, err := d.push(ctx, staged+":"+d.ownRef(), "merge_request.create", "merge_request.target="+d.branch, "merge_request.title="+title)
	takesOptions := !says(err, "push option", "push-option")
	if !takesOptions {
		_, err = d.push(ctx, staged+":"+d.ownRef())
	}
	if err == nil {
		return d.receipt(transport.Offered, d.ownRef()), nil
	}
	if !takesOptions || !says(err, "[remote rejected]") {
		return transport.Receipt{}, err
	}
	review := "refs/for/" + d.branch
	out, again := d.push(ctx, staged+":"+review, "topic="+offer.Branch(d.parcel), "title="+title)
	if match := openedPull.FindStringSubmatch(out); again == nil && match != nil {
		return d.receipt(transport.Offered, match[1]), nil
	}
	if again == nil {
		// The host took the name for an ordinary ref, which nobody would look at.
		_, _ = d.push(ctx, ":"+review)
		return transport.Receipt{}, err
	}
	if says(again, "same with old commit", "same as the old commit", "force-push") {
		// Our pull request is open, but too old to have been looked at.
		return d.receipt(transport.Offered, review), nil
	}
	if !says(again, "[remote rejected]") {
		return transport.Receipt{}, again
	}
	return transport.Receipt{}, fmt.Errorf("%w (asking for a pull request was refused too: %s)", err, reason(again))
}

func reason(err error) string {
	if f, ok := errors.AsType[*failure](err); ok {
		return f.said
	}
	return err.Error()
}
