package ops

import (
	"context"
	"errors"
	"fmt"

	flyway "github.com/murmurations-ai/flyway-go"
)

// An EventsReport lists what has happened since a cursor.
type EventsReport struct {
	Events []eventEntry `json:"events"`
	// Cursor is the one to pass next, even if nothing has happened.
	Cursor string `json:"cursor"`
}

// An eventEntry is an event with only the kind of its signal.
type eventEntry struct {
	flyway.Event
	Kind string `json:"kind,omitempty"`
	// Invalid marks an event whose signal no longer passes the gate.
	Invalid bool `json:"invalid,omitempty"`
}

// Events lists what has happened after a cursor, or everything if that is empty.
func (s *Session) Events(ctx context.Context, after string) (*EventsReport, error) {
	r := &EventsReport{Events: []eventEntry{}, Cursor: after}
	for e, err := range s.m.Events(ctx, after) {
		if errors.Is(err, flyway.ErrCursor) {
			return nil, fmt.Errorf("%w; leave out --after to start again", err)
		}
		if err != nil {
			return nil, err
		}
		entry := eventEntry{Event: e}
		if e.Signal != nil {
			entry.Kind = string(e.Signal.Kind())
		} else {
			entry.Invalid = e.Type != flyway.EventAgreement && e.Type != flyway.EventKeyChange
		}
		// The signals of a long history need not stay in memory.
		entry.Signal = nil
		r.Events = append(r.Events, entry)
		r.Cursor = e.Cursor
	}
	return r, nil
}
