package envelope_test

import (
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/sign"
)

func TestASignalVerifiesAndKeepsItsDigestHoweverItIsSaved(t *testing.T) {
	signer := testutil.Signer("a")
	key := sign.Key{ID: "did:web:a.example#key-1", Public: signer.Public()}
	// The second text has no canonical form that can be vouched for without jcs.
	for _, text := range []string{"Pays 1,500 € #42: " + strings.Repeat("more words ", 20), "a\x01b"} {
		sealed := testutil.Must(envelope.Seal(t.Context(), signer, key.ID, envelope.Draft{
			ID: "one", From: testutil.Must(did.Parse("did:web:a.example")), To: testutil.Must(did.Parse("did:web:b.example")),
			SentAt: time.Now(), Body: envelope.Tension{Conditions: text, Effect: "One.\n\n  - two\n"},
		}))
		file, asJSON := string(sealed.InboxFile()), testutil.Must(sealed.MarshalJSON())
		want := testutil.Must(sign.Digest(asJSON))
		var wg sync.WaitGroup
		for _, saved := range []string{
			file, "\uFEFF" + strings.ReplaceAll(file, "\n", "\r\n"), "%YAML 1.2\n---\n" + file + "...\n",
			strings.ReplaceAll(file, "\n  ", "\n    "), strings.TrimSuffix(file, "\n"), string(asJSON),
		} {
			e := testutil.Must(envelope.Parse([]byte(saved)))
			body, err := e.Open(key)
			if tension, _ := body.(envelope.Tension); err != nil || tension.Conditions != text {
				t.Errorf("%q: %v, %v", saved, body, err)
			}
			wg.Go(func() {
				if e.Digest() != want || sealed.Digest() != want {
					t.Errorf("%q has the digest %s, not %s", saved, e.Digest(), want)
				}
			})
		}
		wg.Wait()
	}
}
