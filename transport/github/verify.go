package github

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/limits"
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
	base    string // the default branch's commit
	folders map[string]folder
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
	r := &review{gate: gate, folders: map[string]folder{}}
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
	if r.base, err = r.defaultTip(ctx, r.repo); err != nil {
		return err
	}
	// The list of files follows the branch, which can move away and back again.
	// A comparison of two commits cannot.
	diff, err := r.compare(ctx, r.repo.Name, r.base, pr.Head.SHA)
	if err != nil {
		return err
	}
	moved := slices.ContainsFunc(diff.Files, func(f change) bool { return !slices.Contains(changes, f) })
	if diff.mayHideChanges() {
		r.problem("merge-commits", "it has merge commits and is behind %s, so merging could change files that are not listed; update or rebase the branch", r.repo.DefaultBranch)
	}
	for _, f := range changes {
		result, err := r.judge(ctx, f)
		if err != nil {
			return err
		}
		r.verdict.Files = append(r.verdict.Files, result)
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
	if max(pr.ChangedFiles, len(changes)) > limits.PullFiles {
		r.problem("too-many-files", "it changes more than %d files; split it", limits.PullFiles)
		return nil, nil
	}
	if len(changes) == 0 {
		r.problem("no-files", "it adds no signal")
	}
	return changes, nil
}

// mayHideChanges reports whether the two commits could have several merge bases.
// A diff shows the changes from one of them, while a merge uses them all.
func (c comparison) mayHideChanges() bool {
	merges := c.TotalCommits > len(c.Commits)
	for _, commit := range c.Commits {
		merges = merges || len(commit.Parents) != 1
	}
	return merges && c.Behind > 0
}

func (r *review) judge(ctx context.Context, f change) (FileResult, error) {
	fail := func(code, detail string) (FileResult, error) {
		return FileResult{Path: f.Path, Code: code, Detail: detail}, nil
	}
	if f.Status != "added" {
		return fail("not-added", "the file is "+f.Status+", and a delivery only adds files")
	}
	if !strings.HasPrefix(f.Path, "flyway/inbox/") || path.Ext(f.Path) != ".yaml" || path.Base(f.Path)[0] == '.' {
		return fail("not-a-signal", "a signal is named flyway/inbox/<sender>/<id>.yaml")
	}
	file, fault, err := r.locate(ctx, f.Path)
	switch {
	case err != nil:
		return FileResult{}, err
	case fault != nil:
		return fail(fault.Code, fault.Detail)
	case file.Mode != "100644":
		return fail("not-regular", "its mode is "+file.Mode+": a signal is not a symlink, a submodule or an executable")
	case file.Size > limits.Record:
		return fail(string(inbox.ErrTooLarge), fmt.Sprintf("the file is over the limit of %d bytes", limits.Record))
	}
	data, err := r.blob(ctx, r.repo.Name, file.SHA)
	if err != nil {
		return FileResult{}, err
	}
	signal, err := r.gate.VerifyAt(ctx, f.Path, data)
	if refusal, ok := errors.AsType[*inbox.Refusal](err); ok {
		return fail(string(refusal.Code), refusal.Detail)
	}
	if errors.Is(err, inbox.ErrConflict) {
		return fail("conflict", "another signal is on file under this sender and id")
	}
	if err != nil {
		return FileResult{}, fmt.Errorf("judging %s: %w", quote(f.Path), err)
	}
	result := FileResult{Path: f.Path, Valid: true}
	if signal != nil {
		result.From, result.Kind = signal.From().String(), string(signal.Kind())
	}
	return result, nil
}
