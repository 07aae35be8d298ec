package peers

import (
	"cmp"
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

// The kinds of [Signature] on our own records of trust.
const (
	kindRecognition = "recognition"
	kindArchive     = "archive"
	kindWithdrawal  = "withdrawal"
)

func (s Signature) onTrust() bool {
	return s.Kind == kindRecognition || s.Kind == kindArchive || s.Kind == kindWithdrawal
}

// named reports whether one of the ids is the signature's signal, agreement or digest.
func (s Signature) named(ids []string) bool {
	return slices.ContainsFunc(ids, func(id string) bool { return id != "" && (id == s.SignalID || id == s.AgreementID || id == s.Digest) })
}

// eachOwn visits all that any key of ours has signed: signals, co-signatures, and
// our records of whom we trust.
func (c change) eachOwn(ctx context.Context, visit func(Signature, keyring.Digest)) error {
	lister, ok := c.auditor.(SignatureLister)
	if !ok {
		return errors.New("the auditor cannot list signatures, so nothing could be vouched for")
	}
	emit := func(s Signature) error {
		digest, err := keyring.ParseDigest(s.Digest)
		if err == nil {
			visit(s, digest)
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

// A choice is what a rotation vouches for, and the marks of what it disowns.
type choice struct{ vouched, disowned []keyring.Digest }

// choose fills in the result, and widens the entry's theft to all that is disowned.
// The list gets what no other will hold: what the ending key signed, what keys from
// outside the history did, and after a theft, which voids lists, everything.
func (c change) choose(ctx context.Context, h *keyring.History, entry *keyring.Change, opts RotateOptions, result *Rotation, alive func()) (chosen choice, _ error) {
	own, err := c.ownKeys(ctx)
	if err != nil {
		return chosen, err
	}
	*result = Rotation{Old: result.Old, Peers: []did.DID{}}
	carried := map[string]bool{} // terms that a signal co-signs, and whether one that we keep does
	unknown, seen := slices.Clone(opts.Disown), map[keyring.Digest]bool{}
	var terms []Signature
	take := func(s Signature, digest keyring.Digest, disown bool) {
		switch {
		case disown:
			chosen.disowned = append(chosen.disowned, keyring.Signed{Key: s.Key, Digest: s.Digest}.Mark())
			result.Disowned = append(result.Disowned, s)
		case !seen[digest] && (opts.Stolen || s.Standing == sign.Current || own.Unlisted && !own.History.Ended(s.Key)):
			seen[digest], chosen.vouched = true, append(chosen.vouched, digest)
			if !s.onTrust() {
				if result.Signatures++; opts.Stolen || opts.DryRun {
					result.Vouched = append(result.Vouched, s)
				}
			}
		}
		if s.Kind == kindRecognition && !disown {
			result.Peers = append(result.Peers, s.Peer)
		}
	}
	if err := c.eachOwn(ctx, func(s Signature, digest keyring.Digest) {
		alive()
		unknown = slices.DeleteFunc(unknown, func(id string) bool { return s.named([]string{id}) })
		disown := s.named(opts.Disown)
		switch {
		case !s.Standing.Valid() && !disown:
		case s.Kind == "agreement" && opts.Stolen:
			// Whether to keep the terms is known only after all their carriers are.
			if s.SignalID != "" {
				carried[s.Digest] = carried[s.Digest] || !disown
			}
			terms = append(terms, s)
		default:
			take(s, digest, disown)
		}
	}); err != nil {
		return chosen, err
	}
	if len(unknown) > 0 {
		return chosen, fmt.Errorf("no signal or agreement of ours on file has the id %s; what is not on file is not vouched for anyway", record.Quote(unknown[0]))
	}
	for _, s := range terms {
		digest, _ := keyring.ParseDigest(s.Digest)
		kept, isCarried := carried[s.Digest]
		take(s, digest, isCarried && !kept || !isCarried && s.named(opts.Disown))
	}
	return chosen, widen(h, entry, result.Disowned, opts.Recovery != nil || opts.Lost)
}

// widen declares stolen the earlier keys that signed something disowned, since
// their lists would otherwise go on vouching for it.
func widen(h *keyring.History, entry *keyring.Change, disowned []Signature, allowed bool) error {
	for _, s := range disowned {
		since := h.Since(s.Key)
		from := slices.IndexFunc(h.Entries, func(e keyring.Entry) bool { return e.Key.ID == entry.StolenSince })
		if since >= from || !s.Standing.Valid() {
			continue
		}
		if since < 0 || !allowed {
			return fmt.Errorf("%s was signed by the earlier key %s; disowning it takes a key history that has that key, and the recovery key or a declaration of loss",
				record.Quote(cmp.Or(s.SignalID, s.AgreementID, s.Digest)), record.Quote(s.Key.ID))
		}
		entry.StolenSince = s.Key.ID
	}
	return nil
}

// VouchOptions are the choices in vouching.
type VouchOptions struct {
	// Only, if set, has the ids of the signals or agreements, or the digests, to vouch
	// for. What a stolen key signed is vouched for only when it is named here.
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
	// Skipped are by a stolen key, and were not named.
	Skipped []Signature `json:"skipped,omitempty"`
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
	result, unknown := &Vouching{Vouched: []Signature{}}, slices.Clone(opts.Only)
	var digests []keyring.Digest
	if err := c.eachOwn(ctx, func(s Signature, digest keyring.Digest) {
		switch {
		case s.Standing.Valid():
		case s.named(opts.Only) || len(opts.Only) == 0 && !h.Stolen(s.Key):
			unknown = slices.DeleteFunc(unknown, func(id string) bool { return s.named([]string{id}) })
			result.Vouched, digests = append(result.Vouched, s), append(digests, digest)
		case len(opts.Only) == 0 && s.Standing == sign.Stray:
			result.Skipped = append(result.Skipped, s)
		}
	}); err != nil {
		return nil, err
	}
	if len(unknown) > 0 {
		return nil, fmt.Errorf("nothing of ours that needs vouching for has the id %s", record.Quote(unknown[0]))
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
