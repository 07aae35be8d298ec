package flyway_test

import (
	"context"
	"fmt"
	"log"
	"os"

	flyway "github.com/murmurations-ai/flyway-go"
)

func must[T any](v T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return v
}

// Two murmurations recognize each other, and one answers the other's tension.
func Example() {
	opsDir, designDir := must(os.MkdirTemp("", "ops")), must(os.MkdirTemp("", "design"))
	defer func() { _, _ = os.RemoveAll(opsDir), os.RemoveAll(designDir) }()

	ctx := context.Background()
	ops := must(flyway.Init(ctx, flyway.Options{Dir: opsDir},
		flyway.Profile{DID: must(flyway.ParseDID("did:web:github.com:acme:ops")), Name: "Ops"}))
	design := must(flyway.Init(ctx, flyway.Options{Dir: designDir},
		flyway.Profile{DID: must(flyway.ParseDID("did:web:github.com:acme:design")), Name: "Design"}))

	must(ops.RecognizeFolder(ctx, designDir, nil))
	must(design.RecognizeFolder(ctx, opsDir, nil))

	tension := flyway.Tension{Conditions: "Reviews overrun.", Effect: "Retrospectives get skipped."}
	must(ops.Tension(ctx, design.DID(), tension, nil))

	for signal, err := range design.Waiting(ctx) { // only what passed the gate
		answer := flyway.Response{Decision: flyway.Acknowledge}
		sent := must(design.Respond(ctx, must(signal, err), answer, nil))
		fmt.Println("delivered:", sent.Receipt.Delivered)
	}
	for thread, err := range ops.Threads(ctx, flyway.ThreadFilter{}) {
		fmt.Println(must(thread, err).Title, thread.State)
	}
	// Output:
	// delivered: true
	// Reviews overrun. acknowledged
}
