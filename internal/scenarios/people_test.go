package scenarios_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/people"
	"github.com/murmurations-ai/flyway-go/proof"
	"github.com/murmurations-ai/flyway-go/sign"
	"github.com/murmurations-ai/flyway-go/store"
	"github.com/murmurations-ai/flyway-go/transport"
)

var (
	ann, bo, cy = testutil.NewPerson("ann"), testutil.NewPerson("bo"), testutil.NewPerson("cy")
	twoOfThree  = testutil.RuleOf(2, ann, bo, cy)

	directive = flyway.Proposal{Type: "directive", Title: "Cap reviews", Body: "Sixty minutes."}
)

// nthKey returns a party's key with the id #key-n.
func (p party) nthKey(n int) sign.Signer {
	name := strings.TrimPrefix(p.DID().String(), "did:web:github.com:test:")
	if n > 1 {
		name += fmt.Sprint("/", n)
	}
	return testutil.Signer(name)
}

func (p party) keyCount() int {
	history := must(p.KeyHistory(ctx, p.DID()))
	return len(slices.CompactFunc(history, func(a, b peers.KeyEntry) bool { return a.KeyID == b.KeyID }))
}

func (p party) nextKey() sign.Signer { return p.nthKey(p.keyCount() + 1) }

// withKeys returns the party with a keyring that follows its rotations.
func (p party) withKeys() party {
	first := p
	p.Signer, p.SignerFor = nil, func(_ context.Context, key sign.Key) (sign.Signer, error) {
		for n := 1; n < 10; n++ {
			if signer := first.nthKey(n); signer.Public().Equal(key.Public) {
				return signer, nil
			}
		}
		return nil, flyway.ErrNoKey
	}
	p.Murmuration = must(flyway.Open(ctx, p.Options))
	return p
}

// keyless returns a clone as a board member has it.
func (p party) keyless() party {
	p.Signer, p.SignerFor = nil, nil
	return p.clone()
}

// pulls takes from another clone the drafts and approvals, as a merge does.
func (p party) pulls(from party) {
	for name, data := range testutil.Snapshot(p.t, from.Store) {
		if strings.HasPrefix(name, layout.Drafts) || strings.HasPrefix(name, layout.Approvals) {
			testutil.Check(p.t, store.Put(ctx, p.Store, name, []byte(data)))
		}
	}
}

// drafted returns the draft that a call made in place of signing.
func drafted[T any](_ T, err error) *flyway.Draft {
	e, ok := errors.AsType[*flyway.DraftError](err)
	if !ok || !errors.Is(err, flyway.ErrNeedsApproval) {
		panic(fmt.Sprint("the call made no draft: ", err))
	}
	return e.Draft
}

// approves has people approve a draft, and returns what the last approval completed.
func (p party) approves(d *flyway.Draft, persons ...*testutil.Person) (done *flyway.Completed) {
	for _, person := range persons {
		done = must(p.Approve(ctx, d.ID, person)).Completed
	}
	return done
}

// ruled returns the party under the rule of two of three, which the others follow.
func (p party) ruled(others ...party) party {
	p = p.withKeys()
	p.approves(drafted(p.Rotate(ctx, &flyway.RotateOptions{Next: p.nextKey(), People: twoOfThree})), ann, bo)
	p.isFollowedBy(others...)
	return p
}

func (p party) isFollowedBy(others ...party) {
	for _, other := range others {
		must(other.Recognize(ctx, must(p.Identity(ctx)), nil))
	}
}

func (p party) acceptsWith(persons ...*testutil.Person) *flyway.Sent {
	return p.approves(drafted(p.Respond(ctx, p.next(p.t), flyway.Response{Decision: flyway.Accept}, nil)), persons...).Sent
}

func wantNames(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("approved by %v, want %v", got, want)
	}
}

func (p party) wantProblem(d *flyway.Draft, naming string) {
	p.t.Helper()
	if got := must(p.Draft(ctx, d.ID)).Problem; !strings.Contains(got, naming) {
		p.t.Fatalf("the draft's problem is %q, want one that names %q", got, naming)
	}
	p.refuses(inbox.ErrNotAllowed, naming, func() error { _, err := p.Approve(ctx, d.ID, ann); return err })
	if done := must(p.Sync(ctx)).Completed; done != nil {
		p.t.Fatalf("sync completed %+v", done)
	}
}

