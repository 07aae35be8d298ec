package cli

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"time"

	"github.com/spf13/cobra"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/ops"
)

func (a *app) checkCommand() *cobra.Command {
	var req ops.CheckRequest
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Verify every signal in the inbox",
		Long: `Run the gate on every file in the inbox, offline and without the key.
The exit status is 1 if any cannot be read or is not valid, apart from held and disowned ones, which are history.`,
		Example: "  flyway check\n  flyway check --peer Design --since 2026-07-01 --json",
		Args:    cobra.NoArgs,
		RunE: a.inSession(func(ctx context.Context, s *ops.Session, _ []string) error {
			return a.streamCheck(ctx, s, req)
		}),
	}
	a.peerFlag(cmd, &req.Peer, "only signals from this `PEER`")
	cmd.Flags().StringVar(&req.Since, "since", "", "only signals sent from this `TIME`")
	return cmd
}

func (a *app) streamCheck(ctx context.Context, s *ops.Session, req ops.CheckRequest) error {
	// Little is live, so by default the collector would run hundreds of times a second.
	debug.SetGCPercent(300)
	out := newStream(a, "signals", printSignalVerdict, printInboxCounts)
	line := a.progress(300 * time.Millisecond)
	if a.asJSON && isTerminal(a.stdout) {
		line = &progress{} // it would get in the way of the JSON that scrolls by
	}
	checked := 0
	counts, err := s.Check(ctx, req, func(r *ops.SignalReport) error {
		checked++
		line.showf("Checked %d signals", checked)
		return out.add(r)
	})
	line.clear()
	if err != nil {
		return err
	}
	if err := out.finish(counts); err != nil {
		return err
	}
	if counts.Flagged() > 0 {
		return errReported
	}
	return nil
}

func printInboxCounts(p *printer, r *ops.CheckReport) {
	others := ""
	mention := func(n int, label string) {
		if n > 0 {
			others += fmt.Sprintf(", %d %s", n, label)
		}
	}
	mention(r.Held, "held")
	mention(r.Disowned, "disowned")
	mention(r.Flagged(), "flagged")
	p.linef("Inbox: %s (%d verified%s)", ops.Count(r.Total, "signal"), r.Valid, others)
	for _, cause := range r.Unreadable {
		p.linef("  - %s  [unreadable]", defuse(cause))
		p.linef("      %s", r.UnreadableRemedy)
	}
}

func printSignalVerdict(p *printer, verdict *ops.SignalReport) {
	r := verdict.Result
	label := "sig valid"
	if r.Faulty() {
		label = string(r.Refusal.Code)
	} else if r.Signal == nil {
		label = string(r.Standing)
	}
	if r.Unverified == nil {
		p.linef("  - %s  [%s]", defuse(r.Path), label)
	} else {
		h := r.Unverified.Header()
		p.linef("  - %s  %s  from %s  [%s]", h.Kind, h.ID, h.From, label)
	}
	if r.Faulty() {
		p.linef("      %s", defuse(r.Path+": "+r.Refusal.Detail))
		p.linef("      %s", verdict.Remedy)
	}
}

func (a *app) verifyCommand() *cobra.Command {
	var req ops.VerifyRequest
	cmd := &cobra.Command{
		Use:   "verify <file> [<export>...]",
		Short: "Verify one signal, agreement file or export, and store nothing",
		Long: `A signal or an agreement file is judged by the keys that you pinned. An export needs no
identity, key or network: it brings its signers' keys, and --fingerprint or --online
shows that those are really theirs. Several signers' exports of one agreement are judged
together, so that one of them cannot hide an exit.
The exit status is 1 if the file is not valid, or its agreement is incomplete or disputed.`,
		Example: `  flyway verify attachment.yaml
  flyway verify flyway/agreements/review-times.yaml
  flyway verify review-times.json --online
  flyway verify from-design.json from-research.json`,
		Args: atLeastOne("a file"),
		RunE: a.action(func(ctx context.Context, args []string) error {
			req.Files = args
			r, err := a.workspace.Verify(ctx, req)
			return present(a, printFileVerdict, r, err)
		}),
	}
	cmd.Flags().StringArrayVar(&req.Fingerprints, "fingerprint", nil,
		"for an export, require `DID=VALUE`: a fingerprint or public key that the signer gave you; may be repeated")
	cmd.Flags().BoolVar(&req.Online, "online", false,
		"for an export, compare the other signers' keys with those that their DIDs publish")
	a.privateFlag(cmd, "allow-private-host")
	return cmd
}

