package inbox

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/claim"
	"github.com/murmurations-ai/flyway-go/internal/gate"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/sign"
	"github.com/murmurations-ai/flyway-go/store"
)

// lastResort is part of the advice for every file, so that following it always clears the flag.
const lastResort = " If you have no use for it, move it out of flyway/."

// A mending is one run of Mend.
type mending struct {
	view
	claims  claim.Book
	repairs []peers.Repair
}

// Mend restores outbox files from their claims, and damaged agreement files from
// their signals or the sides of a merge. It names every other signal or agreement that does not verify, with
// a remedy. What it replaces is kept in flyway/archive/replaced. It signs nothing.
func (b *Box) Mend(ctx context.Context) ([]peers.Repair, error) {
	v, err := b.view(ctx)
	if err != nil {
		return nil, err
	}
	m := &mending{view: v, claims: claim.Book{Store: b.store, Gate: v.gate, Now: b.now}}
	// The outbox is first, because answers and agreements rest on it.
	for _, step := range []func(context.Context) error{m.mendOutbox, m.nameLostSignals, m.mendRest} {
		if err := step(ctx); err != nil {
			return m.repairs, err
		}
	}
	return m.repairs, nil
}

func (m *mending) name(path, text string) {
	m.repairs = append(m.repairs, peers.Repair{Path: path, Text: text})
}

// replace leaves alone a file whose bytes cannot be kept, such as a symlink.
func (m *mending) replace(ctx context.Context, path string, data []byte, text string) (done bool, _ error) {
	old, err := m.store.Get(ctx, path, limits.Record)
	switch {
	case errors.Is(err, store.ErrNotFound):
		old = nil
	case store.Unusable(err):
		return false, nil
	case err != nil:
		return false, err
	}
	if err := claim.Supplant(ctx, m.store, path, old, data); err != nil {
		return false, err
	}
	m.repairs = append(m.repairs, peers.Repair{Path: path, Text: text, Mended: true})
	return true, nil
}

// mendOutbox restores a claim's signal only on evidence that it was sent: a damaged
// file in its place, a receipt, or the peer's answer. A claim alone may be from a
// call that was reported as failed.
func (m *mending) mendOutbox(ctx context.Context) error {
	missing := map[string]*gate.Signal{}
	for rec, err := range m.store.List(ctx, layout.Claims, limits.Claim) {
		if err != nil {
			return err
		}
		if rec.Err != nil {
			m.name(rec.Name, fmt.Sprintf("It cannot be read: %v. Delete it: claims only order racing writers.", rec.Err))
			continue
		}
		c, err := m.claims.Decode(ctx, rec.Name, rec.Data)
		if err != nil {
			return err
		}
		if c.Signal == nil {
			continue
		}
		verdict, err := m.gate.Load(ctx, layout.Outbox, c.Signal.To, c.Signal.ID, "")
		switch {
		case errors.Is(err, ErrNotFound):
			missing[c.Signal.Path()] = c.Signal
		case err != nil:
			return err
		case verdict.Standing == "":
			if _, err := m.replace(ctx, c.Signal.Path(), c.Signal.Env.OutboxFile(), "It was damaged. Its claim had the signal."); err != nil {
				return err
			}
		}
	}
	answered, err := m.answeredAmong(ctx, missing)
	if err != nil {
		return err
	}
	for _, path := range slices.Sorted(maps.Keys(missing)) {
		sent, err := m.claims.Exists(ctx, layout.ReceiptOf(path))
		if err == nil && (sent || answered[path]) {
			_, err = m.replace(ctx, path, missing[path].Env.OutboxFile(), "It was sent, and then lost. Its claim had the signal.")
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// answeredAmong returns the paths of those signals that their recipients have answered.
func (m *mending) answeredAmong(ctx context.Context, signals map[string]*gate.Signal) (map[string]bool, error) {
	answered := map[string]bool{}
	if len(signals) == 0 {
		return answered, nil
	}
	for j, err := range m.scan(ctx, layout.Inbox, did.DID{}) {
		if err != nil {
			return nil, err
		}
		if j.Refusal != nil && j.Refusal.Code == gate.UnknownSubject {
			_, subject := j.Env.Header().Refs.Subject()
			answered[layout.Outbox.Signal(j.Env.Header().From, subject)] = true
		}
	}
	return answered, nil
}

const restoreSent = "Restore it from version control, or copy it from the recipient's inbox."

// nameLostSignals finds the receipts that have no signal.
func (m *mending) nameLostSignals(ctx context.Context) error {
	for rec, err := range m.store.List(ctx, layout.Receipts, limits.Record) {
		if err != nil {
			return err
		}
		if rec.Err != nil || !considered(rec) || strings.HasPrefix(layout.ID(rec.Name), "@") {
			continue
		}
		if found, err := m.claims.Exists(ctx, layout.SignalOf(rec.Name)); err != nil {
			return err
		} else if !found {
			m.name(layout.SignalOf(rec.Name), fmt.Sprintf("It has a receipt, but is missing. %s To do without it, delete %s.", restoreSent, rec.Name))
		}
	}
	return nil
}

// mendRest goes through all that the agenda flags.
func (m *mending) mendRest(ctx context.Context) error {
	from, err := m.sources(ctx, selection{})
	if err != nil {
		return err
	}
	st, err := m.tell(ctx, from, func(j judged) {
		if j.Refusal == nil {
			return
		}
		if r := m.result(j.side, j.path, j.Verdict); r.Faulty() {
			m.name(j.path, fmt.Sprintf("It is not valid (%v).%s %s", r.Refusal, lastResort, adviceFor(j.side, r)))
		}
	})
	if err == nil {
		err = m.finish(ctx, st)
	}
	if err != nil {
		return err
	}
	for _, bad := range st.badFiles {
		if done, err := m.mendAgreement(ctx, st, bad); err != nil {
			return err
		} else if !done {
			m.name(bad.path, fmt.Sprintf("It does not verify (%s), and the signals here cannot replace it. Mend what is named above first, and recognize any signer "+
				"whose key is new. Otherwise restore it from version control, or copy it from another participant.%s", bad.issue(), lastResort))
		}
	}
	return nil
}

func adviceFor(side layout.Side, r Result) string {
	switch {
	case side == layout.Inbox:
		return r.Remedy()
	case r.Standing == sign.Stray:
		return "An ended key of ours signed it, as in a clone that had not pulled. If it is truly ours, run: flyway key vouch " + argument(r.Unverified.Header().ID)
	case r.Refusal.Code == ErrMisplaced:
		return ErrMisplaced.Remedy()
	default:
		return restoreSent
	}
}
