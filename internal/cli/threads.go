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
		Use:   "show <id>",
		Short: "Print one conversation as a timeline",
		Long: `Print the conversation that holds a signal or an agreement with this id. For an amendment
or a revised round, it first lists each change against the terms before.`,
		Example: "  flyway show 1779743403293-1180ea53",
		Args:    one("the id of a signal or an agreement"),
		RunE: a.inSession(func(ctx context.Context, s *ops.Session, args []string) error {
			req.ID = args[0]
			hint := answerHints(ctx, s)
			return a.streamThreads(ctx, s, req, func(p *printer, t inbox.Conversation) {
				printTimeline(p, t)
				hint(p, t.Thread)
			})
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
	p.linef("  - %s  with %s  %s", t.ID, p.name(t.Peer), threadState(t.Thread))
	p.linef("      | %s", t.Title)
	printThreadFacts(p, "      ", t.Thread)
	printFindingCounts(p, "      ", t.Thread)
	for _, step := range t.Steps {
		if step.Leaves != "" {
			p.linef("      exit %s: %s leaves %s", step.ID, p.name(step.From), step.Leaves)
			p.block("      | ", step.Reason)
		}
	}
}

func threadState(t inbox.Thread) string {
	state := string(t.State)
	if t.Turn != inbox.TurnNobody {
		state += ", waiting for " + string(t.Turn)
	}
	return stateLabel(state, ops.Expiry{EndDate: t.EndDate, Expired: t.Expired})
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
		{"waits for the exit of", p.nameAll(t.WaitsFor)},
		{"to answer", strings.Join(t.Waiting, ", ")},
		{"not on file", strings.Join(t.Missing, ", ")},
		{"issues", strings.Join(t.Issues, "; ")},
	} {
		if line[1] != "" {
			p.linef("%s%s: %s", margin, line[0], line[1])
		}
	}
	for _, o := range t.Objections {
		p.linef("%s%s objected:", margin, p.name(o.From))
		p.block(margin+"  | ", o.Reason)
		for _, concern := range o.Concerns {
			p.block(margin+"  concern | ", concern)
		}
	}
}

// printTimeline prints each step of a conversation, with its signal's text.
func printTimeline(p *printer, t inbox.Conversation) {
	p.linef("")
	p.linef("Thread %s with %s  %s", t.ID, p.name(t.Peer), threadState(t.Thread))
	printThreadFacts(p, "  ", t.Thread)
	printTermFindings(p, t.Thread)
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
}

// answerHints returns a function that prints how to answer what waits in a thread.
func answerHints(ctx context.Context, s *ops.Session) func(*printer, inbox.Thread) {
	// Each short form takes a search of the records, which a peer's flood must not multiply.
	searchesLeft := 8
	return func(p *printer, t inbox.Thread) {
		for _, id := range t.Waiting {
			command := ops.RespondCommandNaming(t.Peer, id, "<DECISION>")
			if searchesLeft > 0 {
				searchesLeft--
				command = s.RespondCommand(ctx, t.Peer, id, "<DECISION>")
			}
			p.linef("")
			// Long terms push the changes off the screen.
			if len(t.Changes) > 0 && t.Compared.ProposalID == id {
				p.linef("First read the %s listed above.", ops.Count(len(t.Changes), "change"))
			}
			p.linef("To answer, run: %s", command)
		}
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
	printApprovers(p, "  approved by:", step.ApprovedBy)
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
		field("custom fields", b.Custom.String())
	case flyway.Response:
		_, subject := s.Refs().Subject()
		field("decision", string(b.Decision)+" (on "+subject+")")
		field("reason", b.Reason)
		field("transfer to", b.TransferTo)
		for _, concern := range b.Concerns {
			field("concern", concern)
		}
		field("custom fields", b.Custom.String())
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
		field("custom fields", b.Custom.String())
		if b.Agreement != nil {
			field("terms", b.Agreement.String())
		}
	case flyway.Exit:
		field("leaves", step.Leaves)
		field("reason", b.Reason)
		field("custom fields", b.Custom.String())
	}
}
