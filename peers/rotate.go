package peers

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/fence"
	"github.com/murmurations-ai/flyway-go/internal/keyring"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/internal/roster"
	"github.com/murmurations-ai/flyway-go/internal/signing"
	"github.com/murmurations-ai/flyway-go/people"
	"github.com/murmurations-ai/flyway-go/sign"
	"github.com/murmurations-ai/flyway-go/store"
)

// RotateOptions are the choices in changing our key.
type RotateOptions struct {
	// Next holds the new key.
	Next sign.Signer
	// Recovery, if set, holds the recovery key, which then endorses the change in
	// place of the old key.
	Recovery sign.Signer
	// People, if set, is our rule from now on. An empty rule removes the one in force. Its own
	// people must approve it, and Recovery must be set if there is a recovery key.
	People *people.Rule
	// Lost makes the change without an endorsement, so peers must force it. It removes any rule.
	Lost bool
	// Stolen declares a theft. Whatever any earlier key signed is then disowned unless
	// a list vouches for it. With Recovery, the lists that a thief may have made are
	// void: those since the key at hand came in or, if none is at hand, since the
	// recovery key last had a say.
	Stolen bool
	// Disown has the ids of signals, or of agreements, that the thief signed under any
	// key of ours. They are left off the vouch list, with the terms that only they
	// co-sign and the signals that co-sign them. It needs Stolen.
	Disown []string
	// DryRun only reports what would be vouched for. It needs no new key.
	DryRun bool
	// Profile, if set, is what the identity says of itself from now on. Its DID must
	// be ours. The document or the statement may then be missing or damaged.
	Profile *Profile
}

func (o RotateOptions) validate() error {
	switch {
	case o.Next == nil && !o.DryRun:
		return errors.New("the signer for the new key is nil")
	case o.Lost && o.Recovery != nil:
		return errors.New("a change that the recovery key endorses needs no declaration of loss")
	case o.People != nil && (o.Lost || o.Stolen):
		return errors.New("replace the lost or stolen key first, and then set the rule")
	case len(o.Disown) > 0 && !o.Stolen:
		return errors.New("only what a stolen key signed can be disowned")
	case o.Profile != nil:
		return o.Profile.Validate()
	}
	return nil
}

// A Rotation is the outcome of changing our key.
type Rotation struct {
	// Entry is the new entry of our key history. It is zero after a dry run.
	Entry KeyEntry `json:"entry,omitzero"`
	// Old is the key that ended.
	Old sign.Key `json:"-"`
	// Signatures is how many signals and co-signatures the new key vouches for. After
	// a theft or a dry run, Vouched lists them.
	Signatures int         `json:"signatures"`
	Vouched    []Signature `json:"vouched,omitempty"`
	Disowned   []Signature `json:"disowned,omitempty"`
	// PassedOver are not vouched for, because no signal in our outbox carries them.
	// They stay held. After a theft, such signatures are in Disowned instead.
	PassedOver []Signature `json:"passedOver,omitempty"`
	// Skipped did not count before a theft was declared either, perhaps by the thief's
	// doing. [Registry.Vouch] takes the ids of any in these three that are truly ours.
	Skipped []Signature `json:"skipped,omitempty"`
	// NotOnFile has the ids in Disown that name nothing on file. So that no earlier
	// list vouches for them, the new key then stands only by what is on file.
	NotOnFile []string `json:"notOnFile,omitempty"`
	// Peers are those whose recognition the new key signs again.
	Peers []did.DID `json:"peers"`
	// Left has the ids of the agreements that we have left. The TypeScript implementation
	// counts an exit only under the current key, so it shows them in force until we leave
	// them anew. flyway.Murmuration.Rotate sets it.
	Left []string `json:"left,omitempty"`
}

