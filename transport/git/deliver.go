package git

import (
	"cmp"
	"context"
	"errors"
	"fmt"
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
		switch has, err := d.holds(ctx, r.sha); {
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
