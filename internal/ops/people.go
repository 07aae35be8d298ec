package ops

import (
	"context"
	"errors"
	"fmt"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/people"
)

// A SetPeopleRequest is the input of [Session.SetPeople].
type SetPeopleRequest struct {
	// File is in OpenSSH's allowed_signers format.
	File    string
	Require int
	// RecoveryKeyFile and NewKeyFile are as in [RotateRequest].
	RecoveryKeyFile, NewKeyFile string
}

// SetPeople gives us a new key, with a rule. As a rule needs approvals, the error is usually a draft.
func (s *Session) SetPeople(ctx context.Context, req SetPeopleRequest) (*RotateReport, error) {
	all, err := parseFile(s.w, req.File, people.ParseAllowedSigners)
	if err != nil {
		return nil, err
	}
	if len(all) > 0 && req.Require == 0 {
		return nil, Usagef("--require 0 removes the rule, and takes a file that names nobody")
	}
	rule, err := people.NewRule(all, req.Require)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", req.File, err)
	}
	return s.Rotate(ctx, RotateRequest{People: rule, RecoveryKeyFile: req.RecoveryKeyFile, NewKeyFile: req.NewKeyFile})
}

// A PeopleReport has one murmuration's rule. Required is zero if it has none.
type PeopleReport struct {
	DID      flyway.DID      `json:"did"`
	Required int             `json:"required"`
	People   []people.Person `json:"people"`
}

// People returns our rule or, if a peer is named, its rule as far as we follow its keys.
func (s *Session) People(ctx context.Context, peer string) (*PeopleReport, error) {
	id := s.m.DID()
	if peer != "" {
		ref, err := s.knownPeer(ctx, peer)
		if err != nil {
			return nil, err
		}
		id = ref.did
	}
	rule, err := s.m.People(ctx, id)
	return &PeopleReport{id, rule.Required(), append([]people.Person{}, rule.People()...)}, err
}

// A DraftedReport takes the place of a report, if our people have to approve first.
type DraftedReport struct {
	Draft *flyway.Draft `json:"draft"`
	keyFiles
}

// keyFiles names the file of a key that a draft would bring into use, which its maker has to look after.
type keyFiles struct {
	NewKeyFile      string `json:"newKeyFile,omitempty"`
	RecoveryKeyFile string `json:"recoveryKeyFile,omitempty"`
}

// A keyFileError is that of a call which was given a file for a key. The call may have made a draft.
type keyFileError struct {
	error
	keyFiles
}

func (e keyFileError) Unwrap() error { return e.error }

// Drafted returns the report for an error that only tells of a draft, or else nil.
func Drafted(err error) *DraftedReport {
	drafted, ok := errors.AsType[*flyway.DraftError](err)
	if !ok {
		return nil
	}
	withFiles, _ := errors.AsType[keyFileError](err)
	return &DraftedReport{drafted.Draft, withFiles.keyFiles}
}

// A DraftsRequest is the input of [Session.Drafts].
type DraftsRequest struct {
	ID string `json:"id,omitempty" jsonschema:"Only the draft with this id."`
	// Discard has the ids of drafts to drop first.
	Discard []string `json:"-"`
}

// A DraftsReport lists what waits for approvals, oldest first.
type DraftsReport struct {
	Drafts    []*flyway.Draft `json:"drafts"`
	Discarded []string        `json:"discarded,omitempty"`
}

// Drafts lists the drafts.
func (s *Session) Drafts(ctx context.Context, req DraftsRequest) (_ *DraftsReport, err error) {
	for _, id := range req.Discard {
		if err := s.m.Discard(ctx, id); err != nil {
			return nil, aboutDraft(nil, err)
		}
	}
	r := &DraftsReport{Discarded: req.Discard}
	if req.ID == "" {
		r.Drafts, err = s.m.Drafts(ctx)
		return r, err
	}
	d, err := s.m.Draft(ctx, req.ID)
	r.Drafts = append(r.Drafts, d)
	return r, aboutDraft(nil, err)
}

