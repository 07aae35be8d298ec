package scenarios_test

import (
	"fmt"
	"iter"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"strconv"
	"sync"
	"testing"
	"time"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/internal/testutil/pgtest"
	"github.com/murmurations-ai/flyway-go/store"
	"github.com/murmurations-ai/flyway-go/store/postgres"
)

// longHistory is 100,000 signals, unless FLYWAY_BENCH_SIGNALS says otherwise.
func longHistory() int {
	if n, err := strconv.Atoi(os.Getenv("FLYWAY_BENCH_SIGNALS")); err == nil {
		return n
	}
	return 100_000
}

const firstTension = "0000000000000-0123abcd"

// history yields b's tensions to a and, for all but ten, a's answer and its receipt.
func history(signals int) iter.Seq2[string, []byte] {
	a, b := profile("a").DID, profile("b").DID
	return func(yield func(string, []byte) bool) {
		for n := range signals/2 + 5 {
			tension := tensionFile(n)
			id := fmt.Sprintf("%013d-0123abcd", n)
			if !yield(layout.Inbox.Signal(b, id), tension) || n >= signals/2-5 {
				continue
			}
			answer := must(envelope.Seal(ctx, testutil.Signer("a"), a.String()+"#key-1", envelope.Draft{
				ID: id + "e", From: a, To: b, SentAt: time.Now(), Body: acknowledge, Refs: envelope.Refs{InReplyTo: id, TensionID: id},
			}))
			yield(layout.Outbox.Signal(b, id+"e"), answer.OutboxFile())
			yield(layout.Receipt(b, id+"e"), []byte(`{"schema":"flyway-receipt-v0","transport":"webhook","state":"accepted","delivered":true,"at":"2026-09-01T00:00:00.000Z"}`+"\n"))
		}
	}
}

// withAgreement gives a the peer b, and the agreement "x" with it.
func withAgreement(b *testing.B, opts flyway.Options) member {
	opts.Signer = testutil.Signer("a")
	opts.HTTPClient = testutil.OfflineClient()
	m, peer := create(b, profile("a"), opts), create(b, profile("b"), flyway.Options{})
	acquaint(b, m, peer)
	delivered(m.Propose(ctx, peer.DID(), finalTerms("x", m, peer), peer.direct()))
	delivered(peer.Respond(ctx, peer.next(b), flyway.Response{Decision: flyway.Accept}, m.direct()))
	must(m.Conclude(ctx, "x", nil, nil))
	return m
}

func inDatabase(b *testing.B, signals int) member {
	db := pgtest.Open(b)
	m := withAgreement(b, flyway.Options{Store: must(postgres.Open(ctx, db, "a"))})
	var names []string
	var files [][]byte
	insert := func() {
		must(db.ExecContext(ctx, "INSERT INTO flyway_records (murmuration, name, data) SELECT 'a', unnest($1::text[]), unnest($2::bytea[])", names, files))
		names, files = nil, nil
	}
	for name, data := range history(signals) {
		if names, files = append(names, name), append(files, data); len(names) == 1000 {
			insert()
		}
	}
	insert()
	must(db.ExecContext(ctx, "VACUUM ANALYZE"))
	return m
}

func inRepository(b *testing.B, signals int) member {
	m := withAgreement(b, flyway.Options{Dir: b.TempDir()})
	for name, data := range history(signals) {
		testutil.WriteFiles(b, m.Dir, map[string]string{name: string(data)})
	}
	time.Sleep(100 * time.Millisecond) // until the files have versions
	return m
}

// justOpened runs work as a command would, with nothing in memory.
func justOpened(m member, work func(*flyway.Murmuration)) func() {
	return func() {
		opened := must(flyway.Open(ctx, m.Options))
		work(opened)
		must(0, opened.Close())
	}
}

