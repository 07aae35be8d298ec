// Package gateway is an example of embedding the library. It hosts murmurations that
// acknowledge every tension. The command in examples/service runs it, and
// docs/embedding.md explains it. It is here to be copied, and is no part of the API.
package gateway

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"expvar"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/store/postgres"
)

// A Config says what a gateway hosts. Its Options must have a Logger.
type Config struct {
	flyway.Options
	DID       flyway.DID    // of the main murmuration; zero opens the one in Dir
	Name, URL string        // for the first start
	Tenants   []flyway.DID  // further murmurations, each served at the address in its DID
	Peers     []flyway.DID  // whom every murmuration recognizes
	Sweep     time.Duration // how often to try a peer that is not yet recognized
	Rotate    bool          // whether to replace each key on starting
	Allowance int           // as in flyway.HandlerOptions
	DB        *sql.DB       // nil keeps the records in folders
}

// A Gateway serves its murmurations over HTTP, and does their background work.
type Gateway struct {
	Counters expvar.Map // by tenant; not published, since expvar's own page also shows the command line
	config   Config
	mux      http.ServeMux
	budget   flyway.Budget // shared, so that more tenants do not mean more memory under load
	jobs     []func()
	ready    []*atomic.Bool // whether each tenant's store took the last probe
}

// Open opens or creates each murmuration. The gateway works until ctx ends.
func Open(ctx context.Context, c Config) (*Gateway, error) {
	if c.Sweep <= 0 || c.DB != nil && c.DID.IsZero() {
		return nil, errors.New("-sweep must be above zero, and a database needs -did, which names the murmuration")
	}
	g := &Gateway{config: c}
	err := g.host(ctx, c.DID, c.Dir, c.URL, "/")
	for _, id := range c.Tenants {
		dir := c.Dir + "/tenants/" + strings.ReplaceAll(id.Path(), "/", "+")
		err = errors.Join(err, g.host(ctx, id, dir, "https://"+id.Path(), id.Path()+"/"))
	}
	return g, err
}

// ServeHTTP also answers /readyz. It goes by the last probes, so that asking causes no write.
func (g *Gateway) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path != "/readyz" {
		g.mux.ServeHTTP(w, r)
	} else if slices.ContainsFunc(g.ready, func(ready *atomic.Bool) bool { return !ready.Load() }) {
		http.Error(w, "not ready", http.StatusServiceUnavailable)
	}
}

// Run does the background work, and returns once the context given to [Open] has ended.
func (g *Gateway) Run() {
	var running sync.WaitGroup
	for _, job := range g.jobs {
		running.Go(job)
	}
	running.Wait()
}

// host opens or creates one murmuration, mounts its handler, and adds its jobs.
func (g *Gateway) host(ctx context.Context, id flyway.DID, dir, url, pattern string) error {
	opts, counts, ready := g.config.Options, counters{new(expvar.Map)}, new(atomic.Bool)
	opts.Dir, opts.OnSync = dir, counts.pass
	profile := flyway.Profile{DID: id, Name: g.config.Name, Mode: peers.Persistent}
	if url != "" {
		profile.InboxURL = strings.TrimSuffix(url, "/") + "/flyway/inbox"
	}
	m, err := initOrOpen(ctx, g.config.DB, opts, profile)
	if err == nil && g.config.Rotate {
		_, err = m.Rotate(ctx, nil)
	}
	if err != nil {
		return err
	}
	g.Counters.Set(m.DID().String(), counts)
	g.ready = append(g.ready, ready)
	serving := flyway.HandlerOptions{Budget: &g.budget, Allowance: g.config.Allowance, OnAnswer: counts.answer}
	g.mux.Handle(pattern, m.HandlerWith(serving))
	handle := func(ctx context.Context, e flyway.Event) error { return g.acknowledge(ctx, m, e) }
	g.jobs = append(g.jobs, func() { _ = m.Run(ctx) }, func() { _ = m.Consume(ctx, "gateway", handle, nil) })
	g.repeat(ctx, m, 2*time.Second, func() (bool, error) {
		err := m.Ready(ctx)
		ready.Store(err == nil)
		return false, err
	})
	for _, peer := range g.config.Peers {
		g.repeat(ctx, m, g.config.Sweep, func() (bool, error) { return g.recognize(ctx, m, peer) })
	}
	return nil
}

