package cli

import (
	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/ops"
)

// This file prints what flyway has found in a thread's terms: their changes, and warnings.

// comparedWith names the terms that a thread's changes are against.
func comparedWith(c *inbox.Comparison) string {
	if c.Amends != "" {
		return "the agreement " + c.Amends
	}
	return "the earlier round " + c.Revises
}

// hasRevisions reports whether a thread's terms are a revised round of an amendment.
func hasRevisions(t inbox.Thread) bool {
	return t.Compared != nil && !t.Compared.Skipped && t.Compared.Amends != "" && t.Compared.Revises != ""
}

// printFindingCounts is for a list of threads, which has no room for more than the numbers.
func printFindingCounts(p *printer, margin string, t inbox.Thread) {
	if t.Compared != nil && t.Compared.Skipped {
		p.linef("%sto see its changes, run: flyway show %s", margin, ops.Operand(t.Compared.ProposalID))
	} else if t.Compared != nil {
		p.linef("%s%s against %s", margin, ops.Count(len(t.Changes), "change"), comparedWith(t.Compared))
	}
	if hasRevisions(t) {
		p.linef("%s%s against the earlier round %s", margin, ops.Count(len(t.Revisions), "change"), t.Compared.Revises)
	}
	if len(t.Warnings) > 0 {
		p.linef("%s%s about the terms", margin, ops.Count(len(t.Warnings), "warning"))
	}
}

// printTermFindings starts each heading at the margin, where no text of a peer's can stand.
func printTermFindings(p *printer, t inbox.Thread) {
	if t.Compared != nil && t.Compared.Skipped {
		printFindingCounts(p, "  ", inbox.Thread{Compared: t.Compared})
	} else if t.Compared != nil {
		printChanges(p, t.Changes, signedTermsOf(t.Compared), comparedWith(t.Compared))
	}
	if hasRevisions(t) {
		printChanges(p, t.Revisions, signedTermsOf(t.Compared), "the earlier round "+t.Compared.Revises)
	}
	if len(t.Warnings) > 0 {
		p.linef("")
		p.linef("%s about the terms:", ops.Count(len(t.Warnings), "warning"))
	}
	for _, warning := range t.Warnings {
		p.linef("  - %s", warning)
	}
}

func signedTermsOf(c *inbox.Comparison) string { return "the signed terms of " + c.ProposalID }

func printChanges(p *printer, changes []agreement.Change, source, against string) {
	p.linef("")
	p.linef("%s against %s, worked out from %s", ops.Count(len(changes), "change"), against, source)
	for _, c := range changes {
		p.linef("  - %s  %s", c.Kind, c.Place())
		before, after := c.Shown()
		if c.Kind != agreement.Added {
			p.linef("      before | %s", before)
		}
		if c.Kind != agreement.Removed {
			p.linef("      after  | %s", after)
		}
		if c.Note != "" {
			p.linef("      note: %s", c.Note)
		}
	}
}
