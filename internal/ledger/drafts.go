package ledger

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/drafts"
	"github.com/murmurations-ai/flyway-go/internal/keyring"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/internal/records"
	"github.com/murmurations-ai/flyway-go/internal/remedy"
	"github.com/murmurations-ai/flyway-go/internal/thread"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/people"
)

// DescribeDraft returns what people are shown of a draft. need is what its call has just
// stopped with, and offered has the approvals of that which are on file.
func DescribeDraft(
	ctx context.Context, r *records.Records, id string, need *drafts.Need, offered []people.Approval,
) (*inbox.Draft, error) {
	c := need.Call
	d := &inbox.Draft{
		ID: id, Statement: need.Statement, To: need.Told, Reason: c.Reason, Concerns: c.Concerns,
		Terms: need.Terms, Withdraws: need.Withdraws, Entry: need.Entry, Custom: c.Custom,
	}
	for _, rule := range need.Rules() {
		q := quorumOf(rule, rule.Count(need.Statement, offered))
		q.NewRule = rule == need.New
		d.Quorums = append(d.Quorums, q)
	}
	d.Quorum = slices.MinFunc(d.Quorums, func(a, b inbox.Quorum) int {
		return cmp.Compare(a.Approvals-a.Required, b.Approvals-b.Required)
	})
	if need.Subject != nil {
		p, _ := need.Subject.Body.(envelope.Proposal)
		d.SubjectID = need.Subject.ID
		d.Proposal = &inbox.DraftProposal{Type: p.Type, Title: p.Title, Body: p.Body, Deadline: p.Deadline, Custom: p.Custom}
	} else if p := c.Proposal; c.Verb == drafts.Propose {
		d.Proposal = &inbox.DraftProposal{Type: p.Type, Title: p.Title, Body: p.Body, Deadline: p.Deadline, Custom: p.Custom}
	}
	if need.Terms != nil {
		describeTerms(d, need, r)
	}
	if need.New.Required() > 0 {
		if err := warnOfLostKey(ctx, r, d); err != nil {
			return nil, err
		}
	}
	d.Title = thread.Title(titleOf(d, c))
	return d, addCloses(ctx, r, d, c.Closes)
}

func quorumOf(rule *people.Rule, t people.Tally) inbox.Quorum {
	q := inbox.Quorum{Approvals: len(t.Names), Required: t.Required, ApprovedBy: t.Names}
	for _, p := range rule.People() {
		if !slices.Contains(t.Names, p.Name) {
			q.MayApprove = append(q.MayApprove, p.Name)
		}
	}
	return q
}

func describeTerms(d *inbox.Draft, need *drafts.Need, r *records.Records) {
	d.Warnings = thread.Warnings(need.Terms, r.Now())
	if need.Parent != nil {
		d.Amends, d.Changes = need.Parent.ID(), agreement.Compare(need.Parent, need.Terms)
	} else if _, amends := need.Terms.Amends(); amends {
		d.Warnings = append(d.Warnings,
			"They amend terms that we do not have, so they replace nothing that we have signed.")
	}
}

// warnOfLostKey tells those who approve a rule if an earlier rule ended without its people. Whoever
// trusts the new rule will trust all the entries before it.
func warnOfLostKey(ctx context.Context, r *records.Records, d *inbox.Draft) error {
	self, err := r.Registry().Self(ctx)
	if err != nil {
		return err
	}
	for _, e := range slices.Backward(self.History()) {
		if e.Approvers.Required() > 0 {
			break
		}
		if e.Unapproved {
			d.Warnings = append(d.Warnings, fmt.Sprintf("On %s our rule was removed without its people, as for a "+
				"lost key. Approving stands by that change, and by all that it vouched for.", record.FormatTime(e.At)))
		}
	}
	return nil
}

