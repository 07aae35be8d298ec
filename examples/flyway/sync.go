package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/transport"
)

func (a *app) syncCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "sync",
		Short: "Retry deliveries, follow keys, conclude agreements, pass on notices",
		Long: `Do once what needs no person: try again each delivery that is due, in order for each peer;
follow peers' endorsed changes of key; conclude agreements that everyone has signed; and,
among three or more, pass on signatures and endings to the participants that may lack them.
It is safe to run on a schedule. It exits 1 while a signal other than a notice is undelivered.`,
		Example: "  flyway sync\n  flyway sync --json",
		Args:    cobra.NoArgs,
		RunE: a.opened(func(ctx context.Context, m *flyway.Murmuration, _ []string) (report, error) {
			s, err := m.Sync(ctx)
			return a.synced(s, err), nil
		}),
	}
	a.privateFlag(cmd, "allow-private-host")
	return cmd
}

type syncReport struct {
	resendReport
	Undelivered []*sendReport `json:"undelivered"`
	Followed    []peers.Peer  `json:"followed"`
	Concluded   []string      `json:"concluded"`
	PassedOn    []passedOn    `json:"passedOn"`
	Warnings    []string      `json:"warnings,omitempty"`
}

// A passedOn is a notice that this pass signed.
type passedOn struct {
	ID        string     `json:"id"`
	To        flyway.DID `json:"to"`
	Delivered bool       `json:"delivered"`
}

// synced takes an error as an issue, since the other steps may have done something.
func (a *app) synced(s *flyway.Synced, err error) *syncReport {
	r := &syncReport{
		resendReport: resendReport{Signals: []*sendReport{}, Issues: []string{}},
		Undelivered:  []*sendReport{}, Followed: []peers.Peer{}, Concluded: list(s.Concluded), PassedOn: []passedOn{},
	}
	for _, notice := range s.PassedOn {
		r.PassedOn = append(r.PassedOn, passedOn{notice.Signal.ID(), notice.Signal.To(), notice.Receipt.Delivered})
	}
	for _, d := range s.Tried {
		r.add(a, d)
	}
	for _, d := range s.Left {
		if d.Signal == nil {
			r.add(a, d)
			continue
		}
		if d.Err != nil {
			d.Receipt.Detail = d.Err.Error()
		}
		r.Undelivered = append(r.Undelivered, a.sent(&flyway.Sent{Signal: d.Signal, Receipt: d.Receipt, Err: d.Err}))
	}
	for _, followed := range s.Followed {
		r.Followed = append(r.Followed, followed.Peer)
	}
	for peer, err := range s.NotFollowed {
		r.Warnings = append(r.Warnings, fmt.Sprintf("could not follow the keys of %s: %v. %s", peer, err, remedy(peerError{err})))
	}
	slices.Sort(r.Warnings)
	if err != nil {
		r.Issues = append(r.Issues, err.Error())
	}
	return r
}

func (r *syncReport) failed() bool       { return len(r.Undelivered)+len(r.Issues) > 0 }
func (r *syncReport) warnings() []string { return slices.Concat(r.Issues, r.Warnings) }

func (r *syncReport) print(p *printer) {
	printSignals(p, "Resending", slices.DeleteFunc(slices.Clone(r.Signals), func(s *sendReport) bool { return s.Receipt.State == transport.Recorded }))
	for _, s := range r.Undelivered {
		printSignals(p, "Undelivered", []*sendReport{s})
		if s.Receipt.Permanent {
			p.linef("            It is not retried. To give it up, run: flyway resend %s --abandon", s.ID)
		} else if !s.Receipt.RetryAt.IsZero() {
			p.linef("            After %s, it is due again from %s", count(s.Receipt.Attempts, "attempt"), timestamp(s.Receipt.RetryAt))
		}
	}
	for _, peer := range r.Followed {
		p.linef("Followed %s to the key %s", peer.DID, peer.Fingerprint)
	}
	for _, id := range r.Concluded {
		p.linef("Concluded %s", id)
	}
	waiting := len(slices.DeleteFunc(slices.Clone(r.PassedOn), func(n passedOn) bool { return n.Delivered }))
	if delivered := len(r.PassedOn) - waiting; delivered > 0 {
		p.linef("Passed on %s", count(delivered, "notice"))
	}
	if waiting > 0 {
		p.linef("A later sync will try again to deliver %s", count(waiting, "notice"))
	}
	p.linef("%d delivered, %d undelivered", r.Delivered, len(r.Undelivered))
}
