package github

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"

	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/transport/internal/offer"
)

// A Gate judges a file that is about to be added. It must take its trust from
// the default branch, never from the pull request. [*inbox.Box] is one.
type Gate interface {
	VerifyAt(ctx context.Context, path string, data []byte) (*inbox.Signal, error)
}

// A Verdict says whether a pull request does nothing but add valid signals. Its
// paths and details hold the sender's text: escape them before showing them.
type Verdict struct {
	// Repo is the repository's present name, as OWNER/NAME.
	Repo   string `json:"repo"`
	Number int    `json:"number"`
	// Head is the commit that was judged. The verdict holds for no other.
	Head     string       `json:"head"`
	Valid    bool         `json:"valid"`
	Problems []Problem    `json:"problems"`
	Files    []FileResult `json:"files"`
}

// A Problem is a fault of a pull request as a whole.
type Problem struct {
	// Code is "wrong-base", "no-files", "too-many-files", "merge-commits" or
	// "head-moved".
	Code   string `json:"code"`
	Detail string `json:"detail"`
}

// A FileResult is the verdict on one file that a pull request touches.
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

// A review is one pull request being judged.
type review struct {
	*call
	gate    Gate
	repo    repository
	verdict *Verdict
}

// VerifyPR judges a pull request to repo, which is OWNER/NAME. It reads the pull
// request as data, and writes nothing. An error means that there is no verdict.
func (c *Client) VerifyPR(ctx context.Context, gate Gate, repo string, number int) (*Verdict, error) {
	if err := checkPull(repo, number); err != nil {
		return nil, err
	}
	if gate == nil {
		return nil, errors.New("no gate was given to judge the pull request")
	}
	r := &review{gate: gate}
	var err error
	if r.call, err = c.begin(ctx); err != nil {
		return nil, err
	}
	if r.repo, err = r.repository(ctx, repoName(repo)); err != nil {
		return nil, err
	}
	v := &Verdict{Repo: string(r.repo.Name), Number: number, Problems: []Problem{}, Files: []FileResult{}}
	r.verdict = v
	if err := r.run(ctx); refused(err, http.StatusForbidden) {
		return nil, fmt.Errorf("%w: %w; give it read access to contents and pull requests", ErrForbidden, err)
	} else if err != nil {
		return nil, err
	}
	v.Valid = len(v.Problems) == 0 && !slices.ContainsFunc(v.Files, func(f FileResult) bool { return !f.Valid })
	return v, nil
}

func checkPull(repo string, number int) error {
	if number < 1 {
		return fmt.Errorf("%d is not the number of a pull request", number)
	}
	return repoName(repo).check()
}

func (r *review) problem(code, format string, args ...any) {
	r.verdict.Problems = append(r.verdict.Problems, Problem{code, fmt.Sprintf(format, args...)})
}

// broke notes the problem that a rule found, and reports whether there is one.
func (r *review) broke(p *offer.Problem) bool {
	if p != nil {
		r.verdict.Problems = append(r.verdict.Problems, Problem(*p))
	}
	return p != nil
}

func (r *review) pull(ctx context.Context) (pull, error) {
	var pr pull
	err := r.get(ctx, r.repo.Name.path("pulls", strconv.Itoa(r.verdict.Number)), &pr)
	if refused(err, http.StatusNotFound) {
		err = fmt.Errorf("%s has no pull request %d; check the number and the repository", r.repo.Name, r.verdict.Number)
	} else if err == nil && !shaPattern.MatchString(pr.Head.SHA) {
		err = errors.New("GitHub named no head commit for the pull request; try again")
	}
	return pr, err
}

func (r *review) run(ctx context.Context) error {
	pr, err := r.pull(ctx)
	if err != nil {
		return err
	}
	r.verdict.Head = pr.Head.SHA
	if pr.Base.Ref != r.repo.DefaultBranch {
		r.problem("wrong-base", "it is for the branch %s, and signals go to the default branch, %s", pr.Base.Ref, r.repo.DefaultBranch)
		return nil
	}
	changes, err := r.changes(ctx, pr)
	if err != nil || len(changes) == 0 {
		return err
	}
	base, err := r.defaultTip(ctx, r.repo)
	if err != nil {
		return err
	}
	// The list of files follows the branch, which can move away and back again.
	// A comparison of two commits cannot.
	diff, err := r.compare(ctx, r.repo.Name, base, pr.Head.SHA)
	if err != nil {
		return err
	}
	moved := slices.ContainsFunc(diff.Files, func(f change) bool { return !slices.Contains(changes, f) })
	r.broke(offer.CheckHistory(diff.hasMerges(), diff.Behind > 0, r.repo.DefaultBranch))
	rules := offer.Review{Objects: r, Gate: r.gate, Base: base, Head: pr.Head.SHA}
	for _, f := range changes {
		result, _, err := rules.Judge(ctx, f.Path, f.Status)
		if err != nil {
			return err
		}
		r.verdict.Files = append(r.verdict.Files, FileResult(result))
	}
	now, err := r.pull(ctx)
	if err == nil && (moved || now.Head.SHA != pr.Head.SHA || now.Base.Ref != pr.Base.Ref) {
		r.problem("head-moved", "the pull request changed while it was read; verify it again")
	}
	return err
}

// changes returns the files to judge, or none after noting a problem.
func (r *review) changes(ctx context.Context, pr pull) ([]change, error) {
	var changes []change
	if pr.ChangedFiles <= limits.PullFiles {
		for f, err := range list[change](ctx, r.call, r.repo.Name.path("pulls", strconv.Itoa(r.verdict.Number), "files")+"?per_page=100") {
			if err != nil {
				return nil, err
			}
			if changes = append(changes, f); len(changes) > limits.PullFiles {
				break
			}
		}
	}
	if r.broke(offer.CheckCount(max(pr.ChangedFiles, len(changes)))) || r.broke(offer.CheckCount(len(changes))) {
		return nil, nil
	}
	return changes, nil
}

// hasMerges takes commits that GitHub left out of its list for merges.
func (c comparison) hasMerges() bool {
	merges := c.TotalCommits > len(c.Commits)
	for _, commit := range c.Commits {
		merges = merges || len(commit.Parents) != 1
	}
	return merges
}

// Tree is read because the contents API follows symlinks and does not tell modes.
func (r *review) Tree(ctx context.Context, sha string) ([]offer.Entry, error) {
	var tree struct {
		Tree      []offer.Entry
		Truncated bool
	}
	if err := r.get(ctx, r.repo.Name.path("git/trees", sha), &tree); err != nil {
		return nil, err
	}
	if tree.Truncated {
		return nil, fmt.Errorf("a folder of %s has more files than GitHub lists; fetch the pull request and run `flyway verify-change` instead", r.repo.Name)
	}
	return tree.Tree, nil
}

func (r *review) Blob(ctx context.Context, file offer.Entry, limit int) ([]byte, error) {
	if file.Size > limit {
		return nil, offer.ErrTooLarge
	}
	return r.blob(ctx, r.repo.Name, file.SHA)
}
