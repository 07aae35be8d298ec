package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/proof"
	"github.com/murmurations-ai/flyway-go/store"
)

func (a *app) verifyCommand() *cobra.Command {
	var checks keyChecks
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
		RunE: a.action(func(ctx context.Context, args []string) (report, error) {
			fingerprints, err := checks.parse()
			if err != nil {
				return nil, err
			}
			files := make([][]byte, len(args))
			for i, name := range args {
				if files[i], err = a.readUpTo(name, proof.MaxSize); err != nil {
					return nil, err
				}
			}
			p, err := proof.Verify(ctx, files[0], files[1:]...)
			if !errors.Is(err, proof.ErrNotExport) {
				if err == nil {
					err = a.confirm(ctx, p, fingerprints, checks.online)
				}
				return proofReportOf(p, err)
			}
			if len(files) > 1 {
				return nil, usagef("only exports are verified together: %v", err)
			}
			if len(fingerprints) > 0 || checks.online {
				return nil, fmt.Errorf("--fingerprint and --online are for an export: %w", err)
			}
			r, failure := a.with(ctx, func(m *flyway.Murmuration) (report, error) { return a.verify(ctx, m, args[0], files[0]) })
			if errors.Is(failure, peers.ErrNoIdentity) {
				failure = fmt.Errorf("%w; only an export is verified without one (%s)", failure, err.Error())
			}
			return r, failure
		}),
	}
	cmd.Flags().StringArrayVar(&checks.fingerprints, "fingerprint", nil, "for an export, require `DID=VALUE`: a fingerprint or public key that the signer gave you; may be repeated")
	cmd.Flags().BoolVar(&checks.online, "online", false, "for an export, compare the other signers' keys with those that their DIDs publish")
	a.privateFlag(cmd, "allow-private-host")
	return cmd
}

func (a *app) verify(ctx context.Context, m *flyway.Murmuration, name string, data []byte) (report, error) {
	signal, err := m.Inbox().Verify(ctx, data)
	refusal, refused := errors.AsType[*inbox.Refusal](err)
	if err != nil && !refused {
		return nil, err
	}
	if errors.Is(err, inbox.ErrMalformed) {
		switch file, err := m.VerifyAgreement(ctx, data); {
		case errors.Is(err, agreement.ErrNotAgreement):
		case errors.Is(err, agreement.ErrInvalid):
			return agreementReport{Agreement: inbox.Agreement{ID: idOf(name), EffectiveState: inbox.AgreementInvalid, Issue: err.Error()}}, nil
		default:
			return agreementReport{file, len(file.Unsigned) == 0 && file.EffectiveState != inbox.AgreementDisputed}, err
		}
	}
	r := inbox.Result{Path: name, Signal: signal, Refusal: refusal}
	if refused {
		r.Unverified, r.Standing = refusal.Claimed, refusal.Standing
	} else {
		r.Unverified, r.Standing = signal.Envelope(), signal.Standing()
	}
	if r.Unverified != nil {
		trust, err := m.Peers().Load(ctx)
		if err != nil {
			return nil, err
		}
		r.Listed = trust.Lists(r.Unverified.Header().From)
	}
	return a.entryOf(r), nil
}

type agreementReport struct {
	inbox.Agreement
	Valid bool `json:"valid"`
}

func (r agreementReport) failed() bool { return !r.Valid }

func (r agreementReport) print(p *printer) {
	if printAgreement(p, r.Agreement); r.Terms != nil {
		p.linef("Only the exits and amendments in your own records were seen.")
	}
}

func printAgreement(p *printer, a inbox.Agreement) {
	p.linef("  - agreement  %s  [%s]", a.ID, a.EffectiveState)
	if exit := a.ClosedBy; exit != nil {
		p.linef("      closed by the exit %s from %s", exit.ID, exit.From)
	}
	if a.Amends != "" {
		p.linef("      amends %s", a.Amends)
	}
	if a.SupersededBy != "" {
		p.linef("      superseded by %s", a.SupersededBy)
	}
	for _, id := range a.Unsigned {
		if slices.Contains(a.Unrecognized, id) {
			p.linef("      to check the signature of %s, run: flyway recognize %[1]s", id)
		} else {
			p.linef("      not signed by %s", id)
		}
	}
	if a.Issue != "" {
		p.linef("      %s", a.Issue)
	}
}

func (a *app) reconcileCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "reconcile <path>",
		Short: "Compare your records with a copy of a peer's repository",
		Long: `Report what either side lacks, and any id under which the two hold different signed
content. It trusts only the keys that you pinned, and changes nothing.
The exit status is 1 if there is any difference.`,
		Example: "  flyway reconcile ../design",
		Args:    one("the path of the peer's repository"),
		RunE: a.opened(func(ctx context.Context, m *flyway.Murmuration, args []string) (report, error) {
			return inRepository(ctx, a.path(args[0]), func(ctx context.Context, theirs store.Store) (report, error) {
				r, err := m.Reconcile(ctx, theirs)
				return reconcileReport{r}, err
			})
		}),
	}
}

type reconcileReport struct{ *inbox.Reconciliation }

func (r reconcileReport) failed() bool { return len(r.Differences) > 0 }

func (r reconcileReport) print(p *printer) {
	p.linef("Compared with %s: %s alike, %s", r.Peer, count(r.Matched, "record"), count(len(r.Differences), "difference"))
	for _, d := range r.Differences {
		what := "agreement " + d.ID
		if !d.From.IsZero() {
			what = "signal " + d.ID + " from " + d.From.String()
		}
		p.linef("  - %s  [%s]", what, d.Kind)
		switch {
		case d.Detail != "":
			p.linef("      %s", d.Detail)
		case d.From.IsZero():
			p.linef("      The side that lacks it runs: flyway conclude %s", d.ID)
		case d.Kind == inbox.TheyLack && d.From != r.Peer:
			p.linef("      Run: flyway resend %s (with --peer <path> to deliver into a folder)", d.ID)
		case d.Kind == inbox.WeLack && d.From == r.Peer:
			p.linef("      Ask the peer to resend it.")
		default:
			p.linef("      It is missing from its sender's outbox.")
		}
	}
}
