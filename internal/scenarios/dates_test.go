package scenarios_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
)

// These tests show what the clock does to an agreement, which is never to change its state.

// dated has two parties agree on terms x with a review and a term.
func dated(t *testing.T, review agreement.Review, term *agreement.Term) (a, b party) {
	a, b, _, _ = four(t)
	d := testutil.Draft("x", a.DID(), b.DID())
	d.Review, d.Term = review, term
	a.agrees(flyway.Proposal{Type: "agreement", Title: "x", Body: "As discussed.", Agreement: must(agreement.New(d))}, b)
	return a, b
}

// goesTo sets the clock of all parties.
func (p party) goesTo(date string) {
	p.net.clock.Advance(must(time.Parse(time.DateOnly, date)).Sub(p.net.clock.Now()))
}

// holdsReview checks which review is on the agenda, and dismisses it.
func (p party) holdsReview(date string) {
	p.t.Helper()
	item := p.onlyItem()
	if item.Kind != inbox.AgendaReview || item.Due != date {
		p.t.Fatalf("got %+v, want the review of %s", item, date)
	}
	testutil.Check(p.t, p.Dismiss(ctx, item.Key))
}

func TestDismissingAReviewBringsTheNext(t *testing.T) {
	a, b := dated(t, agreement.Review{Cadence: "quarterly", NextDate: "2030-01-31"}, nil)
	a.goesTo("2030-01-20")
	a.holdsReview("2030-01-31")
	if a.titles() != nil {
		t.Fatalf("got %q", a.titles())
	}
	a.goesTo("2030-04-20")
	a.holdsReview("2030-04-30")
	a.goesTo("2030-07-20")
	a.holdsReview("2030-07-31")

	// One that has let years go by is not asked to make up for each.
	b.goesTo("2034-01-20")
	for _, date := range []string{"2030-01-31", "2033-10-31", "2034-01-31"} {
		b.holdsReview(date)
	}
	if b.titles() != nil {
		t.Errorf("got %q", b.titles())
	}
}

func TestReviewsFollowTheTermsDateIfTheyHaveNoOther(t *testing.T) {
	a, _ := dated(t, agreement.Review{Cadence: "yearly"}, nil)
	created, _ := a.terms("x").CreatedAt()
	a.net.clock.Advance(360 * 24 * time.Hour)
	a.holdsReview(created.AddDate(1, 0, 0).Format(time.DateOnly))
}

func TestACadenceThatCannotBeReadIsWarnedOfOnBothSides(t *testing.T) {
	a, b, _, _ := four(t)
	d := testutil.Draft("x", a.DID(), b.DID())
	d.Review.Cadence = "when the need arises"
	sent := must(a.Propose(ctx, b.DID(), flyway.Proposal{Type: "agreement", Title: "x", Body: "b", Agreement: must(agreement.New(d))}, nil))
	b.wantItem("x (1 warning)")
	for _, got := range [][]string{sent.Warnings, must(b.Thread(ctx, "x")).Warnings, b.answers(flyway.Accept).Warnings} {
		if len(got) != 1 || !strings.Contains(got[0], "no reminder") {
			t.Errorf("got %q", got)
		}
	}
}

func TestTermsExpireAndStayAgreed(t *testing.T) {
	a, _ := dated(t, agreement.Review{Cadence: "yearly"}, &agreement.Term{EndDate: "2030-06-30"})
	for _, day := range []struct {
		date    string
		expired bool
	}{{"2030-06-30", false}, {"2030-07-01", true}} {
		a.goesTo(day.date)
		got, thread := must(a.Agreement(ctx, "x")), must(a.Thread(ctx, "x"))
		if got.Expired != day.expired || thread.Expired != day.expired || got.EndDate != "2030-06-30" || got.EffectiveState != inbox.AgreementAgreed {
			t.Errorf("on %s, got %+v", day.date, got)
		}
	}
}

func TestAnAmendmentDoesNotBringBackEarlierReviews(t *testing.T) {
	a, b := dated(t, agreement.Review{Cadence: "quarterly", NextDate: "2030-01-31"}, nil)
	a.goesTo("2030-06-15")
	a.agrees(withLongNotice(a.amendment("x", nil)), b)
	a.goesTo("2030-07-20")
	a.holdsReview("2030-07-31")
}

func TestReviewsEndWithTheTerm(t *testing.T) {
	a, _ := dated(t, agreement.Review{Cadence: "quarterly", NextDate: "2030-01-31"}, &agreement.Term{EndDate: "2030-04-30"})
	a.goesTo("2031-01-01")
	var dues []string
	for items := must(a.Agenda(ctx, nil)); len(items) > 0; items = must(a.Agenda(ctx, nil)) {
		dues = append(dues, fmt.Sprint(items[0].Kind, " ", items[0].Due))
		testutil.Check(t, a.Dismiss(ctx, items[0].Key))
	}
	if !slices.Equal(dues, []string{"review 2030-01-31", "review 2030-04-30", "term-ends 2030-04-30"}) {
		t.Errorf("got %q", dues)
	}
}
