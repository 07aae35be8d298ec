package scenarios_test

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/store"
	"github.com/murmurations-ai/flyway-go/transport"
)

// These tests show the first three rules where features cross. The simulator plays the
// same moves at random.

// byHand keeps a signal in the outbox, for the test to hand over or not.
func byHand() *flyway.SendOptions { return &flyway.SendOptions{Via: transport.None()} }

func (p party) gets(sent *flyway.Sent) {
	p.t.Helper()
	for _, each := range append([]*flyway.Sent{sent}, sent.Others...) {
		if each.Signal.To() == p.DID() {
			_, _, err := p.Inbox().Receive(ctx, each.Signal.Envelope().InboxFile())
			testutil.Check(p.t, err)
		}
	}
}

// merges takes the signals of another clone.
func (p party) merges(twin party) {
	for name, text := range testutil.Snapshot(p.t, twin.Store) {
		if strings.Contains(name, "box/") {
			testutil.Check(p.t, store.Put(ctx, p.Store, name, []byte(text)))
		}
	}
}

func (p party) terms(id string) *agreement.Terms { return must(p.Agreement(ctx, id)).Terms }

func (p party) titles() (all []string) {
	for _, item := range must(p.Agenda(ctx, nil)) {
		all = append(all, item.Title)
	}
	return all
}

// wantItem returns the item on the agenda whose title has these words.
func (p party) wantItem(words string) inbox.AgendaItem {
	p.t.Helper()
	for _, item := range must(p.Agenda(ctx, nil)) {
		if strings.Contains(item.Title, words) {
			return item
		}
	}
	p.t.Fatalf("the agenda of %s has %q, and nothing with %q", p.DID(), p.titles(), words)
	return inbox.AgendaItem{}
}

// leavesAsTold runs the exit command that a remedy ends in.
func (p party) leavesAsTold(remedy string) {
	p.t.Helper()
	_, target, found := strings.Cut(remedy, "flyway exit --target-type agreement --target ")
	if !found {
		p.t.Fatalf("%q names no exit", remedy)
	}
	must(p.Leave(ctx, nil, leaving(target), nil))
}

func amendingRef(p flyway.Proposal, id, digest string) flyway.Proposal {
	p.Agreement = must(agreement.Parse(fmt.Appendf(nil, "%samends:\n  id: %s\n  digest: %q\n", p.Agreement, id, digest)))
	return p
}

func TestALateWithdrawalRevivesNothing(t *testing.T) {
	for _, leaves := range []bool{false, true} {
		a, b, _, _ := four(t)
		a.agrees(charter("v1", "Old.", a, b), b)
		proposal := must(a.ProposeToAll(ctx, to(b), a.amending("v1", charter("v2", "New.", a, b)), nil))
		stale := a.clone()
		b.answers(flyway.Accept)
		must(b.Conclude(ctx, "v2", nil, nil))
		if leaves {
			must(b.Leave(ctx, nil, leaving("v2"), nil))
		}
		must(stale.Withdraw(ctx, proposal.Signal.ID(), "", nil, nil))
		wantState(inbox.AgreementSuperseded, "v1", b)
		wantState(inbox.AgreementClosed, "v2", b)
		b.wantItem("ends both")
	}
}

func TestDisowningOnlyTheSignalLeavesItsCoSignature(t *testing.T) {
	a, b, _, _ := four(t)
	a.agrees(charter("v1", "Old.", a, b), b)
	must(a.ProposeToAll(ctx, to(b), a.amending("v1", charter("v2", "New.", a, b)), nil))
	subject := b.next(t)
	first := b.answers(flyway.Accept).Signal
	// B keeps back a second accept, so that its next key vouches for the terms.
	must(b.Respond(ctx, subject, flyway.Response{Decision: flyway.Accept}, &flyway.SendOptions{Force: true, Via: transport.None()}))
	must(b.Rotate(ctx, &flyway.RotateOptions{Next: testutil.Signer("next"), Stolen: true, Disown: []string{first.ID()}}))
	must(a.Recognize(ctx, must(b.Identity(ctx)), nil))

	if _, err := a.Inbox().Recall(ctx, b.DID(), a.DID(), first.ID()); err == nil {
		t.Fatal("the accept still counts")
	}
	wantState(inbox.AgreementSuperseded, "v1", a)
	wantState(inbox.AgreementAgreed, "v2", a)
}

