package vectors

import (
	"testing"

	"github.com/murmurations-ai/flyway-go/internal/codec"
	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/keyring"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/sign"
)

func TestDigests(t *testing.T) {
	for _, c := range read[[]signatureCase](t, "digests.json") {
		tree, _ := testutil.Must(codec.ParseJSON([]byte(c.File), len(c.File))).(jsonv.Object)
		key := sign.Key{ID: "did:web:b.test#key-1", Public: decode(c.PublicKey)}
		if err := keyring.Verify(key, sign.Domain(c.Domain), tree, "signature"); (err == nil) != (c.Expect == "valid") {
			t.Errorf("%s: got %v, want %s", c.Name, err, c.Expect)
		}
	}
}
