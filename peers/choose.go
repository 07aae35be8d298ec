package peers

import (
	"context"
	"slices"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/keyring"
	"github.com/murmurations-ai/flyway-go/sign"
)

// A choice is what a rotation vouches for, and the marks of what it only keeps as history.
type choice struct {
	*Rotation
	vouched, archived []keyring.Digest
	// listAll is whether the result names each signature that is vouched for.
	listAll bool
	seen    map[keyring.Digest]bool
}

// first reports whether a digest or mark is new. The same terms can be on file many times.
func (c *choice) first(d keyring.Digest) bool {
	again := c.seen[d]
	c.seen[d] = true
	return !again
}

// vouch puts a signature on the new list.
func (c *choice) vouch(s Signature) {
	if !c.first(s.digest()) {
		return
	}
	c.vouched = append(c.vouched, s.digest())
	if s.onTrust() {
		return
	}
	if c.Signatures++; c.listAll {
		c.Vouched = append(c.Vouched, s)
	}
}

// archive keeps a signature as history, and adds it to one of the result's lists.
func (c *choice) archive(s Signature, report *[]Signature) {
	if mark := s.signed().Mark(); c.first(mark) {
		c.archived, *report = append(c.archived, mark), append(*report, s)
	}
}

// choose decides what the new key stands by, and fills in the result. After a theft
// it also completes the entry, so that no earlier list vouches for what is disowned.
func (c change) choose(ctx context.Context, h *keyring.History, entry *keyring.Change, opts RotateOptions, result *Rotation, alive func()) (*choice, error) {
	all, err := c.ownSignatures(ctx, alive)
	if err != nil {
		return nil, err
	}
	*result = Rotation{Old: result.Old, Peers: []did.DID{}}
	chosen := &choice{Rotation: result, listAll: opts.Stolen || opts.DryRun, seen: map[keyring.Digest]bool{}}
	if opts.Stolen {
		return chosen, c.chooseAfterTheft(ctx, chosen, all, h, entry, opts, alive)
	}
	own, err := c.ownKeys(ctx)
	if err != nil {
		return nil, err
	}
	sent := sentAmong(all, func(s Signature) bool { return s.Standing.Valid() })
	for _, s := range all {
		if !s.Standing.Valid() {
			continue
		}
		if s.Kind == kindRecognition {
			result.Peers = append(result.Peers, s.Peer)
		}
		// Older software makes no list, so the keys that it replaced still need one.
		listed := s.Standing != sign.Current && (!own.Unlisted || own.History.Ended(s.Key))
		switch {
		case listed:
		case sent(s):
			chosen.vouch(s)
		default:
			chosen.archive(s, &result.PassedOver)
		}
	}
	return chosen, nil
}

// chooseAfterTheft audits what every key of ours has signed. A theft voids lists,
// so the new one repeats all that is honest:
//  1. A signal is honest if it counts, or did until the thief voided its list, and
//     neither it nor an agreement that it co-signs is named.
//  2. Any other signature is honest only if such a signal carries it.
//  3. What counted or was held, and is not honest, is disowned. So is what is named.
//  4. The entry voids all earlier lists if one would go on vouching for something
//     disowned. It also does if an id names nothing on file, as a list may hold that.
func (c change) chooseAfterTheft(ctx context.Context, chosen *choice, all []Signature, h *keyring.History, entry *keyring.Change, opts RotateOptions, alive func()) error {
	stolenFrom := slices.IndexFunc(h.Entries, func(e keyring.Entry) bool { return e.Key.ID == entry.StolenSince })
	beforeTheft, read := h.UpTo(stolenFrom), c.lists(ctx, h.DID).Vouched
	listedBefore := map[keyring.Digest]bool{} // by mark
	for _, s := range all {
		alive()
		listed, err := beforeTheft.Vouches(s.Key, s.digest(), read)
		if err != nil {
			return err
		}
		if listed {
			listedBefore[s.signed().Mark()] = true
		}
	}
	counts := func(s Signature) bool {
		return s.Standing.Valid() || s.Standing == sign.Stray && listedBefore[s.signed().Mark()]
	}
	named, unknown := naming(all, opts.Disown)
	sent := sentAmong(all, func(s Signature) bool { return counts(s) && !named(s) })
	chosen.NotOnFile, entry.VoidsLists = unknown, len(unknown) > 0 // 4.

	for _, s := range all {
		switch carried := s.Kind == kindCoSignature && sent(s); {
		case carried || sent(s) && counts(s) && !named(s): // 1 and 2.
			if chosen.vouch(s); s.Kind == kindRecognition {
				chosen.Peers = append(chosen.Peers, s.Peer)
			}
			continue
		case named(s) || counts(s) || s.Standing == sign.Held: // 3.
			chosen.archive(s, &chosen.Disowned)
		case chosen.first(s.signed().Mark()):
			chosen.Skipped = append(chosen.Skipped, s)
		}
		if !listedBefore[s.signed().Mark()] {
			continue
		}
		entry.VoidsLists = true // 4.
		// Older peers void only the lists since the key that the entry names, and let
		// it name an earlier key only if the working key does not endorse it.
		if since := h.Since(s.Key); since >= 0 && since < stolenFrom && (opts.Recovery != nil || opts.Lost) {
			stolenFrom, entry.StolenSince = since, s.Key.ID
		}
	}
	return nil
}

// sentAmong returns a test for the signatures that we know to be our own doing: our
// records of trust, and what one of the good signals in our outbox is or carries.
// Anything else has only reached us, in an agreement's file, a conclusion or a
// notice, and a thief can have those sent.
func sentAmong(all []Signature, good func(Signature) bool) func(Signature) bool {
	inOutbox := map[string]bool{}
	for _, s := range all {
		if s.SignalID != "" && good(s) {
			inOutbox[s.Digest] = true
		}
	}
	return func(s Signature) bool { return s.onTrust() || inOutbox[s.Digest] }
}