// A draftError is about a draft that was named by its id, and has a remedy of its own.
type draftError struct {
	error
	remedy Remedy
}

func (e draftError) Unwrap() error { return e.error }

// aboutDraft gives an error its remedy. d is nil if the draft was not found.
func aboutDraft(d *flyway.Draft, err error) error {
	switch {
	case errors.Is(err, inbox.ErrNotFound):
		return draftError{err, advise("To see those that wait,", "drafts", "")}
	case err == nil || d == nil:
		return err
	case d.Problem != "":
		return draftError{err, advise("To drop it,", "drafts", "--discard "+d.ID)}
	case !errors.Is(err, people.ErrStranger):
		return err
	case d.Entry != nil && d.Entry.Entry.Approvers != nil: // Only the draft has the new rule.
		return draftError{err, advise("To see whose keys count,", "drafts", d.ID)}
	default:
		return draftError{err, advise("To see whose keys count,", "people", "list")}
	}
}

// checkRotationsWait warns of an approved change of our key that a sync has had to leave, though it
// has the present key. Otherwise the agenda would only advise another sync.
func (s *Session) checkRotationsWait(ctx context.Context) (warnings []string) {
	all, _ := s.m.Drafts(ctx) // The sync has reported any failure to read them.
	for _, d := range all {
		if !d.Ready() || d.Entry == nil || !d.Entry.ChangesKey() {
			continue
		}
		if has, _ := s.m.HasKey(ctx); has {
			warnings = append(warnings, fmt.Sprintf("the draft %s is approved, but its new key is not in use yet. "+
				"In the clone that drafted it, repeat the command if that had --new-key-file, or else sync", d.ID))
		}
	}
	return warnings
}

// An ApproveRequest is the input of [Session.Approve]. No agent may make one.
type ApproveRequest struct {
	ID     string
	Person people.Approver
	// Confirm is given what will be signed, and stops the approval with an error.
	Confirm func(*flyway.Draft) error
}

// An ApproveReport tells of one approval, and of what it completed.
type ApproveReport struct {
	By    string        `json:"by"`
	Draft *flyway.Draft `json:"draft"`
	CompletedReport
	// Issue is why a draft with enough approvals could not be completed.
	Issue string `json:"issue,omitempty"`
}

// A CompletedReport tells what an approved draft has become.
type CompletedReport struct {
	DraftID string          `json:"draftId,omitempty"`
	Sent    *SendReport     `json:"sent,omitempty"`
	Entry   *peers.KeyEntry `json:"entry,omitempty"`
}

func (w *Workspace) completedReport(done *flyway.Completed) CompletedReport {
	r := CompletedReport{DraftID: done.DraftID, Entry: done.Entry}
	if done.Sent != nil {
		r.Sent = w.sendReport(done.Sent)
	}
	return r
}

// AllWarnings implements [Warner].
func (r CompletedReport) AllWarnings() []string {
	if r.Sent == nil {
		return nil
	}
	return r.Sent.Warnings
}

// Failed implements [Verdict].
func (r *ApproveReport) Failed() bool { return r.Issue != "" }

// Approve shows a draft, and adds one person's approval to it.
func (s *Session) Approve(ctx context.Context, req ApproveRequest) (*ApproveReport, error) {
	d, err := s.m.Draft(ctx, req.ID)
	if err != nil {
		return nil, aboutDraft(nil, err)
	}
	// This must not be left to the library. By then the problem may have passed, and nothing was shown.
	if d.Problem != "" {
		return nil, aboutDraft(d, fmt.Errorf("the draft %s cannot be approved: %s", d.ID, d.Problem))
	}
	if err := req.Confirm(d); err != nil {
		return nil, err
	}
	approved, err := s.m.Approve(ctx, req.ID, req.Person)
	if approved == nil {
		return nil, aboutDraft(d, err)
	}
	r := &ApproveReport{By: approved.By, Draft: approved.Draft}
	if err != nil {
		r.Issue = err.Error()
	} else if approved.Completed != nil {
		r.CompletedReport = s.w.completedReport(approved.Completed)
	}
	return r, nil
}
