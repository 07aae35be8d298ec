package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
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

// A RespondRequest is the input of [Session.Respond].
type RespondRequest struct {
	Address
	SubjectID  string   `json:"subjectId" jsonschema:"The id of the peer's tension or proposal."`
	Decision   string   `json:"decision" jsonschema:"For a tension: acknowledge, dispute, dissolve or transfer. For a proposal: accept, object or exit."`
	Reason     string   `json:"reason,omitempty" jsonschema:"Required unless the decision is acknowledge or accept."`
	TransferTo string   `json:"transferTo,omitempty" jsonschema:"A DID or role, exactly when the decision is transfer."`
	Concerns   []string `json:"concernsToRecord,omitempty" jsonschema:"Concerns that go on the record without blocking."`
	Force      bool     `json:"force,omitempty" jsonschema:"Answer a subject that we have answered before."`
}

// Decisions are the values of [RespondRequest].Decision.
var Decisions = []string{"acknowledge", "dispute", "dissolve", "transfer", "accept", "object", "exit"}

// A RespondReport tells of a response that was sent.
type RespondReport struct {
	*SendReport
	// Subject is the signal that it answers.
	Subject *flyway.Signal `json:"-"`
	// CoSigned is set if the response accepts the final terms of an agreement.
	CoSigned *agreement.Terms `json:"-"`
}

// Respond answers a peer's tension or proposal.
func (s *Session) Respond(ctx context.Context, req RespondRequest) (*RespondReport, error) {
	response := flyway.Response{
		Decision:   envelope.Decision(req.Decision),
		Reason:     req.Reason,
		TransferTo: req.TransferTo,
		Concerns:   req.Concerns,
	}
	kind := envelope.KindTension
	switch response.Decision {
	case flyway.Accept, flyway.Object, flyway.Withdraw:
		kind = envelope.KindProposal
	}
	peer, opts, err := s.recipient(ctx, req.Address)
	if err != nil {
		return nil, cmp.Or(s.wrongPeer(ctx, peer, req.SubjectID), err)
	}
	subject, err := s.earlierSignal(ctx, kind, peer, s.m.DID(), req.SubjectID)
	if err != nil {
		return nil, cmp.Or(s.wrongPeer(ctx, peer, req.SubjectID), err)
	}
	opts.Force = req.Force
	sent, err := s.m.Respond(ctx, subject, response, opts)
	if err != nil {
		return nil, err
	}
	r := &RespondReport{SendReport: s.w.sendReport(sent), Subject: subject}
	if response.Decision == flyway.Accept {
		r.CoSigned = envelope.FinalTerms(subject.Body())
	}
	return r, nil
}

// wrongPeer returns an error if the signal with this id came from another peer than
// the one named. That explains a failure better than "not found" does.
func (s *Session) wrongPeer(ctx context.Context, named flyway.DID, id string) error {
	listed, _ := s.ListedPeers(ctx) // without the list, the first error stands
	if named.IsZero() || len(listed) == 0 {
		return nil
	}
	if _, err := s.m.Inbox().Get(ctx, named, s.m.DID(), id); !errors.Is(err, inbox.ErrNotFound) {
		return nil
	}
	for _, other := range listed {
		if _, err := s.m.Inbox().Get(ctx, other, s.m.DID(), id); err == nil {
			return fmt.Errorf("peer-repo-path resolves to %s but subject is from %s", named, other)
		}
	}
	return nil
}