func TestPeopleApproveInClonesWithoutTheKeyAndSyncSendsOnce(t *testing.T) {
	a, b, _, _ := four(t)
	a = a.ruled(b)
	proposal := charter("pact", "Keep time.", a, b)
	d := drafted(a.Propose(ctx, b.DID(), proposal, nil))
	a.net.clock.Advance(time.Hour)
	if again := drafted(a.Propose(ctx, b.DID(), proposal, nil)); again.ID != d.ID || a.sentCount() != 0 {
		t.Fatalf("asking again gave the draft %s after %s, and %d signals", again.ID, d.ID, a.sentCount())
	}
	if items := must(a.Agenda(ctx, nil)); len(items) != 1 || items[0].Kind != inbox.AgendaApprove || items[0].ID != d.ID {
		t.Fatalf("the agenda is %+v", items)
	}

	first, second := a.keyless(), a.keyless()
	first.approves(d, ann, ann)
	second.approves(d, cy)
	a.pulls(first)
	if done := must(a.Sync(ctx)).Completed; done != nil {
		t.Fatalf("one person twice completed %+v", done)
	}
	first.pulls(second)
	if must(first.Sync(ctx)).Completed != nil || !must(first.Draft(ctx, d.ID)).Ready() {
		t.Fatal("without the key, the draft should be ready and wait")
	}
	a.pulls(second)
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() { must(must(flyway.Open(ctx, a.Options)).Sync(ctx)) })
	}
	wg.Wait()
	a.pulls(first) // which brings the open draft back
	must(a.Sync(ctx))
	if a.sentCount() != 1 || len(must(a.Drafts(ctx))) != 0 {
		t.Fatalf("%d signals were sent, and the drafts are %+v", a.sentCount(), must(a.Drafts(ctx)))
	}

	wantNames(t, b.next(t).ApprovedBy(), "ann", "cy")
	b.answers(flyway.Accept)
	must(a.Sync(ctx))
	must(b.Sync(ctx))
	if file := b.file("pact"); !bytes.Equal(a.file("pact"), file) || bytes.Contains(file, []byte("SSH")) {
		t.Fatalf("the files differ, or hold approvals:\n%s", file)
	}
	for _, signals := range []bool{false, true} {
		p := must(proof.Verify(ctx, must(b.Export(ctx, "pact", &flyway.ExportOptions{Signals: signals}))))
		testutil.Check(t, p.CheckFingerprint(a.DID(), must(a.Identity(ctx)).Fingerprint()))
		testutil.Check(t, p.CheckIdentity(ctx, must(a.Identity(ctx))))
		if wantNames(t, p.Signers[0].ApprovedBy, "ann", "cy"); !p.Valid {
			t.Fatal(p.Issue)
		}
	}
	if got := must(a.Reconcile(ctx, b.Store)); len(got.Differences) > 0 {
		t.Fatalf("the records differ: %+v", got.Differences)
	}
}

func TestOnlyWhatBindsOrEndsIsDrafted(t *testing.T) {
	a, b, _, _ := four(t)
	a = a.ruled(b)
	early := directive
	early.Stage = envelope.StageDraft
	tension := delivered(a.Tension(ctx, b.DID(), overrun, nil))
	must(a.Withdraw(ctx, tension.ID(), "", nil, nil))
	must(a.Withdraw(ctx, delivered(a.Propose(ctx, b.DID(), early, nil)).ID(), "", nil, nil))
	must(b.Propose(ctx, a.DID(), early, nil))
	a.answers(flyway.Accept)
	must(b.Propose(ctx, a.DID(), charter("no", "Refused.", a, b), nil))
	a.answers(flyway.Object)

	must(b.Propose(ctx, a.DID(), directive, nil))
	wantNames(t, a.acceptsWith(bo, cy).Signal.ApprovedBy(), "bo", "cy")
	must(b.Propose(ctx, a.DID(), charter("declined", "Declined.", a, b), nil))
	decline := drafted(a.Respond(ctx, a.next(t), flyway.Response{Decision: flyway.Withdraw, Reason: "No."}, nil))
	a.approves(decline, ann, bo)
	wantState(inbox.AgreementClosed, "declined", a, b)

	ours := a.approves(drafted(a.Propose(ctx, b.DID(), charter("ours", "Ours.", a, b), nil)), ann, bo).Sent.Signal
	withdrawal := drafted(a.Withdraw(ctx, ours.ID(), "A typo.", nil, nil))
	if withdrawal.Act != people.End || len(withdrawal.Closes) != 1 || withdrawal.Closes[0].ID != "ours" {
		t.Fatalf("the draft is %+v", withdrawal)
	}
	wantState(inbox.AgreementIncomplete, "ours", a, b)
	first := a.approves(withdrawal, ann, bo).Sent.Signal
	wantState(inbox.AgreementClosed, "ours", a, b)
	if again := delivered(a.Withdraw(ctx, ours.ID(), "A typo.", nil, nil)); again.ID() != first.ID() {
		t.Fatal("repeating the withdrawal signed another")
	}
	if flagged := must(b.Status(ctx)).Flagged; flagged != 0 {
		t.Fatalf("the peer flags %d signals", flagged)
	}
}

