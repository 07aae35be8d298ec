package git

import (
	"context"
	"errors"
	"fmt"
	"path"

	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/transport/internal/offer"
)

// A change is one file that differs between two trees.
type change struct {
	path, status string
	entry        offer.Entry // the new one
}

// errEnough ends a comparison early, without failing it.
var errEnough = errors.New("enough")

// compare calls visit for each file that differs between two trees, which are at
// dir. It stands in for git diff, which holds every difference in memory first:
// a small commit can name the same folder a billion times.
func (o *objects) compare(ctx context.Context, before, after, dir string, visit func(change) error) error {
	c := comparison{objects: o, visit: visit}
	if err := c.trees(ctx, before, after, dir); !errors.Is(err, errEnough) {
		return err
	}
	return nil
}

type comparison struct {
	*objects
	visit  func(change) error
	opened int
}

func (c *comparison) trees(ctx context.Context, before, after, dir string) error {
	if before == after {
		return nil
	}
	if c.opened++; c.opened > limits.GitFolders || len(dir) > limits.Path {
		return fmt.Errorf("%w: it has more than %d folders to read, or a path of over %d bytes", errBadTree, limits.GitFolders, limits.Path)
	}
	was, err := c.Tree(ctx, before)
	if err != nil {
		return err
	}
	now, err := c.Tree(ctx, after)
	if err != nil {
		return err
	}
	unmatched := make(map[string]offer.Entry, len(was))
	for _, e := range was {
		unmatched[e.Name] = e
	}
	for _, e := range now {
		if err := c.entries(ctx, unmatched[e.Name], e, dir, e.Name); err != nil {
			return err
		}
		delete(unmatched, e.Name)
	}
	for _, e := range was {
		if err := c.entries(ctx, unmatched[e.Name], offer.Entry{}, dir, e.Name); err != nil {
			return err
		}
	}
	return nil
}

// entries compares what two trees have under one name. Either may be nothing, a
// file or a folder.
func (c *comparison) entries(ctx context.Context, was, now offer.Entry, dir, name string) error {
	if was == now {
		return nil
	}
	name = path.Join(dir, name)
	var before, after string
	if was.IsFolder() {
		before, was = was.SHA, offer.Entry{}
	}
	if now.IsFolder() {
		after, now = now.SHA, offer.Entry{}
	}
	if err := c.trees(ctx, before, after, name); err != nil || was == now {
		return err
	}
	switch {
	case was.SHA == "":
		return c.visit(change{name, offer.Added, now})
	case now.SHA == "":
		return c.visit(change{name, "removed", now})
	default:
		return c.visit(change{name, "modified", now})
	}
}

var errUnrelated = errors.New("the two commits share no history")

// changes returns what head changes since it left base, up to one file over the
// limit.
func (s *session) changes(ctx context.Context, base, head string) ([]change, error) {
	fork, err := s.git(ctx, "merge-base", base, head)
	if f, ok := errors.AsType[*failure](err); ok && f.said == "" {
		if shallow, _ := s.git(ctx, "rev-parse", "--is-shallow-repository"); shallow == "true" {
			return nil, errors.New("this clone is shallow, and lacks the commit where the change began; run: git fetch --unshallow")
		}
		err = errUnrelated
	}
	if err != nil {
		return nil, err
	}
	var all []change
	err = s.objects.compare(ctx, fork, head, "", func(c change) error {
		if all = append(all, c); len(all) > limits.PullFiles {
			return errEnough
		}
		return nil
	})
	return all, err
}
