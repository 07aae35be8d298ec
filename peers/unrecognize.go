package peers

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/codec"
	"github.com/murmurations-ai/flyway-go/internal/fence"
	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/keyring"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/internal/roster"
	"github.com/murmurations-ai/flyway-go/sign"
	"github.com/murmurations-ai/flyway-go/store"
)

// A Withdrawal is the outcome of unrecognizing a peer.
type Withdrawal struct {
	Peer   did.DID   `json:"peer"`
	At     time.Time `json:"unrecognizedAt"`
	Reason string    `json:"reason,omitempty"`
	// Path names the signed record.
	Path string `json:"path"`
}

const unrecognitionHeader = "# flyway unrecognition record — signed evidence that this Source\n" +
	"# withdrew recognition of %s.\n" +
	"# The corresponding entry has been removed from flyway/peers.yaml;\n" +
	"# the peer cache under flyway/peers/ is intentionally retained for audit.\n"

// An unrecognition is the record that we ended a recognition, signed by any key that we
// have had. It is stored twice:
//   - in the peer's one file in flyway/unrecognized, which all software writes, and which
//     the next unrecognition replaces;
//   - as a binding copy, in a file of its own that no merge drops. While that is there,
//     no entry for the peer counts unless it undoes the record by its digest.
type unrecognition struct {
	peer         did.DID
	recognizedAt time.Time
	at           time.Time
	tree         jsonv.Object
	signed       keyring.Signed
}

func (u *unrecognition) file() []byte {
	return append(fmt.Appendf(nil, unrecognitionHeader, u.peer), codec.YAML(u.tree)...)
}

func (u *unrecognition) undoneBy(e roster.Entry) bool {
	return slices.Contains(e.Undoes, u.signed.Digest)
}

// readUnrecognition returns nil for anything but our unrecognition of this peer.
func (t *Trust) readUnrecognition(ctx context.Context, id did.DID, rec *ownRecord) (*unrecognition, error) {
	signed, err := t.signedBy(ctx, sign.Unrecognition, rec)
	if errors.Is(err, sign.ErrInvalid) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	top := record.Read(rec.tree, nil)
	u := &unrecognition{
		peer:         id,
		recognizedAt: top.Key("priorRecognizedAt").Time(),
		at:           top.Key("unrecognizedAt").Time(),
		tree:         rec.tree,
		signed:       signed,
	}
	wellFormed := top.Err() == nil
	if !wellFormed || rec.tree.Text("peer") != id.String() {
		return nil, nil
	}
	return u, nil
}

