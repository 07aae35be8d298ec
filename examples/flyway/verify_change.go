package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/transport/git"
)

func (a *app) verifyChangeCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "verify-change <base> <head>",
		Short: "Verify that a branch only adds valid signals, on any git host",
		Long: `Judge what merging <head> would bring to <base>, your default branch, by the rules of
verify-pr. The recognitions committed in <base> decide, whatever is checked out.
It needs no key. The exit status is 1 if the change is not valid.`,
		Example: "  git fetch origin refs/pull/12/head && flyway verify-change origin/main FETCH_HEAD",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 2 || args[0] == "" || args[1] == "" {
				return fmt.Errorf("expected two commits, the base and the head, but got %q", args)
			}
			return nil
		},
		RunE: a.action(func(ctx context.Context, args []string) (report, error) {
			v, err := git.New(git.Options{Logger: a.logger()}).VerifyChange(ctx, git.Change{Dir: a.path("."), Base: args[0], Head: args[1]})
			return changeReport{v}, err
		}),
	}
}

type changeReport struct{ *git.Verdict }

func (r changeReport) failed() bool { return !r.Valid }

func (r changeReport) print(p *printer) {
	p.linef("Change %s on %s: %s", r.Head, r.Base, validity(r.Valid))
	printFindings(p, r.Verdict)
}

func validity(valid bool) string {
	if valid {
		return "valid"
	}
	return "not valid"
}

func printFindings(p *printer, v *git.Verdict) {
	for _, problem := range v.Problems {
		printChangeProblem(p, problem)
	}
	for _, f := range v.Files {
		printChangedFile(p, f)
		// The other codes have remedies for a file that is in the inbox already.
		if code := inbox.Code(f.Code); code == inbox.ErrUnrecognizedSender || code == inbox.ErrBeforeRecognition {
			p.linef("      %s", code.Remedy())
		}
	}
}

func printChangeProblem(p *printer, problem git.Problem) {
	p.linef("  - [%s] %s", problem.Code, inert(problem.Detail))
}

func printChangedFile(p *printer, f git.FileResult) {
	if f.Valid {
		p.linef("  - %s  %s  from %s  [sig valid]", f.Kind, f.Path, f.From)
	} else {
		p.linef("  - %s  [%s]", inert(f.Path), f.Code)
		p.linef("      %s", inert(f.Detail))
	}
}
