package custom_test

import (
	"context"
	"crypto/ed25519"
	"fmt"
	"log"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/custom"
	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/sign"
	"github.com/murmurations-ai/flyway-go/store"
	"github.com/murmurations-ai/flyway-go/transport"
)

// An Invoice is an application's own type, which both sides know.
type Invoice struct {
	Number string `json:"number"`
	Cents  int64  `json:"cents"`
}

func must[T any](v T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return v
}

func Example() {
	ctx := context.Background()
	start := func(name string) (*flyway.Murmuration, store.Store) {
		_, key, _ := ed25519.GenerateKey(nil)
		opts := flyway.Options{Store: store.NewMemory(), Signer: must(sign.FromCrypto(key))}
		return must(flyway.Init(ctx, opts, flyway.Profile{DID: did.MustParse("did:web:" + name), Name: name})), opts.Store
	}
	shop, _ := start("shop.example")
	mill, millsStore := start("mill.example")
	must(shop.Recognize(ctx, must(mill.Identity(ctx)), nil))
	must(mill.Recognize(ctx, must(shop.Identity(ctx)), nil))

	must(shop.Tension(ctx, mill.DID(), flyway.Tension{
		Conditions: "We were billed twice.",
		Effect:     "The books do not close.",
		Custom:     must(custom.New(Invoice{Number: "0042", Cents: 12950})),
	}, &flyway.SendOptions{Via: transport.ToStore(millsStore)}))

	for signal, err := range mill.Waiting(ctx) {
		if tension, ok := must(signal, err).Body().(flyway.Tension); ok {
			var invoice Invoice
			if err := tension.Custom.Decode(&invoice); err != nil {
				log.Fatal(err)
			}
			fmt.Printf("%+v\n", invoice)
		}
	}
	// Output: {Number:0042 Cents:12950}
}

func Example_terms() {
	shop, mill := did.MustParse("did:web:shop.example"), did.MustParse("did:web:mill.example")
	terms := must(agreement.New(agreement.Draft{
		ID:           "flour",
		Participants: []did.DID{shop, mill},
		Driver:       agreement.Driver{Conditions: "Flour runs out.", Effect: "No bread on Mondays."},
		Purpose:      "Keep the shop in flour.",
		Expectations: []agreement.Expectation{{Participant: mill, Description: "Delivers on Fridays."}},
		DecisionRule: agreement.S3Consent,
		Review:       agreement.Review{Cadence: "quarterly"},
		Exit:         agreement.Exit{Notice: "30 days"},
		Custom:       must(custom.New(Invoice{Number: "0043", Cents: 8000})),
	}))

	// The other side gets the terms from the proposal, or from Murmuration.Agreement.
	var invoice Invoice
	if err := terms.Custom().Decode(&invoice); err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%+v\n", invoice)
	// Output: {Number:0043 Cents:8000}
}
