// Package approvals keeps approvals in a store. It judges none: anyone who can write to the
// store can add a file here, and package people says which count.
package approvals

import (
	"context"
	"errors"
	"strings"

	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/people"
	"github.com/murmurations-ai/flyway-go/store"
)

// Read returns the approvals of a statement that are on file, unverified.
func Read(ctx context.Context, s store.Store, of people.Statement) (all []people.Approval, _ error) {
	for rec, err := range s.List(ctx, Folder(of), limits.Approval) {
		if err == nil && !store.Unusable(rec.Err) {
			err = rec.Err
		}
		if err != nil {
			return nil, err
		}
		all = append(all, FromFile(of, rec.Data))
	}
	return all, nil
}

// FromFile makes an approval of a signature's file, whatever git or an editor has made of its line ends.
func FromFile(of people.Statement, data []byte) people.Approval {
	var text strings.Builder
	isLineEnd := func(r rune) bool { return r == '\n' || r == '\r' }
	for line := range strings.FieldsFuncSeq(strings.TrimPrefix(string(data), "\ufeff"), isLineEnd) {
		if line = strings.TrimSpace(line); line != "" {
			text.WriteString(line + "\n")
		}
	}
	return people.Approval{Statement: of, Signature: text.String()}
}

// Name returns the name of an approval's file.
func Name(a people.Approval) string {
	return layout.Kept(Folder(a.Statement), ".sig", []byte(a.Signature))
}

// Keep stores approvals that have verified. Each has a file of its own, named by its content,
// so that clones merge without conflict. A damaged file of that name is replaced.
func Keep(ctx context.Context, s store.Store, all ...people.Approval) error {
	for _, a := range all {
		name := Name(a)
		old, err := s.Get(ctx, name, limits.Record)
		if err != nil && !errors.Is(err, store.ErrNotFound) {
			return err
		}
		if FromFile(a.Statement, old) == a {
			continue
		}
		if err := store.Put(ctx, s, name, []byte(a.Signature)); err != nil {
			return err
		}
	}
	return nil
}

// Folder returns where the approvals of a statement are kept.
func Folder(of people.Statement) string {
	return layout.ApprovalsOf(string(of.Act), of.KeyID, of.Digest)
}
