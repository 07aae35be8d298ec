package inbox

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
	"github.com/murmurations-ai/flyway-go/store"
)

// mendAgreement writes a damaged agreement's file anew, unless that could lose a signature.
func (m *mending) mendAgreement(ctx context.Context, st *story, bad judgedFile) (done bool, _ error) {
	sides, err := m.sidesBeyondSignals(ctx, st, bad.path)
	if err != nil {
		return false, err
	}
	var file *gate.File
	text := "A merge left a conflict in it. It now has the signatures of both sides."
	switch {
	case len(sides) == 0:
		file, text, err = m.fileFromSignals(ctx, st, bad)
	case len(sides) == 1:
		file = sides[0]
	case sides[0].Terms.Digest() != sides[1].Terms.Digest():
		// Only one set of terms can have the file, so a person has to choose.
	case consent.Full(sides[0]) && !consent.Improves(sides[1], sides[0]):
		file = sides[0]
	default:
		file, err = m.chooseFile(ctx, st, sides[0], sides[1])
	}
	if err != nil || file == nil {
		return false, err
	}
	data, err := agreement.Encode(file.Terms, file.Signatures)
	if err != nil {
		return false, err
	}
	return m.replace(ctx, bad.path, data, text)
}

// sidesBeyondSignals returns the sides of a merge conflict that verify, and may hold what
// no signal does: each clone may have been handed a file. A partial side gives way to terms
// that all have signed.
func (m *mending) sidesBeyondSignals(ctx context.Context, st *story, path string) (sides []*gate.File, _ error) {
	data, err := m.store.Get(ctx, path, limits.Record)
	if store.Unusable(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	ours, theirs := codec.Sides(data)
	for _, side := range [][]byte{ours, theirs} {
		f, err := m.judgeFile(ctx, store.Record{Name: path, Data: side})
		if err != nil {
			return nil, err
		}
		if f.file == nil {
			continue
		}
		if a := st.Agreement(f.file.Terms.Digest()); a == nil || !a.Complete() {
			sides = append(sides, f.file)
		}
	}
	if slices.ContainsFunc(sides, consent.Full) || slices.ContainsFunc(st.Under(layout.ID(path)), (*consent.Agreement).Complete) {
		sides = slices.DeleteFunc(sides, func(f *gate.File) bool { return !consent.Full(f) })
	}
	return sides, nil
}

// fileFromSignals returns the file that our signals give, with what to tell a person, or nil.
func (m *mending) fileFromSignals(ctx context.Context, st *story, bad judgedFile) (_ *gate.File, text string, _ error) {
	a, err := st.named(layout.ID(bad.path))
	if err != nil || bad.path != layout.Agreement(a.Terms.ID()) {
		return nil, "", nil //nolint:nilerr // no signal has such terms
	}
	if accept, _ := a.Accept(nil); accept == nil && !a.Complete() || a.AllSigned() && a.Over() && !a.Complete() {
		return nil, "", nil
	}
	switch file, err := m.fileOf(ctx, a, nil); {
	case errors.Is(err, agreement.ErrInvalid):
		return nil, "", nil
	case err != nil:
		return nil, "", err
	case file.ListsEveryone():
		return file, "It was damaged. Its signals had the terms and the signatures.", nil
	case len(bad.participants) > 0:
		return nil, "", nil // it can still be read, and may hold signatures that we lack
	default:
		return file, "It was damaged. It now has the signatures that our signals hold, which are not yet all.", nil
	}
}
