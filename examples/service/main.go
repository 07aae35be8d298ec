// Command service runs the gateway of examples/gateway, whose murmurations acknowledge
// every tension. See docs/embedding.md.
package main

import (
	"context"
	"database/sql"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib" // the driver is the importer's choice

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/examples/gateway"
)

func main() {
	var c gateway.Config
	c.Logger = slog.New(slog.NewTextHandler(os.Stderr, nil))
	flag.TextVar(&c.DID, "did", flyway.DID{}, "our did:web, for the first start; empty opens what exists")
	flag.StringVar(&c.Name, "name", "Service", "our source name, for the first start")
	flag.StringVar(&c.URL, "url", "", "the HTTPS address at which peers reach -did, for the first start")
	flag.StringVar(&c.Dir, "dir", ".", "the folder for keys, and for the records unless there is a database")
	flag.Func("tenant", "the `DID` of a further murmuration, served at that address; may be repeated",
		addTo(&c.Tenants))
	flag.Func("peer", "a `DID` to recognize; may be repeated", addTo(&c.Peers))
	flag.BoolVar(&c.Rotate, "rotate", false, "replace each key on starting; running replicas take the new ones up")
	flag.BoolVar(&c.AllowPrivate, "allow-private", false, "let requests reach loopback and private addresses")
	flag.DurationVar(&c.Sweep, "sweep", time.Minute, "how often to try a -peer that is not yet recognized")
	flag.IntVar(&c.Allowance, "allowance", 0, "new signals an hour from each peer: 2000 if zero, any if negative")
	database := flag.String("postgres", "", "keep the records in the database at this `URL`; also $DATABASE_URL")
	*database = os.Getenv("DATABASE_URL") // as the flag's default, its password would show in the help
	listen := flag.String("listen", "127.0.0.1:8080", "the address to listen on")
	vars := flag.String("vars", "", "a private `ADDRESS` at which to serve the counters, as /debug/vars")
	cert := flag.String("tls-cert", "", "a PEM certificate; without one, put a TLS proxy in front")
	key := flag.String("tls-key", "", "the certificate's PEM key")
	flag.Parse()
	if err := run(c, *database, *listen, *vars, *cert, *key); !errors.Is(err, http.ErrServerClosed) {
		c.Logger.Error("stopped", "error", err)
		os.Exit(1)
	}
}

// addTo returns the parser of a flag that adds a DID to a list each time it is given.
func addTo(list *[]flyway.DID) func(string) error {
	return func(text string) error {
		id, err := flyway.ParseDID(text)
		*list = append(*list, id)
		return err
	}
}

// run serves until it is interrupted, and then waits for the requests and jobs in hand.
func run(c gateway.Config, database, listen, vars, cert, key string) (err error) {
	if database != "" {
		if c.DB, err = sql.Open("pgx", database); err != nil {
			return err
		}
		c.DB.SetMaxOpenConns(8)
		c.DB.SetMaxIdleConns(8)
	}
	var running sync.WaitGroup
	defer running.Wait()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	listener, listenErr := new(net.ListenConfig).Listen(ctx, "tcp", listen)
	g, openErr := gateway.Open(ctx, c)
	if err := errors.Join(listenErr, openErr); err != nil {
		return err
	}
	c.Logger.InfoContext(ctx, "listening", "address", listener.Addr().String(), "did", c.DID)
	server := &http.Server{
		Handler:           g,
		ReadHeaderTimeout: 5 * time.Second,
		ReadTimeout:       30 * time.Second,
		WriteTimeout:      time.Minute,
	}
	if vars != "" {
		if err := serveCounters(ctx, &running, c.Logger, vars, g); err != nil {
			return err
		}
	}
	running.Go(g.Run)
	running.Go(func() {
		<-ctx.Done()
		_ = server.Shutdown(context.WithoutCancel(ctx))
	})
	if cert == "" && key == "" {
		return server.Serve(listener)
	}
	return server.ServeTLS(listener, cert, key)
}

// serveCounters serves the gateway's counters in expvar's format until ctx ends. It leaves out
// the rest of expvar's page, since the command line may hold the database's password.
func serveCounters(
	ctx context.Context, running *sync.WaitGroup, log *slog.Logger, address string, g *gateway.Gateway,
) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return err
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /debug/vars", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = fmt.Fprintf(w, "{\"flyway\": %s}\n", &g.Counters)
	})
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 5 * time.Second}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	running.Go(func() { _ = server.Serve(listener) })
	log.InfoContext(ctx, "serving the counters", "address", listener.Addr().String())
	return nil
}
