// Package gateway is an example of embedding the library. It hosts murmurations that
// acknowledge every tension. The command in examples/service runs it, and
// docs/embedding.md explains it. It is here to be copied, and is no part of the API.
package gateway

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync"
	"time"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/store"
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
	DB        *sql.DB       // nil keeps the records in folders
}

// A Gateway serves its murmurations over HTTP, and does their background work.
type Gateway struct {
	config Config
	mux    http.ServeMux
	budget flyway.Budget // shared, so that more tenants do not mean more memory under load
	jobs   []func()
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

func (g *Gateway) ServeHTTP(w http.ResponseWriter, r *http.Request) { g.mux.ServeHTTP(w, r) }

// Run does the background work, and returns once the context given to [Open] has ended.
func (g *Gateway) Run() {
	var running sync.WaitGroup
	for _, job := range g.jobs {
		running.Go(job)
	}
	running.Wait()
}

// host opens or creates one murmuration, mounts its handler, and adds its jobs.
func (g *Gateway) host(ctx context.Context, id flyway.DID, dir, url, pattern string) (err error) {
	opts := g.config.Options
	opts.Dir = dir
	if opts.Store, err = g.openStore(ctx, id, dir); err != nil {
		return err
	}
	profile := flyway.Profile{DID: id, Name: g.config.Name, Mode: peers.Persistent}
	if url != "" {
		profile.InboxURL = strings.TrimSuffix(url, "/") + "/flyway/inbox"
	}
	m, err := initOrOpen(ctx, opts, profile)
	if err == nil && g.config.Rotate {
		_, err = m.Rotate(ctx, nil)
	}
	if err != nil {
		return err
	}
	g.mux.Handle(pattern, m.HandlerWith(flyway.HandlerOptions{Budget: &g.budget}))
	g.jobs = append(g.jobs, func() { _ = m.Run(ctx) })
	g.repeat(ctx, time.Second, func() (bool, error) { return false, consume(ctx, m, opts.Store, g.acknowledge) })
	for _, peer := range g.config.Peers {
		g.repeat(ctx, g.config.Sweep, func() (bool, error) { return g.recognize(ctx, m, peer) })
	}
	return nil
}

func (g *Gateway) openStore(ctx context.Context, id flyway.DID, dir string) (store.Store, error) {
	if g.config.DB != nil {
		return postgres.Open(ctx, g.config.DB, id.String())
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return nil, err
	}
	return store.OpenDir(dir)
}

// initOrOpen opens the murmuration, and first creates it if p has a DID and it does not exist.
// It fails if the records belong to another DID.
func initOrOpen(ctx context.Context, opts flyway.Options, p flyway.Profile) (*flyway.Murmuration, error) {
	if p.DID.IsZero() {
		return flyway.Open(ctx, opts)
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
func (g *Gateway) repeat(ctx context.Context, pause time.Duration, step func() (done bool, _ error)) {
	g.jobs = append(g.jobs, func() {
		for ctx.Err() == nil {
			done, err := step()
			if err != nil && ctx.Err() == nil {
				g.config.Logger.WarnContext(ctx, "failed", "error", err)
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
	g.config.Logger.InfoContext(ctx, "recognized", "peer", id, "fingerprint", peer.Fingerprint())
	return true, nil
}

type eventHandler func(context.Context, *flyway.Murmuration, flyway.Event) error

// consume hands each event to handle at least once, in order, also across restarts.
func consume(ctx context.Context, m *flyway.Murmuration, s store.Store, handle eventHandler) error {
	cursor, err := s.Get(ctx, ".gateway/cursor", 1<<10)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return err
	}
	for event, err := range m.Events(ctx, string(cursor)) {
		if err == nil {
			err = handle(ctx, m, event)
		}
		if err == nil || errors.Is(err, flyway.ErrCursor) { // a cursor that is refused becomes the empty one
			err = store.Put(ctx, s, ".gateway/cursor", []byte(event.Cursor))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// acknowledge is the part that a real service would replace.
func (g *Gateway) acknowledge(ctx context.Context, m *flyway.Murmuration, e flyway.Event) error {
	if e.Type != flyway.EventReceived || e.Signal == nil {
		return nil
	}
	tension, ok := e.Signal.Body().(flyway.Tension)
	if !ok {
		return nil
	}
	answer := flyway.Response{Decision: flyway.Acknowledge, Reason: "Noted by our service."}
	_, err := m.Respond(ctx, e.Signal, answer, nil)
	if errors.Is(err, inbox.ErrAnswered) || errors.Is(err, inbox.ErrNotAllowed) {
		return nil // trying again would change nothing
	}
	if err == nil {
		g.config.Logger.InfoContext(ctx, "acknowledged", "from", e.Peer, "id", e.ID, "conditions", tension.Conditions)
	}
	return err
}
