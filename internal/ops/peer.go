package ops

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/transport/git"
)

// A peerRef is the peer that a request names. It need not be recognized.
type peerRef struct {
	did    flyway.DID
	folder string // set if the request gave a path
}

// peer takes its argument as a DID, else as the path of a repository, a git URL or a name.
func (s *Session) peer(ctx context.Context, arg string) (peerRef, error) {
	if arg == "" {
		return peerRef{}, Usagef("the peer is empty")
	}
	if strings.HasPrefix(arg, "did:") {
		id, err := did.Parse(arg)
		return peerRef{did: id}, err
	}
	folder := s.w.Path(arg)
	owner, pathErr := inRepository(ctx, folder, peers.Owner)
	if pathErr == nil {
		return peerRef{owner, folder}, nil
	}
	trust, err := s.m.Peers().Load(ctx)
	if err != nil {
		return peerRef{}, err
	}
	// A git URL only picks out the peer that was recognized by it. Nothing is fetched.
	if url, err := git.ParseURL(arg, s.w.Dir); err == nil {
		for _, id := range trust.Listed() {
			if peer, err := trust.Peer(ctx, id); err == nil && peer.GitURL == url {
				return peerRef{did: id}, nil
			}
		}
	}
	// A peer chooses its own name. If a name could look like a path, the peer could
	// get what was meant for a path that was mistyped.
	if arg[0] == '.' || filepath.IsAbs(ExpandHome(arg)) {
		return peerRef{}, pathErr
	}
	named, err := trust.Named(ctx, arg)
	switch {
	case err != nil:
		return peerRef{}, err
	case len(named) == 0:
		return peerRef{}, fmt.Errorf("%q is %w, nor a repository (%s)%s",
			arg, peers.ErrUnrecognized, pathErr.Error(), nearestPeer(ctx, trust, arg))
	case len(named) > 1:
		return peerRef{}, fmt.Errorf("several peers are named %q, or have names that look the same; give the DID: %s",
			arg, ListDIDs(named))
	}
	// The name of a listed peer counts only if we signed its entry.
	if _, err := trust.Peer(ctx, named[0]); err != nil && !errors.Is(err, peers.ErrUnrecognized) {
		return peerRef{}, err
	}
	return peerRef{did: named[0]}, nil
}

// knownPeer is peer for an operation that would find nothing for a DID that is on no record.
func (s *Session) knownPeer(ctx context.Context, arg string) (peerRef, error) {
	ref, err := s.peer(ctx, arg)
	if err != nil {
		return ref, err
	}
	return ref, s.checkOnRecord(ctx, ref.did)
}

// optionalPeer is knownPeer for a filter, which matches every peer if it is left out.
func (s *Session) optionalPeer(ctx context.Context, arg string) (peerRef, error) {
	if arg == "" {
		return peerRef{}, nil
	}
	ref, err := s.knownPeer(ctx, arg)
	if ref.did == s.m.DID() {
		return ref, fmt.Errorf("%s is our own DID, and not a peer's", ref.did)
	}
	return ref, err
}

// recognizedPeer is peer for an operation that refuses a stranger. It returns the
// stranger's DID along with the error.
func (s *Session) recognizedPeer(ctx context.Context, arg string) (peerRef, error) {
	ref, err := s.knownPeer(ctx, arg)
	if err != nil {
		return ref, err
	}
	trust, err := s.m.Peers().Load(ctx)
	if err != nil {
		return ref, err
	}
	_, err = trust.Peer(ctx, ref.did)
	return ref, err
}

// ListedPeers returns the DIDs in peers.yaml, whether or not their entries verify.
func (s *Session) ListedPeers(ctx context.Context) ([]flyway.DID, error) {
	trust, err := s.m.Peers().Load(ctx)
	if err != nil {
		return nil, err
	}
	return trust.Listed(), nil
}

// IsPeerName reports whether a text names one present or former peer.
func (s *Session) IsPeerName(ctx context.Context, name string) bool {
	trust, err := s.m.Peers().Load(ctx)
	if err != nil {
		return false
	}
	named, err := trust.Named(ctx, name)
	return err == nil && len(named) == 1
}
