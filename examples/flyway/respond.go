package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
)

type respondRequest struct {
	address
	SubjectID  string   `json:"subjectId" jsonschema:"The id of the peer's tension or proposal."`
	Decision   string   `json:"decision" jsonschema:"For a tension: acknowledge, dispute, dissolve or transfer. For a proposal: accept, object or exit."`
	Reason     string   `json:"reason,omitempty" jsonschema:"Required unless the decision is acknowledge or accept."`
	TransferTo string   `json:"transferTo,omitempty" jsonschema:"A DID or role, exactly when the decision is transfer."`
	Concerns   []string `json:"concernsToRecord,omitempty" jsonschema:"Concerns that go on the record without blocking."`
	Force      bool     `json:"force,omitempty" jsonschema:"Answer a subject that we have answered before."`
}

var decisions = []string{"acknowledge", "dispute", "dissolve", "transfer", "accept", "object", "exit"}

func (a *app) respondCommand() *cobra.Command {
	var req respondRequest
	cmd := a.sender(&cobra.Command{
		Use:   "respond <peer>",
		Short: "Answer a peer's tension or proposal",
		Long: `Verify a peer's tension or proposal, then sign an answer to it.
Accepting a final agreement co-signs its terms, and only an exit undoes that.`,
		Example: `  flyway respond ../ops --subject-id 1779743403293-1180ea53 --decision acknowledge
  flyway respond Ops --subject-id 1779743403293-1180ea53 --decision object --reason "Too short." --concern "Time zones."`,
	}, &req.address, func(ctx context.Context, m *flyway.Murmuration) (report, error) { return a.respond(ctx, m, req) })
	f := cmd.Flags()
	f.StringVar(&req.SubjectID, "subject-id", "", "the `ID` of the tension or proposal")
	f.StringVar(&req.Decision, "decision", "", "for a tension: acknowledge, dispute, dissolve or transfer; for a proposal: accept, object or exit")
	f.StringVar(&req.Reason, "reason", "", "why; required unless you acknowledge or accept")
	f.StringVar(&req.TransferTo, "transfer-to", "", "the DID or role that a transferred tension belongs with")
	f.StringArrayVar(&req.Concerns, "concern", nil, "a concern to put on the record; may be repeated")
	f.BoolVar(&req.Force, "force", false, "answer a subject again")
	required(cmd, "subject-id", "decision")
	choices(cmd, "decision", decisions...)
	return cmd
}

func (a *app) respond(ctx context.Context, m *flyway.Murmuration, req respondRequest) (report, error) {
	r := flyway.Response{Decision: envelope.Decision(req.Decision), Reason: req.Reason, TransferTo: req.TransferTo, Concerns: req.Concerns}
	kind := envelope.KindTension
	if r.Decision == flyway.Accept || r.Decision == flyway.Object || r.Decision == flyway.Withdraw {
		kind = envelope.KindProposal
	}
	peer, opts, err := a.recipient(ctx, m, req.address)
	var subject *flyway.Signal
	if err == nil {
		subject, err = earlier(ctx, m, peer, kind, req.SubjectID, peer)
	}
	if err != nil {
		return nil, orMismatch(ctx, m, peer, req.SubjectID, err)
	}
	opts.Force = req.Force
	sent, err := m.Respond(ctx, subject, r, opts)
	if err != nil {
		return nil, err
	}
	result := a.sent(sent, fmt.Sprintf("Responded to %s %s from %s", subject.Kind(), subject.ID(), peer), "  decision: "+req.Decision)
	switch terms := envelope.FinalTerms(subject.Body()); {
	case r.Decision != flyway.Accept || terms == nil:
	case terms.AmongMany():
		result.next = "Once the proposer has concluded it, run: flyway conclude " + terms.ID()
	default:
		result.next = fmt.Sprintf("Both sides have signed. To write the agreement, run: flyway materialize %s --response-id %s", peer, result.ID)
	}
	return result, nil
}

// orMismatch gives a better cause than err when the subject is another peer's.
func orMismatch(ctx context.Context, m *flyway.Murmuration, named flyway.DID, id string, err error) error {
	trust, loadErr := m.Peers().Load(ctx)
	if named.IsZero() || loadErr != nil {
		return err
	}
	if _, own := m.Inbox().Get(ctx, named, m.DID(), id); !errors.Is(own, inbox.ErrNotFound) {
		return err
	}
	for _, other := range trust.Listed() {
		if _, getErr := m.Inbox().Get(ctx, other, m.DID(), id); getErr == nil {
			return fmt.Errorf("peer-repo-path resolves to %s but subject is from %s", named, other)
		}
	}
	return err
}
