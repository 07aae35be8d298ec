package flyway

import (
	"context"
	"iter"

	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/store"
)

// Check runs the gate on every file in the inbox, and yields each verdict. An
// error, such as an unreadable peers.yaml, ends the sequence.
func (m *Murmuration) Check(ctx context.Context, f Filter) iter.Seq2[inbox.Result, error] {
	return m.box.Check(ctx, f)
}

// Waiting yields the peers' tensions and proposals that we have yet to answer.
// It is worked out from the records, so a restart loses none.
func (m *Murmuration) Waiting(ctx context.Context) iter.Seq2[*Signal, error] {
	return m.box.Waiting(ctx)
}

// Threads yields the conversations on file, oldest first.
func (m *Murmuration) Threads(ctx context.Context, f ThreadFilter) iter.Seq2[inbox.Thread, error] {
	return m.box.Threads(ctx, f)
}

// Thread returns the conversation that holds a signal or an agreement with this id,
// with its signals.
func (m *Murmuration) Thread(ctx context.Context, id string) (*inbox.Conversation, error) {
	return m.box.Thread(ctx, id)
}

// Materialize writes the file of the agreement that an accept, ours or the
// peer's, concluded. Both sides get the same bytes. Until a side has done this or
// [Murmuration.Conclude], the agreement is in its threads but not in its [Status].
func (m *Murmuration) Materialize(ctx context.Context, accept *Signal) (*inbox.Materialized, error) {
	return m.box.Materialize(ctx, accept)
}

// Inbox returns the box underneath, to get a signal by its id, to verify or
// receive bytes that came some other way, or to reconcile with a peer's copy.
func (m *Murmuration) Inbox() *inbox.Box { return m.box }

// Conversation adds its signals to a thread.
func (m *Murmuration) Conversation(ctx context.Context, t inbox.Thread) (*inbox.Conversation, error) {
	return m.box.Conversation(ctx, t)
}

// VerifyAgreement verifies one agreement file, and stores nothing.
func (m *Murmuration) VerifyAgreement(ctx context.Context, data []byte) (inbox.Agreement, error) {
	return m.box.VerifyAgreement(ctx, data)
}

// ReceiveAgreement verifies an agreement file that another participant handed over, and stores it.
func (m *Murmuration) ReceiveAgreement(ctx context.Context, data []byte) (*inbox.Materialized, error) {
	return m.box.ReceiveAgreement(ctx, data)
}

// Reconcile compares our records with a copy of a recognized peer's repository.
func (m *Murmuration) Reconcile(ctx context.Context, theirs store.Store) (*inbox.Reconciliation, error) {
	return m.box.Reconcile(ctx, theirs)
}
