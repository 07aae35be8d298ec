package scenarios_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/sign"
	"github.com/murmurations-ai/flyway-go/store"
	"github.com/murmurations-ai/flyway-go/transport"
)

// A steppedStore calls before ahead of each operation. An error takes the operation's place.
type steppedStore struct {
	store.Store
	before func(write bool, name string) error
}

func (s steppedStore) Get(ctx context.Context, name string, limit int) ([]byte, error) {
	if err := s.before(false, name); err != nil {
		return nil, err
	}
	return s.Store.Get(ctx, name, limit)
}

func (s steppedStore) Create(ctx context.Context, name string, data []byte) error {
	if err := s.before(true, name); err != nil {
		return err
	}
	return s.Store.Create(ctx, name, data)
}

func (s steppedStore) Swap(ctx context.Context, name string, old, data []byte) error {
	if err := s.before(true, name); err != nil {
		return err
	}
	return s.Store.Swap(ctx, name, old, data)
}

func (s steppedStore) List(ctx context.Context, dir string, limit int) iter.Seq2[store.Record, error] {
	if err := s.before(false, dir); err != nil {
		return func(yield func(store.Record, error) bool) { yield(store.Record{}, err) }
	}
	return s.Store.List(ctx, dir, limit)
}

// A sink takes every signal, and delivers none.
type sink struct{}

func (sink) Name() string { return "sink" }

func (sink) Deliver(context.Context, transport.Parcel) (transport.Receipt, error) {
	return transport.Receipt{State: transport.Recorded}, nil
}

// A racedSend is one kind of send by a, on a store that prepare has set up.
type racedSend func(a *flyway.Murmuration, opts *flyway.SendOptions) error

func racedSends() map[string]func(a, b, c party) (signals int, _ racedSend) {
	only := func(_ *flyway.Sent, err error) error { return err }
	return map[string]func(a, b, c party) (int, racedSend){
		"tension": func(_, b, _ party) (int, racedSend) {
			return 1, func(a *flyway.Murmuration, o *flyway.SendOptions) error {
				return only(a.Tension(ctx, b.DID(), overrun, o))
			}
		},
		"proposal": func(a, b, _ party) (int, racedSend) {
			terms := charter("x", "Raced.", a, b)
			return 1, func(a *flyway.Murmuration, o *flyway.SendOptions) error {
				return only(a.Propose(ctx, b.DID(), terms, o))
			}
		},
		"round": func(a, b, c party) (int, racedSend) {
			terms := charter("x", "Raced.", a, b, c)
			return 2, func(a *flyway.Murmuration, o *flyway.SendOptions) error {
				return only(a.ProposeToAll(ctx, to(b, c), terms, o))
			}
		},
		"accept": func(a, b, _ party) (int, racedSend) {
			delivered(b.Propose(ctx, a.DID(), charter("x", "Raced.", a, b), nil))
			subject := a.next(a.t)
			return 1, func(a *flyway.Murmuration, o *flyway.SendOptions) error {
				return only(a.Respond(ctx, subject, flyway.Response{Decision: flyway.Accept}, o))
			}
		},
		"withdrawal": func(a, b, _ party) (int, racedSend) {
			id := delivered(a.Tension(ctx, b.DID(), overrun, nil)).ID()
			return 1, func(a *flyway.Murmuration, o *flyway.SendOptions) error { return only(a.Withdraw(ctx, id, "", nil, o)) }
		},
		"exit": func(a, b, c party) (int, racedSend) {
			a.agrees(charter("x", "Raced.", a, b, c), b, c)
			return 2, func(a *flyway.Murmuration, o *flyway.SendOptions) error {
				return only(a.Leave(ctx, nil, flyway.Exit{TargetType: "agreement", Target: "x"}, o))
			}
		},
		"conclusion": func(a, b, c party) (int, racedSend) {
			delivered(a.ProposeToAll(ctx, to(b, c), charter("x", "Raced.", a, b, c), nil))
			b.answers(flyway.Accept)
			c.answers(flyway.Accept)
			return 2, func(a *flyway.Murmuration, o *flyway.SendOptions) error {
				_, err := a.Conclude(ctx, "x", to(b, c), o)
				return err
			}
		},
	}
}

// A race is one send, on its own copy of a party's records, during which the key rotates.
type race struct {
	*testing.T
	a       party
	records store.Store
	later   atomic.Bool // puts the clock past the lease of any claim
	send    racedSend
	opts    *flyway.SendOptions
}

var nextKey = testutil.Signer("next")

func (r *race) open(s store.Store, keys ...sign.Signer) *flyway.Murmuration {
	now := func() time.Time {
		if r.later.Load() {
			return r.a.Now().Add(time.Hour)
		}
		return r.a.Now()
	}
	return must(flyway.Open(ctx, flyway.Options{Store: s, Now: now, Transport: sink{}, SignerFor: func(_ context.Context, key sign.Key) (sign.Signer, error) {
		for _, signer := range keys {
			if signer.Public().Equal(key.Public) {
				return signer, nil
			}
		}
		return nil, nil
	}}))
}

