package github

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/seal"
	"github.com/murmurations-ai/flyway-go/transport/internal/offer"
)

// A Gate judges a file that is about to be added. It must take its trust from
// the default branch, never from the pull request. [*inbox.Box] is one.
type Gate interface {
	VerifyAt(ctx context.Context, path string, data []byte) (*inbox.Signal, error)
}

// A Verdict says whether a pull request does nothing but add valid signals. One that holds
// our own records, sealed by our key, is valid too, and lists no Files. The paths and
// details hold the sender's text: escape them before showing them.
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

// A Problem is a fault of a pull request as a whole. It has a Code, which is
// "wrong-base", "no-files", "too-many-files", "merge-commits", "head-moved", "bad-seal" or
// "not-records", and a Detail for people.
type Problem = offer.Problem

// A FileResult is the verdict on the file at Path, which a pull request touches. If it
// is Valid, From and Kind describe its signal, if it is one. Otherwise Detail says why not, and Code
// is an [inbox.Code], or "not-added", "not-a-signal", "not-regular", "case-collision"
// or "conflict".
type FileResult = offer.FileResult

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
	err = r.run(ctx)
	if refused(err, http.StatusForbidden) {
		return nil, fmt.Errorf("%w: %w; give it read access to contents and pull requests", ErrForbidden, err)
	}
	if err != nil {
		return nil, err
	}
	v.Valid = offer.Valid(v.Problems, v.Files)
	return v, nil
}

func checkPull(repo string, number int) error {
	if number < 1 {
		return fmt.Errorf("%d is not the number of a pull request", number)
	}
	return repoName(repo).check()
}

func (r *review) addProblem(p Problem) { r.verdict.Problems = append(r.verdict.Problems, p) }

// pull reads the pull request as it is at this moment.
func (r *review) pull(ctx context.Context) (pull, error) {
	var pr pull
	err := r.get(ctx, r.repo.Name.path("pulls", strconv.Itoa(r.verdict.Number)), &pr)
	switch {
	case refused(err, http.StatusNotFound):
		err = fmt.Errorf("%s has no pull request %d; check the number and the repository",
			r.repo.Name, r.verdict.Number)
	case err == nil && !shaPattern.MatchString(pr.Head.SHA):
		err = errors.New("GitHub named no head commit for the pull request; try again")
	}
	return pr, err
}

// run applies the rules, and records what it finds in the verdict.
func (r *review) run(ctx context.Context) error {
	pr, err := r.pull(ctx)
	if err != nil {
		return err
	}
	r.verdict.Head = pr.Head.SHA
	if pr.Base.Ref != r.repo.DefaultBranch {
		detail := fmt.Sprintf("it is for the branch %s, and signals go to the default branch, %s",
			pr.Base.Ref, r.repo.DefaultBranch)
		r.addProblem(Problem{Code: "wrong-base", Detail: detail})
		return nil
	}
	if strings.HasPrefix(pr.Head.Ref, layout.RecordsBranches) {
		if sealed, err := r.checkSealed(ctx, pr.Head.SHA); sealed || err != nil {
			return err
		}
	}
	changes, err := r.changes(ctx, pr)
	if err != nil || len(changes) == 0 {
		return err
	}
	base, err := r.defaultTip(ctx, r.repo)
	if err != nil {
		return err
	}
	// The sender could move the branch while we list its files, and then move it back.
	// A comparison of two commits cannot change, so it shows any file that the list hid.
	diff, err := r.compare(ctx, r.repo.Name, base, pr.Head.SHA)
	if err != nil {
		return err
	}
	unlisted := slices.ContainsFunc(diff.Files, func(f change) bool { return !slices.Contains(changes, f) })
	if problem := offer.CheckHistory(diff.hasMerges(), diff.Behind > 0, r.repo.DefaultBranch); problem != nil {
		r.addProblem(*problem)
	}
	rules := offer.Review{Objects: r, VerifyAt: r.gate.VerifyAt, Base: base, Head: pr.Head.SHA}
	for _, f := range changes {
		result, _, err := rules.Judge(ctx, f.Path, f.Status)
		if err != nil {
			return err
		}
		r.verdict.Files = append(r.verdict.Files, result)
	}
	latest, err := r.pull(ctx)
	if err != nil {
		return err
	}
	if unlisted || latest.Head.SHA != pr.Head.SHA || latest.Base.Ref != pr.Base.Ref {
		r.addProblem(Problem{Code: "head-moved", Detail: "the pull request changed while it was read; verify it again"})
	}
	return nil
}

// checkSealed judges a commit by its seal, and records what it finds, if the commit has one.
func (r *review) checkSealed(ctx context.Context, head string) (sealed bool, _ error) {
	var commit struct {
		Message string
		Tree    struct{ SHA string }
	}
	if err := r.get(ctx, r.repo.Name.path("git/commits", head), &commit); err != nil || !seal.IsIn(commit.Message) {
		return false, err
	}
	base, err := r.defaultTip(ctx, r.repo)
	if err != nil {
		return true, err
	}
	diff, err := r.compare(ctx, r.repo.Name, base, head)
	if err != nil {
		return true, err
	}
	rules := offer.Review{Objects: r, Base: base, Head: head}
	claimed := offer.Commit{Tree: commit.Tree.SHA, Message: commit.Message}
	problem, err := rules.CheckSealed(ctx, claimed, diff.Behind > 0)
	if problem != nil {
		r.addProblem(*problem)
	}
	return true, err
}

// changes returns the files to judge. If there are none or too many, it records that
// problem and returns none.
func (r *review) changes(ctx context.Context, pr pull) ([]change, error) {
	if pr.ChangedFiles > limits.PullFiles {
		r.addProblem(*offer.CheckCount(pr.ChangedFiles))
		return nil, nil
	}
	var changes []change
	path := r.repo.Name.path("pulls", strconv.Itoa(r.verdict.Number), "files")
	for f, err := range list[change](ctx, r.call, path+"?per_page=100") {
		if err != nil {
			return nil, err
		}
		changes = append(changes, f)
		if len(changes) > limits.PullFiles {
			break
		}
	}
	if problem := offer.CheckCount(len(changes)); problem != nil {
		r.addProblem(*problem)
		return nil, nil
	}
	return changes, nil
}

// hasMerges reports whether any commit has other than one parent. If GitHub has left
// some commits out of its list, it assumes the worst.
func (c comparison) hasMerges() bool {
	for _, commit := range c.Commits {
		if len(commit.Parents) != 1 {
			return true
		}
	}
	return c.TotalCommits > len(c.Commits)
}

// Tree implements [offer.Objects]. It uses the trees API, because the contents API
// follows symlinks and does not tell a file's mode.
func (r *review) Tree(ctx context.Context, sha string) ([]offer.Entry, error) {
	var tree struct {
		Tree      []offer.Entry
		Truncated bool
	}
	if err := r.get(ctx, r.repo.Name.path("git/trees", sha), &tree); err != nil {
		return nil, err
	}
	if tree.Truncated {
		return nil, fmt.Errorf("a folder of %s has more files than GitHub lists; "+
			"fetch the pull request and run `flyway verify-change` instead", r.repo.Name)
	}
	return tree.Tree, nil
}

// Blob implements [offer.Objects].
func (r *review) Blob(ctx context.Context, file offer.Entry, limit int) ([]byte, error) {
	if file.Size > limit {
		return nil, offer.ErrTooLarge
	}
	return r.blob(ctx, r.repo.Name, file.SHA)
}
