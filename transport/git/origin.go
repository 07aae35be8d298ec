package git

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/internal/gitrun"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/transport/internal/offer"
)

// An origin is the remote at which peers offer us signals, as one call has fetched it.
type origin struct {
	*session
	base ref   // the default branch
	refs []ref // every branch, and the newest pull requests
	// parents has the parents of each fetched commit that base lacks. It is nil if there are too many.
	parents map[string][]string
	rules   offer.Review
}

// withOrigin fetches the origin of the repository whose top is dir, and runs do. Of the
// origin's branches and pull requests, it fetches those that wanted returns.
func (c *Client) withOrigin(
	ctx context.Context, dir string, wanted func([]ref) []ref, do func(context.Context, *origin) error,
) error {
	return c.inRepository(ctx, dir, func(ctx context.Context, s *session) error {
		s.ForbidSSHPrompts(ctx)
		base, refs, err := s.fetchOffers(ctx, wanted)
		if err != nil || len(refs) == 0 {
			return err
		}
		o := &origin{session: s, base: base, refs: refs, rules: offer.Review{Objects: s.objects, Base: base.sha}}
		if err := o.readParents(ctx); err != nil {
			return err
		}
		return do(ctx, o)
	})
}

// fetchOffers fetches the wanted refs, and the default branch if there are any.
func (s *session) fetchOffers(ctx context.Context, wanted func([]ref) []ref) (base ref, refs []ref, err error) {
	// Some hosts give out only what a ref points at, and another clone may move or delete one meanwhile.
	for range limits.GitFetchTries {
		if base, refs, err = s.listOffers(ctx); err != nil {
			return ref{}, nil, err
		}
		if refs = wanted(refs); len(refs) == 0 {
			return base, nil, nil
		}
		err = s.fetch(ctx, append([]ref{base}, refs...))
		if !gitrun.Says(err, "not our ref", "unadvertised object") {
			break
		}
	}
	return base, refs, err
}

// listOffers returns the origin's default branch as base, and the refs that may offer
// signals: every branch, and the newest pull requests.
func (s *session) listOffers(ctx context.Context) (base ref, refs []ref, err error) {
	if _, err := s.Git(ctx, "remote", "get-url", "origin"); gitrun.Says(err, "no such remote") {
		return ref{}, nil, errors.New("this repository has no remote named origin; " +
			"add the one that peers deliver to: git remote add origin <URL>")
	}
	pulls, others, err := s.listRefs(ctx, "HEAD", "refs/heads/*")
	if err != nil {
		return ref{}, nil, err
	}
	if len(others) == 0 {
		return ref{}, nil, nil // it is empty, so nobody can have offered anything
	}
	i := slices.IndexFunc(others, func(r ref) bool { return r.name == "HEAD" })
	if i < 0 {
		return ref{}, nil, errNoDefault
	}
	base = others[i]
	branches := slices.DeleteFunc(others, func(r ref) bool { return !strings.HasPrefix(r.name, "refs/heads/") })
	return base, slices.Concat(branches, pulls[:min(len(pulls), limits.GitPullsToReceive)]), nil
}

// readParents learns with one run of git where all the refs left the default branch. A run
// of git merge-base for each would cost more than all else that we do for it.
func (o *origin) readParents(ctx context.Context) error {
	var query strings.Builder
	query.WriteString("^" + o.base.sha + "\n")
	for _, r := range o.refs {
		query.WriteString(r.sha + "\n")
	}
	out, err := o.GitWithInput(ctx, strings.NewReader(query.String()), "rev-list", "--parents", "--stdin")
	if errors.Is(err, ErrTooLarge) {
		return nil
	}
	o.parents = map[string][]string{}
	for line := range strings.Lines(out) {
		commits := strings.Fields(line)
		o.parents[commits[0]] = commits[1:]
	}
	return err
}

// fork returns the merge base of a commit with the default branch, if the commit is on
// that branch or directly on top of it, as a delivery is.
func (o *origin) fork(head string) (commit string, known bool) {
	onDefault := func(commit string) bool {
		_, ahead := o.parents[commit]
		return o.parents != nil && !ahead
	}
	if onDefault(head) {
		return head, true
	}
	if parents := o.parents[head]; len(parents) == 1 && onDefault(parents[0]) {
		return parents[0], true
	}
	return "", false
}

// changesOf returns what a commit has changed since it left the default branch, as [session.changes] does.
func (o *origin) changesOf(ctx context.Context, head string) ([]change, error) {
	if fork, known := o.fork(head); known {
		return o.objects.changes(ctx, fork, head)
	}
	return o.changes(ctx, o.base.sha, head)
}

// onDefault reports whether a change adds a signal that the default branch has, perhaps in other bytes.
func (o *origin) onDefault(ctx context.Context, c change) (bool, error) {
	if c.status != offer.Added || !offer.IsSignal(c.path) || !c.entry.IsFile() {
		return false, nil
	}
	ours, err := o.rules.Find(ctx, o.base.sha, c.path)
	if err != nil || !ours.IsFile() || ours.SHA == c.entry.SHA {
		return ours.SHA == c.entry.SHA, err
	}
	var files [2][]byte
	for i, e := range []offer.Entry{ours, c.entry} {
		if files[i], err = o.objects.Blob(ctx, e, limits.Record); err != nil && !errors.Is(err, offer.ErrTooLarge) {
			return false, err
		}
	}
	signal, _ := envelope.Parse(files[0])
	return signal != nil && signal.Matches(files[1]), nil
}
