package fetch

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"syscall"

	"github.com/murmurations-ai/flyway-go/internal/limits"
)

type dialFunc = func(ctx context.Context, network, address string) (net.Conn, error)

// transport returns a transport for one call, with the settings of base.
func (c Client) transport(base http.RoundTripper) (*http.Transport, error) {
	t := &http.Transport{Proxy: http.ProxyFromEnvironment}
	switch base := base.(type) {
	case nil:
	case *http.Transport:
		t = base.Clone()
	default:
		return nil, fmt.Errorf("%w: its Transport is a %T; give an *http.Transport, or allow private addresses", ErrUnguarded, base)
	}
	// A caller's HTTP/2 hooks share its pool, whose connections were never judged.
	t.TLSNextProto = nil
	t.Protocols = new(http.Protocols)
	t.Protocols.SetHTTP1(true)
	if t.TLSClientConfig != nil {
		t.TLSClientConfig.NextProtos = nil
	}
	t.DisableKeepAlives = true
	t.MaxResponseHeaderBytes = limits.Header
	if c.AllowPrivate {
		return t, nil
	}
	if t.DialTLSContext != nil || t.DialTLS != nil || t.DialContext == nil && t.Dial != nil { //nolint:staticcheck // Deprecated hooks still dial.
		return nil, fmt.Errorf("%w: its Transport must dial through DialContext alone, unless private addresses are allowed", ErrUnguarded)
	}
	// A proxy would dial for us, out of sight.
	t.Proxy = nil
	if t.DialContext != nil {
		t.DialContext = guardDial(t.DialContext)
		return t, nil
	}
	// Control runs after the name is resolved and before each connect, so a name
	// cannot change its answer in between.
	dialer := net.Dialer{Resolver: c.resolver, Control: func(_, address string, _ syscall.RawConn) error { return judge(address) }}
	t.DialContext = dialer.DialContext
	return t, nil
}

// skipsProxy reports whether req would have gone through a proxy, but for the guard.
func (c Client) skipsProxy(req *http.Request) bool {
	proxy := http.ProxyFromEnvironment
	if c.HTTP != nil {
		if t, ok := c.HTTP.Transport.(*http.Transport); ok {
			proxy = t.Proxy
		}
	}
	if c.AllowPrivate || proxy == nil {
		return false
	}
	address, _ := proxy(req) // a setting that cannot be read names no proxy
	return address != nil
}

// proxySkipped shows no part of the proxy's URL, since any may hold a credential.
const proxySkipped = "the proxy that is set, as by HTTPS_PROXY, was not used, because it would hide whether an address is private; " +
	"to use it, allow private addresses: --allow-private-host, for discover --allow-private-directory, in Go AllowPrivate"

// guardDial is for a dialer that resolves names itself. Where it went shows only
// once it has connected, which is still before any byte is sent.
func guardDial(dial dialFunc) dialFunc {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		if _, err := netip.ParseAddrPort(address); err == nil {
			if err := judge(address); err != nil {
				return nil, err
			}
		}
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		if err := judge(fmt.Sprint(conn.RemoteAddr())); err != nil {
			_ = conn.Close()
			return nil, err
		}
		return conn, nil
	}
}

func judge(address string) error {
	remote, err := netip.ParseAddrPort(address)
	if err != nil {
		return fmt.Errorf("%w, and %q is not an IP address", ErrPrivateAddress, address)
	}
	if !public(remote.Addr()) {
		return fmt.Errorf("%w, and %s is one", ErrPrivateAddress, remote.Addr())
	}
	return nil
}

// public is false for all that IANA's special-purpose registries mark as not
// globally reachable, and for an IPv6 address that stands for such an IPv4 one.
func public(addr netip.Addr) bool {
	addr = addr.WithZone("").Unmap()
	in := func(prefixes ...string) bool {
		return slices.ContainsFunc(prefixes, func(p string) bool { return netip.MustParsePrefix(p).Contains(addr) })
	}
	b := addr.As16()
	switch {
	case !addr.IsGlobalUnicast() || addr.IsPrivate():
		return false
	case addr.Is4():
		return !in(
			"0.0.0.0/8",        // this network
			"100.64.0.0/10",    // carrier-grade NAT
			"168.63.129.16/32", // Azure's host services
			"192.0.0.0/24",     // protocol assignments, whose anycast addresses reach the nearest router
			"192.88.99.0/24",   // 6to4 and 6a44 relays
			"198.18.0.0/15",    // benchmarking
			"240.0.0.0/4",      // reserved

			"192.0.2.0/24", "198.51.100.0/24", "203.0.113.0/24", // documentation
		)
	case in("64:ff9b::/96"): // NAT64
		return public(netip.AddrFrom4([4]byte(b[12:])))
	case in("2002::/16"): // 6to4
		return public(netip.AddrFrom4([4]byte(b[2:6])))
	case in("2001::/23"): // protocol assignments, such as Teredo and benchmarking
		return in("2001:3::/32", "2001:4:112::/48", "2001:20::/28", "2001:30::/28")
	default:
		// Only 2000::/3 is allocated to the Internet. The two others are for documentation.
		return in("2000::/3") && !in("2001:db8::/32", "3fff::/20")
	}
}
