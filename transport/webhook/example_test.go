package webhook_test

import (
	"context"
	"crypto/ed25519"
	"fmt"
	"net/http/httptest"
	"strings"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/sign"
	"github.com/murmurations-ai/flyway-go/store"
	"github.com/murmurations-ai/flyway-go/transport/webhook"
)

// A service publishes its identity and inbox, and a peer finds both by its DID.
func Example() {
	ctx := context.Background()
	records := store.NewMemory()
	registry := peers.New(records, peers.Options{})
	server := httptest.NewTLSServer(webhook.NewHandler(webhook.HandlerOptions{
		Store: records,
		Inbox: inbox.New(records, registry, inbox.Options{}),
	}))
	defer server.Close()

	_, key, _ := ed25519.GenerateKey(nil)
	signer, _ := sign.FromCrypto(key)
	id := did.MustParse("did:web:" + strings.Replace(server.Listener.Addr().String(), ":", "%3A", 1))
	profile := peers.Profile{DID: id, Name: "Garden", InboxURL: server.URL + "/flyway/inbox"}
	if _, err := registry.Init(ctx, signer, profile); err != nil {
		fmt.Println(err)
		return
	}

	found, err := peers.Resolve(ctx, id, did.ResolveOptions{HTTPClient: server.Client(), AllowPrivate: true})
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println(found.Name(), "takes signals at", strings.TrimPrefix(found.InboxURL(), server.URL))
	// Output: Garden takes signals at /flyway/inbox
}
