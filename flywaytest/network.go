// Package flywaytest gives your tests a network of murmurations in memory. Most
// users need only the root package; this one is for their tests.
//
// Signals and identities travel through the real HTTP handler and gate, but no
// socket is opened, and no HTTP request leaves the network. A host can be down,
// the clock can be moved, and a member can change its key.
//
// [Network.Add] makes a peer for the code under test. That code joins the network
// by opening its murmuration with [Network.Options] and serving its handler with
// [Network.Handle].
package flywaytest

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	flyway "github.com/murmurations-ai/flyway-go"
)

// A Network is a set of hosts that share a clock. It is safe for concurrent use,
// but a method that fails calls t.Fatalf, so call those from the test's goroutine.
type Network struct {
	t     testing.TB
	ahead atomic.Int64 // how far the clock is ahead of the system's, in nanoseconds

	mu      sync.Mutex
	hosts   map[string]http.Handler
	down    map[string]bool
	members []*Member
}

// New returns an empty network.
func New(t testing.TB) *Network {
	return &Network{t: t, hosts: map[string]http.Handler{}, down: map[string]bool{}}
}

// Now is the network's clock: the system's, plus every [Network.Advance].
func (n *Network) Now() time.Time { return time.Now().Add(time.Duration(n.ahead.Load())) }

// Advance moves the clock, also backwards.
func (n *Network) Advance(d time.Duration) { n.ahead.Add(int64(d)) }

// Options returns the options that put a murmuration on the network: its client
// and its clock, with GitHub off. Add a Dir, or a Store and a Signer.
func (n *Network) Options() flyway.Options {
	return flyway.Options{
		HTTPClient:      &http.Client{Transport: roundTripper{n}},
		AllowPrivate:    true,
		NoGitHubDefault: true,
		Now:             n.Now,
	}
}

// Handle serves a host, such as "gateway.test", in place of any earlier handler.
func (n *Network) Handle(host string, h http.Handler) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.hosts[host] = h
}

// setDown makes every request to a host fail, or succeed again.
func (n *Network) setDown(host string, down bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.down[host] = down
}

// A roundTripper hands each request to its host's handler, in the caller's goroutine.
type roundTripper struct{ *Network }

func (rt roundTripper) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.Body != nil {
		defer func() { _ = r.Body.Close() }()
	}
	rt.mu.Lock()
	handler := rt.hosts[r.URL.Host]
	down := rt.down[r.URL.Host]
	rt.mu.Unlock()
	switch {
	case r.Context().Err() != nil:
		return nil, r.Context().Err()
	case handler == nil:
		return nil, fmt.Errorf("the test network has no host %s", r.URL.Host)
	case down:
		return nil, fmt.Errorf("%s is down", r.URL.Host)
	}
	served := httptest.NewRequestWithContext(r.Context(), r.Method, r.URL.String(), r.Body)
	served.Header = r.Header.Clone()
	served.ContentLength = r.ContentLength
	recorder := httptest.NewRecorder()
	handler.ServeHTTP(recorder, served)
	if err := r.Context().Err(); err != nil {
		return nil, err // the client had stopped waiting
	}
	reply := recorder.Result()
	reply.Request = r
	return reply, nil
}

// check ends the test if err is not nil.
func (n *Network) check(doing string, err error) {
	n.t.Helper()
	if err != nil {
		n.t.Fatalf("flywaytest: %s: %v", doing, err)
	}
}
