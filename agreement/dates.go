package agreement

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/record"
)

// This file reads dates as people write them.

// EndDate returns term.endDate as an ISO date or time, if it is one that can be read in only one way.
func (t *Terms) EndDate() (date string, ok bool) {
	term := t.Term()
	if term == nil {
		return "", false
	}
	date, err := readDate(term.EndDate)
	return date, err == nil
}

// Expired reports whether the whole of [Terms.EndDate] has passed. A date with no zone is in UTC.
func (t *Terms) Expired(now time.Time) bool {
	date, ok := t.EndDate()
	return ok && hasPassed(date, now)
}

func hasPassed(date string, now time.Time) bool {
	_, end, _ := record.DateSpan(date)
	return !now.Before(end)
}

// withISODates returns the tree with each date that we read in its ISO form, which is the
// only one that older software acts on.
func withISODates(tree jsonv.Object) jsonv.Object {
	for _, known := range knownFields {
		if known.holds != aDate {
			continue
		}
		section := sectionOf(tree, known.section)
		date, err := readDate(section.Text(known.key))
		switch {
		case err != nil:
		case known.section == atTop:
			tree = tree.With(known.key, date)
		default:
			tree = tree.With(known.section, section.With(known.key, date))
		}
	}
	return tree
}

// errWords means that a text does not try to be a date, as "after the harvest" does not.
var errWords = errors.New("it is in words")

// The other reasons why a text is not read as a date.
var (
	errNoSuchDay  = errors.New("the calendar has no such day")
	errAmbiguous  = errors.New("the day and the month could be either way round")
	errShortYear  = errors.New("the year needs four digits")
	errIncomplete = errors.New("it needs a year, a month and a day")
	errNotAlone   = errors.New("it has more than a date in it, or a time that cannot be read")
	errWeekday    = errors.New("that date is on another day of the week")
)

// dateWord matches a number, a word, or a sign that is no mere separator, such as "<" or "?".
var dateWord = regexp.MustCompile(`(\d+)(?:st|nd|rd|th)?|[^\PL年月日]+|[^-./,'"„−年月日\s\pZ\p{Pd}\p{Pi}\p{Pf}\p{Cf}]`)

// readDate returns the date that a text names: as it is written if that is an ISO date or
// time, and otherwise as an ISO date.
func readDate(text string) (string, error) {
	if len(text) > limits.Phrase {
		return "", errWords
	}
	if text = strings.TrimSpace(text); record.ValidDate(text) {
		return text, nil
	}
	var words []string
	weekday := ""
	for _, match := range dateWord.FindAllStringSubmatch(strings.ToLower(text), -1) {
		switch word := match[0]; {
		case match[1] != "":
			words = append(words, match[1])
		case weekday == "" && isWeekday(word):
			weekday = word
		case word != "the" && word != "of":
			words = append(words, word)
		}
	}
	if err := checkDateWords(words); err != nil {
		return "", err
	}
	day, err := dayOf(words)
	if err != nil {
		return "", err
	}
	if weekday != "" && !abbreviates(weekday, day.Weekday()) {
		return "", errWeekday
	}
	return day.Format(time.DateOnly), nil
}

// checkDateWords returns an error unless the words are three, and each is a number or a month.
func checkDateWords(words []string) error {
	isProse := func(word string) bool { return !isNumber(word) && monthNamed(word) == 0 }
	if slices.ContainsFunc(words, isProse) {
		for i := 3; i <= len(words); i++ {
			if run := words[i-3 : i]; slices.ContainsFunc(run, isYear) && !slices.ContainsFunc(run, isProse) {
				return errNotAlone
			}
		}
		return errWords
	}
	switch {
	case !slices.ContainsFunc(words, isNumber):
		return errWords
	case len(words) < 3:
		return errIncomplete
	case len(words) > 3:
		return errNotAlone
	}
	return nil
}

// dayOf returns the one day that three numbers or names of months can mean.
func dayOf(words []string) (time.Time, error) {
	var readings []string
	switch a, b, c := words[0], words[1], words[2]; {
	case isYear(a):
		readings = []string{isoDate(a, b, c)}
	case isYear(c):
		readings = []string{isoDate(c, b, a), isoDate(c, a, b)}
	default:
		return time.Time{}, errShortYear
	}
	readings = slices.DeleteFunc(slices.Compact(readings), func(date string) bool { return !record.ValidDate(date) })
	switch len(readings) {
	case 0:
		return time.Time{}, errNoSuchDay
	case 1:
		return time.Parse(time.DateOnly, readings[0])
	default:
		return time.Time{}, fmt.Errorf("%w, as %s", errAmbiguous, record.Choices(readings))
	}
}

// isoDate spells a date, which need not exist. A word that is no number gives the number 0.
func isoDate(year, month, day string) string {
	m, _ := strconv.Atoi(month)
	d, _ := strconv.Atoi(day)
	return fmt.Sprintf("%s-%02d-%02d", year, cmp.Or(m, int(monthNamed(month))), d)
}

func isNumber(word string) bool { return '0' <= word[0] && word[0] <= '9' }
func isYear(word string) bool   { return isNumber(word) && len(word) == 4 }

// monthNamed returns the month with this English name, or 0.
func monthNamed(word string) time.Month {
	for month := time.January; month <= time.December; month++ {
		if abbreviates(word, month) {
			return month
		}
	}
	return 0
}

func isWeekday(word string) bool {
	for day := time.Sunday; day <= time.Saturday; day++ {
		if abbreviates(word, day) {
			return true
		}
	}
	return false
}

// abbreviates reports whether a word in lower case is a name, or its first three letters or more.
func abbreviates(word string, name fmt.Stringer) bool {
	return len(word) >= 3 && strings.HasPrefix(strings.ToLower(name.String()), word)
}