func TestADirectiveToSeveralIsApprovedAndSentOnce(t *testing.T) {
	a, b, c, d := four(t)
	a = a.ruled(b, c, d)
	sent := a.approves(drafted(a.ProposeToAll(ctx, to(b, c), directive, nil)), ann, bo).Sent
	if file := b.next(t).Envelope().InboxFile(); bytes.Contains(file, []byte(c.DID().String())) {
		t.Fatalf("one recipient learns of another:\n%s", file)
	}
	wantNames(t, c.next(t).ApprovedBy(), "ann", "bo")
	again := must(a.ProposeToAll(ctx, to(b, c), directive, &flyway.SendOptions{IdempotencyKey: "new"}))
	if again.Signal.ID() != sent.Signal.ID() || a.sentCount() != 2 {
		t.Fatalf("the same approvals sent %d signals", a.sentCount())
	}
	if other := drafted(a.ProposeToAll(ctx, to(b, d), directive, nil)); other.Approvals != 0 {
		t.Fatalf("the approvals serve for other recipients: %+v", other)
	}
}

func TestAnExitClosesNoMoreThanWasApproved(t *testing.T) {
	a, b, c, _ := four(t)
	a.agrees(charter("first", "One.", a, b, c), b, c)
	a = a.ruled(b, c)
	wantState(inbox.AgreementAgreed, "first", a, b, c)
	leave := func() *flyway.Draft {
		a.net.clock.Advance(time.Minute)
		return drafted(a.Exit(ctx, b.DID(), flyway.Exit{TargetType: envelope.TargetPeer}, nil))
	}
	stale := leave()
	a.approves(stale, ann)

	// An offer does not spoil the draft, but our signature on it does.
	must(b.Propose(ctx, a.DID(), charter("second", "Two.", a, b), nil))
	if again := leave(); again.ID != stale.ID || again.Approvals != 1 {
		t.Fatalf("after an offer, the draft is %+v", again)
	}
	a.acceptsWith(ann, bo)
	a.wantProblem(stale, "have changed")
	fresh := leave()
	if len(fresh.Closes) != 2 || fresh.Approvals != 0 {
		t.Fatalf("the new draft is %+v", fresh)
	}
	a.approves(fresh, bo, cy)
	wantState(inbox.AgreementClosed, "first", a, b, c)
	wantState(inbox.AgreementClosed, "second", a, b)

	// The approvals of one exit do not serve for the next.
	must(b.Tension(ctx, a.DID(), overrun, nil))
	if next := leave(); next.Approvals != 0 {
		t.Fatalf("a second exit starts with approvals: %+v", next)
	}
}