// Rotate replaces our key with opts.Next. That vouches for the signals in our outbox
// and the terms that they co-sign, carries our signed profile over, and signs our
// recognitions again. signer holds the old key. It may be nil with Recovery or Lost,
// but another key than ours is [ErrWrongSigner]: the identity may have been planted.
// Of racing calls one wins, and the rest get [ErrRotated].
//
// Replacing the key history commits the change. After a failure before that, the
// old key is still ours; after a later one, the next call that signs finishes.
func (r *Registry) Rotate(
	ctx context.Context, signer sign.Signer, auditor Auditor, opts RotateOptions,
) (*Rotation, error) {
	if err := opts.validate(); err != nil {
		return nil, err
	}
	var old sign.Key // our key at the last attempt
	for {
		t, err := r.Load(ctx)
		if opts.Profile != nil && (errors.Is(err, ErrNoIdentity) || errors.Is(err, ErrBadIdentity)) {
			t, err = r.loadReconstructed(ctx, publicOf(signer))
		}
		if err != nil {
			return nil, err
		}
		c := change{t, signer, auditor}
		if opts.DryRun {
			return c.previewRotation(ctx, opts)
		}
		interrupted := t.self.unfinished && t.self.history != nil
		if interrupted && t.self.hasKeyOf(opts.Next) {
			// An earlier call committed this very change, so it only needs finishing.
			return &Rotation{Entry: lastEntry(t.self.history), Peers: t.Listed()}, r.finishKeyChange(ctx, opts.Next)
		}
		if old.Public != nil && !old.Equal(t.self.key) {
			return nil, fmt.Errorf("%w, to %s", ErrRotated, t.self.key)
		}
		old = t.self.key
		result, err := c.rotate(ctx, opts)
		if errors.Is(err, store.ErrChanged) {
			continue
		} else if err != nil {
			return result, err
		}
		if err := r.finishKeyChange(ctx, opts.Next); err != nil {
			return nil, fmt.Errorf("our key is now %s, and the next call that signs will finish the change: %w",
				record.Quote(result.Entry.KeyID), err)
		}
		return result, nil
	}
}

// A rotationPlan is a rotation that the keys at hand allow.
type rotationPlan struct {
	opts    RotateOptions
	ownKeys []sign.Key       // all that we have had
	history *keyring.History // the history to extend
	entry   keyring.Change   // its new entry, as far as that is decided
	result  *Rotation
}

// previewRotation is the dry run. It stops once the entry is decided, since all that comes
// after needs the new key.
func (c change) previewRotation(ctx context.Context, opts RotateOptions) (*Rotation, error) {
	plan, err := c.planRotation(ctx, opts)
	if err != nil {
		return nil, err
	}
	if opts.Next == nil {
		plan.opts.Next = signing.RehearseDry(nil)
	}
	key := c.bringIn(&plan)
	if err := c.fitStatement(ctx, plan, key, signing.RehearseDry); err != nil {
		return nil, err
	}
	if _, err := c.completeEntry(ctx, &plan, noHeartbeat); err != nil {
		return plan.result, err
	}
	return plan.result, c.fitEntry(ctx, plan.history, &plan.entry, signing.RehearseDry)
}

// bringIn gives the plan's entry its date and its new key, which it returns.
func (c change) bringIn(plan *rotationPlan) sign.Key {
	next := plan.opts.Next
	key := newKey(c.self.DID(), next.Public(), append(plan.history.Keys(), plan.ownKeys...), c.self.document)
	plan.entry.At, plan.entry.Signer, plan.entry.KeyID = c.registry.now(), next, key.ID
	return key
}

// completeEntry chooses what the plan's entry vouches for, and which profile it carries over.
func (c change) completeEntry(ctx context.Context, plan *rotationPlan, heartbeat func()) (*choice, error) {
	chosen, err := c.choose(ctx, plan, heartbeat)
	if err != nil {
		return chosen, err
	}
	// The entry names our signed profile, so that it counts under the new key with no second write.
	profile, err := c.signedProfile(ctx, c.self.DID())
	if profile != nil {
		plan.entry.Profile = profile.Digest
	}
	plan.entry.Vouches = keyring.DescribeList(chosen.vouched)
	return chosen, err
}

