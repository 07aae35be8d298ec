// Package courier hands signals from our outbox to transports. It picks each one's route
// (route.go), keeps a receipt of how far it got (attempt.go), and tries again (retry.go),
// in order (queue.go).
package courier

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/ledger"
	"github.com/murmurations-ai/flyway-go/internal/records"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/store"
	"github.com/murmurations-ai/flyway-go/transport"
)

// A Courier delivers from one outbox. It is safe for concurrent use, also with other processes.
type Courier struct {
	records *records.Records
	store   store.Store
	log     *slog.Logger

	mu         sync.Mutex
	lastQueued int64
	retrying   map[did.DID]bool // the peers that a call of Retry is busy with
	backlog    backlog

	hasNote sync.Map // the DIDs whose folder note is known to exist
}

// New returns the courier for some records. log may be nil.
func New(r *records.Records, log *slog.Logger) *Courier {
	log = cmp.Or(log, slog.New(slog.DiscardHandler))
	return &Courier{
		records: r, store: r.Store(), log: log,
		retrying: map[did.DID]bool{}, backlog: backlog{turn: make(chan struct{}, 1)},
	}
}

var errNotOurs = fmt.Errorf("%w: only a signal from our outbox can be delivered", inbox.ErrNotAllowed)

func isNotice(s *inbox.Signal) bool { return s != nil && s.Kind() == envelope.KindNotice }

func isEnding(s *inbox.Signal) bool { return ledger.Gated(s).IsEnding() }

// parcel reads the signal back, so that nothing leaves that is not in the outbox.
func (c *Courier) parcel(ctx context.Context, s *inbox.Signal) (transport.Parcel, recipient, error) {
	if s == nil || !s.Ours() {
		return transport.Parcel{}, recipient{}, errNotOurs
	}
	v, err := c.records.Current(ctx)
	if err != nil {
		return transport.Parcel{}, recipient{}, err
	}
	onFile, err := records.Valid(v.LookUp(ctx, s.From(), s.To(), s.ID()))
	if err != nil {
		return transport.Parcel{}, recipient{}, err
	}
	to, err := c.recipientUnder(ctx, v.Trust, onFile.To, onFile.IsEnding())
	if err != nil {
		return transport.Parcel{}, recipient{}, err
	}
	return transport.Parcel{
		From: onFile.From, To: onFile.To, ID: onFile.ID,
		Path: inbox.Path(onFile.From, onFile.ID), Data: onFile.Env.InboxFile(),
		InboxURL: to.inboxURL, GitURL: to.gitURL,
	}, to, nil
}

// A recipient is a DID, with the addresses in our recognition of it.
type recipient struct {
	did              did.DID
	inboxURL, gitURL string
	// recognized is whether we have a recognition of it, present or former.
	recognized bool
}

func (r recipient) onGitHub() bool {
	_, _, onGitHub := r.did.GitHubRepo()
	return onGitHub
}

func (r recipient) gitIsOnGitHub() bool {
	return strings.Contains(strings.ToLower(r.gitURL), "github.com")
}

// takesPullRequestsAtURL reports whether the git URL only says where pull requests go.
func (r recipient) takesPullRequestsAtURL() bool {
	_, _, moved := layout.GitHubRepoAt(r.did, r.gitURL)
	return moved
}

// recipient looks up where a signal may go. Anyone may leave at any time, so an
// ending also goes to a former peer, and to a participant that we never recognized.
func (c *Courier) recipient(ctx context.Context, to did.DID, ending bool) (recipient, error) {
	trust, err := c.records.Registry().Load(ctx)
	if err != nil {
		return recipient{}, err
	}
	return c.recipientUnder(ctx, trust, to, ending)
}

// recipientUnder is recipient for a caller that has just loaded our recognitions.
func (c *Courier) recipientUnder(ctx context.Context, trust *peers.Trust, to did.DID, ending bool) (recipient, error) {
	peer, err := trust.Peer(ctx, to)
	if ending && records.Untrusted(err) {
		former, err := trust.Former(ctx, to)
		if err != nil || len(former) == 0 {
			return recipient{did: to}, err
		}
		peer = former[len(former)-1].Peer
	} else if err != nil {
		return recipient{}, c.markWithdrawn(ctx, to, err)
	}
	return recipient{did: to, inboxURL: peer.InboxURL, gitURL: peer.GitURL, recognized: true}, nil
}

// markWithdrawn adds [peers.ErrWithdrawn] to the error for a peer that we unrecognized, as
// against one whose entry was lost. It returns any other error as it is.
func (c *Courier) markWithdrawn(ctx context.Context, peer did.DID, err error) error {
	if !errors.Is(err, peers.ErrUnrecognized) || errors.Is(err, peers.ErrWithdrawn) {
		return err
	}
	withdrawn, readErr := records.Exists(ctx, c.store, layout.LatestUnrecognition(peer))
	if withdrawn {
		return fmt.Errorf("%w: %w", err, peers.ErrWithdrawn)
	}
	return cmp.Or(readErr, err)
}
