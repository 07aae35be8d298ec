package transport

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/records"
	"github.com/murmurations-ai/flyway-go/internal/strict"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/store"
)

// A Folder is the local-fs transport. It writes the inbox of the repository at this path,
// once it has checked that the repository is the recipient's. It follows no symlink inside it.
type Folder string

// FolderName is the name of the transports from [ToDir] and [ToStore].
const FolderName = "local-fs"

// ToDir returns the transport that delivers straight into the repository at path.
func ToDir(path string) Transport { return Folder(path) }

// Name returns [FolderName].
func (Folder) Name() string { return FolderName }

// Deliver writes the parcel's file. If the recipient's repository is not there, the error wraps [ErrNoRoute].
func (f Folder) Deliver(ctx context.Context, p Parcel) (Receipt, error) {
	if f == "" {
		return Receipt{}, fmt.Errorf("%w: the path of the recipient's repository is empty", ErrNoRoute)
	}
	folder, err := filepath.Abs(string(f))
	if err != nil {
		return Receipt{}, err
	}
	// The place is also kept on failure, so that the signal can be resent to it.
	r := Receipt{Ref: filepath.Join(folder, filepath.FromSlash(p.Path))}
	dir, err := store.OpenDir(folder)
	if errors.Is(err, fs.ErrNotExist) {
		return r, fmt.Errorf("%w (%w)", errNotTheirs(folder, p.To), err)
	}
	if err != nil {
		return r, withFolderRemedy(err)
	}
	defer func() { _ = dir.Close() }() // writes are synced before they return
	_, err = ToStore(dir).Deliver(ctx, p)
	if errors.Is(err, peers.ErrNoIdentity) || errors.Is(err, errOtherOwner) {
		return r, fmt.Errorf("%w (%w)", errNotTheirs(folder, p.To), err)
	}
	if err != nil {
		return r, fmt.Errorf("%s: %w", folder, withFolderRemedy(err))
	}
	r.State = Accepted
	return r, nil
}

// withFolderRemedy says what to do about a folder that is the recipient's, or may be, but took no file.
func withFolderRemedy(err error) error {
	cause, remedy := CauseUnavailable, "resend once the recipient's inbox is a plain folder that you can write to"
	switch {
	case errors.Is(err, inbox.ErrConflict):
		return fmt.Errorf("%w; ask the recipient to remove that file, then resend", err)
	case errors.Is(err, fs.ErrPermission):
		cause, remedy = CauseAccess, "ask the recipient for access to its folder, or use another transport"
	case errors.Is(err, peers.ErrBadIdentity):
		remedy = "ask the recipient to run flyway mend, then resend"
	}
	return &Error{Cause: cause, Err: fmt.Errorf("%w; %s", err, remedy)}
}

// Check returns an error that wraps [ErrNoRoute], unless the folder holds the peer's repository.
func (f Folder) Check(ctx context.Context, peer did.DID) error {
	if peer.IsZero() || OwnerOf(ctx, f) != peer {
		return errNotTheirs(string(f), peer)
	}
	return nil
}

func errNotTheirs(folder string, peer did.DID) error {
	return fmt.Errorf("%w: the repository of %s is not at %s: if it has moved, resend with its new path",
		ErrNoRoute, peer, folder)
}

// OwnerOf returns whose inbox a transport from [ToDir] or [ToStore] writes. For any
// other transport it returns the zero DID, and also if no identity can be read there:
// a delivery then gives the cause.
func OwnerOf(ctx context.Context, via Transport) did.DID {
	var owner did.DID
	switch via := via.(type) {
	case toStore:
		owner, _ = peers.Owner(ctx, via.store)
	case Folder:
		if via == "" {
			break
		}
		if dir, err := store.OpenDir(string(via)); err == nil {
			owner, _ = peers.Owner(ctx, dir)
			_ = dir.Close()
		}
	}
	return owner
}

// ToStore is [ToDir] for a recipient whose store is open in this process.
func ToStore(recipient store.Store) Transport { return toStore{recipient} }

type toStore struct{ store store.Store }

var errOtherOwner = errors.New("the repository belongs to")

func (toStore) Name() string { return FolderName }

// Deliver writes the signal without judging it, as a merged pull request does. The
// recipient runs the gate whenever it reads the file.
func (s toStore) Deliver(ctx context.Context, p Parcel) (Receipt, error) {
	owner, err := peers.Owner(ctx, s.store)
	if err != nil {
		return Receipt{}, &Error{Cause: CauseUnavailable, Err: err}
	}
	if owner != p.To {
		err := fmt.Errorf("%w %s, but the signal is for %s", errOtherOwner, owner, p.To)
		return Receipt{}, &Error{Cause: CauseTransport, Permanent: true, Err: err}
	}
	env, err := envelope.Parse(p.Data)
	if err != nil {
		return Receipt{}, err
	}
	name := inbox.Path(env.Header().From, env.Header().ID)
	_, err = records.Place(ctx, strict.Wrap(s.store), name, p.Data, env, false)
	if errors.Is(err, inbox.ErrConflict) {
		return Receipt{}, &Error{Cause: CauseConflict, Permanent: true, Err: err}
	}
	if err != nil {
		return Receipt{}, &Error{Cause: CauseUnavailable, Err: err}
	}
	return Receipt{State: Accepted, Ref: name}, nil
}
