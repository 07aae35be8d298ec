package scenarios_test

import (
	"bytes"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/proof"
)

// These tests show how the rest go on without a party.

// goesOnWithout proposes an agreement's terms to the rest, and returns the new id.
func (p party) goesOnWithout(id string, leavers ...party) string {
	var without []flyway.DID
	for _, leaver := range leavers {
		without = append(without, leaver.DID())
	}
	must(p.ProposeToAll(ctx, p.rest(id, without), p.amendment(id, without), nil))
	return must(p.Amendment(ctx, id, without...)).ID()
}

func (p party) amendment(id string, without []flyway.DID) flyway.Proposal {
	return flyway.Proposal{Type: "agreement", Title: "On", Body: "We go on.", Agreement: must(p.Amendment(ctx, id, without...))}
}

func (p party) rest(id string, without []flyway.DID) (rest []flyway.Recipient) {
	for _, other := range p.terms(id).Participants() {
		if other != p.DID() && !slices.Contains(without, other) {
			rest = append(rest, flyway.Recipient{DID: other})
		}
	}
	return rest
}

// fourWithCharter returns four parties that have the agreement x in force.
func fourWithCharter(t *testing.T) (a, b, c, d party) {
	a, b, c, d = four(t)
	a.agrees(charter("x", "Four.", a, b, c, d), b, c, d)
	syncAll(a, b, c, d)
	return a, b, c, d
}

// signWithout has the first three sign x without the fourth, and returns the new id.
func signWithout(a, b, c, d party) string {
	id := a.goesOnWithout("x", d)
	b.answers(flyway.Accept)
	c.answers(flyway.Accept)
	syncAll(a, b, c)
	return id
}

func (p party) proves(id string) *proof.Proof {
	return must(proof.Verify(ctx, must(p.Export(ctx, id, nil))))
}

func TestACharterThatWasSignedAheadTakesOverAtTheExit(t *testing.T) {
	a, b, c, d := fourWithCharter(t)
	next := signWithout(a, b, c, d)
	wantState(inbox.AgreementAgreed, "x", a, b, c, d)
	wantState(inbox.AgreementIncomplete, next, a, b, c)
	onlyD := []flyway.DID{d.DID()}
	for _, p := range []party{a, b, c} {
		waitsFor := [][]flyway.DID{
			must(p.Agreement(ctx, next)).WaitsFor, must(p.Thread(ctx, next)).WaitsFor, p.proves(next).WaitsFor,
			must(p.Conclude(ctx, next, nil, nil)).WaitsFor,
		}
		if !reflect.DeepEqual(waitsFor, slices.Repeat([][]flyway.DID{onlyD}, 4)) || p.titles() != nil {
			t.Fatalf("%s waits for %v, with the agenda %q", p.DID(), waitsFor, p.titles())
		}
	}
	early := must(c.Export(ctx, next, nil))
	if p := must(proof.Verify(ctx, early)); p.Valid || p.EffectiveState != proof.Incomplete {
		t.Errorf("an auditor finds %+v", p)
	}

	// The leaver tells only B.
	b.gets(must(d.Leave(ctx, nil, leaving("x"), byHand())))
	syncAll(a, b, c)
	wantState(inbox.AgreementSuperseded, "x", a, b, c)
	wantState(inbox.AgreementClosed, "x", d)
	wantState(inbox.AgreementAgreed, next, a, b, c)
	for _, p := range []*proof.Proof{
		a.proves(next), b.proves(next), must(proof.Verify(ctx, early, must(a.Export(ctx, next, nil)))),
	} {
		if !p.Valid || p.EffectiveState != proof.Agreed || !slices.Equal(p.Without, onlyD) || p.WaitsFor != nil {
			t.Errorf("an auditor finds %+v", p)
		}
	}
	for _, p := range []party{a, b, c} {
		must(p.Unrecognize(ctx, d.DID(), ""))
		if wantState(inbox.AgreementAgreed, next, p); !bytes.Equal(p.file(next), a.file(next)) || !p.proves(next).Valid {
			t.Errorf("%s has another file, or cannot prove it", p.DID())
		}
		for _, item := range must(p.Agenda(ctx, nil)) {
			if item.Verb != "agenda" {
				t.Errorf("%s is asked for more than to read the news: %+v", p.DID(), item)
			}
		}
	}
}

