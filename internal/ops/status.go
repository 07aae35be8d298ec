package ops

import (
	"context"
	"strings"

	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/transport"
)

// A StatusRequest is the input of [Session.Status].
type StatusRequest struct {
	// Refresh first asks the git hosts what became of our offers.
	Refresh bool
}

// A StatusReport sums up a murmuration.
type StatusReport struct {
	Cwd      string          `json:"cwd"`
	Identity *peers.Identity `json:"identity"`
	// HasKey is whether this clone can sign.
	HasKey bool `json:"hasKey"`
	// ApprovalsRequired is how many of our people must approve, or zero if we name none.
	ApprovalsRequired int `json:"approvalsRequired,omitempty"`
	// ProfileDue is whether init has yet to publish the profile that asks for notices.
	ProfileDue bool                     `json:"profileDue,omitempty"`
	Peers      entries[peers.Peer]      `json:"peers"`
	Agreements entries[inbox.Agreement] `json:"agreements"`
	Inbox      inboxCounts              `json:"inbox"`
	Outbox     outboxCounts             `json:"outbox"`
	Issues     []string                 `json:"issues"`
	// RefreshFailures is why a host could not be asked, line by line.
	RefreshFailures []string `json:"refreshFailures,omitempty"`
}

type entries[T any] struct {
	Count   int `json:"count"`
	Entries []T `json:"entries"`
}

type inboxCounts struct {
	Total    int `json:"total"`
	Verified int `json:"verified"`
	Flagged  int `json:"flagged"`
	Held     int `json:"held"`
	Disowned int `json:"disowned"`
}

type outboxCounts struct {
	Recorded int `json:"recorded"`
	Offered  int `json:"offered"`
	Accepted int `json:"accepted"`
	Declined int `json:"declined"`
}

// Status verifies everything on file, and sums it up.
func (s *Session) Status(ctx context.Context, req StatusRequest) (*StatusReport, error) {
	var failures []string
	if req.Refresh {
		if err := s.m.Refresh(ctx); err != nil {
			failures = strings.Split(err.Error(), "\n")
		}
	}
	status, err := s.m.Status(ctx)
	if err != nil {
		return nil, err
	}
	hasKey, err := s.m.HasKey(ctx)
	if err != nil {
		status.Issues = append(status.Issues, err.Error())
	}
	return &StatusReport{
		Cwd:        s.w.Path("."),
		Identity:   status.Identity,
		HasKey:     hasKey,
		ProfileDue: status.ProfileDue,
		Peers:      entries[peers.Peer]{len(status.Peers), List(status.Peers)},
		Agreements: entries[inbox.Agreement]{len(status.Agreements), status.Agreements},
		Inbox: inboxCounts{
			Total:    status.Verified + status.Flagged,
			Verified: status.Verified,
			// The library counts held and disowned signals among the flagged.
			Flagged:  status.Flagged - status.Held - status.Disowned,
			Held:     status.Held,
			Disowned: status.Disowned,
		},
		Outbox: outboxCounts{
			Recorded: status.Outbox[transport.Recorded],
			Offered:  status.Outbox[transport.Offered],
			Accepted: status.Outbox[transport.Accepted],
			Declined: status.Outbox[transport.Declined],
		},
		Issues:            List(status.Issues),
		RefreshFailures:   failures,
		ApprovalsRequired: status.Identity.Rule().Required(),
	}, nil
}

// Failed reports whether a refresh was asked for, and failed.
func (r *StatusReport) Failed() bool { return len(r.RefreshFailures) > 0 }

// AllWarnings implements [Warner].
func (r *StatusReport) AllWarnings() []string { return r.RefreshFailures }
