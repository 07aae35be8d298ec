package ledger

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/approvals"
	"github.com/murmurations-ai/flyway-go/internal/gate"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/records"
	"github.com/murmurations-ai/flyway-go/internal/strict"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/people"
	"github.com/murmurations-ai/flyway-go/store"
)

// A Comparison is how our records differ from a peer's.
type Comparison struct {
	inbox.Reconciliation
	// Ours has the files of the valid signals of ours that we lack, and Theirs those that the peer
	// sent us. There may be more of each than fit in memory, which the next comparison then has.
	Ours, Theirs [][]byte
}

// Reconcile compares our records with a copy of a recognized peer's repository.
// It trusts only the keys that we pinned, and changes nothing.
func Reconcile(ctx context.Context, r *records.Records, theirs store.Store) (*Comparison, error) {
	v, err := r.Current(ctx)
	if err != nil {
		return nil, err
	}
	theirs = strict.Wrap(theirs)
	peer, err := peers.Owner(ctx, theirs)
	if err != nil {
		return nil, inTheirCopy(err)
	}
	if _, err := v.Trust.Peer(ctx, peer); err != nil {
		return nil, err
	}
	here, err := readExchange(ctx, v, peer, v.Store(), false)
	if err != nil {
		return nil, err
	}
	there, err := readExchange(ctx, v, peer, theirs, true)
	if err != nil {
		return nil, inTheirCopy(err)
	}
	c := &Comparison{Reconciliation: inbox.Reconciliation{Peer: peer, Differences: []inbox.Difference{}}}
	result, us := &c.Reconciliation, v.Gate.Us
	compareCopies(result, us, here.ours, there.ours)
	compareCopies(result, peer, here.theirs, there.theirs)
	if err := c.findLost(ctx, v, here, there); err != nil {
		return nil, err
	}

	// Reading our signals about agreements gives the view the approvals that they carry.
	if _, err := Read(ctx, v, Selection{agreements: true}); err != nil {
		return nil, err
	}
	ourFiles, err := v.JudgeFiles(ctx, v.Store().List(ctx, layout.Agreements, limits.Record))
	if err != nil {
		return nil, err
	}
	v.Gate.Approvals = withApprovalsIn(theirs, v.Gate)
	theirFiles, err := v.JudgeFiles(ctx, theirs.List(ctx, layout.Agreements, limits.Record))
	if err != nil {
		return nil, inTheirCopy(err)
	}
	// Either side may also have agreements with others, which are none of the other's business.
	shared := map[string]bool{}
	for _, f := range slices.Concat(ourFiles, theirFiles) {
		if slices.Contains(f.Participants, us) && slices.Contains(f.Participants, peer) {
			shared[f.Path] = true
		}
	}
	compareCopies(result, did.DID{}, agreementCopies(ourFiles, shared), agreementCopies(theirFiles, shared))
	return c, nil
}

// findLost reads the signals that we lack, or have only in a damaged file. It says of each one
// that cannot be taken why not.
func (c *Comparison) findLost(ctx context.Context, v records.View, here, there *exchange) error {
	room := map[layout.Side]int{layout.Inbox: limits.FetchBytes, layout.Outbox: limits.FetchBytes}
	for i := range c.Differences {
		d := &c.Differences[i]
		side := layout.SideOf(d.From != c.Peer)
		if d.Kind != inbox.WeLack && d.Kind != inbox.OursInvalid || there.on(side)[d.ID].digest == "" || room[side] < 0 {
			continue
		}
		if side == layout.Inbox {
			r, err := sendersReceipt(ctx, there.store, v.Gate.Us, d.ID)
			if err != nil {
				return inTheirCopy(err)
			}
			// We can believe our own reply, whatever the receipt says. Not all software keeps receipts.
			replied := here.repliedTo[side][d.ID] || there.repliedTo[side][d.ID]
			if d.Unsent = !replied && !there.theirs[d.ID].wasSent(r, false); d.Unsent {
				continue
			}
		}
		data, err := there.store.Get(ctx, d.TheirPath, envelope.MaxSize)
		if err != nil {
			return inTheirCopy(err)
		}
		room[side] -= len(data)
		if err := c.judgeLost(ctx, v, d, data); err != nil {
			return err
		}
	}
	return nil
}