func TestAfterASuddenExitTheAgendaOffersToGoOn(t *testing.T) {
	a, b, c, d := fourWithCharter(t)
	must(d.Leave(ctx, nil, leaving("x"), nil))
	wantState(inbox.AgreementClosed, "x", a, b, c, d)
	command := "flyway propose --amends x --without " + d.DID().String()
	for _, p := range []party{a, b, c} {
		if item := p.onlyItem(); item.Action != command || item.Key == "" {
			t.Fatalf("%s has %+v", p.DID(), item)
		}
	}
	a.refuses(inbox.ErrNotAllowed, command, a.proposing(a.amending("x", charter("y", "All.", a, b, c, d)), b, c, d))
	next := signWithout(a, b, c, d)
	wantState(inbox.AgreementSuperseded, "x", a, b, c)
	wantState(inbox.AgreementAgreed, next, a, b, c)
	if !regexp.MustCompile(`^x-2-[0-9a-f]{4}$`).MatchString(next) || d.titles() != nil {
		t.Errorf("the id is %s, and the leaver's agenda %q", next, d.titles())
	}

	// Another leaves, and the last two go on too.
	must(c.Leave(ctx, nil, leaving(next), nil))
	last := a.goesOnWithout(next, c)
	b.answers(flyway.Accept)
	if wantState(inbox.AgreementAgreed, last, a, b); !strings.HasPrefix(last, "x-3-") || !b.proves(last).Valid {
		t.Errorf("the id is %s, and an auditor finds %+v", last, b.proves(last))
	}
}

func TestOfTwoWhoGoOnAtOnceOneGivesWay(t *testing.T) {
	for _, thirdAcceptsLoser := range []bool{false, true} {
		a, b, c, d := fourWithCharter(t)
		must(d.Leave(ctx, nil, leaving("x"), nil))
		winner, loser := a, b
		first, second := a.goesOnWithout("x", d), b.goesOnWithout("x", d)
		if a.terms(first).Digest() > a.terms(second).Digest() {
			winner, loser, first, second = b, a, second, first
		}
		losing := c.wantItem("which goes first")
		for _, item := range []inbox.AgendaItem{losing, winner.wantItem("which goes first")} {
			if item.Action != "flyway respond --reason duplicate "+item.ID+" object" {
				t.Fatalf("got %+v", item)
			}
		}
		winner.refuses(inbox.ErrNotAllowed, first, winner.accepting(winner.next(t)))
		if thirdAcceptsLoser {
			testutil.Check(t, c.accepting(must(c.Inbox().Get(ctx, loser.DID(), c.DID(), losing.ID)))())
			c.wantItem("we can accept it once " + second)
		}
		loser.wantItem("accepting it withdraws our " + second)
		if sent := loser.answers(flyway.Accept); len(sent.Withdrew) != 2 {
			t.Fatalf("it withdrew %d copies", len(sent.Withdrew))
		}
		c.answers(flyway.Accept)
		syncAll(a, b, c)
		wantState(inbox.AgreementAgreed, first, a, b, c)
		wantState(inbox.AgreementClosed, second, a, b, c)
	}
}

func TestNobodyIsExpelled(t *testing.T) {
	a, b, c, d := fourWithCharter(t)
	next := signWithout(a, b, c, d)
	a.refuses(inbox.ErrNotAllowed, "until it takes effect", a.proposing(a.amending(next, charter("z", "Again.", a, b, c)), b, c))

	// Nor does the exit of another stand in for the one that is awaited. It ends both.
	must(c.Leave(ctx, nil, leaving("x"), nil))
	wantState(inbox.AgreementClosed, "x", a, b, c, d)
	wantState(inbox.AgreementClosed, next, a, b, c)
}

func TestTwoLeaversAreDroppedTogether(t *testing.T) {
	a, b, c, d := fourWithCharter(t)
	must(c.Leave(ctx, nil, leaving("x"), nil))
	must(d.Leave(ctx, nil, leaving("x"), nil))
	a.refuses(inbox.ErrNotAllowed, "without it as well", a.proposing(a.amendment("x", []flyway.DID{d.DID()}), b, c))
	if got := a.wantItem("Left agreement x").Action; strings.Count(got, "--without") != 2 {
		t.Errorf("got %s", got)
	}
	next := a.goesOnWithout("x", c, d)
	b.answers(flyway.Accept)
	wantState(inbox.AgreementAgreed, next, a, b)
}