// initOrOpen opens the murmuration, and first creates it if p has a DID and it does not exist.
func initOrOpen(ctx context.Context, db *sql.DB, opts flyway.Options, p flyway.Profile) (*flyway.Murmuration, error) {
	if p.DID.IsZero() {
		return flyway.Open(ctx, opts)
	}
	if db != nil {
		var err error
		if opts.Store, err = postgres.Open(ctx, db, p.DID.String()); err != nil {
			return nil, err
		}
	}
	m, err := flyway.Init(ctx, opts, p)
	if errors.Is(err, peers.ErrInitialized) {
		m, err = flyway.Open(ctx, opts)
	}
	if err == nil && m.DID() != p.DID {
		return nil, fmt.Errorf("the records belong to %s, not %s", m.DID(), p.DID)
	}
	return m, err
}

// repeat adds a job that calls step, with pauses, until it is done or ctx ends.
func (g *Gateway) repeat(ctx context.Context, m *flyway.Murmuration, pause time.Duration, step func() (bool, error)) {
	g.jobs = append(g.jobs, func() {
		for ctx.Err() == nil {
			done, err := step()
			if err != nil && ctx.Err() == nil {
				g.config.Logger.WarnContext(ctx, "failed", "error", err, "tenant", m.DID())
			}
			if done {
				return
			}
			select {
			case <-time.After(pause):
			case <-ctx.Done():
			}
		}
	})
}

// recognize trusts a peer, unless a person has unrecognized it. A restart must not undo that.
func (g *Gateway) recognize(ctx context.Context, m *flyway.Murmuration, id flyway.DID) (done bool, _ error) {
	peer, err := m.Resolve(ctx, id)
	if err != nil {
		return false, err
	}
	if _, err := m.Recognize(ctx, peer, &flyway.RecognizeOptions{KeepWithdrawn: true}); err != nil {
		return errors.Is(err, peers.ErrWithdrawn), err
	}
	g.config.Logger.InfoContext(ctx, "recognized", "peer", id, "fingerprint", peer.Fingerprint(), "tenant", m.DID())
	return true, nil
}

// counters are one tenant's. Each name is made of a few known words, so strangers cannot add to them.
type counters struct{ *expvar.Map }

func (c counters) answer(_ context.Context, a flyway.Answer) {
	c.Add(strings.TrimSpace(fmt.Sprintf("answers %d %s", a.Status, string(a.Code))), 1)
}

func (c counters) pass(_ context.Context, s *flyway.Synced, err error) {
	c.Add("passes", 1)
	if err != nil {
		c.Add("passes failed", 1)
		return // s.Left may lack some
	}
	undelivered := new(expvar.Map)
	for _, d := range s.Left {
		undelivered.Add(string(cmp.Or(d.Receipt.Cause, "other")), 1)
	}
	c.Set("undelivered", undelivered)
}

// acknowledge is the part that a real service would replace.
func (g *Gateway) acknowledge(ctx context.Context, m *flyway.Murmuration, e flyway.Event) error {
	if e.Type != flyway.EventReceived || e.Signal == nil || e.Signal.Kind() != envelope.KindTension {
		return nil
	}
	_, err := m.Respond(ctx, e.Signal, flyway.Response{Decision: flyway.Acknowledge, Reason: "Noted."}, nil)
	if errors.Is(err, inbox.ErrAnswered) || errors.Is(err, inbox.ErrNotAllowed) {
		return nil // trying again would change nothing
	}
	if err == nil {
		g.config.Logger.InfoContext(ctx, "acknowledged", "from", e.Peer, "id", e.ID, "tenant", m.DID())
	}
	return err
}