// rotate commits the new key.
func (c change) rotate(ctx context.Context, opts RotateOptions) (*Rotation, error) {
	plan, err := c.planRotation(ctx, opts)
	if err != nil {
		return nil, err
	}
	public := opts.Next.Public()
	if slices.ContainsFunc(plan.ownKeys, func(k sign.Key) bool { return k.Public.Equal(public) }) {
		return nil, errors.New("the new key is, or once was, our key; a rotation needs a fresh one")
	}
	if keyring.Commitment(public) == plan.history.Head().Recovery {
		return nil, errors.New("the new key is our recovery key, which must stay apart")
	}
	key := c.bringIn(&plan)
	if err := c.fitStatement(ctx, plan, key, signing.Rehearse); err != nil {
		return nil, err
	}
	err = c.commitHistory(ctx, func(heartbeat func()) ([]byte, error) {
		longer, err := c.prepareRotation(ctx, plan, key, heartbeat)
		if err != nil {
			return nil, err
		}
		plan.result.Entry = lastEntry(longer)
		pending, err := c.pendingStatement(ctx, opts, longer.Head())
		if err != nil {
			return nil, err
		}
		return longer.File(pending)
	})
	return plan.result, err
}

// prepareRotation writes the records that the new key's entry rests on, and returns the
// history with that entry. It takes a copy of the plan, because the fence may run it again.
func (c change) prepareRotation(
	ctx context.Context, plan rotationPlan, key sign.Key, heartbeat func(),
) (*keyring.History, error) {
	chosen, err := c.completeEntry(ctx, &plan, heartbeat)
	if err != nil {
		return nil, err
	}
	r := plan.result
	shown := PlannedEntry{Vouched: chosen.listed, Disowned: r.Disowned, PassedOver: r.PassedOver, Peers: r.Peers}
	if err := c.approve(ctx, plan.history, &plan.entry, shown); err != nil {
		return nil, err
	}

	if _, err := c.registry.writeList(ctx, layout.VouchLists, chosen.vouched, heartbeat); err != nil {
		return nil, err
	}
	if len(chosen.archived) > 0 {
		us := roster.Entry{DID: c.self.DID(), Key: key, RecognizedAt: plan.entry.At}
		draft := archiveDraft{entry: us, marks: chosen.archived}
		if err := c.writeArchive(ctx, plan.opts.Next, key, draft, heartbeat); err != nil {
			return nil, err
		}
	}
	if err := c.registry.writeFormerKeys(ctx, plan.opts.Next, key, formerKeys{keys: plan.ownKeys}); err != nil {
		return nil, err
	}
	heartbeat()
	return plan.history.Append(ctx, plan.entry)
}

// planRotation checks that the keys at hand allow a rotation, and decides who endorses it.
func (c change) planRotation(ctx context.Context, opts RotateOptions) (rotationPlan, error) {
	own, err := c.ownKeys(ctx)
	if err != nil {
		return rotationPlan{}, err
	}
	if opts.Profile != nil && opts.Profile.DID != c.self.DID() {
		return rotationPlan{}, fmt.Errorf("we are %s, and a rotation cannot make us %s", c.self.DID(), opts.Profile.DID)
	}
	h, err := c.historyToExtend(ctx, own)
	if err != nil {
		return rotationPlan{}, err
	}
	entry, err := c.authorize(h, opts)
	if err != nil {
		return rotationPlan{}, err
	}
	if opts.People != nil {
		if c.self.outdatedHistory() != nil {
			return rotationPlan{}, errOutdatedHistory()
		}
		if err := checkNewRule(h, opts); err != nil {
			return rotationPlan{}, err
		}
		entry.Rule = opts.People
	}
	result := &Rotation{Old: c.self.Key()}
	return rotationPlan{opts: opts, ownKeys: own.Keys(), history: h, entry: entry, result: result}, nil
}

