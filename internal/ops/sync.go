package ops

import (
	"context"
	"fmt"
	"slices"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/peers"
)

// A SyncReport tells what one pass of [Session.Sync] did, and what it left.
type SyncReport struct {
	Attempts
	Undelivered []*SendReport `json:"undelivered"`
	Followed    []peers.Peer  `json:"followed"`
	Concluded   []string      `json:"concluded"`
	PassedOn    []passedOn    `json:"passedOn"`
	Warnings    []string      `json:"warnings,omitempty"`
}

// A passedOn is a notice that this pass signed.
type passedOn struct {
	ID        string     `json:"id"`
	To        flyway.DID `json:"to"`
	Delivered bool       `json:"delivered"`
}

// Sync does once all that needs no person. An error becomes an issue of the report,
// since the steps that did not fail may have done something.
func (s *Session) Sync(ctx context.Context) *SyncReport {
	synced, err := s.m.Sync(ctx)
	r := &SyncReport{
		Attempts:    newAttempts(),
		Undelivered: []*SendReport{},
		Followed:    []peers.Peer{},
		Concluded:   List(synced.Concluded),
		PassedOn:    []passedOn{},
	}
	for _, notice := range synced.PassedOn {
		r.PassedOn = append(r.PassedOn, passedOn{notice.Signal.ID(), notice.Signal.To(), notice.Receipt.Delivered})
	}
	for _, d := range synced.Tried {
		r.add(s.w, d, false)
	}
	for _, d := range synced.Left {
		if d.Signal == nil {
			r.add(s.w, d, false)
			continue
		}
		if d.Err != nil {
			d.Receipt.Detail = d.Err.Error()
		}
		r.Undelivered = append(r.Undelivered, s.w.deliveryReport(d))
	}
	for _, followed := range synced.Followed {
		r.Followed = append(r.Followed, followed.Peer)
	}
	for peer, cause := range synced.NotFollowed {
		warning := fmt.Sprintf("could not follow the keys of %s: %v. %s", peer, cause, RemedyFor(outsideError{cause}))
		r.Warnings = append(r.Warnings, warning)
	}
	slices.Sort(r.Warnings)
	if err != nil {
		r.Issues = append(r.Issues, err.Error())
	}
	return r
}

// Failed reports whether a signal is left undelivered, or there is an issue.
func (r *SyncReport) Failed() bool { return len(r.Undelivered)+len(r.Issues) > 0 }

// AllWarnings implements [Warner].
func (r *SyncReport) AllWarnings() []string { return slices.Concat(r.Issues, r.Warnings) }
