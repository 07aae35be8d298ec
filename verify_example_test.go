package flyway_test

import (
	"context"
	"crypto/ed25519"
	"fmt"
	"log"
	"time"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/sign"
)

func ExampleVerifySignal() {
	ctx := context.Background()
	shop, mill := did.MustParse("did:web:shop.example"), did.MustParse("did:web:mill.example")

	// Elsewhere, the shop signs a tension.
	public, private, _ := ed25519.GenerateKey(nil)
	signer, _ := sign.FromCrypto(private)
	key := sign.Key{ID: "did:web:shop.example#key-1", Public: public}
	sealed, err := envelope.Seal(ctx, signer, key.ID, envelope.Draft{
		ID: "flour-1", From: shop, To: mill, SentAt: time.Now(),
		Body: flyway.Tension{Conditions: "Flour runs out.", Effect: "No bread on Mondays."},
	})
	if err != nil {
		log.Fatal(err)
	}
	data := sealed.InboxFile()

	// This component has only the bytes and the shop's key. An identity from peers.Resolve does too.
	signal, err := flyway.VerifySignal(ctx, data, shop, mill, key)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(signal.Kind(), "from", signal.From())

	_, err = flyway.VerifySignal(ctx, data, did.MustParse("did:web:bank.example"), mill, key)
	fmt.Println(err)
	// Output:
	// tension from did:web:shop.example
	// unrecognized-sender: it claims to be from did:web:shop.example, and not from did:web:bank.example
}
