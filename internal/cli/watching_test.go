package cli

import (
	"bytes"
	"context"
	"encoding/pem"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/store"
)

func TestStrangersCauseOneProbeASecondAndLearnNoCause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log bytes.Buffer
		var fault error
		probes := 0
		probe := func(ctx context.Context) error { probes++; return errors.Join(fault, ctx.Err()) }
		h := withReadiness(http.NotFoundHandler(), probe, slog.New(slog.NewTextHandler(&log, nil)))
		gone, hangUp := context.WithCancel(t.Context())
		hangUp()
		for _, fault = range []error{nil, errors.New("secret"), errors.New("secret"), nil} {
			for range 100 {
				reply := httptest.NewRecorder()
				h.ServeHTTP(reply, httptest.NewRequestWithContext(gone, http.MethodGet, "/readyz", nil))
				if (reply.Code == http.StatusOK) != (fault == nil) || strings.Contains(reply.Body.String(), "secret") {
					t.Fatalf("with the fault %v, got %d %s", fault, reply.Code, reply.Body)
				}
			}
			time.Sleep(time.Second)
		}
		if probes != 4 || strings.Count(log.String(), "secret") != 1 || !strings.Contains(log.String(), "ready again") {
			t.Errorf("after %d probes, the log is:\n%s", probes, &log)
		}
	})
}

func TestServeShowsReadinessKeepsItsAllowanceAndNamesItsTenant(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	us, signal := floodedMurmuration(t, dir, 0)
	server := startServe(t, dir, "--allowance", "1")
	want := func(status int, method, path string, body []byte) {
		t.Helper()
		request := testutil.Must(http.NewRequestWithContext(t.Context(), method, "http://"+server.address+path, bytes.NewReader(body)))
		reply, err := http.DefaultClient.Do(request)
		testutil.Check(t, err)
		defer func() { _ = reply.Body.Close() }()
		if reply.StatusCode != status {
			t.Errorf("%s got %s %s, want %d", path, reply.Status, testutil.Must(io.ReadAll(reply.Body)), status)
		}
	}
	want(http.StatusOK, http.MethodGet, "/readyz", nil)
	want(http.StatusCreated, http.MethodPost, "/flyway/inbox", signal())
	want(http.StatusTooManyRequests, http.MethodPost, "/flyway/inbox", signal())
	probe := filepath.Join(dir, layout.Probe)
	testutil.Check(t, errors.Join(os.Remove(probe), os.Mkdir(probe, 0o777)))
	time.Sleep(time.Second)
	want(http.StatusServiceUnavailable, http.MethodGet, "/readyz", nil)
	if log := server.stop(); strings.Count(log, " tenant="+us.DID().String()+"\n") != strings.Count(log, "\n") {
		t.Errorf("the log is:\n%s", log)
	}
}

func TestTheLastReleaseLosesNothingToA429(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" {
		t.Skip("the test's certificate is trusted through SSL_CERT_FILE")
	}
	program, ctx, dir, site := testutil.Release(t, testutil.SecondRelease), t.Context(), t.TempDir(), testutil.NewSite(t)
	roots := filepath.Join(t.TempDir(), "roots.pem")
	testutil.Check(t, os.WriteFile(roots, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: site.Certificate().Raw}), 0o600))
	older := func(args ...string) string {
		cmd := exec.CommandContext(ctx, program, append(args, "--allow-private-host")...)
		cmd.Dir, cmd.Env = dir, []string{"GITHUB_API_URL=" + closed, "SSL_CERT_FILE=" + roots}
		out, _ := cmd.CombinedOutput() // it fails while a signal is undelivered
		return string(out)
	}
	var ahead atomic.Int64
	start := time.Now()
	now := func() time.Time { return start.Add(time.Duration(ahead.Load())) }
	us := testutil.Must(flyway.Init(ctx, flyway.Options{Store: store.NewMemory(), Signer: testutil.Signer("us"), Now: now}, site.Profile("us")))
	var heldBack atomic.Int32
	site.Handle("/", us.HandlerWith(flyway.HandlerOptions{Allowance: 1, OnAnswer: func(_ context.Context, a flyway.Answer) {
		if a.Status == http.StatusTooManyRequests {
			heldBack.Add(1)
		}
	}}))
	sender := testutil.Must(flyway.Init(ctx, flyway.Options{Dir: dir}, profileOf("older")))
	defer func() { testutil.Check(t, sender.Close()) }()
	testutil.Must(sender.Recognize(ctx, testutil.Must(us.Identity(ctx)), nil))
	testutil.Must(us.Recognize(ctx, testutil.Must(sender.Identity(ctx)), nil))

	tension := []string{"tension", us.DID().String(), "--conditions", "rain", "--effect", "mud"}
	older(tension...)
	ahead.Store(int64(time.Hour - 3*time.Second))
	said := older(tension...) + older("sync")
	if heldBack.Load() != 1 {
		t.Fatalf("%d posts were held back, want one, and no retry before its time:\n%s", heldBack.Load(), said)
	}
	ahead.Store(int64(time.Hour))
	time.Sleep(3 * time.Second)
	if said = older("sync"); len(testutil.Collect(t, us.Waiting(ctx))) != 2 {
		t.Errorf("the second tension has not arrived:\n%s", said)
	}
}
