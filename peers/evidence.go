package peers

import (
	"context"
	"slices"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/keyring"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/sign"
	"github.com/murmurations-ai/flyway-go/store"
)

// Evidence returns what an outsider needs to judge some signatures of a DID, which
// may be our own, as one of an export's identities in JSON.
func (t *Trust) Evidence(ctx context.Context, id did.DID, signed []Signed) ([]byte, error) {
	r, err := t.ring(ctx, id)
	if err != nil {
		return nil, err
	}
	all := make([]keyring.Signed, len(signed))
	for i, s := range signed {
		all[i] = keyring.Signed(s)
	}
	excerpt, err := r.Excerpt(all, t.lists(ctx, id))
	if err != nil {
		return nil, err
	}
	if excerpt.History, err = t.registry.withStoredApprovals(ctx, excerpt.History); err != nil {
		return nil, err
	}
	tree, err := excerpt.Tree()
	if err != nil {
		return nil, err
	}
	files, err := t.statements(ctx, id)
	if err != nil {
		return nil, err
	}
	var texts, seen []string
	for _, file := range files {
		s, err := excerpt.ReadStatement(file, excerpt.Keys())
		if err == nil && !slices.Contains(seen, s.Fingerprint) {
			texts = append(texts, string(file))
			seen = append(seen, s.Fingerprint)
		}
	}
	return jsonv.Marshal(tree.With("statements", jsonv.Strings(texts))), nil
}

// statements returns the files that may be entity statements of a DID, the one in
// force first. The earlier ones let a fingerprint outlive a change of key.
func (t *Trust) statements(ctx context.Context, id did.DID) ([][]byte, error) {
	records := t.registry.store
	if id == t.self.DID() {
		files := [][]byte{t.self.statement}
		for rec, err := range records.List(ctx, layout.Replaced, limits.Record) {
			if err == nil && !store.Unusable(rec.Err) {
				err = rec.Err
			}
			if err != nil {
				return nil, err
			}
			files = append(files, rec.Data)
		}
		return files, nil
	}
	copied, err := records.Get(ctx, layout.PeerStatement(id), limits.Record)
	if err != nil && !store.Unusable(err) {
		return nil, err
	}
	var files [][]byte
	for rec, err := range t.registry.ownRecords(ctx, layout.PeerFolder(layout.Recognitions, id)) {
		if err != nil {
			return nil, err
		}
		files = append(files, []byte(rec.tree.Text("statement")))
	}
	files = append(files, copied)
	slices.Reverse(files)
	return files, nil
}

// Standing says what a genuine signature is worth by the identity as it is published.
// It may fetch parts of its vouch lists. Package proof calls it.
//
// Whoever has the key may also have published the history. So an entry that its people have
// not approved, and any after it, can only make a signature worth less.
func (id *Identity) Standing(ctx context.Context, s Signed) (sign.Standing, error) {
	read := func(part keyring.Part) ([]keyring.Digest, error) { return id.findPart(ctx, part) }
	h := id.keys()
	standing, err := h.Standing(keyring.Signed(s), read)
	if n := h.FirstUnapproved(sign.Key{}); n > 0 && err == nil && standing.Valid() {
		return h.UpTo(n-1).Standing(keyring.Signed(s), read)
	}
	return standing, err
}
