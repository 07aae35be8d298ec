package storetest

import (
	"bytes"
	"context"
	"fmt"
	"strings"

	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/store"
)

const record = "flyway/record.yaml"

func (s suite) createOnce() {
	for _, name := range []string{record, "no/such/folder"} {
		_, err := s.store.Get(s.Context(), name, noLimit)
		s.expect("Get "+name, err, store.ErrNotFound)
	}
	s.create(record, []byte("first"))
	for _, data := range []string{"first", "second"} {
		s.expect("Create again", s.store.Create(s.Context(), record, []byte(data)), store.ErrExists)
	}
	s.holds(record, []byte("first"))
	s.fill("top", ".well-known/did.json")
	s.holds("top", []byte("top"))
	s.lists(".well-known", ".well-known/did.json")
}

func (s suite) swap() {
	swap := func(old, data string, want error) {
		s.Helper()
		s.expect("Swap from "+old, s.store.Swap(s.Context(), record, []byte(old), []byte(data)), want)
	}
	swap("", "x", store.ErrNotFound)
	s.fill("flyway/neighbour")
	swap("one", "x", store.ErrNotFound)
	s.create(record, []byte("one"))
	for _, stale := range []string{"", "on", "onE", "one\x00", "one "} {
		swap(stale, "x", store.ErrChanged)
	}
	s.holds(record, []byte("one"))
	swap("one", "one", nil)
	swap("one", "much longer", nil)
	swap("one", "x", store.ErrChanged)
	swap("much longer", record, nil)
	s.lists("flyway", "flyway/neighbour", record)
}

func (s suite) exactBytes() {
	every := make([]byte, 256)
	for i := range every {
		every[i] = byte(i)
	}
	samples := [][]byte{
		every, {0}, []byte("\xff\xc0\x80"), []byte("\uFEFFa\r\nb \n\n"), []byte(`\x41'\\000`), []byte("e\u0301"),
	}
	for i, data := range samples {
		dir := fmt.Sprint("bytes/", i)
		name, next := dir+"/r", samples[(i+1)%len(samples)]
		s.create(name, data)
		s.holds(name, data)
		s.expect("Swap", s.store.Swap(s.Context(), name, data, next), nil)
		if got := s.list(dir, noLimit); len(got) != 1 || !bytes.Equal(got[0].Data, next) {
			s.Errorf("List = %q, want one record of %q", got, next)
		}
	}
}

func (s suite) emptyRecords() {
	s.create(record, nil)
	s.holds(record, nil)
	got := s.list("flyway", 0)
	if len(got) != 1 || got[0].Err != nil || got[0].Data == nil || len(got[0].Data) != 0 {
		s.Errorf("List = %#v, want one record with empty data that is not nil", got)
	}
	s.expect("Create over an empty record", s.store.Create(s.Context(), record, []byte("x")), store.ErrExists)
	for _, empty := range [][]byte{nil, {}} {
		s.expect("Swap from empty", s.store.Swap(s.Context(), record, empty, []byte("x")), nil)
		s.expect("Swap to empty", s.store.Swap(s.Context(), record, []byte("x"), empty), nil)
		s.holds(record, nil)
	}
}

func (s suite) limits() {
	s.create("d/a", make([]byte, 10))
	s.create("d/b", make([]byte, 11))
	s.create("d/c", make([]byte, 9))
	if data, err := s.store.Get(s.Context(), "d/a", 10); err != nil || len(data) != 10 {
		s.Errorf("Get at the limit = %d bytes, %v", len(data), err)
	}
	for _, limit := range []int{10, 0} {
		data, err := s.store.Get(s.Context(), "d/b", limit)
		s.expect("Get past the limit", err, store.ErrTooLarge)
		if len(data) != 0 {
			s.Errorf("Get past the limit gave %d bytes", len(data))
		}
	}
	got := s.list("d", 10)
	if len(got) != 3 {
		s.Fatalf("List = %q, want three records", got)
	}
	for i, want := range []struct {
		name string
		size int
		err  error
	}{{"d/a", 10, nil}, {"d/b", 0, store.ErrTooLarge}, {"d/c", 9, nil}} {
		s.expect("List: "+want.name, got[i].Err, want.err)
		if got[i].Name != want.name || len(got[i].Data) != want.size {
			s.Errorf("List gave %q of %d bytes, want %q of %d", got[i].Name, len(got[i].Data), want.name, want.size)
		}
	}
}