// run rotates just before the send's operation number at, and lets so many more writes
// through. It reports whether the send got that far, and whether it was cut off. The
// quick run counts only writes as operations, so it tries fewer moments.
func (r *race) run(at, writes int, keys ...sign.Signer) (rotated, cut bool, err error) {
	r.records = store.NewMemory()
	r.later.Store(false)
	must(store.Copy(ctx, r.records, r.a.Store))
	started := false
	countsReads := testutil.Size(false, true)
	sender := r.open(steppedStore{r.records, func(write bool, _ string) error {
		if started && (write || countsReads) {
			if at == 0 {
				rotated = true
				must(r.open(r.records, r.a.Signer).Rotate(ctx, &flyway.RotateOptions{Next: nextKey}))
			}
			at--
		}
		if rotated && write {
			writes--
		}
		if cut = writes < 0; cut {
			return errCut
		}
		return nil
	}}, keys...)
	started = true
	err = r.send(sender, r.opts)
	return rotated, cut, err
}

// repeat makes the send again with the new key, once no claim is leased any more.
func (r *race) repeat() {
	r.later.Store(true)
	if err := r.send(r.open(r.records, nextKey), r.opts); err != nil && !errors.Is(err, inbox.ErrAnswered) && !errors.Is(err, inbox.ErrAgreementExists) {
		r.Fatalf("repeating it: %v", err)
	}
}

// outcome counts the signals that were added to the outbox, and the flagged files.
func (r *race) outcome() (added, flagged int) {
	count := func(s store.Store) int { return len(testutil.Collect(r, s.List(ctx, string(layout.Outbox), 1<<20))) }
	// Mend names all that the agenda flags.
	return count(r.records) - count(r.a.Store), len(must(r.open(r.records).Mend(ctx, &flyway.MendOptions{DryRun: true})).Repairs)
}

func (r *race) want(signals int, when string) {
	r.Helper()
	if added, flagged := r.outcome(); added != signals || flagged > 0 {
		r.Fatalf("%s: %d signals were added, and %d files are flagged", when, added, flagged)
	}
}

func eachRace(t *testing.T, test func(r *race, kind string, signals int)) {
	t.Parallel()
	for kind, prepare := range racedSends() {
		if testing.Short() && kind != "tension" && kind != "accept" {
			continue
		}
		for _, key := range []string{"", "K"} {
			t.Run(fmt.Sprintf("%s under the key %q", kind, key), func(t *testing.T) {
				t.Parallel()
				a, b, c, _ := four(t)
				signals, send := prepare(a, b, c)
				test(&race{T: t, a: a, send: send, opts: &flyway.SendOptions{IdempotencyKey: key}}, kind, signals)
			})
		}
	}
}

func TestASendGoesOnWithTheNewKeyWheneverTheRotationComes(t *testing.T) {
	eachRace(t, func(r *race, _ string, signals int) {
		for at := 0; ; at++ {
			rotated, _, err := r.run(at, 1000, r.a.Signer, nextKey)
			if !rotated {
				return
			} else if err != nil {
				r.Fatalf("rotated at %d: %v", at, err)
			}
			if r.opts.IdempotencyKey != "" {
				r.repeat()
			}
			r.want(signals, fmt.Sprint("rotated at ", at))
		}
	})
}

func TestTheRepeatOfAReplicaWithOnlyTheOldKeyLeavesOneSignal(t *testing.T) {
	eachRace(t, func(r *race, kind string, signals int) {
		stranded := 0
		for at := 0; ; at++ {
			rotated, _, err := r.run(at, 1000, r.a.Signer)
			if !rotated {
				break
			}
			want := signals
			if err != nil {
				wantError(r.T, err, flyway.ErrNoKey)
				added, flagged := r.outcome()
				if stranded += flagged; (flagged > 0) != strings.Contains(err.Error(), "repeating the call with the new key") {
					r.Fatalf("rotated at %d: %d files are flagged, and the error is %v", at, flagged, err)
				}
				if kind == "exit" && r.opts.IdempotencyKey == "" {
					want += added - flagged // an exit is signed anew after a rotation, for older readers
				}
				r.repeat()
			}
			r.want(want, fmt.Sprint("rotated at ", at))
		}
		if stranded == 0 {
			r.Error("no rotation stranded a signal")
		}
	})
}

func TestTheRepeatOfASendThatWasKilledInTheRaceLeavesOneSignal(t *testing.T) {
	eachRace(t, func(r *race, kind string, signals int) {
		// Find the first moment at which a rotation strands a signal.
		at := 0
		for flagged := 0; flagged == 0; at++ {
			if rotated, _, _ := r.run(at, 1000, r.a.Signer); !rotated {
				r.Fatal("no rotation stranded a signal")
			}
			_, flagged = r.outcome()
		}
		for writes, cut := 0, true; cut; writes++ {
			var err error
			_, cut, err = r.run(at-1, writes, r.a.Signer, nextKey)
			_, flagged := r.outcome()
			claims := testutil.Collect(r, r.records.List(ctx, layout.StrandedClaims, 1<<20))
			if r.opts.IdempotencyKey == "" && kind == "tension" && flagged > 0 && len(claims) == 0 {
				// No claim leads to this signal, so it takes a person's word, as mend says.
				must(r.open(r.records, nextKey).Vouch(ctx, nil))
			} else if err != nil {
				r.repeat()
			}
			r.want(signals, fmt.Sprintf("killed after %d writes", writes))
		}
	})
}
