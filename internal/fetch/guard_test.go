package fetch

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"testing"
)

func TestCheckAddress(t *testing.T) {
	for want, addresses := range map[error]string{
		ErrPrivateAddress: `127.0.0.1 127.9.9.9 10.0.0.1 172.16.0.1 172.31.255.255 192.168.1.1 169.254.1.1
			100.64.0.1 100.127.255.255 0.0.0.0 0.1.2.3 224.0.0.1 255.255.255.255 240.0.0.1 192.0.0.8 198.19.0.1
			168.63.129.16 :: ::1 fe80::1 fe80::1%eth0 fc00::1 fd12::1 fec0::1 ff02::1 ::ffff:10.0.0.1 ::10.0.0.1
			::ffff:0:10.0.0.1 64:ff9b::10.0.0.1 64:ff9b::127.0.0.1%eth0 64:ff9b:1::1 2002:a00:1:: 2002:a9fe:101::1 2001::1`,
		nil: `203.0.114.1 172.32.0.1 100.128.0.1 100.63.255.255 2001:db9::1 ::ffff:203.0.114.1
			64:ff9b::203.0.114.1 2002:cb00:7201::1 192.0.1.255 192.0.3.0 198.51.101.0 192.31.196.1 192.175.48.1
			2001:200::1 2001:3::1 2001:4:112::1 2620:4f:8000::1 3fff:1000::1`,
	} {
		for address := range strings.FieldsSeq(addresses) {
			if err := checkAddress(net.JoinHostPort(address, "443")); !errors.Is(err, want) {
				t.Errorf("%s: got %v, want %v", address, err, want)
			}
		}
	}
	if err := checkAddress("/run/some.sock"); !errors.Is(err, ErrPrivateAddress) {
		t.Errorf("a socket path: got %v", err)
	}
}

func TestBothEndsOfEachRangeThatIsNotGloballyReachableAreRefused(t *testing.T) {
	for text := range strings.FieldsSeq(`0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12
		192.0.0.0/24 192.0.0.170/31 192.0.2.0/24 192.88.99.2/32 192.168.0.0/16 198.18.0.0/15 198.51.100.0/24
		203.0.113.0/24 240.0.0.0/4 ::/127 64:ff9b:1::/48 100::/64 100:0:0:1::/64 2001::/23 2001:2::/48
		2001:10::/28 2001:db8::/32 3fff::/20 5f00::/16 fc00::/7 fe80::/10`) {
		prefix := netip.MustParsePrefix(text)
		last := prefix.Addr().AsSlice()
		for bit := prefix.Bits(); bit < 8*len(last); bit++ {
			last[bit/8] |= 0x80 >> (bit % 8)
		}
		for _, end := range [][]byte{prefix.Addr().AsSlice(), last} {
			addr, _ := netip.AddrFromSlice(end)
			forms := []string{addr.String()}
			if addr.Is4() {
				forms = append(forms, "::ffff:"+forms[0], "64:ff9b::"+forms[0], fmt.Sprintf("2002:%x:%x::1", end[:2], end[2:]))
			}
			for _, form := range forms {
				if IsPublic(netip.MustParseAddr(form)) {
					t.Errorf("%s, of %s, counts as public", form, prefix)
				}
			}
		}
	}
}

// loopbackResolver answers every question for an IPv4 address with 127.0.0.1.
func loopbackResolver() *net.Resolver {
	return &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		ours, theirs := net.Pipe()
		go func() {
			defer func() { _ = ours.Close() }()
			var size uint16
			_ = binary.Read(ours, binary.BigEndian, &size)
			query := make([]byte, size)
			if _, err := io.ReadFull(ours, query); err != nil || size == 0 {
				return
			}
			end := 12 + strings.IndexByte(string(query[12:]), 0) + 5
			answer := append([]byte{query[0], query[1], 0x81, 0x80, 0, 1, 0, 0, 0, 0, 0, 0}, query[12:end]...)
			if query[end-3] == 1 {
				answer[7] = 1
				answer = append(answer, 0xc0, 12, 0, 1, 0, 1, 0, 0, 0, 1, 0, 4, 127, 0, 0, 1)
			}
			_, _ = ours.Write(append(binary.BigEndian.AppendUint16(nil, uint16(len(answer))), answer...))
		}()
		return theirs, nil
	}}
}

