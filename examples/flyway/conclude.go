package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	flyway "github.com/murmurations-ai/flyway-go"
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
		Short:             "Write the file of an agreement from one accept",
		Long:              "Verify a final proposal and its accept, then write the agreement.\nEach side runs this, and both get the same bytes. With an agreement's id, conclude does the same.",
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
	// What a former peer signed is held, and can still be written.
	peer, err := a.peer(ctx, m, req.Peer)
	if err != nil {
		return nil, err
	}
	accept, err := m.Inbox().Recall(ctx, m.DID(), peer.did, req.ResponseID)
	if errors.Is(err, inbox.ErrNotFound) {
		accept, err = m.Inbox().Recall(ctx, peer.did, m.DID(), req.ResponseID)
	}
	if _, refused := errors.AsType[*inbox.Refusal](err); refused {
		err = fmt.Errorf("refusing to build on a tampered or stale response, %s: %w", req.ResponseID, err)
	}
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
		p.linef("Once everyone has accepted, run: flyway conclude %s", r.ID)
	}
}

type concludeRequest struct {
	ID        string   `json:"agreementId" jsonschema:"The agreement's id."`
	Peers     []string `json:"peerDids,omitempty" jsonschema:"Only to say where conclusions go: paths of the peers' repositories."`
	Transport string   `json:"transport,omitempty" jsonschema:"For the conclusions. By default, each peer's own route."`
}

func (a *app) concludeCommand() *cobra.Command {
	var req concludeRequest
	cmd := &cobra.Command{
		Use:   "conclude <agreement id> [<peer>...]",
		Short: "Write the file of an agreement that everyone has signed",
		Long: `Write an agreement's file, with the same bytes as every other participant.
Among three or more, the proposer goes first, which sends the others all the signatures.
The peers only say where to deliver. Until everyone has signed, the exit status is 1.`,
		Example: "  flyway conclude charter",
		Args:    atLeastOne("the agreement's id"),
		RunE: a.opened(func(ctx context.Context, m *flyway.Murmuration, args []string) (report, error) {
			req.ID, req.Peers = args[0], args[1:]
			return a.conclude(ctx, m, req)
		}),
	}
	a.transportFlags(cmd, &req.Transport)
	return cmd
}

func (a *app) conclude(ctx context.Context, m *flyway.Murmuration, req concludeRequest) (report, error) {
	to, opts, err := a.recipients(ctx, m, req.Peers, req.Transport, "")
	if err != nil {
		return nil, err
	}
	c, err := m.Conclude(ctx, req.ID, to, opts)
	if err != nil {
		return nil, err
	}
	agreed, err := m.Agreement(ctx, c.ID)
	c.Path = a.path(c.Path)
	r := concludeReport{Materialized: c.Materialized, EffectiveState: agreed.EffectiveState}
	for _, sent := range c.Sent {
		r.Sent = append(r.Sent, a.sent(sent, "Conclusion to "+sent.Signal.To().String()))
	}
	return r, err
}

type concludeReport struct {
	*inbox.Materialized
	EffectiveState inbox.AgreementState `json:"effectiveState"`
	Sent           []*sendReport        `json:"sent,omitempty"`
}

func (r concludeReport) failed() bool { return len(r.Unsigned) > 0 }

func (r concludeReport) warnings() (all []string) {
	for _, id := range r.Unrecognized {
		all = append(all, fmt.Sprintf("%s is incomplete until you can check the signature of %s; run: flyway recognize %[2]s", r.ID, id))
	}
	for _, sent := range r.Sent {
		all = append(all, sent.Warnings...)
	}
	return all
}

func (r concludeReport) print(p *printer) {
	if r.Created {
		p.linef("Concluded agreement %s  [%s]", r.ID, r.EffectiveState)
	} else {
		p.linef("Agreement %s is already on file  [%s]", r.ID, r.EffectiveState)
	}
	p.linef("  sha256:    %s", r.SHA256)
	p.linef("  file:      %s", r.Path)
	for _, sent := range r.Sent {
		sent.print(p)
	}
}
