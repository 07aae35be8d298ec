package ops

import (
	"context"
	"errors"
	"fmt"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/inbox"
)

// A MaterializeRequest is the input of [Session.Materialize].
type MaterializeRequest struct {
	Peer       string `json:"peerDid" jsonschema:"The other party's DID or name, or the path of its repository."`
	ResponseID string `json:"responseId" jsonschema:"The id of the accept, ours or the peer's."`
	ProposalID string `json:"proposalId,omitempty" jsonschema:"Refuse unless the accept answers this proposal."`
}

// Materialize writes the file of an agreement from one accept.
func (s *Session) Materialize(ctx context.Context, req MaterializeRequest) (*inbox.Materialized, error) {
	// The peer need not be recognized any more. What it signed before is held, and
	// Recall, unlike Get, returns a held signal.
	peer, err := s.knownPeer(ctx, req.Peer)
	if err != nil {
		return nil, err
	}
	accept, err := s.m.Inbox().Recall(ctx, s.m.DID(), peer.did, req.ResponseID)
	if errors.Is(err, inbox.ErrNotFound) {
		accept, err = s.m.Inbox().Recall(ctx, peer.did, s.m.DID(), req.ResponseID)
	}
	if err != nil {
		return nil, explainRefusal("response", req.ResponseID, err)
	}
	if req.ProposalID != "" && req.ProposalID != accept.Refs().ProposalID {
		return nil, fmt.Errorf("%s does not answer the proposal %s", accept.ID(), req.ProposalID)
	}
	file, err := s.m.Materialize(ctx, accept)
	if err != nil {
		return nil, err
	}
	file.Path = s.w.Path(file.Path)
	return file, nil
}

// A ConcludeRequest is the input of [Session.Conclude].
type ConcludeRequest struct {
	ID        string   `json:"agreementId" jsonschema:"The agreement's id."`
	Peers     []string `json:"peerDids,omitempty" jsonschema:"Only to say where conclusions go: paths of the peers' repositories."`
	Transport string   `json:"transport,omitempty" jsonschema:"For the conclusions. By default, each peer's own route."`
}

// A ConcludeReport tells of an agreement's file, and of the conclusions that were sent.
type ConcludeReport struct {
	*inbox.Materialized
	EffectiveState inbox.AgreementState `json:"effectiveState"`
	Expiry
	Sent []*SendReport `json:"sent,omitempty"`
}

// Conclude writes the file of an agreement that everyone has signed.
func (s *Session) Conclude(ctx context.Context, req ConcludeRequest) (*ConcludeReport, error) {
	to, opts, err := s.recipients(ctx, req.Peers, req.Transport, "")
	if err != nil {
		return nil, err
	}
	if err := s.checkParticipants(ctx, to, req.ID); err != nil {
		return nil, err
	}
	concluded, err := s.m.Conclude(ctx, req.ID, to, opts)
	if err != nil {
		return nil, err
	}
	agreed, err := s.m.Agreement(ctx, concluded.ID)
	if err != nil {
		return nil, err
	}
	r := &ConcludeReport{Materialized: concluded.Materialized, EffectiveState: agreed.EffectiveState}
	r.Expiry = Expiry{agreed.EndDate, agreed.Expired}
	r.Path = s.w.Path(r.Path)
	for _, sent := range concluded.Sent {
		r.Sent = append(r.Sent, s.w.sendReport(sent))
	}
	return r, nil
}

// checkParticipants refuses a named peer that has no part in the agreement with this id.
// If there is no such agreement, it leaves the library to say so.
func (s *Session) checkParticipants(ctx context.Context, named []flyway.Recipient, id string) error {
	if len(named) == 0 {
		return nil
	}
	agreed, err := s.m.Agreement(ctx, id)
	if errors.Is(err, inbox.ErrNotFound) || err == nil && agreed.Terms == nil {
		return nil
	} else if err != nil {
		return err
	}
	return checkConcerned(named, agreed.Terms.Participants(), "the agreement "+agreed.ID)
}

// Failed reports whether a signature is missing. Waiting for an exit is no failure: all that we can do is done.
func (r *ConcludeReport) Failed() bool { return len(r.Unsigned) > 0 }

// AllWarnings implements [Warner].
func (r *ConcludeReport) AllWarnings() (all []string) {
	for _, id := range r.Unrecognized {
		const format = "%s is incomplete until you can check the signature of %s; run: flyway recognize %[2]s"
		all = append(all, fmt.Sprintf(format, r.ID, id))
	}
	for _, sent := range r.Sent {
		all = append(all, sent.Warnings...)
	}
	return all
}