func TestEveryRuleIsCheckedAgainWhenADraftIsSent(t *testing.T) {
	a, b, _, _ := four(t)
	a = a.ruled(b)
	offer := delivered(b.Propose(ctx, a.DID(), charter("pact", "Keep time.", a, b), nil))
	d := drafted(a.Respond(ctx, a.next(t), flyway.Response{Decision: flyway.Accept}, nil))
	if items := must(a.Agenda(ctx, nil)); len(items) != 1 || items[0].Kind != inbox.AgendaApprove {
		t.Fatalf("the agenda is %+v", items)
	}
	board := a.keyless()
	board.approves(d, ann, bo)
	must(b.Withdraw(ctx, offer.ID(), "", nil, nil))
	a.pulls(board)
	a.wantProblem(d, "can no longer be accepted")

	testutil.Check(t, a.Discard(ctx, d.ID))
	_, err := a.Draft(ctx, d.ID)
	wantError(t, err, inbox.ErrNotFound)
}

func TestAnEditedDraftGetsNoApproval(t *testing.T) {
	for name, edit := range map[string][2]string{
		"terms":     {"Keep time.", "Pay up."},
		"title":     {"title: pact", "title: other"},
		"recipient": {"to:\n    - did:web:github.com:test:p1", "to:\n    - did:web:github.com:test:p2"},
		"act":       {"act: cosign", "act: end"},
		"syntax":    {"call:", "<<<<<<< HEAD"},
	} {
		t.Run(name, func(t *testing.T) {
			a, b, _, _ := four(t)
			a = a.ruled(b)
			d := drafted(a.Propose(ctx, b.DID(), charter("pact", "Keep time.", a, b), nil))
			a.approves(d, bo)
			for name, text := range testutil.Snapshot(t, a.Store) {
				if layout.DraftID(name) == d.ID {
					testutil.Check(t, store.Put(ctx, a.Store, name, []byte(strings.Replace(text, edit[0], edit[1], 1))))
				}
			}
			a.wantProblem(d, " ")
		})
	}
}

func TestADraftKeepsTheRouteThatWasAskedFor(t *testing.T) {
	a, b, _, _ := four(t)
	a = a.ruled(b)
	for title, via := range map[string]transport.Transport{"by hand": transport.None(), "in process": b.direct().Via} {
		p := directive
		p.Title = title
		sent := a.approves(drafted(a.Propose(ctx, b.DID(), p, &flyway.SendOptions{Via: via})), ann, bo).Sent
		if sent.Receipt.Delivered || sent.Receipt.Transport != via.Name() {
			t.Fatalf("%s: it went by another way: %+v", title, sent.Receipt)
		}
	}
}

func TestARotationsDraftHoldsUpAllButEndings(t *testing.T) {
	a, b := inFolder(t, "a"), inFolder(t, "b")
	acquaint(t, a, b)
	p := party{member: a, t: t}
	tension := delivered(a.Tension(ctx, b.DID(), overrun, b.direct()))
	set := &flyway.RotateOptions{People: twoOfThree}
	d := drafted(a.Rotate(ctx, set))
	if again := drafted(a.Rotate(ctx, set)); again.ID != d.ID || len(d.Entry.Vouched) != 1 {
		t.Fatalf("the drafts are %+v and %+v", d, again)
	}
	_, sendErr := a.Tension(ctx, b.DID(), overrun, nil)
	_, trustErr := a.Unrecognize(ctx, b.DID(), "")
	for _, err := range []error{sendErr, trustErr} {
		if err == nil || !strings.Contains(err.Error(), "drafts --discard "+d.ID) {
			t.Fatalf("signing gave %v", err)
		}
	}
	if sent := must(a.Withdraw(ctx, tension.ID(), "", nil, nil)); len(sent.Warnings) != 1 || len(must(a.Drafts(ctx))) != 0 {
		t.Fatalf("an ending left the draft, or gave the warnings %v", sent.Warnings)
	}

	// Another clone with the old key cannot complete it.
	d = drafted(a.Rotate(ctx, set))
	other := store.NewMemory()
	must(store.Copy(ctx, other, must(store.OpenDir(a.Dir))))
	colleague := must(flyway.Open(ctx, flyway.Options{Store: other, KeyFile: a.Dir + "/flyway/keys/source.key"}))
	for _, person := range []*testutil.Person{ann, bo} {
		if done := must(colleague.Approve(ctx, d.ID, person)).Completed; done != nil {
			t.Fatalf("a clone without the new key completed %+v", done)
		}
	}
	wantNames(t, p.approves(d, bo, cy).Entry.ApprovedBy, "bo", "cy")
	must(b.Recognize(ctx, must(a.Identity(ctx)), nil))
	delivered(a.Tension(ctx, b.DID(), overrun, b.direct()))
	if s := must(b.Status(ctx)); s.Verified != 3 || s.Flagged != 0 {
		t.Fatalf("the peer has %d valid signals and %d flagged", s.Verified, s.Flagged)
	}
}

