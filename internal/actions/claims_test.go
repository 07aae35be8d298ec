package actions_test

import (
	"errors"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/ledger"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/store"
)

// race runs the calls at once, each in a Box of its own, and returns how many
// succeeded. delays hold up their writes in turn, to force an interleaving.
func (s *side) race(delays []int, lost error, calls ...func(*side) (*inbox.Signal, error)) (won int) {
	s.t.Helper()
	var wg sync.WaitGroup
	errs := make([]error, len(calls))
	for i, call := range calls {
		writes := 0
		replica := s.over(&hookedStore{Store: s.Store, write: func(_ string, do func() error) error {
			if writes++; len(delays) > 0 {
				time.Sleep(time.Duration(delays[(writes*len(calls)+i)%len(delays)])*time.Millisecond + time.Duration(i))
			}
			return do()
		}})
		wg.Go(func() { _, errs[i] = call(replica) })
	}
	wg.Wait()
	for _, err := range errs {
		if err == nil {
			won++
		} else {
			wantError(s.t, err, lost)
		}
	}
	return won
}

func answering(subject *inbox.Signal, d envelope.Decision) func(*side) (*inbox.Signal, error) {
	return func(s *side) (*inbox.Signal, error) { return s.tryAnswer(subject, d) }
}

func proposing(p envelope.Proposal) func(*side) (*inbox.Signal, error) {
	return func(s *side) (*inbox.Signal, error) { return s.Propose(s.ctx, s.Signer, s.peer.DID, p) }
}

func TestRacingRespondersGiveOneResponse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, b := newPair(t)
		for i := range 10 {
			tension := a.raise()
			calls := slices.Repeat([]func(*side) (*inbox.Signal, error){
				answering(tension, envelope.Acknowledge), answering(tension, envelope.Dispute),
			}, 4)
			if won := b.race(nil, inbox.ErrAnswered, calls...); won != 1 || b.sentCount() != i+1 {
				t.Fatalf("%d calls won, and the outbox has %d signals for %d subjects", won, b.sentCount(), i+1)
			}
		}
	})
}

// Some delays outlast the grace, so that a living writer is taken for dead.
var withDelays = rapid.SliceOfN(rapid.SampledFrom([]int{0, 1, 7, 50, 1500, 4000}), 12, 12)

func TestRacingToAcceptOrObject(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		delays := withDelays.Draw(t, "delays")
		rapid.SyncTest(t, func(t *rapid.T) {
			a, b := newPair(t)
			final := a.propose(a.final("x"))
			accept := answering(final, envelope.Accept)
			if won := b.race(delays, inbox.ErrAnswered, accept, answering(final, envelope.Object), accept); won == 0 || b.sentCount() != 1 {
				t.Fatalf("%d calls won, and the outbox has %d signals", won, b.sentCount())
			}
			// The id is taken exactly if the accept won.
			if b.threads(inbox.ThreadFilter{})[0].State == inbox.ThreadAgreed {
				b.refusesProposal(inbox.ErrAgreementExists, b.final("x"))
			} else if b.propose(b.final("x")); b.sentCount() != 2 {
				t.Fatalf("the accept that lost was recorded")
			}
		})
	})
}

func TestRacingForOneAgreementID(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		delays := withDelays.Draw(t, "delays")
		rapid.SyncTest(t, func(t *rapid.T) {
			a, b := newPair(t)
			first := a.propose(a.final("x"))
			second := a.laxFinal(func(f testutil.Forgery) testutil.Forgery { return f })
			won := b.race(delays, inbox.ErrAgreementExists,
				answering(first, envelope.Accept), answering(second, envelope.Accept), proposing(b.final("x")))
			if won != 1 || b.sentCount() != 1 {
				t.Fatalf("%d calls won, and the outbox has %d signals", won, b.sentCount())
			}
		})
	})
}