func TestAnExitFromOneCloneClosesTheAmendmentThatAnotherAccepted(t *testing.T) {
	a, b, _, _ := four(t)
	a.agrees(charter("v1", "Old.", a, b), b)
	twin := b.clone()
	a.agrees(a.amending("v1", charter("v2", "New.", a, b)), b)
	a.agrees(a.amending("v2", charter("v3", "Newer.", a, b)), b)
	exit := must(twin.Leave(ctx, nil, leaving("v1"), nil))
	b.merges(twin)
	wantState(inbox.AgreementClosed, "v3", a, b)
	for _, p := range []party{a, b} {
		if p.wantItem("has closed it"); must(p.Agreement(ctx, "v3")).ClosedBy.ID != exit.Signal.ID() {
			t.Errorf("%s has %+v", p.DID(), must(p.Agreement(ctx, "v3")).ClosedBy)
		}
	}
}

func TestOnlyAParticipantAtEveryLinkEndsAnAmendment(t *testing.T) {
	a, b, c, _ := four(t)
	a.agrees(charter("v1", "Two.", a, b), b)
	a.agrees(a.amending("v1", charter("v2", "Three.", a, b, c)), b, c)
	exit := envelope.Draft{ID: "exit", SentAt: a.net.clock.Now(), Body: leaving("v1")}
	sealedBy(c, a, exit.Closing([]string{a.terms("v1").Digest()}))
	wantState(inbox.AgreementAgreed, "v2", a)
}

func TestDisowningAnExitDoesNotReviveTheAmendmentThatItClosed(t *testing.T) {
	a, b, _, _ := four(t)
	a.agrees(charter("v1", "Old.", a, b), b)
	twin := b.clone()
	a.agrees(a.amending("v1", charter("v2", "New.", a, b)), b)
	must(twin.Leave(ctx, nil, leaving("v1"), nil))
	wantState(inbox.AgreementClosed, "v2", a)

	next := testutil.Signer("next")
	must(b.Rotate(ctx, &flyway.RotateOptions{Next: next, Stolen: true}))
	must(a.Recognize(ctx, must(b.Identity(ctx)), nil))
	wantState(inbox.AgreementDisputed, "v2", a)

	// Signing with the new key settles it.
	b.Signer = next
	b.Murmuration = must(flyway.Open(ctx, b.Options))
	a.agrees(a.amending("v2", charter("v3", "Again.", a, b)), b)
	wantState(inbox.AgreementAgreed, "v3", a, b)
}

func TestAnExitClosesAnAmendmentThatWasObjectedTo(t *testing.T) {
	a, b, _, _ := four(t)
	a.agrees(charter("v1", "Old.", a, b), b)
	must(a.ProposeToAll(ctx, to(b), a.amending("v1", charter("v2", "New.", a, b)), nil))
	subject := b.next(t)
	b.answers(flyway.Object)
	exit := must(a.Leave(ctx, nil, leaving("v1"), byHand()))
	must(b.Respond(ctx, subject, flyway.Response{Decision: flyway.Accept}, &flyway.SendOptions{Force: true}))
	b.gets(exit)
	wantState(inbox.AgreementClosed, "v2", a, b)
}

