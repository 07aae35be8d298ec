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

// transport returns a transport for one call, with the settings of base. Unless private
// addresses are allowed, it connects only to public ones.
func (c Client) transport(base http.RoundTripper) (*http.Transport, error) {
	t := &http.Transport{Proxy: http.ProxyFromEnvironment}
	switch base := base.(type) {
	case nil:
	case *http.Transport:
		t = base.Clone()
	default:
		return nil, fmt.Errorf("%w: its Transport is a %T; "+
			"give an *http.Transport, or allow private addresses", ErrUnguarded, base)
	}
	// Use HTTP/1 only. The caller's HTTP/2 hooks would reuse connections from its own
	// pool, whose addresses we have not checked.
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
	if bypassesDialContext(t) {
		return nil, fmt.Errorf("%w: its Transport must dial through DialContext alone, "+
			"unless private addresses are allowed", ErrUnguarded)
	}
	// A proxy would connect for us, and we could not see to which address.
	t.Proxy = nil
	if t.DialContext != nil {
		t.DialContext = guardDial(t.DialContext)
		return t, nil
	}
	// Control runs after the name is resolved and before each connect, so a name
	// cannot change its answer in between.
	dialer := net.Dialer{
		Resolver: c.resolver,
		Control:  func(_, address string, _ syscall.RawConn) error { return checkAddress(address) },
	}
	t.DialContext = dialer.DialContext
	return t, nil
}

// bypassesDialContext reports whether t connects through a hook that we do not guard.
//
//nolint:staticcheck // net/http still calls its older hooks, so they must be checked.
func bypassesDialContext(t *http.Transport) bool {
	dialsTLS := t.DialTLSContext != nil || t.DialTLS != nil
	usesOldDial := t.DialContext == nil && t.Dial != nil
	return dialsTLS || usesOldDial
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

// proxySkipped explains a failure that using the proxy might have avoided. It shows no part
// of the proxy's URL, since any part may hold a credential.
const proxySkipped = "the proxy that is set, as by HTTPS_PROXY, was not used, " +
	"because it would hide whether an address is private; " +
	"to use it, allow private addresses: " +
	"--allow-private-host, for discover --allow-private-directory, in Go AllowPrivate"

// guardDial adds the address check to the caller's own dialer. That dialer resolves names
// itself, so the address behind a name can be checked only once it has connected. That is
// still before any byte is sent.
func guardDial(dial dialFunc) dialFunc {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		if _, err := netip.ParseAddrPort(address); err == nil {
			if err := checkAddress(address); err != nil {
				return nil, err
			}
		}
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		if err := checkAddress(fmt.Sprint(conn.RemoteAddr())); err != nil {
			_ = conn.Close()
			return nil, err
		}
		return conn, nil
	}
}

// checkAddress returns [ErrPrivateAddress] unless address is a public IP address and a port.
func checkAddress(address string) error {
	remote, err := netip.ParseAddrPort(address)
	if err != nil {
		return fmt.Errorf("%w, and %q is not an IP address", ErrPrivateAddress, address)
	}
	if !IsPublic(remote.Addr()) {
		return fmt.Errorf("%w, and %s is one", ErrPrivateAddress, remote.Addr())
	}
	return nil
}

// IsPublic reports whether an address is on the Internet. It is false for all that IANA's
// special-purpose registries mark as not globally reachable, and for an IPv6 address that
// stands for such an IPv4 one.
func IsPublic(addr netip.Addr) bool {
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
		return IsPublic(netip.AddrFrom4([4]byte(b[12:])))
	case in("2002::/16"): // 6to4
		return IsPublic(netip.AddrFrom4([4]byte(b[2:6])))
	case in("2001::/23"): // protocol assignments, such as Teredo and benchmarking
		return in("2001:3::/32", "2001:4:112::/48", "2001:20::/28", "2001:30::/28")
	default:
		// Only 2000::/3 is allocated to the Internet. The two others are for documentation.
		return in("2000::/3") && !in("2001:db8::/32", "3fff::/20")
	}
}