func TestChangingTheRule(t *testing.T) {
	a, b, _, _ := four(t)
	a = a.ruled(b)
	dee := testutil.NewPerson("dee")
	rotate := func(o flyway.RotateOptions) (*peers.Rotation, error) {
		o.Next = a.nextKey()
		return a.Rotate(ctx, &o)
	}
	_, err := rotate(flyway.RotateOptions{People: testutil.RuleOf(2, ann, bo)})
	wantError(t, err, people.ErrInvalid)

	// cy leaves, and dee joins. Both rules' people must approve.
	waiting := drafted(a.Propose(ctx, b.DID(), directive, nil))
	d := drafted(rotate(flyway.RotateOptions{People: testutil.RuleOf(2, ann, bo, dee)}))
	if a.approves(d, cy, dee) != nil || a.approves(d, ann) == nil {
		t.Fatal("it should take two people of each rule")
	}
	a.isFollowedBy(b)
	a.wantProblem(waiting, "another key")
	_, err = a.Approve(ctx, drafted(a.Propose(ctx, b.DID(), directive, nil)).ID, cy)
	wantError(t, err, people.ErrStranger)

	// A recovery key needs approvals, and then stands in for the people in force.
	recovery := testutil.Signer("recovery")
	a.approves(drafted(a.CommitRecovery(ctx, recovery.Public(), nil)), ann, dee)
	_, err = rotate(flyway.RotateOptions{People: twoOfThree})
	wantError(t, err, peers.ErrRecoveryKey)
	a.approves(drafted(rotate(flyway.RotateOptions{People: testutil.RuleOf(1, cy), Recovery: recovery})), cy)
	must(rotate(flyway.RotateOptions{Recovery: recovery, Stolen: true}))
	a.isFollowedBy(b)
	if rule := must(b.People(ctx, a.DID())); rule.Digest() != testutil.RuleOf(1, cy).Digest() {
		t.Fatalf("the peer has the rule %+v", rule.People())
	}

	a.approves(drafted(rotate(flyway.RotateOptions{People: &people.Rule{}})), cy)
	a.isFollowedBy(b)
	a.agrees(charter("free", "No rule.", a, b), b)
}

func TestLosingTheKeyRemovesTheRuleAndMustBeForced(t *testing.T) {
	a, b, _, _ := four(t)
	a = a.ruled(b)
	must(a.Rotate(ctx, &flyway.RotateOptions{Next: a.nextKey(), Lost: true}))
	_, err := b.Recognize(ctx, must(a.Identity(ctx)), nil)
	if _, refused := errors.AsType[*peers.KeyChange](err); !refused || must(a.People(ctx, a.DID())) != nil {
		t.Fatalf("following gave %v", err)
	}
	must(b.Recognize(ctx, must(a.Identity(ctx)), &flyway.RecognizeOptions{Force: true}))
	a.agrees(charter("pact", "Anew.", a, b), b)

	p := must(proof.Verify(ctx, must(b.Export(ctx, "pact", nil))))
	if p.Valid {
		t.Fatal("an auditor takes the new key unconfirmed")
	}
	err = p.CheckIdentity(ctx, must(a.Identity(ctx)))
	if !errors.Is(err, proof.ErrUnconfirmed) || !strings.Contains(err.Error(), "only a fingerprint") {
		t.Fatalf("the published identity gave %v", err)
	}
	if err := p.CheckFingerprint(a.DID(), must(a.Identity(ctx)).Fingerprint()); err != nil || !p.Valid {
		t.Fatalf("with the new fingerprint: %v, %s", err, p.Issue)
	}
}

func TestAForcedInitRemovesNoRule(t *testing.T) {
	a, _, _, _ := four(t)
	a = a.ruled()
	forced, opts := profile("p0"), a.Options
	forced.Force, opts.SignerFor, opts.Signer = true, nil, a.nextKey()
	a.refuses(peers.ErrInitialized, "key rotate --lost", func() error {
		_, err := flyway.Init(ctx, opts, forced)
		return err
	})
	a.refuses(peers.ErrInitialized, "key rotate --lost", func() error {
		_, err := a.Peers().Init(ctx, opts.Signer, forced)
		return err
	})
}

