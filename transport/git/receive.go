package git

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/gitrun"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/limits"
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
// 1,000 pull requests, open or not. It takes nothing from one that does anything
// but add plain inbox files. It merges nothing, and changes nothing in git.
//
// After an error, the offers are those that were dealt with before it.
func (c *Client) ReceiveBranches(ctx context.Context, box *inbox.Box, dir string) ([]Offer, error) {
	offers := []Offer{}
	err := c.inRepository(ctx, dir, func(ctx context.Context, s *session) error {
		s.ForbidSSHPrompts(ctx)
		base, refs, err := s.fetchOrigin(ctx)
		if err != nil {
			return err
		}
		seen := map[string]bool{base.sha: true}
		for _, r := range refs {
			if seen[r.sha] {
				continue // a branch and its pull request are one offer
			}
			seen[r.sha] = true
			o := Offer{Ref: r.name, Verdict: *newVerdict(base.sha, r.sha), Stored: []*inbox.Signal{}}
			err := s.receive(ctx, box, &o)
			err = o.finish(err)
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

// fetchOrigin fetches the origin's default branch, which it returns as base, and the
// refs that may offer signals: every branch, and the newest pull requests.
func (s *session) fetchOrigin(ctx context.Context) (base ref, refs []ref, err error) {
	if _, err := s.Git(ctx, "remote", "get-url", "origin"); gitrun.Says(err, "no such remote") {
		return ref{}, nil, errors.New("this repository has no remote named origin; " +
			"add the one that peers deliver to: git remote add origin <URL>")
	}
	pulls, others, err := s.listRefs(ctx, "HEAD", "refs/heads/*")
	if err != nil {
		return ref{}, nil, err
	}
	i := slices.IndexFunc(others, func(r ref) bool { return r.name == "HEAD" })
	if i < 0 {
		return ref{}, nil, errNoDefault
	}
	base = others[i]
	branches := slices.DeleteFunc(others, func(r ref) bool { return !strings.HasPrefix(r.name, "refs/heads/") })
	refs = slices.Concat(branches, pulls[:min(len(pulls), limits.GitPullsToReceive)])
	return base, refs, s.fetch(ctx, append([]ref{base}, refs...))
}

// receive judges the offer's commit, stores its valid signals, and records the results
// in o. It leaves o empty if the commit offers no signal.
func (s *session) receive(ctx context.Context, box *inbox.Box, o *Offer) error {
	if adds, err := s.addsToInbox(ctx, o.Base, o.Head); err != nil || !adds {
		return err
	}
	changes, err := s.changes(ctx, o.Base, o.Head)
	if err != nil {
		return err
	}
	inInbox := func(c change) bool { return strings.HasPrefix(c.path, string(layout.Inbox)) }
	if len(changes) <= limits.PullFiles && !slices.ContainsFunc(changes, inInbox) {
		// This is other work. It still has an inbox file that the base has since removed.
		return nil
	}
	if problem := offer.CheckCount(len(changes)); problem != nil {
		o.Problems = append(o.Problems, *problem)
		return nil
	}
	rules := offer.Review{Objects: s.objects, VerifyAt: box.VerifyAt, Base: o.Base, Head: o.Head}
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
		if result.Valid {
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

// addsToInbox reports whether head has an inbox file that base lacks. It reads no
// history, so it is a cheap way to pass over merged offers and other work.
func (s *session) addsToInbox(ctx context.Context, base, head string) (bool, error) {
	before, err := s.inboxTree(ctx, base)
	if err != nil {
		return false, err
	}
	after, err := s.inboxTree(ctx, head)
	if err != nil {
		return false, err
	}
	adds := false
	err = s.objects.compare(ctx, before, after, string(layout.Inbox), func(c change) error {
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
