package cli

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/store"
)

// A flood is many clients that each post a body, again and again.
type flood struct {
	name    string
	clients int
	body    func(client int, honest []byte) []byte
	manner  manner
	peers   int // listed beside the sender; if any, one more is recognized midway
}

type manner int

const (
	patient manner = iota // waits for the answer
	hangsUp               // leaves as soon as it has sent the body
	stalls                // sends all but the last byte
)

const floodMax = 200 // posts of one client

func floods() []flood {
	const kib, mib = 1 << 10, 1 << 20
	repeated := func(head, unit, tail string, size int) func(int, []byte) []byte {
		body := []byte(head + strings.Repeat(unit, (size-len(head)-len(tail))/len(unit)) + tail)
		return func(int, []byte) []byte { return body }
	}
	var everyLane []func(int, []byte) []byte
	for _, size := range []int{400, 1800, 7 * kib, 30 * kib, 60 * kib, 120 * kib, mib} {
		everyLane = append(everyLane, repeated("{", "a,", "a}", size), repeated("a:\n", "  - a\n", "", size))
	}
	mixed := func(client int, _ []byte) []byte { return everyLane[client%len(everyLane)](0, nil) }
	directives := func(int, []byte) (body []byte) {
		for i := int64(0); len(body) < mib-32; i++ {
			body = fmt.Appendf(body, "%%TAG !%s! b\n", strconv.FormatInt(i, 36))
		}
		return append(body, "---\na: b\n"...)
	}
	forged := func(_ int, honest []byte) []byte { return bytes.Replace(honest, []byte("mud"), []byte("mad"), 1) }
	return []flood{
		{name: "directives", clients: 4, body: directives},
		{name: "dense", clients: 500, body: repeated("{", "a,", "a}", 32*kib)},
		{name: "hang-up", clients: 100, body: repeated("{", "a,", "a}", mib), manner: hangsUp},
		{name: "stalled", clients: 1000, body: repeated("", "a", "", mib), manner: stalls},
		{name: "peers", clients: 32, body: forged, peers: 10_000},
		{name: "dense-large", clients: 100, body: repeated("{", "a,", "a}", mib)},
		{name: "stalled-small", clients: 3000, body: repeated("", "a", "", 8*kib), manner: stalls},
		{name: "layout", clients: 500, body: repeated("a:\n", "  - a\n", "", 32*kib)},
		{name: "layout-large", clients: 100, body: repeated("a:\n", "  - a\n", "", mib)},
		{name: "forged", clients: 500, body: forged},
		{name: "mixed", clients: 500, body: mixed},
	}
}

// post is one request of a flood. It ends with ctx.
func (f flood) post(ctx context.Context, address string, body []byte, sent func()) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		sent()
		return
	}
	defer func() { _ = conn.Close() }()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	fmt.Fprintf(conn, "POST /flyway/inbox HTTP/1.1\r\nHost: test\r\nConnection: close\r\nContent-Length: %d\r\n\r\n", len(body))
	if f.manner == stalls {
		body = body[:len(body)-1]
	}
	_, _ = conn.Write(body)
	sent()
	if f.manner != hangsUp {
		_, _ = io.Copy(io.Discard, conn)
	}
}

// An outcome is what a flood did to the server and to honest signals.
type outcome struct {
	peakMB               float64
	slowest, reformatted time.Duration // to store a signal in our layout, and one that is not
	resends, logLines    int           // resends counts only those in our layout
}

func profileOf(name string) flyway.Profile {
	return flyway.Profile{DID: testutil.Must(flyway.ParseDID("did:web:" + name + ".example")), Name: name}
}

func inMemory(t testing.TB, name string) *flyway.Murmuration {
	opts := flyway.Options{Store: store.NewMemory(), Signer: testutil.Signer(name)}
	return testutil.Must(flyway.Init(t.Context(), opts, profileOf(name)))
}

func floodedMurmuration(t testing.TB, dir string, padding int) (us *flyway.Murmuration, signal func() []byte) {
	ctx := t.Context()
	us = testutil.Must(flyway.Init(ctx, flyway.Options{Dir: dir}, profileOf("us")))
	t.Cleanup(func() { testutil.Check(t, us.Close()) })
	peer := inMemory(t, "peer")
	identity := testutil.Must(peer.Identity(ctx))
	testutil.Must(us.Recognize(ctx, identity, nil))

	// Copies of the entry cost as much to parse as real ones, and are never asked for.
	name := filepath.Join(dir, "flyway", "peers.yaml")
	list := testutil.Must(os.ReadFile(name))
	entry := string(regexp.MustCompile(`(?s)  - did:.+`).Find(list))
	if entry == "" {
		t.Fatalf("no entry in:\n%s", list)
	}
	for i := range padding {
		list = append(list, strings.ReplaceAll(entry, "peer.example", fmt.Sprintf("p%d.example", i))...)
	}
	testutil.Check(t, os.WriteFile(name, list, 0o644))

	n := 0
	return us, func() []byte {
		n++
		return testutil.Must(envelope.Seal(ctx, testutil.Signer("peer"), identity.Key().ID, envelope.Draft{
			ID: fmt.Sprint("honest-", n), From: peer.DID(), To: us.DID(), SentAt: time.Now(),
			Body: flyway.Tension{Conditions: strings.Repeat("It rained, and the review ran over again. ", 900) + "Again.", Effect: "mud"},
		})).InboxFile()
	}
}

