package ops

import (
	"errors"
	"strings"
	"testing"
	"time"
)

func TestParseSpan(t *testing.T) {
	const day = 24 * time.Hour
	now := time.Date(2027, 7, 1, 12, 0, 0, 0, time.UTC)
	for text, want := range map[string]time.Duration{
		"": 0, "0": -1, "45": 45 * day, "12h": 12 * time.Hour, "1 hour": time.Hour, "90min": 90 * time.Minute,
		"30d": 30 * day, "30\u00a0Days": 30 * day, "2w": 14 * day, " 2 weeks": 14 * day,
		"3mo": 92 * day, "3 months": 92 * day, "12mo": 366 * day, "1y": 366 * day, "2 years": 731 * day,
		"999999999w": 5228 * 7 * day, "999999999y": 36524 * day,
	} {
		if got, err := ParseSpan(text, now); got != want || err != nil {
			t.Errorf("%q is %v, %v; want %v", text, got, err, want)
		}
	}
	for text, cause := range map[string]string{
		"3m": "3mo for months", "3 M": "3mo for months", "3ms": "a span", "3m0s": "a span", "-1d": "a span",
		"mo": "a span", "1,5y": "a span",
	} {
		_, err := ParseSpan(text, now)
		if _, isUsage := errors.AsType[UsageError](err); !isUsage || !strings.Contains(err.Error(), cause) {
			t.Errorf("%q gives %v", text, err)
		}
	}
}