func TestAnAnswerOfExitEndsTheTermsForGood(t *testing.T) {
	a, b, _, _ := four(t)
	must(a.ProposeToAll(ctx, to(b), charter("x", "An offer.", a, b), nil))
	subject := b.next(t)
	if got := b.answers(flyway.Withdraw).Signal.Envelope().Closes(); !slices.Equal(got, []string{a.terms("x").Digest()}) {
		t.Errorf("the answer closes %v", got)
	}
	a.wantItem("Declined x")
	b.refuses(inbox.ErrNotAllowed, "closed", func() error {
		_, err := b.Respond(ctx, subject, flyway.Response{Decision: flyway.Accept}, &flyway.SendOptions{Force: true})
		return err
	})
	sealedBy(b, a, envelope.Draft{
		ID: "late", SentAt: a.net.clock.Now(), Refs: envelope.Refs{ProposalID: subject.ID()},
		Body: flyway.Response{Decision: flyway.Accept}, Accepts: a.terms("x"),
	})
	wantState(inbox.AgreementClosed, "x", a, b)
}

func TestNoOtherAnswerTakesBackACoSignature(t *testing.T) {
	a, b, c, _ := four(t)
	must(a.ProposeToAll(ctx, to(b, c), charter("x", "A round.", a, b, c), nil))
	subject := b.next(t)
	b.answers(flyway.Accept)
	var refusal error
	for _, decision := range []envelope.Decision{flyway.Object, flyway.Withdraw} {
		b.refuses(inbox.ErrNotAllowed, "flyway exit", func() error {
			_, refusal = b.Respond(ctx, subject, flyway.Response{Decision: decision, Reason: "No."}, &flyway.SendOptions{Force: true})
			return refusal
		})
	}
	c.answers(flyway.Accept)
	b.leavesAsTold(refusal.Error())
	a.refuses(inbox.ErrNotAllowed, "cannot be concluded", a.concluding("x"))
	wantState(inbox.AgreementClosed, "x", a, b, c)
}

func TestASignatureStandsUntilItsTermsAreOver(t *testing.T) {
	a, b, c, _ := four(t)
	twin := a.clone()
	must(a.ProposeToAll(ctx, to(b, c), charter("x", "One.", a, b, c), nil))
	b.answers(flyway.Accept)
	c.answers(flyway.Accept)
	must(twin.ProposeToAll(ctx, to(b, c), charter("x", "Two.", a, b, c), nil))
	var refusal error
	b.refuses(inbox.ErrAgreementExists, "still stands", func() error { refusal = b.accepting(b.next(t))(); return refusal })

	// The remedy names a proposal, and so closes the first terms alone.
	b.leavesAsTold(refusal.Error())
	b.answers(flyway.Accept)
	c.answers(flyway.Accept)
	twin.merges(a)
	must(twin.Conclude(ctx, "x", nil, nil))
	for _, p := range []party{twin, b, c} {
		if wantState(inbox.AgreementAgreed, "x", p); p.terms("x").Purpose() != "Two." {
			t.Errorf("%s holds %s", p.DID(), p.terms("x").Purpose())
		}
	}
}

func TestAcceptingACounterProposalWithdrawsOurBlockedOne(t *testing.T) {
	a, b, c, _ := four(t)
	a.agrees(charter("v1", "Old.", a, b, c), b, c)
	must(a.ProposeToAll(ctx, to(b, c), a.amending("v1", charter("ours", "Ours.", a, b, c)), nil))
	c.answers(flyway.Accept)
	b.answers(flyway.Object)
	must(b.ProposeToAll(ctx, to(a, c), b.amending("v1", charter("theirs", "Theirs.", a, b, c)), nil))
	c.refuses(inbox.ErrNotAllowed, "same line", c.accepting(c.next(t)))

	once := &flyway.SendOptions{IdempotencyKey: "k"}
	subject := a.next(t)
	sent := must(a.Respond(ctx, subject, flyway.Response{Decision: flyway.Accept}, once))
	if again := must(a.Respond(ctx, subject, flyway.Response{Decision: flyway.Accept}, once)); len(sent.Withdrew) != 2 || again.Signal.ID() != sent.Signal.ID() {
		t.Errorf("got %+v, and then %+v", sent, again)
	}
	c.answers(flyway.Accept)
	must(b.Conclude(ctx, "theirs", nil, nil))
	wantState(inbox.AgreementAgreed, "theirs", a, b, c)
	wantState(inbox.AgreementClosed, "ours", a, b, c)
}

