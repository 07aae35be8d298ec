package peers

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/keyring"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/sign"
)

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
	seen := map[keyring.Digest]bool{}
	vouch := func(s Signature, digest keyring.Digest) {
		if s.Kind == kindRecognition {
			result.Peers = append(result.Peers, s.Peer)
		}
		listed := !opts.Stolen && s.Standing != sign.Current && (!own.Unlisted || own.History.Ended(s.Key))
		if listed || seen[digest] {
			return
		}
		seen[digest], chosen.vouched = true, append(chosen.vouched, digest)
		if !s.onTrust() {
			if result.Signatures++; opts.Stolen || opts.DryRun {
				result.Vouched = append(result.Vouched, s)
			}
		}
	}
	var suspects []Signature
	if err := c.eachOwn(ctx, func(s Signature, digest keyring.Digest) {
		if alive(); opts.Stolen {
			suspects = append(suspects, s)
		} else if s.Standing.Valid() {
			vouch(s, digest)
		}
	}); err != nil || !opts.Stolen {
		return chosen, err
	}

	disowns, err := sift(h, entry, suspects, opts)
	if err != nil {
		return chosen, err
	}
	for _, s := range suspects {
		alive()
		switch digest, _ := keyring.ParseDigest(s.Digest); {
		case disowns(s):
			chosen.disowned = append(chosen.disowned, keyring.Signed{Key: s.Key, Digest: s.Digest}.Mark())
			result.Disowned = append(result.Disowned, s)
		case s.Standing.Valid():
			vouch(s, digest)
		case declares(h, entry, s.Key):
			result.Skipped = append(result.Skipped, s)
		}
	}
	return chosen, nil
}

// sift tells which of our signatures to disown after a theft, and widens the entry:
//  1. A signal goes if it is named, or if it co-signs an agreement that is.
//  2. A co-signature stays if a signal that stays carries it.
//  3. Any other goes if it is named or by a stolen key. Only our outbox shows what we
//     signed: a thief can have an agreement's file, or a conclusion, sent to us.
func sift(h *keyring.History, entry *keyring.Change, all []Signature, opts RotateOptions) (disowns func(Signature) bool, _ error) {
	named, unknown := naming(all, opts.Disown)
	if len(unknown) > 0 {
		return nil, fmt.Errorf("no signal or agreement of ours on file has the id %s; what is not on file is not vouched for anyway", record.Quote(unknown[0]))
	}
	carried := map[string]bool{}
	for _, s := range all {
		if s.Kind == kindCoSignature && s.SignalID != "" && !named(s) {
			carried[s.Digest] = true
		}
	}
	var gone []Signature
	for _, s := range all {
		if named(s) && !carried[s.Digest] {
			gone = append(gone, s)
		}
	}
	return func(s Signature) bool {
		return !carried[s.Digest] && (named(s) || s.Kind == kindCoSignature && s.Standing.Valid() && declares(h, entry, s.Key))
	}, widen(h, entry, gone, opts.Recovery != nil || opts.Lost)
}

// declares reports whether the entry, once added to h, calls a key stolen.
func declares(h *keyring.History, entry *keyring.Change, key sign.Key) bool {
	return h.Since(key) >= slices.IndexFunc(h.Entries, func(e keyring.Entry) bool { return e.Key.ID == entry.StolenSince })
}

// widen declares stolen the earlier keys that signed something disowned, since
// their lists would otherwise go on vouching for it.
func widen(h *keyring.History, entry *keyring.Change, disowned []Signature, allowed bool) error {
	for _, s := range disowned {
		if declares(h, entry, s.Key) || !s.Standing.Valid() {
			continue
		}
		if h.Since(s.Key) < 0 || !allowed {
			return fmt.Errorf("%s was signed by the earlier key %s; disowning it takes a key history that has that key, and the recovery key or a declaration of loss",
				record.Quote(cmp.Or(s.SignalID, s.AgreementID, s.Digest)), record.Quote(s.Key.ID))
		}
		entry.StolenSince = s.Key.ID
	}
	return nil
}
