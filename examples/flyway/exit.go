package main

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/envelope"
)

type exitRequest struct {
	address
	Also       []string `json:"alsoPeerDids,omitempty" jsonschema:"Further peers to leave in the same step."`
	TargetType string   `json:"targetType" jsonschema:"What we leave."`
	Target     string   `json:"target,omitempty" jsonschema:"The id of the project, syndicate or agreement. For a peer, by default its DID."`
	Reason     string   `json:"reason,omitempty" jsonschema:"Why we leave."`
}

var targetTypes = []string{"peer", "project", "syndicate", "agreement"}

func (a *app) exitCommand() *cobra.Command {
	var req exitRequest
	cmd := a.senderToAll(&cobra.Command{
		Use:   "exit <peer>...",
		Short: "Leave a peer, project, syndicate or agreement",
		Long: `Sign an exit, which closes the matching agreements for good, and tell their other
participants. It needs no consent, and does not withdraw recognition.
For one agreement, the peers only say where to deliver, and may be left out.`,
		Example: `  flyway exit ../design --target-type peer --reason "Our work is done."
  flyway exit Design --target-type project --target website
  flyway exit --target-type agreement --target charter`,
		Args: func(cmd *cobra.Command, args []string) error {
			if req.TargetType == string(envelope.TargetAgreement) {
				return nil
			}
			return atLeastOne("the peer")(cmd, args)
		},
	}, &req.address, &req.Also, func(ctx context.Context, m *flyway.Murmuration) (report, error) { return a.exit(ctx, m, req) })
	f := cmd.Flags()
	f.StringVar(&req.TargetType, "target-type", "", "peer, project, syndicate or agreement")
	f.StringVar(&req.Target, "target", "", "the id of the project, syndicate or agreement (default for peer: its DID)")
	f.StringVar(&req.Reason, "reason", "", "why")
	required(cmd, "target-type")
	choices(cmd, "target-type", targetTypes...)
	return cmd
}

func (a *app) exit(ctx context.Context, m *flyway.Murmuration, req exitRequest) (report, error) {
	named := append([]string{req.Peer}, req.Also...)
	if req.Peer == "" && req.TargetType == string(envelope.TargetAgreement) {
		named = req.Also
	}
	to, opts, err := a.recipients(ctx, m, named, req.Transport, req.IdempotencyKey)
	if err != nil {
		return nil, err
	}
	sent, err := m.Leave(ctx, to, flyway.Exit{TargetType: envelope.TargetType(req.TargetType), Target: req.Target, Reason: req.Reason}, opts)
	if err != nil {
		return nil, err
	}
	r := a.sent(sent, fmt.Sprintf("Exited %s %s", req.TargetType, cmp.Or(req.Target, sent.Signal.To().String())))
	switch {
	case len(sent.Covers) > 0:
		r.next = "Agreements closed: " + strings.Join(sent.Covers, ", ")
	case req.TargetType == string(envelope.TargetAgreement):
		r.next = "It was closed already. This tells its participants."
	default:
		r.next = "It closes no agreement."
		r.Warnings = append(r.Warnings, fmt.Sprintf("the exit matches no agreement with %s", sent.Signal.To()))
	}
	return r, nil
}

type withdrawRequest struct {
	ID             string   `json:"id" jsonschema:"The id of our tension or proposal."`
	Reason         string   `json:"reason,omitempty" jsonschema:"Why we take it back."`
	Peers          []string `json:"peerDids,omitempty" jsonschema:"Only to say where the withdrawals go: paths of the peers' repositories."`
	Transport      string   `json:"transport,omitempty" jsonschema:"By default, each peer's own route."`
	IdempotencyKey string   `json:"idempotencyKey,omitempty" jsonschema:"Any text that names this request."`
}

func (a *app) withdrawCommand() *cobra.Command {
	var req withdrawRequest
	cmd := &cobra.Command{
		Use:   "withdraw <signal id> [<peer>...]",
		Short: "Take back your tension or proposal, or concede a dispute",
		Long: `Take a tension or proposal back from every peer that got it. Final terms are closed,
even if an accept is on its way. The peers only say where to deliver.`,
		Example: `  flyway withdraw 1779743403293-1180ea53 --reason "It has a typo."`,
		Args:    atLeastOne("the signal's id"),
		RunE: a.opened(func(ctx context.Context, m *flyway.Murmuration, args []string) (report, error) {
			req.ID, req.Peers = args[0], args[1:]
			return a.withdraw(ctx, m, req)
		}),
	}
	cmd.Flags().StringVar(&req.Reason, "reason", "", "why")
	cmd.Flags().StringVar(&req.IdempotencyKey, "idempotency-key", "", "a `KEY` that names this request")
	a.transportFlags(cmd, &req.Transport)
	return cmd
}

func (a *app) withdraw(ctx context.Context, m *flyway.Murmuration, req withdrawRequest) (report, error) {
	to, opts, err := a.recipients(ctx, m, req.Peers, req.Transport, req.IdempotencyKey)
	if err != nil {
		return nil, err
	}
	sent, err := m.Withdraw(ctx, req.ID, req.Reason, to, opts)
	if err != nil {
		return nil, err
	}
	r := a.sent(sent, fmt.Sprintf("Withdrew %s from %s", sent.Signal.Refs().InReplyTo, sent.Signal.To()))
	if len(sent.Covers) > 0 {
		r.next = "Agreements closed: " + strings.Join(sent.Covers, ", ")
	}
	return r, nil
}
