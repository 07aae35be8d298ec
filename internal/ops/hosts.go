package ops

import (
	"context"
	"slices"
	"strings"

	"github.com/murmurations-ai/flyway-go/internal/clone"
	"github.com/murmurations-ai/flyway-go/transport/git"
	"github.com/murmurations-ai/flyway-go/transport/github"
)

// An OffersReport tells of the branches and pull requests that offer signals.
type OffersReport struct {
	Offers []git.Offer `json:"offers"`
	Stored int         `json:"storedCount"`

	readErr error // why some offers were not read
}

// ReceiveBranches stores the valid signals that are on offer at the origin remote.
func (s *Session) ReceiveBranches(ctx context.Context) (*OffersReport, error) {
	offers, err := s.takeOffers(ctx)
	if err != nil && len(offers) == 0 {
		return nil, err
	}
	r := &OffersReport{Offers: offers, readErr: err}
	for _, offer := range offers {
		r.Stored += len(offer.Stored)
	}
	return r, nil
}

// takeOffers stores the valid signals that are on offer, and notes the refused branches for the agenda.
func (s *Session) takeOffers(ctx context.Context) ([]git.Offer, error) {
	offers, err := s.w.git().ReceiveBranches(ctx, s.m.Inbox(), s.w.Path("."))
	if err != nil {
		return offers, err
	}
	return offers, clone.NoteOffers(ctx, s.w.Path("."), offers, true)
}

// Failed reports whether an offer was not read, or a branch was refused. A refused
// pull request does not count, because its ref stays after it is closed.
func (r *OffersReport) Failed() bool {
	refusedBranch := func(o git.Offer) bool { return !o.Valid && strings.HasPrefix(o.Ref, "refs/heads/") }
	return r.readErr != nil || slices.ContainsFunc(r.Offers, refusedBranch)
}

// AllWarnings implements [Warner].
func (r *OffersReport) AllWarnings() []string {
	if r.readErr == nil {
		return nil
	}
	return []string{"not every offer was read: " + r.readErr.Error()}
}

// A ChangeRequest is the input of [Workspace.VerifyChange]. It names two commits.
type ChangeRequest struct{ Base, Head string }

// A ChangeReport is the verdict on what merging a branch would bring.
type ChangeReport struct{ *git.Verdict }

// Failed implements [Verdict].
func (r *ChangeReport) Failed() bool { return !r.Valid }

// VerifyChange checks that a branch only adds valid signals, by the recognitions in its base.
func (w *Workspace) VerifyChange(ctx context.Context, req ChangeRequest) (*ChangeReport, error) {
	verdict, err := w.git().VerifyChange(ctx, git.Change{Dir: w.Path("."), Base: req.Base, Head: req.Head})
	if err != nil {
		return nil, err
	}
	return &ChangeReport{verdict}, nil
}

// A PullRequest is the input of [Session.VerifyPull].
type PullRequest struct {
	// Repo is OWNER/NAME on GitHub. By default it is the repository in our DID.
	Repo   string
	Number int
	// Comment puts the verdict in a comment on the pull request.
	Comment bool
}

// A PullReport is the verdict on a pull request.
type PullReport struct {
	*github.Verdict

	commentErr error
}

// VerifyPull checks that a pull request on GitHub only adds valid signals.
func (s *Session) VerifyPull(ctx context.Context, req PullRequest) (*PullReport, error) {
	if req.Repo == "" {
		owner, name, ok := s.m.DID().GitHubRepo()
		if !ok {
			return nil, Usagef("%s is not on github.com: give --repo", s.m.DID())
		}
		req.Repo = owner + "/" + name
	}
	verdict, err := s.w.github().VerifyPR(ctx, s.m.Inbox(), req.Repo, req.Number)
	if err != nil {
		return nil, err
	}
	r := &PullReport{Verdict: verdict}
	if req.Comment {
		r.commentErr = s.w.github().Comment(ctx, verdict)
	}
	return r, nil
}

// Failed reports whether the pull request is not valid, or the comment was not written.
func (r *PullReport) Failed() bool { return !r.Valid || r.commentErr != nil }

// AllWarnings implements [Warner].
func (r *PullReport) AllWarnings() []string {
	if r.commentErr == nil {
		return nil
	}
	return []string{"the comment was not written: " + r.commentErr.Error()}
}
