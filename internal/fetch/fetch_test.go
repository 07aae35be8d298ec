package fetch

import (
	"compress/gzip"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/murmurations-ai/flyway-go/internal/limits"
)

type server struct {
	*httptest.Server
	opened, closed atomic.Int32
}

func serve(t *testing.T, handler http.HandlerFunc) *server {
	s := &server{Server: httptest.NewUnstartedServer(handler)}
	s.EnableHTTP2 = true
	s.TLS = &tls.Config{NextProtos: []string{"h2", "http/1.1"}}
	s.Config.ErrorLog = log.New(io.Discard, "", 0)
	s.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		switch state {
		case http.StateNew:
			s.opened.Add(1)
		case http.StateClosed:
			s.closed.Add(1)
		}
	}
	s.StartTLS()
	t.Cleanup(s.Close)
	return s
}

func (s *server) allowed() Client { return Client{HTTP: s.Client(), AllowPrivate: true} }

func (s *server) roots() *tls.Config {
	pool := x509.NewCertPool()
	pool.AddCert(s.Certificate())
	return &tls.Config{RootCAs: pool}
}

func hello(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "hello") }

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for end := time.Now().Add(10 * time.Second); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(end) {
			t.Fatal("it never happened that " + what)
		}
	}
}

func TestGet(t *testing.T) {
	const limit = 4096
	s := serve(t, func(w http.ResponseWriter, r *http.Request) {
		arg := r.URL.RawQuery
		n, _ := strconv.Atoi(arg)
		switch r.URL.Path {
		case "/status":
			w.WriteHeader(n)
		case "/size":
			_, _ = w.Write(make([]byte, n))
		case "/declared":
			w.Header().Set("Content-Length", arg)
		case "/gzip":
			w.Header().Set("Content-Encoding", "gzip")
			z := gzip.NewWriter(w)
			_, _ = z.Write(make([]byte, n))
			_ = z.Close()
		case "/endless":
			for err := error(nil); err == nil; {
				_, err = w.Write(make([]byte, limit))
			}
		case "/hops":
			if r.Referer() != "" {
				t.Error("a redirect was told the last URL")
			}
			if n > 0 {
				http.Redirect(w, r, "/hops?"+strconv.Itoa(n-1), http.StatusFound)
			}
		case "/plain":
			http.Redirect(w, r, "http://"+r.Host, http.StatusFound)
		}
	})
	for path, want := range map[string]error{
		"/status?404": ErrNotFound, "/status?410": ErrNotFound,
		"/size?4096": nil, "/size?4097": ErrTooLarge, "/declared?4097": ErrTooLarge, "/endless": ErrTooLarge,
		"/gzip?4096": nil, "/gzip?1000000": ErrTooLarge,
		"/hops?5": nil, "/hops?6": ErrRedirect, "/plain": ErrNotHTTPS,
	} {
		body, err := s.allowed().Get(t.Context(), s.URL+path, limit)
		if !errors.Is(err, want) || strings.HasSuffix(path, "?4096") && len(body) != limit {
			t.Errorf("%s: got %d bytes and %v, want %v", path, len(body), err, want)
		}
	}
	for _, path := range []string{"/status?500", "/status?403", "/status?204", "/declared?10"} {
		if _, err := s.allowed().Get(t.Context(), s.URL+path, limit); err == nil || errors.Is(err, ErrNotFound) {
			t.Errorf("%s: got %v", path, err)
		}
	}
}

func TestOnlyHTTPSAndNoSecretsInErrors(t *testing.T) {
	s := serve(t, http.NotFound)
	host := s.Listener.Addr().String()
	for address, want := range map[string]error{
		"http://secret@" + host: ErrNotHTTPS, "file:///x": ErrNotHTTPS, "https:///x": ErrNotHTTPS, "": ErrNotHTTPS,
		"https://secret@" + host + "/%zz":      ErrNotHTTPS,
		"https://secret@" + host + "/x?secret": ErrNotFound,
	} {
		if _, err := s.allowed().Get(t.Context(), address, 10); !errors.Is(err, want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q: got %v, want %v", address, err, want)
		}
	}
	_, err := Client{AllowPrivate: true}.Get(t.Context(), "https://secret@"+host+"?secret", 10)
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); !ok || strings.Contains(err.Error(), "secret") {
		t.Errorf("an unknown certificate: got %v", err)
	}
}

func TestPostStaysAPost(t *testing.T) {
	s := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if status, err := strconv.Atoi(r.URL.RawQuery); err == nil {
			http.Redirect(w, r, "/echo", status)
			return
		}
		body, _ := io.ReadAll(r.Body)
		w.WriteHeader(http.StatusTeapot)
		_, _ = w.Write(body)
	})
	for status, want := range map[string]error{"301": ErrRedirect, "302": ErrRedirect, "303": ErrRedirect, "307": nil, "308": nil} {
		reply, err := s.allowed().Post(t.Context(), s.URL+"?"+status, "text/plain", []byte("payload"), 3)
		if !errors.Is(err, want) || err == nil && (reply.Status != http.StatusTeapot || string(reply.Body) != "pay") {
			t.Errorf("%s: got %v, %v", status, reply, err)
		}
	}
}

// The bubble also fails the test if a goroutine is left behind.
func TestSilentServerTimesOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		silent := &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) {
			conn, _ := net.Pipe()
			return posingConn{conn, t, netip.MustParseAddrPort(seemsPublic)}, nil
		}}
		start := time.Now()
		_, err := Client{HTTP: &http.Client{Transport: silent}}.Get(context.Background(), "https://example.com", 10)
		if !errors.Is(err, context.DeadlineExceeded) || time.Since(start) != limits.FetchTimeout {
			t.Errorf("got %v after %s", err, time.Since(start))
		}
	})
}

func TestPostReportsRetryAfter(t *testing.T) {
	s := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "120")
		w.WriteHeader(http.StatusServiceUnavailable)
	})
	if reply, err := s.allowed().Post(t.Context(), s.URL, "text/plain", nil, 10); err != nil || reply.RetryAfter != "120" {
		t.Errorf("got %+v, %v", reply, err)
	}
}
