package storetest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/murmurations-ai/flyway-go/store"
)

func passOver(store.Entry) error { return nil }

func (s suite) feed() store.Feed {
	return optional(s, func(f store.Feed) error {
		_, err := f.Changes(s.Context(), "d", "", passOver)
		return err
	})
}

// changes returns what was written under d after a position.
func (s suite) changes(f store.Feed, after string) (entries []store.Entry, next string) {
	s.Helper()
	next, err := f.Changes(s.Context(), "d", after, func(e store.Entry) error {
		entries = append(entries, e)
		return nil
	})
	s.expect("Changes", err, nil)
	return entries, next
}

// changed checks that the changes under d end with these names. Repeats of
// earlier ones may come first.
func (s suite) changed(f store.Feed, after string, want ...string) (next string) {
	s.Helper()
	entries, next := s.changes(f, after)
	if got := namesOf(entries); !slices.Equal(got[max(0, len(got)-len(want)):], want) {
		s.Errorf("Changes:\n got %q\nwant %q", got, want)
	}
	for _, e := range entries {
		s.checkEntry(e)
		if e.Name[:2] != "d/" {
			s.Errorf("Changes under d gave %q", e.Name)
		}
	}
	return next
}

func (s suite) changesSince() {
	f := s.feed()
	empty := s.changed(f, "")
	s.fill("d/z", "d0/x", "d/a/b", "d-e/x", "d/m")
	s.changed(f, "", "d/z", "d/a/b", "d/m")
	first := s.changed(f, empty, "d/z", "d/a/b", "d/m")

	s.fill("d/b")
	s.swapTo("d/z", "d/z", "new")
	second := s.changed(f, first, "d/b", "d/z")
	s.changed(f, first, "d/b", "d/z") // a position can be used again

	// Writes outside the folder must not move the position. Otherwise a reader that
	// saves its position in the same store would never be done.
	s.fill("e/position")
	s.expect("Create", s.store.Create(s.Context(), "d/b", nil), store.ErrExists)
	if entries, next := s.changes(f, second); len(entries) > 0 || next != second {
		s.Errorf("with nothing new, Changes gave %q and moved from %q to %q", namesOf(entries), second, next)
	}
}

func (s suite) changesMany() {
	f := s.feed()
	start := s.changed(f, "")
	want := s.fillMany()
	for _, after := range []string{"", start} {
		entries, _ := s.changes(f, after)
		if got := slices.Compact(slices.Sorted(slices.Values(namesOf(entries)))); !slices.Equal(got, want) {
			s.Errorf("Changes after %q gave %d names, want %d", after, len(got), len(want))
		}
	}
}

func (s suite) changesInterrupted() {
	f := s.feed()
	s.fill("d/a", "d/b")
	stop, visits := errors.New("stop"), 0
	_, err := f.Changes(s.Context(), "d", "", func(store.Entry) error {
		visits++
		return stop
	})
	s.expect("Changes with a failing visit", err, stop)
	if visits != 1 {
		s.Errorf("Changes made %d visits, though the first failed", visits)
	}
	_, err = f.Changes(s.cancelledContext(), "d", "", passOver)
	s.expect("Changes after cancelling", err, context.Canceled)
	_, err = f.Changes(s.Context(), "flyway/keys", "", passOver)
	s.expect("Changes of the keys", err, store.ErrInvalidName)
}

func (s suite) changesReentrant() {
	f := s.feed()
	s.fill("d/a")
	var once sync.Once
	seen := false
	note := func(e store.Entry) error {
		once.Do(func() { s.fill("d/during") })
		seen = seen || e.Name == "d/during"
		return nil
	}
	next, err := f.Changes(s.Context(), "d", "", note)
	s.expect("Changes", err, nil)
	_, err = f.Changes(s.Context(), "d", next, note)
	s.expect("Changes", err, nil)
	if !seen {
		s.Error("a record that was created during a visit was missed")
	}
}

// changesRace follows racing writers, and must end up with each record's last content.
func (s suite) changesRace() {
	const each = 10
	f := s.feed()
	done := make(chan struct{})
	go func() {
		defer close(done)
		s.race(func(n int) error {
			for i := range each {
				name := fmt.Sprint("d/", n, "-", i)
				s.expect("Create", s.store.Create(s.Context(), name, nil), nil)
				s.expect("Swap", s.store.Swap(s.Context(), name, nil, []byte(name)), nil)
			}
			return nil
		})
	}()
	complete, position := map[string]bool{}, ""
	for writing := true; writing; {
		select {
		case <-done:
			writing = false
		default:
		}
		var entries []store.Entry
		entries, position = s.changes(f, position)
		for _, e := range entries {
			data, err := s.store.Get(s.Context(), e.Name, noLimit)
			s.expect("Get", err, nil)
			if string(data) == e.Name {
				complete[e.Name] = true
			}
		}
	}
	if len(complete) != racers*each {
		s.Errorf("the feed led to the last content of %d records, want %d", len(complete), racers*each)
	}
}

func (s suite) positions(open func(*testing.T) store.Store) {
	f := s.feed()
	s.fill("d/a", "d/b")
	own := s.changed(f, "", "d/a", "d/b")
	refuses := func(f store.Feed, position string) {
		_, err := f.Changes(s.Context(), "d", position, passOver)
		s.expect(fmt.Sprintf("Changes after %q", position), err, store.ErrPosition)
	}
	for _, position := range []string{"nonsense", "\x00\xff'", own + " x"} {
		refuses(f, position)
	}
	s.Run("AnotherStore", func(t *testing.T) {
		other := suite{t, open(t)}
		other.fill("d/a", "d/b", "d/c")
		refuses(other.feed(), own)
	})
}
