package cli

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
	"github.com/murmurations-ai/flyway-go/internal/mcp"
	"github.com/murmurations-ai/flyway-go/internal/ops"
)

type serveFlags struct {
	listen, certFile, keyFile string
	sync                      bool
	allowance                 int
}

func (a *app) serveCommand() *cobra.Command {
	var flags serveFlags
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Take signals over HTTP, and serve your identity",
		Long: `Take signals at POST /flyway/inbox, and serve your identity. Only --sync needs the
signing key. Peers use only HTTPS: put a TLS proxy in front, or give a certificate,
which is read again when it is renewed. GET /readyz answers 200, or 503 while the
repository cannot be written.
Tell peers the address with: flyway init --inbox-url`,
		Example: "  flyway serve\n  flyway serve --sync --listen :443 --tls-cert cert.pem --tls-key key.pem",
		Args:    cobra.NoArgs,
		RunE: a.inSession(func(ctx context.Context, s *ops.Session, _ []string) error {
			return a.serve(ctx, s.Murmuration(), flags)
		}),
	}
	f := cmd.Flags()
	f.StringVar(&flags.listen, "listen", "127.0.0.1:8080", "the `ADDRESS` to listen on")
	f.StringVar(&flags.certFile, "tls-cert", "", "serve HTTPS with the certificate in this PEM `FILE`")
	f.StringVar(&flags.keyFile, "tls-key", "", "the certificate's key, as a PEM `FILE`")
	f.BoolVar(&flags.sync, "sync", false, "also do what flyway sync does, again and again")
	f.IntVar(&flags.allowance, "allowance", 0,
		"the `NUMBER` of new signals that each peer may send in an hour: 2000 if zero, any if negative")
	a.privateFlag(cmd, "allow-private-host")
	cmd.MarkFlagsRequiredTogether("tls-cert", "tls-key")
	return cmd
}

// serve runs until it is interrupted, and then finishes the requests in hand.
func (a *app) serve(ctx context.Context, m *flyway.Murmuration, flags serveFlags) error {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	a.serving = m.DID().String()
	log := a.workspace.Logger
	listener, err := a.listen(ctx, flags, log)
	if err != nil {
		return err
	}
	errorLog := sampledLog{log.Handler(), &rate.Sometimes{First: 10, Interval: time.Minute}}
	handler := m.HandlerWith(flyway.HandlerOptions{Allowance: flags.allowance})
	server := &http.Server{
		Handler:           withReadiness(handler, m.Ready, log),
		ReadHeaderTimeout: 5 * time.Second,
		ReadTimeout:       30 * time.Second,
		WriteTimeout:      60 * time.Second,
		IdleTimeout:       60 * time.Second,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          slog.NewLogLogger(errorLog, slog.LevelWarn),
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

// unless returns err, or nil if it is the expected one.
func unless(err, expected error) error {
	if errors.Is(err, expected) {
		return nil
	}
	return err
}

// listen listens with TLS if the flags name a certificate, and otherwise without.
func (a *app) listen(ctx context.Context, flags serveFlags, log *slog.Logger) (net.Listener, error) {
	var c *certificate
	if flags.certFile != "" {
		c = &certificate{certFile: a.workspace.Path(flags.certFile), keyFile: a.workspace.Path(flags.keyFile), log: log}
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

// A sampledLog passes on only some of the server's complaints, since anyone can cause
// one by failing a handshake.
type sampledLog struct {
	slog.Handler
	some *rate.Sometimes
}

func (s sampledLog) Handle(ctx context.Context, r slog.Record) (err error) {
	s.some.Do(func() { err = s.Handler.Handle(ctx, r) })
	return err
}

func (a *app) mcpCommand() *cobra.Command {
	var opts mcp.Options
	cmd := &cobra.Command{
		Use:   "mcp",
		Short: "Serve the commands as MCP tools on standard input and output",
		Long: `Serve this murmuration to an MCP client, which can then sign in its name.
No tool replaces your key, forces a peer's change of key, or approves a draft.`,
		Example: "  flyway mcp -C ~/ops\n  flyway mcp -C ~/ops --git\n  flyway mcp -C ~/ops --read-only",
		Args:    cobra.NoArgs,
		RunE: a.action(func(ctx context.Context, _ []string) error {
			// A client starts this command from its settings, with no shell in between.
			w := &a.workspace
			if err := refuseUnexpanded(w.Dir, w.Dir); err != nil {
				return err
			}
			if err := refuseUnexpanded(ops.ExpandHome(w.KeyFile), w.Path(w.KeyFile)); err != nil {
				return err
			}
			return mcp.Serve(ctx, w, version(), opts)
		}),
	}
	cmd.Flags().BoolVar(&opts.Git, "git", false, "let flyway_sync pull, commit and push, as flyway sync --git does")
	cmd.Flags().BoolVar(&opts.ReadOnly, "read-only", false, "offer only the tools that read our records, and contact nobody")
	cmd.MarkFlagsMutuallyExclusive("git", "read-only")
	a.privateFlag(cmd, "allow-private-host")
	return cmd
}
