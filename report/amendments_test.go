package report_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/flywaytest"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/report"
)

func notice(period string) map[string]any {
	return map[string]any{"exit": map[string]any{"notice": period}}
}

func hasEntries(t *testing.T, page string, want int) {
	t.Helper()
	if got := strings.Count(part(page, "agreements"), "<article"); got != want {
		t.Errorf("the agreements have %d entries, want %d", got, want)
	}
}

func TestALineOfAmendmentsIsOneEntry(t *testing.T) {
	w := newWorld(t)
	farm := w.peer("farm", "Hill Farm")
	w.conclude(w.terms("a", "First", nil, farm))
	w.conclude(w.amending("a", w.terms("b", "Second", nil, farm)))
	w.conclude(w.amending("b", w.terms("c", "Third", notice("900 days"), farm)))
	w.conclude(w.terms("other", "Unrelated", nil, farm))
	page := w.page()
	hasEntries(t, page, 2)
	says(t, part(page, "agreements"), "Third In force", "2 changes to the earlier agreement",
		`Leaving › Notice exit.notice Before "30 days" After "900 days"`,
		"Earlier terms, replaced or ended (2) Second Replaced", "1 change to", "First Replaced", "Unrelated In force")
	omits(t, page, "Nothing in this line")

	w.leave(farm, "c")
	says(t, part(w.page(), "agreements"), "Unrelated In force", "Nothing in this line of amendments is in force. Third Ended", "Second Replaced")
}

func TestRivalsOfAnAgreementThatWeLackShareAnEntry(t *testing.T) {
	w := newWorld(t)
	farm := w.peer("farm", "Hill Farm")
	amends := map[string]any{"amends": agreement.Ref{ID: "unseen", Digest: w.terms("unseen", "Unseen", nil, farm).Digest()}}
	// Each rival is accepted in a clone of ours, and the clones are then merged.
	clone := newWorld(t)
	cloneFarm := clone.peer("farm", "Hill Farm")
	accept := flyway.Response{Decision: flyway.Accept}
	testutil.Must(w.us.Respond(t.Context(), w.laxOffer(farm, "one", "One way", amends), accept, nil))
	testutil.Must(clone.us.Respond(t.Context(), clone.laxOffer(cloneFarm, "two", "Another way", amends), accept, nil))
	for name, data := range testutil.Snapshot(t, clone.records) {
		if strings.HasPrefix(name, "flyway/inbox/") || strings.HasPrefix(name, "flyway/outbox/") {
			testutil.Check(t, w.records.Create(t.Context(), name, []byte(data)))
		}
	}
	page := w.page()
	hasEntries(t, page, 1)
	says(t, part(page, "agreements"), "One way Disputed", "An agreement that we do not hold (unseen)", "Another way Disputed")
	says(t, part(page, "conversations"), "we cannot list what these terms change")
}

func TestWhoeverIsAskedSeesChangesAndWarnings(t *testing.T) {
	page := revising(t).page()
	says(t, part(page, "agenda"), "The terms come with 4 changes to the earlier agreement, and 2 warnings.")
	says(t, part(page, "agreements"), "Share a van In force Expired on 25 March 2021", "Proposed change Share a", "Term ended 25 March 2021")
	says(t, part(page, "bonds"), "Share a van Expired on 25 March 2021")
	says(t, part(page, "conversations"), "Before we accept", "there will be no reminder", "4 changes", "annex Added",
		`Before "30 days" After "900 days"`, "⟨U+200B⟩", "Note adds U+200B (invisible)", "Agreed Expired on 25 March 2021")
	has(t, page, "<bdi>&#34;כל 3 חודשים&#34;</bdi>")
}

