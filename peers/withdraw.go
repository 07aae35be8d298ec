package peers

import (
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

const withdrawalHeader = "# flyway unrecognition record — signed evidence that this Source\n" +
	"# withdrew recognition of %s.\n" +
	"# The corresponding entry has been removed from flyway/peers.yaml;\n" +
	"# the peer cache under flyway/peers/ is intentionally retained for audit.\n"

// A withdrawal is a record of one, by any key that we have had.
type withdrawal struct {
	tree      jsonv.Object
	signed    keyring.Signed
	since, at time.Time
}

func (w *withdrawal) file(id did.DID) []byte {
	return append(fmt.Appendf(nil, withdrawalHeader, id), codec.YAML(w.tree)...)
}

func (w *withdrawal) outcome(id did.DID) *Withdrawal {
	return &Withdrawal{Peer: id, At: w.at, Reason: w.tree.Text("reason"), Path: layout.Withdrawal(id)}
}

// readWithdrawal returns nil for anything but a withdrawal of ours from this peer.
func (t *Trust) readWithdrawal(ctx context.Context, id did.DID, rec *ownRecord) (*withdrawal, error) {
	signed, err := t.signedBy(ctx, sign.Unrecognition, rec)
	if errors.Is(err, sign.ErrInvalid) {
		return nil, nil
	}
	top := record.Read(rec.tree, nil)
	w := &withdrawal{rec.tree, signed, top.Key("priorRecognizedAt").Time(), top.Key("unrecognizedAt").Time()}
	if err != nil || top.Err() != nil || rec.tree.Text("peer") != id.String() {
		return nil, err
	}
	return w, nil
}

// lastWithdrawal returns the one in flyway/unrecognized, which all software writes.
func (t *Trust) lastWithdrawal(ctx context.Context, id did.DID) (*withdrawal, error) {
	data, err := t.registry.store.Get(ctx, layout.Withdrawal(id), limits.Record)
	if store.Unusable(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return t.readWithdrawal(ctx, id, t.registry.readOwn(data))
}

// binding returns the withdrawals that stand until an entry undoes them by name.
// Each has a file of its own, which no merge drops.
func (t *Trust) binding(ctx context.Context, id did.DID) (all []*withdrawal, _ error) {
	for rec, err := range t.registry.ownRecords(ctx, layout.PeerFolder(layout.Withdrawals, id)) {
		var w *withdrawal
		if err == nil {
			w, err = t.readWithdrawal(ctx, id, rec.ownRecord)
		}
		if err != nil {
			return nil, err
		}
		if w != nil {
			all = append(all, w)
		}
	}
	return all, nil
}

// checkWithdrawals refuses an entry that a merge brought back.
func (t *Trust) checkWithdrawals(ctx context.Context, p pin) error {
	former, err := t.ended(ctx, p.DID)
	if err != nil {
		return err
	}
	if len(former) == 0 {
		// One small read tells that we never withdrew from this peer.
		_, err := t.registry.store.Get(ctx, layout.Withdrawal(p.DID), limits.Record)
		if errors.Is(err, store.ErrNotFound) {
			return nil
		} else if err != nil && !store.Unusable(err) {
			return err
		}
	}
	all, err := t.binding(ctx, p.DID)
	for _, w := range all {
		if !slices.Contains(p.undoes, w.signed.Digest) {
			return fmt.Errorf("%s is %w: %w, on %s, and its entry in %s does not undo that",
				p.DID, ErrUnrecognized, ErrWithdrawn, record.FormatTime(w.at), layout.Roster)
		}
	}
	return err
}

// withdrawals returns the digests of all on file, for a new entry to undo.
func (t *Trust) withdrawals(ctx context.Context, id did.DID) ([]string, error) {
	all, err := t.binding(ctx, id)
	if err != nil {
		return nil, err
	}
	last, err := t.lastWithdrawal(ctx, id)
	var digests []string
	for _, w := range append(all, last) {
		if w != nil {
			digests = append(digests, w.signed.Digest)
		}
	}
	return digests, err
}

// Unrecognize signs a withdrawal and removes the peer's entry. All that the peer
// has signed and that is on file is archived, and so stays history.
func (r *Registry) Unrecognize(ctx context.Context, signer sign.Signer, auditor Auditor, peer did.DID, reason string) (*Withdrawal, error) {
	return retry(ctx, r, signer, auditor, func(c change) (*Withdrawal, error) { return c.withdraw(ctx, peer, reason) })
}

// withdraw writes, in this order, the archive, the withdrawal, peers.yaml, and the
// binding copy of the withdrawal. The third commits. After a kill before that, the
// peer is still recognized; after a later one, the next call writes the copy.
func (c change) withdraw(ctx context.Context, id did.DID, reason string) (*Withdrawal, error) {
	if !c.Lists(id) {
		return c.finishWithdrawal(ctx, id)
	}
	prior, err := c.prior(ctx, id)
	if err != nil {
		return nil, err
	}
	w := &withdrawal{at: c.registry.now().UTC().Truncate(time.Millisecond)}
	for {
		if w.tree, err = seal(ctx, c.signer, c.self.key, sign.Unrecognition, jsonv.Texts(
			"peer", id.String(), "unrecognizedAt", record.FormatTime(w.at), "unrecognizedBy", c.self.DID().String(),
			"priorRecognizedAt", record.FormatTime(prior.RecognizedAt), "reason", reason)); err != nil {
			return nil, err
		}
		if w.signed.Digest, err = sign.Digest(jsonv.Marshal(w.tree)); err != nil {
			return nil, err
		}
		if !slices.Contains(prior.pin.undoes, w.signed.Digest) {
			break
		}
		w.at = w.at.Add(time.Millisecond) // on a clock that stands still, it is the one undone before
	}
	list, err := c.roster.with(id, nil)
	if err != nil {
		return nil, err
	}
	if err := fence.Commit(ctx, c.registry.store, layout.Roster, c.roster.data, func(alive func()) ([]byte, error) {
		end, err := c.survey(ctx, prior.Former, alive)
		if err != nil {
			return nil, err
		}
		end.withdrawal = w.signed.Digest
		if err := c.archive(ctx, c.signer, c.self.key, end, alive); err != nil {
			return nil, err
		}
		// The file may hold an earlier withdrawal, even of another DID with the same name.
		return list, c.registry.overwrite(ctx, layout.Withdrawal(id), layout.Withdrawals, w.file(id))
	}); err != nil {
		return nil, err
	}
	return c.bind(ctx, id, w)
}

func (c change) bind(ctx context.Context, id did.DID, w *withdrawal) (*Withdrawal, error) {
	data := w.file(id)
	if err := c.registry.putByContent(ctx, layout.BindingWithdrawal(id, sha256.Sum256(data)), data); err != nil {
		return nil, err
	}
	return w.outcome(id), nil
}

func (c change) finishWithdrawal(ctx context.Context, id did.DID) (*Withdrawal, error) {
	if id.IsZero() {
		return nil, fmt.Errorf("the zero DID is %w", ErrUnrecognized)
	}
	w, lastErr := c.lastWithdrawal(ctx, id)
	bound, boundErr := c.binding(ctx, id)
	former, formerErr := c.ended(ctx, id)
	if err := cmp.Or(lastErr, boundErr, formerErr); err != nil {
		return nil, err
	}
	if w == nil || slices.ContainsFunc(bound, func(b *withdrawal) bool { return b.signed.Digest == w.signed.Digest }) ||
		!slices.ContainsFunc(former, func(f Former) bool { return f.withdrawal == w.signed.Digest }) {
		return nil, fmt.Errorf("%s is %w", id, ErrUnrecognized)
	}
	return c.bind(ctx, id, w)
}
