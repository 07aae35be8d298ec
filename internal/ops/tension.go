package ops

import (
	"context"

	flyway "github.com/murmurations-ai/flyway-go"
)

// A TensionRequest is the input of [Session.Tension].
type TensionRequest struct {
	Address
	Conditions    string `json:"conditions" jsonschema:"What is happening."`
	Effect        string `json:"effect" jsonschema:"What that leads to."`
	Relevance     string `json:"relevance,omitempty" jsonschema:"Why it matters to both sides."`
	ProposedOwner string `json:"proposedOwner,omitempty" jsonschema:"A DID or role that might take it up."`
	InReplyTo     string `json:"inReplyTo,omitempty" jsonschema:"The id of the peer's response that this follows up."`
}

// Tension raises a tension with a peer, or follows up the peer's response to one.
func (s *Session) Tension(ctx context.Context, req TensionRequest) (*SendReport, error) {
	peer, opts, err := s.recipient(ctx, req.Address)
	if err != nil {
		return nil, err
	}
	tension := flyway.Tension{
		Conditions:    req.Conditions,
		Effect:        req.Effect,
		Relevance:     req.Relevance,
		ProposedOwner: req.ProposedOwner,
	}
	var sent *flyway.Sent
	if req.InReplyTo == "" {
		sent, err = s.m.Tension(ctx, peer, tension, opts)
	} else {
		var response *flyway.Signal
		response, err = s.earlierSignal(ctx, "response", peer, s.m.DID(), req.InReplyTo)
		if err != nil {
			return nil, err
		}
		sent, err = s.m.FollowUp(ctx, response, tension, opts)
	}
	if err != nil {
		return nil, err
	}
	return s.w.sendReport(sent), nil
}