func TestARevisedRoundListsItsChanges(t *testing.T) {
	w, ctx := newWorld(t), t.Context()
	farm := w.peer("farm", "Hill Farm")
	w.conclude(w.terms("van", "Share a van", nil, farm))
	propose := func(terms *agreement.Terms) *flyway.Signal {
		return w.carry(w.us.Propose(ctx, farm.DID(), offer(terms), nil))
	}
	w.answer(farm, propose(w.terms("shed", "Share a shed", nil, farm)), flyway.Object, "Too short.")
	w.agree(w.terms("shed", "Share a shed", notice("60 days"), farm))
	w.answer(farm, propose(w.amending("van", w.terms("van-2", "Share a van", notice("900 days"), farm))), flyway.Object, "Too long.")
	w.agree(w.amending("van", w.terms("van-2", "Share a van", notice("90 days"), farm)))
	for _, id := range []string{"agreements", "conversations"} {
		text := part(w.page(), id)
		says(t, text, `1 change since the earlier proposal Leaving › Notice exit.notice Before "30 days" After "60 days"`)
		says(t, text, "1 change to the earlier agreement", `Before "30 days" After "90 days"`,
			`1 change since the earlier proposal Leaving › Notice exit.notice Before "900 days" After "90 days"`)
	}
}

func TestEachProposalThatWaitsHasItsOwnChanges(t *testing.T) {
	w := newWorld(t)
	farm := w.peer("farm", "Hill Farm")
	for _, period := range []string{"1 day", "2 days", "3 days"} {
		w.laxOffer(farm, "van", "Share a van", notice(period))
	}
	if got := strings.Count(w.page(), "The terms come with 1 change since the earlier proposal."); got != 2 {
		t.Errorf("%d items count their changes, want 2", got)
	}
}

func TestAFloodOfChangesHidesNoOtherField(t *testing.T) {
	w := newWorld(t)
	farm := w.peer("farm", "Hill Farm")
	w.conclude(w.terms("van", "Share a van", nil, farm))
	fields := notice("900 days")
	fields["a"] = strings.Repeat("x", 50_000) + "\u200b"
	for i := range 3000 {
		fields[fmt.Sprint("clause", i)] = "Text"
	}
	w.agree(w.amending("van", w.terms("van-2", "Share a van", fields, farm)))
	text := part(w.page(), "conversations")
	says(t, text, "3002 changes", "leaves out 2901 changes", "adds U+200B", "cut by 48010 characters", `After "900 days"`)
	if len(text) > 50_000 {
		t.Errorf("the conversations take %d bytes", len(text))
	}
}

func TestTheNextReviewFollowsTheCadence(t *testing.T) {
	for _, c := range []struct{ cadence, next, want string }{
		{"quarterly", "2020-01-31", "Review due 31 January 2020 Next review 30 April 2021"},
		{"quarterly", "2999-01-31", "Next review 31 January 2999"},
		{"as needed", "2020-01-31", "Next review None is set after 31 January 2020"},
		{"as needed", "after the harvest", "Next review after the harvest"},
	} {
		w := newWorld(t)
		review := map[string]any{"review": map[string]any{"cadence": c.cadence, "nextDate": c.next}}
		w.conclude(w.terms("van", "Share a van", review, w.peer("farm", "Hill Farm")))
		var page strings.Builder
		testutil.Check(t, report.Write(t.Context(), &page, w.us, &report.Options{Date: time.Date(2021, 2, 1, 0, 0, 0, 0, time.UTC)}))
		says(t, page.String(), c.want)
	}
}

// A federation is four groups on a network, so that they pass things on to each other.
type federation struct {
	*world
	net                *flywaytest.Network
	farm, bakery, mill *flyway.Murmuration
	farmOptions        flyway.Options
}

func newFederation(t *testing.T) *federation {
	net := flywaytest.New(t)
	us, farm, bakery, mill := net.Add("kitchen"), net.Add("farm"), net.Add("bakery"), net.Add("mill")
	net.Acquaint(us, farm, bakery, mill)
	w := &world{TB: t, us: us.Murmuration, groups: map[flyway.DID]*flyway.Murmuration{}}
	for _, m := range []*flywaytest.Member{us, farm, bakery, mill} {
		w.groups[m.DID()] = m.Murmuration
	}
	return &federation{w, net, farm.Murmuration, bakery.Murmuration, mill.Murmuration, farm.Options}
}

