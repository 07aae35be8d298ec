package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
)

type materializeRequest struct {
	Peer       string `json:"peerDid" jsonschema:"The other party's DID or name, or the path of its repository."`
	ResponseID string `json:"responseId" jsonschema:"The id of the accept, ours or the peer's."`
	ProposalID string `json:"proposalId,omitempty" jsonschema:"Refuse unless the accept answers this proposal."`
}

func (a *app) materializeCommand() *cobra.Command {
	var req materializeRequest
	cmd := &cobra.Command{
		Use:               "materialize <peer>",
		Short:             "Write the file of an agreement that both sides have signed",
		Long:              "Verify a final proposal and its accept, then write the agreement.\nEach side runs this, and both get the same bytes.",
		Example:           `  flyway materialize ../design --response-id 1779743403481-e3109dec`,
		Args:              one("the peer"),
		ValidArgsFunction: a.completePeers,
		RunE: a.opened(func(ctx context.Context, m *flyway.Murmuration, args []string) (report, error) {
			req.Peer = args[0]
			return a.materialize(ctx, m, req)
		}),
	}
	cmd.Flags().StringVar(&req.ResponseID, "response-id", "", "the `ID` of the accept, yours or the peer's")
	cmd.Flags().StringVar(&req.ProposalID, "proposal-id", "", "refuse unless the accept answers the proposal with this `ID`")
	required(cmd, "response-id")
	return cmd
}

func (a *app) materialize(ctx context.Context, m *flyway.Murmuration, req materializeRequest) (report, error) {
	peer, err := a.recognizedPeer(ctx, m, req.Peer)
	if err != nil {
		return nil, err
	}
	accept, err := earlier(ctx, m, peer.did, "response", req.ResponseID, m.DID(), peer.did)
	if err != nil {
		return nil, err
	}
	if req.ProposalID != "" && req.ProposalID != accept.Refs().ProposalID {
		return nil, fmt.Errorf("%s does not answer the proposal %s", accept.ID(), req.ProposalID)
	}
	result, err := m.Materialize(ctx, accept)
	if err != nil {
		return nil, err
	}
	result.Path = a.path(result.Path)
	return materializeReport{result}, nil
}

type materializeReport struct{ *inbox.Materialized }

func (r materializeReport) print(p *printer) {
	if r.Created {
		p.linef("Materialized agreement %s", r.ID)
	} else {
		p.linef("Agreement %s is already on file", r.ID)
	}
	p.linef("  proposal:  %s", r.ProposalID)
	p.linef("  response:  %s", r.ResponseID)
	p.linef("  sha256:    %s", r.SHA256)
	p.linef("  file:      %s", r.Path)
	if len(r.Unsigned) > 0 {
		p.linef("It is incomplete, and not in force: not signed by %v", r.Unsigned)
	}
}

type exitRequest struct {
	address
	TargetType string `json:"targetType" jsonschema:"What we leave."`
	Target     string `json:"target,omitempty" jsonschema:"The project's or syndicate's id. For a peer, by default its DID."`
	Reason     string `json:"reason,omitempty" jsonschema:"Why we leave."`
}

var targetTypes = []string{"peer", "project", "syndicate"}

func (a *app) exitCommand() *cobra.Command {
	var req exitRequest
	cmd := a.sender(&cobra.Command{
		Use:   "exit <peer>",
		Short: "Leave a peer, project or syndicate",
		Long:  "Sign an exit, which closes the matching agreements with that peer for good.\nIt needs no consent, and does not withdraw recognition.",
		Example: `  flyway exit ../design --target-type peer --reason "Our work is done."
  flyway exit Design --target-type project --target website`,
	}, &req.address, func(ctx context.Context, m *flyway.Murmuration) (report, error) { return a.exit(ctx, m, req) })
	f := cmd.Flags()
	f.StringVar(&req.TargetType, "target-type", "", "peer, project or syndicate")
	f.StringVar(&req.Target, "target", "", "the project's or syndicate's id (default for peer: its DID)")
	f.StringVar(&req.Reason, "reason", "", "why")
	required(cmd, "target-type")
	choices(cmd, "target-type", targetTypes...)
	return cmd
}

func (a *app) exit(ctx context.Context, m *flyway.Murmuration, req exitRequest) (report, error) {
	// A peer that is no longer recognized can still be left.
	peer, err := a.peer(ctx, m, req.Peer)
	if err != nil {
		return nil, err
	}
	opts, err := a.route(req.Transport, peer.folder)
	if err != nil {
		return nil, err
	}
	sent, err := m.Exit(ctx, peer.did, flyway.Exit{TargetType: envelope.TargetType(req.TargetType), Target: req.Target, Reason: req.Reason}, opts)
	if err != nil {
		return nil, err
	}
	signed, _ := sent.Signal.Body().(flyway.Exit)
	r := a.sent(sent, fmt.Sprintf("Exited %s %s", signed.TargetType, signed.Target))
	if len(sent.Covers) > 0 {
		r.next = "Agreements closed: " + strings.Join(sent.Covers, ", ")
	} else {
		r.next = "It closes no agreement."
		r.Warnings = append(r.Warnings, fmt.Sprintf("the exit matches no agreement with %s", peer.did))
	}
	return r, nil
}
