package ledger

import (
	"context"
	"fmt"
	"iter"
	"slices"

	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/internal/records"
	"github.com/murmurations-ai/flyway-go/internal/thread"
)

// Threads yields the conversations that pass a filter, oldest first.
func Threads(ctx context.Context, r *records.Records, f inbox.ThreadFilter) iter.Seq2[inbox.Thread, error] {
	return threads(ctx, r, f, true)
}

// threads is Threads, but looks into terms only if examine is set.
func threads(
	ctx context.Context, r *records.Records, f inbox.ThreadFilter, examine bool,
) iter.Seq2[inbox.Thread, error] {
	return func(yield func(inbox.Thread, error) bool) {
		v, g, err := ReadNow(ctx, r, selectThreads(f))
		if err == nil && f.ID != "" && hasLoneExitFrom(g, f.ID) {
			// That exit may really be a step of a thread that was not selected.
			g, err = Read(ctx, v, Selection{})
		}
		if err != nil {
			yield(inbox.Thread{}, err)
			return
		}
		count := 0
		for t := range g.Threads() {
			if !keepsThread(f, t) {
				continue
			}
			if examine {
				g.Examine(&t, f.ID)
			}
			count++
			if !yield(t, nil) || count == f.Limit {
				return
			}
		}
	}
}

func selectThreads(f inbox.ThreadFilter) Selection {
	switch {
	case f.ID != "":
		return Selection{Peer: f.Peer, IDs: []string{f.ID}}
	case f.Open:
		return Selection{set: openSet}
	default:
		return Selection{Peer: f.Peer}
	}
}

// isLoneExit reports whether a thread is just an exit that ended no conversation.
func isLoneExit(t inbox.Thread) bool { return t.Steps[0].Kind == envelope.KindExit }

func hasLoneExitFrom(g *thread.Graph, agreementID string) bool {
	for t := range g.Threads() {
		if isLoneExit(t) && agreement.SameID(agreementID, t.AgreementID) {
			return true
		}
	}
	return false
}

func keepsThread(f inbox.ThreadFilter, t inbox.Thread) bool {
	hasID := func(s inbox.Step) bool { return s.ID == f.ID }
	switch {
	case isLoneExit(t) && !f.Exits && f.ID == "" && f.State == "",
		f.ID != "" && !agreement.SameID(f.ID, t.AgreementID) && !slices.ContainsFunc(t.Steps, hasID),
		!f.Peer.IsZero() && t.Peer != f.Peer,
		f.Open && t.Turn != inbox.TurnUs,
		f.State != "" && t.State != f.State,
		f.After != "" && t.Cursor() <= f.After:
		return false
	}
	return true
}

// Thread returns the oldest conversation that holds a signal, or an agreement, with this id.
func Thread(ctx context.Context, r *records.Records, id string) (*inbox.Conversation, error) {
	if id != "" {
		for t, err := range Threads(ctx, r, inbox.ThreadFilter{ID: id}) {
			if err != nil {
				return nil, err
			}
			return Conversation(ctx, r, t)
		}
	}
	return nil, fmt.Errorf("%w in any conversation: %s", inbox.ErrNotFound, record.Quote(id))
}

// Conversation adds its signals to a thread.
func Conversation(ctx context.Context, r *records.Records, t inbox.Thread) (*inbox.Conversation, error) {
	v, err := r.Current(ctx)
	if err != nil {
		return nil, err
	}
	c := &inbox.Conversation{Thread: t}
	for _, step := range t.Steps {
		if step.PassedOn {
			continue
		}
		if signal, err := records.ValidOrHeld(v.LookUp(ctx, step.From, step.To, step.ID)); err == nil {
			c.Signals = append(c.Signals, Public(signal))
		} else if !records.Absent(err) {
			return nil, err
		}
	}
	return c, nil
}

// Waiting yields the peers' tensions and proposals that we have yet to answer, oldest thread first.
func Waiting(ctx context.Context, r *records.Records) iter.Seq2[*inbox.Signal, error] {
	return func(yield func(*inbox.Signal, error) bool) {
		for t, err := range threads(ctx, r, inbox.ThreadFilter{Open: true}, false) {
			if err != nil {
				yield(nil, err)
				return
			}
			for _, id := range t.Waiting {
				signal, err := loadNow(ctx, r, layout.Inbox, t.Peer, id)
				if signal == nil && err == nil {
					continue
				}
				if !yield(signal, err) || err != nil {
					return
				}
			}
		}
	}
}

// loadNow returns a signal, or nil if no valid one is there. The caller of an iterator may
// take its time, so each signal that one yields is judged by the recognitions of that moment.
func loadNow(
	ctx context.Context, r *records.Records, side layout.Side, peer did.DID, id string,
) (*inbox.Signal, error) {
	v, err := r.Current(ctx)
	if err != nil {
		return nil, err
	}
	signal, err := records.Valid(v.Gate.Load(ctx, side, peer, id, ""))
	if records.Absent(err) {
		return nil, nil
	}
	return Public(signal), err
}
