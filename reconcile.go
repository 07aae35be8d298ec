package flyway

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/actions"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/ledger"
	"github.com/murmurations-ai/flyway-go/internal/strict"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/store"
	"github.com/murmurations-ai/flyway-go/transport"
	"github.com/murmurations-ai/flyway-go/transport/git"
)

// ReconcileOptions are the choices in reconciling. With none of Copy, GitURL and Ask, the peer is
// read at its git URL, else asked at its inbox URL, else read in its folder, else asked by
// whatever route we have. Asking needs Fetch, so without that the folder comes before the inbox.
type ReconcileOptions struct {
	// Copy is a copy of the peer's repository, and GitURL is where to read one.
	Copy   store.Store
	GitURL string
	// Ask reads no copy. It sends the peer a signed request, which the peer's [Murmuration.Sync]
	// answers by delivering again. Repeat the call while the result is Pending.
	Ask bool
	// Fetch takes, through the gate, what the peer has sent us and we lack.
	Fetch bool
	// Ours, with Fetch, is shown the signals of ours that the peer has and we lack, oldest first.
	// They are taken back only if it returns true. Whoever has stolen our key can have signed some.
	// If Ours is set, a copy also gives back a lost change of our key, provided that we hold the new key.
	Ours func([]*Signal) bool
}

// Reconcile compares our records with a copy of a recognized peer's repository.
// It trusts only the keys that we pinned, and changes nothing.
func (m *Murmuration) Reconcile(ctx context.Context, theirs store.Store) (*inbox.Reconciliation, error) {
	c, err := ledger.Reconcile(ctx, m.records, theirs)
	if err != nil {
		return nil, err
	}
	return &c.Reconciliation, nil
}

// ReconcileWith is [Murmuration.Reconcile] for a peer wherever it is, and can also take back what we
// have lost. The differences are those that remain. Repeating it does no harm, and finishes a call that
// failed. docs/recovery.md says what to do after restoring a backup. opts may be nil.
func (m *Murmuration) ReconcileWith(ctx context.Context, id DID, opts *ReconcileOptions) (*inbox.Reconciliation, error) {
	peer, err := m.recognized(ctx, id)
	if err != nil {
		return nil, err
	}
	folder, err := m.courier.Folder(ctx, id)
	if err != nil {
		return nil, err
	}
	r := &reconciling{m: m, peer: id, opts: orZero(opts)}
	r.opts.GitURL = cmp.Or(r.opts.GitURL, peer.GitURL)
	hasCopy := r.opts.Copy != nil || r.opts.GitURL != ""
	// A folder may be an old copy, so to fetch, a peer's inbox comes first.
	readsFolder := folder != "" && (!r.opts.Fetch || peer.InboxURL == "")
	asks := r.opts.Ask || !hasCopy && !readsFolder
	switch {
	case asks && !r.opts.Fetch:
		return nil, fmt.Errorf("%w: without a copy of the repository of %s there is nothing to compare with; "+
			"give its path or git URL, or fetch, which asks the peer", transport.ErrNoRoute, id)
	case asks:
		return r.byAsking(ctx)
	case !hasCopy:
		dir, err := store.OpenDir(folder)
		if err != nil {
			return nil, err
		}
		defer func() { _ = dir.Close() }()
		r.opts.Copy = dir
	}
	return r.byCopy(ctx)
}

// A reconciling is one call of ReconcileWith.
type reconciling struct {
	m     *Murmuration
	peer  DID
	opts  ReconcileOptions
	taken []inbox.Difference
}

// byCopy compares and takes in turn, until there is nothing more to take.
func (r *reconciling) byCopy(ctx context.Context) (*inbox.Reconciliation, error) {
	for {
		c, err := r.compare(ctx)
		if err != nil {
			return nil, err
		}
		before := len(r.taken)
		peerHasFile := func(id string) bool {
			return slices.ContainsFunc(c.Differences, func(d inbox.Difference) bool {
				return d.From.IsZero() && d.ID == id && d.TheirPath != ""
			})
		}
		if r.opts.Fetch {
			if err := r.take(ctx, c, peerHasFile); err != nil {
				return nil, err
			}
		}
		if len(r.taken) == before {
			c.Taken = r.taken
			return &c.Reconciliation, nil
		}
	}
}

// compare reads the peer's copy.
func (r *reconciling) compare(ctx context.Context) (c *ledger.Comparison, _ error) {
	m := r.m
	read := func(ctx context.Context, theirs store.Store) error {
		identity, err := peers.ReadIdentity(ctx, strict.Wrap(theirs))
		if err != nil {
			return fmt.Errorf("the peer's copy: %w", err)
		}
		if identity.DID() != r.peer {
			return fmt.Errorf("%w: the copy is of %s, not %s", inbox.ErrNotAllowed, identity.DID(), r.peer)
		}
		if r.opts.Fetch && r.opts.Ours != nil {
			if restored, err := m.registry.RestoreKeys(ctx, theirs, m.findSigner); err != nil {
				return err
			} else if restored {
				r.taken = append(r.taken, inbox.Difference{Kind: inbox.WeLack, OurPath: layout.KeyHistory})
			}
		}
		// We may also have lost that we followed its key.
		if r.opts.Fetch {
			if _, err := m.followCopy(ctx, identity); err != nil {
				return err
			}
		}
		c, err = ledger.Reconcile(ctx, m.records, theirs)
		return err
	}
	if r.opts.Copy != nil {
		err := read(ctx, r.opts.Copy)
		return c, err
	}
	folders := []string{
		layout.Outbox.Folder(m.self), layout.Inbox.Folder(m.self), layout.Agreements,
		layout.ReceiptOf(layout.Outbox.Folder(m.self)),
	}
	err := git.New(git.Options{Logger: m.opts.Logger}).Read(ctx, r.opts.GitURL, folders, read)
	return c, err
}

// take stores what a comparison has found, and writes the agreements' files that were lost with it,
// or those that are wanted if that is set. After a no to our own signals, it does not ask again.
func (r *reconciling) take(ctx context.Context, c *ledger.Comparison, wanted func(id string) bool) error {
	var ours []*Signal
	for _, d := range c.Differences {
		if d.Signal != nil {
			ours = append(ours, d.Signal)
		}
	}
	slices.SortStableFunc(ours, func(a, b *Signal) int { return a.SentAt().Compare(b.SentAt()) })
	if len(ours) > 0 && r.opts.Ours != nil && !r.opts.Ours(ours) {
		r.opts.Ours = nil
	}
	taken, err := actions.Take(ctx, r.m.records, c, r.opts.Ours != nil)
	r.taken = append(r.taken, taken...)
	if err != nil {
		return err
	}
	ids, err := actions.WriteLostFiles(ctx, r.m.records, r.peer, wanted)
	for _, id := range ids {
		r.taken = append(r.taken, inbox.Difference{Kind: inbox.WeLack, ID: id, OurPath: layout.Agreement(id)})
	}
	return err
}
