package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	flyway "github.com/murmurations-ai/flyway-go"
)

func (a *app) eventsCommand() *cobra.Command {
	var after string
	cmd := &cobra.Command{
		Use:   "events",
		Short: "List what has happened since a cursor",
		Long: `List, in the order in which this repository learned of them: signals received and sent,
deliveries that ended, agreements that changed state, and peers' changes of key.
Pass the last cursor to --after next time, and you miss nothing, even after a git pull.`,
		Example: "  flyway events\n  flyway events --after 12-Zk3vQ0xYb7Ac --json",
		Args:    cobra.NoArgs,
		RunE: a.opened(func(ctx context.Context, m *flyway.Murmuration, _ []string) (report, error) {
			r := &eventsReport{Events: []eventEntry{}, Cursor: after}
			for e, err := range m.Events(ctx, after) {
				if errors.Is(err, flyway.ErrCursor) {
					return nil, fmt.Errorf("%w; leave out --after to start again", err)
				} else if err != nil {
					return nil, err
				}
				entry := eventEntry{Event: e}
				if e.Signal != nil {
					entry.Kind = string(e.Signal.Kind())
				} else {
					entry.Invalid = e.Type != flyway.EventAgreement && e.Type != flyway.EventKeyChange
				}
				// A long history need not stay in memory.
				entry.Signal = nil
				r.Events, r.Cursor = append(r.Events, entry), e.Cursor
			}
			return r, nil
		}),
	}
	cmd.Flags().StringVar(&after, "after", "", "start behind the event with this `cursor`")
	return cmd
}

type eventsReport struct {
	Events []eventEntry `json:"events"`
	// Cursor is the one to pass next, even if nothing has happened.
	Cursor string `json:"cursor"`
}

type eventEntry struct {
	flyway.Event
	Kind string `json:"kind,omitempty"`
	// Invalid marks an event whose signal no longer passes the gate.
	Invalid bool `json:"invalid,omitempty"`
}

func (r *eventsReport) print(p *printer) {
	for _, e := range r.Events {
		what := e.State
		switch {
		case e.Invalid:
			what = "no longer valid"
		case what == "":
			what = e.Kind
		}
		p.linef("%s  %s  %-10s  %s  %s  %s", e.Cursor, timestamp(e.At), e.Type, e.ID, e.Peer, what)
	}
	if len(r.Events) == 0 {
		p.linef("No events")
	}
}