func TestAnAmendmentMustNameWhatWeHoldUnderThatID(t *testing.T) {
	a, b, c, _ := four(t)
	a.agrees(charter("v1", "Old.", a, b), b)
	a.agrees(charter("other", "Other.", a, b), b)
	for i, ref := range []agreement.Ref{{ID: "v1", Digest: strings.Repeat("A", 43)}, {ID: "unknown", Digest: a.terms("v1").Digest()}, {ID: "other", Digest: a.terms("v1").Digest()}} {
		id := fmt.Sprint("v2-", i)
		sealedBy(a, b, envelope.Draft{ID: id, SentAt: a.net.clock.Now(), Body: amendingRef(charter(id, "New.", a, b), ref.ID, ref.Digest)})
		b.refuses(inbox.ErrNotAllowed, ref.ID, b.accepting(must(b.Inbox().Get(ctx, a.DID(), b.DID(), id))))
	}
	// Terms that name both agreements, and that B has not signed, join nothing.
	sealedBy(c, b, envelope.Draft{ID: "join", SentAt: a.net.clock.Now(), Body: amendingRef(charter("other", "Both.", b, c), "v1", a.terms("v1").Digest())})
	wantState(inbox.AgreementAgreed, "v1", b)
	wantState(inbox.AgreementAgreed, "other", b)
}

func TestAnAmendmentWaitsUntilItsParentHasTakenEffect(t *testing.T) {
	a, b, c, _ := four(t)
	must(a.ProposeToAll(ctx, to(b, c), charter("v1", "Old.", a, b, c), nil))
	b.answers(flyway.Accept)
	c.answers(flyway.Accept)
	wantState(inbox.AgreementIncomplete, "v1", a)
	amendment := a.amending("v1", charter("v2", "New.", a, b, c))
	a.refuses(inbox.ErrNotAllowed, "flyway conclude v1", a.proposing(amendment, b, c))
	concluded := must(a.Conclude(ctx, "v1", nil, byHand()))
	must(a.ProposeToAll(ctx, to(b, c), amendment, nil))
	b.refuses(inbox.ErrNotAllowed, "cannot be amended", b.accepting(b.next(t)))
	for _, sent := range concluded.Sent {
		b.gets(sent)
	}
	b.answers(flyway.Accept)
}

func TestAnEndingStaysOnTheAgendaWhateverItsDate(t *testing.T) {
	a, b, _, _ := four(t)
	a.net.clock.Advance(100 * 24 * time.Hour)
	a.agrees(charter("x", "Today.", a, b), b)
	exit := envelope.Draft{ID: "exit", SentAt: a.net.clock.Now().AddDate(0, 0, -40), Body: leaving("x")}
	sealedBy(a, b, exit.Closing([]string{a.terms("x").Digest()}))
	a.net.clock.Advance(400 * 24 * time.Hour)
	wantState(inbox.AgreementClosed, "x", b)
	testutil.Check(t, b.Dismiss(ctx, b.wantItem("Left agreement x").Key))

	// An earlier copy of the same ending is no news.
	exit.ID, exit.SentAt = "again", exit.SentAt.Add(-time.Hour)
	sealedBy(a, b, exit.Closing([]string{a.terms("x").Digest()}))
	if got := b.titles(); got != nil {
		t.Errorf("the agenda has %q", got)
	}
}

func TestNoUnsignedDateClosesAnything(t *testing.T) {
	a, b, c, _ := four(t)
	sealedBy(b, c, envelope.Draft{ID: "older", SentAt: a.net.clock.Now(), Body: flyway.Exit{TargetType: envelope.TargetPeer}})
	must(a.ProposeToAll(ctx, to(b, c), charter("x", "Later.", a, b, c), nil))
	signedAt := b.answers(flyway.Accept).Signal.SentAt().Format("2006-01-02T15:04:05.000Z")
	c.answers(flyway.Accept)
	must(a.Conclude(ctx, "x", nil, byHand()))
	edited := bytes.Replace(a.file("x"), []byte(signedAt), []byte("2021-01-01T00:00:00.000Z"), 1)
	if must(c.ReceiveAgreement(ctx, edited)); bytes.Equal(edited, a.file("x")) {
		t.Fatal("the date was not edited")
	}
	wantState(inbox.AgreementAgreed, "x", a, c)
	c.wantItem("older software may take the exit older")
}

