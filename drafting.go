package flyway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/actions"
	"github.com/murmurations-ai/flyway-go/internal/approvals"
	"github.com/murmurations-ai/flyway-go/internal/drafts"
	"github.com/murmurations-ai/flyway-go/internal/ledger"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/outbox"
	"github.com/murmurations-ai/flyway-go/internal/strict"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/people"
)

// This file takes a draft through its life: a call stops with a need, the draft is tried
// whenever someone looks at it, and it is completed. Package drafts says why that is safe.

// A trial is what comes of making a draft's call again, without a key.
type trial struct {
	draft *drafts.Draft
	// done is whether all that it asks for is signed already.
	done bool
	// need is nil if it is done, or has a problem.
	need  *drafts.Need
	shown *Draft
	// approvals are those that count.
	approvals []people.Approval
}

var errTrial = errors.New("it needs no approval, so flyway did not draft it")

// try makes a draft's call, and signs and writes nothing. The error is a failure to read.
func (m *Murmuration) try(ctx context.Context, d *drafts.Draft) (trial, error) {
	self, err := m.registry.Self(ctx)
	if err != nil {
		return trial{}, err
	}
	switch {
	case d.Fault != nil:
		err = d.Fault
	case d.Statement.Act == people.Entry:
		err = m.tryKeyChange(ctx, self, d)
	default:
		err = m.trySignals(ctx, d)
	}
	need, stopped := errors.AsType[*drafts.Need](err)
	switch {
	case err == nil:
		return trial{draft: d, done: true}, nil
	case d.Fault == nil && d.Statement.KeyID != self.Key().ID:
		err = errors.New("it was drafted for another key than ours; ask for it again")
	case stopped && need.Statement != d.Statement:
		err = errors.New("our records have changed since it was drafted, and with them what it would sign " +
			"or close; pull, and if this stays, ask for it again")
	case stopped:
		var t trial
		if t, err = m.weigh(ctx, d, need); err == nil {
			return t, nil
		}
	}
	if strict.Failed(err) || ctx.Err() != nil {
		return trial{}, err
	}
	return trial{draft: d, shown: &Draft{ID: d.ID, Problem: err.Error()}}, nil
}

func (m *Murmuration) trySignals(ctx context.Context, d *drafts.Draft) error {
	sender, err := outbox.NewKeyless(ctx, m.records, errTrial, onceKey(d))
	if err != nil {
		return err
	}
	sender.From(d, nil)
	sender.Foresee(m.givenSigner(ctx))
	_, err = actions.Redo(ctx, sender, d.Call)
	if earlier, ok := errors.AsType[*inbox.AnsweredError](err); ok && earlier.Unfinished {
		return nil
	}
	return err
}

// onceKey returns the idempotency key under which a draft is sent. The rules let us co-sign or
// answer only once, but nothing else would keep the same approvals from sending a directive twice.
func onceKey(d *drafts.Draft) string {
	switch act := d.Statement.Act; {
	case act == people.Propose || act == people.End:
		return "approved " + ledger.ReminderKey(d.Statement.KeyID) + " " + d.Statement.Digest
	case d.Saved():
		return cmp.Or(d.IdempotencyKey, "draft "+d.ID)
	default:
		return d.IdempotencyKey
	}
}

// weigh counts the approvals of what a draft needs, and describes it.
func (m *Murmuration) weigh(ctx context.Context, d *drafts.Draft, need *drafts.Need) (trial, error) {
	offered, err := approvals.Read(ctx, m.records.Store(), need.Statement)
	if err != nil {
		return trial{}, err
	}
	t := trial{draft: d, need: need}
	for _, rule := range need.Rules() {
		t.approvals = append(t.approvals, rule.Count(need.Statement, offered).Approvals...)
	}
	if t.shown, err = ledger.DescribeDraft(ctx, m.records, d.ID, need, t.approvals); err != nil {
		return trial{}, err
	}
	for _, a := range offered[:min(len(offered), limits.People)] {
		if t.shown.Ready() || slices.Contains(t.approvals, a) {
			continue
		}
		if _, err := nameOf(a, need.Rules()); err != nil {
			t.shown.Warnings = append(t.shown.Warnings, fmt.Sprintf("A file in %s does not count: %v. "+
				"Whoever gave it can approve again.", approvals.Folder(a.Statement), err))
			break
		}
	}
	return t, nil
}

// draftFor returns the draft that serves a need: one that waits, or else a new one, which is not
// saved yet. It also returns the drafts that a new one would take the place of. anyKey is as in
// [drafts.Need.Repeats].
func (m *Murmuration) draftFor(
	ctx context.Context, need *drafts.Need, how drafts.Sending, anyKey bool,
) (_ trial, replaced []*drafts.Draft, _ error) {
	open, err := drafts.Open(ctx, m.records.Store())
	if err != nil {
		return trial{}, nil, err
	}
	for _, d := range open {
		repeats := need.Repeats(d, anyKey && m.hasStaged(d))
		if repeats {
			t, err := m.try(ctx, d)
			if err != nil {
				return trial{}, nil, err
			}
			sameWay := (how.Via == nil || maps.Equal(how.Via, d.Via)) && how.IdempotencyKey == d.IdempotencyKey
			if t.need != nil && sameWay {
				return t, nil, nil
			} else if t.need != nil {
				need = t.need // the same draft, to be sent in another way
			}
		}
		if repeats || need.Replaces(d) {
			replaced = append(replaced, d)
		}
	}
	d, err := drafts.New(need, how)
	if err != nil {
		return trial{}, nil, err
	}
	t, err := m.weigh(ctx, d, need)
	return t, replaced, err
}

