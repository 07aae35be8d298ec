package simulator

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/people"
	"github.com/murmurations-ai/flyway-go/store"
)

// These are the moves of parties that name their people, and so have to draft what binds them.

// setRule has a party set, change or remove its rule.
func (w *world) setRule() {
	p := pick(w, w.parties)
	if p.thief != nil || p == w.older {
		return
	}
	w.settleRotation(p.main)
	if w.ruleOf(p.main) != nil && w.chance(1, 3) {
		w.t.Logf("%v removes its rule", p)
		w.replaceKey(p, flyway.RotateOptions{People: &people.Rule{}})
		return
	}
	w.t.Logf("%v sets a rule", p)
	w.replaceKey(p, flyway.RotateOptions{People: w.someRule(p), Recovery: p.recovery})
}

// commitRecovery gives a recovery key to a party that has none.
func (w *world) commitRecovery() {
	p := pick(w, w.parties)
	if p.recovery != nil || p.thief != nil {
		return
	}
	w.t.Logf("%v commits to a recovery key", p)
	if p.nextRecovery == nil {
		p.nextRecovery = w.newKey()
	}
	_, err := p.main.CommitRecovery(ctx, p.nextRecovery.Public(), nil)
	w.done(p.main, err)
	w.noteKeys(p.main)
}

// direct has a clone send a final directive, which is now and then one that its party has asked for before.
func (w *world) direct(c *clone) {
	p := c.owner
	if len(p.directives) == 0 || w.chance(1, 2) {
		d := directive{title: fmt.Sprint("Directive ", len(p.directives), " of ", p)}
		for _, id := range w.someParties(p)[1:] {
			d.to = append(d.to, flyway.Recipient{DID: id})
		}
		p.directives = append(p.directives, d)
	}
	d := pickRecent(w, p.directives)
	w.t.Logf("%v sends %s", c, d.title)
	_, err := c.ProposeToAll(ctx, d.to, flyway.Proposal{Type: "directive", Title: d.title, Body: "As discussed."}, nil)
	w.done(c, err)
}

type directive struct {
	title string
	to    []flyway.Recipient
}

// done reports whether a clone's call has worked. If the call has made a draft, people mostly
// approve that at once, or else little would ever take effect.
func (w *world) done(c *clone, err error) bool {
	w.t.Helper()
	// The library has no value for this error.
	if err != nil && strings.Contains(err.Error(), "a change of our key waits") && w.rotationWaits(c) {
		w.reached["a call that waits for a rotation"] = true
		return false
	}
	drafted, ok := errors.AsType[*flyway.DraftError](err)
	if !ok {
		return w.allowed(err)
	}
	d := drafted.Draft
	w.t.Logf("  drafted %.6s: %s", d.ID, d.Title)
	if d.Act != people.Entry && w.ruleOf(c) == nil {
		w.t.Fatalf("%v names nobody, and has drafted: %s", c, d.Title)
	}
	// Nobody approves for a thief.
	if c.forges || !w.urgent && w.chance(1, pick(w, []int{2, 8})) {
		return false
	}
	return w.approveFully(c, d)
}

// promptly makes a move in which people approve each draft at once.
func (w *world) promptly(move func()) {
	before := w.urgent
	w.urgent = true
	move()
	w.urgent = before
}

// approveFully has people approve until a draft has enough, and reports whether that completed it.
func (w *world) approveFully(c *clone, d *flyway.Draft) bool {
	for {
		result := w.approve(c, d)
		if result == nil || result.Draft.Ready() {
			return result != nil && result.Completed != nil
		}
		d = result.Draft
	}
}

// approve has one person approve a draft, who may have done so before. It returns nil if that is refused.
func (w *world) approve(c *clone, d *flyway.Draft) *flyway.Approved {
	names := d.MayApprove
	if w.chance(1, 8) || len(names) == 0 {
		names = slices.Concat(names, d.ApprovedBy)
	}
	who := c.owner.people[0]
	if len(names) > 0 {
		who = w.person(pick(w, names))
	}
	w.t.Logf("  %s approves %.6s in %v", who.name, d.ID, c)
	w.noteShown(d)
	c.changed = true
	result, err := c.Approve(ctx, d.ID, notingApprover{w, who, pick(w, who.keys)})
	if !w.allowed(err) {
		return nil
	}
	if result.Completed != nil {
		w.noteCompleted(c, d, result.Completed)
	}
	return result
}

// drafts returns those that wait in a clone.
func (w *world) drafts(c *clone) []*flyway.Draft {
	if !w.hasPeople {
		return nil
	}
	return must(c.Drafts(ctx))
}

