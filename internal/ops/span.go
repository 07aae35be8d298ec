package ops

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
	"time"
)

var spanSyntax = regexp.MustCompile(`^(\d{1,9}) ?([a-z]*)$`)

// ParseSpan reads a span such as 12h, 30d, 2w, 3mo, 1y or "3 months", and takes a bare number as
// days. Months and years are those of the calendar, counted from now. The library takes zero
// to mean its default, so only empty text gives zero, and "0" gives -1ns.
func ParseSpan(text string, now time.Time) (time.Duration, error) {
	if text == "" {
		return 0, nil
	}
	parts := spanSyntax.FindStringSubmatch(strings.Join(strings.Fields(strings.ToLower(text)), " "))
	if parts == nil {
		return parseClockSpan(text)
	}
	n, _ := strconv.Atoi(parts[1]) // nine digits always fit
	// A longer span would show nothing more, and could overflow.
	const day, mostYears = 24 * time.Hour, 100
	times := func(unit time.Duration) time.Duration { return min(time.Duration(n), mostYears*366*day/unit) * unit }
	var span time.Duration
	switch parts[2] {
	case "m":
		const format = "within %q could mean months or minutes: write %dmo for months, or %[2]dmin for minutes"
		return 0, Usagef(format, text, n)
	case "min", "mins", "minute", "minutes":
		span = times(time.Minute)
	case "h", "hr", "hrs", "hour", "hours":
		span = times(time.Hour)
	case "", "d", "day", "days":
		span = times(day)
	case "w", "wk", "wks", "week", "weeks":
		span = times(7 * day)
	case "mo", "mos", "month", "months":
		span = now.UTC().AddDate(0, min(n, 12*mostYears), 0).Sub(now)
	case "y", "yr", "yrs", "year", "years":
		span = now.UTC().AddDate(min(n, mostYears), 0, 0).Sub(now)
	default:
		return parseClockSpan(text)
	}
	return cmp.Or(span, -1), nil
}

// parseClockSpan reads a span such as 1h30m or 1.5h. Minutes alone could be meant as months.
func parseClockSpan(text string) (time.Duration, error) {
	span, err := time.ParseDuration(text)
	if err != nil || span < 0 || !strings.Contains(text, "h") {
		return 0, Usagef("within must be a span such as 12h, 30d, 2w, 3mo or 1y, not %q", text)
	}
	return cmp.Or(span, -1), nil
}
