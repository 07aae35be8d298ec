package main

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/inbox"
)

type agendaRequest struct {
	Within string `json:"within,omitempty" jsonschema:"How far to look ahead for dates, and back for news, such as 30d or 12h. By default 30d."`
}

func (a *app) agendaCommand() *cobra.Command {
	var req agendaRequest
	var dismiss []string
	cmd := &cobra.Command{
		Use:   "agenda",
		Short: "List all that needs a person, most urgent first",
		Long: `List what waits for you, what is due, what peers have changed and what is wrong,
each with the command that deals with it. Reminders and news stay until you dismiss them.`,
		Example: "  flyway agenda\n  flyway agenda --within 90d --json",
		Args:    cobra.NoArgs,
		RunE: a.opened(func(ctx context.Context, m *flyway.Murmuration, _ []string) (report, error) {
			for _, key := range dismiss {
				if err := m.Dismiss(ctx, key); err != nil {
					return nil, err
				}
			}
			return a.agenda(ctx, m, req)
		}),
	}
	cmd.Flags().StringVar(&req.Within, "within", "", "how far to look ahead for dates, and back for news: a `SPAN` such as 12h, 30d or 2w (default 30d)")
	cmd.Flags().StringArrayVar(&dismiss, "dismiss", nil, "first take the reminder with this `KEY` off the agenda; may be repeated")
	return cmd
}

func (a *app) agenda(ctx context.Context, m *flyway.Murmuration, req agendaRequest) (agendaReport, error) {
	within, err := parseSpan(req.Within)
	if err != nil {
		return agendaReport{}, err
	}
	items, err := m.Agenda(ctx, &flyway.AgendaOptions{Within: within})
	return agendaReport{items}, err
}

// parseSpan takes a bare number as days. It returns zero only for empty text.
func parseSpan(text string) (time.Duration, error) {
	if text == "" {
		return 0, nil
	}
	const day, century = 24 * time.Hour, 36525
	unit := strings.TrimLeft(text, "0123456789")
	days := map[string]uint64{"": 1, "d": 1, "day": 1, "days": 1, "w": 7, "week": 7, "weeks": 7, "y": 365}[strings.TrimSpace(unit)]
	span, err := time.ParseDuration(text)
	if n, countErr := strconv.ParseUint(strings.TrimSuffix(text, unit), 10, 32); days > 0 && countErr == nil {
		span, err = time.Duration(min(n*days, century))*day, nil
	}
	if err != nil || span < 0 {
		return 0, usagef("within must be a span such as 12h, 30d or 2w, not %q", text)
	}
	return cmp.Or(span, -1), nil
}

type agendaReport struct {
	Items []inbox.AgendaItem `json:"items"`
}

func (r agendaReport) print(p *printer) {
	p.linef("Agenda: %s", count(len(r.Items), "item"))
	for _, item := range r.Items {
		line := fmt.Sprintf("  - %s  %s", item.Kind, item.ID)
		if !item.Peer.IsZero() {
			line += "  with " + item.Peer.String()
		}
		switch {
		case item.Overdue:
			line += "  [overdue since " + item.Due + "]"
		case item.Due != "":
			line += "  [due " + item.Due + "]"
		}
		p.linef("%s", line)
		p.linef("      | %s", item.Title)
		if item.Kind == inbox.AgendaReview || item.Kind == inbox.AgendaTermEnds {
			p.linef("      To change the terms or the date, propose with --amends %s. If nothing changes:", item.ID)
		}
		p.linef("      Run: %s", item.Action)
	}
}