// someDraft returns a draft from any clone that people have, or nil if none waits.
func (w *world) someDraft() (*clone, *flyway.Draft) {
	for _, i := range w.random.Perm(len(w.parties)) {
		p := w.parties[i]
		c := pick(w, p.clones())
		if p.keyless != nil && w.chance(1, 2) {
			c = p.keyless
		}
		if all := w.drafts(c); len(all) > 0 {
			return c, pickRecent(w, all)
		}
	}
	return nil, nil
}

// approveLater has one person approve a draft that has waited.
func (w *world) approveLater() {
	c, d := w.someDraft()
	if d == nil {
		return
	}
	w.t.Logf("%v takes up %.6s: %s%s", c, d.ID, d.Title, d.Problem)
	before := w.modelOf(c)
	if result := w.approve(c, d); result != nil && result.Completed != nil {
		w.reached["a draft that was approved later"] = true
		w.checkNewSignatures(c, before)
	}
}

func (w *world) discard() {
	if c, d := w.someDraft(); d != nil {
		w.t.Logf("%v discards %.6s", c, d.ID)
		testutil.Check(w.t, c.Discard(ctx, d.ID))
		if _, err := c.Draft(ctx, d.ID); !errors.Is(err, inbox.ErrNotFound) {
			w.t.Fatalf("%v still has the draft that it discarded: %v", c, err)
		}
		w.reached["a discarded draft"] = true
	}
}

// draftFiles returns the files of the draft with this id.
func (w *world) draftFiles(c *clone, id string) map[string]string {
	all := w.tracked(c)
	maps.DeleteFunc(all, func(name, _ string) bool { return !strings.HasPrefix(name, "flyway/drafts/"+id) })
	return all
}

func (w *world) write(c *clone, files map[string]string) {
	for name, text := range files {
		testutil.Check(w.t, store.Put(ctx, c.opts.Store, name, []byte(text)))
	}
	c.changed = true
}

// editDraft changes a draft's file. Its id must then stand for the same statement, or for none.
func (w *world) editDraft() {
	c, d := w.someDraft()
	if d == nil {
		return
	}
	w.t.Logf("%v edits %.6s", c, d.ID)
	edit := pick(w, []*strings.Replacer{
		strings.NewReplacer("Purpose ", "Purpose 1", "Because.", "Why not?", "As discussed.", "Pay us."),
		strings.NewReplacer("T00:", "T01:"),
		strings.NewReplacer("a.test", "b.test", "b.test", "c.test", "c.test", "a.test"),
		strings.NewReplacer("act: cosign", "act: end", "verb: respond", "verb: withdraw"),
		strings.NewReplacer("verb: rotate", "verb: vouch"),
		strings.NewReplacer("schema:", "[schema:"),
		strings.NewReplacer("\n", "\r\n"),
	})
	files := w.draftFiles(c, d.ID)
	for name, text := range files {
		files[name] = edit.Replace(text)
	}
	w.write(c, files)
	after := must(c.Draft(ctx, d.ID))
	if after.Problem == "" && (after.Statement != d.Statement || after.Title != d.Title || after.Reason != d.Reason) {
		w.t.Fatalf("an edit has turned the draft %+v into %+v", d, after)
	}
	w.reached["an edited draft"] = true
}

// reviveDraft completes a draft and brings its file back, as reverting a commit does. Sync then finds its approvals.
func (w *world) reviveDraft() {
	c, d := w.someDraft()
	if d == nil {
		return
	}
	w.t.Logf("%v completes %.6s, and restores its file", c, d.ID)
	files := w.draftFiles(c, d.ID)
	if w.approveFully(c, d) {
		w.check()
		w.write(c, files)
		w.sync(c)
		w.reached["a restored draft"] = true
	}
}

// useKeylessClone gives a party's people a clone without the key, or has them work there and mostly push.
func (w *world) useKeylessClone() {
	p := pick(w, w.parties)
	if p.keyless == nil {
		w.t.Logf("%v makes a clone without the key", p)
		p.keylessBase = w.tracked(p.main)
		p.keyless = w.copyOf(p.main)
		p.keyless.keyless = true
	}
	c := p.keyless
	if w.ruleOf(c) != nil && w.chance(1, 2) {
		pick(w, []func(*clone){w.propose, w.acceptAll, w.leave, w.direct})(c)
	}
	for _, d := range w.drafts(c) {
		if w.chance(2, 3) {
			w.approveFully(c, d)
		}
	}
	if w.chance(2, 3) {
		w.mergeKeyless(p)
		if w.chance(1, 2) {
			w.sync(p.main)
		}
	}
}