func TestOwnDialerNeverConnectsToLoopback(t *testing.T) {
	s := serve(t, hello)
	named := strings.Replace(s.URL, "127.0.0.1", "example.com", 1)
	for _, client := range []*http.Client{nil, {}, {Transport: &http.Transport{TLSClientConfig: s.roots()}}} {
		for _, address := range []string{s.URL, named} {
			_, err := Client{HTTP: client, resolver: loopbackResolver()}.Get(t.Context(), address, 10)
			if !errors.Is(err, ErrPrivateAddress) {
				t.Errorf("%s: got %v", address, err)
			}
		}
	}
	// The server accepts in order, so it has seen any earlier connection by now.
	if _, err := s.allowed().Get(t.Context(), s.URL, 10); err != nil || s.opened.Load() != 1 {
		t.Errorf("got %v after %d connections, want only the allowed one", err, s.opened.Load())
	}
}

// seemsPublic is only ever claimed by a posingConn. Nothing dials it.
const seemsPublic = "203.0.114.1:443"

// posingConn is a loopback connection that claims another remote address.
type posingConn struct {
	net.Conn
	t      *testing.T
	remote netip.AddrPort
}

func (c posingConn) RemoteAddr() net.Addr { return net.TCPAddrFromAddrPort(c.remote) }

func (c posingConn) Write(b []byte) (int, error) {
	if c.remote.Addr().IsPrivate() {
		c.t.Error("bytes were sent to a private address")
	}
	return c.Conn.Write(b)
}

// posing always dials s, which seems public as example.com and otherwise private.
func posing(t *testing.T, s *server) *http.Transport {
	return &http.Transport{TLSClientConfig: s.roots(), ForceAttemptHTTP2: true,
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			remote := "10.0.0.1:443"
			if address == "example.com:443" {
				remote = seemsPublic
			} else if address != "inside.example.com:443" {
				t.Errorf("asked to dial %s", address)
			}
			conn, err := new(net.Dialer).DialContext(ctx, network, s.Listener.Addr().String())
			return posingConn{conn, t, netip.MustParseAddrPort(remote)}, err
		}}
}

func TestCallersDialerIsJudged(t *testing.T) {
	s := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if to := r.URL.Query().Get("to"); to != "" {
			http.Redirect(w, r, to, http.StatusFound)
		}
	})
	transport := posing(t, s)
	transport.Proxy = func(*http.Request) (*url.URL, error) { return nil, errors.New("the proxy was consulted") }
	client := Client{HTTP: &http.Client{Transport: transport}}
	for address, want := range map[string]error{
		"https://example.com":                                nil,
		"https://example.com?to=/elsewhere":                  nil,
		"https://inside.example.com":                         ErrPrivateAddress,
		"https://example.com?to=https://inside.example.com/": ErrPrivateAddress,
		"https://example.com?to=" + s.URL:                    ErrPrivateAddress,
	} {
		if _, err := client.Get(t.Context(), address, 10); !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", address, err, want)
		}
	}
	if transport.Proxy == nil || transport.DisableKeepAlives || client.HTTP.CheckRedirect != nil {
		t.Error("the caller's client was changed")
	}
	eventually(t, "every connection is closed", func() bool { return s.opened.Load() == s.closed.Load() })
}

func TestCallersPoolDoesNotBypassTheGuard(t *testing.T) {
	s := serve(t, hello)
	if _, err := s.allowed().Get(t.Context(), s.URL, 10); err != nil {
		t.Fatal(err)
	}
	if _, err := (Client{HTTP: s.Client()}).Get(t.Context(), s.URL, 10); !errors.Is(err, ErrPrivateAddress) {
		t.Errorf("got %v", err)
	}
}

type opaque struct{ http.RoundTripper }

func TestUnguardableClients(t *testing.T) {
	s := serve(t, hello)
	ownTLS := &http.Transport{DialTLSContext: func(context.Context, string, string) (net.Conn, error) {
		return nil, errors.New("dialled")
	}}
	for _, transport := range []http.RoundTripper{opaque{s.Client().Transport}, ownTLS} {
		if _, err := (Client{HTTP: &http.Client{Transport: transport}}).Get(t.Context(), s.URL, 10); !errors.Is(err, ErrUnguarded) {
			t.Errorf("%T: got %v", transport, err)
		}
	}
	allowed := Client{HTTP: &http.Client{Transport: opaque{s.Client().Transport}}, AllowPrivate: true}
	if body, err := allowed.Get(t.Context(), s.URL, 10); err != nil || string(body) != "hello" {
		t.Errorf("allowed: got %q, %v", body, err)
	}
}
