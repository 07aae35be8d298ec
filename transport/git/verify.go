package git

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/gitrun"
	"github.com/murmurations-ai/flyway-go/internal/seal"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/transport/internal/offer"
)

// A Change is two commits of a repository on this machine.
type Change struct {
	// Dir is the top of the repository, which may be bare.
	Dir string
	// Base is the default branch, and Head what would be merged into it. Each is
	// any name that git has for a commit.
	Base, Head string
	// Box judges the signals. If it is nil, they are judged by the records committed
	// in Base, whatever is checked out. Never give a Box that reads Head's files: the
	// sender could then choose whom we trust.
	Box *inbox.Box
}

// A Verdict says whether a change does nothing but add valid signals. One that holds our
// own records, sealed by our key, is valid too, and lists no Files. The paths and details
// hold the sender's text: escape them before showing them.
type Verdict struct {
	// Base and Head are the commits that were judged. The verdict holds for no others.
	Base     string       `json:"base"`
	Head     string       `json:"head"`
	Valid    bool         `json:"valid"`
	Problems []Problem    `json:"problems"`
	Files    []FileResult `json:"files"`
}

// A Problem is a fault of a change as a whole. It has a Code, which is "no-files",
// "too-many-files", "merge-commits", "bad-commit", "bad-seal" or "not-records", and a
// Detail for people.
type Problem = offer.Problem

// A FileResult is the verdict on the file at Path, which a change touches. If it is
// Valid, From and Kind describe its signal. Otherwise Detail says why not, and Code is
// an [inbox.Code], or "not-added", "not-a-signal", "not-regular", "case-collision" or
// "conflict".
type FileResult = offer.FileResult

// VerifyChange judges a change by the rules that the github package has for a
// pull request. It reads the commits as data, and writes nothing. An error means
// that there is no verdict.
func (c *Client) VerifyChange(ctx context.Context, ch Change) (*Verdict, error) {
	var v *Verdict
	err := c.inRepository(ctx, ch.Dir, func(ctx context.Context, s *session) error {
		s.ForbidSSHPrompts(ctx) // in a partial clone, even reading may reach the host
		base, err := s.resolve(ctx, ch.Base)
		if err != nil {
			return err
		}
		head, err := s.resolve(ctx, ch.Head)
		if err != nil {
			return err
		}
		if ch.Box == nil {
			records := snapshot{s.objects, base}
			registry := peers.New(records, peers.Options{})
			if _, err := registry.Load(ctx); err != nil {
				// Not wrapped: the remedies for a working tree do not apply to a commit.
				return fmt.Errorf("reading the records committed in %s: %s", ch.Base, err.Error())
			}
			ch.Box = inbox.New(records, registry, inbox.Options{})
		}
		v = newVerdict(base, head)
		err = s.verify(ctx, v, ch)
		return v.finish(err)
	})
	if err != nil {
		return nil, err
	}
	return v, nil
}

func newVerdict(base, head string) *Verdict {
	return &Verdict{Base: base, Head: head, Problems: []Problem{}, Files: []FileResult{}}
}

// finish sets Valid, once judging has ended with err. An error that is the commit's own
// fault becomes a problem of the verdict. Any other is returned.
func (v *Verdict) finish(err error) error {
	if errors.Is(err, errBadTree) || errors.Is(err, errUnrelated) {
		v.Problems = append(v.Problems, Problem{Code: "bad-commit", Detail: err.Error()})
		err = nil
	}
	v.Valid = offer.Valid(v.Problems, v.Files)
	return err
}

// resolve returns the hash of the commit that a name stands for.
func (s *session) resolve(ctx context.Context, name string) (string, error) {
	commit, err := s.Git(ctx, "rev-parse", "--verify", "--quiet", "--end-of-options", name+"^{commit}")
	_, failed := errors.AsType[*gitrun.Failure](err)
	// Git accepts a name such as ^main, which means "not main", and prints ^ and a hash.
	if failed || strings.HasPrefix(commit, "^") {
		return "", fmt.Errorf("%q is not a commit in this repository; check the name, and fetch it first", name)
	}
	return commit, err
}

// verify applies the rules to the verdict's two commits, and records what it finds in v.
func (s *session) verify(ctx context.Context, v *Verdict, ch Change) error {
	rules := offer.Review{Objects: s.objects, VerifyAt: ch.Box.VerifyAt, Base: v.Base, Head: v.Head}
	behind, err := s.anyCommit(ctx, v.Head+".."+v.Base)
	if err != nil {
		return err
	}
	head, err := s.objects.commit(ctx, v.Head)
	if err != nil {
		return err
	}
	if seal.IsIn(head.Message) {
		problem, err := rules.CheckSealed(ctx, head, behind)
		if problem != nil {
			v.Problems = append(v.Problems, *problem)
		}
		return err
	}
	changes, err := s.changes(ctx, v.Base, v.Head)
	if err != nil {
		return err
	}
	if problem := offer.CheckCount(len(changes)); problem != nil {
		v.Problems = append(v.Problems, *problem)
		return nil
	}
	hasMerge, err := s.anyCommit(ctx, "--min-parents=2", v.Base+".."+v.Head)
	if err != nil {
		return err
	}
	hasRoot, err := s.anyCommit(ctx, "--max-parents=0", v.Base+".."+v.Head)
	if err != nil {
		return err
	}
	if problem := offer.CheckHistory(hasMerge || hasRoot, behind, ch.Base); problem != nil {
		v.Problems = append(v.Problems, *problem)
	}
	for _, c := range changes {
		result, _, err := rules.Judge(ctx, c.path, c.status)
		if err != nil {
			return err
		}
		v.Files = append(v.Files, result)
	}
	return nil
}

// anyCommit reports whether git rev-list finds a commit with these arguments.
func (s *session) anyCommit(ctx context.Context, query ...string) (bool, error) {
	args := slices.Concat([]string{"rev-list", "--max-count=1"}, query, []string{"--"})
	commit, err := s.Git(ctx, args...)
	return commit != "", err
}
