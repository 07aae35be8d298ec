package git

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/internal/gitrun"
	"github.com/murmurations-ai/flyway-go/internal/layout"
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
		if r, err := d.progress(ctx, ""); err != nil || r.Delivered {
			return r, err
		}
		if err := d.checkOwner(ctx); err != nil {
			return transport.Receipt{}, err
		}
		r, err := d.offer(ctx)
		if gitrun.Says(err, "[rejected]", "[remote rejected]") {
			// Another process may have delivered the same parcel meanwhile.
			if latest, _ := d.progress(ctx, ""); latest.Delivered {
				return latest, nil
			}
		}
		return r, err
	})
}

// Track implements [transport.Tracker]. Git does not show that a pull request
// was closed, so the state is never Declined. It is Recorded once no branch or ref has
// the file, as when a host drops a closed request's ref.
func (c *Client) Track(ctx context.Context, p transport.Parcel, last transport.Receipt) (transport.Receipt, error) {
	return c.withDelivery(ctx, p, func(ctx context.Context, d *delivery) (transport.Receipt, error) {
		return d.progress(ctx, last.Ref)
	})
}

// A delivery is one parcel on its way to one repository.
type delivery struct {
	*clone
	parcel transport.Parcel
	signal *envelope.Envelope
}

// A deliveryFunc sends a parcel, or finds out how far it has got.
type deliveryFunc func(context.Context, *delivery) (transport.Receipt, error)

// withDelivery checks the parcel, and runs do in a clone of its recipient's
// repository. After any error the receipt's state is Recorded.
func (c *Client) withDelivery(ctx context.Context, p transport.Parcel, do deliveryFunc) (transport.Receipt, error) {
	r := transport.Receipt{Transport: c.Name(), State: transport.Recorded}
	if err := offer.CheckParcel(p); err != nil {
		return r, offer.Permanent(err)
	}
	signal, err := envelope.Parse(p.Data)
	if err != nil {
		return r, offer.Permanent(err)
	}
	if p.GitURL == "" {
		err := fmt.Errorf("no git URL is on file for %s; "+
			"recognize it by the URL of its repository, or use another transport", p.To)
		return r, &transport.Error{Cause: transport.CauseTransport, Permanent: true, Err: err}
	}
	needed := []string{layout.Document, p.Path}
	err = c.withClone(ctx, p.GitURL, needed, func(ctx context.Context, cl *clone) error {
		reached, err := do(ctx, &delivery{cl, p, signal})
		if err == nil {
			r = reached
		}
		return err
	})
	return r, classify(err)
}

// checkOwner refuses a repository that does not publish the recipient's identity.
func (d *delivery) checkOwner(ctx context.Context) error {
	owner, err := peers.Owner(ctx, snapshot{d.objects, d.tip})
	switch {
	case errors.Is(err, peers.ErrNoIdentity), errors.Is(err, peers.ErrBadIdentity), store.Unusable(err):
		return offer.Permanent(err)
	case err != nil:
		return err
	case owner != d.parcel.To:
		err := fmt.Errorf("the repository belongs to %s, but the signal is for %s", owner, d.parcel.To)
		return offer.Permanent(err)
	default:
		return nil
	}
}

func (d *delivery) receipt(state transport.State, refName string) transport.Receipt {
	r := transport.Receipt{Transport: d.Name(), State: state, Delivered: state != transport.Recorded}
	if r.Delivered {
		r.Ref = d.remote.shown + "#" + strings.TrimPrefix(refName, "refs/heads/")
	}
	return r
}

// ownRef is the full name of the parcel's branch.
func (d *delivery) ownRef() string { return "refs/heads/" + offer.Branch(d.parcel) }

// progress reports how far the parcel has got. It is accepted if the default branch
// has its file, and offered if its own branch or a pull request has. lastRef is
// the Ref of an earlier receipt, or empty.
func (d *delivery) progress(ctx context.Context, lastRef string) (transport.Receipt, error) {
	recorded := d.receipt(transport.Recorded, "")
	match, err := d.matchAt(ctx, d.tip)
	switch {
	case err != nil:
		return recorded, err
	case match == offer.Same:
		return d.receipt(transport.Accepted, d.branch), nil
	case match == offer.Different:
		return recorded, fmt.Errorf("%w: the default branch has something else at or above %s; "+
			"ask the recipient to remove that file, then resend", ErrConflict, d.parcel.Path)
	}
	refs, err := d.candidates(ctx, lastRef)
	if err != nil {
		return recorded, err
	}
	if err := d.fetch(ctx, refs, d.depth...); err != nil {
		return recorded, err
	}
	for _, r := range refs {
		// A ref's name proves nothing about what is on it.
		match, err := d.matchAt(ctx, r.sha)
		switch {
		case err != nil && !errors.Is(err, errBadTree):
			return recorded, err
		case match == offer.Same:
			return d.receipt(transport.Offered, r.name), nil
		case r.name == d.ownRef():
			return recorded, fmt.Errorf("%w: the branch %s does not hold this signal; "+
				"delete that branch, and try again", ErrConflict, offer.Branch(d.parcel))
		}
	}
	return recorded, nil
}

// candidates returns the refs that may offer the parcel: its own branch if that
// exists, and otherwise the newest pull requests and the one that lastRef names.
func (d *delivery) candidates(ctx context.Context, lastRef string) ([]ref, error) {
	pulls, others, err := d.listRefs(ctx, d.ownRef())
	if err != nil {
		return nil, err
	}
	own := slices.DeleteFunc(others, func(r ref) bool { return r.name != d.ownRef() })
	if len(own) > 0 {
		return own, nil
	}
	var refs []ref
	for i, r := range pulls {
		if i < limits.GitPullsToSend || strings.HasSuffix(lastRef, "#"+r.name) {
			refs = append(refs, r)
		}
	}
	return refs, nil
}

// matchAt compares what a commit has at the parcel's path with the parcel.
func (d *delivery) matchAt(ctx context.Context, commit string) (offer.Match, error) {
	data, err := snapshot{d.objects, commit}.Get(ctx, d.parcel.Path, limits.Record)
	switch {
	case errors.Is(err, store.ErrNotFound):
		return offer.Absent, nil
	case err != nil && !store.Unusable(err):
		return offer.Absent, err
	case err == nil && d.signal.Matches(data):
		return offer.Same, nil
	default:
		return offer.Different, nil
	}
}