// historyToExtend returns our key history. If older software brought our key in without
// an entry, the key gets one now, provided that it is at hand to sign it.
func (c change) historyToExtend(ctx context.Context, own *keyring.Ring) (*keyring.History, error) {
	onFile := c.self.outdatedHistory()
	switch {
	case onFile == nil:
		return c.self.keys(), nil
	case len(own.History.Entries) == 1:
		return nil, fmt.Errorf("%w: %s has the key %s, and %s ends in %s, of which that key knows nothing",
			ErrBadIdentity, layout.Document, c.self.key, layout.KeyHistory, onFile.Head().Key)
	case !c.self.hasKeyOf(c.signer):
		return onFile, nil
	}
	entry := keyring.Change{At: c.registry.now(), Reason: keyring.Lost, Signer: c.signer, KeyID: c.self.key.ID}
	entry.Rule = withoutRule(onFile)
	return onFile.Append(ctx, entry)
}

// authorize checks the keys at hand, and returns the new entry of h as far as they decide it.
func (c change) authorize(h *keyring.History, opts RotateOptions) (keyring.Change, error) {
	wrongSigner := c.CheckSigner(c.signer)
	entry := keyring.Change{Reason: keyring.Rotation}
	stolenFrom := h.Head().Sequence // matters only if a theft is declared
	switch {
	case opts.Recovery != nil:
		if err := checkRecovery(h, opts.Recovery); err != nil {
			return keyring.Change{}, err
		}
		entry.Endorser = opts.Recovery
		if wrongSigner != nil {
			stolenFrom = h.LastSafe()
		}
	case opts.Lost:
		entry.Reason, entry.Rule = keyring.Lost, withoutRule(h)
	case wrongSigner != nil:
		return keyring.Change{}, wrongSigner
	default:
		entry.Endorser = c.signer
	}

	// Another key than ours is at hand. That is allowed only in recovering from a thief who
	// rotated past it. Anyone can write an entry without an endorsement, so if one follows
	// that key, the history may be planted.
	if c.signer != nil && wrongSigner != nil {
		stolenFrom = h.Find(c.signer.Public())
		if opts.Recovery == nil || !opts.Stolen || stolenFrom < 0 {
			return keyring.Change{}, wrongSigner
		}
		unendorsed := func(e keyring.Entry) bool { return e.Endorser == keyring.Nobody }
		if slices.ContainsFunc(h.Entries[stolenFrom+1:], unendorsed) {
			return keyring.Change{}, wrongSigner
		}
	}
	if opts.Stolen {
		entry.Reason = keyring.Stolen
		entry.StolenSince = h.Entries[stolenFrom].Key.ID
	}
	return entry, nil
}

// pendingStatement has the new key sign our statement. That is stored in the key history,
// so that the one write which commits the key also gives it a statement.
func (c change) pendingStatement(ctx context.Context, opts RotateOptions, head keyring.Entry) (keyring.Pending, error) {
	key := head.Key
	var pending keyring.Pending
	if onFile := jsonObject(c.self.files.statement); onFile != nil {
		digest, _ := keyring.DigestOf(onFile)
		pending.Replaces = digest.String()
	}
	statement := jsonObject(c.self.statement).Without("signature").With("verificationKeyId", key.ID)
	if opts.Profile != nil {
		statement = opts.Profile.statement(key, c.registry.now())
	}
	var err error
	statement = keyring.WithRule(statement, head.Rule)
	pending.Statement, err = signRecord(ctx, opts.Next, key, sign.EntityStatement, statement)
	return pending, err
}

// commitHistory replaces the file of our key history with what prepare returns, through
// [fence.Commit]. If the file holds a history that is not our key's, it keeps a copy.
func (c change) commitHistory(ctx context.Context, prepare func(heartbeat func()) ([]byte, error)) error {
	files := c.self.files
	if files.history != nil && c.self.history == nil {
		if err := c.registry.keepCopy(ctx, layout.Replaced, ".json", files.historyFile); err != nil {
			return err
		}
	}
	return fence.Commit(ctx, c.registry.store, layout.KeyHistory, files.historyFile, prepare)
}

// noHeartbeat is for a scan outside [fence.Commit], where no writer waits to hear that it is alive.
func noHeartbeat() {}