func TestAnAmendmentThatWaitsCanBeLeftWithoutEndingTheCharter(t *testing.T) {
	a, b, c, d := fourWithCharter(t)
	next := signWithout(a, b, c, d)
	withAll := b.amending("x", charter("y", "The fourth stays.", a, b, c, d))
	_, err := b.ProposeToAll(ctx, to(a, c, d), withAll, nil)
	wantError(t, err, inbox.ErrNotAllowed)
	b.leavesAsTold(err.Error())
	wantState(inbox.AgreementClosed, next, a, b, c)
	wantState(inbox.AgreementAgreed, "x", a, b, c, d)
	b.agrees(withAll, a, c, d)
	wantState(inbox.AgreementAgreed, "y", a, b, c, d)
}

func TestAnAmendmentThatWasGivenUpCanBeTriedAgain(t *testing.T) {
	for _, giveUp := range []func(p party, id string){
		func(p party, id string) { must(p.Withdraw(ctx, must(p.Thread(ctx, id)).Head, "", nil, nil)) },
		func(p party, id string) { must(p.Leave(ctx, nil, leaving(id), nil)) },
	} {
		a, b, c, d := fourWithCharter(t)
		first := signWithout(a, b, c, d)
		giveUp(a, first)
		a.net.clock.Advance(time.Hour)
		b.gets(must(d.Leave(ctx, nil, leaving("x"), byHand())))
		syncAll(a, b, c)
		for _, p := range []party{a, b, c} {
			if item := p.wantItem("Left agreement x"); item.Verb != "propose" {
				t.Fatalf("got %+v", item)
			}
		}
		second := signWithout(a, b, c, d)
		wantState(inbox.AgreementClosed, first, a, b, c)
		wantState(inbox.AgreementAgreed, second, a, b, c)
	}
}

func TestAPartyThatWasDroppedCanBeAddedAgain(t *testing.T) {
	a, b, c, d := fourWithCharter(t)
	next := signWithout(a, b, c, d)
	must(d.Leave(ctx, nil, leaving("x"), nil))
	a.agrees(a.amending(next, charter("z", "Four again.", a, b, c, d)), b, c, d)
	wantState(inbox.AgreementAgreed, "z", a, b, c, d)
	if p := must(proof.Verify(ctx, must(d.Export(ctx, "z", nil)), must(a.Export(ctx, "z", nil)))); p.EffectiveState != proof.Agreed {
		t.Errorf("an auditor finds %+v", p)
	}
}

func TestAnExitByOlderSoftwareLetsTheRestGoOn(t *testing.T) {
	a, b, c, d := fourWithCharter(t)
	next := signWithout(a, b, c, d)
	early := must(c.Export(ctx, next, nil))
	older := envelope.Draft{ID: "exit", SentAt: a.net.clock.Now(), Body: leaving("x")}
	sealedBy(d, a, older)
	syncAll(a, b, c)
	wantState(inbox.AgreementAgreed, next, a)
	wantState(inbox.AgreementAgreed, "x", b, c)
	if p := must(proof.Verify(ctx, early, must(a.Export(ctx, next, nil)))); !p.Valid || !a.proves(next).Valid {
		t.Errorf("an auditor finds %+v", p)
	}
	doubt := a.wantItem("cannot pass on the exit")

	t.Run("that reaches all", func(*testing.T) {
		b := b.clone()
		older.ID = "other"
		sealedBy(d, b, older)
		wantState(inbox.AgreementAgreed, next, b)
	})
	// Since it reached only A, A's own exit has to tell the others.
	a.leavesAsTold(doubt.Action)
	wantState(inbox.AgreementClosed, next, a, b, c)
	if slices.Contains(a.titles(), doubt.Title) {
		t.Error("the item is still there")
	}
}

