package envelope_test

import (
	"context"
	"crypto/ed25519"
	"fmt"
	"log"
	"time"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/sign"
)

func Example() {
	_, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		log.Fatal(err)
	}
	signer, err := sign.FromCrypto(private)
	if err != nil {
		log.Fatal(err)
	}
	key := sign.Key{ID: "did:web:example.org#key-1", Public: signer.Public()}
	sealed, err := envelope.Seal(context.Background(), signer, key.ID, envelope.Draft{
		ID:     "door-1",
		From:   did.MustParse("did:web:example.org"),
		To:     did.MustParse("did:web:example.net"),
		SentAt: time.Now(),
		Body:   envelope.Tension{Conditions: "The door sticks.", Effect: "Trays pile up."},
	})
	if err != nil {
		log.Fatal(err)
	}

	received, err := envelope.Parse(sealed.InboxFile())
	if err != nil {
		log.Fatal(err)
	}
	body, err := received.Open(key)
	if err != nil {
		log.Fatal(err)
	}
	if tension, ok := body.(envelope.Tension); ok {
		fmt.Println(received.Header().From, "says:", tension.Conditions)
	}
	// Output: did:web:example.org says: The door sticks.
}