func TestVouchingUnderARuleIsDrafted(t *testing.T) {
	a, b, _, _ := four(t)
	behind := a.clone()
	a = a.ruled(b)
	late := delivered(behind.Tension(ctx, b.DID(), overrun, nil))
	testutil.Check(t, a.Store.Create(ctx, late.Path(), late.Envelope().OutboxFile()))
	d := drafted(a.Vouch(ctx, nil))
	if vouched := d.Entry.Vouched; len(vouched) != 1 || vouched[0].SignalID != late.ID() {
		t.Fatalf("the draft vouches for %+v", vouched)
	}
	a.approves(d, ann, bo)
	a.isFollowedBy(b)
	must(b.Inbox().Get(ctx, a.DID(), b.DID(), late.ID()))
}

func TestAmongManyEveryoneGetsEveryonesApprovals(t *testing.T) {
	a, b, c, d := four(t)
	a, b, c = a.ruled(), b.ruled(), c.ruled()
	all := []party{a, b, c, d}
	for _, p := range all {
		p.isFollowedBy(slices.DeleteFunc(slices.Clone(all), func(o party) bool { return o.DID() == p.DID() })...)
	}
	a.approves(drafted(a.ProposeToAll(ctx, to(b, c, d), charter("pact", "All.", all...), nil)), ann, bo)
	b.acceptsWith(bo, cy)
	c.acceptsWith(ann, cy)
	d.answers(flyway.Accept)
	must(a.Conclude(ctx, "pact", nil, nil))
	wantState(inbox.AgreementAgreed, "pact", all...)
	wantNames(t, must(d.Agreement(ctx, "pact")).Signers[1].ApprovedBy, "bo", "cy")

	// Passing on comes to an end, and a file verifies without the signals.
	for range 3 {
		for _, p := range all {
			must(p.Sync(ctx))
		}
	}
	for _, p := range all {
		if notices := must(p.Sync(ctx)).PassedOn; len(notices) > 0 {
			t.Fatalf("%s still passes on %d notices", p.DID(), len(notices))
		}
	}
	records := testutil.Snapshot(t, d.Store)
	maps.DeleteFunc(records, func(name, _ string) bool { return strings.Contains(name, "box/") })
	d.Store = store.NewMemory()
	for name, data := range records {
		testutil.Check(t, d.Store.Create(ctx, name, []byte(data)))
	}
	d.Murmuration = must(flyway.Open(ctx, d.Options))
	wantState(inbox.AgreementAgreed, "pact", d)
}

func TestAnAmendmentsDraftShowsItsChanges(t *testing.T) {
	a, b, _, _ := four(t)
	a.agrees(charter("pact", "Keep time.", a, b), b)
	a = a.ruled(b)
	must(b.Propose(ctx, a.DID(), b.amending("pact", charter("pact-2", "Pay up.", a, b)), nil))
	d := drafted(a.Respond(ctx, a.next(t), flyway.Response{Decision: flyway.Accept}, nil))
	shown := must(a.keyless().Draft(ctx, d.ID))
	if shown.Amends != "pact" || len(shown.Changes) != 1 || shown.Changes[0].Place() != "purpose" || shown.Digest != shown.Terms.Digest() {
		t.Fatalf("the draft shows %+v", shown)
	}
	a.approves(d, ann, bo)
	wantState(inbox.AgreementSuperseded, "pact", a, b)
}

func TestADraftOfAnEntryIsNotTakenForAnotherOfTheSameDate(t *testing.T) {
	a, _, _, _ := four(t)
	stopped := a.net.clock.Now().Add(time.Hour)
	a.Now = func() time.Time { return stopped }
	a = a.ruled()
	done := a.approves(drafted(a.Rotate(ctx, &flyway.RotateOptions{Next: a.nextKey()})), ann, bo)
	if done == nil || done.Entry.Sequence != 2 {
		t.Fatalf("the second change became %+v", done)
	}
}
