// Command service is a gateway whose murmurations acknowledge every tension. See docs/embedding.md.
package main

import (
	"context"
	"database/sql"
	"errors"
	"flag"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"strings"
	"sync"
	"syscall"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib" // the driver is the importer's choice
	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/store"
	"github.com/murmurations-ai/flyway-go/store/postgres"
)

type gateway struct {
	flyway.Options
	did            flyway.DID
	name, url      string
	tenants, peers []flyway.DID
	rotate         bool
	sweep          time.Duration
	db             *sql.DB // nil keeps the records in folders
	mux            http.ServeMux
	budget         flyway.Budget
	jobs           []func()
}

func main() {
	g := &gateway{Options: flyway.Options{Logger: slog.New(slog.NewTextHandler(os.Stderr, nil))}}
	flag.TextVar(&g.did, "did", flyway.DID{}, "our did:web, for the first start; empty opens what exists")
	flag.StringVar(&g.name, "name", "Service", "our source name, for the first start")
	flag.StringVar(&g.url, "url", "", "the HTTPS address at which peers reach -did, for the first start")
	flag.StringVar(&g.Dir, "dir", ".", "the folder for keys, and for the records unless there is a database")
	flag.Func("tenant", "the `DID` of a further murmuration, served at that address; may be repeated", addTo(&g.tenants))
	flag.Func("peer", "a `DID` to recognize; may be repeated", addTo(&g.peers))
	flag.BoolVar(&g.rotate, "rotate", false, "replace each key on starting; running replicas take the new ones up")
	flag.BoolVar(&g.AllowPrivate, "allow-private", false, "let requests reach loopback and private addresses")
	flag.DurationVar(&g.sweep, "sweep", time.Minute, "how often to try a -peer that is not yet recognized")
	database := flag.String("postgres", os.Getenv("DATABASE_URL"), "keep the records in the database at this `URL`; also $DATABASE_URL")
	listen := flag.String("listen", "127.0.0.1:8080", "the address to listen on")
	cert := flag.String("tls-cert", "", "a PEM certificate; without one, put a TLS proxy in front")
	key := flag.String("tls-key", "", "the certificate's PEM key")
	flag.Lookup("postgres").DefValue = "" // the help must not show a password
	flag.Parse()
	if err := g.run(*database, *listen, *cert, *key); !errors.Is(err, http.ErrServerClosed) {
		g.Logger.Error("stopped", "error", err)
		os.Exit(1)
	}
}

func addTo(list *[]flyway.DID) func(string) error {
	return func(text string) error {
		id, err := flyway.ParseDID(text)
		*list = append(*list, id)
		return err
	}
}

func (g *gateway) run(database, listen, cert, key string) (err error) {
	if database != "" {
		if g.db, err = sql.Open("pgx", database); err != nil {
			return err
		}
		g.db.SetMaxOpenConns(8)
		g.db.SetMaxIdleConns(8)
	}
	var running sync.WaitGroup
	defer running.Wait()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", listen)
	if err = errors.Join(err, g.open(ctx)); err != nil {
		return err
	}
	g.Logger.InfoContext(ctx, "listening", "address", listener.Addr().String(), "did", g.did)
	server := &http.Server{Handler: &g.mux, ReadHeaderTimeout: 5 * time.Second, ReadTimeout: 30 * time.Second, WriteTimeout: time.Minute}
	for _, job := range append(g.jobs, func() { <-ctx.Done(); _ = server.Shutdown(context.WithoutCancel(ctx)) }) {
		running.Go(job)
	}
	if cert == "" && key == "" {
		return server.Serve(listener)
	}
	return server.ServeTLS(listener, cert, key)
}

func (g *gateway) open(ctx context.Context) error {
	if g.sweep <= 0 || g.db != nil && g.did.IsZero() {
		return errors.New("-sweep must be above zero, and a database needs -did, which names the murmuration")
	}
	err := g.host(ctx, g.did, g.Dir, g.url, "/")
	for _, id := range g.tenants {
		err = errors.Join(err, g.host(ctx, id, g.Dir+"/tenants/"+strings.ReplaceAll(id.Path(), "/", "+"), "https://"+id.Path(), id.Path()+"/"))
	}
	return err
}

