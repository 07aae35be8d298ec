package sign_test

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"log"

	"github.com/murmurations-ai/flyway-go/sign"
)

func Example() {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		log.Fatal(err)
	}
	signer, err := sign.FromCrypto(private)
	if err != nil {
		log.Fatal(err)
	}
	key := sign.Key{ID: "did:web:example.org#key-1", Public: public}
	block, err := sign.Sign(context.Background(), signer, key.ID, sign.Tension, []byte(`{"a":1,"b":2}`))
	if err != nil {
		log.Fatal(err)
	}

	// Layout does not matter, but the domain does.
	record := []byte(`{ "b": 2, "a": 1 }`)
	fmt.Println(key.Verify(sign.Tension, record, block))
	fmt.Println(errors.Is(key.Verify(sign.Exit, record, block), sign.ErrInvalid))
	// Output:
	// <nil>
	// true
}
