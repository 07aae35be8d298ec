package git

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/transport/internal/offer"
)

// An Offer is a branch or a pull request with inbox files that the default
// branch lacks. Its Ref is the sender's text, as a verdict's paths are.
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
		s.quietSSH(ctx)
		if _, err := s.git(ctx, "remote", "get-url", "origin"); says(err, "no such remote") {
			return errors.New("this repository has no remote named origin; add the one that peers deliver to: git remote add origin <URL>")
		}
		pulls, others, err := s.listRefs(ctx, "HEAD", "refs/heads/*")
		if err != nil {
			return err
		}
		i := slices.IndexFunc(others, func(r ref) bool { return r.name == "HEAD" })
		if i < 0 {
			return errNoDefault
		}
		base := others[i]
		branches := slices.DeleteFunc(others, func(r ref) bool { return !strings.HasPrefix(r.name, "refs/heads/") })
		refs := slices.Concat(branches, pulls[:min(len(pulls), limits.GitPullsToReceive)])
		if err := s.fetch(ctx, append([]ref{base}, refs...)); err != nil {
			return err
		}
		seen := map[string]bool{base.sha: true}
		for _, r := range refs {
			if seen[r.sha] {
				continue // a branch and its pull request are one offer
			}
			seen[r.sha] = true
			o := Offer{r.name, *newVerdict(base.sha, r.sha), []*inbox.Signal{}}
			err := o.conclude(s.receive(ctx, box, &o))
			if len(o.Files)+len(o.Problems) > 0 {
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

// receive leaves the offer empty if its commit offers nothing.
func (s *session) receive(ctx context.Context, box *inbox.Box, o *Offer) error {
	if news, err := s.addsToInbox(ctx, o.Base, o.Head); err != nil || !news {
		return err
	}
	changes, err := s.changes(ctx, o.Base, o.Head)
	if err != nil {
		return err
	}
	if len(changes) <= limits.PullFiles && !slices.ContainsFunc(changes, func(c change) bool { return strings.HasPrefix(c.path, string(layout.Inbox)) }) {
		return nil // other work, from before a file left the inbox
	}
	if o.broke(offer.CheckCount(len(changes))) {
		return nil
	}
	rules := offer.Review{Objects: s.objects, Gate: box, Base: o.Base, Head: o.Head}
	for _, c := range changes {
		_, fault, err := rules.Place(ctx, c.path, c.status)
		if err != nil {
			return err
		}
		if fault != nil {
			o.Files = append(o.Files, FileResult{Path: c.path, Code: fault.Code, Detail: fault.Detail})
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
		o.Files = append(o.Files, FileResult(result))
	}
	return nil
}

// addsToInbox reports whether head has an inbox file that base lacks. It passes
// over merged offers and other work cheaply, without reading any history.
func (s *session) addsToInbox(ctx context.Context, base, head string) (news bool, err error) {
	var trees [2]string
	for i, commit := range []string{base, head} {
		e, _, err := s.objects.find(ctx, commit, string(layout.Inbox))
		if err != nil {
			return false, err
		}
		if e.IsFolder() {
			trees[i] = e.SHA
		}
	}
	err = s.objects.compare(ctx, trees[0], trees[1], string(layout.Inbox), func(c change) error {
		if news = c.entry.SHA != "" && offer.IsSignal(c.path); news {
			return errEnough
		}
		return nil
	})
	return news, err
}
