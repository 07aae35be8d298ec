package github_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/store"
	"github.com/murmurations-ai/flyway-go/transport"
	"github.com/murmurations-ai/flyway-go/transport/github"
)

// A failure's cause tells a caller what to try next.
func ExampleClient_Deliver() {
	client := github.New(github.Options{})

	receipt, err := client.Deliver(context.Background(), transport.Parcel{To: did.MustParse("did:web:example.org")})
	if errors.Is(err, github.ErrNotGitHub) {
		fmt.Println(receipt.State)
		fmt.Println(err)
	}
	// Output:
	// recorded
	// the recipient is not on github.com: did:web:example.org names no repository there; use the git, url-webhook or local-fs transport
}

func ExampleClient_VerifyPR() {
	ctx := context.Background()
	records, err := store.OpenDir(".") // a checkout of the default branch
	if err != nil {
		log.Print(err)
		return
	}
	defer func() { _ = records.Close() }()
	box := inbox.New(records, peers.New(records, peers.Options{}), inbox.Options{})

	client := github.New(github.Options{})
	verdict, err := client.VerifyPR(ctx, box, "OWNER/NAME", 7)
	if err == nil {
		fmt.Println(verdict.Head, verdict.Valid)
		err = client.Comment(ctx, verdict)
	}
	if err != nil {
		log.Print(err)
	}
}