// mergeKeyless brings drafts and approvals into the main clone. Only an edited draft may conflict.
func (w *world) mergeKeyless(p *party) {
	if p.keyless == nil {
		return
	}
	w.t.Logf("%v merges its clone without the key", p)
	ours, merged := w.tracked(p.main), map[string]string{}
	for name, theirs := range w.tracked(p.keyless) {
		isDraft := strings.HasPrefix(name, "flyway/drafts/")
		switch {
		case theirs == p.keylessBase[name] || theirs == ours[name]:
		case !isDraft && !strings.HasPrefix(name, "flyway/approvals/"):
			w.t.Fatalf("a clone without the key has written %s", name)
		case ours[name] == p.keylessBase[name]:
			merged[name] = theirs
		case isDraft:
			merged[name] = conflict(ours[name], theirs)
		default:
			w.t.Fatalf("%s conflicts", name)
		}
	}
	w.write(p.main, merged)
	p.keyless, p.keylessBase = nil, nil
}

// rotationWaits reports whether a clone has drafted a rotation that is not completed, dropped or damaged.
func (w *world) rotationWaits(c *clone) bool {
	if c.rotation == nil || c.rotation.draftID == "" {
		return false
	}
	d, err := c.Draft(ctx, c.rotation.draftID)
	return err == nil && (d.Problem == "" || strings.Contains(d.Problem, "records have changed"))
}

// endWhileRotating has a party draft a rotation, and then end something, which voids that draft.
func (w *world) endWhileRotating() {
	p := pick(w, w.parties)
	if p.thief != nil || w.ruleOf(p.main) == nil {
		return
	}
	w.t.Logf("%v drafts a rotation", p)
	w.settleRotation(p.main)
	if w.ruleOf(p.main) != nil && w.askForKey(p.main, flyway.RotateOptions{}) == nil {
		w.t.Fatalf("%v has rotated without its people", p)
	}
	w.promptly(func() { pick(w, []func(*clone){w.leave, w.leave, w.withdraw})(p.main) })
}

// settle has people approve or discard each of a clone's drafts that passes a test.
func (w *world) settle(c *clone, test func(*flyway.Draft) bool) {
	for _, listed := range w.drafts(c) {
		// Completing one may have changed the others.
		d, err := c.Draft(ctx, listed.ID)
		if err == nil && test(d) && (c.forges || w.chance(1, 3) || !w.approveFully(c, d)) {
			w.t.Logf("%v discards %.6s", c, d.ID)
			testutil.Check(w.t, c.Discard(ctx, d.ID))
		}
	}
}

// settleRotation frees a clone to sign again.
func (w *world) settleRotation(c *clone) {
	if r := c.rotation; r != nil {
		w.settle(c, func(d *flyway.Draft) bool { return d.ID == r.draftID })
	}
}

// keysMayChange reports whether a party has drafted an entry of its key history. A further copy
// of its key could then complete that too, and the simulator merges no two histories.
func (w *world) keysMayChange(p *party) bool {
	w.mergeKeyless(p)
	return slices.ContainsFunc(w.drafts(p.main), func(d *flyway.Draft) bool {
		return d.Act == people.Entry || d.Problem != ""
	})
}

// proposeAsOlder has older software gather everyone's signatures, so that its conclusion lacks their approvals.
func (w *world) proposeAsOlder() {
	w.older.main.changed = true
	var parties []flyway.DID
	for _, p := range w.parties {
		if p != w.liar || len(w.parties) == 3 || w.chance(1, 4) {
			parties = append(parties, p.did)
		}
	}
	w.proposeAmong(w.older.main, parties, nil)
	w.promptly(w.acceptAndSync)
}

// withoutApprovals returns a letter as older software would send it. That leaves approvals out of
// a conclusion or a notice, and sends no notice just for them.
func (w *world) withoutApprovals(l letter) (_ letter, sent bool) {
	r := w.read(l.data)
	if w.party(l.from) != w.older || r.Body.Approvals == nil {
		return l, true
	}
	w.reached["approvals that older software dropped"] = true
	signal := parseObject(must(must(envelope.Parse(l.data)).MarshalJSON()))
	body, _ := signal["body"].(object)
	delete(body, "approvals")
	delete(signal, "signature")
	w.signSignal(w.older.main, must(w.older.main.Identity(ctx)).Key(), signal)
	return letter{l.from, l.to, canonical(signal)}, len(r.Body.Signatures)+len(r.Body.Signals) > 0
}
