package ops

import (
	"context"
	"fmt"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
)

// An ExitRequest is the input of [Session.Exit].
type ExitRequest struct {
	Address
	Also       []string `json:"alsoPeerDids,omitempty" jsonschema:"Further peers to leave in the same step."`
	TargetType string   `json:"targetType" jsonschema:"What we leave."`
	Target     string   `json:"target,omitempty" jsonschema:"The id of the project, syndicate or agreement. For a peer, by default its DID."`
	Reason     string   `json:"reason,omitempty" jsonschema:"Why we leave."`
	DryRun     bool     `json:"dryRun,omitempty" jsonschema:"Only say what would close, for whom, and what notice period the terms ask for. Nothing is signed."`
}

// TargetTypes are the values of [ExitRequest].TargetType.
var TargetTypes = []string{"peer", "project", "syndicate", "agreement"}

// FromAgreement reports whether the exit is from one agreement. Such an exit need
// name no peer, since the agreement lists its participants.
func (req ExitRequest) FromAgreement() bool {
	return req.TargetType == string(envelope.TargetAgreement)
}

// An ExitReport tells of an exit that was sent, or of what one would do.
type ExitReport struct {
	// SendReport is nil in a dry run.
	*SendReport
	DryRun bool `json:"dryRun,omitempty"`
	// Closes has what the exit closes that was not closed before.
	Closes []Closing `json:"closes"`
	// Peers has those that the request names.
	Peers []flyway.DID `json:"-"`
}

// A Closing is an agreement, or an offer of terms, that an exit closes for all its participants.
type Closing struct {
	ID string `json:"id"`
	// State is where it stands now, which in a dry run is before the exit.
	State        inbox.AgreementState `json:"effectiveState"`
	Participants []flyway.DID         `json:"participants"`
	// Notice is the notice period, as the terms word it.
	Notice string `json:"notice"`
}

// Closings describes agreements that an ending closes.
func Closings(closed []inbox.Agreement) []Closing {
	all := []Closing{}
	for _, a := range closed {
		all = append(all, Closing{a.ID, a.EffectiveState, a.Participants, a.Terms.Exit().Notice})
	}
	return all
}

// AllWarnings implements [Warner].
func (r *ExitReport) AllWarnings() []string {
	if r.DryRun {
		return nil
	}
	return r.Warnings
}

// Exit leaves a peer, a project, a syndicate or an agreement.
func (s *Session) Exit(ctx context.Context, req ExitRequest) (*ExitReport, error) {
	if req.Peer == "" && !req.FromAgreement() {
		return nil, Usagef("the peer is empty")
	}
	to, opts, err := s.recipients(ctx, namedPeers(req.Peer, req.Also), req.Transport, req.IdempotencyKey)
	if err != nil {
		return nil, err
	}
	// An agreement says who its participants are, and they may be on no other record.
	if !req.FromAgreement() {
		if err := s.checkAllOnRecord(ctx, to); err != nil {
			return nil, err
		}
	}
	exit := flyway.Exit{TargetType: envelope.TargetType(req.TargetType), Target: req.Target, Reason: req.Reason}
	r := &ExitReport{DryRun: req.DryRun}
	for _, peer := range to {
		r.Peers = append(r.Peers, peer.DID)
	}
	if req.DryRun {
		closing, err := s.m.WouldClose(ctx, to, exit)
		r.Closes = Closings(closing)
		return r, err
	}
	sent, err := s.m.Leave(ctx, to, exit, opts)
	if err != nil {
		return nil, err
	}
	r.SendReport = s.w.sendReport(sent)
	var closed []inbox.Agreement
	for _, id := range sent.Covers {
		// The exit is sent, and Covers names the agreement, so a failure here loses only details.
		if a, err := s.m.Agreement(ctx, id); err == nil && a.Terms != nil && a.ClosedBy != nil {
			closed = append(closed, a)
		}
	}
	r.Closes = Closings(closed)
	if len(sent.Covers) == 0 && !req.FromAgreement() {
		r.Warnings = append(r.Warnings, fmt.Sprintf("the exit matches no agreement with %s", sent.Signal.To()))
	}
	return r, nil
}

// A WithdrawRequest is the input of [Session.Withdraw].
type WithdrawRequest struct {
	ID             string   `json:"id" jsonschema:"The id of our tension or proposal."`
	Reason         string   `json:"reason,omitempty" jsonschema:"Why we take it back."`
	Peers          []string `json:"peerDids,omitempty" jsonschema:"Only to say where the withdrawals go: paths of the peers' repositories."`
	Transport      string   `json:"transport,omitempty" jsonschema:"By default, each peer's own route."`
	IdempotencyKey string   `json:"idempotencyKey,omitempty" jsonschema:"Any text that names this request."`
}

// Withdraw takes our tension or proposal back from every peer that got it.
func (s *Session) Withdraw(ctx context.Context, req WithdrawRequest) (*SendReport, error) {
	to, opts, err := s.recipients(ctx, req.Peers, req.Transport, req.IdempotencyKey)
	if err != nil {
		return nil, err
	}
	if err := s.checkRecipientsOf(ctx, to, req.ID); err != nil {
		return nil, err
	}
	sent, err := s.m.Withdraw(ctx, req.ID, req.Reason, to, opts)
	if err != nil {
		return nil, err
	}
	r := s.w.sendReport(sent)
	if signed, _ := sent.Signal.Body().(flyway.Exit); req.Reason != "" && signed.Reason != req.Reason {
		r.Warnings = append(r.Warnings, "it was withdrawn already, so the reason that you gave is not signed or sent")
	}
	return r, nil
}

// checkRecipientsOf refuses a named peer that has no part in the conversation with this
// signal, or in its round. If there is no such signal, it leaves the library to say so.
func (s *Session) checkRecipientsOf(ctx context.Context, named []flyway.Recipient, id string) error {
	if len(named) == 0 {
		return nil
	}
	var concerned []flyway.DID
	for thread, err := range s.m.Threads(ctx, flyway.ThreadFilter{ID: id}) {
		if err != nil {
			return err
		}
		concerned = append(concerned, thread.Peer)
		for _, other := range thread.Round {
			if other.Peer != thread.Peer {
				concerned = append(concerned, other.Peer)
			}
		}
	}
	if len(concerned) == 0 {
		return nil
	}
	return checkConcerned(named, concerned, "the signal "+id)
}
