package cli

import (
	"encoding/pem"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
)

func TestSyncRetriesAndFollowsKeys(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" {
		t.Skip("the command trusts the test's certificate through SSL_CERT_FILE, which only Linux reads")
	}
	ctx, site, dir := t.Context(), testutil.NewSite(t), t.TempDir()
	roots := filepath.Join(t.TempDir(), "roots.pem")
	testutil.Check(t, os.WriteFile(roots, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: site.Certificate().Raw}), 0o644))
	expect := func(ok bool, want string, args ...string) {
		t.Helper()
		cmd := command(t, dir, append(args, "--allow-private-host")...)
		cmd.Env = append(cmd.Environ(), "SSL_CERT_FILE="+roots)
		if out, err := cmd.CombinedOutput(); ok != (err == nil) || !strings.Contains(string(out), want) {
			t.Fatalf("%v: %v, and no %q in:\n%s", args, err, want, out)
		}
	}
	peer := testutil.Must(flyway.Init(ctx, flyway.Options{Dir: t.TempDir()}, site.Profile("peer")))
	defer func() { testutil.Check(t, peer.Close()) }()
	var status atomic.Int32
	site.Handle("/", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if code := int(status.Load()); code != 0 && r.Method == http.MethodPost {
			w.WriteHeader(code)
			return
		}
		peer.Handler(nil).ServeHTTP(w, r)
	}))
	us := testutil.Must(flyway.Init(ctx, flyway.Options{Dir: dir}, testutil.NewSite(t).Profile("us")))
	defer func() { testutil.Check(t, us.Close()) }()
	testutil.Must(us.Recognize(ctx, testutil.Must(peer.Identity(ctx)), nil))
	testutil.Must(peer.Recognize(ctx, testutil.Must(us.Identity(ctx)), nil))
	raise := func(answer int32) {
		status.Store(answer)
		expect(true, "not delivered", "tension", "peer", "--conditions", "Rain.", "--effect", "Mud.")
		status.Store(0)
	}

	raise(http.StatusServiceUnavailable)
	expect(true, "1 delivered, 0 undelivered", "sync")
	raise(http.StatusGone)
	expect(false, "It is not retried", "sync")
	expect(true, "Abandoned 1 signal", "resend", "--all", "--abandon")
	testutil.Must(peer.Rotate(ctx, nil))
	expect(true, "Followed "+peer.DID().String(), "sync")
	expect(true, `"followed": []`, "sync", "--json")
}
