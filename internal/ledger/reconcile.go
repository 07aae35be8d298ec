package ledger

import (
	"context"
	"fmt"
	"maps"
	"path"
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

// Reconcile compares our records with a copy of a recognized peer's repository.
// It trusts only the keys that we pinned, and changes nothing.
func Reconcile(ctx context.Context, r *records.Records, theirs store.Store) (*inbox.Reconciliation, error) {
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
	result := &inbox.Reconciliation{Peer: peer, Differences: []inbox.Difference{}}
	us := v.Gate.Us

	for _, side := range []layout.Side{layout.Outbox, layout.Inbox} {
		ourCopies, err := signalCopies(ctx, v, v.Store(), side.Folder(peer), side, peer)
		if err != nil {
			return nil, err
		}
		theirCopies, err := signalCopies(ctx, v, theirs, side.Opposite().Folder(us), side, peer)
		if err != nil {
			return nil, inTheirCopy(err)
		}
		from := peer
		if side == layout.Outbox {
			from = us
		}
		compareCopies(result, from, ourCopies, theirCopies)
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
	return result, nil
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

// A recordCopy is one side's copy of a record. It has a digest, or else an issue.
type recordCopy struct{ path, digest, issue string }

// signalCopies reads a folder of signals, by id. Each is judged as if it lay on the given
// side of our own store, among our signals with the peer.
func signalCopies(
	ctx context.Context, v records.View, s store.Store, folder string, side layout.Side, peer did.DID,
) (map[string]recordCopy, error) {
	copies := map[string]recordCopy{}
	for rec, err := range s.List(ctx, folder, envelope.MaxSize) {
		if err != nil {
			return nil, err
		}
		// Deeper folders belong to other DIDs.
		deeper := path.Dir(rec.Name) != folder && len(rec.Name) > len(folder)
		if deeper || !records.Considered(rec) {
			continue
		}
		c, id := recordCopy{path: rec.Name}, layout.ID(rec.Name)
		rec.Name = side.Signal(peer, id)
		verdict, err := v.Gate.Judge(ctx, side, records.ForGate(rec))
		switch {
		case err != nil:
			return nil, err
		case verdict.Signal.Counts() || verdict.Refusal.Code.AfterSignature():
			// A later step may fail only because of a record that one side lacks.
			c.digest = verdict.Env.Digest()
		default:
			c.issue = verdict.Refusal.Error()
		}
		copies[id] = c
	}
	return copies, nil
}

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
