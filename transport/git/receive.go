package git

import (
	"context"
	"errors"
	"slices"

	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/seal"
	"github.com/murmurations-ai/flyway-go/transport/internal/offer"
)

// An Offer is a branch or a pull request with inbox files that the default branch
// lacks. The sender chose its Ref: escape that before showing it.
type Offer struct {
	// Ref is its full name, such as refs/pull/7/head.
	Ref string `json:"ref"`
	Verdict
	// Stored are the signals that were new to the inbox.
	Stored []*inbox.Signal `json:"stored"`
}

// ReceiveBranches stores in box the valid signals on offer at the origin remote
// of the repository whose top is dir. It looks at every branch, and at the newest
// 1,000 pull requests that still have a ref, open or not. It takes nothing from one that
// does anything but add plain inbox files. It merges nothing, and changes nothing in git.
//
// After an error, the offers are those that were dealt with before it.
func (c *Client) ReceiveBranches(ctx context.Context, box *inbox.Box, dir string) ([]Offer, error) {
	offers := []Offer{}
	err := c.withOrigin(ctx, dir, onePerCommit, func(ctx context.Context, from *origin) error {
		from.rules.VerifyAt = box.VerifyAt
		for _, r := range from.refs {
			o := Offer{Ref: r.name, Verdict: *newVerdict(from.base.sha, r.sha), Stored: []*inbox.Signal{}}
			err := o.finish(from.receive(ctx, box, &o))
			if len(o.Files) > 0 || len(o.Problems) > 0 {
				offers = append(offers, o)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
	return offers, err
}

// onePerCommit keeps the first ref for each commit, since a branch and its pull request are one offer.
func onePerCommit(refs []ref) []ref {
	seen := map[string]bool{}
	return slices.DeleteFunc(refs, func(r ref) bool {
		repeats := seen[r.sha]
		seen[r.sha] = true
		return repeats
	})
}

// receive judges the offer's commit, stores its valid signals, and records the results
// in o. It leaves o empty if the commit offers no signal.
func (from *origin) receive(ctx context.Context, box *inbox.Box, o *Offer) error {
	changes, err := from.offeredBy(ctx, o.Head)
	if err != nil || len(changes) == 0 {
		return err
	}
	if problem := offer.CheckCount(len(changes)); problem != nil {
		o.Problems = append(o.Problems, *problem)
		return nil
	}
	rules := from.rules.Next(o.Head)
	// Take nothing from a commit that does more than add plain inbox files.
	for _, c := range changes {
		_, problem, err := rules.CheckEntry(ctx, c.path, c.status)
		if err != nil {
			return err
		}
		if problem != nil {
			o.Files = append(o.Files, FileResult{Path: c.path, Code: problem.Code, Detail: problem.Detail})
		}
	}
	if len(o.Files) > 0 {
		return nil
	}
	for _, c := range changes {
		result, data, err := rules.Judge(ctx, c.path, c.status)
		if err != nil {
			return err
		}
		if data != nil {
			signal, stored, err := box.Receive(ctx, data)
			if err != nil {
				return err
			}
			if stored {
				o.Stored = append(o.Stored, signal)
			}
		}
		o.Files = append(o.Files, result)
	}
	return nil
}

// offeredBy returns all the changes of a commit that offers a signal which the default
// branch lacks. For other work, and for a commit of our own records, it returns none.
func (from *origin) offeredBy(ctx context.Context, head string) ([]change, error) {
	commit, err := from.objects.commit(ctx, head)
	if err != nil || seal.HasSubject(commit.Message) {
		return nil, err
	}
	// Other work may have a long history, or none in common with ours, so pass it over before reading that.
	if _, known := from.fork(head); !known {
		if adds, err := from.addsToInbox(ctx, head); err != nil || !adds {
			return nil, err
		}
	}
	changes, err := from.changesOf(ctx, head)
	if len(changes) > limits.PullFiles || errors.Is(err, errBadTree) {
		// The list is cut short, so it may not show the signal.
		if adds, err := from.addsToInbox(ctx, head); err != nil || !adds {
			return nil, err
		}
		return changes, err
	}
	if err != nil {
		return nil, err
	}
	for _, c := range changes {
		if c.entry.SHA == "" || !offer.IsSignal(c.path) {
			continue
		}
		if has, err := from.onDefault(ctx, c); err != nil || !has {
			return changes, err
		}
	}
	return nil, nil
}

// addsToInbox reports whether head has an inbox file that the default branch lacks. It reads no history.
func (from *origin) addsToInbox(ctx context.Context, head string) (bool, error) {
	before, err := from.inboxTree(ctx, from.base.sha)
	if err != nil {
		return false, err
	}
	after, err := from.inboxTree(ctx, head)
	if err != nil {
		return false, err
	}
	adds := false
	err = from.objects.compare(ctx, before, after, string(layout.Inbox), func(c change) error {
		if c.entry.SHA != "" && offer.IsSignal(c.path) {
			adds = true
			return errStop
		}
		return nil
	})
	return adds, err
}

// inboxTree returns the hash of a commit's inbox folder, or "" if it has none.
func (s *session) inboxTree(ctx context.Context, commit string) (string, error) {
	e, _, err := s.objects.find(ctx, commit, string(layout.Inbox))
	if err != nil || !e.IsFolder() {
		return "", err
	}
	return e.SHA, nil
}