func TestInterruptedWritesEndInOneSignal(t *testing.T) {
	type call = func(*side) (*inbox.Signal, error)
	for name, c := range map[string]struct {
		prepare func(a, b *side) call
		done    error // what running it again says, if the first run did it all
		// unclaimed means that a second run is a second signal, so the first must not die after the outbox.
		unclaimed bool
	}{
		"acknowledge": {func(a, _ *side) call { return answering(a.raise(), envelope.Acknowledge) }, inbox.ErrAnswered, false},
		"accept":      {func(a, _ *side) call { return answering(a.propose(a.final("x")), envelope.Accept) }, inbox.ErrAnswered, false},
		"final":       {func(_, b *side) call { return proposing(b.final("x")) }, inbox.ErrAgreementExists, false},
		"draft":       {func(_, _ *side) call { return proposing(stageOf(envelope.StageDraft, "")) }, nil, true},
		"exit with claims to rebuild": {func(a, b *side) call {
			a.agree(a.final("x"))
			b.lose("flyway/claims")
			return func(s *side) (*inbox.Signal, error) { return s.tryExit(leavePeer) }
		}, nil, false},
		"forced accept": {func(a, b *side) call {
			final := a.propose(a.final("x"))
			b.answer(final, envelope.Object)
			return func(s *side) (*inbox.Signal, error) {
				return s.Respond(s.ctx, s.Signer, final, answerOf(envelope.Accept), true)
			}
		}, nil, true},
	} {
		for _, mode := range []string{"before", "after", "after, and dies"} {
			if c.unclaimed && strings.HasSuffix(mode, "dies") {
				continue
			}
			t.Run(name+"/"+mode, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					for n := 1; ; n++ {
						a, b := newPair(t)
						run := c.prepare(a, b)
						before := b.sentCount()
						faulty, failed := failing(b, n, mode)
						if _, err := run(faulty); err != nil {
							wantError(t, err, errFlowDisk)
							if _, err = run(b); err != nil {
								wantError(t, err, c.done)
							}
						}
						outbox := testutil.Collect(t, ledger.Outbox(b.ctx, b.Records(), inbox.Filter{}))
						if len(outbox) != before+1 {
							t.Fatalf("failing write %d gave %d signals", n, len(outbox)-before)
						}
						a.Receive(t, outbox[before].Signal)
						if !failed() {
							return
						}
					}
				})
			})
		}
	}
}

var errFlowDisk = errors.New("the disk failed")

// failing returns the side with a store whose nth write fails.
func failing(s *side, n int, mode string) (_ *side, failed func() bool) {
	writes := 0
	return s.over(&hookedStore{Store: s.Store, write: func(_ string, do func() error) error {
		switch writes++; {
		case writes == n && strings.HasPrefix(mode, "after"):
			return errors.Join(errFlowDisk, do())
		case writes == n, writes > n && strings.HasSuffix(mode, "dies"):
			return errFlowDisk
		}
		return do()
	}}), func() bool { return writes >= n }
}

func TestAFailedAcceptIsNotSentByAnotherAnswer(t *testing.T) {
	for _, mode := range []string{"before", "after", "before, and dies", "after, and dies"} {
		synctest.Test(t, func(t *testing.T) {
			for n := 1; ; n++ {
				a, b := newPair(t)
				final := a.propose(a.final("x"))
				faulty, _ := failing(b, n, mode)
				if _, err := faulty.tryAnswer(final, envelope.Accept); err == nil || b.sentCount() > 0 {
					return // the outbox write took effect
				}
				objection, err := b.tryAnswer(final, envelope.Object)
				if got, ok := errors.AsType[*inbox.AnsweredError](err); ok && strings.HasSuffix(mode, "dies") {
					// For all that we know, the first writer is only slow.
					if got.Unfinished || b.sentCount() > 0 || !strings.Contains(err.Error(), "in a minute") {
						t.Fatalf("%s, write %d: %v", mode, n, err)
					}
					b.clock.Advance(time.Minute)
					objection, err = b.tryAnswer(final, envelope.Object)
				}
				if b.deliver(objection, err); b.sentCount() != 1 {
					t.Fatalf("%s, write %d: the outbox has %d signals", mode, n, b.sentCount())
				}
				a.wantShared(inbox.ThreadObjected, inbox.TurnUs)
				b.propose(b.final("x"))
			}
		})
	}
}

