package ops

import (
	"context"
	"fmt"
	"slices"
	"strings"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/internal/clone"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/transport/git"
)

// A SyncMode says what a sync does with git.
type SyncMode int

// The modes. Outside a git clone, the first two do the same.
const (
	SyncLooking   SyncMode = iota // it puts what waits at the origin on the agenda
	SyncReceiving                 // it stores what waits there, and commits nothing
	SyncWithGit                   // it also pulls, commits and pushes
)

// A SyncRequest is the input of [Workspace.Sync].
type SyncRequest struct {
	Mode SyncMode
	// WithholdCauses is as in [ResendRequest].
	WithholdCauses bool
}

// A SyncReport tells what [Workspace.Sync] did, and what it left.
type SyncReport struct {
	Attempts
	Undelivered []*SendReport `json:"undelivered"`
	Followed    []peers.Peer  `json:"followed"`
	// Completed has the approved drafts that were sent, or made an entry of.
	Completed []CompletedReport `json:"completed,omitempty"`
	Concluded []string          `json:"concluded"`
	PassedOn  []passedOn        `json:"passedOn"`
	// Received has the signals that were taken from the origin's branches. Waiting counts those
	// that were only seen there, and Refused the branches that offer what we do not take.
	Received []received `json:"received"`
	Waiting  int        `json:"waitingCount"`
	Refused  int        `json:"refusedCount"`
	// Git is set only in the mode [SyncWithGit].
	Git *GitReport `json:"git,omitempty"`
	// Agenda is for a caller to fill in, if it shows that too.
	Agenda   *AgendaReport `json:"agenda,omitempty"`
	Warnings []string      `json:"warnings,omitempty"`

	req SyncRequest
}

// A passedOn is a notice that this pass signed.
type passedOn struct {
	ID        string     `json:"id"`
	To        flyway.DID `json:"to"`
	Delivered bool       `json:"delivered"`
}

// A received is a signal that this pass took from a branch.
type received struct {
	ID   string        `json:"id"`
	From flyway.DID    `json:"from"`
	Kind envelope.Kind `json:"kind"`
}

// Sync does once all that needs no person. A failure becomes an issue of the report if
// the steps before it may have done something.
func (w *Workspace) Sync(ctx context.Context, req SyncRequest) (*SyncReport, error) {
	r := &SyncReport{
		Attempts:    newAttempts(),
		Undelivered: []*SendReport{},
		Followed:    []peers.Peer{},
		Concluded:   []string{},
		PassedOn:    []passedOn{},
		Received:    []received{},
		req:         req,
	}
	if req.Mode == SyncWithGit {
		return r, w.syncWithGit(ctx, r)
	}
	s, err := w.Open(ctx)
	if err != nil {
		return nil, err
	}
	defer s.Close()
	hasOrigin, err := clone.HasOrigin(ctx, w.Path("."))
	switch {
	case hasOrigin && req.Mode == SyncReceiving:
		s.receiveAndSync(ctx, r)
	case hasOrigin:
		s.syncOnce(ctx, r) // first, so that offers are judged by the keys that it follows
		err = s.lookAtOrigin(ctx, r)
	default:
		s.syncOnce(ctx, r)
	}
	if err != nil {
		r.Warnings = append(r.Warnings, "could not look at what waits at the origin: "+err.Error())
	}
	return r, nil
}

// lookAtOrigin notes for the agenda what is on offer at the origin.
func (s *Session) lookAtOrigin(ctx context.Context, r *SyncReport) error {
	offers, err := clone.Look(ctx, s.w.git(), s.w.Path("."))
	if err != nil {
		return err
	}
	for _, o := range offers {
		r.Waiting += len(o.Stored)
	}
	r.Refused = countRefused(offers)
	return clone.NoteOffers(ctx, s.w.Path("."), offers, false)
}

func countRefused(offers []git.Offer) (n int) {
	for _, o := range offers {
		if !o.Valid {
			n++
		}
	}
	return n
}

// receiveAndSync takes what is on offer at the origin, and then does what that makes due.
func (s *Session) receiveAndSync(ctx context.Context, r *SyncReport) {
	followed := len(r.Followed)
	s.receive(ctx, r)
	s.syncOnce(ctx, r)
	// A branch may have been refused for a key that we have only now followed.
	if r.Refused > 0 && len(r.Followed) > followed && s.receive(ctx, r) {
		s.syncOnce(ctx, r)
	}
}

// receive stores what is on offer at the origin, and reports whether anything was new.
func (s *Session) receive(ctx context.Context, r *SyncReport) bool {
	before := len(r.Received)
	offers, err := s.takeOffers(ctx)
	for _, o := range offers {
		for _, signal := range o.Stored {
			r.Received = append(r.Received, received{signal.ID(), signal.From(), signal.Kind()})
		}
	}
	r.Refused = countRefused(offers)
	if err != nil {
		r.Issues = appendOnce(r.Issues, "not every offer at the origin was read: "+err.Error())
	}
	return len(r.Received) > before
}

// syncOnce makes one pass of the library's Sync, and adds it to the report.
func (s *Session) syncOnce(ctx context.Context, r *SyncReport) {
	synced, err := s.m.Sync(ctx)
	for _, done := range synced.Completed {
		report := s.w.completedReport(done)
		r.Completed, r.Warnings = append(r.Completed, report), append(r.Warnings, report.AllWarnings()...)
	}
	r.Concluded = append(r.Concluded, synced.Concluded...)
	for _, notice := range synced.PassedOn {
		r.PassedOn = append(r.PassedOn, passedOn{notice.Signal.ID(), notice.Signal.To(), notice.Receipt.Delivered})
	}
	for _, d := range synced.Tried {
		r.add(s.w, d, r.req.WithholdCauses)
	}
	r.Undelivered = r.Undelivered[:0]
	for _, d := range synced.Left {
		if d.Signal == nil {
			r.add(s.w, d, r.req.WithholdCauses)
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
		remedy := strings.Join(RemedyFor(outsideError{cause}).Lines(Command.String), " ")
		warning := fmt.Sprintf("could not follow the keys of %s: %v. %s", peer, cause, remedy)
		r.Warnings = appendOnce(r.Warnings, warning)
	}
	for _, warning := range s.checkRotationsWait(ctx) {
		r.Warnings = appendOnce(r.Warnings, warning)
	}
	slices.Sort(r.Warnings)
	if err != nil {
		r.Issues = appendOnce(r.Issues, err.Error())
	}
}

// Failed reports whether a signal is left undelivered, or there is an issue.
func (r *SyncReport) Failed() bool { return len(r.Undelivered)+len(r.Issues) > 0 }

// AllWarnings implements [Warner].
func (r *SyncReport) AllWarnings() []string { return slices.Concat(r.Issues, r.Warnings) }
