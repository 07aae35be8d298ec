package cli

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/ops"
	"github.com/murmurations-ai/flyway-go/transport/git"
)

func (a *app) receiveCommand() *cobra.Command {
	var branches bool
	cmd := &cobra.Command{
		Use:   "receive [file]",
		Short: "Verify and store a file that was handed over, or what branches offer",
		Long: `Store a signal or an agreement if it is valid. The file - is standard input.
With --branches, store the signals that branches and pull requests offer at the origin
remote. Nothing is merged or committed. The exit status is 1 if the file, or a branch,
is refused. A pull request does not count, since its ref may outlive its closing.`,
		Example: "  flyway receive attachment.yaml\n  flyway receive --branches",
		Args: func(cmd *cobra.Command, args []string) error {
			if !branches {
				return one("a file or - (or else --branches)")(cmd, args)
			}
			if len(args) > 0 {
				return errors.New("give a file or --branches, not both")
			}
			return nil
		},
		RunE: a.inSession(func(ctx context.Context, s *ops.Session, args []string) error {
			if branches {
				r, err := s.ReceiveBranches(ctx)
				return present(a, printOffers, r, err)
			}
			r, err := s.Receive(ctx, args[0])
			return present(a, printFileVerdict, r, err)
		}),
	}
	cmd.Flags().BoolVar(&branches, "branches", false, "take the signals on offer at the origin remote")
	return cmd
}

func printReceivedSignal(p *printer, r *ops.ReceivedSignal) {
	if !r.Stored {
		p.linef("The %s %s from %s is already on file", r.Envelope.Kind(), r.ID, p.name(r.Envelope.From()))
		return
	}
	p.linef("Received %s %s from %s", r.Envelope.Kind(), r.ID, p.name(r.Envelope.From()))
	p.linef("  wrote %s", r.Path)
}

func printReceivedAgreement(p *printer, r *ops.ReceivedAgreement) {
	if r.Created {
		p.linef("Received agreement %s", r.ID)
	} else {
		p.linef("Agreement %s is already on file", r.ID)
	}
	p.linef("  file: %s", r.Path)
	if len(r.Unsigned) > 0 {
		p.linef("It is incomplete, and not in force: not signed by %s", p.nameAll(r.Unsigned))
	}
	printAwaitedExits(p, r.WaitsFor)
}

func printOffers(p *printer, r *ops.OffersReport) {
	for _, o := range r.Offers {
		p.linef("%s: %s", defuse(o.Ref), validity(o.Valid))
		printFindings(p, &o.Verdict)
		for _, signal := range o.Stored {
			p.linef("  wrote %s", signal.Path())
		}
	}
	p.linef("Received %s from %s", ops.Count(r.Stored, "new signal"), ops.Count(len(r.Offers), "offer"))
	if r.Stored > 0 {
		p.linef("Commit and push flyway/inbox, so that the senders see them accepted.")
	}
}

func (a *app) verifyChangeCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "verify-change <base> <head>",
		Short: "Verify that a branch only adds valid signals, on any git host",
		Long: `Judge what merging <head> would bring to <base>, your default branch, by the rules of
verify-pr. The recognitions committed in <base> decide, whatever is checked out.
It needs no key. The exit status is 1 if the change is not valid.`,
		Example: "  git fetch origin refs/pull/12/head && flyway verify-change origin/main FETCH_HEAD",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 2 {
				return fmt.Errorf("expected two commits, the base and the head, but got %q", args)
			}
			return nil
		},
		RunE: a.action(func(ctx context.Context, args []string) error {
			r, err := a.workspace.VerifyChange(ctx, ops.ChangeRequest{Base: args[0], Head: args[1]})
			return present(a, printChange, r, err)
		}),
	}
}

func printChange(p *printer, r *ops.ChangeReport) {
	p.linef("Change %s on %s: %s", r.Head, r.Base, validity(r.Valid))
	printFindings(p, r.Verdict)
	if r.Valid && len(r.Files) == 0 {
		p.linef("%s", sealedByUs)
	}
}

func (a *app) verifyPRCommand() *cobra.Command {
	var req ops.PullRequest
	cmd := &cobra.Command{
		Use:   "verify-pr <number>",
		Short: "Verify that a pull request only adds valid signals",
		Long: `Read a pull request through GitHub's API, and judge it by the recognitions in this
checkout, which must be of the default branch. Never run it in the pull request's own.`,
		Example: "  flyway verify-pr 12 --repo acme/ops --comment",
		Args:    one("the pull request's number"),
		RunE: a.inSession(func(ctx context.Context, s *ops.Session, args []string) error {
			number, err := strconv.Atoi(strings.TrimPrefix(args[0], "#"))
			if err != nil || number < 1 {
				return ops.Usagef("%q is not a pull request's number", args[0])
			}
			req.Number = number
			r, err := s.VerifyPull(ctx, req)
			return present(a, printPull, r, err)
		}),
	}
	cmd.Flags().StringVar(&req.Repo, "repo", "", "the repository, as `OWNER/NAME` (default: the one in your DID)")
	cmd.Flags().BoolVar(&req.Comment, "comment", false,
		"keep one comment on the pull request up to date with the verdict")
	return cmd
}

func printPull(p *printer, r *ops.PullReport) {
	p.linef("Pull request %s#%d at %s: %s", r.Repo, r.Number, r.Head, validity(r.Valid))
	for _, problem := range r.Problems {
		printChangeProblem(p, problem)
	}
	for _, f := range r.Files {
		printChangedFile(p, f)
	}
	if r.Valid && len(r.Files) == 0 {
		p.linef("%s", sealedByUs)
	}
}

// sealedByUs explains a valid change that lists no files.
const sealedByUs = "  It holds only our own records, sealed by our key."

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
	p.linef("  - [%s] %s", problem.Code, defuse(problem.Detail))
}

func printChangedFile(p *printer, f git.FileResult) {
	switch {
	case !f.Valid:
		p.linef("  - %s  [%s]", defuse(f.Path), f.Code)
		p.linef("      %s", defuse(f.Detail))
	case f.ApprovedBy != "":
		p.linef("  - %s  [approval by %s]", f.Path, defuse(f.ApprovedBy))
	case f.Kind == "":
		p.linef("  - %s  [as flyway writes it]", f.Path)
	default:
		p.linef("  - %s  %s  from %s  [sig valid]", f.Kind, f.Path, f.From)
	}
}
