package actions

import (
	"context"
	"errors"
	"slices"

	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/internal/codec"
	"github.com/murmurations-ai/flyway-go/internal/consent"
	"github.com/murmurations-ai/flyway-go/internal/gate"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/thread"
	"github.com/murmurations-ai/flyway-go/store"
)

// mendAgreement writes a damaged agreement's file anew, unless that could lose a signature.
func (m *mender) mendAgreement(ctx context.Context, g *thread.Graph, invalid gate.FileVerdict) (done bool, _ error) {
	sides, err := m.sidesOfConflict(ctx, g, invalid.Path)
	if err != nil {
		return false, err
	}
	var file *gate.File
	text := "A merge left a conflict in it. It now has the signatures of both sides."
	switch {
	case len(sides) == 0:
		file, text, err = m.fileFromSignals(ctx, g, invalid)
	case len(sides) == 1:
		file = sides[0]
	case sides[0].Terms.Digest() != sides[1].Terms.Digest():
		// Only one set of terms can have the file, so a person has to choose.
	case consent.Full(sides[0]) && !consent.Improves(sides[1], sides[0]):
		file = sides[0]
	default:
		file, err = chooseFile(ctx, m.View, g, sides[0], sides[1])
	}
	if err != nil || file == nil {
		return false, err
	}
	return m.replaceFile(ctx, invalid.Path, file, text)
}

// replaceFile is [mender.replace] for an agreement's file.
func (m *mender) replaceFile(ctx context.Context, path string, file *gate.File, text string) (done bool, _ error) {
	data, err := agreement.Encode(file.Terms, file.Signatures)
	if err != nil {
		return false, err
	}
	if err := m.KeepApprovals(ctx, file); err != nil {
		return false, err
	}
	return m.replace(ctx, path, data, text)
}

// sidesOfConflict returns the sides of a merge conflict that verify, and that may hold
// signatures which no signal has, since each clone may have been handed a file. A side that
// lacks signatures is left out if there are terms under the id that all have signed.
func (m *mender) sidesOfConflict(ctx context.Context, g *thread.Graph, path string) (sides []*gate.File, _ error) {
	data, err := m.Store().Get(ctx, path, limits.Record)
	if store.Unusable(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	ours, theirs := codec.Sides(data)
	for _, side := range [][]byte{ours, theirs} {
		verdict, err := m.JudgeFile(ctx, store.Record{Name: path, Data: side})
		if err != nil {
			return nil, err
		}
		if verdict.File == nil {
			continue
		}
		if a := g.Agreement(verdict.File.Terms.Digest()); a == nil || !a.Complete() {
			sides = append(sides, verdict.File)
		}
	}
	completeOnFile := slices.ContainsFunc(g.Under(layout.ID(path)), (*consent.Agreement).Complete)
	if completeOnFile || slices.ContainsFunc(sides, consent.Full) {
		sides = slices.DeleteFunc(sides, func(f *gate.File) bool { return !consent.Full(f) })
	}
	return sides, nil
}

// fileFromSignals returns the file that our signals give, with what to tell a person, or nil.
func (m *mender) fileFromSignals(
	ctx context.Context, g *thread.Graph, invalid gate.FileVerdict,
) (_ *gate.File, text string, _ error) {
	a := g.Meant(layout.ID(invalid.Path))
	if a == nil || invalid.Path != layout.Agreement(a.Terms.ID()) {
		return nil, "", nil
	}
	accept, _ := a.Accept(nil)
	neverAccepted := accept == nil && !a.Complete()
	wouldComplete := a.AllSigned() && a.EndedIncomplete()
	if neverAccepted || wouldComplete {
		return nil, "", nil
	}
	switch file, err := assemble(ctx, m.View, a, nil); {
	case errors.Is(err, agreement.ErrInvalid):
		return nil, "", nil
	case err != nil:
		return nil, "", err
	case file.ListsEveryone():
		return file, "It was damaged. Its signals had the terms and the signatures.", nil
	case len(invalid.Participants) > 0:
		return nil, "", nil // it can still be read, and may hold signatures that we lack
	default:
		return file, "It was damaged. It now has the signatures that our signals hold, which are not yet all.", nil
	}
}

// mendSignedTwice gives an agreement the file that its first signing made, which is the one that
// our peers have. After a restored backup, a party may have signed or concluded the same terms again.
func (m *mender) mendSignedTwice(ctx context.Context, a *consent.Agreement) error {
	if a.File == nil || !consent.Full(a.File) || a.Path != layout.Agreement(a.Terms.ID()) {
		return nil
	}
	terms, signatures := a.FirstList()
	if !consent.Earlier(signatures, a.File.Signatures) {
		return nil
	}
	first, err := m.Gate.List(ctx, terms, signatures)
	if errors.Is(err, agreement.ErrInvalid) || err == nil && consent.Improves(a.File, first) {
		return nil
	} else if err != nil {
		return err
	}
	_, err = m.replaceFile(ctx, a.Path, first,
		"Its terms were signed twice. It now has the first signatures, as the other participants' files do.")
	return err
}