func checkBothBoxes(m *flyway.Murmuration) {
	for r, err := range m.Check(ctx, flyway.Filter{}) {
		must(r, err)
	}
	for r, err := range m.Outbox(ctx, flyway.Filter{}) {
		must(r, err)
	}
}

// BenchmarkShowAgainstCheck has 10,000 threads, of a tension and its answer, in a
// folder. The command check reads only the inbox.
func BenchmarkShowAgainstCheck(b *testing.B) {
	m := inRepository(b, 20_000)
	show := justOpened(m, func(m *flyway.Murmuration) { must(m.Thread(ctx, firstTension)) })
	show()
	sideBySide(b, []string{"show", "check"}, show, justOpened(m, func(m *flyway.Murmuration) {
		for r, err := range m.Check(ctx, flyway.Filter{}) {
			must(r, err)
		}
	}))
}

func BenchmarkLookUpsOnPostgreSQL(b *testing.B) {
	short := inDatabase(b, 100)
	long := inDatabase(b, longHistory())
	for _, lookUp := range []struct {
		name string
		work func(*flyway.Murmuration)
	}{
		{"waiting", func(m *flyway.Murmuration) {
			if open := len(testutil.Collect(b, m.Waiting(ctx))); open != 10 {
				b.Fatalf("%d signals wait, want 10", open)
			}
		}},
		{"thread", func(m *flyway.Murmuration) { must(m.Thread(ctx, firstTension)) }},
		{"agreement", func(m *flyway.Murmuration) { must(m.Agreement(ctx, "x")) }},
		{"events", func(m *flyway.Murmuration) {
			count := 0
			for e, err := range m.Events(ctx, "") {
				if must(e, err); count == 50 {
					break
				}
				count++
			}
		}},
		{"sync", func(m *flyway.Murmuration) { must(m.Sync(ctx)) }},
	} {
		names := []string{"100", strconv.Itoa(longHistory())}
		for range 2 {
			lookUp.work(short.Murmuration)
			lookUp.work(long.Murmuration)
		}
		b.Run(lookUp.name, func(b *testing.B) {
			sideBySide(b, names, func() { lookUp.work(short.Murmuration) }, func() { lookUp.work(long.Murmuration) })
		})
		b.Run(lookUp.name+"-just-opened", func(b *testing.B) {
			sideBySide(b, names, justOpened(short, lookUp.work), justOpened(long, lookUp.work))
		})
	}
}

// peakMemory returns the most megabytes that the process held while work ran.
func peakMemory(work func()) (peak float64) {
	var wg sync.WaitGroup
	done := make(chan struct{})
	wg.Go(func() {
		samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
		for {
			metrics.Read(samples)
			peak = max(peak, float64(samples[0].Value.Uint64()-samples[1].Value.Uint64())/1e6)
			select {
			case <-done:
				return
			case <-time.After(10 * time.Millisecond):
			}
		}
	})
	work()
	close(done)
	wg.Wait()
	return peak
}

// BenchmarkRebuildingTheIndex compares with a check of the same signals, in both boxes.
func BenchmarkRebuildingTheIndex(b *testing.B) {
	run := func(b *testing.B, m member, records store.Store) {
		var peak float64
		rebuild := justOpened(m, func(m *flyway.Murmuration) { testutil.Collect(b, m.Waiting(ctx)) })
		sideBySide(b, []string{"check", "rebuild"}, justOpened(m, checkBothBoxes), func() {
			testutil.Check(b, store.Put(ctx, records, layout.IndexHead, []byte("damaged")))
			debug.FreeOSMemory()
			peak = max(peak, peakMemory(rebuild))
		})
		b.ReportMetric(peak, "peak-MB")
	}
	b.Run("folder", func(b *testing.B) {
		m := inRepository(b, longHistory())
		run(b, m, testutil.OpenDir(b, m.Dir))
	})
	b.Run("postgres", func(b *testing.B) {
		m := inDatabase(b, longHistory())
		run(b, m, m.Store)
	})
}
