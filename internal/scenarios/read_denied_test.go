package scenarios_test

import (
	"context"
	"errors"
	"iter"
	"maps"
	"slices"
	"strings"
	"testing"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/store"
)

// denyingStore is a store as a user sees it who may not read some records.
type denyingStore struct {
	*store.Memory
	denies func(name string) bool
}

func (d denyingStore) Get(ctx context.Context, name string, limit int) ([]byte, error) {
	if d.denies(name) {
		return nil, errDenied
	}
	return d.Memory.Get(ctx, name, limit)
}

func (d denyingStore) List(ctx context.Context, dir string, limit int) iter.Seq2[store.Record, error] {
	return func(yield func(store.Record, error) bool) {
		for rec, err := range d.Memory.List(ctx, dir, limit) {
			if d.denies(rec.Name) {
				rec.Data, rec.Err = nil, errDenied
			}
			if !yield(rec, err) {
				return
			}
		}
	}
}

func (m member) denied(denies func(name string) bool) *flyway.Murmuration {
	m.Store = denyingStore{m.Store.(*store.Memory), denies}
	return must(flyway.Open(ctx, m.Options))
}

func TestCheckAndMendNameEachUnreadableFile(t *testing.T) {
	a, b := create(t, profile("a"), flyway.Options{}), create(t, profile("b"), flyway.Options{})
	converse(t, a, b)
	for range 3 {
		delivered(b.Tension(ctx, a.DID(), overrun, a.direct()))
	}
	waiting := testutil.Collect(t, a.Waiting(ctx))
	// The response in the inbox rests on our tension.
	ours := testutil.Collect(t, a.Outbox(ctx, flyway.Filter{}))[0].Path
	hidden := []string{waiting[0].Path(), waiting[1].Path(), ours}
	m := a.denied(func(name string) bool { return slices.Contains(hidden, name) })
	before := testutil.Snapshot(t, a.Store)

	var judged []string
	var checkErr error
	for r, err := range m.Check(ctx, flyway.Filter{}) {
		if checkErr = err; err == nil {
			judged = append(judged, r.Path)
		}
	}
	wantError(t, checkErr, errDenied)
	if !slices.Equal(judged, []string{waiting[2].Path()}) {
		t.Errorf("there are verdicts on %q", judged)
	}
	mending, err := m.Mend(ctx, nil)
	wantError(t, err, errDenied)
	texts := map[string]string{}
	for _, r := range mending.Repairs {
		texts[r.Path] = r.Text
	}
	for _, name := range hidden {
		if !strings.Contains(checkErr.Error(), "cannot read "+name) {
			t.Errorf("check does not name %s: %v", name, checkErr)
		}
		if text := texts[name]; !strings.Contains(text, "chmod") || strings.Contains(text, "damaged") {
			t.Errorf("mend says of %s: %q", name, text)
		}
	}
	if mending.Left() != len(hidden) || !maps.Equal(before, testutil.Snapshot(t, a.Store)) {
		t.Errorf("mend changed a record, or named others: %+v", mending)
	}
}

func TestAUserWhoMayNotReadTheIndexDoesWithout(t *testing.T) {
	a, b := create(t, profile("a"), flyway.Options{}), create(t, profile("b"), flyway.Options{})
	converse(t, a, b)
	cursor := testutil.Collect(t, a.Events(ctx, ""))[0].Cursor
	m := a.denied(inIndex)
	for want := 1; want <= 2; want++ {
		delivered(b.Tension(ctx, a.DID(), overrun, a.direct()))
		if got := len(testutil.Collect(t, m.Waiting(ctx))); got != want {
			t.Errorf("%d signals wait, want %d", got, want)
		}
	}
	if _, err := collect(m.Events(ctx, cursor)); !errors.Is(err, errDenied) || errors.Is(err, flyway.ErrCursor) {
		t.Errorf("events gave the error %v", err)
	}
	testutil.Collect(t, must(flyway.Open(ctx, a.Options)).Events(ctx, cursor))
}
