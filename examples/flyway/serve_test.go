package main

import (
	"bufio"
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"io"
	"math/big"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/murmurations-ai/flyway-go/internal/testutil"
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
	cmd.Dir, cmd.Env = dir, []string{"GITHUB_API_URL=" + closed, "GORACE=atexit_sleep_ms=0"}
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
		time.Sleep(1100 * time.Millisecond)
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