// printFileVerdict prints the report of verify or receive, whose type depends on what the file is.
func printFileVerdict(p *printer, verdict ops.Verdict) {
	switch r := verdict.(type) {
	case *ops.SignalReport:
		printSignalVerdict(p, r)
		printApprovers(p, "      approved by:", r.ApprovedBy)
	case *ops.AgreementReport:
		printAgreement(p, r.Agreement)
		if r.Terms != nil {
			p.linef("Only the exits and amendments in your own records were seen.")
		}
	case *ops.ProofReport:
		printProof(p, r)
	case *ops.RefusedExport:
		printRefusedExport(p, r)
	case *ops.ReceivedSignal:
		printReceivedSignal(p, r)
	case *ops.ReceivedAgreement:
		printReceivedAgreement(p, r)
	}
}

// stateLabel shows a state, and beside it the end of a term that has run out.
func stateLabel[State ~string](state State, term ops.Expiry) string {
	if term.Expired {
		return fmt.Sprintf("[%s]  expired on %s", state, term.EndDate)
	}
	return fmt.Sprintf("[%s]", state)
}

func printAgreement(p *printer, a inbox.Agreement) {
	term := ops.Expiry{EndDate: a.EndDate, Expired: a.Expired}
	p.linef("  - agreement  %s  %s", a.ID, stateLabel(a.EffectiveState, term))
	if exit := a.ClosedBy; exit != nil {
		p.linef("      closed by the exit %s from %s", exit.ID, p.name(exit.From))
	}
	if a.Amends != "" {
		p.linef("      amends %s", a.Amends)
	}
	if len(a.WaitsFor) > 0 {
		p.linef("      waits for the exit of %s", p.nameAll(a.WaitsFor))
	}
	if a.SupersededBy != "" {
		p.linef("      superseded by %s", a.SupersededBy)
	}
	for _, s := range a.Signers {
		printApprovers(p, "      approved for "+p.name(s.DID)+" by", s.ApprovedBy)
	}
	for _, id := range a.Unsigned {
		if slices.Contains(a.Unrecognized, id) {
			p.linef("      to check the signature of %s, run: flyway recognize %[1]s", id)
		} else {
			p.linef("      not signed by %s", p.name(id))
		}
	}
	if a.Issue != "" {
		p.linef("      %s", a.Issue)
	}
}

func (a *app) mendCommand() *cobra.Command {
	var req flyway.MendOptions
	cmd := &cobra.Command{
		Use:   "mend",
		Short: "Resolve a merge, and restore or name damaged files",
		Long: `Resolve peers.yaml after a merge, and restore what can be derived: a key file that a commit
replaced from its spare, did.json from the key, an outbox file from its claim, an agreement's
file from its signals. Name every other damaged file, with a remedy.
Each record that is replaced is kept in flyway/archive/replaced.
The exit status is 1 while something is left that needs a person.`,
		Example: "  flyway mend --dry-run\n  flyway mend",
		Args:    cobra.NoArgs,
		RunE: a.action(func(ctx context.Context, _ []string) error {
			r, err := a.workspace.Mend(ctx, req)
			if err != nil && r != nil {
				// Show what was done before the failure.
				return errors.Join(err, emit(a, printMended, r))
			}
			return present(a, printMended, r, err)
		}),
	}
	cmd.Flags().BoolVar(&req.DryRun, "dry-run", false, "say what would be done, and write nothing")
	return cmd
}

func printMended(p *printer, r *ops.MendReport) {
	if len(r.Repairs) == 0 {
		p.linef("Nothing to mend")
		return
	}
	done, verb := "mended", "Mended"
	if r.DryRun {
		done, verb = "would mend", "Would mend"
	}
	mended := map[string]bool{}
	for _, repair := range r.Repairs {
		label := "needs you"
		if repair.Mended {
			label = done
			mended[repair.Path] = true
		}
		p.linef("  - %s  [%s]", defuse(repair.Path), label)
		p.linef("      %s", defuse(repair.Text))
	}
	p.linef("%s %s; %d left for you", verb, ops.Count(len(mended), "file"), r.Left())
}
