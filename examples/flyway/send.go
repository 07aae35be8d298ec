package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/transport"
	"github.com/murmurations-ai/flyway-go/transport/git"
	"github.com/murmurations-ai/flyway-go/transport/github"
	"github.com/murmurations-ai/flyway-go/transport/webhook"
)

// An address is the part that all requests to send share.
type address struct {
	Peer           string `json:"peerDid" jsonschema:"A recognized peer's DID or name, or the path of its repository to deliver there."`
	Transport      string `json:"transport,omitempty" jsonschema:"By default local-fs for a path, else git for a peer recognized by a git URL, else url-webhook if the peer has an inbox URL, else its known folder, else github-pr. With none, the signal is only signed and recorded."`
	IdempotencyKey string `json:"idempotencyKey,omitempty" jsonschema:"Any text that names this request. Repeating the call with it returns the first signal, and signs no second one."`
}

var transports = []string{"local-fs", "github-pr", "url-webhook", "git", transport.NoneName}

// sender makes a command that sends to its one argument.
func (a *app) sender(cmd *cobra.Command, to *address, send func(context.Context, *flyway.Murmuration) (report, error)) *cobra.Command {
	cmd.Args, cmd.ValidArgsFunction = one("the peer"), a.completePeers
	cmd.RunE = a.opened(func(ctx context.Context, m *flyway.Murmuration, args []string) (report, error) {
		to.Peer = args[0]
		return send(ctx, m)
	})
	a.transportFlags(cmd, &to.Transport)
	cmd.Flags().StringVar(&to.IdempotencyKey, "idempotency-key", "", "a `KEY` that makes the command safe to repeat: it then returns the first signal")
	return cmd
}

func (a *app) transportFlags(cmd *cobra.Command, name *string) {
	cmd.Flags().StringVar(name, "transport", "", "local-fs, git, url-webhook, github-pr, or none to hand the file over yourself (default: the peer's path if given, else its git URL, inbox URL, known folder or GitHub)")
	choices(cmd, "transport", transports...)
	a.privateFlag(cmd, "allow-private-host")
}

// route returns the options for a transport's name. With neither a name nor a
// folder, the library chooses.
func (a *app) route(name, folder string) (*flyway.SendOptions, error) {
	switch {
	case name == "github-pr":
		return &flyway.SendOptions{Via: a.github()}, nil
	case name == "url-webhook":
		return &flyway.SendOptions{Via: webhook.New(webhook.Options{AllowPrivate: a.allowPrivate})}, nil
	case name == "git":
		return &flyway.SendOptions{Via: git.New(git.Options{Logger: a.logger()})}, nil
	case name == transport.NoneName:
		return &flyway.SendOptions{Via: transport.None()}, nil
	case name != "" && name != "local-fs":
		return nil, usagef("the transport must be one of %s, not %q", strings.Join(transports, ", "), name)
	case folder != "":
		return flyway.ViaDir(folder), nil
	case name != "":
		return nil, usagef("local-fs needs the path of the peer's repository, not its DID or name")
	default:
		return &flyway.SendOptions{}, nil
	}
}

// recipient resolves an address before anything is signed.
func (a *app) recipient(ctx context.Context, m *flyway.Murmuration, to address) (flyway.DID, *flyway.SendOptions, error) {
	peer, err := a.recognizedPeer(ctx, m, to.Peer)
	if err != nil {
		return peer.did, nil, err
	}
	opts, err := a.route(to.Transport, peer.folder)
	if err == nil {
		opts.IdempotencyKey = to.IdempotencyKey
	}
	return peer.did, opts, err
}

