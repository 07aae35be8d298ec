package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/internal/testutil/pgtest"
	"github.com/murmurations-ai/flyway-go/store"
	"github.com/murmurations-ai/flyway-go/store/postgres"
	"github.com/murmurations-ai/flyway-go/transport"
)

const serviceDID = "did:web:service.test"

var (
	ctx     = context.Background()
	overrun = flyway.Tension{Conditions: "Reviews overrun.", Effect: "No retrospective."}
)

// TestMain lets this test program stand in for the service, which saves building it.
func TestMain(m *testing.M) {
	if os.Getenv("RUN_AS_SERVICE") != "" {
		main()
		return
	}
	m.Run()
}

// A world is the service's program and folder, and one peer on loopback TLS.
type world struct {
	program, dir, roots string
	peer                *flyway.Murmuration
}

func newWorld(t *testing.T) world {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skip("the service trusts the test's certificate through SSL_CERT_FILE, which only Linux reads")
	}
	site := testutil.NewSite(t)
	w := world{program: testutil.Must(os.Executable()), dir: t.TempDir(), roots: filepath.Join(t.TempDir(), "roots.pem")}
	testutil.Check(t, os.WriteFile(w.roots, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: site.Certificate().Raw}), 0o644))
	w.peer = testutil.Must(flyway.Init(ctx, flyway.Options{Store: store.NewMemory(), Signer: testutil.Signer("peer")}, site.Profile("peer")))
	site.Handle("/", w.peer.Handler(nil))
	return w
}

type replica struct {
	*exec.Cmd
	url string
}

// start returns a function that waits until the replica listens.
func (w world) start(t *testing.T, args ...string) func() replica {
	t.Helper()
	args = append(args, "-allowance", "-1", "-did", serviceDID, "-dir", w.dir, "-listen", "127.0.0.1:0", "-allow-private", "-peer", w.peer.DID().String())
	cmd := exec.CommandContext(t.Context(), w.program, args...)
	cmd.Env = []string{"RUN_AS_SERVICE=1", "GORACE=atexit_sleep_ms=0", "SSL_CERT_FILE=" + w.roots}
	logs := bufio.NewReader(testutil.Must(cmd.StderrPipe()))
	testutil.Check(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	return func() replica {
		line, _ := logs.ReadString('\n')
		address := regexp.MustCompile(`msg=listening address=(\S+)`).FindStringSubmatch(line)
		if address == nil {
			t.Fatalf("the service said: %s", line)
		}
		for line, err := "", error(nil); !regexp.MustCompile(`msg=recognized`).MatchString(line); line, err = logs.ReadString('\n') {
			testutil.Check(t, err)
		}
		go func() { _, _ = io.Copy(io.Discard, logs) }()
		return replica{cmd, "http://" + address[1] + "/flyway/inbox"}
	}
}

// post returns the status, or 0 if there was no answer.
func (r replica) post(data []byte) int {
	reply, err := http.DefaultClient.Do(testutil.Must(http.NewRequestWithContext(ctx, http.MethodPost, r.url, bytes.NewReader(data))))
	if err != nil {
		return 0
	}
	_, _ = io.Copy(io.Discard, reply.Body)
	_ = reply.Body.Close()
	return reply.StatusCode
}

// held keeps signals in the outbox, for the test to post.
type held struct{}

func (held) Name() string { return "held" }
func (held) Deliver(context.Context, transport.Parcel) (transport.Receipt, error) {
	return transport.Receipt{}, nil
}

var hold = &flyway.SendOptions{Via: held{}}

func (w world) meet(t *testing.T, opts flyway.Options) *flyway.Murmuration {
	t.Helper()
	m := testutil.Must(flyway.Open(ctx, opts))
	t.Cleanup(func() { testutil.Check(t, m.Close()) })
	testutil.Must(w.peer.Recognize(ctx, testutil.Must(m.Identity(ctx)), nil))
	return m
}

func (w world) awaitAnswers(t *testing.T, want int) {
	t.Helper()
	got := 0
	for deadline := time.Now().Add(2 * time.Minute); got < want && time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		got = len(testutil.Collect(t, w.peer.Check(ctx, flyway.Filter{})))
	}
	if got != want {
		t.Fatalf("%d answers arrived, want %d", got, want)
	}
}

func TestTheServiceAnswersAlsoWhatCameWhileItWasDown(t *testing.T) {
	w := newWorld(t)
	first := w.start(t)()
	service := w.meet(t, flyway.Options{Dir: w.dir})
	sent := testutil.Must(w.peer.Tension(ctx, service.DID(), overrun, hold))
	if status := first.post(sent.Signal.Envelope().InboxFile()); status != http.StatusCreated {
		t.Fatalf("the service answered %d", status)
	}
	w.awaitAnswers(t, 1)
	testutil.Check(t, first.Process.Signal(os.Interrupt))
	testutil.Check(t, first.Wait())

	testutil.Must(w.peer.Tension(ctx, service.DID(), overrun, flyway.ViaDir(w.dir)))
	w.start(t)()
	w.awaitAnswers(t, 2)
}