// lastUnrecognition returns the one in flyway/unrecognized, or nil.
func (t *Trust) lastUnrecognition(ctx context.Context, id did.DID) (*unrecognition, error) {
	data, err := t.registry.store.Get(ctx, layout.LatestUnrecognition(id), limits.Record)
	if store.Unusable(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return t.readUnrecognition(ctx, id, t.registry.parseOwn(data))
}

// bindingUnrecognitions returns the binding copies for a peer.
func (t *Trust) bindingUnrecognitions(ctx context.Context, id did.DID) ([]*unrecognition, error) {
	var all []*unrecognition
	for rec, err := range t.registry.ownRecords(ctx, layout.PeerFolder(layout.Unrecognitions, id)) {
		if err != nil {
			return nil, err
		}
		u, err := t.readUnrecognition(ctx, id, rec.ownRecord)
		if err != nil {
			return nil, err
		}
		if u != nil {
			all = append(all, u)
		}
	}
	return all, nil
}

// checkUnrecognitions returns [ErrWithdrawn] for an entry that fails to undo a binding
// unrecognition, as when a merge has brought the entry back.
func (t *Trust) checkUnrecognitions(ctx context.Context, fetched snapshot, e roster.Entry) error {
	archives, err := t.archivesOf(ctx, e.DID)
	if err != nil {
		return err
	}
	if len(archives) == 0 {
		// One small read tells that we never unrecognized this peer, and saves a listing.
		_, err := fetched.over(t.registry.store)(ctx, layout.LatestUnrecognition(e.DID), limits.Record)
		if errors.Is(err, store.ErrNotFound) {
			return nil
		} else if err != nil && !store.Unusable(err) {
			return err
		}
	}
	binding, err := t.bindingUnrecognitions(ctx, e.DID)
	if err != nil {
		return err
	}
	for _, u := range binding {
		if !u.undoneBy(e) {
			return fmt.Errorf("%s is %w: %w, on %s, and its entry in %s does not undo that",
				e.DID, ErrUnrecognized, ErrWithdrawn, record.FormatTime(u.at), layout.Roster)
		}
	}
	return nil
}

// unrecognitionDigests returns the digests of all on file for a peer, for a new entry to undo.
func (t *Trust) unrecognitionDigests(ctx context.Context, id did.DID) ([]string, error) {
	binding, err := t.bindingUnrecognitions(ctx, id)
	if err != nil {
		return nil, err
	}
	last, err := t.lastUnrecognition(ctx, id)
	if err != nil {
		return nil, err
	}
	var digests []string
	for _, u := range append(binding, last) {
		if u != nil {
			digests = append(digests, u.signed.Digest)
		}
	}
	return digests, nil
}

// Unrecognize signs a record that ends our recognition of a peer, and removes the peer's
// entry. All that the peer has signed and that is on file is archived, and so stays history.
func (r *Registry) Unrecognize(
	ctx context.Context, signer sign.Signer, auditor Auditor, peer did.DID, reason string,
) (*Withdrawal, error) {
	return retry(ctx, r, signer, auditor, func(c change) (*Withdrawal, error) {
		if !c.Lists(peer) {
			return c.finishUnrecognition(ctx, peer)
		}
		return c.unrecognize(ctx, peer, reason)
	})
}

// unrecognize writes, in this order, the archive, the record, peers.yaml, and the
// binding copy of the record. The third commits. After a kill before that, the
// peer is still recognized; after a later one, the next call writes the copy.
func (c change) unrecognize(ctx context.Context, id did.DID, reason string) (*Withdrawal, error) {
	before, err := c.prior(ctx, id)
	if err != nil {
		return nil, err
	}
	u, err := c.signUnrecognition(ctx, id, before.Entry, reason)
	if err != nil {
		return nil, err
	}
	list, err := c.roster.With(id, nil)
	if err != nil {
		return nil, err
	}
	err = fence.Commit(ctx, c.registry.store, layout.Roster, c.roster.Data, func(heartbeat func()) ([]byte, error) {
		draft, err := c.draftArchive(ctx, before.Entry, heartbeat)
		if err != nil {
			return nil, err
		}
		draft.unrecognition = u.signed.Digest
		if err := c.writeArchive(ctx, c.signer, c.self.key, draft, heartbeat); err != nil {
			return nil, err
		}
		return list, c.registry.writeLastUnrecognition(ctx, u)
	})
	if err != nil {
		return nil, err
	}
	return c.registry.writeBindingCopy(ctx, u)
}

// signUnrecognition makes the record that ends an entry.
func (c change) signUnrecognition(
	ctx context.Context, id did.DID, e roster.Entry, reason string,
) (*unrecognition, error) {
	u := &unrecognition{peer: id, at: recordTime(c.registry.now())}
	for {
		tree := jsonv.Texts(
			"peer", id.String(),
			"unrecognizedAt", record.FormatTime(u.at),
			"unrecognizedBy", c.self.DID().String(),
			"priorRecognizedAt", record.FormatTime(e.RecognizedAt),
			"reason", reason,
		)
		var err error
		if u.tree, err = signRecord(ctx, c.signer, c.self.key, sign.Unrecognition, tree); err != nil {
			return nil, err
		}
		if u.signed.Digest, err = sign.Digest(jsonv.Marshal(u.tree)); err != nil {
			return nil, err
		}
		if !u.undoneBy(e) {
			return u, nil
		}
		// The clock has stood still, so this is the very record that the entry undid.
		u.at = u.at.Add(time.Millisecond)
	}
}

// writeLastUnrecognition writes the peer's file in flyway/unrecognized. That may hold an
// earlier record, even for another DID with the same file name, so a copy is kept.
func (r *Registry) writeLastUnrecognition(ctx context.Context, u *unrecognition) error {
	name := layout.LatestUnrecognition(u.peer)
	data := u.file()
	old, err := r.readOptional(ctx, name, limits.Record)
	if err != nil || bytes.Equal(old, data) {
		return err
	}
	return r.replaceKeeping(ctx, layout.Unrecognitions, name, old, data)
}

// writeBindingCopy is the last step of unrecognizing, and returns the outcome.
func (r *Registry) writeBindingCopy(ctx context.Context, u *unrecognition) (*Withdrawal, error) {
	data := u.file()
	if err := r.putByContent(ctx, layout.Unrecognition(u.peer, sha256.Sum256(data)), data); err != nil {
		return nil, err
	}
	return &Withdrawal{Peer: u.peer, At: u.at, Reason: u.tree.Text("reason"), Path: layout.LatestUnrecognition(u.peer)}, nil
}

// finishUnrecognition is for a peer that is not listed. If a call was killed after it
// removed the entry, this writes the binding copy. Otherwise the error is [ErrUnrecognized].
func (c change) finishUnrecognition(ctx context.Context, id did.DID) (*Withdrawal, error) {
	if id.IsZero() {
		return nil, errNotListed(id)
	}
	last, lastErr := c.lastUnrecognition(ctx, id)
	binding, bindingErr := c.bindingUnrecognitions(ctx, id)
	archives, archivesErr := c.archivesOf(ctx, id)
	if err := cmp.Or(lastErr, bindingErr, archivesErr); err != nil {
		return nil, err
	}
	if last == nil {
		return nil, errNotListed(id)
	}
	digest := last.signed.Digest
	archived := slices.ContainsFunc(archives, func(a archive) bool { return a.unrecognition == digest })
	copied := slices.ContainsFunc(binding, func(u *unrecognition) bool { return u.signed.Digest == digest })
	if !archived || copied {
		return nil, errNotListed(id)
	}
	return c.registry.writeBindingCopy(ctx, last)
}
