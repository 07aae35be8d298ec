package main

import (
	"strings"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/inbox"
)

func printTimeline(p *printer, t thread) {
	p.linef("")
	p.linef("Thread %s with %s  [%s]", t.ID, t.Peer, stateAndTurn(t.Thread))
	printLooseEnds(p, "  ", t.Thread)
	signals := t.Signals
	for _, step := range t.Steps {
		who, kind := step.From.String(), string(step.Kind)
		if step.To == t.Peer {
			who = "us"
		}
		if step.Conclusion {
			kind = "conclusion"
		}
		if step.Standing != "" {
			who += "  [" + string(step.Standing) + "]"
		}
		if step.PassedOn {
			who += "  [passed on to us]"
		}
		p.linef("")
		p.linef("%s  %s  %s  from %s", timestamp(step.SentAt), kind, step.ID, who)
		if step.PassedOn {
			printField(p, "leaves", step.Leaves)
			printField(p, "reason", step.Reason)
		} else if len(signals) > 0 && signals[0].ID() == step.ID && signals[0].From() == step.From {
			if !step.Conclusion || len(t.Steps) == 1 {
				printBody(p, signals[0], step)
			}
			signals = signals[1:]
		}
	}
	for _, id := range t.Waiting {
		p.linef("")
		p.linef("To answer, run: flyway respond %s --subject-id %s --decision <DECISION>", t.Peer, id)
	}
}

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
