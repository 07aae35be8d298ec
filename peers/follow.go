package peers

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/keyring"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/roster"
	"github.com/murmurations-ai/flyway-go/sign"
)

// A KeyChange is a peer presenting a key, or a key history, that does not follow
// from the one that we pinned. It is the error when Force is not set.
type KeyChange struct {
	Peer did.DID
	// Old is zero for a stranger whose own key history casts doubt on New.
	Old, New sign.Key
	// Signals is how many signals on file are valid now, and would not be after it.
	// They would stay as history.
	Signals int
	// Why says what keeps us from following it.
	Why string
	// Ours and Theirs are the two key histories from where they part. Ours is empty
	// unless there is a fork.
	Ours, Theirs []KeyEntry
}

func (c *KeyChange) Error() string {
	text := fmt.Sprintf("%s has changed its key from %s to %s; "+
		"%d signals on file will stop verifying if it is accepted", c.Peer, c.Old, c.New, c.Signals)
	if c.Old.Equal(c.New) {
		text = fmt.Sprintf("%s has changed its key history, though its key is still %s", c.Peer, c.Old)
	}
	if c.Old.ID == "" {
		text = fmt.Sprintf("%s presents the key %s", c.Peer, c.New)
	}
	if c.Why != "" {
		text += "; " + c.Why
	}
	return text
}

// A recognitionPlan is what recognizing an identity would change.
type recognitionPlan struct {
	result Recognition
	entry  roster.Entry // the peer's new entry
	// endsKey is whether something that is valid now may not be afterwards, so that the
	// entry before needs an archive.
	endsKey bool
}

// follow works out the entry for an identity, given the one before it, if any.
// [keyring.Compare] has the rules for which changes of key we follow without Force.
func (c change) follow(
	ctx context.Context, before *prior, id *Identity, opts RecognizeOptions,
) (*recognitionPlan, error) {
	now := recordTime(c.registry.now())
	if before == nil {
		plan := &recognitionPlan{entry: roster.Entry{RecognizedAt: now}}
		pinIdentity(&plan.entry, id)
		if doubt := doubtAboutStranger(id, opts.Fingerprint != ""); doubt != nil && !opts.Force {
			return nil, doubt
		}
		return plan, nil
	}
	ours, err := c.followedHistory(ctx, before.Entry, id)
	if err != nil {
		return nil, err
	}
	move := keyring.Compare(ours, id.keys())
	plan := &recognitionPlan{entry: before.Entry}
	if move.Relation == keyring.Stale {
		if before.unrecognized || before.ended {
			return nil, fmt.Errorf("this copy of %s is older than the one that we followed, which has the key %s; "+
				"recognize a current copy", id.DID(), before.Key)
		}
		plan.result = Recognition{Stale: true, Again: true}
		return plan, nil
	}
	doubt := plan.advance(id, ours, move, now)
	if opts.FollowOnly {
		// Nothing signs a DID document, so whoever runs its host could move the inbox.
		plan.entry.InboxURL = before.InboxURL
	}
	archives, err := c.archivesOf(ctx, id.DID())
	if err != nil {
		return nil, err
	}
	if digests := endedBy(archives, plan.entry); len(digests) > 0 {
		doubt = cmp.Or(doubt, "we had gone on from that key to another, and it may be stolen")
		plan.entry.Undo(digests)
	}
	if doubt == "" {
		return plan, nil
	}

	lost, err := c.countLostSignals(ctx, before.Entry, id)
	if err != nil {
		return nil, err
	}
	plan.result.KeyChange = &KeyChange{
		Peer:    id.DID(),
		Old:     cloneKey(before.Key),
		New:     id.Key(),
		Signals: lost,
		Why:     doubt,
		Ours:    plan.result.Displaced,
		Theirs:  plan.result.Followed,
	}
	if !opts.Force {
		return nil, plan.result.KeyChange
	}
	if plan.endsKey {
		plan.entry.KeyChangedBy = roster.Forced
	}
	return plan, nil
}

// advance moves the plan's entry from the history ours to the keys of an identity. It
// returns why a person must confirm that, or "" if nobody has to.
func (p *recognitionPlan) advance(
	id *Identity, ours *keyring.History, move keyring.Move, now time.Time,
) (doubt string) {
	before := p.entry
	pinIdentity(&p.entry, id)
	firstUnshared := max(move.Shared, 0) + 1
	p.result.Again = before.Key.Equal(id.key)
	p.result.Followed = keyEntries(id.keys())[firstUnshared:]
	doubt = move.Doubt

	continues := move.Relation == keyring.Same || move.Relation == keyring.Extends
	leavesHistory := len(ours.Entries) > 1 && !continues
	if leavesHistory {
		p.result.Displaced = keyEntries(ours)[firstUnshared:]
		former := roster.FormerHistory{Head: before.Head, StolenFrom: keyring.NoTheft}
		if move.Theft {
			former.StolenFrom = move.Shared
		}
		p.entry.Leave(former)
		if n := len(before.FormerHistories); doubt == "" && n >= limits.FormerHistories {
			doubt = fmt.Sprintf("it has already replaced the key history that we followed %d times", n)
		}
	}

	p.endsKey = leavesHistory || !p.result.Again
	if p.endsKey {
		p.entry.KeyChangedAt = now
		p.entry.KeyChangedBy = roster.Followed
		declaresTheft := func(e KeyEntry) bool { return e.StolenSince != "" }
		if move.Theft || slices.ContainsFunc(p.result.Followed, declaresTheft) {
			p.entry.KeyChangedBy = roster.FollowedTheft
		}
	}
	return doubt
}

// pinIdentity puts what an identity says of itself into an entry.
func pinIdentity(e *roster.Entry, id *Identity) {
	e.DID = id.DID()
	e.Name = id.name
	e.Mode = string(id.mode)
	e.Key = id.Key()
	e.Fingerprint = id.fingerprint
	e.InboxURL = id.InboxURL()
	e.Head = id.keys().Head().Digest
}

// followedHistory returns the history that an entry pins. If the identity's own history
// begins with that one, any damage to our copy is mended from there.
func (c change) followedHistory(ctx context.Context, e roster.Entry, id *Identity) (*keyring.History, error) {
	if h := id.keys().Through(e.Head); h != nil {
		return h, c.registry.copyHistory(ctx, id, h)
	}
	h, err := c.registry.pinnedHistory(ctx, e)
	if err != nil {
		return nil, err
	}
	return c.registry.withStoredApprovals(ctx, h)
}

// countLostSignals counts the signals that would stop being valid if we pinned an identity.
func (c change) countLostSignals(ctx context.Context, before roster.Entry, id *Identity) (int, error) {
	var parts memo[keyring.Part, []keyring.Digest]
	lists := keyring.Lists{Vouched: func(part keyring.Part) ([]keyring.Digest, error) {
		return parts.get(part, limits.ListCache, func() ([]keyring.Digest, int, error) {
			digests, err := id.findPart(ctx, part)
			return digests, 0, err
		})
	}}
	after := keyring.Ring{History: id.keys()}
	lost := 0
	for s, err := range c.auditor.Signatures(ctx, c.Trust, before.DID) {
		if err != nil {
			return 0, err
		}
		// The last key of an unrecognized peer makes nothing valid, but recognizing it again would.
		atStake := s.Standing.Valid() || s.Key.Equal(before.Key)
		if s.Kind == kindCoSignature || !atStake {
			continue
		}
		standing, err := after.Standing(s.signed(), lists)
		if err != nil {
			return 0, err
		}
		if !standing.Valid() {
			lost++
		}
	}
	return lost, nil
}
