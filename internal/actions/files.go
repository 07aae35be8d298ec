package actions

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"

	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/consent"
	"github.com/murmurations-ai/flyway-go/internal/gate"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/ledger"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/records"
	"github.com/murmurations-ai/flyway-go/internal/rules"
	"github.com/murmurations-ai/flyway-go/internal/thread"
	"github.com/murmurations-ai/flyway-go/store"
)

// This file writes agreements' files.

// ReceiveAgreement verifies an agreement file that another participant handed over, and stores it.
func ReceiveAgreement(ctx context.Context, r *records.Records, data []byte) (*inbox.Materialized, error) {
	v, err := r.Current(ctx)
	if err != nil {
		return nil, err
	}
	file, g, err := ledger.ReadWithFile(ctx, v, data)
	if err != nil {
		return nil, err
	}
	if err := rules.CheckOursToKeep(g.Agreement(file.Terms.Digest())); err != nil {
		return nil, err
	}
	return writeFile(ctx, v, g, file)
}

// assemble puts together an agreement's file as every participant does. proposal, if it is
// not nil, is the one whose accept is meant.
func assemble(ctx context.Context, v records.View, a *consent.Agreement, proposal *gate.Signal) (*gate.File, error) {
	terms, signatures := a.List(proposal)
	return v.Gate.List(ctx, terms, signatures)
}

// writeAssembled is writeFile for a file from [assemble]. It adds the signals that made the agreement.
func writeAssembled(
	ctx context.Context, v records.View, g *thread.Graph, file *gate.File, proposal *gate.Signal,
) (*inbox.Materialized, error) {
	written, err := writeFile(ctx, v, g, file)
	if err != nil {
		return nil, err
	}
	if accept, of := g.Agreement(file.Terms.Digest()).Accept(proposal); accept != nil {
		written.ProposalID, written.ResponseID = of.ID, accept.ID
	}
	return written, nil
}

// writeFile stores an agreement's file, or merges it with the one that is there.
func writeFile(ctx context.Context, v records.View, g *thread.Graph, file *gate.File) (*inbox.Materialized, error) {
	if err := rules.CheckFileIDFree(g, file.Terms); err != nil {
		return nil, err
	}
	path := layout.Agreement(file.Terms.ID())
	for {
		old, stored, err := storedFile(ctx, v, path)
		if err != nil {
			return nil, err
		}
		chosen, replace := file, store.Replace
		if stored != nil {
			if chosen, err = chooseFile(ctx, v, g, stored, file); err != nil {
				return nil, err
			}
			if stored.Terms.Digest() != file.Terms.Digest() {
				replace = records.ReplaceAndArchive
			}
		}
		// It is encoded anew, so that it has the same bytes everywhere, however it reached us.
		data, err := agreement.Encode(chosen.Terms, chosen.Signatures)
		if err != nil {
			return nil, err
		}
		if err := v.KeepApprovals(ctx, chosen); err != nil {
			return nil, err
		}
		if stored != nil && stored.Digest == chosen.Digest {
			return describeFile(g, data, chosen, false), nil
		}
		if err := replace(ctx, v.Store(), path, old, data); !errors.Is(err, store.ErrChanged) {
			return describeFile(g, data, chosen, true), err
		}
	}
}

// storedFile returns the file that a new one would replace, and its bytes. Both are nil if there is none.
func storedFile(ctx context.Context, v records.View, path string) ([]byte, *gate.File, error) {
	data, err := v.Store().Get(ctx, path, limits.Record)
	if errors.Is(err, store.ErrNotFound) {
		return nil, nil, nil
	}
	verdict, err := v.JudgeFile(ctx, store.Record{Name: path, Data: data, Err: err})
	if err == nil && verdict.File == nil {
		err = fmt.Errorf("%w: %s exists and does not verify (%s); restore or remove it",
			inbox.ErrAgreementExists, path, verdict.Fault.Error())
	}
	return data, verdict.File, err
}

// chooseFile compares the stored file with a new one, and returns what should be on file:
// one of them, or their merge.
func chooseFile(ctx context.Context, v records.View, g *thread.Graph, old, next *gate.File) (*gate.File, error) {
	if chosen, err := rules.ChooseFile(old, next); chosen != nil || err != nil {
		return chosen, err
	}
	merged, err := v.Gate.List(ctx, old.Terms, consent.Merge(old, next))
	if err == nil && !rules.MayKeepMerged(g, merged) {
		return old, nil
	}
	return merged, err
}

func describeFile(g *thread.Graph, data []byte, f *gate.File, created bool) *inbox.Materialized {
	sum := sha256.Sum256(data)
	written := &inbox.Materialized{
		ID: f.Terms.ID(), Path: layout.Agreement(f.Terms.ID()), SHA256: hex.EncodeToString(sum[:]), Created: created,
		Unsigned: slices.Clone(f.Unsigned), Unrecognized: f.Unchecked,
	}
	if a := g.Agreement(f.Terms.Digest()); a != nil && !a.Over() {
		written.WaitsFor = a.WaitsFor()
	}
	return written
}

// WriteLostFiles writes the files that complete agreements with a peer lack, and returns their ids.
// wanted, if it is not nil, limits it to some ids. Sync would pass over those that have ended since.
func WriteLostFiles(ctx context.Context, r *records.Records, peer did.DID, wanted func(id string) bool) (ids []string, _ error) {
	v, g, err := ledger.ReadNow(ctx, r, ledger.Selection{Peer: peer})
	if err != nil {
		return nil, err
	}
	for _, a := range g.Agreements() {
		id := a.Terms.ID()
		lost := a.Complete() && a.Ours() && a.Names(peer) && (a.File == nil || !consent.Full(a.File))
		// Terms that ended before they had a file left their id free, and later ones may have taken it.
		meant := g.Meant(id)
		reused := meant != nil && meant != a && (meant.Complete() || meant.Signed() && !meant.Over())
		free := !reused && g.IDTakenBy(a.Terms) == nil && g.InvalidFile(id) == nil
		if !lost || !free || a.TooLateForFile() || wanted != nil && !wanted(id) {
			continue
		}
		file, err := assemble(ctx, v, a, nil)
		if err == nil {
			_, err = writeFile(ctx, v, g, file)
		}
		if errors.Is(err, agreement.ErrInvalid) {
			continue // we may have yet to follow a signer's key
		} else if err != nil {
			return ids, err
		}
		ids = append(ids, id)
	}
	return ids, nil
}
