package peers

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/keyring"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/sign"
)

// kindCoSignature is the kind of a [Signature] on an agreement's terms.
const kindCoSignature = "agreement"

// The kinds of [Signature] on our own records of trust.
const (
	kindRecognition = "recognition"
	kindArchive     = "archive"
	kindWithdrawal  = "withdrawal"
)

func (s Signature) onTrust() bool {
	return s.Kind == kindRecognition || s.Kind == kindArchive || s.Kind == kindWithdrawal
}

// naming returns a test for the signatures that ids name: by signal, agreement or
// digest. A signal and the co-signature that it carries are named together. unknown
// has the ids that name nothing.
func naming(all []Signature, ids []string) (named func(Signature) bool, unknown []string) {
	type signal struct {
		peer did.DID
		id   string
	}
	signals, used := map[signal]bool{}, map[string]bool{}
	for _, s := range all {
		for _, name := range []string{s.SignalID, s.AgreementID, s.Digest} {
			if name != "" && slices.Contains(ids, name) {
				used[name], signals[signal{s.Peer, s.SignalID}] = true, true
			}
		}
	}
	return func(s Signature) bool {
		return used[s.AgreementID] || used[s.Digest] || s.SignalID != "" && signals[signal{s.Peer, s.SignalID}]
	}, slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return used[id] })
}

// ownSignatures returns what eachOwn visits.
func (c change) ownSignatures(ctx context.Context, alive func()) (all []Signature, _ error) {
	err := c.eachOwn(ctx, func(s Signature) {
		alive()
		all = append(all, s)
	})
	return all, err
}

// eachOwn visits all that any key of ours has signed: signals, co-signatures, and
// our records of whom we trust.
func (c change) eachOwn(ctx context.Context, visit func(Signature)) error {
	lister, ok := c.auditor.(SignatureLister)
	if !ok {
		return errors.New("the auditor cannot list signatures, so nothing could be vouched for")
	}
	emit := func(s Signature) error {
		_, err := keyring.ParseDigest(s.Digest)
		if err == nil {
			visit(s)
		}
		return err
	}
	for s, err := range lister.Signatures(ctx, c.Trust, c.self.DID()) {
		if err == nil {
			err = emit(s)
		}
		if err != nil {
			return err
		}
	}
	own := func(kind string, domain sign.Domain, rec *ownRecord, peer string) error {
		signed, err := c.signedBy(ctx, domain, rec)
		if errors.Is(err, sign.ErrInvalid) {
			return nil
		} else if err != nil {
			return err
		}
		s := Signature{Digest: signed.Digest, Key: signed.Key, Kind: kind}
		s.Peer, _ = did.Parse(peer)
		if s.Standing, err = c.ownStanding(ctx, signed); err != nil {
			return err
		}
		return emit(s)
	}
	// peers.yaml may have changed since this Trust was loaded.
	list, err := c.registry.readRoster(ctx)
	if err != nil {
		return err
	}
	for _, id := range list.order {
		if err := own(kindRecognition, sign.Recognition, &list.entries[id].ownRecord, id.String()); err != nil {
			return err
		}
	}
	for rec, err := range c.registry.ownRecords(ctx, layout.Recognitions) {
		if entry, _ := rec.tree.Value("entry").(jsonv.Object); err == nil {
			err = own(kindArchive, sign.Archive, rec.ownRecord, entry.Text("did"))
		}
		if err != nil {
			return err
		}
	}
	for rec, err := range c.registry.ownRecords(ctx, layout.Unrecognized) {
		if err == nil {
			err = own(kindWithdrawal, sign.Unrecognition, rec.ownRecord, rec.tree.Text("peer"))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// VouchOptions are the choices in vouching.
type VouchOptions struct {
	// Only, if set, has the ids of the signals or agreements, or the digests, to vouch
	// for. What falls under a declared theft, and what no signal in our outbox carries,
	// is vouched for only when it is named here.
	Only []string
	// DryRun only reports.
	DryRun bool
}

// A Vouching is the outcome of [Registry.Vouch].
type Vouching struct {
	// Entry is the new entry of our key history. It is zero if none was made.
	Entry KeyEntry `json:"entry,omitzero"`
	// Vouched may also hold the kinds "recognition", "archive" and "withdrawal", for
	// our own records of trust.
	Vouched []Signature `json:"vouched"`
	// Skipped fall under a declared theft, and were not named.
	Skipped []Signature `json:"skipped,omitempty"`
	// PassedOver are carried by no signal in our outbox, and were not named.
	PassedOver []Signature `json:"passedOver,omitempty"`
}

// Vouch vouches for what an ended key of ours signed and no list holds, such as
// signals that a colleague sent from a clone that had not heard of a rotation. Have
// a person check them first: anyone with the old key could have put them there.
func (r *Registry) Vouch(ctx context.Context, signer sign.Signer, auditor Auditor, opts VouchOptions) (*Vouching, error) {
	result, err := retry(ctx, r, signer, auditor, func(c change) (*Vouching, error) { return c.vouch(ctx, opts) })
	if err != nil || result.Entry.Sequence == 0 {
		return result, err
	}
	return result, r.finish(ctx, signer)
}

func (c change) vouch(ctx context.Context, opts VouchOptions) (*Vouching, error) {
	h, entry, err := c.sameKeyEntry(keyring.Vouch)
	if err != nil {
		return nil, err
	}
	all, err := c.ownSignatures(ctx, func() {})
	if err != nil {
		return nil, err
	}
	own, err := c.ownKeys(ctx)
	if err != nil {
		return nil, err
	}
	sent := sentAmong(all, func(s Signature) bool { return s.Standing.Valid() || !own.Stolen(s.Key) })
	unlisted := slices.DeleteFunc(all, func(s Signature) bool { return s.Standing.Valid() })
	named, unknown := naming(unlisted, opts.Only)
	if len(unknown) > 0 {
		return nil, fmt.Errorf("nothing of ours that needs vouching for has the id %s", record.Quote(unknown[0]))
	}
	result := &Vouching{Vouched: []Signature{}}
	var digests []keyring.Digest
	seen := map[keyring.Digest]bool{}
	for _, s := range unlisted {
		if len(opts.Only) > 0 && !named(s) || seen[s.signed().Mark()] {
			continue
		}
		seen[s.signed().Mark()] = true
		switch stolen := own.Stolen(s.Key); {
		case named(s) || !stolen && sent(s):
			result.Vouched, digests = append(result.Vouched, s), append(digests, s.digest())
		case !stolen:
			result.PassedOver = append(result.PassedOver, s)
		case s.Standing == sign.Stray:
			result.Skipped = append(result.Skipped, s)
		}
	}
	if opts.DryRun || len(digests) == 0 {
		return result, nil
	}
	if entry.Vouches, err = c.registry.writeList(ctx, layout.VouchLists, digests, func() {}); err != nil {
		return nil, err
	}
	made, err := c.appendEntry(ctx, h, entry)
	if err != nil {
		return nil, err
	}
	result.Entry = *made
	return result, nil
}
