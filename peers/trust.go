package peers

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/keyring"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/sign"
	"github.com/murmurations-ai/flyway-go/store"
)

// A Peer is a murmuration as we recognized it.
type Peer struct {
	DID  did.DID `json:"did"`
	Name string  `json:"sourceName"`
	Mode Mode    `json:"mode"`
	// Key is the only key with which the peer can sign anything new.
	Key          sign.Key  `json:"-"`
	Fingerprint  string    `json:"fingerprint"`
	RecognizedAt time.Time `json:"recognizedAt,omitzero"`
	Note         string    `json:"note,omitempty"`
	// InboxURL is from the peer's document as it was when a person last recognized it.
	InboxURL string `json:"inboxUrl,omitempty"`
	// GitURL is the repository from which we recognized it, if our user named one.
	GitURL string `json:"gitUrl,omitempty"`
	// Branch is where we read its identity on github.com, if our user named one.
	Branch string `json:"branch,omitempty"`
	// KeyHistory is the digest of the last entry that we have followed, if any.
	KeyHistory string `json:"keyHistory,omitempty"`
	// KeyChangedAt is when, by our clock, we last pinned another key, and KeyChangedBy
	// is how. Both are zero if we never have.
	KeyChangedAt time.Time  `json:"keyChangedAt,omitzero"`
	KeyChangedBy ChangeKind `json:"keyChangedBy,omitempty"`
}

// A ChangeKind is how we came to pin another key for a peer.
type ChangeKind string

// The kinds of change.
const (
	// Followed is a change that the peer's earlier key, or its recovery key, endorsed.
	Followed ChangeKind = "followed"
	// FollowedTheft is as Followed, and an earlier key now counts as stolen.
	FollowedTheft ChangeKind = "stolen"
	// Forced is a change that a person confirmed.
	Forced ChangeKind = "forced"
)

// Trust is our identity and recognitions at one moment. Load a new one for each
// piece of work, so that a withdrawal takes effect. It is safe for concurrent use.
type Trust struct {
	registry *Registry
	self     *Identity
	roster   *roster
	// uncommitted has the digests of the archives that the change under way wrote in
	// attempts that failed. It starts over as if they were not there.
	uncommitted map[string]bool

	// What was read for one question is kept for the next. Strangers are not kept,
	// because there is no end to them.
	checked memo[did.DID, checkedPeer]
	former  memo[did.DID, []Former]
	rings   memo[did.DID, *ring]
	notices memo[did.DID, bool]
	own     atomic.Pointer[keyring.Ring]
}

type checkedPeer struct {
	pin pin
	err error
}

// Load reads our identity and peers.yaml. If either cannot be read it fails,
// rather than report no peers.
func (r *Registry) Load(ctx context.Context) (*Trust, error) {
	p, err := readIdentityFiles(ctx, r.store)
	if err != nil {
		return nil, err
	}
	list, listErr := r.readRoster(ctx)
	// A rotation writes the history first, so reading it last finds the key of the rest.
	self, err := r.identity(ctx, p)
	if err := cmp.Or(err, listErr); err != nil {
		return nil, err
	}
	return &Trust{registry: r, self: self, roster: list}, nil
}

// Self reads our identity alone. Unlike [ReadIdentity] it parses only what has
// changed, and reads a vouch list only when one is needed.
func (r *Registry) Self(ctx context.Context) (*Identity, error) {
	p, err := readIdentityFiles(ctx, r.store)
	if err != nil {
		return nil, err
	}
	return r.identity(ctx, p)
}

func (r *Registry) identity(ctx context.Context, p published) (*Identity, error) {
	if err := r.readHistory(ctx, &p); err != nil {
		return nil, err
	}
	if self := r.self.Load(); self != nil && self.files.equal(p) {
		return self, nil
	}
	self, err := p.identity()
	if err != nil {
		return nil, err
	}
	self.source = r.store.Get
	r.self.Store(self)
	return self, nil
}

func (r *Registry) readHistory(ctx context.Context, p *published) error {
	file, err := r.history.get(ctx, r, layout.KeyHistory, limits.KeyHistory, parseHistory)
	if err != nil {
		return err
	}
	p.historyFile, p.history = file.data, file.value
	return file.err
}

func (r *Registry) readRoster(ctx context.Context) (*roster, error) {
	file, err := r.roster.get(ctx, r, layout.Roster, limits.Peers, parseRoster)
	if err != nil {
		return nil, err
	}
	if file.err != nil {
		return nil, damage{fmt.Errorf("%s: %w; after a merge run flyway mend, or else restore it from version control", layout.Roster, file.err)}
	}
	return file.value, nil
}

// Self returns our identity.
func (t *Trust) Self() *Identity { return t.self }

