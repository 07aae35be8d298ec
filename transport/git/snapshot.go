package git

import (
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/store"
	"github.com/murmurations-ai/flyway-go/transport/internal/offer"
)

// Identity reads the identity that a repository publishes on its default branch.
// As with a folder, whoever names the repository vouches for it. url is as
// [ParseURL] returns it, but may still hold credentials, which are then used.
func (c *Client) Identity(ctx context.Context, url string) (*peers.Identity, error) {
	var id *peers.Identity
	err := c.Read(ctx, url, nil, func(ctx context.Context, s store.Store) (err error) {
		id, err = peers.ReadIdentity(ctx, s)
		return err
	})
	return id, err
}

// Read calls use with the records on a repository's default branch, in a store that is read-only,
// and that lasts only until use returns. It first fetches the identity and what is in some folders.
// Any other record may cost a request. url is as for [Client.Identity].
func (c *Client) Read(
	ctx context.Context, url string, folders []string, use func(context.Context, store.Store) error,
) error {
	identity := []string{layout.Document, layout.Statement, layout.Profile, layout.KeyHistory, layout.VouchLists}
	return c.withClone(ctx, url, append(identity, folders...), func(ctx context.Context, cl *clone) error {
		return use(ctx, snapshot{cl.objects, cl.tip})
	})
}

// A snapshot is a read-only [store.Store] over the files of one commit.
type snapshot struct {
	objects *objects
	commit  string
}

var errReadOnly = errors.New("a commit cannot be written to")

func (snapshot) Create(context.Context, string, []byte) error       { return errReadOnly }
func (snapshot) Swap(context.Context, string, []byte, []byte) error { return errReadOnly }

func (s snapshot) Get(ctx context.Context, name string, limit int) ([]byte, error) {
	if err := store.CheckName(name); err != nil {
		return nil, err
	}
	e, blocked, err := s.objects.find(ctx, s.commit, name)
	if err != nil {
		return nil, err
	}
	if e.SHA == "" && !blocked {
		return nil, fmt.Errorf("%s: %w", name, store.ErrNotFound)
	}
	return s.read(ctx, name, e, limit)
}

// read returns the content of an entry, which must be a regular file.
func (s snapshot) read(ctx context.Context, name string, e offer.Entry, limit int) ([]byte, error) {
	if !e.IsFile() {
		return nil, fmt.Errorf("%s: %w", name, store.ErrNotRegular)
	}
	data, err := s.objects.Blob(ctx, e, limit)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return data, nil
}

// List yields the records in git's order. That is also the order that a store must
// have, because git sorts a folder as if its name ended in a slash.
func (s snapshot) List(ctx context.Context, dir string, limit int) iter.Seq2[store.Record, error] {
	return func(yield func(store.Record, error) bool) {
		err := s.walk(ctx, dir, func(c change) error {
			if store.CheckName(c.path) != nil {
				return nil //nolint:nilerr // a file such as .gitignore is no record
			}
			data, err := s.read(ctx, c.path, c.entry, limit)
			if err != nil && !store.Unusable(err) {
				return err
			}
			if !yield(store.Record{Name: c.path, Data: data, Err: err}, nil) {
				return errStop
			}
			return nil
		})
		if err != nil {
			yield(store.Record{}, err)
		}
	}
}

// walk calls visit for each file under dir, by comparing that folder with an empty one.
func (s snapshot) walk(ctx context.Context, dir string, visit func(change) error) error {
	if err := store.CheckFolder(dir); err != nil {
		return err
	}
	folder, _, err := s.objects.find(ctx, s.commit, dir)
	if err != nil || !folder.IsFolder() {
		return err
	}
	return s.objects.compare(ctx, "", folder.SHA, dir, visit)
}
