package peers

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/keyring"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/internal/roster"
	"github.com/murmurations-ai/flyway-go/sign"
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
	// Followed, "followed", is a change that the peer's earlier key, or its recovery key, endorsed.
	Followed ChangeKind = roster.Followed
	// FollowedTheft, "stolen", is as Followed, and an earlier key now counts as stolen.
	FollowedTheft ChangeKind = roster.FollowedTheft
	// Forced, "forced", is a change that a person confirmed.
	Forced ChangeKind = roster.Forced
)

// peerOf returns what callers see of an entry. It shares no memory with our caches.
func peerOf(e roster.Entry) Peer {
	return Peer{
		DID:          e.DID,
		Name:         e.Name,
		Mode:         Mode(e.Mode),
		Key:          cloneKey(e.Key),
		Fingerprint:  e.Fingerprint,
		RecognizedAt: e.RecognizedAt,
		Note:         e.Note,
		InboxURL:     e.InboxURL,
		GitURL:       e.GitURL,
		Branch:       e.Branch,
		KeyHistory:   e.Head.String(),
		KeyChangedAt: e.KeyChangedAt,
		KeyChangedBy: ChangeKind(e.KeyChangedBy),
	}
}

// Trust is our identity and recognitions at one moment. Load a new one for each
// piece of work, so that unrecognizing a peer takes effect. It is safe for concurrent use.
type Trust struct {
	registry *Registry
	self     *Identity
	roster   *peerList
	// uncommitted has the digests of the archives that the change under way wrote in
	// attempts that failed. It starts over as if they were not there.
	uncommitted map[string]bool

	// What was read for one question is kept for the next. Strangers are not kept,
	// because there is no end to them.
	checked  memo[did.DID, checkedPeer]
	archives memo[did.DID, []archive]
	rings    memo[did.DID, *ring]
	notices  memo[did.DID, bool]
	own      atomic.Pointer[keyring.Ring]
	names    atomic.Pointer[nameIndex]
}

// Self returns our identity.
func (t *Trust) Self() *Identity { return t.self }

// CheckSigner returns [ErrWrongSigner] unless the signer holds our key.
func (t *Trust) CheckSigner(signer sign.Signer) error { return t.self.checkSigner(signer) }

// Listed returns the DIDs in peers.yaml, whether or not their entries hold.
func (t *Trust) Listed() []did.DID {
	ids := slices.Grow([]did.DID(nil), len(t.roster.Peers))
	for _, peer := range t.roster.Peers {
		ids = append(ids, peer.DID)
	}
	return ids
}

// Lists reports whether peers.yaml has an entry for the DID, valid or not.
func (t *Trust) Lists(id did.DID) bool { return t.roster.byDID[id] != nil }

// Peer returns a recognized peer. Its error wraps [ErrUnrecognized] if there is
// no entry, and also [ErrWithdrawn] if a merge brought back a peer that we unrecognized.
// It wraps [ErrBadRecognition] if we did not sign the entry, or our copy of the peer's
// document does not hold the pinned key. If a merge brought back an entry whose key we have
// left, the peer is as our archive last had it, or else that too is [ErrBadRecognition].
func (t *Trust) Peer(ctx context.Context, id did.DID) (Peer, error) {
	entry, err := t.recognized(ctx, id)
	if err != nil {
		return Peer{}, err
	}
	return peerOf(entry), nil
}

// Find returns the recognized peer with this DID or, failing that, this source
// name, matched as in [Trust.Named]. Peers choose their own names, so one that
// several have is refused.
func (t *Trust) Find(ctx context.Context, didOrName string) (Peer, error) {
	// A peer that names itself after another's DID must not stand in for it.
	if strings.HasPrefix(didOrName, "did:") {
		id, err := did.Parse(didOrName)
		if err != nil {
			return Peer{}, err
		}
		return t.Peer(ctx, id)
	}
	var found []string
	for _, id := range t.listedNames().matching(didOrName) {
		found = append(found, id.String())
	}
	switch len(found) {
	case 0:
		return Peer{}, fmt.Errorf("%s is %w", record.Quote(didOrName), ErrUnrecognized)
	case 1:
		return t.Find(ctx, found[0])
	}
	return Peer{}, fmt.Errorf("several peers are named %s; give the DID: %s",
		record.Quote(didOrName), record.Choices(found))
}

// notRecognized reports whether an error says that a peer does not count, as opposed to
// a failure to find out.
func notRecognized(err error) bool {
	return errors.Is(err, ErrUnrecognized) || errors.Is(err, ErrBadRecognition)
}

func errNotListed(id did.DID) error {
	if id.IsZero() {
		return fmt.Errorf("the zero DID is %w", ErrUnrecognized)
	}
	return fmt.Errorf("%s is %w", id, ErrUnrecognized)
}
