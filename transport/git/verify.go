package git

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/murmurations-ai/flyway-go/inbox"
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
	// Box judges the signals. If it is nil, the records in Base do, so it does not
	// matter what is checked out. Never give one that reads Head's files.
	Box *inbox.Box
}

// A Verdict says whether a change does nothing but add valid signals. Its paths
// and details hold the sender's text: escape them before showing them.
type Verdict struct {
	// Base and Head are the commits that were judged. The verdict holds for no others.
	Base     string       `json:"base"`
	Head     string       `json:"head"`
	Valid    bool         `json:"valid"`
	Problems []Problem    `json:"problems"`
	Files    []FileResult `json:"files"`
}

// A Problem is a fault of a change as a whole.
type Problem struct {
	// Code is "no-files", "too-many-files", "merge-commits" or "bad-commit".
	Code   string `json:"code"`
	Detail string `json:"detail"`
}

// A FileResult is the verdict on one file that a change touches.
type FileResult struct {
	Path  string `json:"path"`
	Valid bool   `json:"valid"`
	// Code is empty if the file is valid. Otherwise it is an [inbox.Code], or
	// "not-added", "not-a-signal", "not-regular", "case-collision" or "conflict".
	Code   string `json:"code,omitempty"`
	Detail string `json:"detail,omitempty"`
	// From and Kind are set if the file is valid.
	From string `json:"from,omitempty"`
	Kind string `json:"kind,omitempty"`
}

// VerifyChange judges a change by the rules that the github package has for a
// pull request. It reads the commits as data, and writes nothing. An error means
// that there is no verdict.
func (c *Client) VerifyChange(ctx context.Context, ch Change) (*Verdict, error) {
	var v *Verdict
	err := c.inRepository(ctx, ch.Dir, func(ctx context.Context, s *session) error {
		s.quietSSH(ctx) // a partial clone fetches what it lacks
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
		return v.conclude(s.verify(ctx, v, ch))
	})
	if err != nil {
		return nil, err
	}
	return v, nil
}

func newVerdict(base, head string) *Verdict {
	return &Verdict{Base: base, Head: head, Problems: []Problem{}, Files: []FileResult{}}
}

// broke notes the problem that a rule found, and reports whether there is one.
func (v *Verdict) broke(p *offer.Problem) bool {
	if p != nil {
		v.Problems = append(v.Problems, Problem(*p))
	}
	return p != nil
}

// conclude sets Valid. An error that is the commit's own fault becomes a problem.
func (v *Verdict) conclude(err error) error {
	if errors.Is(err, errBadTree) || errors.Is(err, errUnrelated) {
		v.Problems, err = append(v.Problems, Problem{"bad-commit", err.Error()}), nil
	}
	v.Valid = len(v.Problems) == 0 && !slices.ContainsFunc(v.Files, func(f FileResult) bool { return !f.Valid })
	return err
}

func (s *session) resolve(ctx context.Context, name string) (string, error) {
	commit, err := s.git(ctx, "rev-parse", "--verify", "--quiet", "--end-of-options", name+"^{commit}")
	if _, failed := errors.AsType[*failure](err); failed || strings.HasPrefix(commit, "^") {
		return "", fmt.Errorf("%q is not a commit in this repository; check the name, and fetch it first", name)
	}
	return commit, err
}

func (s *session) verify(ctx context.Context, v *Verdict, ch Change) error {
	changes, err := s.changes(ctx, v.Base, v.Head)
	if err != nil || v.broke(offer.CheckCount(len(changes))) {
		return err
	}
	var found [3]bool
	for i, args := range [][]string{
		{"--min-parents=2", v.Base + ".." + v.Head}, {"--max-parents=0", v.Base + ".." + v.Head}, {v.Head + ".." + v.Base},
	} {
		commit, err := s.git(ctx, slices.Concat([]string{"rev-list", "--max-count=1"}, args, []string{"--"})...)
		if err != nil {
			return err
		}
		found[i] = commit != ""
	}
	merge, root, behind := found[0], found[1], found[2]
	v.broke(offer.CheckHistory(merge || root, behind, ch.Base))
	rules := offer.Review{Objects: s.objects, Gate: ch.Box, Base: v.Base, Head: v.Head}
	for _, c := range changes {
		result, _, err := rules.Judge(ctx, c.path, c.status)
		if err != nil {
			return err
		}
		v.Files = append(v.Files, FileResult(result))
	}
	return nil
}