// earlier gets a signal to build on: a kind with this id, from the first of the
// senders that has one. The other party is the peer or us.
func earlier(ctx context.Context, m *flyway.Murmuration, peer flyway.DID, kind envelope.Kind, id string, senders ...flyway.DID) (*flyway.Signal, error) {
	var err error
	for _, from := range senders {
		to := m.DID()
		if from == to {
			to = peer
		}
		var signal *flyway.Signal
		signal, err = m.Inbox().Get(ctx, from, to, id)
		if _, refused := errors.AsType[*inbox.Refusal](err); refused {
			return nil, fmt.Errorf("refusing to build on a tampered or stale %s, %s: %w", kind, id, err)
		}
		if !errors.Is(err, inbox.ErrNotFound) {
			return signal, err
		}
	}
	return nil, err
}

type sendReport struct {
	ID         string            `json:"id"`
	Delivered  bool              `json:"delivered"`
	OutboxPath string            `json:"outboxPath"`
	Receipt    transport.Receipt `json:"receipt"`
	Envelope   *flyway.Signal    `json:"envelope"`
	Covers     []string          `json:"covers,omitempty"`
	Warnings   []string          `json:"warnings,omitempty"`
	Others     []*sendReport     `json:"others,omitempty"`

	headline []string
	next     string
	resend   string
}

// sent reports a send under its headline, which is one or more lines.
func (a *app) sent(s *flyway.Sent, headline ...string) *sendReport {
	r := &sendReport{
		ID: s.Signal.ID(), Delivered: s.Receipt.Delivered, OutboxPath: a.path(s.Signal.Path()), Receipt: s.Receipt,
		Envelope: s.Signal, Covers: s.Covers, headline: headline, resend: "flyway resend " + s.Signal.ID(),
	}
	switch {
	case errors.Is(s.Err, did.ErrPrivateAddress):
		r.resend += " --allow-private-host"
	case errors.Is(s.Err, github.ErrNotGitHub):
		r.resend += " --peer <path of the peer's repository>"
	case errors.Is(s.Err, transport.ErrNoRoute):
		r.resend += " --transport <NAME> (or --peer <path of the peer's repository>)"
	}
	r.Warnings = slices.Clone(s.Warnings)
	if s.Err != nil && !errors.Is(s.Err, transport.ErrHandOver) {
		r.Warnings = append(r.Warnings, fmt.Sprintf("%s is signed and recorded, but not delivered: %v; to try again, run: %s", r.ID, s.Err, r.resend))
	}
	for _, other := range s.Others {
		o := a.sent(other, fmt.Sprintf("Also to %s", other.Signal.To()))
		r.Others, r.Warnings = append(r.Others, o), append(r.Warnings, o.Warnings...)
	}
	return r
}

func (r *sendReport) warnings() []string { return r.Warnings }

func (r *sendReport) print(p *printer) {
	for _, line := range r.headline {
		p.linef("%s", line)
	}
	p.linef("  id:       %s", r.ID)
	p.linef("  sentAt:   %s", timestamp(r.Envelope.SentAt()))
	p.linef("  wrote %s", r.OutboxPath)
	r.printReceipt(p)
	for _, other := range r.Others {
		other.print(p)
	}
	if r.next != "" {
		p.linef("%s", r.next)
	}
}

func (r *sendReport) printReceipt(p *printer) {
	switch state := r.Receipt.State; {
	case state == transport.Accepted:
		p.linef("  delivered %s", r.Receipt.Ref)
	case state == transport.Offered:
		p.linef("  offered   %s", r.Receipt.Ref)
	case state == transport.Declined:
		p.linef("  declined  %s", r.Receipt.Ref)
		p.linef("            To offer it again, run: %s", r.resend)
	case r.Receipt.Abandoned:
		p.linef("  abandoned outbox only")
		p.linef("            To deliver it after all, run: %s", r.resend)
	case r.Receipt.Transport == transport.NoneName:
		p.linef("  recorded  outbox only")
		p.linef("            Hand over %s; its recipient runs: flyway receive <FILE>", r.OutboxPath)
	default:
		p.linef("  recorded  outbox only")
		p.linef("            %s", r.Receipt.Detail)
		p.linef("            To try again, run: %s", r.resend)
	}
}
