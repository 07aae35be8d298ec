package drafts

import (
	"context"
	"slices"
	"time"

	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/gate"
	"github.com/murmurations-ai/flyway-go/internal/keyring"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/people"
)

// A Need is the error with which a call stops, before it signs anything, for want of approvals.
// All of it is worked out from the call's arguments and from verified records.
type Need struct {
	Call      Call
	Statement people.Statement
	// Rules are those whose people must approve: the one in force, and any that an entry sets.
	// Either may be nil.
	InForce, New *people.Rule
	// Told has every peer that would get a signal.
	Told []did.DID
	// Subject is the signal that is answered or withdrawn, or nil.
	Subject *gate.Signal
	// Terms are those to be co-signed, and Undated the same as the caller gave them. Parent has
	// those that they amend, if they are on file. Any may be nil.
	Terms, Undated, Parent *agreement.Terms
	// Withdraws has the ids of our blocked proposals of terms, which would be withdrawn first.
	Withdraws []string
	// Entry is set for a change of our keys, and Endorse then has its endorser sign it.
	Entry   *peers.PlannedEntry
	Endorse func(context.Context) (keyring.Endorsement, error)
}

func (n *Need) Error() string { return n.Unwrap().Error() }

func (n *Need) Unwrap() error { return peers.ErrNeedsApproval }

// FixEnding gives an ending its digest, which is that of the whole call. from is the draft that
// the call was made from, or nil. Its approvals go on serving while the ending closes no more
// than they were given for.
func (n *Need) FixEnding(from *Draft, now time.Time) (err error) {
	n.Call.At = now.UTC().Truncate(time.Millisecond)
	slices.Sort(n.Call.Closes)
	if from != nil && allAmong(n.Call.Closes, from.Call.Closes) {
		n.Call.At, n.Call.Closes = from.Call.At, from.Call.Closes
	}
	n.Statement.Digest, err = digest(n.Call)
	return err
}

// Rules returns the rules whose people must approve.
func (n *Need) Rules() []*people.Rule {
	return slices.DeleteFunc([]*people.Rule{n.InForce, n.New}, func(r *people.Rule) bool { return r.Required() == 0 })
}

// Repeats reports whether a draft was made by asking for the same, at whatever time. anyKey
// is set if the caller left the choice of a new key to us.
func (n *Need) Repeats(d *Draft, anyKey bool) bool {
	c := n.Call
	c.At, c.Keys.Endorsement, c.Keys.EndorsesDigest = d.Call.At, d.Call.Keys.Endorsement, d.Call.Keys.EndorsesDigest
	if anyKey {
		c.Keys.Next = d.Call.Keys.Next
	}
	drafted, err := d.Call.Proposal.Read()
	if err == nil && n.Undated != nil && drafted.Agreement != nil && n.Undated.WereSentAs(drafted.Agreement) {
		c.Proposal.Agreement = d.Call.Proposal.Agreement
	}
	return n.Statement.KeyID == d.Statement.KeyID && c.equal(d.Call)
}

// Replaces reports whether a new draft for this need takes the place of another, which
// could only do the same again.
func (n *Need) Replaces(d *Draft) bool {
	return n.Statement == d.Statement && slices.Equal(n.Call.To, d.Call.To) && n.Call.Subject == d.Call.Subject
}
