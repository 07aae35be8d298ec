package main

import (
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/time/rate"

	flyway "github.com/murmurations-ai/flyway-go"
)

func (a *app) serveCommand() *cobra.Command {
	var listen, certFile, keyFile string
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Take signals over HTTP, and serve your identity",
		Long: `Take signals at POST /flyway/inbox, and serve your identity. It needs no signing
key. Peers use only HTTPS: put a TLS proxy in front, or give a certificate, which is
read again when it is renewed.
Tell peers the address with: flyway init --inbox-url`,
		Example: "  flyway serve\n  flyway serve --listen :443 --tls-cert cert.pem --tls-key key.pem",
		Args:    cobra.NoArgs,
		RunE: a.opened(func(ctx context.Context, m *flyway.Murmuration, _ []string) (report, error) {
			ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
			defer stop()
			log := a.logger()
			var config *tls.Config
			if certFile != "" {
				c := &certificate{certFile: a.path(certFile), keyFile: a.path(keyFile), log: log}
				if err := c.load(); err != nil {
					return nil, err
				}
				config = &tls.Config{GetCertificate: c.get}
			}
			listener, err := new(net.ListenConfig).Listen(ctx, "tcp", listen)
			if err != nil {
				return nil, err
			}
			if config != nil {
				listener = tls.NewListener(listener, config)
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
			failed := make(chan error, 1)
			go func() { failed <- server.Serve(listener) }()
			log.InfoContext(ctx, "listening", "address", listener.Addr().String(), "did", m.DID())
			select {
			case err := <-failed:
				return nil, err
			case <-ctx.Done():
			}
			stop() // a second interrupt ends the process at once
			log.InfoContext(ctx, "shutting down")
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 30*time.Second)
			defer cancel()
			return nil, server.Shutdown(ctx)
		}),
	}
	f := cmd.Flags()
	f.StringVar(&listen, "listen", "127.0.0.1:8080", "the `ADDRESS` to listen on")
	f.StringVar(&certFile, "tls-cert", "", "serve HTTPS with the certificate in this PEM `FILE`")
	f.StringVar(&keyFile, "tls-key", "", "the certificate's key, as a PEM `FILE`")
	cmd.MarkFlagsRequiredTogether("tls-cert", "tls-key")
	return cmd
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
