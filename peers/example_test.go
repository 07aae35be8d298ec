package peers_test

import (
	"context"
	"crypto/ed25519"
	"fmt"
	"log"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/sign"
	"github.com/murmurations-ai/flyway-go/store"
)

func Example() {
	ctx := context.Background()
	check := func(err error) {
		if err != nil {
			log.Fatal(err)
		}
	}
	create := func(records store.Store, id, name string) (sign.Signer, *peers.Identity) {
		_, key, err := ed25519.GenerateKey(nil)
		check(err)
		signer, err := sign.FromCrypto(key)
		check(err)
		identity, err := peers.New(records, peers.Options{}).Init(ctx, signer, peers.Profile{DID: did.MustParse(id), Name: name})
		check(err)
		return signer, identity
	}
	ours := store.NewMemory()
	signer, _ := create(ours, "did:web:example.org", "Seed library")
	_, theirs := create(store.NewMemory(), "did:web:example.net", "Growers")

	// In real use the fingerprint comes by another channel than the identity.
	registry := peers.New(ours, peers.Options{})
	box := inbox.New(ours, registry, inbox.Options{})
	_, err := registry.Recognize(ctx, signer, box, theirs, peers.RecognizeOptions{Fingerprint: theirs.Fingerprint()})
	check(err)

	trust, err := registry.Load(ctx)
	check(err)
	peer, err := trust.Find(ctx, "growers")
	check(err)
	fmt.Println(peer.Key.ID)
	// Output: did:web:example.net#key-1
}
