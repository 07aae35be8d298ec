package storetest

import (
	"bytes"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/murmurations-ai/flyway-go/store"
)

const (
	racers = 8
	rounds = 5
)

// race starts the racers together and returns each one's outcome.
func (s suite) race(run func(n int) error) []error {
	errs := make([]error, racers)
	start := make(chan struct{})
	var wg sync.WaitGroup
	for n := range errs {
		wg.Go(func() {
			<-start
			errs[n] = run(n)
		})
	}
	close(start)
	wg.Wait()
	return errs
}

// oneWins checks that one write lands and that all others fail with lost.
func (s suite) oneWins(name string, lost error, write func(data []byte) error) {
	s.Helper()
	winners := 0
	for n, err := range s.race(func(n int) error { return write([]byte{byte(n)}) }) {
		if err == nil {
			winners++
			s.holds(name, []byte{byte(n)})
		} else {
			s.expect("a racing write", err, lost)
		}
	}
	if winners != 1 {
		s.Errorf("%d racing writes succeeded, want one", winners)
	}
}

func (s suite) createRace() {
	for round := range rounds {
		name := fmt.Sprintf("d/%d/new/folder/r", round)
		s.oneWins(name, store.ErrExists, func(data []byte) error { return s.store.Create(s.Context(), name, data) })
	}
}

func (s suite) swapRace() {
	for round := range rounds {
		name := fmt.Sprint("d/", round)
		s.fill(name)
		s.oneWins(name, store.ErrChanged, func(data []byte) error {
			return s.store.Swap(s.Context(), name, []byte(name), data)
		})
	}
}

func (s suite) noLostUpdate() {
	s.create(record, nil)
	errs := s.race(func(int) error {
		for added := 0; added < rounds; {
			old, err := s.store.Get(s.Context(), record, noLimit)
			if err != nil {
				return err
			}
			if err := s.store.Swap(s.Context(), record, old, append(bytes.Clone(old), 'x')); err == nil {
				added++
			} else if !errors.Is(err, store.ErrChanged) {
				return err
			}
		}
		return nil
	})
	s.expect("appending", errors.Join(errs...), nil)
	s.holds(record, bytes.Repeat([]byte("x"), racers*rounds))
}

func (s suite) noTornRead() {
	// A version's first byte determines its length and content, so a torn read shows.
	version := func(n byte) []byte { return bytes.Repeat([]byte{n}, 64<<10+int(n)) }
	check := func(data []byte, err error) error {
		if err == nil && (len(data) == 0 || !bytes.Equal(data, version(data[0]))) {
			return fmt.Errorf("read %d bytes that nobody wrote", len(data))
		}
		return err
	}
	write := func() error {
		err := s.store.Create(s.Context(), record, version(0))
		for n := byte(0); err == nil && n < 2*rounds; n++ {
			err = s.store.Swap(s.Context(), record, version(n), version(n+1))
		}
		return err
	}
	read := func() error {
		err := check(s.store.Get(s.Context(), record, noLimit))
		if errors.Is(err, store.ErrNotFound) {
			return nil
		}
		seen := 0
		for rec, listErr := range s.store.List(s.Context(), "flyway", noLimit) {
			err = errors.Join(err, listErr, check(rec.Data, rec.Err))
			seen++
		}
		if err == nil && seen != 1 {
			return fmt.Errorf("listed %d records, want one", seen)
		}
		return err
	}
	var done atomic.Bool
	errs := s.race(func(n int) (err error) {
		if n == 0 {
			defer done.Store(true)
			return write()
		}
		// More readers would only starve the writer.
		for n <= 2 && err == nil && !done.Load() {
			err = read()
		}
		return err
	})
	s.expect("reading while writing", errors.Join(errs...), nil)
}
