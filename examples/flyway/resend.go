package main

import (
	"context"
	"fmt"
	"iter"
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
	Abandon   bool   `json:"abandon,omitempty" jsonschema:"Give up delivering, in place of trying again."`
}

func (a *app) deliveryCommands() []*cobra.Command {
	return []*cobra.Command{a.resendCommand(), a.syncCommand()}
}

func (a *app) resendCommand() *cobra.Command {
	var req resendRequest
	cmd := &cobra.Command{
		Use:   "resend [id]",
		Short: "Deliver signals from the outbox again",
		Long: `Deliver signed signals again, the same way as before. The recipient never gets one twice.
A declined or abandoned signal is sent again only when you name its id, and one that you
were to hand over only when you name a transport or a path.`,
		Example: `  flyway resend 1779743403293-1180ea53
  flyway resend --all --peer ../design
  flyway resend 1779743403293-1180ea53 --abandon`,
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
	cmd.Flags().BoolVar(&req.Abandon, "abandon", false, "give up delivering, in place of trying again")
	a.peerFlag(cmd, &req.Peer, "only signals to this `PEER`; a path also says where to deliver")
	a.transportFlags(cmd, &req.Transport)
	return cmd
}

func (a *app) resend(ctx context.Context, m *flyway.Murmuration, req resendRequest) (report, error) {
	if req.All && req.ID != "" || !req.All && req.ID == "" {
		return nil, usagef("give either a signal's id or --all")
	}
	if req.Abandon && req.Transport != "" {
		return nil, usagef("give either --abandon or a transport")
	}
	peer, err := a.peerFilter(ctx, m, req.Peer)
	if err != nil {
		return nil, err
	}
	opts, err := a.route(req.Transport, peer.folder)
	if err != nil {
		return nil, err
	}
	r := &resendReport{Signals: []*sendReport{}, Issues: []string{}, abandon: req.Abandon}
	bar := a.progress(0)
	defer bar.clear()
	for d, err := range resends(ctx, m, req, peer.did, opts) {
		if err != nil {
			return nil, err
		}
		r.add(a, d)
		bar.showf("Tried %d", len(r.Signals))
	}
	if !req.All && len(r.Signals)+len(r.Issues) == 0 {
		return nil, fmt.Errorf("%w in the outbox: %s", inbox.ErrNotFound, req.ID)
	}
	return r, nil
}

// resends carries a request out, and yields each signal's outcome.
func resends(ctx context.Context, m *flyway.Murmuration, req resendRequest, peer flyway.DID, opts *flyway.SendOptions) iter.Seq2[transport.Delivery, error] {
	if req.All && !req.Abandon {
		return m.ResendAll(ctx, peer, opts)
	}
	return func(yield func(transport.Delivery, error) bool) {
		for d, err := range m.Outbox(ctx, flyway.Filter{Peer: peer}) {
			wanted := idOf(d.Path) == req.ID || req.All && d.Receipt.State == transport.Recorded && !d.Receipt.Abandoned
			switch {
			case err == nil && !wanted:
				continue
			case err != nil, d.Signal == nil:
			case req.Abandon:
				d.Receipt, err = m.Abandon(ctx, d.Signal)
			default:
				var sent *flyway.Sent
				if sent, err = m.Resend(ctx, d.Signal, opts); err == nil {
					d.Receipt, d.Err = sent.Receipt, sent.Err
				}
			}
			if !yield(d, err) {
				return
			}
		}
	}
}

type resendReport struct {
	Delivered int           `json:"deliveredCount"`
	Signals   []*sendReport `json:"signals"`
	Issues    []string      `json:"issues"`

	abandon bool
}

func (r *resendReport) add(a *app, d transport.Delivery) {
	if d.Signal == nil {
		r.Issues = append(r.Issues, fmt.Sprintf("%s does not verify, so it is not sent: %v", d.Path, d.Refusal))
		return
	}
	r.Signals = append(r.Signals, a.sent(&flyway.Sent{Signal: d.Signal, Receipt: d.Receipt, Err: d.Err}))
	if d.Receipt.Delivered {
		r.Delivered++
	}
}

func (r *resendReport) failed() bool {
	return !r.abandon && r.Delivered < len(r.Signals) || len(r.Issues) > 0
}

func (r *resendReport) warnings() []string {
	i := slices.IndexFunc(r.Signals, func(s *sendReport) bool { return len(s.Warnings) > 0 })
	if i < 0 {
		return r.Issues
	}
	return slices.Concat(r.Issues, r.Signals[i].Warnings)
}

func (r *resendReport) print(p *printer) {
	switch {
	case r.abandon:
		printSignals(p, "Abandoning", r.Signals)
		p.linef("Abandoned %s", count(len(r.Signals), "signal"))
	case len(r.Signals) == 0:
		p.linef("Nothing to resend")
	default:
		printSignals(p, "Resending", r.Signals)
		p.linef("Delivered %d of %s", r.Delivered, count(len(r.Signals), "signal"))
	}
}

func printSignals(p *printer, verb string, signals []*sendReport) {
	for _, s := range signals {
		p.linef("%s %s to %s", verb, s.Envelope.Kind(), s.Envelope.To())
		p.linef("  id:       %s", s.ID)
		s.printReceipt(p)
	}
}
