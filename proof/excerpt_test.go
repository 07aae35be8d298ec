package proof_test

import (
	"crypto/sha256"
	"strconv"
	"testing"
	"time"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/keyring"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/sign"
)

func TestOnlyTheNeededPartOfAVouchListIsExported(t *testing.T) {
	t.Parallel()
	digests, files := make([]keyring.Digest, 4*limits.PartDigests), map[keyring.Part][]byte{}
	for i := range digests {
		digests[i] = sha256.Sum256([]byte(strconv.Itoa(i)))
	}
	list := must(keyring.NewList(digests, func(p keyring.Part, file []byte) error { files[p] = file; return nil }))
	id, old := did.MustParse("did:web:b.example"), newSigner()
	signed := keyring.Signed{Key: sign.Key{ID: "#key-1", Public: old.Public()}, Digest: digests[len(digests)/2+1].String()}
	ring := keyring.Ring{History: must(keyring.Start(id, signed.Key).Append(t.Context(), keyring.Change{
		At: time.Now(), Reason: keyring.Rotation, Signer: newSigner(), KeyID: "#key-2", Endorser: old, Vouches: list,
	}))}
	lists := keyring.Lists{Vouched: func(p keyring.Part) ([]keyring.Digest, error) { return p.Parse(files[p]) }}
	tree := must(must(ring.Excerpt([]keyring.Signed{signed}, lists)).Tree())
	if size, part := len(jsonv.Marshal(tree)), len(files[list[0]]); size > part*11/10 {
		t.Errorf("it takes %d bytes, and one part %d", size, part)
	}
	top := record.Read(tree, nil)
	if standing, err := keyring.ReadExcerpt(top).Standing(signed); standing != sign.Vouched || err != nil || top.Err() != nil {
		t.Errorf("it reads back as %s: %v, %v", standing, err, top.Err())
	}
}
