package inbox_test

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"log"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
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
	type group struct {
		signer   sign.Signer
		identity *peers.Identity
		registry *peers.Registry
		box      *inbox.Box
	}
	create := func(host string) (g group) {
		_, key, err := ed25519.GenerateKey(nil)
		check(err)
		g.signer, err = sign.FromCrypto(key)
		check(err)
		records := store.NewMemory()
		g.registry = peers.New(records, peers.Options{})
		g.box = inbox.New(records, g.registry, inbox.Options{})
		g.identity, err = g.registry.Init(ctx, g.signer, peers.Profile{DID: did.MustParse("did:web:" + host), Name: host})
		check(err)
		return g
	}
	us, them := create("example.org"), create("example.net")
	_, err := us.registry.Recognize(ctx, us.signer, us.box, them.identity, peers.RecognizeOptions{})
	check(err)
	_, err = them.registry.Recognize(ctx, them.signer, them.box, us.identity, peers.RecognizeOptions{})
	check(err)

	sent, err := them.box.Tension(ctx, them.signer, us.identity.DID(), envelope.Tension{Conditions: "The door sticks.", Effect: "Trays pile up."})
	check(err)
	file := sent.Envelope().InboxFile()

	signal, stored, err := us.box.Receive(ctx, file)
	check(err)
	fmt.Println(signal.Kind(), "from", signal.From(), "stored:", stored)

	_, _, err = us.box.Receive(ctx, bytes.Replace(file, []byte("sticks"), []byte("opens"), 1))
	fmt.Println("edited copy refused:", errors.Is(err, inbox.ErrBadSignature))
	// Output:
	// tension from did:web:example.net stored: true
	// edited copy refused: true
}
