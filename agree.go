package flyway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/sign"
	"github.com/murmurations-ai/flyway-go/transport"
)

// ProposeToAll sends one proposal to several recognized peers, as a round. Terms are
// dated once, so that everyone signs the same; participants that are left out are
// named in [Sent].Warnings, and can be asked later with the same terms. The first
// peer's signal is returned, with the rest in [Sent].Others.
//
// A failed delivery holds up no other, and repeating the call finishes the round.
func (m *Murmuration) ProposeToAll(ctx context.Context, to []Recipient, p Proposal, opts *SendOptions) (*Sent, error) {
	return m.PromoteToAll(ctx, to, nil, p, opts)
}

// PromoteToAll is ProposeToAll for a proposal that grows from a tension with one of the peers.
func (m *Murmuration) PromoteToAll(ctx context.Context, to []Recipient, tension *Signal, p Proposal, opts *SendOptions) (*Sent, error) {
	sent, err := m.sendAll(ctx, to, opts, func(box *inbox.Box, s sign.Signer) (_ []*Signal, err error) {
		if len(to) > 1 && p.Round == "" && envelope.FinalTerms(p) == nil {
			if p.Round, err = m.unfinishedRound(ctx, didsOf(to), p); err != nil {
				return nil, err
			}
		}
		return box.ProposeToAll(ctx, s, didsOf(to), tension, p)
	})
	if err != nil {
		return nil, err
	}
	sent.Warnings = m.warnings(ctx, sent.Signal)
	return sent, nil
}

// warnings is for a signal that is sent. Failing to look for them is then no failure
// of the call, but must not pass for there being none.
func (m *Murmuration) warnings(ctx context.Context, sent *Signal) []string {
	found, err := m.box.Warnings(ctx, sent)
	if err != nil {
		return []string{fmt.Sprintf("the signal is on file, but looking for warnings about it failed: %v", err)}
	}
	return found
}

// unfinishedRound returns the id of a round of this proposal that has yet to reach
// one of the peers, or "". Final terms need no such search: their id finds them.
func (m *Murmuration) unfinishedRound(ctx context.Context, to []DID, p Proposal) (string, error) {
	for d, err := range m.Undelivered(ctx) {
		if err != nil {
			return "", err
		}
		if d.Signal != nil && d.Receipt.Transport != transport.NoneName && slices.Contains(to, d.Signal.To()) && d.Signal.Repeats(p) {
			if earlier, _ := d.Signal.Body().(Proposal); earlier.Round != "" {
				return earlier.Round, nil
			}
		}
	}
	return "", nil
}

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
func (m *Murmuration) Conclude(ctx context.Context, id string, to []Recipient, opts *SendOptions) (*Concluded, error) {
	// Only the proposer signs, so a missing key matters only if it is asked for.
	signer, noKey := m.signer(ctx)
	if noKey != nil {
		signer = nil
	}
	file, conclusions, err := m.box.Conclude(ctx, signer, id)
	if errors.Is(err, peers.ErrWrongSigner) {
		err = cmp.Or(noKey, err)
	}
	if err != nil {
		return nil, err
	}
	return &Concluded{file, m.deliverAll(ctx, conclusions, to, opts)}, nil
}

// concludeAll concludes what everyone has signed, and returns the ids. One agreement
// that fails holds up no other.
func (m *Murmuration) concludeAll(ctx context.Context) (ids []string, _ error) {
	due, err := m.box.Unconcluded(ctx)
	failures, failed := []error{err}, map[string]error{}
	for _, id := range due {
		if _, err := m.Conclude(ctx, id, nil, nil); err != nil {
			failed[id] = fmt.Errorf("concluding %s: %w", id, err)
		} else {
			ids = append(ids, id)
		}
	}
	// Concluding one, or an exit that has just come, may have disputed or ended another. Its id
	// may then even name other terms. So an error counts only if the agreement is still due.
	if len(failed) > 0 {
		if still, err := m.box.Unconcluded(ctx); err == nil {
			due = still
		}
	}
	for _, id := range due {
		failures = append(failures, failed[id])
	}
	return ids, errors.Join(failures...)
}

// Agreement returns the agreement with this id, with its terms, its signers and its
// effective state, whether or not its file is written.
func (m *Murmuration) Agreement(ctx context.Context, id string) (inbox.Agreement, error) {
	return m.box.Agreement(ctx, id)
}

// Agreements returns the agreements on file that pass the filter.
func (m *Murmuration) Agreements(ctx context.Context, f inbox.AgreementFilter) ([]inbox.Agreement, error) {
	return m.box.FindAgreements(ctx, f)
}
