package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
)

// A RespondRequest is the input of [Session.Respond].
type RespondRequest struct {
	Address
	SubjectID  string   `json:"subjectId" jsonschema:"The id of the peer's tension or proposal."`
	Decision   string   `json:"decision" jsonschema:"For a tension: acknowledge, dispute, dissolve or transfer. For a proposal: accept, object or exit."`
	Reason     string   `json:"reason,omitempty" jsonschema:"Required unless the decision is acknowledge or accept. An objection to final terms among three or more is shared with all the participants."`
	TransferTo string   `json:"transferTo,omitempty" jsonschema:"A DID or role, exactly when the decision is transfer."`
	Concerns   []string `json:"concernsToRecord,omitempty" jsonschema:"Concerns that go on the record without blocking."`
	Force      bool     `json:"force,omitempty" jsonschema:"Answer a subject that we have answered before."`
}

// Decisions are the values of [RespondRequest].Decision.
var Decisions = []string{"acknowledge", "dispute", "dissolve", "transfer", "accept", "object", "exit"}

// A RespondReport tells of a response that was sent.
type RespondReport struct {
	*SendReport
	// SharedWith has the other participants that are to be told of an objection, and Note says when.
	SharedWith []flyway.DID `json:"sharedWith,omitempty"`
	Note       string       `json:"note,omitempty"`
	// Subject is the signal that it answers.
	Subject *flyway.Signal `json:"-"`
	// CoSigned is set if the response accepts the final terms of an agreement.
	CoSigned *agreement.Terms `json:"-"`
}

// Respond answers a peer's tension or proposal. If the request names no peer, the subject's id must tell.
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
	if req.Peer == "" {
		sender, err := s.senderOf(ctx, req)
		if err != nil {
			return nil, err
		}
		req.Peer = sender.String()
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
	terms := envelope.FinalTerms(subject.Body())
	if response.Decision == flyway.Accept {
		r.CoSigned = terms
	}
	// The library's only warning about an objection is that it is too long to share.
	if response.Decision == flyway.Object && terms != nil && terms.AmongMany() && len(sent.Warnings) == 0 {
		knows := func(id flyway.DID) bool { return id == s.m.DID() || id == peer }
		r.SharedWith = slices.DeleteFunc(terms.Participants(), knows)
		r.Note = "The objection, with its reason and concerns, " +
			"will be shared with the other participants at the next flyway sync."
	}
	return r, nil
}

// senderOf returns the peer that sent the subject of a request. It never guesses between
// peers: senders choose their ids, so one could get the answer that was meant for another.
func (s *Session) senderOf(ctx context.Context, req RespondRequest) (flyway.DID, error) {
	if req.SubjectID == "" {
		return flyway.DID{}, Usagef("the id is empty")
	}
	var senders []flyway.DID
	for thread, err := range s.m.Threads(ctx, flyway.ThreadFilter{ID: req.SubjectID}) {
		if err != nil {
			return flyway.DID{}, err
		}
		isSubject := func(step inbox.Step) bool {
			answerable := step.Kind == envelope.KindTension || step.Kind == envelope.KindProposal
			return answerable && step.ID == req.SubjectID && step.From == thread.Peer
		}
		if slices.ContainsFunc(thread.Steps, isSubject) {
			senders = appendOnce(senders, thread.Peer)
		}
	}
	switch len(senders) {
	case 0:
		const format = "%w: no valid tension or proposal from a peer has the id %q"
		return flyway.DID{}, fmt.Errorf(format, inbox.ErrNotFound, req.SubjectID)
	case 1:
		return senders[0], nil
	}
	return flyway.DID{}, &SharedIDError{req.SubjectID, req.Decision, senders}
}

// A SharedIDError means that a request must name the peer, because several have used its id.
type SharedIDError struct {
	id, decision string
	senders      []flyway.DID
}

func (e *SharedIDError) Error() string {
	return fmt.Sprintf("several peers have used the id %s: %s", e.id, ListDIDs(e.senders))
}

// commands returns, for each of the peers, the command line that answers it.
func (e *SharedIDError) commands() (lines []string) {
	for _, peer := range e.senders {
		lines = append(lines, "  "+RespondCommandNaming(peer, e.id, e.decision))
	}
	return lines
}

// RespondCommandNaming returns a command line that answers a peer's signal, whoever else has used its id.
func RespondCommandNaming(peer flyway.DID, id, decision string) string {
	return fmt.Sprintf("flyway respond %s %s --decision %s", peer, Flag("--subject-id", id), decision)
}

// RespondCommand is [RespondCommandNaming], but gives the short form if the id is enough.
func (s *Session) RespondCommand(ctx context.Context, peer flyway.DID, id, decision string) string {
	if _, err := s.senderOf(ctx, RespondRequest{SubjectID: id}); err != nil {
		return RespondCommandNaming(peer, id, decision)
	}
	return fmt.Sprintf("flyway respond %s %s", Operand(id), decision)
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
