package git

import (
	"context"
	"errors"
	"fmt"
	"path"

	"github.com/murmurations-ai/flyway-go/internal/gitrun"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/transport/internal/offer"
)

// A change is one file that differs between two trees.
type change struct {
	path, status string
	entry        offer.Entry // in the newer tree; zero if the file was removed
}

// A visit function returns errStop to end a comparison early, without failing it.
var errStop = errors.New("enough")

// compare calls visit for each file that differs between two trees, which are at the
// path dir. An empty hash is an empty tree.
//
// It does not run git diff, which first collects every difference in memory. A small
// commit can name the same folder a billion times, and so exhaust that memory.
func (o *objects) compare(ctx context.Context, before, after, dir string, visit func(change) error) error {
	c := comparison{objects: o, visit: visit}
	if err := c.trees(ctx, before, after, dir); !errors.Is(err, errStop) {
		return err
	}
	return nil
}

// A comparison is the state of one call of [objects.compare].
type comparison struct {
	*objects
	visit  func(change) error
	opened int // how many pairs of folders have been read
}

// trees compares two folders, name by name.
func (c *comparison) trees(ctx context.Context, before, after, dir string) error {
	if before == after {
		return nil
	}
	c.opened++
	if c.opened > limits.GitFolders || len(dir) > limits.Path {
		return fmt.Errorf("%w: it has more than %d folders to read, or a path of over %d bytes",
			errBadTree, limits.GitFolders, limits.Path)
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
	// Compare the folders first, and then whatever is left as files.
	var before, after string
	if was.IsFolder() {
		before, was = was.SHA, offer.Entry{}
	}
	if now.IsFolder() {
		after, now = now.SHA, offer.Entry{}
	}
	if err := c.trees(ctx, before, after, name); err != nil {
		return err
	}
	switch {
	case was == now:
		return nil
	case was.SHA == "":
		return c.visit(change{name, offer.Added, now})
	case now.SHA == "":
		return c.visit(change{name, "removed", now})
	default:
		return c.visit(change{name, "modified", now})
	}
}

var errUnrelated = errors.New("the two commits share no history")

// changes returns the files that head has changed since its merge base with base.
func (s *session) changes(ctx context.Context, base, head string) ([]change, error) {
	mergeBase, err := s.Git(ctx, "merge-base", base, head)
	// Git fails without a word if it finds no merge base.
	if f, ok := errors.AsType[*gitrun.Failure](err); ok && f.Shown == "" {
		if shallow, _ := s.Git(ctx, "rev-parse", "--is-shallow-repository"); shallow == "true" {
			return nil, errors.New("this clone is shallow, and lacks the commit where the change began; " +
				"run: git fetch --unshallow")
		}
		err = errUnrelated
	}
	if err != nil {
		return nil, err
	}
	return s.objects.changes(ctx, mergeBase, head)
}

// changes returns the files that differ between two commits. It stops at one file over
// the limit, which is enough to refuse the change.
func (o *objects) changes(ctx context.Context, before, after string) ([]change, error) {
	var all []change
	err := o.compare(ctx, before, after, "", func(c change) error {
		all = append(all, c)
		if len(all) > limits.PullFiles {
			return errStop
		}
		return nil
	})
	return all, err
}