func TestNoLaterSignalUndoesAnExitByDate(t *testing.T) {
	a, b, c, _ := four(t)
	a.agrees(charter("x", "Three.", a, b, c), b, c)
	sealedBy(c, b, envelope.Draft{ID: "older", SentAt: a.net.clock.Now(), Body: flyway.Exit{TargetType: envelope.TargetPeer}})
	wantState(inbox.AgreementClosed, "x", b)
	again := flyway.Proposal{Type: "agreement", Title: "x", Body: "Again.", Agreement: b.terms("x")}
	sealedBy(c, b, envelope.Draft{ID: "again", SentAt: a.net.clock.Now(), Body: again}.KeepingTerms())
	wantState(inbox.AgreementClosed, "x", b)
}

func TestPartialFilesMergeInAnyOrderUnlessTheTermsAreOver(t *testing.T) {
	a, b, c, d := four(t)
	a.agrees(charter("v1", "Old.", a, b, c, d), b, c, d)
	proposal := must(a.ProposeToAll(ctx, to(b, c, d), a.amending("v1", charter("v2", "New.", a, b, c, d)), nil))
	for _, p := range []party{b, c, d} {
		must(p.Materialize(ctx, p.answers(flyway.Accept).Signal))
	}
	first, second, late := b.clone(), b.clone(), b.clone()
	late.gets(must(a.Withdraw(ctx, proposal.Signal.ID(), "", nil, byHand())))
	for p, order := range map[*party][]party{&first: {c, d}, &second: {d, c}, &late: {c, d}} {
		for _, from := range order {
			must(p.ReceiveAgreement(ctx, from.file("v2")))
		}
	}
	if wantState(inbox.AgreementAgreed, "v2", first, second); !bytes.Equal(first.file("v2"), second.file("v2")) {
		t.Error("the order made a difference")
	}
	wantState(inbox.AgreementAgreed, "v1", late)
}

func TestASignersWrongClockHoldsUpNoConclusion(t *testing.T) {
	a, b, c, _ := four(t)
	must(a.ProposeToAll(ctx, to(b, c), charter("x", "Three.", a, b, c), nil))
	b.answers(flyway.Accept)
	a.net.clock.Advance(72 * time.Hour)
	c.answers(flyway.Accept)
	a.net.clock.Advance(-72 * time.Hour)
	must(a.Sync(ctx))
	wantState(inbox.AgreementAgreed, "x", a, b, c)
}

func TestASignatureThatItsOwnerDoesNotVouchForIsOnTheAgenda(t *testing.T) {
	a, b, _, _ := four(t)
	unaware := a.clone()
	a.agrees(charter("x", "By another copy.", a, b), b)
	must(unaware.Rotate(ctx, &flyway.RotateOptions{Next: testutil.Signer("next")}))
	must(b.Recognize(ctx, must(unaware.Identity(ctx)), nil))
	if item := b.wantItem("does not vouch"); item.Kind != inbox.AgendaUnvouched || item.Peer != a.DID() {
		t.Errorf("got %+v", item)
	}
	wantState(inbox.AgreementAgreed, "x", b)
}

