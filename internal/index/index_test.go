package index

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"strconv"
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/store"
)

// dying fails every write after some, as a process that is killed would.
type dying struct {
	store.Store
	left *int
	with error
}

func (d dying) Create(ctx context.Context, name string, data []byte) error {
	if *d.left--; *d.left < 0 {
		return d.with
	}
	return d.Store.Create(ctx, name, data)
}

func (d dying) Swap(ctx context.Context, name string, old, data []byte) error {
	if *d.left--; *d.left < 0 {
		return d.with
	}
	return d.Store.Swap(ctx, name, old, data)
}

func contents(x *Index) (all map[string]string, err error) {
	err = x.Use(context.Background(), false, func(tx *Tx) error {
		all = map[string]string{}
		for _, group := range []string{"ga", "gb", "gc"} {
			for member, value := range tx.members(group) {
				all[group+member] = tx.get(group, member)
				if tx.err == nil && all[group+member] != value {
					return fmt.Errorf("%s %s is listed with another value", group, member)
				}
			}
		}
		return nil
	})
	return all, err
}

func TestAKillAtAnyWriteLeavesAllOfAChangeOrNone(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s, model := store.NewMemory(), map[string]string{}
		reader := New(s, nil)
		for range rapid.IntRange(1, 12).Draw(t, "changes") {
			changes := rapid.MapOf(rapid.StringMatching(`g[abc][0-4]{1,2}`), rapid.SampledFrom([]string{"", "v", strings.Repeat("w", 300)})).Draw(t, "change")
			next := maps.Clone(model)
			maps.Copy(next, changes)
			maps.DeleteFunc(next, func(_, value string) bool { return value == "" })
			writer := New(dying{s, new(rapid.IntRange(0, 6).Draw(t, "writes")), errors.New("killed")}, nil)
			failure := writer.Use(context.Background(), true, func(tx *Tx) error {
				for key, value := range changes {
					tx.put(key[:2], key[2:], value)
				}
				return nil
			})
			if rapid.Bool().Draw(t, "read-only reader") {
				reader = New(dying{s, new(0), fs.ErrPermission}, nil)
			} else if rapid.Bool().Draw(t, "new reader") {
				reader = New(s, nil)
			}
			got, err := contents(reader)
			if err != nil || !maps.Equal(got, next) && (failure == nil || !maps.Equal(got, model)) {
				t.Fatalf("after %v, got %v (%v), want %v", failure, got, err, next)
			}
			model = got
		}
	})
}

func TestRacingProcessesLoseNoChange(t *testing.T) {
	const racers, each = 4, 50
	s := store.NewMemory()
	var wg sync.WaitGroup
	for range racers {
		wg.Go(func() {
			x := New(s, nil)
			for range each {
				err := x.Use(t.Context(), true, func(tx *Tx) error {
					n, _ := strconv.Atoi(tx.get("ga", "count"))
					tx.put("ga", "count", strconv.Itoa(n+1))
					tx.put("gb", strconv.Itoa(n), strings.Repeat("w", 200))
					return nil
				})
				if err != nil {
					t.Error(err)
				}
			}
		})
	}
	wg.Wait()
	// A save that another process finished is tried again, so there may be more.
	all, err := contents(New(s, nil))
	if count, _ := strconv.Atoi(all["gacount"]); err != nil || count < racers*each || len(all) != count+1 {
		t.Errorf("the count is %d, with %d values (%v)", count, len(all), err)
	}
}

func TestDamageOrASetbackEmptiesTheIndex(t *testing.T) {
	part := layout.IndexPart(partOf("ga"))
	for _, name := range []string{layout.IndexHead, part} {
		for how, spoil := range map[string]func(now, earlier []byte) []byte{
			"emptied":  func(_, _ []byte) []byte { return []byte{} },
			"edited":   func(now, _ []byte) []byte { return []byte(strings.Replace(string(now), "1", "2", 1)) },
			"cut":      func(now, _ []byte) []byte { return now[:len(now)-1] },
			"set back": func(_, earlier []byte) []byte { return earlier },
		} {
			s := store.NewMemory()
			write := func(member string) []byte {
				if err := New(s, nil).Use(t.Context(), true, func(tx *Tx) error {
					tx.put("ga", member, strings.Repeat("1", limits.IndexFold))
					return nil
				}); err != nil {
					t.Fatal(err)
				}
				data, _ := s.Get(t.Context(), name, limits.IndexRecord)
				return data
			}
			earlier := write("a")
			if err := store.Put(t.Context(), s, name, spoil(write("b"), earlier)); err != nil {
				t.Fatal(err)
			}
			if all, err := contents(New(s, nil)); err != nil || len(all) > 0 {
				t.Errorf("%s %s: got %d values, %v", name, how, len(all), err)
			}
			write("c")
			if all, err := contents(New(s, nil)); err != nil || len(all) != 1 {
				t.Errorf("%s %s: got %d values after writing one, %v", name, how, len(all), err)
			}
		}
	}
}
