package main

import (
	"context"

	"github.com/spf13/cobra"

	flyway "github.com/murmurations-ai/flyway-go"
)

type tensionRequest struct {
	address
	Conditions    string `json:"conditions" jsonschema:"What is happening."`
	Effect        string `json:"effect" jsonschema:"What that leads to."`
	Relevance     string `json:"relevance,omitempty" jsonschema:"Why it matters to both sides."`
	ProposedOwner string `json:"proposedOwner,omitempty" jsonschema:"A DID or role that might take it up."`
	InReplyTo     string `json:"inReplyTo,omitempty" jsonschema:"The id of the peer's response that this follows up."`
}

func (a *app) tensionCommand() *cobra.Command {
	var req tensionRequest
	cmd := a.sender(&cobra.Command{
		Use:   "tension <peer>",
		Short: "Tell a peer that something needs attention",
		Example: `  flyway tension ../design --conditions "Reviews overrun." --effect "Retros get skipped."
  flyway tension Design --in-reply-to 1779743403481-e3109dec --conditions "Four of five overran." --effect "As before."`,
	}, &req.address, func(ctx context.Context, m *flyway.Murmuration) (report, error) { return a.tension(ctx, m, req) })
	f := cmd.Flags()
	f.StringVar(&req.Conditions, "conditions", "", "what is happening")
	f.StringVar(&req.Effect, "effect", "", "what that leads to")
	f.StringVar(&req.Relevance, "relevance", "", "why it matters to both sides")
	f.StringVar(&req.ProposedOwner, "proposed-owner", "", "a DID or role that might take it up")
	f.StringVar(&req.InReplyTo, "in-reply-to", "", "follow up the peer's response with this `ID`, in the same thread")
	required(cmd, "conditions", "effect")
	return cmd
}

func (a *app) tension(ctx context.Context, m *flyway.Murmuration, req tensionRequest) (report, error) {
	peer, opts, err := a.recipient(ctx, m, req.address)
	if err != nil {
		return nil, err
	}
	t := flyway.Tension{Conditions: req.Conditions, Effect: req.Effect, Relevance: req.Relevance, ProposedOwner: req.ProposedOwner}
	var sent *flyway.Sent
	var response *flyway.Signal
	if req.InReplyTo == "" {
		sent, err = m.Tension(ctx, peer, t, opts)
	} else if response, err = earlier(ctx, m, peer, "response", req.InReplyTo, peer); err == nil {
		sent, err = m.FollowUp(ctx, response, t, opts)
	}
	if err != nil {
		return nil, err
	}
	return a.sent(sent, "Raised a tension with "+peer.String()), nil
}
