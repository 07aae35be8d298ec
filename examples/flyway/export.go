package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/proof"
	"github.com/murmurations-ai/flyway-go/sign"
)

func (a *app) exportCommand() *cobra.Command {
	var out string
	var opts flyway.ExportOptions
	cmd := &cobra.Command{
		Use:   "export <agreement id>",
		Short: "Write one file with which an outsider can verify an agreement",
		Long: `The file holds the agreement, those that it amends, their exits, and their signers' keys.
Of a later or rival agreement it holds only the digest. You sign the whole. Anyone can
check it with flyway verify, without an identity or a network.`,
		Example: "  flyway export review-times --out review-times.json",
		Args:    one("an agreement's id"),
		RunE: a.opened(func(ctx context.Context, m *flyway.Murmuration, args []string) (report, error) {
			data, err := m.Export(ctx, args[0], &opts)
			if err != nil {
				return nil, err
			}
			if out == "-" {
				_, err = a.stdout.Write(data)
				return nil, err
			}
			p, err := proof.Verify(ctx, data)
			if err != nil {
				return nil, err
			}
			return exportReport{p.ID, p.EffectiveState, a.path(out), len(data), p.Issue}, a.writeExport(ctx, out, data)
		}),
	}
	cmd.Flags().StringVar(&out, "out", "", "the `FILE` to write, or - for standard output")
	cmd.Flags().BoolVar(&opts.Signals, "signals", false, "add the signals that led to it, with all that was said in them")
	required(cmd, "out")
	return cmd
}

// writeExport replaces only an earlier export, so that a slip cannot cost a key or a record.
func (a *app) writeExport(ctx context.Context, name string, data []byte) error {
	if info, err := os.Stat(a.path(name)); err == nil && info.Mode().IsRegular() && info.Size() > 0 {
		old, err := a.readUpTo(name, proof.MaxSize)
		if err != nil {
			return err
		}
		if _, err := proof.Verify(ctx, old); errors.Is(err, proof.ErrNotExport) {
			return fmt.Errorf("%s exists and is not an export: remove it, or name another file", a.path(name))
		}
	}
	return os.WriteFile(a.path(name), data, 0o644)
}

type exportReport struct {
	ID    string      `json:"id"`
	State proof.State `json:"effectiveState"`
	File  string      `json:"file"`
	Bytes int         `json:"bytes"`
	Issue string      `json:"issue,omitempty"`
}

func (r exportReport) print(p *printer) {
	p.linef("Exported %s [%s] to %s (%s)", r.ID, r.State, r.File, count(r.Bytes, "byte"))
	p.linef("Whoever gets it runs: flyway verify <file>")
	if r.Issue != "" {
		p.linef("That will not find it valid: %s.", r.Issue)
	}
}

// keyChecks are the flags that settle whose keys an export holds.
type keyChecks struct {
	fingerprints []string
	online       bool
}

func (c keyChecks) parse() (map[did.DID][]string, error) {
	values := map[did.DID][]string{}
	for _, text := range c.fingerprints {
		name, value, _ := strings.Cut(text, "=")
		id, err := did.Parse(strings.TrimSpace(name))
		if err != nil || strings.TrimSpace(value) == "" {
			return nil, usagef("--fingerprint takes DID=VALUE, not %q", text)
		}
		values[id] = append(values[id], value)
	}
	return values, nil
}

func partiesOf(p *proof.Proof) []proof.Party {
	var all []proof.Party
	for _, s := range p.Signers {
		all = append(all, s.Party)
	}
	return append(all, p.Others...)
}

// confirm asks the network only about those with no fingerprint, who may publish nothing.
func (a *app) confirm(ctx context.Context, p *proof.Proof, fingerprints map[did.DID][]string, online bool) error {
	for _, id := range slices.SortedFunc(maps.Keys(fingerprints), func(a, b did.DID) int { return strings.Compare(a.String(), b.String()) }) {
		if err := p.CheckFingerprint(id, fingerprints[id][0], fingerprints[id][1:]...); err != nil {
			return err
		}
	}
	for _, party := range partiesOf(p) {
		if !online || party.Confirmed {
			continue
		}
		published, err := peers.Resolve(ctx, party.DID, did.ResolveOptions{AllowPrivate: a.allowPrivate})
		if err != nil {
			return peerError{fmt.Errorf("looking up %s: %w; to do without, give its --fingerprint", party.DID, err)}
		}
		if err := p.CheckIdentity(ctx, published); err != nil {
			return err
		}
	}
	return nil
}

