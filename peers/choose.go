package peers

import (
	"context"
	"slices"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/keyring"
	"github.com/murmurations-ai/flyway-go/sign"
)

// A choice is what a rotation does with each signature that a key of ours has made.
type choice struct {
	result   *Rotation
	vouched  []keyring.Digest // the digests for the new key's vouch list
	archived []keyring.Digest // the marks of the signatures that are only kept as history
	// listed names each signature that is vouched for, if lists is set because someone is to read that.
	listed []Signature
	lists  bool
	seen   digestSet
}

// A digestSet drops repeats, since the same terms can be on file many times.
type digestSet map[keyring.Digest]bool

// add reports whether the digest is new to the set.
func (set digestSet) add(d keyring.Digest) bool {
	isNew := !set[d]
	set[d] = true
	return isNew
}

// vouch puts a signature on the new vouch list.
func (c *choice) vouch(s Signature) {
	if !c.seen.add(s.digest()) {
		return
	}
	c.vouched = append(c.vouched, s.digest())
	if s.onTrustRecord() {
		return
	}
	c.result.Signatures++
	if c.lists {
		c.listed = append(c.listed, s)
	}
}

// archive keeps a signature as history, and adds it to one of the result's lists.
func (c *choice) archive(s Signature, list *[]Signature) {
	if c.seen.add(s.mark()) {
		c.archived = append(c.archived, s.mark())
		*list = append(*list, s)
	}
}

// choose decides what the new key vouches for, and writes nothing. After a theft it may
// also alter the plan's entry, so that no earlier list vouches for what is disowned.
func (c change) choose(ctx context.Context, plan *rotationPlan, heartbeat func()) (*choice, error) {
	all, err := c.ownSignatures(ctx, heartbeat)
	if err != nil {
		return nil, err
	}
	*plan.result = Rotation{Old: c.self.Key(), Peers: []did.DID{}}
	reported := plan.opts.Stolen || plan.opts.DryRun
	approved := plan.history.Head().Rule != nil || plan.opts.People != nil
	chosen := &choice{result: plan.result, lists: reported || approved, seen: digestSet{}}
	if plan.opts.Stolen {
		err = c.chooseAfterTheft(ctx, plan, chosen, all, heartbeat)
	} else {
		err = c.chooseInRoutine(ctx, chosen, all)
	}
	if reported {
		plan.result.Vouched = chosen.listed
	}
	return chosen, err
}

// chooseInRoutine vouches for what we have sent and no earlier list holds.
func (c change) chooseInRoutine(ctx context.Context, chosen *choice, all []Signature) error {
	own, err := c.ownKeys(ctx)
	if err != nil {
		return err
	}
	sent := sentAmong(all, func(s Signature) bool { return s.Standing.Valid() })
	for _, s := range all {
		if !s.Standing.Valid() {
			continue
		}
		if s.Kind == kindRecognition {
			chosen.result.Peers = append(chosen.result.Peers, s.Peer)
		}
		// An ended key's signature is valid because an earlier list has it. The exception is
		// a key that older software replaced, which made no list.
		onEarlierList := s.Standing != sign.Current && (!own.Unlisted || own.History.Ended(s.Key))
		if onEarlierList {
			continue
		}
		if sent(s) {
			chosen.vouch(s)
		} else {
			chosen.archive(s, &chosen.result.PassedOver)
		}
	}
	return nil
}

// chooseAfterTheft audits what every key of ours has signed. A theft voids lists,
// so the new one repeats all that is honest:
//  1. A signal is honest if it counts, or did until the thief voided its list, and
//     neither it nor an agreement that it co-signs is named in Disown.
//  2. Any other signature is honest only if such a signal carries it.
//  3. What counted or was held, and is not honest, is disowned. So is what is named.
//  4. The entry voids all earlier lists if one would go on vouching for something
//     disowned. It also does if an id names nothing on file, as a list may hold that.
func (c change) chooseAfterTheft(
	ctx context.Context, plan *rotationPlan, chosen *choice, all []Signature, heartbeat func(),
) error {
	h := plan.history
	entry := &plan.entry
	stolenFrom := slices.IndexFunc(h.Entries, func(e keyring.Entry) bool { return e.Key.ID == entry.StolenSince })
	vouchedBeforeTheft, err := c.vouchedBy(ctx, h.UpTo(stolenFrom), all, heartbeat)
	if err != nil {
		return err
	}
	counts := func(s Signature) bool {
		return s.Standing.Valid() || (s.Standing == sign.Stray && vouchedBeforeTheft[s.mark()])
	}
	named, unknown := namedAmong(all, plan.opts.Disown)
	undisputed := func(s Signature) bool { return counts(s) && !named(s) }
	sent := sentAmong(all, undisputed)
	honest := func(s Signature) bool { return sent(s) && (s.Kind == kindCoSignature || undisputed(s)) }
	endorsedByOldKey := plan.opts.Recovery == nil && !plan.opts.Lost

	result := chosen.result
	result.NotOnFile = unknown
	entry.VoidsLists = len(unknown) > 0 // Rule 4.
	for _, s := range all {
		if honest(s) { // Rules 1 and 2.
			chosen.vouch(s)
			if s.Kind == kindRecognition {
				result.Peers = append(result.Peers, s.Peer)
			}
			continue
		}
		if named(s) || counts(s) || s.Standing == sign.Held { // Rule 3.
			chosen.archive(s, &result.Disowned)
		} else if chosen.seen.add(s.mark()) {
			result.Skipped = append(result.Skipped, s)
		}
		if !vouchedBeforeTheft[s.mark()] {
			continue
		}
		entry.VoidsLists = true // Rule 4.
		// Older peers void only the lists since the key that the entry names as stolen, so name
		// this earlier key. They allow that only if the old key does not endorse the entry.
		if since := h.Since(s.Key); !endorsedByOldKey && since >= 0 && since < stolenFrom {
			stolenFrom = since
			entry.StolenSince = s.Key.ID
		}
	}
	return nil
}

// vouchedBy returns the marks of those of our signatures that a history vouches for.
func (t *Trust) vouchedBy(
	ctx context.Context, h *keyring.History, all []Signature, heartbeat func(),
) (digestSet, error) {
	read := t.lists(ctx, t.self.DID()).Vouched
	marks := digestSet{}
	for _, s := range all {
		heartbeat()
		vouched, err := h.Vouches(s.Key, s.digest(), read)
		if err != nil {
			return nil, err
		}
		if vouched {
			marks.add(s.mark())
		}
	}
	return marks, nil
}
