package clone

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/record"
)

// A remote is what the origin has.
type remote struct {
	// branch is its default branch, and tip the commit there. If it has no default, branch
	// is "", and tip is that of the branch that is checked out here, if it has that.
	branch, tip string
	// refs has the commits of its branches, and of the turn to sign, by their full names.
	refs map[string]string
}

func (c *Clone) trackingRef() string { return "refs/remotes/origin/" + c.branch }

// reach runs something that contacts the origin, within the time that git may take.
func reach(ctx context.Context, do func(context.Context) (string, error)) (string, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, limits.GitTimeout,
		fmt.Errorf("git did not finish within %v: %w", limits.GitTimeout, context.DeadlineExceeded))
	defer cancel()
	return do(ctx)
}

// look lists the origin's refs. It changes nothing.
func (c *Clone) look(ctx context.Context) (remote, error) {
	out, err := reach(ctx, func(ctx context.Context) (string, error) {
		return c.git.Git(ctx, "ls-remote", "--symref", "origin", "HEAD", "refs/heads/*", turnRef)
	})
	r := remote{refs: map[string]string{}}
	for line := range strings.Lines(out) {
		value, name, _ := strings.Cut(strings.TrimSpace(line), "\t")
		if branch, ok := strings.CutPrefix(value, "ref: refs/heads/"); !ok {
			r.refs[name] = value
		} else if name == "HEAD" {
			r.branch = branch
		}
	}
	r.tip = r.refs["refs/heads/"+cmp.Or(r.branch, c.branch)]
	return r, err
}

// push runs git push with these arguments.
func (c *Clone) push(ctx context.Context, args ...string) error {
	_, err := reach(ctx, func(ctx context.Context) (string, error) { return c.git.Push(ctx, args...) })
	return err
}

// removeRef deletes a ref at the origin, if it is still at this commit.
func (c *Clone) removeRef(ctx context.Context, name, commit string) error {
	return c.push(ctx, "--force-with-lease="+name+":"+commit, "origin", ":"+name)
}

// An UnreachableError is a failure to read the origin.
type UnreachableError struct{ error }

func (e UnreachableError) Unwrap() error { return e.error }

// Fetch gets the origin's default branch, which must be the one that is checked out.
// A failure to do so is an [UnreachableError].
func (c *Clone) Fetch(ctx context.Context) error {
	c.origin = remote{}
	r, err := c.look(ctx)
	if err != nil {
		return UnreachableError{err}
	}
	if err := c.beOn(ctx, r.branch); err != nil {
		return err
	}
	// Ours would be a new branch beside others, and may be someone's private work.
	if r.tip == "" && len(r.refs) > 0 {
		return fmt.Errorf(noDefault, "<BRANCH>")
	}
	have, err := c.resolve(ctx, c.trackingRef())
	if err != nil {
		return err
	}
	if r.tip != "" && r.tip != have {
		_, err := reach(ctx, func(ctx context.Context) (string, error) {
			return c.git.Git(ctx, "fetch", "--quiet", "--no-tags", "--no-prune", "--no-write-fetch-head", "--refmap=",
				"origin", "+refs/heads/"+c.branch+":"+c.trackingRef())
		})
		if err != nil {
			return UnreachableError{err}
		}
		if r.tip, err = c.resolve(ctx, c.trackingRef()); err != nil { // it may have moved on
			return err
		}
		if kept, _ := c.contains(ctx, r.tip, have); !kept && have != "" {
			c.warn("the origin's history was rewritten, or put back to an earlier state; " +
				"records that this clone has and the origin lacks are pushed again")
		}
	}
	c.origin = r
	return nil
}

const noDefault = "the origin has no default branch, so peers cannot read it; choose %s in the host's settings, " +
	"or in a bare repository run: git symbolic-ref HEAD refs/heads/%[1]s"

// beOn makes sure that the origin's default branch, if it has one, is checked out. Before the
// first commit our branch is only a name, so it takes the origin's.
func (c *Clone) beOn(ctx context.Context, branch string) error {
	if branch == "" || branch == c.branch {
		return nil
	}
	if existing, err := c.resolve(ctx, "refs/heads/"+branch); err != nil {
		return err
	} else if c.head != "" || existing != "" {
		return fmt.Errorf("the branch %s is checked out, and peers read the origin's default branch, %s; "+
			"switch to that with git switch", record.Quote(c.branch), record.Quote(branch))
	}
	c.branch = branch
	_, err := c.run(ctx, "symbolic-ref", "HEAD", "refs/heads/"+branch)
	return err
}

// HasDefault reports whether the origin had a default branch at the last Fetch. Without
// one, no peer can have delivered anything.
func (c *Clone) HasDefault() bool { return c.origin.refs["HEAD"] != "" }

// HasDeliveries reports whether the origin had a delivery's branch at the last Fetch.
func (c *Clone) HasDeliveries() bool {
	for name := range c.origin.refs {
		if strings.HasPrefix(name, "refs/heads/"+layout.DeliveryBranches) {
			return true
		}
	}
	return false
}
