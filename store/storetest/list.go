package storetest

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/murmurations-ai/flyway-go/internal/limits"
)

func (s suite) listOrder() {
	// "-" and "." sort before "/", and "0" after it, so a folder's place is not its name's.
	want := []string{
		"d/.github/x", "d/10", "d/9", "d/Z", "d/_", "d/a b", "d/a-b/x", "d/a.yaml", "d/a/b-c", "d/a/b/c", "d/a/b0",
		"d/a0", "d/b", "d/~", "d/ß", "d/\uFF5E", "d/\U0001F426",
	}
	for _, name := range slices.Backward(want) {
		s.fill(name)
	}
	s.lists("d", want...)
}

func (s suite) listFolders() {
	s.lists("missing")
	folders := []string{"a", "a-b", "a.b", "a0", "ab", "a_", "a%", "a%3A1", "a'", "[a]", ".github"}
	for _, dir := range folders {
		s.fill("d/" + dir + "/x")
	}
	for _, dir := range folders {
		s.lists("d/"+dir, "d/"+dir+"/x")
	}
	for _, dir := range []string{"d/%", "d/_", "d/a/x", "d/a/x/y", "d/a/missing"} {
		s.lists(dir)
	}
}

// listMany has more records than a store is likely to fetch at once.
func (s suite) listMany() {
	s.lists("d", s.fillMany()...)
}

// fillMany fills the folder d, and returns the names in order.
func (s suite) fillMany() []string {
	names := make([]string, limits.ListingRows+8)
	for i := range names {
		names[i] = fmt.Sprintf("d/%04d", i)
	}
	s.race(func(n int) error {
		for i := n; i < len(names); i += racers {
			s.expect("Create", s.store.Create(s.Context(), names[i], []byte(names[i])), nil)
		}
		return nil
	})
	return names
}

// listLarge has more bytes than a store is likely to fetch at once.
func (s suite) listLarge() {
	sizes := []int{limits.ListingPage / 2, limits.ListingPage / 2, 1, limits.Peers, 0, 1}
	content := func(i int) []byte { return bytes.Repeat([]byte{byte(i)}, sizes[i]) }
	for i := range sizes {
		s.create(fmt.Sprint("d/", i), content(i))
	}
	got := s.list("d", limits.Peers)
	if len(got) != len(sizes) {
		s.Fatalf("List gave %d records, want %d", len(got), len(sizes))
	}
	for i, rec := range got {
		if rec.Err != nil || !bytes.Equal(rec.Data, content(i)) {
			s.Errorf("%q has %d bytes, %v; want the %d that were written", rec.Name, len(rec.Data), rec.Err, sizes[i])
		}
	}
}

func (s suite) listBreak() {
	s.fill("d/a/a/a", "d/a/b", "d/c")
	records := s.store.List(s.Context(), "d", noLimit)
	// Each use starts afresh, and repeating it exhausts a pool that leaks.
	for range 100 {
		first := ""
		for rec, err := range records {
			s.expect("List", err, nil)
			first = rec.Name
			break
		}
		if first != "d/a/a/a" {
			s.Fatalf("List began with %q", first)
		}
	}
	s.fill("d/d")
}

func (s suite) listCancelled() {
	s.fill("d/a", "d/b/a", "d/c")
	ctx, cancel := context.WithCancel(s.Context())
	defer cancel()
	var errs []error
	for _, err := range s.store.List(ctx, "d", noLimit) {
		errs = append(errs, err)
		cancel()
	}
	if len(errs) != 2 {
		s.Fatalf("List yielded %v, want one record and then one error", errs)
	}
	s.expect("List before cancelling", errs[0], nil)
	s.expect("List after cancelling", errs[1], context.Canceled)
}

func (s suite) listReentrant() {
	s.fill("d/a", "d/b")
	ctx, cancel := context.WithTimeout(s.Context(), time.Minute)
	defer cancel()
	for rec, err := range s.store.List(ctx, "d", noLimit) {
		s.expect("List", err, nil)
		if _, err := s.store.Get(ctx, rec.Name, noLimit); err != nil {
			s.Fatalf("Get within List: %v", err)
		}
		s.expect("Swap within List", s.store.Swap(ctx, rec.Name, rec.Data, rec.Data), nil)
		s.fill("e/" + rec.Name)
		s.lists("d", "d/a", "d/b")
	}
	s.lists("e", "e/d/a", "e/d/b")
}