func TestThreeReplicasLoseNothingToAKillAndADatabaseRestart(t *testing.T) {
	const tensionEvery = 100
	signals := 5000
	if testing.Short() {
		signals = 500
	}
	database, restart := pgtest.Restartable(t)
	w := newWorld(t)
	// The race detector, if it is on in this program, would make so many signals slow.
	w.program = testutil.Build(t, "service")
	var starting []func() replica
	for range 3 {
		starting = append(starting, w.start(t, "-postgres", database))
	}
	replicas := []replica{starting[0](), starting[1](), starting[2]()}
	// A pool from before the restart would hold dead connections.
	connect := func() flyway.Options {
		return flyway.Options{Dir: w.dir, Store: testutil.Must(postgres.Open(ctx, pgtest.Connect(t, database), serviceDID))}
	}
	service := w.meet(t, connect())

	files, paths := make([][]byte, signals), make([]string, signals)
	for i := range files {
		var sent *flyway.Sent
		if i%tensionEvery == 0 {
			sent = testutil.Must(w.peer.Tension(ctx, service.DID(), overrun, hold))
		} else {
			sent = testutil.Must(w.peer.Propose(ctx, service.DID(), flyway.Proposal{Type: envelope.TypeDirective, Title: fmt.Sprint("Number ", i), Body: "Do it."}, hold))
		}
		files[i], paths[i] = sent.Signal.Envelope().InboxFile(), inbox.Path(w.peer.DID(), sent.Signal.ID())
	}

	var next atomic.Int64
	acknowledged, created := make([]atomic.Bool, signals), make([]atomic.Int32, signals)
	var wg sync.WaitGroup
	for range 8 {
		wg.Go(func() {
			for n := int(next.Add(1)) - 1; n < 2*signals; n = int(next.Add(1)) - 1 {
				switch n {
				case signals / 2:
					_ = replicas[0].Process.Kill()
				case signals:
					restart()
				}
				switch status := replicas[n%3].post(files[n/2]); {
				case status == http.StatusCreated:
					created[n/2].Add(1)
					fallthrough
				case status == http.StatusOK:
					acknowledged[n/2].Store(true)
				case status >= 500:
					time.Sleep(5 * time.Millisecond)
				case status != 0:
					t.Errorf("a valid signal got %d", status)
				}
			}
		})
	}
	wg.Wait()

	opts := connect()
	stored, resent := testutil.Snapshot(t, opts.Store), 0
	for i, path := range paths {
		switch {
		case created[i].Load() > 1:
			t.Errorf("%s was stored %d times", path, created[i].Load())
		case acknowledged[i].Load() && stored[path] != string(files[i]):
			t.Errorf("%s was acknowledged, and is lost", path)
		case !acknowledged[i].Load():
			resent++
			for tries := 0; replicas[1+i%2].post(files[i])/100 != 2; tries++ {
				if tries == 20 {
					t.Fatalf("%s cannot be resent", path)
				}
			}
		}
	}
	t.Logf("%d signals had to be resent", resent)
	service = w.meet(t, opts)
	if s := testutil.Must(service.Status(ctx)); resent == 0 || s.Verified != signals || s.Flagged != 0 {
		t.Fatalf("after resending %d: %d verified, %d flagged", resent, s.Verified, s.Flagged)
	}

	// The killed replica comes back, and catches up on whatever was dropped.
	replicas[0] = w.start(t, "-postgres", database, "-sweep", "2s")()
	w.awaitAnswers(t, signals/tensionEvery)
	if answers := testutil.Collect(t, service.Outbox(ctx, flyway.Filter{})); len(answers) != signals/tensionEvery {
		t.Errorf("%d responses were signed for %d tensions", len(answers), signals/tensionEvery)
	}

	testutil.Must(service.Unrecognize(ctx, w.peer.DID(), ""))
	for _, r := range replicas {
		if status := r.post(files[1]); status != http.StatusForbidden {
			t.Errorf("after the withdrawal, a replica answered %d", status)
		}
	}
}

func TestTheCountersAreServedAloneAndOnlyAtTheirOwnAddress(t *testing.T) {
	cmd := exec.CommandContext(t.Context(), testutil.Must(os.Executable()),
		"-did", serviceDID, "-name", "secret", "-dir", t.TempDir(), "-listen", "127.0.0.1:0", "-vars", "127.0.0.1:0")
	cmd.Env = []string{"RUN_AS_SERVICE=1", "GORACE=atexit_sleep_ms=0"}
	logs := bufio.NewReader(testutil.Must(cmd.StderrPipe()))
	testutil.Check(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	nextPage := func() (status int, page []byte) {
		address := regexp.MustCompile(`address=(\S+)`).FindStringSubmatch(testutil.Must(logs.ReadString('\n')))[1]
		request := testutil.Must(http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address+"/debug/vars", nil))
		reply, err := http.DefaultClient.Do(request)
		testutil.Check(t, err)
		defer func() { _ = reply.Body.Close() }()
		return reply.StatusCode, testutil.Must(io.ReadAll(reply.Body))
	}
	if status, page := nextPage(); status != http.StatusNotFound {
		t.Errorf("the public address answers %d %s", status, page)
	}
	_, page := nextPage()
	var vars map[string]map[string]map[string]any
	testutil.Check(t, json.Unmarshal(page, &vars))
	if len(vars) != 1 || vars["flyway"][serviceDID]["answers 404 not-found"] != 1.0 || bytes.Contains(page, []byte("secret")) {
		t.Errorf("the page is %s", page)
	}
}