func TestAnInterruptedAcceptIsNotFinishedAfterAnExit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, b := newPair(t)
		b.answer(a.raise(), envelope.Acknowledge)
		final := a.propose(a.final("x"))
		dying := b.over(&hookedStore{Store: b.Store, write: func(name string, do func() error) error {
			if !strings.HasPrefix(name, "flyway/claims") {
				runtime.Goexit()
			}
			return do()
		}})
		go func() { _, _ = dying.tryAnswer(final, envelope.Accept) }()
		synctest.Wait()
		if !strings.Contains(b.read("flyway/claims/agreements/x.yaml"), "decision: accept") {
			t.Fatal("the accept was not claimed")
		}
		b.exit(leavePeer)
		b.refusesAnswer(inbox.ErrNotAllowed, final, envelope.Accept)
	})
}

func TestClaimsAreRebuilt(t *testing.T) {
	a, b := newPair(t)
	tension, final, fresh := a.raise(), a.propose(a.final("x")), a.raise()
	b.answer(tension, envelope.Dispute)
	latest := b.force(tension, envelope.Acknowledge)
	b.answer(final, envelope.Accept)
	b.propose(b.final("y"))
	other := b.read("flyway/claims/agreements/y.yaml")
	for name, damage := range map[string]func(string) string{
		"deleted":   nil,
		"emptied":   func(string) string { return "" },
		"cut short": func(s string) string { return s[:len(s)/2] },
		"edited":    func(s string) string { return strings.ReplaceAll(s, "sentAt: 2026", "sentAt: 2027") },
		"merged":    func(s string) string { return "<<<<<<< HEAD\n" + s },
		"CRLF":      func(s string) string { return strings.ReplaceAll(s, "\n", "\r\n") },
		"mixed up":  func(string) string { return other },
	} {
		t.Run(name, func(t *testing.T) {
			s := b.without("flyway/claims")
			s.t = t
			for name, text := range testutil.Snapshot(t, b.Store) {
				if damage != nil && strings.HasPrefix(name, "flyway/claims") {
					s.put(name, damage(text))
				}
			}
			for range 2 {
				_, err := s.tryAnswer(tension, envelope.Dissolve)
				if got, ok := errors.AsType[*inbox.AnsweredError](err); !ok || got.Response.ID() != latest.ID() {
					t.Errorf("got %v", err)
				}
				s.refusesAnswer(inbox.ErrAnswered, final, envelope.Object)
				s.refusesProposal(inbox.ErrAgreementExists, s.final("x"))
				s.refusesProposal(inbox.ErrAgreementExists, s.final("y"))
				s.force(fresh, envelope.Acknowledge) // a write, which stores what was rebuilt
			}
			s.force(tension, envelope.Dissolve)
		})
	}
}

func TestAnswersOfAnotherImplementationStand(t *testing.T) {
	b := vectorSide(t, "agreement/b").without("flyway/agreements")
	for _, r := range testutil.Collect(t, b.Box.Check(b.ctx, inbox.Filter{})) {
		if r.Signal.Kind() == envelope.KindProposal {
			b.refusesAnswer(inbox.ErrAnswered, r.Signal, envelope.Accept)
		}
	}
	b.peer = vectorSide(t, "agreement/a")
	b.refusesProposal(inbox.ErrAgreementExists, b.final("seed-testing-2026"))
}

func TestReadsForTensionsDoNotGrowWithHistory(t *testing.T) {
	a, b := newPair(t)
	counted := &hookedStore{Store: b.Store}
	feed, _ := b.Store.(store.Feed)
	*b = *b.over(struct {
		store.Store
		store.Feed
	}{counted, feed})
	round := func() (reads []int64) {
		counted.reads.Store(0)
		note := func(s *inbox.Signal) *inbox.Signal {
			reads = append(reads, counted.reads.Swap(0))
			return s
		}
		note(b.answer(note(a.raise()), envelope.Acknowledge))
		note(b.followUp(note(a.answer(note(b.raise()), envelope.Dispute))))
		return reads
	}
	round()
	want := round()
	for i := 2; i < 12; i++ {
		if got := round(); !slices.Equal(got, want) || slices.Max(got) > 20 {
			t.Fatalf("round %d read %v records, and round 1 %v", i, got, want)
		}
	}
}
