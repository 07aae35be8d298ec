package ledger

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/gate"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/internal/records"
	"github.com/murmurations-ai/flyway-go/internal/remedy"
)

// This file finds the signs that we have lost records, as after a backup was restored.

// A reply is a peer's signal that builds on an earlier one, whose id is About.
type reply struct {
	records.Note
	// answers is set for a response, whose subject can only be a signal of ours.
	answers bool
}

// replyIn returns the reply in a file of the inbox, unless the gate has already found what it
// builds on. An exit is left out, since it may overtake the signal that it withdraws.
func replyIn(j records.Judged) (reply, bool) {
	if j.Side != layout.Inbox || j.Env == nil {
		return reply{}, false
	}
	h := j.Env.Header()
	about, answers := h.Refs.InReplyTo, j.Refusal != nil && j.Refusal.Code == gate.UnknownSubject
	if answers {
		_, about = h.Refs.Subject()
	}
	followsUp := j.Refusal == nil &&
		(h.Kind == envelope.KindTension || h.Kind == envelope.KindProposal || j.Signal.Concludes() != "")
	if !answers && !followsUp || !record.ValidID(about) {
		return reply{}, false
	}
	// The ids are copied, so that they do not keep the whole file in memory.
	return reply{records.Note{Peer: h.From, ID: strings.Clone(h.ID), About: strings.Clone(about), At: h.SentAt}, answers}, true
}

// subjects returns the names that the earlier signal may have.
func (r reply) subjects() []string {
	names := []string{layout.Outbox.Signal(r.Peer, r.About)}
	if !r.answers {
		names = append(names, layout.Inbox.Signal(r.Peer, r.About))
	}
	return names
}

// lossEntries returns one entry for each peer that has built on a signal which we lack. It goes
// by these replies, and by the notes of those that the gate has refused.
func lossEntries(ctx context.Context, v records.View, replies []reply) (entries []entry, _ error) {
	refused, err := v.Notes(ctx, layout.RefusedAnswerNotes)
	if err != nil {
		return nil, err
	}
	for _, n := range refused {
		if record.ValidID(n.ID) && record.ValidID(n.About) {
			replies = append(replies, reply{n, true})
		}
	}
	// A peer's latest reply makes its entry, so that dismissing one hides no later loss.
	slices.SortFunc(replies, func(a, b reply) int { return cmp.Or(b.At.Compare(a.At), strings.Compare(b.ID, a.ID)) })
	listed := map[did.DID]bool{}
	for _, r := range replies {
		if listed[r.Peer] || !v.Trust.Lists(r.Peer) {
			continue
		}
		if listed[r.Peer], err = r.isOnNothing(ctx, v); err != nil {
			return nil, err
		} else if !listed[r.Peer] {
			continue
		}
		item := inbox.AgendaItem{Kind: inbox.AgendaReconcile, ID: r.ID, Peer: r.Peer}
		const ifRestored = "If another clone has it, pull. " +
			"If we were restored from a backup, answer nothing until we have what we lost"
		item.Title = "Builds on " + r.About + ", which we do not have, and which may still be on its way. " + ifRestored
		if r.answers {
			item.Title = "Answers " + r.About + ", which we do not have. " + ifRestored +
				". If we never sent it, our key may be stolen"
		}
		entries = append(entries, reminder(item, keyOf(item)).offering(remedy.Fetch(r.Peer)))
	}
	return entries, nil
}

// isOnNothing reports whether no file holds what the reply builds on.
func (r reply) isOnNothing(ctx context.Context, v records.View) (bool, error) {
	for _, name := range r.subjects() {
		if exists, err := records.Exists(ctx, v.Store(), name); exists || err != nil {
			return false, err
		}
	}
	return true, nil
}
