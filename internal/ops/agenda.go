package ops

import (
	"context"
	"time"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/clone"
)

// An AgendaRequest is the input of [Session.Agenda].
type AgendaRequest struct {
	Within string `json:"within,omitempty" jsonschema:"How far to look ahead for dates, and back for news, such as 12h, 30d, 2w, 3mo or 1y. By default 30d."`

	Peer string `json:"peer,omitempty" jsonschema:"Only what concerns this peer: its DID or name."`
	// Dismiss has the keys of reminders to take off the agenda first.
	Dismiss []string `json:"-"`
}

// An AgendaReport lists what needs a person, most urgent first.
type AgendaReport struct {
	Items []inbox.AgendaItem `json:"items"`
}

// Agenda lists what needs a person.
func (s *Session) Agenda(ctx context.Context, req AgendaRequest) (*AgendaReport, error) {
	within, err := ParseSpan(req.Within, time.Now())
	if err != nil {
		return nil, err
	}
	peer, err := s.optionalPeer(ctx, req.Peer)
	if err != nil {
		return nil, err
	}
	for _, key := range req.Dismiss {
		if err := s.m.Dismiss(ctx, key); err != nil {
			return nil, err
		}
	}
	items, err := s.m.Agenda(ctx, &flyway.AgendaOptions{Within: within, Peer: peer.did})
	if err != nil {
		return nil, err
	}
	atOrigin, err := clone.Agenda(ctx, s.w.Path("."))
	if err != nil {
		return nil, err
	}
	for _, item := range atOrigin {
		if peer.did.IsZero() || item.Peer == peer.did {
			items = append(items, item)
		}
	}
	inbox.SortAgenda(items)
	return &AgendaReport{items}, nil
}
