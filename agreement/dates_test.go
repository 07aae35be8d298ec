package agreement_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
)

func ending(date string) string { return fmt.Sprintf("%sterm: {endDate: %q}\n", yearly, date) }

func instant(text string) time.Time { return testutil.Must(time.Parse(time.RFC3339Nano, text)) }

func TestUnambiguousDatesAreRead(t *testing.T) {
	for want, spellings := range map[string][]string{
		"2028-03-25": {
			"2028-03-25", "25.03.2028", "25. 3. 2028", "2028/03/25", "03/25/2028", "25/3/2028", "25-03-2028", "25 March 2028",
			"March 25, 2028", "25th of march 2028", "25-Mar-2028", "Saturday, 25 March 2028", "2028年3月25日",
			"2028–03–25", "“2028-03-25”", " 2028-03-25\n", "25\u00a0March\u00a02028", "\u200e2028-03-25",
		},
		"2028-03-05":             {"2028-3-5", "5 Mar 2028", "Mar. 5th, 2028"},
		"2028-03-03":             {"03/03/2028", "3/03/2028"},
		"2028-02-29":             {"29.02.2028"},
		"2028-03-25 09:30":       {"2028-03-25 09:30"},
		"2028-03-25T09:30+02:00": {"2028-03-25T09:30+02:00"},
	} {
		for _, spelling := range spellings {
			d := testutil.Draft("x", north, south)
			d.Review.NextDate, d.Term = spelling, &agreement.Term{StartDate: spelling}
			made := testutil.Must(agreement.New(d))
			theirs, _ := fromPeer(t, ending(spelling)).EndDate()
			got := []string{parse(t, ending(spelling)).Term().EndDate, made.Review().NextDate, made.Term().StartDate, theirs}
			if !slices.Equal(slices.Compact(got), []string{want}) {
				t.Errorf("%q: got %q, want %s", spelling, got, want)
			}
		}
	}
}

func TestOtherDatesAreRefusedWithTheCause(t *testing.T) {
	for cause, spellings := range map[string][]string{
		"either way round":    {"03/04/2028", "3.4.2028"},
		"a date that exists":  {"31/02/2028", "29 February 2027", "2028-25-03", "13/13/2028", "2028-00-10", "March May 2028"},
		"four digits":         {"25.03.28", "25-Mar-28", "28-03-25"},
		"a month and a day":   {"2028-03", "March 2028", "25 March", "2028", "20280325"},
		"more than a date":    {"by 25 March 2028", "2028-03-25 or earlier", "<2028-03-25", "25.03.2028 14:00", "2028-03-25T25:00Z"},
		"another day of the ": {"Monday 25 March 2028"},
	} {
		for _, spelling := range spellings {
			_, err := agreement.Parse([]byte(ending(spelling)))
			wantInvalid(t, err, "line 10: term.endDate", cause)
			theirs := fromPeer(t, ending(spelling))
			wantDoubt(t, theirs, cause)
			if date, ok := theirs.EndDate(); ok || theirs.Expired(instant("9999-01-01T00:00:00Z")) {
				t.Errorf("%q is read as %s", spelling, date)
			}
		}
	}
	for _, words := range []string{"after the harvest", "Q3 2028", "30 days after signing", "in May", "see 4.2.1"} {
		if got := parse(t, ending(words)).Term().EndDate; got != words {
			t.Errorf("%q became %q", words, got)
		}
	}
}

func TestTermsExpireOnceTheWholeDateHasPassed(t *testing.T) {
	for date, from := range map[string]string{
		"2028-03-25": "2028-03-26T00:00:00Z", "25.03.2028": "2028-03-26T00:00:00Z", "2028-03-25T09:30+02:00": "2028-03-25T07:30:00Z",
	} {
		if terms := fromPeer(t, ending(date)); terms.Expired(instant(from).Add(-1)) || !terms.Expired(instant(from)) {
			t.Errorf("%s does not expire at %s", date, from)
		}
	}
	if parse(t, yearly).Expired(noon) {
		t.Error("terms with no end have expired")
	}
}

