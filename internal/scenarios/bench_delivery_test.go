package scenarios_test

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"time"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/flywaytest"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/internal/testutil/pgtest"
	"github.com/murmurations-ai/flyway-go/store/postgres"
)

// buildExchange builds testdata/exchange against the last release and against this tree.
func buildExchange(b *testing.B) (released, current string) {
	source := b.TempDir()
	released, current = filepath.Join(source, "released.exe"), filepath.Join(source, "current.exe")
	testutil.Git(b, testutil.Path("."), "archive", "-o", filepath.Join(source, "source.tar"), testutil.SecondRelease)
	testutil.Check(b, os.CopyFS(filepath.Join(source, "exchange"), os.DirFS(testutil.Path("testdata/exchange"))))
	for _, step := range [][]string{
		{source, "tar", "-xf", "source.tar"},
		{source, "go", "build", "-buildvcs=false", "-o", released, "./exchange"},
		{testutil.Path("."), "go", "build", "-buildvcs=false", "-o", current, "./testdata/exchange"},
	} {
		cmd := exec.CommandContext(b.Context(), step[1], step[2:]...)
		cmd.Dir, cmd.Stderr = step[0], os.Stderr
		testutil.Check(b, cmd.Run())
	}
	return released, current
}

// startExchange returns a function that times one request to the program.
func startExchange(b *testing.B, program, where string) func(request string) time.Duration {
	cmd := exec.CommandContext(b.Context(), program, where)
	cmd.Stderr = os.Stderr
	requests, replies := must(cmd.StdinPipe()), bufio.NewReader(must(cmd.StdoutPipe()))
	testutil.Check(b, cmd.Start())
	b.Cleanup(func() { _ = cmd.Wait() })
	ask := func(request string) time.Duration {
		start := time.Now()
		must(fmt.Fprintln(requests, request))
		must(replies.ReadString('\n'))
		return time.Since(start)
	}
	ask("ready")
	return ask
}

func BenchmarkSendAndReceiveAgainstTheRelease(b *testing.B) {
	released, current := buildExchange(b)
	for _, kind := range []struct {
		name  string
		where func(testing.TB) string
	}{{"memory", func(testing.TB) string { return "memory" }}, {"folder", testing.TB.TempDir}, {"postgres", pgtest.URL}} {
		b.Run(kind.name, func(b *testing.B) {
			before, now := startExchange(b, released, kind.where(b)), startExchange(b, current, kind.where(b))
			var sendBefore, sendNow, receiveBefore, receiveNow time.Duration
			for b.Loop() {
				sendBefore += before("send")
				sendNow += now("send")
				receiveBefore += before("receive")
				receiveNow += now("receive")
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(sendNow.Microseconds())/float64(10*b.N), "µs/send")
			b.ReportMetric(float64(receiveNow.Microseconds())/float64(10*b.N), "µs/receive")
			b.ReportMetric(float64(sendNow)/float64(sendBefore), "send/release")
			b.ReportMetric(float64(receiveNow)/float64(receiveBefore), "receive/release")
			b.ReportMetric(float64(sendNow+receiveNow)/float64(sendBefore+receiveBefore), "both/release")
		})
	}
}

// inParallel calls do n times, from so many goroutines.
func inParallel(workers, n int, do func(i int)) {
	var wg sync.WaitGroup
	for worker := range workers {
		wg.Go(func() {
			for i := worker; i < n; i += workers {
				do(i)
			}
		})
	}
	wg.Wait()
}

func BenchmarkIdleSync(b *testing.B) {
	// Half of the signals were sent and half received, and all have arrived.
	withSignals := func(signals int) *flywaytest.Member {
		net, db := flywaytest.New(b), pgtest.Open(b)
		db.SetMaxIdleConns(8)
		m, peer := net.AddOn("a", must(postgres.Open(ctx, db, "a"))), net.Add("b")
		net.Acquaint(m, peer)
		net.Handle(m.Host, m.HandlerWith(flyway.HandlerOptions{Allowance: -1}))
		net.Handle(peer.Host, peer.HandlerWith(flyway.HandlerOptions{Allowance: -1}))
		inParallel(8, signals/2, func(int) {
			delivered(m.Tension(ctx, peer.DID(), overrun, nil))
			delivered(peer.Tension(ctx, m.DID(), overrun, nil))
		})
		must(db.ExecContext(ctx, "VACUUM ANALYZE"))
		must(m.Sync(ctx))
		return m
	}
	short, long := withSignals(100), withSignals(longHistory())
	sideBySide(b, []string{"100", fmt.Sprint(longHistory())}, func() { must(short.Sync(ctx)) }, func() { must(long.Sync(ctx)) })
}

// BenchmarkOneDatabase has 100 murmurations in one database send to one another.
// Each operation is one signal: signed, recorded, posted, verified and stored.
func BenchmarkOneDatabase(b *testing.B) {
	net, db := flywaytest.New(b), pgtest.Open(b)
	db.SetMaxOpenConns(8)
	db.SetMaxIdleConns(8)
	var members []*flyway.Murmuration
	for i := range 50 {
		add := func(name string) *flywaytest.Member { return net.AddOn(name, must(postgres.Open(ctx, db, name))) }
		one, other := add(fmt.Sprint("a", i)), add(fmt.Sprint("b", i))
		net.Acquaint(one, other)
		members = append(members, one.Murmuration, other.Murmuration)
	}
	size := func() (bytes float64) {
		testutil.Check(b, db.QueryRowContext(ctx, "SELECT pg_database_size(current_database())").Scan(&bytes))
		return bytes
	}
	const batch = 200
	empty := size()
	for b.Loop() {
		inParallel(8, batch, func(i int) { delivered(members[i%100].Tension(ctx, members[i%100^1].DID(), overrun, nil)) })
	}
	signals, sending := float64(batch*b.N), b.Elapsed()
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(signals/sending.Seconds(), "signals/s")
	b.ReportMetric((size()-empty)/signals, "B/signal")
	net.Sync()
	start := time.Now()
	net.Sync()
	b.ReportMetric(float64(time.Since(start).Microseconds())/float64(len(members)), "µs/idle-sync")
}