// keep saves a draft if it is new, and returns the error that tells the caller of it.
func (m *Murmuration) keep(ctx context.Context, t trial) error {
	if !t.draft.Saved() {
		asking, err := m.records.NewID(m.records.Now())
		if err == nil {
			err = t.draft.Save(ctx, m.records.Store(), asking)
		}
		if err != nil {
			return err
		}
	}
	return &DraftError{Draft: t.shown}
}

// sendOrDraft goes on with a call for signals that has stopped with a need.
func (m *Murmuration) sendOrDraft(
	ctx context.Context, need *drafts.Need, to []Recipient, opts *SendOptions,
) (*Sent, error) {
	how, asked := drafts.Sending{IdempotencyKey: orZero(opts).IdempotencyKey}, []Recipient{}
	for _, peer := range need.Told {
		via := askedFor(ctx, peer, need.Told, to, orZero(opts).Via)
		if via == nil {
			continue
		}
		name, err := m.courier.Remember(ctx, peer, via)
		if err != nil {
			return nil, err
		}
		if how.Via == nil {
			how.Via = map[did.DID]string{}
		}
		how.Via[peer], asked = name, append(asked, Recipient{peer, via})
	}
	t, replaced, err := m.draftFor(ctx, need, how, false)
	if err != nil {
		return nil, err
	}
	if t.shown.Ready() {
		if done, err := m.complete(ctx, t, asked); err == nil {
			return done.Sent, m.closeAll(ctx, replaced)
		} else if !waitsForKey(err) {
			return nil, err
		}
	}
	drafted := m.keep(ctx, t)
	if t.draft.Saved() {
		drafted = cmp.Or(m.closeAll(ctx, replaced), drafted)
	}
	return nil, drafted
}

func (m *Murmuration) closeAll(ctx context.Context, all []*drafts.Draft) error {
	for _, d := range all {
		if err := d.Close(ctx, m.records.Store()); err != nil {
			return err
		}
	}
	return nil
}

// waitsForKey reports whether an approved draft has to be left to another clone, or until later.
func waitsForKey(err error) bool {
	return errors.Is(err, ErrNoKey) || errors.Is(err, peers.ErrWrongSigner) || errors.Is(err, errRotationWaits)
}

// complete makes the call of a draft that is ready, and closes it. asked has any transports
// that the caller holds, which a draft keeps only by name.
func (m *Murmuration) complete(ctx context.Context, t trial, asked []Recipient) (*Completed, error) {
	d := t.draft
	done := &Completed{DraftID: d.ID}
	var err error
	if d.Statement.Act == people.Entry {
		var result keyChange
		result, err = m.completeKeyChange(ctx, t, nil)
		done.Entry = result.entry
	} else {
		done.Sent, err = m.completeSignals(ctx, t, asked)
	}
	if _, overtaken := errors.AsType[*drafts.Need](err); overtaken {
		err = fmt.Errorf("%w: our records changed while the draft %s was being sent; ask for it again",
			inbox.ErrNotAllowed, d.ID)
	}
	if err != nil {
		return nil, err
	}
	// A draft that stays open is found to be done, and is closed by the next sync.
	_ = d.Close(context.WithoutCancel(ctx), m.records.Store())
	return done, nil
}

func (m *Murmuration) completeSignals(ctx context.Context, t trial, to []Recipient) (*Sent, error) {
	d := t.draft
	for peer, name := range d.Via {
		if slices.ContainsFunc(to, func(r Recipient) bool { return r.DID == peer }) {
			continue
		}
		via, err := m.courier.Recall(ctx, m.routes(nil), peer, name)
		if err != nil {
			return nil, err
		}
		to = append(to, Recipient{peer, via})
	}
	return m.signAndDeliver(ctx, step{
		to: to, opts: &SendOptions{IdempotencyKey: onceKey(d)}, ends: d.Statement.Act == people.End,
		action: func(s *outbox.Sender) (actions.Signed, error) {
			s.From(d, t.approvals)
			return actions.Redo(ctx, s, d.Call)
		},
	})
}

// completeReady completes each draft that enough people have approved, and closes those that
// are done. One that fails holds up no other. owed is whether one may come to be completed
// without another approval, as when our key arrives.
func (m *Murmuration) completeReady(ctx context.Context) (all []*Completed, owed bool, _ error) {
	open, err := drafts.Open(ctx, m.records.Store())
	failures := []error{err}
	for _, d := range open {
		// Trying a draft may read many records, and most have no approval yet.
		if offered, err := approvals.Read(ctx, m.records.Store(), d.Statement); len(offered) == 0 {
			failures = append(failures, err)
			continue
		}
		t, err := m.try(ctx, d)
		switch {
		case err != nil:
		case t.done:
			err = d.Close(ctx, m.records.Store())
		case t.shown.Problem != "":
			owed = true // it may be a date that is still too far ahead
		case t.shown.Ready():
			owed = true
			var done *Completed
			if done, err = m.complete(ctx, t, nil); err == nil {
				all = append(all, done)
			}
		}
		if err != nil && !waitsForKey(err) && !errors.Is(err, inbox.ErrAnswered) && !errors.Is(err, peers.ErrRotated) {
			failures = append(failures, fmt.Errorf("completing the draft %s: %w", d.ID, err))
		}
	}
	return all, owed, errors.Join(failures...)
}