func TestTheRestGoOnWithoutALeaver(t *testing.T) {
	f := newFederation(t)
	f.conclude(f.terms("charter", "Old charter", nil, f.farm, f.bakery, f.mill))
	f.conclude(f.amending("charter", f.terms("charter-2", "New charter", nil, f.bakery, f.mill), f.farm.DID()))
	page := f.page()
	hasEntries(t, page, 1)
	says(t, part(page, "agreements"), "Old charter In force", "New charter Not yet in force", "Waits for The exit of farm",
		"Commitments › Who · bakery", `Parties · farm participants Removed "did:web:farm.test"`)
	says(t, part(page, "conversations"), "The new terms wait for the exit of farm.")

	f.leave(f.farm, "charter")
	page = f.page()
	says(t, part(page, "agreements"), "New charter In force", "Without farm, who left", "Old charter Replaced", "Left by farm")
	omits(t, page, "Waits for", "wait for the exit")
}

func TestASuddenExitOffersToGoOn(t *testing.T) {
	f := newFederation(t)
	f.conclude(f.terms("charter", "Old charter", nil, f.farm, f.bakery, f.mill))
	f.leave(f.farm, "charter")
	says(t, part(f.page(), "agenda"), "Decide whether the rest go on Old charter farm has left")
}

func TestAnExitThatWeCannotPassOn(t *testing.T) {
	f := newFederation(t)
	f.conclude(f.terms("charter", "Old charter", nil, f.farm, f.bakery, f.mill))
	f.conclude(f.amending("charter", f.terms("charter-2", "New charter", nil, f.bakery, f.mill), f.farm.DID()))
	// An exit by older software lists no terms, so it would not convince the others.
	exit := flyway.Exit{TargetType: envelope.TargetAgreement, Target: "charter"}
	draft := envelope.Draft{ID: "exit", From: f.farm.DID(), To: f.us.DID(), SentAt: f.net.Now(), Body: exit}
	trust := testutil.Must(f.us.Peers().Load(t.Context()))
	farmKey := testutil.Must(trust.Peer(t.Context(), f.farm.DID())).Key
	sealed := testutil.Must(envelope.Seal(t.Context(), testutil.Must(f.farmOptions.SignerFor(t.Context(), farmKey)), farmKey.ID, draft))
	_, _, err := f.us.Inbox().Receive(t.Context(), sealed.InboxFile())
	testutil.Check(t, err)
	says(t, part(f.page(), "agenda"), "Check that everyone has heard of an exit Old charter farm has left")
}

func TestASignerSeesWhatHoldsUpARound(t *testing.T) {
	f := newFederation(t)
	proposal := offer(f.terms("charter", "A charter", nil, f.farm, f.bakery))
	proposal.Deadline = inDays(2)
	to := []flyway.Recipient{{DID: f.us.DID()}, {DID: f.bakery.DID()}}
	sent := testutil.Must(f.farm.ProposeToAll(t.Context(), to, proposal, nil))
	f.answer(f.us, f.carry(sent, nil), flyway.Accept, "")
	f.answer(f.bakery, f.carry(sent.Others[0], nil), flyway.Object, "The fee is too high.")
	f.net.Sync()
	f.net.Advance(5 * 24 * time.Hour)
	says(t, f.page(), "Ask what became of terms that we signed Overdue since", "A charter With farm. The deadline has passed",
		"Objection from bakery", "bakery objected to these terms. Reason The fee is too high.")
	for _, m := range []*flyway.Murmuration{f.farm, f.bakery} {
		if got := strings.Count(f.pageOf(m), "The fee is too high."); got != 1 {
			t.Errorf("%s shows the reason %d times", m.DID(), got)
		}
	}
}
