package inbox

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/sign"
	"github.com/murmurations-ai/flyway-go/store"
)

// Propose signs a proposal to a recognized peer, and writes it to the outbox.
// Every earlier stage, and the tension that they grew from, is verified first. A
// final agreement is co-signed, unless its id is taken: [ErrAgreementExists].
func (b *Box) Propose(ctx context.Context, signer sign.Signer, to did.DID, p envelope.Proposal) (*Signal, error) {
	s, err := b.senderTo(ctx, signer, to)
	if err != nil {
		return nil, err
	}
	return s.propose(ctx, p, nil)
}

// Promote is Propose for a proposal that grows from a tension, ours or the peer's.
func (b *Box) Promote(ctx context.Context, signer sign.Signer, tension *Signal, p envelope.Proposal) (*Signal, error) {
	s, err := b.sender(ctx, signer)
	if err != nil {
		return nil, err
	}
	if tension, err = s.current(ctx, tension); err != nil {
		return nil, err
	}
	if tension.Kind() != envelope.KindTension {
		return nil, fmt.Errorf("%w: only a tension can be promoted, and %s is of the kind %s", ErrNotAllowed, tension.ID(), tension.Kind())
	}
	s.to = tension.Peer()
	if _, err := s.trust.Peer(ctx, s.to); err != nil {
		return nil, err
	}
	// Refs hold only the id, which both sides take to mean the proposer's own tension.
	if named, err := s.tensionNamed(ctx, tension.ID()); err != nil {
		return nil, err
	} else if named.Ours() != tension.Ours() {
		return nil, fmt.Errorf("%w: a tension of ours also has the id %s, so the proposal would seem to grow from that; propose without promoting",
			ErrNotAllowed, tension.ID())
	}
	return s.propose(ctx, p, tension)
}

func (s *sender) propose(ctx context.Context, p envelope.Proposal, tension *Signal) (*Signal, error) {
	previous, err := s.previousStage(ctx, p)
	if err != nil {
		return nil, err
	}
	if previous != nil && previous.Refs().TensionID != "" {
		carried := previous.Refs().TensionID
		if tension != nil && tension.ID() != carried {
			return nil, fmt.Errorf("%w: the previous stage grew from the tension %s, not %s", ErrNotAllowed, carried, tension.ID())
		}
		if tension, err = s.tensionNamed(ctx, carried); err != nil {
			return nil, err
		}
	}
	refs := envelope.Refs{ProposalID: p.PreviousStageID}
	if tension != nil {
		refs.TensionID = tension.ID()
	}
	refs.InReplyTo = cmp.Or(refs.ProposalID, refs.TensionID)
	d, err := s.draft(p, refs, previous, tension)
	if err != nil {
		return nil, err
	}
	terms := envelope.FinalTerms(p)
	if terms == nil {
		return s.send(ctx, d)
	}
	if err := d.Validate(s.trust.Self().Key().ID); err != nil {
		return nil, err
	}
	return untilClaimed(func() (*Signal, error) {
		lock, err := s.claims.settled(ctx, agreementClaim(terms.ID()))
		if err != nil {
			return nil, err
		}
		if lock.finished && repeatsProposal(lock.signal, d, p) {
			return lock.signal, nil
		}
		if err := s.checkIDFree(ctx, terms.ID(), lock.signal); err != nil {
			return nil, err
		}
		lastExit, err := s.claims.read(ctx, exitClaim(s.to))
		if err != nil {
			return nil, err
		}
		d, err := s.draft(p, refs, previous, tension, lock.signal, lastExit.signal)
		if err != nil {
			return nil, err
		}
		return s.sendClaimed(ctx, d, lock)
	})
}

// repeatsProposal reports whether earlier is what p would have become then.
func repeatsProposal(earlier *Signal, d envelope.Draft, p envelope.Proposal) bool {
	e, ok := earlier.body.(envelope.Proposal)
	if !ok || e.Agreement == nil || earlier.To() != d.To || earlier.Refs() != d.Refs {
		return false
	}
	terms, err := p.Agreement.Dated(earlier.SentAt())
	if err == nil {
		terms, err = terms.WithOrigin(d.Refs.TensionID)
	}
	return err == nil && e.Title == p.Title && e.Body == p.Body && e.Deadline == p.Deadline && bytes.Equal(e.Agreement.Target(), terms.Target())
}