// host opens or creates one murmuration, mounts its handler, and adds its jobs.
func (g *gateway) host(ctx context.Context, id flyway.DID, dir, url, pattern string) (err error) {
	opts, profile := g.Options, flyway.Profile{DID: id, Name: g.name, Mode: peers.Persistent}
	if opts.Dir = dir; url != "" {
		profile.InboxURL = strings.TrimSuffix(url, "/") + "/flyway/inbox"
	}
	if g.db != nil {
		opts.Store, err = postgres.Open(ctx, g.db, id.String())
	} else if err = os.MkdirAll(dir, 0o777); err == nil {
		opts.Store, err = store.OpenDir(dir)
	}
	var m *flyway.Murmuration
	if err == nil && !id.IsZero() {
		m, err = flyway.Init(ctx, opts, profile)
	}
	if m == nil && (err == nil || errors.Is(err, peers.ErrInitialized)) {
		m, err = flyway.Open(ctx, opts) // an earlier start or another replica created it
	}
	if err == nil && !id.IsZero() && id != m.DID() {
		return errors.New("the records belong to " + m.DID().String() + ", not " + id.String())
	} else if err == nil && g.rotate {
		_, err = m.Rotate(ctx, nil)
	}
	if err != nil {
		return err
	}
	g.mux.Handle(pattern, m.HandlerWith(flyway.HandlerOptions{Budget: &g.budget}))
	g.jobs = append(g.jobs, func() { _ = m.Run(ctx) })
	g.repeat(ctx, time.Second, func() (bool, error) { return false, consume(ctx, m, opts.Store, g.acknowledge) })
	for _, id := range g.peers {
		g.repeat(ctx, g.sweep, func() (bool, error) {
			peer, err := m.Resolve(ctx, id)
			if err == nil { // KeepWithdrawn, since a restart must not undo a withdrawal
				if _, err = m.Recognize(ctx, peer, &flyway.RecognizeOptions{KeepWithdrawn: true}); err == nil {
					g.Logger.InfoContext(ctx, "recognized", "peer", id, "fingerprint", peer.Fingerprint())
				}
			}
			return err == nil || errors.Is(err, peers.ErrWithdrawn), err
		})
	}
	return nil
}

// repeat adds a job that calls step, with pauses, until it is done or the service stops.
func (g *gateway) repeat(ctx context.Context, pause time.Duration, step func() (done bool, _ error)) {
	g.jobs = append(g.jobs, func() {
		for done, err := false, error(nil); !done && ctx.Err() == nil; {
			if done, err = step(); err != nil && ctx.Err() == nil {
				g.Logger.WarnContext(ctx, "failed", "error", err)
			}
			select {
			case <-time.After(pause):
			case <-ctx.Done():
			}
		}
	})
}

// consume hands each event to handle at least once, in order, also across restarts.
func consume(ctx context.Context, m *flyway.Murmuration, s store.Store, handle func(context.Context, *flyway.Murmuration, flyway.Event) error) error {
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
func (g *gateway) acknowledge(ctx context.Context, m *flyway.Murmuration, e flyway.Event) error {
	if e.Type != flyway.EventReceived || e.Signal == nil || e.Signal.Kind() != "tension" {
		return nil
	}
	_, err := m.Respond(ctx, e.Signal, flyway.Response{Decision: flyway.Acknowledge, Reason: "Noted by our service."}, nil)
	if err == nil {
		g.Logger.InfoContext(ctx, "acknowledged", "from", e.Peer, "id", e.ID, "conditions", e.Signal.Body().(flyway.Tension).Conditions)
	} else if errors.Is(err, inbox.ErrAnswered) || errors.Is(err, inbox.ErrNotAllowed) {
		return nil // trying again would change nothing
	}
	return err
}
