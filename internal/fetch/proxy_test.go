package fetch

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"testing"
)

// tunnel is a proxy that leads to s, whatever it is asked for.
func tunnel(t *testing.T, s *server) *url.URL {
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		far, err := new(net.Dialer).DialContext(r.Context(), "tcp", s.Listener.Addr().String())
		if err != nil {
			t.Error(err)
			return
		}
		defer func() { _ = far.Close() }()
		near, _, err := http.NewResponseController(w).Hijack()
		if err != nil {
			t.Error(err)
			return
		}
		defer func() { _ = near.Close() }()
		_, _ = io.WriteString(near, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(near, far) }()
		_, _ = io.Copy(far, near)
	}))
	t.Cleanup(proxy.Close)
	return &url.URL{Scheme: "http", User: url.UserPassword("secret-user", "secret-word"), Host: proxy.Listener.Addr().String()}
}

func TestAFailureNamesTheSkippedProxyAndItsRemedyWorks(t *testing.T) {
	s := serve(t, hello)
	proxy, noRoute := tunnel(t, s), errors.New("only the proxy can be reached")
	transport := &http.Transport{TLSClientConfig: s.roots(), Proxy: http.ProxyURL(proxy),
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			if address != proxy.Host {
				return nil, noRoute
			}
			return new(net.Dialer).DialContext(ctx, network, address)
		}}
	defer transport.CloseIdleConnections()
	client := Client{HTTP: &http.Client{Transport: transport}}
	_, getErr := client.Get(t.Context(), "https://example.com", 10)
	_, postErr := client.Post(t.Context(), "https://example.com", "text/plain", nil, 10)
	for _, err := range []error{getErr, postErr} {
		if !errors.Is(err, noRoute) || !strings.Contains(err.Error(), proxySkipped) || strings.Contains(err.Error(), "secret") {
			t.Errorf("got %v", err)
		}
	}
	client.AllowPrivate = true
	if body, err := client.Get(t.Context(), "https://example.com", 10); err != nil || string(body) != "hello" {
		t.Errorf("once allowed: got %q, %v", body, err)
	}
}

func TestAFailureNamesTheProxyOfTheEnvironment(t *testing.T) {
	// net/http reads the variables once, so they need a process of their own.
	if os.Getenv("FETCH_TEST_CHILD") == "" {
		child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		child.Env = append(child.Environ(), "FETCH_TEST_CHILD=1", "HTTPS_PROXY="+tunnel(t, serve(t, hello)).String(), "NO_PROXY=direct.example")
		if out, err := child.CombinedOutput(); err != nil {
			t.Errorf("%v\n%s", err, out)
		}
		return
	}
	client := Client{resolver: &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		return nil, errors.New("there is no name server")
	}}}
	for host, want := range map[string]bool{"proxied.example": true, "direct.example": false} {
		_, err := client.Get(t.Context(), "https://"+host, 10)
		if err == nil || strings.Contains(err.Error(), "HTTPS_PROXY") != want || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: got %v", host, err)
		}
	}
}