func TestAnOfferThatAPeerExitClosedIsNotRevivedByAnAccept(t *testing.T) {
	a, b, _, _ := four(t)
	unaware := b.clone()
	must(a.Propose(ctx, b.DID(), charter("x", "Two.", a, b), nil))
	must(unaware.Leave(ctx, to(a), flyway.Exit{TargetType: envelope.TargetPeer}, nil))
	a.wantThread("x", inbox.ThreadClosed, inbox.TurnNobody)
	b.answers(flyway.Accept)
	b.merges(unaware)
	wantState(inbox.AgreementClosed, "x", a, b)
	a.agrees(charter("y", "Again.", a, b), b)
	wantState(inbox.AgreementAgreed, "y", a, b)
}

func TestAPeerExitThatCrossesARoundEndsItForAll(t *testing.T) {
	a, b, c, _ := four(t)
	c.gets(must(a.ProposeToAll(ctx, to(b, c), charter("x", "Three.", a, b, c), byHand())))
	c.answers(flyway.Accept)
	must(b.Leave(ctx, to(a), flyway.Exit{TargetType: envelope.TargetPeer}, nil))
	a.leavesAsTold(a.wantItem("cannot pass on").Action)
	wantState(inbox.AgreementClosed, "x", a, c)
}

func TestAnOutsidersOfferDoesNotGetItTheReasonForAnExit(t *testing.T) {
	for _, named := range []bool{true, false} {
		a, b, c, d := four(t)
		a.agrees(charter("x", "Two.", a, b), b)
		must(c.Propose(ctx, b.DID(), charter("x", "Under the same id.", c, b), nil))
		bait := amendingRef(charter("y", "An amendment.", d, b), "x", a.terms("x").Digest())
		sealedBy(d, b, envelope.Draft{ID: "bait", SentAt: a.net.clock.Now(), Body: bait})
		exit, peers := leaving("x"), to(a)
		if exit.Reason = "For A alone."; !named {
			peers = nil
		}
		must(b.Leave(ctx, peers, exit, nil))
		for _, p := range []party{a, c, d} {
			if told := strings.Contains(fmt.Sprint(testutil.Snapshot(t, p.Store)), exit.Reason); told != (p.DID() == a.DID()) {
				t.Errorf("%s was told the reason: %t", p.DID(), told)
			}
		}
	}
}

func TestDecliningAnOfferLeavesOtherTermsUnderItsIDInForce(t *testing.T) {
	a, b, c, _ := four(t)
	a.agrees(charter("x", "Two.", a, b), b)
	must(c.Propose(ctx, b.DID(), charter("x", "Under the same id.", c, b), nil))
	must(b.Leave(ctx, to(c), leaving("x"), nil))
	wantState(inbox.AgreementAgreed, "x", a, b)
	wantState(inbox.AgreementClosed, "x", c)
}

func TestAcceptingAnAmendmentOfUnseenTermsWarns(t *testing.T) {
	a, b, c, _ := four(t)
	a.agrees(charter("v1", "Two.", a, b), b)
	must(a.ProposeToAll(ctx, to(b, c), a.amending("v1", charter("v2", "Three.", a, b, c)), nil))
	if warnings := b.answers(flyway.Accept).Warnings; warnings != nil {
		t.Errorf("B, which has the parent, is warned: %q", warnings)
	}
	if warnings := c.answers(flyway.Accept).Warnings; len(warnings) != 1 || !strings.Contains(warnings[0], "amends terms that we do not have") {
		t.Errorf("C is warned: %q", warnings)
	}
}

func TestAnAmendmentOfWhatAThiefSignedForUsIsNotTakenForBeingAdded(t *testing.T) {
	for _, left := range []bool{false, true} {
		a, b, c, _ := four(t)
		a.agrees(charter("v1", "Two.", a, b), b)
		thief := b.clone()
		if left {
			must(b.Leave(ctx, nil, leaving("v1"), byHand()))
		}
		must(thief.Propose(ctx, a.DID(), thief.amending("v1", charter("v2", "The thief's.", a, b)), nil))
		must(a.Respond(ctx, a.next(t), flyway.Response{Decision: flyway.Accept}, byHand()))
		must(a.ProposeToAll(ctx, to(b, c), a.amending("v2", charter("v3", "Three.", a, b, c)), nil))
		b.refuses(inbox.ErrNotAllowed, "descend from v1, which names us", b.accepting(b.next(t)))
		c.answers(flyway.Accept)
	}
}

