package ledger

import (
	"context"
	"iter"
	"slices"

	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/consent"
	"github.com/murmurations-ai/flyway-go/internal/gate"
	"github.com/murmurations-ai/flyway-go/internal/records"
	"github.com/murmurations-ai/flyway-go/internal/thread"
	"github.com/murmurations-ai/flyway-go/store"
)

// WouldEnd reports whether a peer's signal that is not on file would end something that binds
// us, or still could: terms that are not over, or a proposal that is open or accepted. Each of
// those ends once, so a second ending of the same does not count.
//
// It reads the records with and without the signal, so that only packages consent and thread
// say what an ending reaches.
func WouldEnd(ctx context.Context, r *records.Records, s *gate.Signal) (bool, error) {
	v, err := r.Current(ctx)
	if err != nil {
		return false, err
	}
	from, err := Selection{Peer: s.Peer()}.sources(ctx, v)
	if err != nil {
		return false, err
	}
	before, err := (&reader{view: v}).read(ctx, from)
	if err != nil {
		return false, err
	}
	terms := consent.Keep(before.Agreements(), func(a *consent.Agreement) bool { return !a.Over() })
	proposals := liveProposals(before)
	if len(terms) == 0 && proposals == 0 {
		return false, nil
	}
	after, err := readWith(ctx, v, from, s)
	if err != nil {
		return false, err
	}
	ended := func(was *consent.Agreement) bool {
		is := after.Agreement(was.Terms.Digest())
		// An ending whose signature is in doubt leaves the terms disputed.
		return is == nil || is.Over() || is.State == inbox.AgreementDisputed && was.State != is.State
	}
	return slices.ContainsFunc(terms, ended) || liveProposals(after) < proposals, nil
}

// readWith reads some records as if a peer's signal were on file too.
func readWith(ctx context.Context, v records.View, from records.Sources, s *gate.Signal) (*thread.Graph, error) {
	file := store.Record{Name: s.Path(), Data: s.Env.InboxFile()}
	read, list := v.Gate.Read, from.Inbox
	v.Gate.Read = func(ctx context.Context, name string) (gate.Record, error) {
		if name == file.Name {
			return records.ForGate(file), nil
		}
		return read(ctx, name)
	}
	from.Inbox = func(ctx context.Context) iter.Seq2[store.Record, error] {
		return func(yield func(store.Record, error) bool) {
			if yield(file, nil) {
				list(ctx)(yield)
			}
		}
	}
	return (&reader{view: v}).read(ctx, from)
}

// liveProposals counts the threads in which a proposal is under way, or was accepted.
func liveProposals(g *thread.Graph) (n int) {
	live := []inbox.ThreadState{inbox.ThreadOpen, inbox.ThreadAdvancing, inbox.ThreadObjected, inbox.ThreadAccepted}
	proposes := func(step inbox.Step) bool { return step.Kind == envelope.KindProposal }
	for t := range g.Threads() {
		if slices.Contains(live, t.State) && slices.ContainsFunc(t.Steps, proposes) {
			n++
		}
	}
	return n
}
