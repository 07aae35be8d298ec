package cli

import (
	"cmp"
	"context"
	"fmt"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/ops"
)

func (a *app) threadsCommand() *cobra.Command {
	var req ops.ThreadsRequest
	cmd := &cobra.Command{
		Use:     "threads",
		Short:   "List conversations, and whose turn it is",
		Example: "  flyway threads --open\n  flyway threads --peer Design",
		Args:    cobra.NoArgs,
		RunE: a.inSession(func(ctx context.Context, s *ops.Session, _ []string) error {
			return a.streamThreads(ctx, s, req, printThreadSummary)
		}),
	}
	a.threadFlags(cmd, &req)
	return cmd
}

func (a *app) showCommand() *cobra.Command {
	var req ops.ThreadsRequest
	cmd := &cobra.Command{
		Use:     "show <id>",
		Short:   "Print one conversation as a timeline",
		Long:    "Print the conversation that holds a signal or an agreement with this id.",
		Example: "  flyway show 1779743403293-1180ea53",
		Args:    one("the id of a signal or an agreement"),
		RunE: a.inSession(func(ctx context.Context, s *ops.Session, args []string) error {
			req.ID = args[0]
			return a.streamThreads(ctx, s, req, printTimeline)
		}),
	}
	a.threadFlags(cmd, &req)
	return cmd
}

func (a *app) threadFlags(cmd *cobra.Command, req *ops.ThreadsRequest) {
	cmd.Flags().BoolVar(&req.Open, "open", false, "only conversations that wait for you")
	cmd.Flags().StringVar(&req.State, "state", "", "only conversations in this `STATE`, such as open, agreed or closed")
	a.peerFlag(cmd, &req.Peer, "only conversations with this `PEER`")
}

func (a *app) streamThreads(
	ctx context.Context, s *ops.Session, req ops.ThreadsRequest, printThread func(*printer, inbox.Conversation),
) error {
	// A small record of every signal is live until the end, so collect early to keep the peak low.
	debug.SetGCPercent(60)
	out := newStream(a, "threads", printThread, printThreadCounts)
	counts, err := s.Threads(ctx, req, out.add)
	if err != nil {
		return err
	}
	return out.finish(counts)
}

func printThreadCounts(p *printer, r *ops.ThreadsReport) {
	p.linef("%s (%d waiting for us)", ops.Count(r.Total, "thread"), r.Waiting)
}

func printThreadSummary(p *printer, t inbox.Conversation) {
	p.linef("  - %s  with %s  [%s]", t.ID, p.name(t.Peer), stateAndTurn(t.Thread))
	p.linef("      | %s", t.Title)
	printThreadFacts(p, "      ", t.Thread)
	for _, step := range t.Steps {
		if step.Leaves != "" {
			p.linef("      exit %s: %s leaves %s", step.ID, p.name(step.From), step.Leaves)
			p.block("      | ", step.Reason)
		}
	}
}

func stateAndTurn(t inbox.Thread) string {
	if t.Turn == inbox.TurnNobody {
		return string(t.State)
	}
	return fmt.Sprintf("%s, waiting for %s", t.State, t.Turn)
}

// printThreadFacts prints those of a thread's dates, answers and issues that it has.
func printThreadFacts(p *printer, margin string, t inbox.Thread) {
	var round []string
	for _, c := range t.Round {
		answer := cmp.Or(string(c.Decision), "no answer")
		if c.ProposalID == "" {
			answer = "not asked"
		}
		round = append(round, fmt.Sprintf("%s (%s)", p.name(c.Peer), answer))
	}
	for _, line := range [][2]string{
		{"deadline", t.Deadline},
		{"agreement", t.AgreementID},
		{"round", strings.Join(round, ", ")},
		{"to answer", strings.Join(t.Waiting, ", ")},
		{"not on file", strings.Join(t.Missing, ", ")},
		{"issues", strings.Join(t.Issues, "; ")},
	} {
		if line[1] != "" {
			p.linef("%s%s: %s", margin, line[0], line[1])
		}
	}
}

// printTimeline prints each step of a conversation, with its signal's text.
func printTimeline(p *printer, t inbox.Conversation) {
	p.linef("")
	p.linef("Thread %s with %s  [%s]", t.ID, p.name(t.Peer), stateAndTurn(t.Thread))
	printThreadFacts(p, "  ", t.Thread)
	// The signals are in the order of the steps, but a step whose text is not shown has none.
	signals := t.Signals
	for _, step := range t.Steps {
		printStepHeading(p, step, t.Peer)
		hasSignal := len(signals) > 0 && signals[0].ID() == step.ID && signals[0].From() == step.From
		switch {
		case step.PassedOn:
			printField(p, "leaves", step.Leaves)
			printField(p, "reason", step.Reason)
		case hasSignal:
			// A conclusion only repeats the terms, unless it is all that we have.
			if !step.Conclusion || len(t.Steps) == 1 {
				printBody(p, signals[0], step)
			}
			signals = signals[1:]
		}
	}
	for _, id := range t.Waiting {
		p.linef("")
		p.linef("To answer, run: flyway respond %s %s --decision <DECISION>", t.Peer, ops.Flag("--subject-id", id))
	}
}

func printStepHeading(p *printer, step inbox.Step, peer flyway.DID) {
	kind := string(step.Kind)
	if step.Conclusion {
		kind = "conclusion"
	}
	who := p.name(step.From)
	if step.To == peer {
		who = "us"
	}
	if step.Standing != "" {
		who += "  [" + string(step.Standing) + "]"
	}
	if step.PassedOn {
		who += "  [passed on to us]"
	}
	p.linef("")
	p.linef("%s  %s  %s  from %s", ops.Timestamp(step.SentAt), kind, step.ID, who)
}

// printField prints a named text, unless it is empty.
func printField(p *printer, name, text string) {
	switch {
	case strings.Contains(strings.TrimRight(text, "\r\n"), "\n"):
		// The bar sets a text's further lines apart from ours.
		p.linef("  %s:", name)
		p.block("    | ", text)
	case text != "":
		p.block("  "+name+": ", text)
	}
}

func printBody(p *printer, s *flyway.Signal, step inbox.Step) {
	field := func(name, text string) { printField(p, name, text) }
	switch b := s.Body().(type) {
	case flyway.Tension:
		field("conditions", b.Conditions)
		field("effect", b.Effect)
		field("relevance", b.Relevance)
		field("proposed owner", b.ProposedOwner)
	case flyway.Response:
		_, subject := s.Refs().Subject()
		field("decision", string(b.Decision)+" (on "+subject+")")
		field("reason", b.Reason)
		field("transfer to", b.TransferTo)
		for _, concern := range b.Concerns {
			field("concern", concern)
		}
	case flyway.Proposal:
		field("type", string(b.Type))
		field("stage", string(b.Stage))
		field("title", b.Title)
		field("body", b.Body)
		field("deadline", b.Deadline)
		for _, r := range b.Requirements {
			field("requirement", strings.TrimSpace(r.ID+" "+r.MustOrShould)+": "+r.Description)
			field("  rationale", r.Rationale)
		}
		if b.Agreement != nil {
			field("terms", b.Agreement.String())
		}
	case flyway.Exit:
		field("leaves", step.Leaves)
		field("reason", b.Reason)
	}
}
