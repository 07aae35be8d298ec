// Command service is a murmuration that runs by itself: it takes signals over
// HTTP and acknowledges every tension. Any number of replicas may share one
// directory or PostgreSQL database.
//
//	service -did did:web:ops.example.org -url https://ops.example.org -peer did:web:design.example.org
package main

import (
	"context"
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

	flyway "github.com/murmurations-ai/flyway-go"
)

type config struct {
	did, name, url    string
	dir, database     string
	listen, cert, key string
	peers             []flyway.DID
	allowPrivate      bool
	sweep             time.Duration
}

func main() {
	var c config
	flag.StringVar(&c.did, "did", "", "our did:web, for the first start; empty opens what exists")
	flag.StringVar(&c.name, "name", "Service", "our source name, for the first start")
	flag.StringVar(&c.url, "url", "", "the HTTPS address at which peers reach this service, for the first start")
	flag.StringVar(&c.dir, "dir", ".", "the folder for the key, and for the records unless there is a database")
	flag.StringVar(&c.database, "postgres", os.Getenv("DATABASE_URL"), "keep the records in the database at this `URL`; also $DATABASE_URL")
	flag.StringVar(&c.listen, "listen", "127.0.0.1:8080", "the address to listen on")
	flag.StringVar(&c.cert, "tls-cert", "", "a PEM certificate; without one, put a TLS proxy in front")
	flag.StringVar(&c.key, "tls-key", "", "the certificate's PEM key")
	flag.BoolVar(&c.allowPrivate, "allow-private", false, "let requests reach loopback and private addresses")
	flag.DurationVar(&c.sweep, "sweep", time.Minute, "how often to catch up on unanswered and undelivered signals")
	flag.Func("peer", "a `DID` to recognize; may be repeated", func(s string) error {
		id, err := flyway.ParseDID(s)
		c.peers = append(c.peers, id)
		return err
	})
	flag.Lookup("postgres").DefValue = "" // the help must not show a password
	flag.Parse()

	log := slog.New(slog.NewTextHandler(os.Stderr, nil))
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, c, log)
	stop()
	if err != nil {
		log.Error("stopped", "error", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, c config, log *slog.Logger) error {
	if c.sweep <= 0 {
		return fmt.Errorf("-sweep must be above zero, not %s", c.sweep)
	}
	m, closeAll, err := open(ctx, c, log)
	if err != nil {
		return err
	}
	defer closeAll()
	if c.did != "" && c.did != m.DID().String() {
		return fmt.Errorf("the records belong to %s, not %s", m.DID(), c.did)
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", c.listen)
	if err != nil {
		return err
	}
	log.InfoContext(ctx, "listening", "address", listener.Addr().String(), "did", m.DID())

	s := &service{m: m, log: log, arrived: make(chan *flyway.Signal, 1024)}
	server := &http.Server{Handler: m.Handler(s.onSignal), ReadTimeout: 30 * time.Second, WriteTimeout: time.Minute}
	var wg sync.WaitGroup
	defer wg.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	wg.Go(func() { s.work(ctx, c.peers, c.sweep) })
	wg.Go(func() {
		<-ctx.Done()
		grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), 30*time.Second)
		defer cancel()
		s.report(grace, "shutting down", server.Shutdown(grace))
	})
	if c.cert == "" && c.key == "" {
		err = server.Serve(listener)
	} else {
		err = server.ServeTLS(listener, c.cert, c.key)
	}
	if errors.Is(err, http.ErrServerClosed) {
		return nil
	}
	return err
}
