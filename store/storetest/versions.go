package storetest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/murmurations-ai/flyway-go/store"
)

// optional returns the store as a T, or skips the subtest if it is none or if
// try finds it unsupported.
func optional[T any](s suite, try func(T) error) T {
	s.Helper()
	t, ok := s.store.(T)
	if !ok || errors.Is(try(t), errors.ErrUnsupported) {
		s.Skip("the store lacks this optional method")
	}
	return t
}

func (s suite) swapTo(name, old, data string) {
	s.Helper()
	if err := s.store.Swap(s.Context(), name, []byte(old), []byte(data)); err != nil {
		s.Fatalf("Swap %q: %v", name, err)
	}
}

// awaitVersion waits until a record has a version.
func (s suite) awaitVersion(v store.Versioner, name string) string {
	s.Helper()
	for range 1000 {
		version, err := v.Version(s.Context(), name)
		if err != nil {
			s.Fatalf("Version %q: %v", name, err)
		} else if version != "" {
			return version
		}
		time.Sleep(10 * time.Millisecond)
	}
	s.Fatalf("%q has no version after ten seconds", name)
	return ""
}

func (s suite) cancelledContext() context.Context {
	ctx, cancel := context.WithCancel(s.Context())
	cancel()
	return ctx
}

func (s suite) version() {
	v := optional(s, func(v store.Versioner) error {
		_, err := v.Version(s.Context(), "d/a")
		return err
	})
	s.create("d/a", []byte("00"))
	for name, want := range map[string]error{
		"d/b": store.ErrNotFound, "e/a": store.ErrNotFound,
		"../a": store.ErrInvalidName, "flyway/keys/source.key": store.ErrInvalidName,
	} {
		_, err := v.Version(s.Context(), name)
		s.expect("Version "+name, err, want)
	}
	_, err := v.Version(s.cancelledContext(), "d/a")
	s.expect("Version after cancelling", err, context.Canceled)

	first := s.awaitVersion(v, "d/a")
	s.fill("d/other")
	if again := s.awaitVersion(v, "d/a"); again != first {
		s.Errorf("an unchanged record went from version %q to %q", first, again)
	}
	// Quick changes of one size are the hardest to tell apart.
	seen := []string{first}
	for n := range 20 {
		s.swapTo("d/a", fmt.Sprintf("%02d", n), fmt.Sprintf("%02d", n+1))
		version, err := v.Version(s.Context(), "d/a")
		s.expect("Version", err, nil)
		if n == 19 {
			version = s.awaitVersion(v, "d/a")
		}
		if version != "" && slices.Contains(seen, version) {
			s.Fatalf("different content has the same version %q", version)
		}
		seen = append(seen, version)
	}
}

func (s suite) cataloger() store.Cataloger {
	return optional(s, func(c store.Cataloger) error { return firstError(s.Context(), c, "d") })
}

func firstError(ctx context.Context, c store.Cataloger, dir string) error {
	for _, err := range c.Catalog(ctx, dir) {
		return err
	}
	return nil
}

// catalogs checks that a folder's catalog has just these names, and that the
// loop's body may use the store.
func (s suite) catalogs(c store.Cataloger, dir string, want ...string) []store.Entry {
	s.Helper()
	var entries []store.Entry
	for e, err := range c.Catalog(s.Context(), dir) {
		if err != nil {
			s.Fatalf("Catalog %q: %v", dir, err)
		}
		entries = append(entries, e)
		if len(entries) == 1 {
			s.holds(e.Name, []byte(e.Name))
		}
	}
	if got := namesOf(entries); !slices.Equal(got, want) {
		s.Errorf("Catalog %q:\n got %q\nwant %q", dir, got, want)
	}
	return entries
}

func namesOf(entries []store.Entry) []string {
	var names []string
	for _, e := range entries {
		names = append(names, e.Name)
	}
	return names
}

// checkEntry checks an entry of a record that has not changed since.
func (s suite) checkEntry(e store.Entry) {
	s.Helper()
	if v, ok := s.store.(store.Versioner); ok && e.Version != "" {
		version, err := v.Version(s.Context(), e.Name)
		if !errors.Is(err, errors.ErrUnsupported) && version != e.Version {
			s.Errorf("%q has version %q in its entry, but %q, %v alone", e.Name, e.Version, version, err)
		}
	}
	if !e.Written.IsZero() && time.Since(e.Written).Abs() > time.Hour {
		s.Errorf("%q is said to be written at %v", e.Name, e.Written)
	}
}

func (s suite) catalog() {
	c := s.cataloger()
	want := []string{"d/.github/x", "d/Z", "d/a-b/x", "d/a.yaml", "d/a/b/c", "d/a0", "d/ß"}
	for _, name := range slices.Backward(want) {
		s.fill(name)
	}
	s.fill("d-e/x", "d0/x")
	for _, e := range s.catalogs(c, "d", want...) {
		s.checkEntry(e)
	}
	s.catalogs(c, "d/a", "d/a/b/c")
	s.catalogs(c, "d/_")
	s.catalogs(c, "d/a0")
	s.expect("Catalog, left early", firstError(s.Context(), c, "d"), nil)
	s.expect("Catalog of the keys", firstError(s.Context(), c, "flyway/keys"), store.ErrInvalidName)
	s.expect("Catalog after cancelling", firstError(s.cancelledContext(), c, "d"), context.Canceled)
}

func (s suite) catalogMany() {
	c := s.cataloger()
	s.catalogs(c, "d", s.fillMany()...)
}
