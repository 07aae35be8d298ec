package cli

import (
	"bufio"
	"bytes"
	"compress/flate"
	"errors"
	"io"
	"strings"
)

// A stream prints a list of any length in little memory, along with its totals.
type stream[Item, Totals any] struct {
	out         *bufio.Writer
	names       *names
	printItem   func(*printer, Item)
	printTotals func(*printer, Totals)

	// In text the totals come first, so the items wait in packed, compressed.
	packed bytes.Buffer
	lines  *flate.Writer // nil for JSON

	// In JSON the list comes first, under key.
	key     string
	started bool
}

// newStream starts a report whose JSON has its list under key.
func newStream[Item, Totals any](
	a *app, key string, printItem func(*printer, Item), printTotals func(*printer, Totals),
) *stream[Item, Totals] {
	s := &stream[Item, Totals]{
		out:         bufio.NewWriterSize(a.stdout, 64<<10),
		names:       a.names,
		printItem:   printItem,
		printTotals: printTotals,
		key:         key,
	}
	if !a.asJSON {
		s.lines, _ = flate.NewWriter(&s.packed, flate.BestSpeed) // only a bad level fails
	}
	return s
}

// opening is the start of the JSON. It is written with the first item, so that an
// early failure prints no JSON.
func (s *stream[Item, Totals]) opening() string { return "{\n  \"" + s.key + "\": [" }

func (s *stream[Item, Totals]) add(item Item) error {
	if s.lines != nil {
		s.printItem(&printer{w: s.lines, names: s.names}, item)
		return nil
	}
	text, err := marshal(item, "    ")
	if err != nil {
		return err
	}
	before := ","
	if !s.started {
		before = s.opening()
		s.started = true
	}
	_, err = s.out.WriteString(before + "\n    " + text)
	return err
}

// finish adds the totals, whose JSON must be an object with at least one key.
func (s *stream[Item, Totals]) finish(totals Totals) error {
	if s.lines != nil {
		s.printTotals(&printer{w: s.out}, totals)
		closeErr := s.lines.Close()
		_, copyErr := io.Copy(s.out, flate.NewReader(&s.packed))
		return errors.Join(closeErr, copyErr, s.out.Flush())
	}
	text, err := marshal(totals, "")
	if err != nil {
		return err
	}
	before := "\n  "
	if !s.started {
		before = s.opening()
	}
	_, _ = s.out.WriteString(before + "]," + strings.TrimPrefix(text, "{") + "\n") // Flush reports any failure
	return s.out.Flush()
}
