package flyway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/approvals"
	"github.com/murmurations-ai/flyway-go/internal/drafts"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/people"
)

// This file has the methods for a murmuration that names its people. docs/people.md has the steps.

type (
	// A Draft is something that waits for our people's approvals, with all that they are to be shown.
	Draft = inbox.Draft
	// A DraftError is what a call returns in place of signing, if our people have to approve first.
	// Asking for the same again gives the same Draft, or completes it once enough have approved.
	DraftError = inbox.DraftError
)

// ErrNeedsApproval matches a [*DraftError].
var ErrNeedsApproval = peers.ErrNeedsApproval

// Completed is what an approved draft has become: signals, or else an entry of our key history.
type Completed struct {
	DraftID string          `json:"draftId"`
	Sent    *Sent           `json:"sent,omitempty"`
	Entry   *peers.KeyEntry `json:"entry,omitempty"`
}

// Approved is the outcome of [Murmuration.Approve].
type Approved struct {
	// By is the name that the rule gives the person.
	By    string `json:"by"`
	Draft *Draft `json:"draft"`
	// Completed is nil while the draft lacks approvals, or our key.
	Completed *Completed `json:"completed,omitempty"`
}

// People returns who approves for us, or for a peer as far as we have followed its keys. It
// is nil if nobody does. [RotateOptions].People sets our own rule.
func (m *Murmuration) People(ctx context.Context, id DID) (rule *people.Rule, _ error) {
	history, err := m.KeyHistory(ctx, id)
	for _, e := range history {
		rule = cmp.Or(e.Approvers, rule)
	}
	if rule.Required() == 0 {
		return nil, err
	}
	return rule, nil
}

// Drafts returns those that wait, oldest first. It needs no key.
func (m *Murmuration) Drafts(ctx context.Context) ([]*Draft, error) {
	open, err := drafts.Open(ctx, m.records.Store())
	if err != nil {
		return nil, err
	}
	all := []*Draft{}
	for _, d := range open {
		t, err := m.try(ctx, d)
		if err != nil {
			return nil, err
		}
		if !t.done {
			all = append(all, t.shown)
		}
	}
	return all, nil
}

// Draft returns the one with this id. The error wraps [inbox.ErrNotFound] if none waits.
func (m *Murmuration) Draft(ctx context.Context, id string) (*Draft, error) {
	t, err := m.tryByID(ctx, id)
	return t.shown, err
}

// Approve adds one person's approval to a draft. Show them [Murmuration.Draft] first: the id
// fixes what they sign. It needs no key of the murmuration's.
//
// If that makes enough, and our key is at hand, it completes the draft; otherwise the next
// [Murmuration.Sync] with the key does. If only that step fails, there is a result with the error.
func (m *Murmuration) Approve(ctx context.Context, id string, person people.Approver) (*Approved, error) {
	if person == nil {
		return nil, errors.New("the approver is nil")
	}
	t, err := m.tryByID(ctx, id)
	if err != nil {
		return nil, err
	}
	if t.need == nil {
		return nil, fmt.Errorf("%w: the draft %s cannot be approved: %s", inbox.ErrNotAllowed, id, t.shown.Problem)
	}
	signature, err := person.Approve(ctx, t.need.Statement.Bytes())
	if err != nil {
		return nil, err
	}
	approval := approvals.FromFile(t.need.Statement, signature)
	name, err := nameOf(approval, t.need.Rules())
	if err != nil {
		return nil, fmt.Errorf("the approval does not count: %w", err)
	}
	if err := approvals.Keep(ctx, m.records.Store(), approval); err != nil {
		return nil, err
	}
	if t, err = m.weigh(ctx, t.draft, t.need); err != nil {
		return nil, err
	}
	result := &Approved{By: name, Draft: t.shown}
	if t.shown.Ready() {
		if result.Completed, err = m.complete(ctx, t, nil); waitsForKey(err) {
			err = nil
		}
	}
	return result, err
}

// nameOf returns who gave an approval, under the first of some rules that knows the key.
func nameOf(approval people.Approval, rules []*people.Rule) (name string, err error) {
	for _, rule := range rules {
		if name, err = rule.Verify(approval); !errors.Is(err, people.ErrStranger) {
			break
		}
	}
	return name, err
}

// Discard drops a draft, for every clone. That revokes no approval: whoever has our key and
// enough of them can still act, until the key changes.
func (m *Murmuration) Discard(ctx context.Context, id string) error {
	d, err := m.openDraft(ctx, id)
	if err != nil {
		return err
	}
	return m.discard(ctx, d)
}

func (m *Murmuration) openDraft(ctx context.Context, id string) (*drafts.Draft, error) {
	open, err := drafts.Open(ctx, m.records.Store())
	if i := slices.IndexFunc(open, func(d *drafts.Draft) bool { return d.ID == id }); i >= 0 {
		return open[i], nil
	}
	return nil, cmp.Or(err, errNoDraft(id))
}

func (m *Murmuration) tryByID(ctx context.Context, id string) (trial, error) {
	d, err := m.openDraft(ctx, id)
	if err != nil {
		return trial{}, err
	}
	t, err := m.try(ctx, d)
	if t.done {
		return trial{}, errNoDraft(id)
	}
	return t, err
}

// missingDraft matches [inbox.ErrNotFound], whose own words are about signals.
type missingDraft string

func errNoDraft(id string) error { return missingDraft(id) }

func (id missingDraft) Error() string {
	return fmt.Sprintf("no draft with the id %s waits here; it may be sent or discarded, or not pulled yet",
		record.Quote(string(id)))
}

func (missingDraft) Unwrap() error { return inbox.ErrNotFound }