// judgeLost puts the file of a signal that we lack through the gate, and keeps it if it may be taken.
func (c *Comparison) judgeLost(ctx context.Context, v records.View, d *inbox.Difference, data []byte) error {
	side := layout.SideOf(d.From != c.Peer)
	verdict, err := v.Gate.Judge(ctx, side, gate.Record{Name: side.Signal(c.Peer, d.ID), Data: data})
	if err != nil {
		return err
	}
	if verdict.Refusal != nil {
		d.Detail = verdict.Refusal.Error()
	}
	switch {
	case side == layout.Inbox:
		c.Theirs = append(c.Theirs, data) // it may pass once our own are back
	case verdict.Refusal == nil:
		d.Signal = Public(verdict.Signal)
		c.Ours = append(c.Ours, data)
	}
	return nil
}

// withApprovalsIn returns a gate's lookup of approvals, with those in a peer's copy added.
func withApprovalsIn(
	theirs store.Store, g gate.Gate,
) func(context.Context, *people.Rule, people.Statement) (people.Tally, error) {
	return func(ctx context.Context, rule *people.Rule, of people.Statement) (people.Tally, error) {
		ours, err := g.Approvals(ctx, rule, of)
		if err != nil {
			return ours, err
		}
		more, err := approvals.Read(ctx, theirs, of)
		return rule.Count(of, slices.Concat(ours.Approvals, more)), err
	}
}

func inTheirCopy(err error) error { return fmt.Errorf("the peer's copy: %w", err) }

// agreementCopies returns the files whose paths are shared. They are keyed by their names
// below the agreements folder, so that a copy in a deeper folder does not hide the file itself.
func agreementCopies(files []gate.FileVerdict, shared map[string]bool) map[string]recordCopy {
	copies := map[string]recordCopy{}
	for _, f := range files {
		if !shared[f.Path] {
			continue
		}
		c := recordCopy{path: f.Path}
		if f.File != nil {
			c.digest = f.File.Digest
		} else {
			c.issue = f.Fault.Error()
		}
		copies[strings.TrimSuffix(strings.TrimPrefix(f.Path, layout.Agreements+"/"), ".yaml")] = c
	}
	return copies
}

// compareCopies adds to a result how both sides' copies compare. from is the signals' sender.
func compareCopies(result *inbox.Reconciliation, from did.DID, ourCopies, theirCopies map[string]recordCopy) {
	ids := slices.AppendSeq(slices.Collect(maps.Keys(ourCopies)), maps.Keys(theirCopies))
	slices.Sort(ids)
	for _, id := range slices.Compact(ids) {
		ours, theirs := ourCopies[id], theirCopies[id]
		report := func(kind inbox.Discrepancy, detail string) {
			result.Differences = append(result.Differences, inbox.Difference{
				Kind: kind, ID: id, From: from, OurPath: ours.path, TheirPath: theirs.path, Detail: detail,
			})
		}
		if ours.issue != "" {
			report(inbox.OursInvalid, ours.issue)
		}
		if theirs.issue != "" {
			report(inbox.TheirsInvalid, theirs.issue)
		}
		switch {
		case ours.issue != "" || theirs.issue != "":
		case ours.path == "":
			report(inbox.WeLack, "")
		case theirs.path == "":
			report(inbox.TheyLack, "")
		case ours.digest != theirs.digest:
			report(inbox.Conflict, "the digests are "+ours.digest+" here and "+theirs.digest+" there")
		default:
			result.Matched++
		}
	}
}