// longName returns a name of n bytes under the folder "d", with the longest parts allowed.
func longName(n int) string {
	return ("d" + strings.Repeat("/"+strings.Repeat("x", limits.PathPart), n/limits.PathPart+1))[:n]
}

func (s suite) longestName() {
	name := longName(limits.Path)
	s.fill(name)
	s.expect("Swap", s.store.Swap(s.Context(), name, []byte(name), []byte(name)), nil)
	s.lists("d", name)
}

// refuses checks that Get, Create and Swap each fail with want.
func (s suite) refuses(ctx context.Context, name string, want error) {
	s.Helper()
	_, err := s.store.Get(ctx, name, noLimit)
	s.expect(fmt.Sprintf("Get %q", name), err, want)
	s.expect(fmt.Sprintf("Create %q", name), s.store.Create(ctx, name, []byte("x")), want)
	s.expect(fmt.Sprintf("Swap %q", name), s.store.Swap(ctx, name, []byte(record), []byte("x")), want)
}

// refusesList checks that List yields want and nothing else.
func (s suite) refusesList(ctx context.Context, dir string, want error) {
	s.Helper()
	n := 0
	for _, err := range s.store.List(ctx, dir, noLimit) {
		s.expect(fmt.Sprintf("List %q", dir), err, want)
		n++
	}
	if n != 1 {
		s.Errorf("List %.200q yielded %d times, want one error", dir, n)
	}
}

func (s suite) invalidNames() {
	s.fill(record)
	for _, name := range []string{
		"", ".", "..", "../x", "/flyway/x", "flyway/", "flyway//x", "flyway/./x", "flyway/a/../record.yaml",
		`flyway\x`, "flyway/a:b", "flyway/a\x00b", "flyway/a\nb", "flyway/\xff",
		"flyway/" + strings.Repeat("x", limits.PathPart+1), longName(limits.Path + 1),
		"flyway/keys", "flyway/keys/source.key", "Flyway/KEYS/a/b", "flyway/keys./source.key", "flyway/\u212Aeys/a",
	} {
		s.refuses(s.Context(), name, store.ErrInvalidName)
		s.refusesList(s.Context(), name, store.ErrInvalidName)
	}
	s.refuses(s.Context(), "flyway/.hidden", store.ErrInvalidName)
	s.fill("flyway/inbox/keys/a", "flyway/keys.yaml")
	s.lists("flyway", "flyway/inbox/keys/a", "flyway/keys.yaml", record)
}

func (s suite) cancelled() {
	s.fill(record)
	ctx, cancel := context.WithCancel(s.Context())
	cancel()
	s.refuses(ctx, record, context.Canceled)
	s.refuses(ctx, "flyway/new", context.Canceled)
	s.refusesList(ctx, "flyway", context.Canceled)
	s.refusesList(ctx, "missing", context.Canceled)
	s.lists("flyway", record)
}

func (s suite) noAliasing() {
	data := []byte("first")
	s.create("d/a", data)
	clear(data)
	s.holds("d/a", []byte("first"))

	data = []byte("d/a")
	s.expect("Swap", s.store.Swap(s.Context(), "d/a", []byte("first"), data), nil)
	clear(data)
	s.fill("d/b")

	got, err := s.store.Get(s.Context(), "d/a", noLimit)
	s.expect("Get", err, nil)
	clear(got[:cap(got)])
	for _, rec := range s.list("d", noLimit) {
		if string(rec.Data) != rec.Name {
			s.Errorf("%q holds %q after a caller changed its own slice", rec.Name, rec.Data)
		}
		clear(rec.Data[:cap(rec.Data)])
	}
	s.lists("d", "d/a", "d/b")
}
