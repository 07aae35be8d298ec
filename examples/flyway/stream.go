package main

import (
	"bufio"
	"bytes"
	"compress/flate"
	"errors"
	"io"
	"strings"
	"time"
)

// A stream prints a list of any length in little memory, and then its totals.
type stream struct {
	out *bufio.Writer
	key string
	// In text the totals come first, so the items wait here, compressed.
	packed bytes.Buffer
	lines  *flate.Writer // nil for JSON
	items  int
}

// stream starts a report whose JSON has its list under key.
func (a *app) stream(key string) *stream {
	s := &stream{out: bufio.NewWriterSize(a.stdout, 64<<10), key: key}
	if !a.asJSON {
		s.lines, _ = flate.NewWriter(&s.packed, flate.BestSpeed)
	}
	return s
}

// streamProgress keeps out of the way of JSON that is scrolling by.
func (a *app) streamProgress() *progress {
	if a.asJSON && isTerminal(a.stdout) {
		return &progress{}
	}
	return a.progress(300 * time.Millisecond)
}

// opening waits for the first item, so that an early failure prints no JSON.
func (s *stream) opening() string { return "{\n  \"" + s.key + "\": [" }

func (s *stream) add(item report) error {
	if s.lines != nil {
		item.print(&printer{w: s.lines})
		return nil
	}
	text, err := marshal(item, "    ")
	if err != nil {
		return err
	}
	before := ","
	if s.items++; s.items == 1 {
		before = s.opening()
	}
	_, err = s.out.WriteString(before + "\n    " + text)
	return err
}

// finish adds the totals, whose JSON is an object with at least one key.
func (s *stream) finish(totals report) error {
	if s.lines != nil {
		totals.print(&printer{w: s.out})
		closed := s.lines.Close()
		_, err := io.Copy(s.out, flate.NewReader(&s.packed))
		return errors.Join(closed, err, s.out.Flush())
	}
	text, err := marshal(totals, "")
	if err != nil {
		return err
	}
	before := "\n  "
	if s.items == 0 {
		before = s.opening()
	}
	_, _ = s.out.WriteString(before + "]," + strings.TrimPrefix(text, "{") + "\n")
	return s.out.Flush()
}
