package scenarios_test

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/store"
)

// Neither names a path: that is the library's job.
var (
	errDenied = fmt.Errorf("the test forbids it: %w", fs.ErrPermission)
	errBroken = errors.New("the test broke it")
)

func inIndex(name string) bool { return strings.HasPrefix(name, ".flyway-index/") }

// isSubstantive is false for the records that only keep track of work.
func isSubstantive(name string) bool {
	return !inIndex(name) && !strings.HasPrefix(name, "flyway/claims/") && !strings.HasPrefix(name, "flyway/receipts/")
}

// A faultRunner runs the calls of a playedHistory on one kind of store.
type faultRunner struct {
	*playedHistory
	as    func(*faultyStore) store.Store
	start *faultyStore
	// sound has the hashes of the stores that were found to give the right answers.
	sound sync.Map
}

// newFaultRunner gives the store an index that has yet to hear of the latest endings.
func newFaultRunner(p *playedHistory, as func(*faultyStore) store.Store) *faultRunner {
	tr, earlier := &faultRunner{playedHistory: p, as: as, start: p.end.copy()}, p.midway.copy()
	must(eventsWithoutCursors(tr.open(as(earlier), "")))
	for name, data := range earlier.contents(inIndex) {
		tr.start.put(name, data)
	}
	return tr
}

// open returns a handle that makes the same ids for the same seed.
func (tr *faultRunner) open(s store.Store, seed string) *flyway.Murmuration {
	opts := tr.options
	opts.Store, opts.Rand = s, rand.NewChaCha8(sha256.Sum256([]byte(seed)))
	return must(flyway.Open(ctx, opts))
}

// An attempt is what one call returned and left behind.
type attempt struct {
	*faultyStore
	result string
	err    error
}

func (tr *faultRunner) run(call string, failing storeRead, cause error) attempt {
	s := tr.start.copy()
	m := tr.open(tr.as(s), call)
	s.failAt(failing, cause)
	result, err := tr.calls[call](m)
	return attempt{s, string(must(json.Marshal(result))) + fmt.Sprint(err), err}
}

func (tr *faultRunner) answers(s store.Store) string {
	m := tr.open(s, "")
	return string(must(json.Marshal([]any{
		must(m.Agenda(ctx, nil)), must(m.Agreements(ctx, inbox.AgreementFilter{})), must(collect(m.Waiting(ctx))),
	})))
}

// wrong says what is wrong with a run in which a read failed, or returns "".
func (tr *faultRunner) wrong(got, healthy attempt) string {
	switch {
	case errors.Is(got.err, got.cause):
		if !strings.Contains(got.err.Error(), got.failing.name) {
			return fmt.Sprintf("the error does not name the path: %v", got.err)
		}
	case got.result != healthy.result:
		return fmt.Sprintf("no error wraps the cause (%v), and the result differs:\n%s", got.err, firstDifference(got.result, healthy.result))
	case !maps.Equal(got.contents(isSubstantive), healthy.contents(isSubstantive)):
		return "no error wraps the cause, and the records differ"
	}
	for write := range got.written {
		if isSubstantive(write[0]) && !healthy.written[write] {
			return fmt.Sprintf("it wrote to %s what the run with no fault does not", write[0])
		}
	}
	// Many runs leave the same behind. A store with no index has nothing to compare.
	_, indexed := tr.as(got.faultyStore).(store.Cataloger)
	left := sha256.Sum256(fmt.Append(nil, got.contents(func(string) bool { return true })))
	if _, known := tr.sound.LoadOrStore(left, true); indexed && !known {
		if with, without := tr.answers(tr.as(got.copy())), tr.answers(got.copy()); with != without {
			return "afterwards the index changes the answers:\n" + firstDifference(with, without)
		}
	}
	return ""
}

func firstDifference(got, want string) string {
	same := 0
	for same < min(len(got), len(want)) && got[same] == want[same] {
		same++
	}
	return fmt.Sprintf(" got …%.300s\nwant …%.300s", got[max(same-100, 0):], want[max(same-100, 0):])
}

// toFail picks among a call's reads. Failing all of them takes minutes, so that needs
// FLYWAY_EVERY_READ=1. Otherwise reads are alike if the same innermost calls make them
// in the same kind of folder, and the first in the table stands for the rest.
func toFail(reads []tracedRead, seen map[tracedRead]bool) (picked []storeRead) {
	depth := 7
	if testing.Short() {
		depth = 4
	}
	for _, read := range reads {
		parts := strings.Split(read.name, "/")
		like := tracedRead{storeRead{how: read.how, name: path.Join(parts[:min(2, len(parts))]...)}, read.callers}
		clear(like.callers[depth:])
		if !seen[like] || os.Getenv("FLYWAY_EVERY_READ") != "" {
			seen[like], picked = true, append(picked, read.storeRead)
		}
	}
	return picked
}

// TestEachReadFails compares each call under each fault with the same call under
// none, so it knows nothing of the rules.
func TestEachReadFails(t *testing.T) {
	p := playHistory(t)
	for _, kind := range slices.Sorted(maps.Keys(storeKinds)) {
		tr, seen := newFaultRunner(p, storeKinds[kind]), map[tracedRead]bool{}
		for _, call := range slices.Sorted(maps.Keys(p.calls)) {
			t.Run(kind+"/"+call, func(t *testing.T) {
				// After the first run, the peers have what the call sends, and say so.
				tr.run(call, storeRead{}, nil)
				healthy := tr.run(call, storeRead{}, nil)
				reads := toFail(healthy.reads, seen)
				t.Logf("failing %d of %d reads; with no fault, the error is %v", len(reads), len(healthy.reads), healthy.err)
				if len(healthy.reads) == 0 {
					t.Fatal("the call reads nothing, so it shows nothing")
				}
				t.Parallel()
				for _, read := range reads {
					causes := []error{errDenied}
					if inIndex(read.name) {
						causes = append(causes, errBroken) // the index tells the two apart
					}
					for _, cause := range causes {
						if wrong := tr.wrong(tr.run(call, read, cause), healthy); wrong != "" {
							t.Errorf("%s %s, read %d: %s", read.how, read.name, read.nth, wrong)
						}
					}
				}
			})
		}
	}
}
