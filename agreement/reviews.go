package agreement

import (
	"regexp"
	"slices"
	"sort"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/record"
)

// This file says when the reviews of an agreement fall.

// ReviewDate returns the date of a review, as an ISO date or time. The first has the index 0,
// and falls on review.nextDate or, if that cannot be read, one cadence after createdAt. There
// are later ones only if the cadence can be read, and is from a week to a year. None follows
// from a cadence after [Terms.EndDate].
func (t *Terms) ReviewDate(n int) (date string, ok bool) { return t.schedule().date(n) }

// ReviewsBy returns how many reviews have dates that have begun by now.
func (t *Terms) ReviewsBy(now time.Time) int {
	s := t.schedule()
	return sort.Search(mostReviews, func(n int) bool {
		date, ok := s.date(n)
		start, _, _ := record.DateSpan(date)
		return !ok || start.After(now)
	})
}

const (
	lastYear    = 9999 // that an ISO date can have
	mostReviews = 53 * (lastYear + 1)
)

// A schedule has reviews at whole cadences from one date. They are all counted from that
// date, so that a review on the 31st returns to the 31st after February.
type schedule struct {
	anchor string  // an ISO date or time, or "" if there are no reviews
	skip   int     // cadences from the anchor to the first review
	every  cadence // zero if there is only one review
	until  string  // the end of the term, or ""
}

func (t *Terms) schedule() schedule {
	review := t.Review()
	every := readCadence(review.Cadence)
	until, _ := t.EndDate()
	if next, err := readDate(review.NextDate); err == nil {
		return schedule{anchor: next, every: every, until: until}
	}
	if created, err := readDate(t.tree.Text("createdAt")); err == nil {
		return schedule{anchor: created[:len(time.DateOnly)], skip: 1, every: every, until: until}
	}
	return schedule{}
}

func (s schedule) date(n int) (string, bool) {
	if s.anchor == "" || n < 0 || n >= mostReviews {
		return "", false
	}
	steps := n + s.skip
	if steps == 0 {
		return s.anchor, true
	}
	if s.every == (cadence{}) {
		return "", false
	}
	anchorDay, timeOfDay := s.anchor[:len(time.DateOnly)], s.anchor[len(time.DateOnly):]
	from, _ := record.ParseTypedTime(anchorDay)
	day := addMonths(from, steps*s.every.months).AddDate(0, 0, steps*s.every.days)
	if day.Year() > lastYear || s.until != "" && hasPassed(s.until, day) {
		return "", false
	}
	return day.Format(time.DateOnly) + timeOfDay, true
}

// addMonths stops at the end of a month that is too short, where AddDate runs into the next.
func addMonths(day time.Time, months int) time.Time {
	later := day.AddDate(0, months, 0)
	if later.Day() != day.Day() {
		return later.AddDate(0, 0, -later.Day())
	}
	return later
}

// A cadence is the time between two reviews, either in months or in days.
type cadence struct{ months, days int }

// cadenceUnits has each unit by its name, and by its letter in an ISO duration such as P3M.
var cadenceUnits = map[string]cadence{
	"day": {days: 1}, "week": {days: 7}, "fortnight": {days: 14},
	"month": {months: 1}, "quarter": {months: 3}, "year": {months: 12}, "annual": {months: 12},
	"halfyear": {months: 6}, "semiannual": {months: 6},
	"d": {days: 1}, "w": {days: 7}, "m": {months: 1}, "y": {months: 12},
}

// The forms of a cadence. Each has a count, which may be empty, and a unit. "Biweekly" and
// its like are not among them, because people use each for two different cadences.
var (
	everySoLong = regexp.MustCompile(`^(?:once )?(?:(?:every|each|per|a) )?(?:(\w+) )??` +
		`(day|week|fortnight|month|quarter|(?:half ?)?year|(?:semi ?)?annual)(?:s|ly)?$`)
	isoDuration = regexp.MustCompile(`^p(\d+)([dwmy])$`)
	timesAYear  = regexp.MustCompile(`^(twice|\w+ times) (?:(?:every|each|per|a) year|yearly|annually)$`)
)

// readCadence returns the zero cadence unless all of the text names one from a week to a year.
func readCadence(text string) cadence {
	if len(text) > limits.Phrase {
		return cadence{}
	}
	words := strings.FieldsFunc(strings.ToLower(text), func(r rune) bool {
		return unicode.In(r, unicode.White_Space, unicode.Pd, unicode.Pi, unicode.Pf, unicode.Cf)
	})
	text = strings.TrimSuffix(strings.Join(words, " "), ".")
	text = strings.TrimSuffix(strings.TrimPrefix(text, "reviewed "), " review")

	if match := timesAYear.FindStringSubmatch(text); match != nil {
		if times := readCount(strings.TrimSuffix(match[1], " times")); times > 0 && 12%times == 0 {
			return cadence{months: 12 / times}
		}
	}
	match := everySoLong.FindStringSubmatch(text)
	if match == nil {
		match = isoDuration.FindStringSubmatch(text)
	}
	if match == nil || match[1] == "twice" {
		return cadence{}
	}
	count, unit := readCount(match[1]), cadenceUnits[strings.ReplaceAll(match[2], " ", "")]
	c := cadence{count * unit.months, count * unit.days}
	if weeklyToYearly := 1 <= c.months && c.months <= 12 || 7 <= c.days && c.days <= 366; !weeklyToYearly {
		return cadence{}
	}
	return c
}

// readCount returns the number that a word in a cadence stands for, or 0.
func readCount(word string) int {
	if n, err := strconv.ParseUint(word, 10, 16); err == nil {
		return int(n)
	}
	if n, ok := map[string]int{"": 1, "other": 2, "twice": 2, "thirty": 30, "sixty": 60, "ninety": 90}[word]; ok {
		return n
	}
	return 1 + slices.Index(strings.Fields("one two three four five six seven eight nine ten eleven twelve"), word)
}
