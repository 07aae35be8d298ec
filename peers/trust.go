package peers

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/sign"
	"github.com/murmurations-ai/flyway-go/store"
)

// A Peer is a murmuration as we recognized it.
type Peer struct {
	DID  did.DID `json:"did"`
	Name string  `json:"sourceName"`
	Mode Mode    `json:"mode"`
	// Key is the only key that we trust for this peer.
	Key          sign.Key  `json:"-"`
	Fingerprint  string    `json:"fingerprint"`
	RecognizedAt time.Time `json:"recognizedAt,omitzero"`
	Note         string    `json:"note,omitempty"`
	// InboxURL is from the peer's document as it was when we last recognized it.
	InboxURL string `json:"inboxUrl,omitempty"`
	// GitURL is the repository from which we recognized it, if our user named one.
	GitURL string `json:"gitUrl,omitempty"`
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

	mu      sync.Mutex
	checked map[did.DID]checkedPeer
	former  map[did.DID][]Former
}

type checkedPeer struct {
	peer Peer
	err  error
}

// Load reads our identity and peers.yaml. If either cannot be read it fails,
// rather than report no peers.
func (r *Registry) Load(ctx context.Context) (*Trust, error) {
	document, statement, err := readIdentityFiles(ctx, r.store)
	if err != nil {
		return nil, err
	}
	t := &Trust{registry: r, checked: map[did.DID]checkedPeer{}, former: map[did.DID][]Former{}}
	if t.self, err = r.self.get(document, statement, func() (*Identity, error) { return ParseIdentity(document, statement) }); err != nil {
		return nil, err
	}
	data, err := r.optional(ctx, layout.Roster, limits.Peers)
	if err != nil {
		return nil, err
	}
	if data == nil {
		t.roster, err = parseRoster(nil)
	} else {
		t.roster, err = r.roster.get(data, nil, func() (*roster, error) { return parseRoster(data) })
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w; mend it, or restore it from version control", layout.Roster, err)
	}
	return t, nil
}

// Self returns our identity.
func (t *Trust) Self() *Identity { return t.self }

// CheckSigner returns [ErrWrongSigner] unless the signer holds our key.
func (t *Trust) CheckSigner(signer sign.Signer) error {
	if signer == nil || !signer.Public().Equal(t.self.key.Public) {
		return fmt.Errorf("%w, %s", ErrWrongSigner, t.self.key)
	}
	return nil
}

// OwnKey returns our present or former key with this id. If we have had none,
// the error wraps [sign.ErrInvalid].
func (t *Trust) OwnKey(ctx context.Context, id string) (sign.Key, error) {
	if id == t.self.key.ID {
		return t.self.Key(), nil
	}
	former, err := t.registry.formerOwnKeys(ctx, t.self.key)
	if err != nil {
		return sign.Key{}, err
	}
	if i := slices.IndexFunc(former, func(k sign.Key) bool { return k.ID == id }); i >= 0 {
		return cloneKey(former[i]), nil
	}
	return sign.Key{}, fmt.Errorf("%w: we have had no key with the id %s", sign.ErrInvalid, record.Quote(id))
}

// signerOf returns the key of ours that a record claims to be signed with.
func (t *Trust) signerOf(ctx context.Context, tree jsonv.Object) (sign.Key, error) {
	block, err := signatureOf(tree)
	if err != nil {
		return sign.Key{}, fmt.Errorf("%w: %w", sign.ErrInvalid, err)
	}
	return t.OwnKey(ctx, block.KeyID)
}

// Keys returns every key that we trust, or once trusted, for a DID, which may be
// our own. Only agreements are verified under former keys.
func (t *Trust) Keys(ctx context.Context, id did.DID) ([]sign.Key, error) {
	var keys []sign.Key
	if id == t.self.DID() {
		former, err := t.registry.formerOwnKeys(ctx, t.self.key)
		for _, k := range append(slices.Clip(former), t.self.key) {
			keys = append(keys, cloneKey(k))
		}
		return keys, err
	}
	former, err := t.Former(ctx, id)
	if err != nil {
		return nil, err
	}
	for _, f := range former {
		keys = append(keys, f.Key)
	}
	peer, err := t.Peer(ctx, id)
	switch {
	case err == nil:
		return append(keys, peer.Key), nil
	case len(keys) > 0 && (errors.Is(err, ErrUnrecognized) || errors.Is(err, ErrBadRecognition)):
		return keys, nil
	}
	return nil, err
}

// Listed returns the DIDs in peers.yaml, whether or not their entries hold.
func (t *Trust) Listed() []did.DID { return slices.Clone(t.roster.order) }

// Lists reports whether peers.yaml has an entry for the DID, valid or not.
func (t *Trust) Lists(id did.DID) bool { return t.roster.entries[id] != nil }

// Peer returns a recognized peer. Its error wraps [ErrUnrecognized] if there is
// no entry, and [ErrBadRecognition] if we did not sign the entry or the cached
// document does not hold the pinned key.
func (t *Trust) Peer(ctx context.Context, id did.DID) (Peer, error) {
	if id.IsZero() {
		return Peer{}, fmt.Errorf("the zero DID is %w", ErrUnrecognized)
	}
	if !t.Lists(id) {
		return Peer{}, fmt.Errorf("%s is %w", id, ErrUnrecognized)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	c, ok := t.checked[id]
	if !ok {
		c.peer, c.err = t.checkPeer(ctx, id)
		if c.err == nil || errors.Is(c.err, ErrBadRecognition) {
			t.checked[id] = c
		}
	}
	c.peer.Key = cloneKey(c.peer.Key)
	return c.peer, c.err
}

func (t *Trust) checkPeer(ctx context.Context, id did.DID) (Peer, error) {
	peer, err := t.pinned(ctx, id)
	if err != nil {
		return Peer{}, err
	}
	name := layout.PeerDocument(id)
	data, err := t.registry.store.Get(ctx, name, limits.Record)
	if store.Unusable(err) {
		return Peer{}, fmt.Errorf("%w: %w", ErrBadRecognition, err)
	}
	if err != nil {
		return Peer{}, err
	}
	peer.InboxURL, err = t.roster.entries[id].inboxURL.get(data, nil, func() (string, error) {
		doc, err := did.ParseDocument(data)
		if err != nil {
			return "", err
		}
		public, err := doc.Key(peer.Key.ID)
		if err != nil {
			return "", err
		}
		if doc.ID() != id || !public.Equal(peer.Key.Public) {
			return "", errors.New("it does not hold the DID and key that we pinned")
		}
		return doc.InboxURL(), nil
	})
	if err != nil {
		return Peer{}, fmt.Errorf("%w: %s: %w", ErrBadRecognition, name, err)
	}
	return peer, nil
}

// pinned verifies a listed peer's entry alone, without its cached document.
func (t *Trust) pinned(ctx context.Context, id did.DID) (Peer, error) {
	e := t.roster.entries[id]
	ours, err := t.signerOf(ctx, e.tree)
	if err != nil && !errors.Is(err, sign.ErrInvalid) {
		return Peer{}, err
	}
	var peer Peer
	if err == nil {
		peer, err = e.verify(ours)
	}
	if err != nil {
		return Peer{}, fmt.Errorf("%w: the entry for %s in %s: %w", ErrBadRecognition, id, layout.Roster, err)
	}
	return peer, nil
}
