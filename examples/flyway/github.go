package main

import (
	"context"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/transport/git"
	"github.com/murmurations-ai/flyway-go/transport/github"
)

// github returns the one client, which paces all writes. A person who names a
// declined signal wants it offered again.
func (a *app) github() *github.Client {
	a.githubOnce.Do(func() { a.githubClient = github.New(github.Options{Reoffer: a.reoffer, Logger: a.logger()}) })
	return a.githubClient
}

func (a *app) hostCommands() []*cobra.Command {
	return []*cobra.Command{a.receiveCommand(), a.verifyChangeCommand(), a.verifyPRCommand()}
}

func (a *app) verifyPRCommand() *cobra.Command {
	var repo string
	var comment bool
	cmd := &cobra.Command{
		Use:   "verify-pr <number>",
		Short: "Verify that a pull request only adds valid signals",
		Long: `Read a pull request through GitHub's API, and judge it by the recognitions in this
checkout, which must be of the default branch. Never run it in the pull request's own.`,
		Example: "  flyway verify-pr 12 --repo acme/ops --comment",
		Args:    one("the pull request's number"),
		RunE: a.opened(func(ctx context.Context, m *flyway.Murmuration, args []string) (report, error) {
			number, err := strconv.Atoi(strings.TrimPrefix(args[0], "#"))
			if err != nil || number < 1 {
				return nil, usagef("%q is not a pull request's number", args[0])
			}
			if owner, name, ok := m.DID().GitHubRepo(); ok && repo == "" {
				repo = owner + "/" + name
			}
			if repo == "" {
				return nil, usagef("%s is not on github.com: give --repo", m.DID())
			}
			v, err := a.github().VerifyPR(ctx, m.Inbox(), repo, number)
			if err != nil {
				return nil, err
			}
			r := pullReport{Verdict: v}
			if comment {
				r.commentErr = a.github().Comment(ctx, v)
			}
			return r, nil
		}),
	}
	cmd.Flags().StringVar(&repo, "repo", "", "the repository, as `OWNER/NAME` (default: the one in your DID)")
	cmd.Flags().BoolVar(&comment, "comment", false, "keep one comment on the pull request up to date with the verdict")
	return cmd
}

type pullReport struct {
	*github.Verdict
	commentErr error
}

func (r pullReport) failed() bool { return !r.Valid || r.commentErr != nil }

func (r pullReport) warnings() []string {
	if r.commentErr == nil {
		return nil
	}
	return []string{"the comment was not written: " + r.commentErr.Error()}
}

func (r pullReport) print(p *printer) {
	p.linef("Pull request %s#%d at %s: %s", r.Repo, r.Number, r.Head, validity(r.Valid))
	for _, problem := range r.Problems {
		printChangeProblem(p, git.Problem(problem))
	}
	for _, f := range r.Files {
		printChangedFile(p, git.FileResult(f))
	}
}
