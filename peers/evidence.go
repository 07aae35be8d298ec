package peers

import (
	"context"
	"slices"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/keyring"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/store"
)

// Evidence returns what an outsider needs to judge some signatures of a DID, which
// may be our own, as one of an export's identities in JSON. Package proof calls it.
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
		if s, err := keyring.ReadStatement(file, id, excerpt.Keys()); err == nil && !slices.Contains(seen, s.Fingerprint) {
			texts, seen = append(texts, string(file)), append(seen, s.Fingerprint)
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
	cached, err := records.Get(ctx, layout.PeerStatement(id), limits.Record)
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
	files = append(files, cached)
	slices.Reverse(files)
	return files, nil
}

// Disputes says why the identity, as it is published, does not stand by a genuine
// signature, or returns "". It stands by what it vouches for, and by each key of its
// history that no declared theft covers.
func (id *Identity) Disputes(ctx context.Context, s Signed) (string, error) {
	h := id.keys()
	if h.Since(s.Key) >= 0 && !h.Stolen(s.Key) {
		return "", nil
	}
	vouched, err := h.StandsBy(keyring.Signed(s), func(p keyring.Part) ([]keyring.Digest, error) {
		n := slices.IndexFunc(h.Entries, func(e keyring.Entry) bool { return slices.Contains(e.Vouches, p) })
		return id.part(ctx, h.Entries[n], p)
	})
	switch {
	case vouched || err != nil:
		return "", err
	case h.Since(s.Key) >= 0:
		return "it has declared a key stolen, and does not vouch for this signature by " + s.Key.String(), nil
	default:
		return "it has never published the key " + s.Key.String(), nil
	}
}
