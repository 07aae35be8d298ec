package ops

import (
	"context"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/store"
	"github.com/murmurations-ai/flyway-go/transport/git"
)

// A ReconcileRequest is the input of [Session.Reconcile].
type ReconcileRequest struct {
	// Peer is the path or git URL of its repository, or its DID or name.
	Peer             string
	Fetch, Ours, Ask bool
	// Confirm is shown our own signals before they are taken back, and says whether to.
	Confirm func([]*flyway.Signal) bool
}

// A ReconcileReport lists how our records differ from a peer's.
type ReconcileReport struct{ *inbox.Reconciliation }

// Failed reports whether there is any difference, or more to come.
func (r *ReconcileReport) Failed() bool { return len(r.Differences) > 0 || r.Pending || r.Stalled }

// Reconcile compares our records with a peer's, and may take back what we have lost.
func (s *Session) Reconcile(ctx context.Context, req ReconcileRequest) (*ReconcileReport, error) {
	if (req.Ours || req.Ask) && !req.Fetch {
		return nil, Usagef("--ours and --ask go with --fetch")
	}
	opts := flyway.ReconcileOptions{Fetch: req.Fetch, Ask: req.Ask}
	if req.Ours {
		opts.Ours = req.Confirm
	}
	peer, err := s.peer(ctx, req.Peer)
	if url, notURL := git.ParseURL(req.Peer, s.w.Dir); notURL == nil && peer.folder == "" {
		// The peer need not have been recognized by this URL. Only its pinned keys are trusted.
		if opts.GitURL = url; err != nil {
			identity, readErr := s.w.git().Identity(ctx, url)
			if readErr != nil {
				return nil, outsideError{readErr}
			}
			peer.did, err = identity.DID(), nil
		}
	}
	if err != nil {
		return nil, err
	}
	reconcile := func(ctx context.Context, theirs store.Store) (*inbox.Reconciliation, error) {
		opts.Copy = theirs
		return s.m.ReconcileWith(ctx, peer.did, &opts)
	}
	r := &ReconcileReport{}
	if peer.folder != "" {
		r.Reconciliation, err = inRepository(ctx, peer.folder, reconcile)
	} else {
		r.Reconciliation, err = reconcile(ctx, nil)
	}
	if err != nil {
		return nil, err
	}
	return r, nil
}
