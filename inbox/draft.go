package inbox

import (
	"fmt"
	"strings"

	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/custom"
	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/internal/remedy"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/people"
)

// A Draft is something that waits for our people's approvals before it is signed.
//
// Its file is unsigned, so none of this is taken from there as a label. It is worked out anew,
// together with the digest that a person would sign. Its text may be a peer's.
type Draft struct {
	// ID fixes all that is to be signed, so approving by it approves what was shown.
	ID string `json:"id"`
	// Statement is what a person signs. It is zero if there is a Problem, as is all below that.
	people.Statement `json:"-"`
	// Problem says why it can no longer be approved or sent.
	Problem string `json:"problem,omitempty"`
	// Title says in a line what it does.
	Title string `json:"title"`
	// Quorum is the one of Quorums that lacks the most approvals.
	Quorum
	// Quorums has that of the rule in force, and then that of a rule which it sets. The first is
	// absent if we have no rule, or if the recovery key stands in for its people.
	Quorums []Quorum `json:"quorums,omitempty"`

	// To has the peers that get a signal.
	To []did.DID `json:"to,omitempty"`
	// Proposal is the one that we make, accept, decline or withdraw. SubjectID is its id, if it is sent.
	Proposal  *DraftProposal `json:"proposal,omitempty"`
	SubjectID string         `json:"subjectId,omitempty"`
	// Reason and Concerns are those of our answer or ending.
	Reason   string   `json:"reason,omitempty"`
	Concerns []string `json:"concerns,omitempty"`
	// Custom has the application's fields in that answer or ending.
	Custom custom.Fields `json:"customFields,omitzero"`
	// Terms are those that we co-sign. If they amend some that are on file, Amends has the id
	// of those, and Changes lists how the two differ.
	Terms   *agreement.Terms   `json:"terms,omitempty"`
	Amends  string             `json:"amends,omitempty"`
	Changes []agreement.Change `json:"changes,omitempty"`
	// Withdraws has the ids of terms that we proposed, that are blocked, and that are withdrawn first.
	Withdraws []string `json:"withdraws,omitempty"`
	// Closes has the terms that an ending closes.
	Closes []Agreement `json:"closes,omitempty"`
	// Entry is a new entry of our key history, with all that its list vouches for.
	Entry *peers.PlannedEntry `json:"keys,omitempty"`
	// Warnings has what an approver should know besides.
	Warnings []string `json:"warnings,omitempty"`
}

// A DraftProposal is the text of a final proposal. With terms, only those are approved, and bind.
type DraftProposal struct {
	Type     envelope.ProposalType `json:"type"`
	Title    string                `json:"title"`
	Body     string                `json:"body"`
	Deadline string                `json:"deadline,omitempty"`
	Custom   custom.Fields         `json:"customFields,omitzero"`
}

// A Quorum is how far one rule's people have got.
type Quorum struct {
	Approvals int `json:"approvals"`
	Required  int `json:"required"`
	// ApprovedBy names those who have approved, and MayApprove the rest.
	ApprovedBy []string `json:"approvedBy,omitempty"`
	MayApprove []string `json:"mayApprove,omitempty"`
	// NewRule is set for a rule that the draft sets.
	NewRule bool `json:"newRule,omitempty"`
}

// Ready reports whether the draft lacks only our key.
func (d *Draft) Ready() bool { return d.Problem == "" && d.Approvals >= d.Required }

// A DraftError means that a call signed nothing, because our people have to approve first. It
// matches [peers.ErrNeedsApproval].
type DraftError struct{ Draft *Draft }

func (e *DraftError) Error() string {
	d := e.Draft
	if d.Ready() {
		return fmt.Sprintf("the draft %s is approved, and waits for our key", d.ID)
	}
	return fmt.Sprintf("%v: the draft has %d of %d approvals, and %s may give theirs with: %s",
		e.Unwrap(), d.Approvals, d.Required, strings.Join(d.MayApprove, ", "), remedy.Approve(d.ID))
}

// Unwrap returns [peers.ErrNeedsApproval].
func (e *DraftError) Unwrap() error { return peers.ErrNeedsApproval }