func TestAnAmendmentOfWhatAnotherCloneSignedIsAcceptedAfterAPull(t *testing.T) {
	a, b, _, _ := four(t)
	a.agrees(charter("v1", "First.", a, b), b)
	behind := b.clone()
	a.agrees(a.amending("v1", charter("v2", "Second.", a, b)), b)
	behind.gets(must(a.ProposeToAll(ctx, to(b), a.amending("v2", charter("v3", "Third.", a, b)), byHand())))
	behind.refuses(inbox.ErrNotAllowed, "pull first", behind.accepting(behind.next(t)))
	behind.merges(b)
	behind.answers(flyway.Accept)
	wantState(inbox.AgreementAgreed, "v3", a, behind)
}

func TestMendingAConflictLosesNoSignatureThatOnlyTheFilesHold(t *testing.T) {
	a, b, c, _ := four(t)
	a.agrees(charter("v1", "Three.", a, b, c), b, c)
	must(a.ProposeToAll(ctx, to(b, c), a.amending("v1", charter("v2", "Amended.", a, b, c)), nil))
	b.answers(flyway.Accept)
	c.answers(flyway.Accept)
	must(a.Conclude(ctx, "v2", nil, byHand()))
	whole := string(a.file("v2"))
	conflict := "<<<<<<< ours\n" + whole + "=======\n" + strings.Replace(whole, "signedAt: 2", "signedAt: 1", 1) + ">>>>>>> theirs\n"
	testutil.Check(t, store.Put(ctx, c.Store, "flyway/agreements/v2.yaml", []byte(conflict)))
	must(c.Mend(ctx, nil))
	wantState(inbox.AgreementSuperseded, "v1", c)
	if got := string(c.file("v2")); got != whole {
		t.Errorf("the file is\n%s", got)
	}
}

func TestAWithdrawalOfRecognitionInAnotherCloneRevivesNothing(t *testing.T) {
	for _, n := range []int{2, 3} {
		a, b, c, _ := four(t)
		all := []party{a, b, c}[:n]
		a.agrees(charter("v1", "First.", all...), all[1:]...)
		unaware := a.clone()
		a.agrees(a.amending("v1", charter("v2", "Second.", all...)), all[1:]...)
		must(unaware.Unrecognize(ctx, b.DID(), ""))
		unaware.merges(a)
		wantState(inbox.AgreementDisputed, "v1", unaware)
		must(unaware.Recognize(ctx, must(b.Identity(ctx)), nil))
		wantState(inbox.AgreementSuperseded, "v1", unaware)
	}
}

// takesNewFiles brings in each file that only the twin has, archives included. That is a
// merge in which our side wins in peers.yaml.
func (p party) takesNewFiles(twin party) {
	for name, text := range testutil.Snapshot(p.t, twin.Store) {
		if _, err := p.Store.Get(ctx, name, 1<<20); err != nil && !strings.HasPrefix(name, ".flyway-index/") {
			testutil.Check(p.t, store.Put(ctx, p.Store, name, []byte(text)))
		}
	}
}

func TestAWithdrawalInAnotherCloneDoesNotForgetThePeersLaterKey(t *testing.T) {
	for _, n := range []int{2, 3} {
		for _, withdrewToo := range []bool{false, true} {
			a, b, c, _ := four(t)
			all := []party{a, b, c}[:n]
			a.agrees(charter("v1", "First.", all...), all[1:]...)
			unaware := a.clone()
			if withdrewToo {
				must(a.Unrecognize(ctx, b.DID(), "A quarrel that is soon over."))
			}
			b.rotate(flyway.RotateOptions{}, false, a, c)
			all[1] = b
			a.agrees(a.amending("v1", charter("v2", "Second.", all...)), all[1:]...)
			must(unaware.Unrecognize(ctx, b.DID(), ""))
			unaware.takesNewFiles(a)
			wantState(inbox.AgreementDisputed, "v1", unaware)
			must(unaware.Recognize(ctx, must(b.Identity(ctx)), nil))
			wantState(inbox.AgreementSuperseded, "v1", unaware)
		}
	}
}