// deliver posts a signal until it is stored, as a sender would.
func deliver(t testing.TB, address string, signal []byte) (took time.Duration, resends int) {
	start, client := time.Now(), &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: time.Minute}
	for ; resends < 20; resends++ {
		request := testutil.Must(http.NewRequestWithContext(t.Context(), http.MethodPost, "http://"+address+"/flyway/inbox", bytes.NewReader(signal)))
		if reply, err := client.Do(request); err == nil {
			testutil.Check(t, reply.Body.Close())
			if reply.StatusCode == http.StatusCreated {
				return time.Since(start), resends
			}
			if reply.StatusCode != http.StatusServiceUnavailable {
				t.Fatalf("an honest signal got %s", reply.Status)
			}
		}
		time.Sleep(200 * time.Millisecond)
	}
	t.Fatal("an honest signal never got through")
	return 0, 0
}

// run floods a server with one in scale of the clients, and meanwhile delivers
// rounds of honest signals: plain, with CRLF, with a BOM and reformatted.
func (f flood) run(t testing.TB, scale, rounds int) (o outcome) {
	if runtime.GOOS != "linux" {
		t.Skip("peak memory is read from /proc")
	}
	dir := t.TempDir()
	us, signal := floodedMurmuration(t, dir, f.peers/scale)
	server, sample := startServe(t, dir), signal()

	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	var clients, begun sync.WaitGroup
	end := func() { cancel(); clients.Wait() }
	defer end()
	for client := range max(f.clients/scale, 2) {
		body := f.body(client, sample)
		begun.Add(1)
		clients.Go(func() {
			sent := sync.OnceFunc(begun.Done)
			for i := 0; i < floodMax && (i == 0 || ctx.Err() == nil); i++ {
				// After the first burst, all together send at most 1,000 requests or 100 MB a second.
				pause := time.After(time.Duration(f.clients) * max(time.Millisecond, time.Duration(len(body))*10*time.Nanosecond))
				f.post(ctx, server.address, body, sent)
				select {
				case <-pause:
				case <-ctx.Done():
				}
			}
		})
	}
	for round := range rounds {
		if round == rounds/2 {
			begun.Wait()
		}
		if f.peers > 0 && round == rounds/2 {
			testutil.Must(us.Recognize(ctx, testutil.Must(inMemory(t, "new").Identity(ctx)), nil))
		}
		for _, data := range [][]byte{signal(), bytes.ReplaceAll(signal(), []byte("\n"), []byte("\r\n")), append([]byte("\uFEFF"), signal()...)} {
			took, resends := deliver(t, server.address, data)
			o.slowest, o.resends = max(o.slowest, took), o.resends+resends
		}
		took, _ := deliver(t, server.address, bytes.ReplaceAll(signal(), []byte("\n  "), []byte("\n    ")))
		o.reformatted = max(o.reformatted, took)
		time.Sleep(200 * time.Millisecond / time.Duration(scale))
	}
	end()

	o.peakMB = server.peakMB(t)
	o.logLines = strings.Count(server.stop(), "\n") - 4*rounds
	return o
}

func (s served) peakMB(t testing.TB) float64 {
	t.Helper()
	status := testutil.Must(os.ReadFile(fmt.Sprintf("/proc/%d/status", s.cmd.Process.Pid)))
	return testutil.Must(strconv.ParseFloat(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]), 64)) * 1024 / 1e6
}

// racing reports whether the race detector is on, which multiplies memory.
func racing() bool {
	build, _ := debug.ReadBuildInfo()
	return slices.Contains(build.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

func TestHonestSignalsGetThroughEachFlood(t *testing.T) {
	t.Parallel()
	scale, rounds := 10, 2
	if testing.Short() {
		scale, rounds = 100, 1
	}
	for _, f := range floods() {
		t.Run(f.name, func(t *testing.T) {
			t.Parallel()
			o := f.run(t, scale, rounds)
			t.Logf("%+v", o)
			if o.peakMB > 200 && !racing() || o.logLines > 50 {
				t.Error("the server took too much memory, or logged too much")
			}
		})
	}
}

func BenchmarkFlood(b *testing.B) {
	for _, f := range floods() {
		b.Run(f.name, func(b *testing.B) {
			for b.Loop() {
				o := f.run(b, 1, 6)
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(o.peakMB, "peak-MB")
				b.ReportMetric(float64(o.slowest.Milliseconds()), "slowest-ms")
				b.ReportMetric(float64(o.reformatted.Milliseconds()), "reformatted-ms")
				b.ReportMetric(float64(o.resends), "resends")
				b.ReportMetric(float64(o.logLines), "log-lines")
			}
		})
	}
}
