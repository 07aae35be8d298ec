package main

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

	flyway "github.com/murmurations-ai/flyway-go"
)

// serveFlags are the flags of serve.
type serveFlags struct {
	listen, certFile, keyFile string
	sync                      bool
}

func (a *app) serveCommand() *cobra.Command {
	var flags serveFlags
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Take signals over HTTP, and serve your identity",
		Long: `Take signals at POST /flyway/inbox, and serve your identity. Only --sync needs the
signing key. Peers use only HTTPS: put a TLS proxy in front, or give a certificate,
which is read again when it is renewed.
Tell peers the address with: flyway init --inbox-url`,
		Example: "  flyway serve\n  flyway serve --sync --listen :443 --tls-cert cert.pem --tls-key key.pem",
		Args:    cobra.NoArgs,
		RunE: a.opened(func(ctx context.Context, m *flyway.Murmuration, _ []string) (report, error) {
			return nil, a.serve(ctx, m, flags)
		}),
	}
	f := cmd.Flags()
	f.StringVar(&flags.listen, "listen", "127.0.0.1:8080", "the `ADDRESS` to listen on")
	f.StringVar(&flags.certFile, "tls-cert", "", "serve HTTPS with the certificate in this PEM `FILE`")
	f.StringVar(&flags.keyFile, "tls-key", "", "the certificate's key, as a PEM `FILE`")
	f.BoolVar(&flags.sync, "sync", false, "also do what flyway sync does, again and again")
	a.privateFlag(cmd, "allow-private-host")
	cmd.MarkFlagsRequiredTogether("tls-cert", "tls-key")
	return cmd
}

// serve runs until it is interrupted, and then finishes the requests in hand.
func (a *app) serve(ctx context.Context, m *flyway.Murmuration, flags serveFlags) error {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	log := a.logger()
	listener, err := a.listen(ctx, flags, log)
	if err != nil {
		return err
	}
	server := &http.Server{
		Handler:           m.Handler(nil),
		ReadHeaderTimeout: 5 * time.Second,
		ReadTimeout:       30 * time.Second,
		WriteTimeout:      60 * time.Second,
		IdleTimeout:       60 * time.Second,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          slog.NewLogLogger(sparing{log.Handler(), &rate.Sometimes{First: 10, Interval: time.Minute}}, slog.LevelWarn),
	}
	log.InfoContext(ctx, "listening", "address", listener.Addr().String(), "did", m.DID())

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return unless(server.Serve(listener), http.ErrServerClosed) })
	if flags.sync {
		group.Go(func() error { return unless(m.Run(ctx), context.Canceled) })
	}
	group.Go(func() error {
		<-ctx.Done()
		stop() // a second interrupt ends the process at once
		log.InfoContext(ctx, "shutting down")
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 30*time.Second)
		defer cancel()
		return server.Shutdown(ctx)
	})
	return group.Wait()
}

func unless(err, expected error) error {
	if errors.Is(err, expected) {
		return nil
	}
	return err
}

func (a *app) listen(ctx context.Context, flags serveFlags, log *slog.Logger) (net.Listener, error) {
	var c *certificate
	if flags.certFile != "" {
		c = &certificate{certFile: a.path(flags.certFile), keyFile: a.path(flags.keyFile), log: log}
		if err := c.load(); err != nil {
			return nil, err
		}
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", flags.listen)
	if err != nil || c == nil {
		return listener, err
	}
	return tls.NewListener(listener, &tls.Config{GetCertificate: c.get}), nil
}

// sparing logs only some of the server's complaints, since anyone can cause one
// by failing a handshake.
type sparing struct {
	slog.Handler
	some *rate.Sometimes
}

func (s sparing) Handle(ctx context.Context, r slog.Record) (err error) {
	s.some.Do(func() { err = s.Handler.Handle(ctx, r) })
	return err
}