// addCloses adds the terms with these digests. It refuses any that it cannot show.
func addCloses(ctx context.Context, r *records.Records, d *inbox.Draft, digests []string) error {
	if len(digests) == 0 {
		return nil
	}
	_, g, err := ReadNow(ctx, r, Selection{IDs: digests})
	if err != nil {
		return err
	}
	for _, digest := range digests {
		a := g.Agreement(digest)
		if a == nil {
			return fmt.Errorf("%w: it would close terms that are not on file here; pull first", inbox.ErrNotAllowed)
		}
		d.Closes = append(d.Closes, Describe(g, a))
	}
	return nil
}

func titleOf(d *inbox.Draft, c drafts.Call) string {
	switch {
	case d.Entry != nil:
		return entryTitle(d.Entry.Entry)
	case d.Terms != nil && c.Verb == drafts.Propose:
		return fmt.Sprintf("Propose and co-sign %s: %s", d.Terms.ID(), d.Terms.Purpose())
	case d.Terms != nil:
		return fmt.Sprintf("Accept and co-sign %s: %s", d.Terms.ID(), d.Terms.Purpose())
	case c.Verb == drafts.Propose:
		return fmt.Sprintf("Propose a %s: %s", d.Proposal.Type, d.Proposal.Title)
	case c.Decision == envelope.Accept:
		return fmt.Sprintf("Accept a %s: %s", d.Proposal.Type, d.Proposal.Title)
	case c.Verb == drafts.Respond:
		return "Decline, and so close, the terms in: " + d.Proposal.Title
	case c.Verb == drafts.Withdraw:
		return "Withdraw, and so close, the terms in: " + d.Proposal.Title
	case c.TargetType == envelope.TargetPeer:
		return "Leave " + record.List(c.To)
	default:
		return fmt.Sprintf("Leave the %s %s", c.TargetType, c.Target)
	}
}

func entryTitle(e peers.KeyEntry) string {
	switch {
	case e.Reason == keyring.Vouch:
		return "Vouch for what an ended key of ours signed"
	case e.Reason == keyring.Recovery:
		return "Commit to a recovery key, which can overrule our people"
	case e.Reason == keyring.Stolen:
		return "Replace our key, and declare it stolen"
	case e.Approvers == nil:
		return "Replace our key"
	case e.Approvers.Required() == 0:
		return "Remove our rule, so that a new key binds us alone"
	default:
		return fmt.Sprintf("Require %d of %d people, under a new key",
			e.Approvers.Required(), len(e.Approvers.People()))
	}
}

// WithDrafts adds an item for each draft to an agenda. It takes the place of the item that asks
// for the answer which it holds.
func WithDrafts(items []inbox.AgendaItem, all []*inbox.Draft) []inbox.AgendaItem {
	for _, d := range all {
		item := inbox.AgendaItem{Kind: inbox.AgendaApprove, ID: d.ID}
		if len(d.To) > 0 {
			item.Peer = d.To[0]
		}
		if d.Terms != nil {
			item.AgreementID = d.Terms.ID()
		}
		answered := func(other inbox.AgendaItem) bool {
			return other.Kind == inbox.AgendaAnswer && other.ID == d.SubjectID && other.Peer == item.Peer
		}
		if i := slices.IndexFunc(items, answered); i >= 0 {
			item.Due, item.Overdue = items[i].Due, items[i].Overdue
			items = slices.Delete(items, i, i+1)
		}
		command := remedy.Approve(d.ID)
		switch {
		case d.Problem != "":
			item.Title, command = "A draft cannot be sent: "+d.Problem, remedy.Discard(d.ID)
		case d.Ready() && d.Entry != nil:
			item.Title, command = "Approved, and waits for the clone that drafted it: "+d.Title, remedy.Sync()
		case d.Ready():
			item.Title, command = "Approved, and waits for our key: "+d.Title, remedy.Sync()
		default:
			item.Title = fmt.Sprintf("%d of %d have approved: %s", d.Approvals, d.Required, d.Title)
		}
		items = append(items, Suggest(item, command))
	}
	return items
}