// previousStage verifies the whole chain behind p, and returns its last link.
func (s *sender) previousStage(ctx context.Context, p envelope.Proposal) (*Signal, error) {
	var last *Signal
	seen := map[string]bool{}
	for id := p.PreviousStageID; id != ""; {
		if seen[id] {
			return nil, fmt.Errorf("%w: the earlier stages form a cycle at %s", ErrNotAllowed, id)
		}
		seen[id] = true
		stage, err := s.load(ctx, sent, s.to, id, envelope.KindProposal)
		if errors.Is(err, ErrNotFound) {
			return nil, fmt.Errorf("an earlier stage must be a proposal of ours to %s: %w", s.to, err)
		}
		if err != nil {
			return nil, stale(envelope.KindProposal, id, err)
		}
		last, id = cmp.Or(last, stage), stage.previousStageID()
	}
	if last == nil {
		return nil, nil
	}
	before, _ := last.body.(envelope.Proposal)
	next, allowed := cmp.Or(p.Stage, envelope.StageFinal), before.Stage.Next()
	if allowed == nil {
		return nil, fmt.Errorf("%w: %s is final, and no stage follows that; make a new proposal", ErrNotAllowed, last.ID())
	}
	if !slices.Contains(allowed, next) {
		return nil, fmt.Errorf("%w: after the stage %s comes %s, not %s", ErrNotAllowed, before.Stage, record.Choices(allowed), record.Quote(string(next)))
	}
	return last, nil
}

func (s *Signal) previousStageID() string {
	p, _ := s.body.(envelope.Proposal)
	if record.ValidID(p.PreviousStageID) {
		return p.PreviousStageID
	}
	return s.Refs().ProposalID
}

// tensionNamed returns our tension with this id, or else the peer's.
func (s *sender) tensionNamed(ctx context.Context, id string) (*Signal, error) {
	tension, err := s.load(ctx, sent, s.to, id, envelope.KindTension)
	if errors.Is(err, ErrNotFound) {
		tension, err = s.load(ctx, received, s.to, id, envelope.KindTension)
	}
	if errors.Is(err, ErrNotFound) {
		return nil, fmt.Errorf("%w: the thread's tension, %s, is in neither the inbox nor the outbox", ErrNotFound, id)
	}
	return tension, stale(envelope.KindTension, id, err)
}

// checkIDFree refuses to co-sign a second agreement under one id. holder is the
// signal in which we last co-signed under it, if any.
func (s *sender) checkIDFree(ctx context.Context, id string, holder *Signal) error {
	name := agreementPath(id)
	if _, err := s.store.Get(ctx, name, limits.Record); err == nil || errors.Is(err, store.ErrTooLarge) {
		return fmt.Errorf("%w: %s exists; a new agreement needs a new id", ErrAgreementExists, name)
	} else if !errors.Is(err, store.ErrNotFound) {
		return err
	}
	if holder == nil {
		return nil
	}
	if holder.Kind() == envelope.KindProposal {
		accept, answered, err := s.answersTo(ctx, holder)
		if err != nil || answered && accept == nil {
			return err
		}
	}
	return fmt.Errorf("%w: we co-signed %s in the signal %s to %s, and that still stands; a new agreement needs a new id",
		ErrAgreementExists, id, holder.ID(), holder.To())
}

// answersTo returns the earliest valid accept of a proposal, and whether it has
// any valid answer. Answers arrive as plain files, so this has to scan for them.
func (g gate) answersTo(ctx context.Context, proposal *Signal) (accept *Signal, answered bool, _ error) {
	for r, err := range g.scan(ctx, proposal.side.opposite(), Filter{Peer: proposal.Peer()}) {
		if err != nil {
			return nil, false, err
		}
		if r.Signal == nil || !r.Signal.answers(proposal) {
			continue
		}
		if _, err := g.subjectOf(ctx, r.Signal); absent(err) {
			continue
		} else if err != nil {
			return nil, false, err
		}
		answered = true
		if r.Signal.decision() == envelope.Accept && (accept == nil || r.Signal.before(accept)) {
			accept = r.Signal
		}
	}
	return accept, answered, nil
}