func TestAPrivateExitIsNoDepartureAndStaysOutOfExports(t *testing.T) {
	a, b, c, _ := four(t)
	a.agrees(charter("x", "Three.", a, b, c), b, c)
	next := a.goesOnWithout("x", c)
	b.answers(flyway.Accept)
	private := flyway.Exit{TargetType: envelope.TargetPeer, Reason: "Private."}
	sealedBy(c, a, envelope.Draft{ID: "exit", SentAt: a.net.clock.Now(), Body: private}.Closing([]string{a.terms("x").Digest()}))
	wantState(inbox.AgreementIncomplete, next, a, b)
	if bytes.Contains(must(a.Export(ctx, next, nil)), []byte("Private")) {
		t.Error("the export has the reason")
	}
}

func TestADisownedExitDisputesTheAmendmentUntilItIsSentAgain(t *testing.T) {
	a, b, c, d := fourWithCharter(t)
	next := signWithout(a, b, c, d)
	must(d.clone().Leave(ctx, nil, leaving("x"), nil))
	wantState(inbox.AgreementAgreed, next, a, b, c)
	newKey := testutil.Signer("next")
	must(d.Rotate(ctx, &flyway.RotateOptions{Next: newKey, Stolen: true}))
	for _, p := range []party{a, b, c} {
		must(p.Recognize(ctx, must(d.Identity(ctx)), nil))
	}
	wantState(inbox.AgreementDisputed, next, a, b, c)
	wantState(inbox.AgreementDisputed, "x", a, b, c)
	if p := a.proves(next); p.Valid || p.EffectiveState != proof.Disputed {
		t.Errorf("an auditor finds %+v", p)
	}
	d.Signer = newKey
	must(must(flyway.Open(ctx, d.Options)).Leave(ctx, nil, leaving("x"), nil))
	wantState(inbox.AgreementAgreed, next, a, b, c)
}

func TestADryRunOfAnExitForetellsWhatCloses(t *testing.T) {
	for name, fromPeer := range map[string]bool{"an agreement": false, "a peer": true} {
		t.Run(name, func(t *testing.T) {
			a, b, c, d := fourWithCharter(t)
			next := signWithout(a, b, c, d)
			a.agrees(charter("other", "Two.", a, c), c)
			exit, peers := leaving("x"), to()
			if fromPeer {
				exit, peers = flyway.Exit{TargetType: envelope.TargetPeer}, to(d)
			}
			before := testutil.Snapshot(t, a.Store)
			var ids []string
			for _, closed := range must(must(flyway.Open(ctx, flyway.Options{Store: a.Store})).WouldClose(ctx, peers, exit)) {
				ids = append(ids, closed.ID)
			}
			if !maps.Equal(before, testutil.Snapshot(t, a.Store)) {
				t.Error("it wrote a record")
			}
			if closed := must(a.Leave(ctx, peers, exit, nil)).Covers; !slices.Equal(ids, []string{"x", next}) || !slices.Equal(ids, closed) {
				t.Errorf("it foretold %v, and the exit closed %v", ids, closed)
			}
		})
	}
}

func TestAfterASuddenExitByOlderSoftwareGoingOnComesFirst(t *testing.T) {
	a, b, c, d := fourWithCharter(t)
	for _, p := range []party{a, b, c} {
		sealedBy(d, p, envelope.Draft{ID: "exit", SentAt: a.net.clock.Now(), Body: leaving("x")})
	}
	items := must(b.Agenda(ctx, nil))
	if len(items) != 2 || items[0].Verb != "propose" || items[1].Verb != "exit" {
		t.Fatalf("got %+v", items)
	}
	testutil.Check(t, b.Dismiss(ctx, items[1].Key))
	wantState(inbox.AgreementAgreed, signWithout(a, b, c, d), a, b, c)
	if item := b.onlyItem(); item.Verb != "agenda" {
		t.Errorf("got %+v", item)
	}
}

