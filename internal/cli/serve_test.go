package cli

import (
	"bufio"
	"bytes"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"io"
	"math/big"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/store"
)

// A served is the command serve, in a process of its own on loopback.
type served struct {
	address string
	cmd     *exec.Cmd
	// stop interrupts it, and returns its log.
	stop func() string
}

func startServe(t testing.TB, dir string, args ...string) served {
	t.Helper()
	if runtime.GOOS == "windows" {
		t.Skip("an interrupt cannot be sent on Windows")
	}
	cmd := exec.CommandContext(t.Context(), "flyway", append([]string{"serve", "--listen", "127.0.0.1:0"}, args...)...)
	cmd.Dir, cmd.Env = dir, []string{"GITHUB_API_URL=" + closed, "GORACE=atexit_sleep_ms=0", "SSL_CERT_FILE=roots.pem"}
	logs := bufio.NewReader(testutil.Must(cmd.StderrPipe()))
	testutil.Check(t, cmd.Start())
	first, _ := logs.ReadString('\n')
	rest := make(chan []byte, 1)
	go func() { all, _ := io.ReadAll(logs); rest <- all }()
	stop := sync.OnceValue(func() string {
		_ = cmd.Process.Signal(os.Interrupt)
		log := first + string(<-rest)
		if err := cmd.Wait(); err != nil && t.Context().Err() == nil {
			t.Errorf("serve ended with %v:\n%s", err, log)
		}
		return log
	})
	t.Cleanup(func() { stop() })
	address := regexp.MustCompile(`address=(\S+)`).FindStringSubmatch(first)
	if address == nil {
		t.Fatalf("serve did not start: %s", stop())
	}
	return served{address[1], cmd, stop}
}

// selfSigned returns a certificate for loopback and its key, as PEM.
func selfSigned(serial int64) (cert, key []byte) {
	private := testutil.Key(rand.Text())
	template := &x509.Certificate{SerialNumber: big.NewInt(serial), NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	der := testutil.Must(x509.CreateCertificate(rand.Reader, template, template, private.Public().(ed25519.PublicKey), private))
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: testutil.Must(x509.MarshalPKCS8PrivateKey(private))})
}

func TestServeTakesUpARenewedCertificateOnceItIsWhole(t *testing.T) {
	t.Parallel()
	dir := testutil.CopyRepo(t, "dialogue/a")
	write := func(name string, data []byte) { testutil.Check(t, os.WriteFile(filepath.Join(dir, name), data, 0o600)) }
	oldCert, oldKey := selfSigned(1)
	newCert, newKey := selfSigned(2)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(slices.Concat(oldCert, newCert))
	write("cert.pem", oldCert)
	write("key.pem", oldKey)
	server := startServe(t, dir, "--tls-cert", "cert.pem", "--tls-key", "key.pem")

	for _, step := range []struct {
		what      string
		cert, key []byte
		serial    int64
	}{
		{"a new certificate beside the old key", newCert, oldKey, 1},
		{"a chain that is cut short", slices.Concat(newCert, oldCert[:100]), newKey, 1},
		{"the new pair, with CRLF", bytes.ReplaceAll(newCert, []byte("\n"), []byte("\r\n")), newKey, 2},
	} {
		write("cert.pem", step.cert)
		write("key.pem", step.key)
		conn := testutil.Must((&tls.Dialer{Config: &tls.Config{RootCAs: roots}}).DialContext(t.Context(), "tcp", server.address))
		if got := conn.(*tls.Conn).ConnectionState().PeerCertificates[0].SerialNumber.Int64(); got != step.serial {
			t.Errorf("with %s, certificate %d is served", step.what, got)
		}
		testutil.Check(t, conn.Close())
	}
	for range 50 {
		testutil.Check(t, testutil.Must(new(net.Dialer).DialContext(t.Context(), "tcp", server.address)).Close())
	}
	log := server.stop()
	if strings.Count(log, "keeping the last") != 1 || strings.Count(log, "renewed") != 1 || strings.Count(log, "handshake") > 11 {
		t.Errorf("the log is:\n%s", log)
	}
}

func TestServeWithSyncResendsWhatWasNotDelivered(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" {
		t.Skip("the test's certificate is trusted through SSL_CERT_FILE")
	}
	ctx, dir, site := t.Context(), t.TempDir(), testutil.NewSite(t)
	testutil.Check(t, os.WriteFile(filepath.Join(dir, "roots.pem"), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: site.Certificate().Raw}), 0o600))
	yesterday := func() time.Time { return time.Now().Add(-24 * time.Hour) }
	us := testutil.Must(flyway.Init(ctx, flyway.Options{Dir: dir, HTTPClient: site.Client(), AllowPrivate: true, Now: yesterday}, testutil.NewSite(t).Profile("us")))
	defer func() { testutil.Check(t, us.Close()) }()
	peer := testutil.Must(flyway.Init(ctx, flyway.Options{Store: store.NewMemory(), Signer: testutil.Signer("peer"), Now: yesterday}, site.Profile("peer")))
	testutil.Must(us.Recognize(ctx, testutil.Must(peer.Identity(ctx)), nil))
	testutil.Must(peer.Recognize(ctx, testutil.Must(us.Identity(ctx)), nil))

	var up atomic.Bool
	arrived := make(chan string, 10)
	site.Handle("/", peer.Handler(func(_ context.Context, s *flyway.Signal) error {
		if !up.Load() {
			return errors.New("down")
		}
		arrived <- s.ID()
		return nil
	}))
	sent := testutil.Must(us.Tension(ctx, peer.DID(), flyway.Tension{Conditions: "rain", Effect: "mud"}, nil))
	up.Store(true)

	server := startServe(t, dir, "--sync", "--allow-private-host")
	select {
	case id := <-arrived:
		if id != sent.Signal.ID() || sent.Err == nil {
			t.Errorf("%s arrived, after the error %v", id, sent.Err)
		}
	case <-time.After(30 * time.Second):
		t.Errorf("nothing arrived:\n%s", server.stop())
	}
	server.stop()
}

func TestServeTakesASignalAndShutsDownCleanly(t *testing.T) {
	t.Parallel()
	if runtime.GOOS == "windows" {
		t.Skip("an interrupt cannot be sent on Windows")
	}
	dir := testutil.CopyRepo(t, "dialogue/a")
	file := testutil.Must(filepath.Glob(dir + "/flyway/inbox/*/*/*/*.yaml"))[0]
	signal := testutil.Must(os.ReadFile(file))
	testutil.Check(t, os.Remove(file))

	server := command(t, dir, "serve", "--listen", "127.0.0.1:0")
	logs := bufio.NewReader(testutil.Must(server.StderrPipe()))
	testutil.Check(t, server.Start())
	address := regexp.MustCompile(`address=(\S+)`).FindStringSubmatch(testutil.Must(logs.ReadString('\n')))[1]
	for _, want := range []int{http.StatusCreated, http.StatusOK} {
		request := testutil.Must(http.NewRequestWithContext(t.Context(), http.MethodPost, "http://"+address+"/flyway/inbox", bytes.NewReader(signal)))
		reply, err := http.DefaultClient.Do(request)
		testutil.Check(t, err)
		if testutil.Check(t, reply.Body.Close()); reply.StatusCode != want {
			t.Errorf("got %d, want %d", reply.StatusCode, want)
		}
	}
	testutil.Check(t, server.Process.Signal(os.Interrupt))
	testutil.Check(t, server.Wait())
	if !bytes.Equal(testutil.Must(os.ReadFile(file)), signal) {
		t.Error("the stored signal differs from the one posted")
	}
}
