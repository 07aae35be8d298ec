package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/transport"
)

type resendRequest struct {
	ID        string `json:"id,omitempty" jsonschema:"The id of one signal of ours."`
	All       bool   `json:"all,omitempty" jsonschema:"In place of id: every signal that is not known to be delivered."`
	Peer      string `json:"peerDid,omitempty" jsonschema:"Only signals to this peer. A path also says where to deliver."`
	Transport string `json:"transport,omitempty" jsonschema:"By default, the way of the last attempt."`
}

func (a *app) deliveryCommands() []*cobra.Command { return []*cobra.Command{a.resendCommand()} }

func (a *app) resendCommand() *cobra.Command {
	var req resendRequest
	cmd := &cobra.Command{
		Use:   "resend [id]",
		Short: "Deliver signals from the outbox again",
		Long: `Deliver signed signals again, the same way as before. The recipient never gets one twice.
A declined signal is offered again only when you name its id.`,
		Example: `  flyway resend 1779743403293-1180ea53
  flyway resend --all --peer ../design`,
		Args: cobra.MaximumNArgs(1),
		PreRun: func(_ *cobra.Command, args []string) {
			if a.reoffer = len(args) == 1; a.reoffer {
				req.ID = args[0]
			}
		},
		RunE: a.opened(func(ctx context.Context, m *flyway.Murmuration, _ []string) (report, error) {
			return a.resend(ctx, m, req)
		}),
	}
	cmd.Flags().BoolVar(&req.All, "all", false, "every signal that is not known to be delivered")
	a.peerFlag(cmd, &req.Peer, "only signals to this `PEER`; a path also says where to deliver")
	a.transportFlags(cmd, &req.Transport)
	return cmd
}

func (a *app) resend(ctx context.Context, m *flyway.Murmuration, req resendRequest) (report, error) {
	if req.All && req.ID != "" || !req.All && req.ID == "" {
		return nil, usagef("give either a signal's id or --all")
	}
	peer, err := a.peerFilter(ctx, m, req.Peer)
	if err != nil {
		return nil, err
	}
	opts, err := a.route(req.Transport, peer.folder)
	if err != nil {
		return nil, err
	}
	r := &resendReport{Signals: []*sendReport{}, Issues: []string{}}
	var due []*flyway.Signal
	for d, err := range m.Outbox(ctx, flyway.Filter{Peer: peer.did}) {
		switch {
		case err != nil:
			return nil, err
		case !req.All && idOf(d.Path) != req.ID:
		case d.Signal == nil:
			r.Issues = append(r.Issues, fmt.Sprintf("%s does not verify, so it is not sent: %v", d.Path, d.Refusal))
		case !req.All || d.Receipt.State == transport.Recorded:
			due = append(due, d.Signal)
		}
	}
	if !req.All && len(due)+len(r.Issues) == 0 {
		return nil, fmt.Errorf("%w in the outbox: %s", inbox.ErrNotFound, req.ID)
	}
	slices.SortStableFunc(due, func(x, y *flyway.Signal) int { return x.SentAt().Compare(y.SentAt()) })
	bar := a.progress(0)
	defer bar.clear()
	for i, signal := range due {
		bar.showf("Sending %d of %d", i+1, len(due))
		sent, err := m.Resend(ctx, signal, opts)
		if err != nil {
			return nil, err
		}
		r.Signals = append(r.Signals, a.sent(sent))
		if sent.Receipt.Delivered {
			r.Delivered++
		}
	}
	return r, nil
}

type resendReport struct {
	Delivered int           `json:"deliveredCount"`
	Signals   []*sendReport `json:"signals"`
	Issues    []string      `json:"issues"`
}

func (r *resendReport) failed() bool { return r.Delivered < len(r.Signals) || len(r.Issues) > 0 }

func (r *resendReport) warnings() []string {
	i := slices.IndexFunc(r.Signals, func(s *sendReport) bool { return !s.Delivered })
	if i < 0 {
		return r.Issues
	}
	return slices.Concat(r.Issues, r.Signals[i].Warnings)
}

func (r *resendReport) print(p *printer) {
	for _, s := range r.Signals {
		p.linef("Resending %s to %s", s.Envelope.Kind(), s.Envelope.To())
		p.linef("  id:       %s", s.ID)
		s.printReceipt(p)
	}
	if len(r.Signals) == 0 {
		p.linef("Nothing to resend")
	} else {
		p.linef("Delivered %d of %s", r.Delivered, count(len(r.Signals), "signal"))
	}
}