func TestCadencesAreReadAsPeopleWriteThem(t *testing.T) {
	// The first review of terms from 31 January 2027.
	for want, cadences := range map[string]string{
		"2027-02-07": "weekly|every week|once a week|7 days|P1W",
		"2027-02-14": "fortnightly|every two weeks|every other week|Every 2 weeks.|P2W",
		"2027-02-28": "monthly|each month|once per month|1 month",
		"2027-04-30": "Quarterly|every quarter|P3M|three-monthly|4 times a year|quarterly review|every\u00a03\u00a0months",
		"2027-05-01": "90 days|every ninety days|P90D",
		"2027-07-31": "every 6 months|twice a year|twice yearly|semi-annual|semiannually|half-yearly|every half year|6-monthly",
		"2028-01-31": "yearly|annually|annual|once a year|every 12 months|P1Y",
		"": "biweekly|bi-weekly|bimonthly|bi-monthly|biannual|bi-annually|semi-monthly|twice monthly|twice a week|daily|every 2 years|" +
			"0 months|3m|30|1.5 months|3-6 months|5 times a year|not monthly|quarterly at first, then yearly|monthly until June|" +
			"after 6 months|every few months|every 99999999999999999999 weeks|PT3M",
	} {
		for cadence := range strings.SplitSeq(cadences, "|") {
			terms := fromPeer(t, fmt.Sprintf("%sreview: %q", base, cadence))
			if got, ok := terms.ReviewDate(0); got != want || ok != (want != "") || ok != (len(terms.Doubts()) == 0) {
				t.Errorf("%s: got %q and the doubts %q, want %q", cadence, got, terms.Doubts(), want)
			}
		}
	}
}

func TestReviewsAreCountedFromTheirAnchor(t *testing.T) {
	for review, want := range map[string][]string{
		"{cadence: monthly}":                                     {"2027-02-28", "2027-03-31", "2027-04-30"},
		"{cadence: monthly, nextDate: after the harvest}":        {"2027-02-28", "2027-03-31", "2027-04-30"},
		"{cadence: monthly, nextDate: 31.01.2028}":               {"2028-01-31", "2028-02-29", "2028-03-31"},
		"{cadence: weekly, nextDate: '2028-03-25T23:30-05:00'}":  {"2028-03-25T23:30-05:00", "2028-04-01T23:30-05:00", "2028-04-08T23:30-05:00"},
		"{cadence: when we like, nextDate: 2028-03-25}":          {"2028-03-25"},
		"{cadence: yearly, nextDate: 9998-06-01}":                {"9998-06-01", "9999-06-01"},
		"{cadence: when we like, nextDate: 'after the harvest'}": nil,
	} {
		terms := fromPeer(t, base+"review: "+review)
		var got []string
		for _, n := range []int{-1, 0, 1, 2, 1 << 30} {
			if date, ok := terms.ReviewDate(n); ok {
				got = append(got, date)
			}
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", review, got, want)
		}
	}
	if date, ok := parse(t, yearly).ReviewDate(0); ok {
		t.Errorf("terms with no date have a review on %s", date)
	}
}

func TestReviewsByCountsThoseThatHaveBegun(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		day := func(label string) time.Time {
			return time.Time{}.AddDate(rapid.IntRange(0, 9998).Draw(t, label), 0, rapid.IntRange(0, 364).Draw(t, "days"))
		}
		cadence := rapid.SampledFrom([]string{"weekly", "90 days", "monthly", "yearly", "never"}).Draw(t, "cadence")
		terms := fromPeer(t, fmt.Sprintf("%sreview: {cadence: %s, nextDate: %s}", base, cadence, day("next").Format(time.DateOnly)))
		now := day("now")
		begun := func(n int) bool {
			date, ok := terms.ReviewDate(n)
			start, _, _ := record.DateSpan(date)
			return ok && !start.After(now)
		}
		if n := terms.ReviewsBy(now); begun(n) || n > 0 && !begun(n-1) {
			t.Fatalf("got %d", n)
		}
	})
	monthly := fromPeer(t, base+"review: monthly")
	for now, want := range map[string]int{"2027-02-27T23:59:59Z": 0, "2027-02-28T00:00:00Z": 1, "2028-02-28T00:00:00Z": 12} {
		if got := monthly.ReviewsBy(instant(now)); got != want {
			t.Errorf("by %s: got %d, want %d", now, got, want)
		}
	}
}
