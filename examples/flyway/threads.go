package main

import (
	"cmp"
	"context"
	"fmt"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/inbox"
)

type threadsRequest struct {
	Open  bool   `json:"open,omitempty" jsonschema:"Only the conversations that wait for us."`
	Peer  string `json:"peerDid,omitempty" jsonschema:"Only conversations with this peer."`
	State string `json:"state,omitempty" jsonschema:"Only conversations in this state, such as open, agreed or closed."`
	ID    string `json:"id,omitempty" jsonschema:"Only the conversation that holds this signal or agreement, with its signals in full."`
}

var threadStates = []string{
	"open", "acknowledged", "disputed", "dissolved", "transferred", "advancing", "objected", "accepted", "agreed", "incomplete",
	"exited", "closed", "superseded", "withdrawn", "disowned",
}

func (a *app) threadsCommand() *cobra.Command {
	return a.threadsFlags(&cobra.Command{
		Use:     "threads",
		Short:   "List conversations, and whose turn it is",
		Example: "  flyway threads --open\n  flyway threads --peer Design",
		Args:    cobra.NoArgs,
	})
}

func (a *app) showCommand() *cobra.Command {
	return a.threadsFlags(&cobra.Command{
		Use:     "show <id>",
		Short:   "Print one conversation as a timeline",
		Long:    "Print the conversation that holds a signal or an agreement with this id.",
		Example: "  flyway show 1779743403293-1180ea53",
		Args:    one("the id of a signal or an agreement"),
	})
}

func (a *app) threadsFlags(cmd *cobra.Command) *cobra.Command {
	var req threadsRequest
	cmd.RunE = a.opened(func(ctx context.Context, m *flyway.Murmuration, args []string) (report, error) {
		if req.ID = strings.Join(args, ""); len(args) > 0 && req.ID == "" {
			return nil, usagef("the id is empty")
		}
		debug.SetGCPercent(60) // a small record of every signal is live until the end
		out := a.stream("threads")
		n, err := a.threads(ctx, m, req, func(t thread) error { return out.add(t) })
		if err != nil {
			return nil, err
		}
		return nil, out.finish(n)
	})
	cmd.Flags().BoolVar(&req.Open, "open", false, "only conversations that wait for you")
	cmd.Flags().StringVar(&req.State, "state", "", "only conversations in this `STATE`, such as open, agreed or closed")
	a.peerFlag(cmd, &req.Peer, "only conversations with this `PEER`")
	return cmd
}

type threadCounts struct {
	Total   int `json:"totalCount"`
	Waiting int `json:"waitingCount"`
}

func (n threadCounts) print(p *printer) {
	p.linef("%s (%d waiting for us)", count(n.Total, "thread"), n.Waiting)
}

// A thread has its signals when one conversation was asked for.
type thread struct {
	inbox.Conversation
	whole bool
}

func (a *app) threads(ctx context.Context, m *flyway.Murmuration, req threadsRequest, each func(thread) error) (threadCounts, error) {
	var n threadCounts
	if req.State != "" && !slices.Contains(threadStates, req.State) {
		return n, usagef("the state must be one of %s, not %q", strings.Join(threadStates, ", "), req.State)
	}
	peer, err := a.peerFilter(ctx, m, req.Peer)
	if err != nil {
		return n, err
	}
	for t, err := range m.Threads(ctx, flyway.ThreadFilter{Peer: peer.did, Open: req.Open, ID: req.ID, State: inbox.ThreadState(req.State), Exits: true}) {
		full := thread{inbox.Conversation{Thread: t}, req.ID != ""}
		if err == nil && full.whole {
			var c *inbox.Conversation
			if c, err = m.Conversation(ctx, t); err == nil {
				full.Conversation = *c
			}
		}
		if err == nil {
			err = each(full)
		}
		if err != nil {
			return n, err
		}
		if n.Total++; t.Turn == inbox.TurnUs {
			n.Waiting++
		}
	}
	if req.ID != "" && n.Total == 0 {
		return n, fmt.Errorf("%w in any conversation: %s", inbox.ErrNotFound, req.ID)
	}
	return n, nil
}

func (t thread) print(p *printer) {
	if t.whole {
		printTimeline(p, t)
		return
	}
	p.linef("  - %s  with %s  [%s]", t.ID, t.Peer, stateAndTurn(t.Thread))
	p.linef("      | %s", t.Title)
	printLooseEnds(p, "      ", t.Thread)
	for _, step := range t.Steps {
		if step.Leaves != "" {
			p.linef("      exit %s: %s leaves %s", step.ID, step.From, step.Leaves)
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

func printLooseEnds(p *printer, margin string, t inbox.Thread) {
	var round []string
	for _, c := range t.Round {
		answer := cmp.Or(string(c.Decision), "no answer")
		if c.ProposalID == "" {
			answer = "not asked"
		}
		round = append(round, fmt.Sprintf("%s (%s)", c.Peer, answer))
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