func proofReportOf(p *proof.Proof, err error) (report, error) {
	if errors.Is(err, proof.ErrInvalid) || errors.Is(err, proof.ErrUnconfirmed) {
		return refusedExport{"invalid", err.Error(), false, errors.Is(err, proof.ErrUnconfirmed)}, nil
	} else if err != nil {
		return nil, err
	}
	r := proofReport{Proof: p}
	if slices.ContainsFunc(partiesOf(p), func(party proof.Party) bool { return !party.Confirmed }) {
		r.Unknown = append(r.Unknown, "whether the unconfirmed keys are really those DIDs'. Ask each for its fingerprint and add --fingerprint DID=VALUE, or add --online")
	}
	if len(p.AlsoExportedBy) == 0 {
		r.Unknown = append(r.Unknown, "whether an exit or an amendment was left out, or came later. Ask another signer for an export, and verify both together")
	} else {
		r.Unknown = append(r.Unknown, "whether an exit or an amendment came after these exports, or is known only to other signers")
	}
	return r, nil
}

type refusedExport struct {
	State       string `json:"effectiveState"`
	Issue       string `json:"issue"`
	Valid       bool   `json:"valid"`
	unconfirmed bool
}

func (refusedExport) failed() bool { return true }

func (r refusedExport) print(p *printer) {
	if p.linef("Not valid: %s", r.Issue); r.unconfirmed {
		p.linef("If a key has changed since, ask for a new export, or for an earlier public key from: flyway key list")
	} else {
		p.linef("Ask its exporter to send it again.")
	}
}

type proofReport struct {
	*proof.Proof
	Unknown []string `json:"cannotKnow"`
}

func (r proofReport) failed() bool { return !r.Valid }

func (r proofReport) print(p *printer) {
	p.linef("Agreement %s  [%s]", r.ID, r.EffectiveState)
	p.block("  | ", r.Purpose)
	if r.Amends != "" {
		p.linef("  amends %s", r.Amends)
	}
	if r.SupersededBy != "" {
		p.linef("  superseded by %s", r.SupersededBy)
	}
	if !r.OnWordOf.IsZero() {
		p.linef("  That it is %s rests on the word of %s, who could have left it anyway.", r.EffectiveState, r.OnWordOf)
	}
	if exit := r.ClosedBy; exit != nil {
		p.linef("  closed by the exit %s from %s, dated %s", exit.ID, exit.From, exit.SignedAt)
		p.block("      | ", exit.Reason)
		printWorth(p, exit.Signature)
	}
	if r.Issue != "" {
		p.linef("  Not valid: %s", r.Issue)
	}
	for _, id := range r.Unsigned {
		p.linef("  not signed by %s", id)
	}
	p.linef("Signed by:")
	for _, s := range r.Signers {
		printParty(p, s.Party)
		printWorth(p, s.Signature)
	}
	if len(r.Others) > 0 {
		p.linef("Other records in it are signed by:")
	}
	for _, party := range r.Others {
		printParty(p, party)
	}
	p.linef("Exported by %s, dated %s, with %s that led to it.", r.ExportedBy, timestamp(r.ExportedAt), count(r.Signals, "signal"))
	for _, id := range r.AlsoExportedBy {
		p.linef("Judged together with an export by %s.", id)
	}
	p.linef("This cannot show:")
	for _, text := range r.Unknown {
		p.linef("  - %s.", text)
	}
}

func printParty(p *printer, party proof.Party) {
	p.linef("%s", strings.TrimRight(fmt.Sprintf("  - %s  %s", party.DID, party.Name), " "))
	p.linef("      fingerprint: %s  [%s]", party.Fingerprint, map[bool]string{true: "confirmed", false: "unconfirmed"}[party.Confirmed])
	if party.Withdrawn {
		p.linef("      An exporter no longer recognizes it, and may have missed a change of its keys.")
	}
}

func printWorth(p *printer, s proof.Signature) {
	switch {
	case s.OnExportersWord:
		p.linef("      It signed with the ended key %s, and has not vouched for that. This rests on the exporter's word.", s.KeyID)
	case s.Standing == sign.Vouched:
		p.linef("      It signed with the ended key %s, and has vouched for that.", s.KeyID)
	case s.Standing == sign.Disowned:
		p.linef("      Its key %s was stolen, and it does not vouch for this signature.", s.KeyID)
	}
}
