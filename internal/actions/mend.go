package actions

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/gate"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/ledger"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/outbox"
	"github.com/murmurations-ai/flyway-go/internal/records"
	"github.com/murmurations-ai/flyway-go/internal/remedy"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/sign"
	"github.com/murmurations-ai/flyway-go/store"
)

const (
	// lastResort is part of the advice for every file, so that following it always clears the flag.
	lastResort  = " If you have no use for it, move it out of flyway/."
	restoreSent = "Restore it from version control, or copy it from the recipient's inbox."
)

// Mend restores outbox files from their claims, and damaged agreement files from their
// signals or from the sides of a merge. It gives an agreement that was signed twice the file of
// the first signing. It names every other signal or agreement that does
// not verify, with a remedy. What it replaces is kept in the archive. It signs nothing.
func Mend(ctx context.Context, r *records.Records) ([]peers.Repair, error) {
	v, err := r.Current(ctx)
	if err != nil {
		return nil, err
	}
	m := &mender{View: v}
	// The outbox is first, because answers and agreements rest on it.
	for _, step := range []func(context.Context) error{m.mendOutbox, m.reportLostSignals, m.mendRest} {
		if err := step(ctx); err != nil {
			return m.repairs, err
		}
	}
	return m.repairs, nil
}

// A mender is one run of Mend.
type mender struct {
	records.View
	repairs []peers.Repair
}

// report notes damage that a person has to mend.
func (m *mender) report(path, text string) {
	m.repairs = append(m.repairs, peers.Repair{Path: path, Text: text})
}

// replace writes a file anew, and notes that. It leaves alone one whose bytes cannot be
// kept in the archive, such as a symlink.
func (m *mender) replace(ctx context.Context, path string, data []byte, text string) (done bool, _ error) {
	old, err := m.Store().Get(ctx, path, limits.Record)
	switch {
	case errors.Is(err, store.ErrNotFound):
		old = nil
	case store.Unusable(err):
		return false, nil
	case err != nil:
		return false, err
	}
	if err := records.ReplaceAndArchive(ctx, m.Store(), path, old, data); err != nil {
		return false, err
	}
	m.repairs = append(m.repairs, peers.Repair{Path: path, Text: text, Mended: true})
	return true, nil
}

// mendOutbox restores a claim's signal only on evidence that it was sent: a damaged
// file in its place, a receipt, or the peer's answer. A claim alone may be from a
// call that was reported as failed.
func (m *mender) mendOutbox(ctx context.Context) error {
	missing := map[string]*gate.Signal{}
	for rec, err := range m.Store().List(ctx, layout.Claims, limits.Claim) {
		if err != nil {
			return err
		}
		if rec.Err != nil {
			m.report(rec.Name, fmt.Sprintf("It cannot be read: %v. Delete it: claims only order racing writers.",
				rec.Err))
			continue
		}
		signal, err := outbox.ReadClaim(ctx, m.View, rec)
		if err != nil {
			return err
		}
		if signal == nil {
			continue
		}
		switch verdict, err := m.Gate.Load(ctx, layout.Outbox, signal.To, signal.ID, ""); {
		case errors.Is(err, inbox.ErrNotFound):
			missing[signal.Path()] = signal
		case err != nil:
			return err
		case verdict.Standing == "":
			const text = "It was damaged. Its claim had the signal."
			if _, err := m.replace(ctx, signal.Path(), signal.Env.OutboxFile(), text); err != nil {
				return err
			}
		}
	}
	return m.restoreMissing(ctx, missing)
}

// restoreMissing restores, of the signals that only a claim has, those that were delivered or answered.
func (m *mender) restoreMissing(ctx context.Context, missing map[string]*gate.Signal) error {
	if len(missing) == 0 {
		return nil
	}
	// The gate refuses the answer to a missing signal, but only after it has checked its signature.
	answered := map[string]bool{}
	for j, err := range m.Scan(ctx, layout.Inbox, did.DID{}) {
		if err != nil {
			return err
		}
		if j.Refusal != nil && j.Refusal.Code == gate.UnknownSubject {
			answered[gate.RepliedTo(j.Env.Header())] = true
		}
	}
	for _, path := range slices.Sorted(maps.Keys(missing)) {
		hasReceipt, err := records.Exists(ctx, m.Store(), layout.ReceiptOf(path))
		if err == nil && (hasReceipt || answered[path]) {
			const text = "It was sent, and then lost. Its claim had the signal."
			_, err = m.replace(ctx, path, missing[path].Env.OutboxFile(), text)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// reportLostSignals finds the receipts that have no signal.
func (m *mender) reportLostSignals(ctx context.Context) error {
	for rec, err := range m.Store().List(ctx, layout.Receipts, limits.Record) {
		if err != nil {
			return err
		}
		// A name that starts with @ is a note about the peer, not the receipt of a signal.
		if rec.Err != nil || !records.Considered(rec) || strings.HasPrefix(layout.ID(rec.Name), "@") {
			continue
		}
		signal := layout.SignalOf(rec.Name)
		if found, err := records.Exists(ctx, m.Store(), signal); err != nil {
			return err
		} else if !found {
			m.report(signal,
				fmt.Sprintf("It has a receipt, but is missing. %s To do without it, delete %s.", restoreSent, rec.Name))
		}
	}
	return nil
}

// mendRest goes through all that the agenda flags.
func (m *mender) mendRest(ctx context.Context) error {
	g, err := ledger.ReadFaults(ctx, m.View, ledger.Selection{}, func(j records.Judged) {
		m.report(j.Path, fmt.Sprintf("It is not valid (%v).%s %s", j.Refusal, lastResort, adviceFor(j)))
	})
	if err != nil {
		return err
	}
	for _, invalid := range g.InvalidFiles() {
		if done, err := m.mendAgreement(ctx, g, invalid); err != nil {
			return err
		} else if !done {
			m.report(invalid.Path, fmt.Sprintf("It does not verify (%v), and the signals here cannot replace it. "+
				"Mend what is named above first, and recognize any signer whose key is new. "+
				"Otherwise restore it from version control, or copy it from another participant.%s",
				invalid.Fault, lastResort))
		}
	}
	for _, a := range g.Agreements() {
		if err := m.mendSignedTwice(ctx, a); err != nil {
			return err
		}
	}
	return nil
}

// adviceFor says what a person can do about a refused signal.
func adviceFor(j records.Judged) string {
	switch {
	case j.Side == layout.Inbox:
		return inbox.Result{Refusal: j.Refusal, Unverified: j.Env}.Remedy()
	case j.Standing == sign.Stray:
		return "An ended key of ours signed it, as in a clone that had not pulled. If it is truly ours, run: " +
			remedy.Vouch(j.Env.Header().ID).String()
	case j.Refusal.Code == gate.Misplaced:
		return gate.Misplaced.Remedy()
	default:
		return restoreSent
	}
}