func TestAnExitFromAnEarlierLinkTellsOfAllThatItCloses(t *testing.T) {
	a, b, c, d := fourWithCharter(t)
	next := signWithout(a, b, c, d)
	sealedBy(d, a, envelope.Draft{ID: "exit", SentAt: a.net.clock.Now(), Body: leaving("x")})
	sealedBy(d, b, envelope.Draft{ID: "exit", SentAt: a.net.clock.Now(), Body: leaving("x")})
	sealedBy(d, c, envelope.Draft{ID: "exit", SentAt: a.net.clock.Now(), Body: leaving("x")})
	a.agrees(a.amending(next, charter("z", "Four again.", a, b, c, d)), b, c, d)
	if closed := must(a.WouldClose(ctx, nil, leaving("x"))); len(closed) != 1 || closed[0].ID != "z" {
		t.Errorf("got %+v", closed)
	}
	a.leavesAsTold(a.wantItem("cannot pass on the exit").Action)
	wantState(inbox.AgreementClosed, "z", a, b, c, d)
}

func TestAnExitOfAPartyThatWeUnrecognizedAsksToRecognizeIt(t *testing.T) {
	a, b, c, d := fourWithCharter(t)
	next := signWithout(a, b, c, d)
	must(a.Unrecognize(ctx, d.DID(), ""))
	b.gets(must(d.Leave(ctx, nil, leaving("x"), byHand())))
	syncAll(a, b, c)
	wantState(inbox.AgreementDisputed, next, a)
	for _, item := range must(a.Agenda(ctx, nil)) {
		if item.Action != "flyway recognize "+d.DID().String() {
			t.Errorf("got %+v", item)
		}
	}
	a.follows(d, false)
	wantState(inbox.AgreementAgreed, next, a, b, c)
}

func TestBreakingWithTheLeaverKeepsTheOfferToGoOn(t *testing.T) {
	a, _, _, d := fourWithCharter(t)
	must(d.Leave(ctx, nil, leaving("x"), nil))
	must(a.Exit(ctx, d.DID(), flyway.Exit{TargetType: envelope.TargetPeer}, nil))
	if item := a.wantItem("Left agreement x"); item.Verb != "propose" {
		t.Errorf("got %+v", item)
	}
}

func TestGoingOnCannotUndoAnAmendment(t *testing.T) {
	a, b, c, d := fourWithCharter(t)
	stale := d.clone()
	a.agrees(a.amending("x", charter("y", "Amended.", a, b, c, d)), b, c, d)
	must(stale.Leave(ctx, nil, leaving("x"), nil))
	undoing := charter("z", "Four.", a, b, c)
	undoing.Agreement = must(undoing.Agreement.Amending(a.terms("x"), d.DID()))
	a.refuses(inbox.ErrNotAllowed, "neither is in force", a.proposing(undoing, b, c))
	_, err := a.Amendment(ctx, "x", d.DID())
	wantError(t, err, inbox.ErrNotAllowed)
}

func TestAnotherWayToGoOnIsNotCalledADuplicate(t *testing.T) {
	a, b, c, d := fourWithCharter(t)
	must(d.Leave(ctx, nil, leaving("x"), nil))
	a.goesOnWithout("x", d)
	must(b.ProposeToAll(ctx, to(a, c), withLongNotice(b.amendment("x", []flyway.DID{d.DID()})), nil))
	if item := c.wantItem("whose terms differ"); !strings.HasSuffix(item.Action, "<DECISION>") {
		t.Errorf("got %+v", item)
	}
}

func TestASecondLeaverMayLeaveByAnyExit(t *testing.T) {
	a, b, c, d := fourWithCharter(t)
	must(d.Leave(ctx, nil, leaving("x"), nil))
	must(c.Exit(ctx, a.DID(), flyway.Exit{TargetType: envelope.TargetPeer}, nil))
	if got := b.wantItem("Left agreement x").Action; strings.Count(got, "--without") != 2 {
		t.Errorf("got %s", got)
	}
	next := a.goesOnWithout("x", c, d)
	b.answers(flyway.Accept)
	wantState(inbox.AgreementAgreed, next, a, b)
}

func TestAPartyThatSeesNothingLeftToLeaveIsAskedForItsExit(t *testing.T) {
	a, b, c, d := fourWithCharter(t)
	must(d.Leave(ctx, nil, leaving("x"), nil))
	next := a.goesOnWithout("x", c, d)
	b.answers(flyway.Accept)
	c.leavesAsTold(b.wantItem("still waits for the exit of " + c.DID().String()).Title)
	wantState(inbox.AgreementAgreed, next, a, b)
}
