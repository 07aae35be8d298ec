package transport

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/store"
)

const localName = "local-fs"

// ToDir returns the local-fs transport, which writes the inbox of the repository
// at path. It first checks that the repository is the recipient's, and follows
// no symlink inside it.
func ToDir(path string) Transport { return toDir(path) }

type toDir string

func (toDir) Name() string { return localName }

func (d toDir) Deliver(ctx context.Context, p Parcel) (Receipt, error) {
	if d == "" {
		return Receipt{}, errors.New("the path of the recipient's repository is empty")
	}
	folder, err := filepath.Abs(string(d))
	if err != nil {
		return Receipt{}, err
	}
	// Also kept on failure, so that the signal can be resent to the same place.
	r := Receipt{Ref: fileIn(folder, p)}
	dir, err := store.OpenDir(folder)
	if errors.Is(err, fs.ErrNotExist) {
		return r, fmt.Errorf("%w (%w)", notTheirFolder(folder, p.To), err)
	}
	if err != nil {
		return r, err
	}
	defer func() { _ = dir.Close() }() // writes are synced before they return
	_, err = ToStore(dir).Deliver(ctx, p)
	if errors.Is(err, peers.ErrNoIdentity) || errors.Is(err, errOtherOwner) {
		return r, fmt.Errorf("%w (%w)", notTheirFolder(folder, p.To), err)
	}
	if err != nil {
		return r, fmt.Errorf("%s: %w", folder, err)
	}
	r.State = Accepted
	return r, nil
}

func notTheirFolder(folder string, peer did.DID) error {
	return fmt.Errorf("%w: the repository of %s is not at %s: if it has moved, resend with its new path", ErrNoRoute, peer, folder)
}

// OwnerOf returns whose inbox a transport from [ToDir] or [ToStore] writes. For any
// other transport it returns the zero DID, and also if no identity can be read there:
// a delivery then gives the cause.
func OwnerOf(ctx context.Context, via Transport) did.DID {
	if folder := folderOf(via); folder != "" {
		dir, err := store.OpenDir(folder)
		if err != nil {
			return did.DID{}
		}
		defer func() { _ = dir.Close() }()
		via = ToStore(dir)
	}
	recipient, ok := via.(toStore)
	if !ok {
		return did.DID{}
	}
	owner, _ := peers.Owner(ctx, recipient.store)
	return owner
}

func fileIn(folder string, p Parcel) string { return filepath.Join(folder, filepath.FromSlash(p.Path)) }

// folderOf returns where a transport from [ToDir] writes, or "" for any other.
func folderOf(via Transport) string {
	d, _ := via.(toDir)
	if folder, err := filepath.Abs(string(d)); err == nil && d != "" {
		return folder
	}
	return ""
}

// Folder returns the repository that a local-fs delivery of the signal was
// meant for, or "" if the receipt is not of one.
func (r Receipt) Folder(signal *inbox.Signal) string {
	return r.route(signal.From(), signal.ID()).folder
}

// route returns the way that a signal was last to go.
func (r Receipt) route(from did.DID, id string) route {
	folder, ok := strings.CutSuffix(r.Ref, filepath.FromSlash("/"+inbox.Path(from, id)))
	if !ok || r.Transport != localName {
		folder = ""
	}
	return route{r.Transport, safeFolder(folder)}
}

// ToStore is [ToDir] for a recipient whose store is open in this process.
func ToStore(recipient store.Store) Transport { return toStore{recipient} }

var errOtherOwner = errors.New("the repository belongs to")

type toStore struct{ store store.Store }

func (toStore) Name() string { return localName }

func (s toStore) Deliver(ctx context.Context, p Parcel) (Receipt, error) {
	owner, err := peers.Owner(ctx, s.store)
	if err != nil {
		return Receipt{}, err
	}
	if owner != p.To {
		return Receipt{}, &Error{Permanent: true, Err: fmt.Errorf("%w %s, but the signal is for %s", errOtherOwner, owner, p.To)}
	}
	name, err := inbox.Drop(ctx, s.store, p.Data)
	if errors.Is(err, inbox.ErrConflict) {
		err = &Error{Permanent: true, Err: err}
	}
	if err != nil {
		return Receipt{}, err
	}
	return Receipt{State: Accepted, Ref: name}, nil
}
