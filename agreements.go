package flyway

import (
	"cmp"
	"context"
	"errors"

	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/actions"
	"github.com/murmurations-ai/flyway-go/internal/ledger"
	"github.com/murmurations-ai/flyway-go/peers"
)

// This file has the methods that write, read and prove agreements.

// Concluded is an agreement's file, with the conclusions that pass it on.
type Concluded struct {
	*inbox.Materialized
	// Sent is empty unless we proposed the agreement to two or more.
	Sent []*Sent `json:"sent,omitempty"`
}

// Conclude writes the file of the agreement with this id, with the same bytes as
// every other participant. Until all have signed, the error wraps
// [inbox.ErrIncomplete] and names who has not.
//
// The proposer of an agreement among three or more goes first: it sends each of the
// others, once, a conclusion with all the signatures. to only says how to reach them.
//
// If that is too long for our signer, each peer that takes notices gets the signatures in
// a notice. If any takes none, the error is a [*sign.TooLongError], and nothing is written.
func (m *Murmuration) Conclude(ctx context.Context, id string, to []Recipient, opts *SendOptions) (*Concluded, error) {
	// Only the proposer signs, so a missing key matters only if it is asked for.
	signer, noKey := m.signer(ctx)
	if noKey != nil {
		signer = nil
	}
	file, conclusions, err := actions.Conclude(ctx, m.records, signer, id)
	if errors.Is(err, peers.ErrWrongSigner) {
		err = cmp.Or(noKey, err)
	}
	if err != nil {
		return nil, err
	}
	return &Concluded{Materialized: file, Sent: m.deliver(ctx, conclusions, to, opts)}, nil
}

// Materialize writes the file of the agreement that an accept, ours or the peer's, concluded.
// It needs no key, and both sides get the same bytes. Among three or more, it writes the
// signatures that we have so far. A different agreement under the same id is
// [inbox.ErrAgreementExists].
//
// Most callers want [Murmuration.Conclude], which needs only the agreement's id. Until a side
// has done either, the agreement is in its threads but not in its [Status].
func (m *Murmuration) Materialize(ctx context.Context, accept *Signal) (*inbox.Materialized, error) {
	return actions.Materialize(ctx, m.records, ledger.Gated(accept))
}

// Agreement returns the agreement with this id, in any letter case, with its terms, its
// signers and its effective state, whether or not its file is written. The error wraps
// [inbox.ErrNotFound] if no final terms have the id.
func (m *Murmuration) Agreement(ctx context.Context, id string) (inbox.Agreement, error) {
	return ledger.Agreement(ctx, m.records, id)
}

// Agreements returns, in the order of their files, the agreements that pass the filter. It
// lists every one that has a file, valid or not. It also lists one without a file if that is
// in force or disputed, and shares its id with another that all have signed.
func (m *Murmuration) Agreements(ctx context.Context, f inbox.AgreementFilter) ([]inbox.Agreement, error) {
	return ledger.Agreements(ctx, m.records, f)
}

// Amendment returns a copy of an agreement's terms from which to start an amendment. It has a
// new id, and goes on without the given parties, if any. Propose it to the other participants,
// as it is or edited. It must be edited if it gives duties to one who is dropped.
//
// An amendment that drops parties takes effect once the rest have signed it and each of those
// has left, in either order. Nobody can be expelled.
func (m *Murmuration) Amendment(ctx context.Context, id string, without ...DID) (*agreement.Terms, error) {
	return ledger.Amendment(ctx, m.records, id, without)
}

// VerifyAgreement verifies one agreement file under the keys that we pinned, and
// applies the exits and amendments on file. It stores nothing. A file that does not
// verify is an error that wraps agreement.ErrInvalid.
func (m *Murmuration) VerifyAgreement(ctx context.Context, data []byte) (inbox.Agreement, error) {
	return ledger.VerifyAgreement(ctx, m.records, data)
}

// ReceiveAgreement verifies an agreement file that another participant handed over,
// and stores it. A different agreement under the same id is [inbox.ErrAgreementExists].
func (m *Murmuration) ReceiveAgreement(ctx context.Context, data []byte) (*inbox.Materialized, error) {
	return actions.ReceiveAgreement(ctx, m.records, data)
}

// Export returns one signed file with which an outsider can check an agreement, through
// proof.Verify. It holds the agreement, those that it amends, their endings, and their
// signers' keys. Of a later or rival agreement it holds only the digest. opts may be nil.
//
// It stores nothing, and fails rather than show terms in force that our records do not, or the reverse.
func (m *Murmuration) Export(ctx context.Context, id string, opts *ExportOptions) ([]byte, error) {
	signer, err := m.key(ctx)
	if err != nil {
		return nil, err
	}
	return ledger.Export(ctx, m.records, signer, id, orZero(opts))
}