// CheckSigner returns [ErrWrongSigner] unless the signer holds our key.
func (t *Trust) CheckSigner(signer sign.Signer) error {
	if signer == nil {
		return fmt.Errorf("%w, %s", ErrWrongSigner, t.self.key)
	}
	public := signer.Public()
	if public.Equal(t.self.key.Public) {
		return nil
	}
	err := fmt.Errorf("%w, %s: the key here is %s", ErrWrongSigner, t.self.key, base64.RawURLEncoding.EncodeToString(public))
	if t.self.keys().Find(public) >= 0 {
		err = fmt.Errorf("%w, which has been replaced", err)
	}
	return err
}

// Listed returns the DIDs in peers.yaml, whether or not their entries hold.
func (t *Trust) Listed() []did.DID { return slices.Clone(t.roster.order) }

// Lists reports whether peers.yaml has an entry for the DID, valid or not.
func (t *Trust) Lists(id did.DID) bool { return t.roster.entries[id] != nil }

// Peer returns a recognized peer. Its error wraps [ErrUnrecognized] if there is
// no entry, and also [ErrWithdrawn] if a merge brought back one that we withdrew.
// It wraps [ErrBadRecognition] if we did not sign the entry or the cached document
// does not hold the pinned key. If a merge brought back an entry whose key we have
// left, the peer is as our archive last had it, or else that too is [ErrBadRecognition].
func (t *Trust) Peer(ctx context.Context, id did.DID) (Peer, error) {
	p, err := t.recognized(ctx, id)
	if err != nil {
		return Peer{}, err
	}
	p.Key = cloneKey(p.Key)
	return p.Peer, nil
}

// lapsed reports whether an error of [Trust.Peer] is an answer, and not a failure.
func lapsed(err error) bool {
	return errors.Is(err, ErrUnrecognized) || errors.Is(err, ErrBadRecognition)
}

// recognized is Peer. With an error, it still has the entry if we signed that.
func (t *Trust) recognized(ctx context.Context, id did.DID) (pin, error) {
	if id.IsZero() {
		return pin{}, fmt.Errorf("the zero DID is %w", ErrUnrecognized)
	}
	if !t.Lists(id) {
		return pin{}, fmt.Errorf("%s is %w", id, ErrUnrecognized)
	}
	c, err := t.checked.get(id, 0, func() (checkedPeer, int, error) {
		p, err := t.pinned(ctx, id)
		if err == nil {
			p, err = t.latest(ctx, p)
		}
		if err == nil || errors.Is(err, errEnded) {
			err = cmp.Or(t.checkWithdrawals(ctx, p), err)
		}
		// An entry that pins a history, or is from an archive, says all itself. The copy is
		// then only for older readers, and neither a kill nor a merge can make the two disagree.
		if err == nil && p.KeyHistory == "" && !p.fromArchive {
			err = t.checkCopy(ctx, &p)
		}
		if lapsed(err) {
			return checkedPeer{p, err}, 0, nil
		}
		return checkedPeer{pin: p}, 0, err
	})
	return c.pin, cmp.Or(err, c.err)
}

// checkCopy requires our copy of the peer's document to hold the pinned key. For an
// entry that pins no route, it takes the inbox URL from there.
func (t *Trust) checkCopy(ctx context.Context, p *pin) error {
	name := layout.PeerDocument(p.DID)
	data, err := t.registry.store.Get(ctx, name, limits.Record)
	if store.Unusable(err) {
		return fmt.Errorf("%w: %w", ErrBadRecognition, err)
	}
	if err != nil {
		return err
	}
	url, err := t.roster.entries[p.DID].inboxURL.get(data, nil, func() (string, error) { return p.inboxIn(data) })
	if err != nil {
		return fmt.Errorf("%w: %s: %w", ErrBadRecognition, name, err)
	}
	if p.InboxURL == "" && p.GitURL == "" {
		p.InboxURL = url
	}
	return nil
}

// inboxIn returns the inbox URL in a document, if that holds the peer's DID and key.
func (p Peer) inboxIn(document []byte) (string, error) {
	doc, err := did.ParseDocument(document)
	if err != nil {
		return "", err
	}
	public, err := doc.Key(p.Key.ID)
	if err != nil {
		return "", err
	}
	if doc.ID() != p.DID || !public.Equal(p.Key.Public) {
		return "", errors.New("it does not hold the DID and key that we pinned")
	}
	return doc.InboxURL(), nil
}

// pinned verifies a listed peer's entry alone.
func (t *Trust) pinned(ctx context.Context, id did.DID) (pin, error) {
	e := t.roster.entries[id]
	err := t.checkOurs(ctx, sign.Recognition, &e.ownRecord)
	if err != nil && !errors.Is(err, sign.ErrInvalid) {
		return pin{}, err
	}
	if e.ambiguous {
		err = errors.New("it is listed more than once; run flyway mend")
	}
	var p pin
	if err == nil {
		p, err = e.pin()
	}
	if err != nil {
		return pin{}, fmt.Errorf("%w: the entry for %s in %s: %w", ErrBadRecognition, id, layout.Roster, err)
	}
	return p, nil
}