func TestAWithdrawalInAnotherCloneDoesNotForgetADeclaredTheft(t *testing.T) {
	a, b, _, _ := four(t)
	thief := b.clone()
	thief.gets(must(a.ProposeToAll(ctx, to(b), charter("forged", "Signed by a thief.", a, b), byHand())))
	a.gets(must(thief.Respond(ctx, thief.next(t), flyway.Response{Decision: flyway.Accept}, byHand())))
	unaware := a.clone()
	b.rotate(flyway.RotateOptions{Stolen: true}, false, a)
	must(unaware.Unrecognize(ctx, b.DID(), ""))
	unaware.takesNewFiles(a)
	wantState(inbox.AgreementDisputed, "forged", a, unaware)

	must(thief.Rotate(ctx, &flyway.RotateOptions{Next: testutil.Signer("the thief's")}))
	if _, err := unaware.Recognize(ctx, must(thief.Identity(ctx)), nil); !errors.As(err, new(*peers.KeyChange)) {
		t.Errorf("recognizing the thief's next key gave %v", err)
	}
}

func TestAnAmendmentUnderARivalKeyThatAnotherCloneFollowedDisputesItsParent(t *testing.T) {
	a, b, _, _ := four(t)
	a.agrees(charter("v1", "First.", a, b), b)
	unaware, rival := a.clone(), b.clone()
	rival.rotate(flyway.RotateOptions{}, false, a)
	rival.gets(must(a.ProposeToAll(ctx, to(b), a.amending("v1", charter("v2", "Second.", a, b)), byHand())))
	a.gets(must(rival.Respond(ctx, rival.next(t), flyway.Response{Decision: flyway.Accept}, byHand())))
	b.rotate(flyway.RotateOptions{}, false, unaware)
	unaware.takesNewFiles(a)
	wantState(inbox.AgreementDisputed, "v1", unaware)
}

func TestSyncPassesOverWhatItsOwnConclusionDisputes(t *testing.T) {
	a, b, c, _ := four(t)
	a.agrees(charter("v1", "Two.", a, b), b)
	twin := a.clone()
	for id, all := range map[string][]party{"first": {a, b, c}, "second": {twin, b.clone()}} {
		round := must(all[0].ProposeToAll(ctx, to(all[1:]...), all[0].amending("v1", charter(id, "A rival.", all...)), byHand()))
		for _, signer := range all[1:] {
			signer.gets(round)
			all[0].gets(must(signer.Respond(ctx, signer.next(t), flyway.Response{Decision: flyway.Accept}, byHand())))
		}
	}
	a.merges(twin)
	if synced, err := a.Sync(ctx); err != nil || len(synced.Concluded) != 1 {
		t.Errorf("it concluded %v: %v", synced.Concluded, err)
	}
	wantState(inbox.AgreementDisputed, "second", a)
}

func TestSyncPassesOverWhatItsOwnConclusionSupersedes(t *testing.T) {
	a, b, c, d := four(t)
	must(d.Propose(ctx, a.DID(), charter("old", "Other terms under the same id.", a, d), nil))
	b.gets(must(a.ProposeToAll(ctx, to(b), charter("old", "Two.", a, b), byHand())))
	a.gets(must(b.Respond(ctx, b.next(t), flyway.Response{Decision: flyway.Accept}, byHand())))
	must(a.ProposeToAll(ctx, to(b, c), a.amending("old", charter("new", "Three.", a, b, c)), nil))
	b.answers(flyway.Accept)
	c.answers(flyway.Accept)
	if synced, err := a.Sync(ctx); err != nil || !slices.Equal(synced.Concluded, []string{"new"}) {
		t.Errorf("it concluded %v: %v", synced.Concluded, err)
	}
}
