// Command exchange sends and receives signals on request, for a benchmark that
// builds it against two versions of the library. It uses only the first release's API.
//
// Its argument is "memory", a folder, or a PostgreSQL URL. For each line "send" it
// sends ten tensions, and for each "receive" it posts them to the recipient's
// handler. It answers each line with an empty one.
package main

import (
	"bufio"
	"bytes"
	"context"
	"crypto/ed25519"
	"database/sql"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/sign"
	"github.com/murmurations-ai/flyway-go/store"
	"github.com/murmurations-ai/flyway-go/store/postgres"
	"github.com/murmurations-ai/flyway-go/transport"
)

var ctx = context.Background()

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// ahead is added to the clock, so that the recipient's allowance never runs out.
var ahead time.Duration

func create(name, where string) *flyway.Murmuration {
	opts := flyway.Options{Signer: must(sign.FromCrypto(ed25519.NewKeyFromSeed([]byte(strings.Repeat(name, 32)))))}
	opts.Now = func() time.Time { return time.Now().Add(ahead) }
	switch {
	case where == "memory":
		opts.Store = store.NewMemory()
	case strings.HasPrefix(where, "postgres"):
		opts.Store = must(postgres.Open(ctx, must(sql.Open("pgx", where)), name))
	default:
		opts.Dir = filepath.Join(where, name)
	}
	return must(flyway.Init(ctx, opts, flyway.Profile{DID: must(flyway.ParseDID("did:web:" + name + ".test")), Name: name}))
}

// A tray is a transport that costs nothing, so that only the sender is timed.
type tray struct{ files [][]byte }

func (*tray) Name() string { return "tray" }

func (t *tray) Deliver(_ context.Context, p transport.Parcel) (transport.Receipt, error) {
	t.files = append(t.files, p.Data)
	return transport.Receipt{State: transport.Accepted}, nil
}

func main() {
	a, b := create("a", os.Args[1]), create("b", os.Args[1])
	must(a.Recognize(ctx, must(b.Identity(ctx)), nil))
	must(b.Recognize(ctx, must(a.Identity(ctx)), nil))
	sent, handler := &tray{}, b.Handler(nil)
	tension := flyway.Tension{Conditions: "Reviews run more than ninety minutes over their slot.", Effect: "The retrospective is skipped."}
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); fmt.Println() {
		switch lines.Text() {
		case "send":
			for range 10 {
				must(0, must(a.Tension(ctx, b.DID(), tension, &flyway.SendOptions{Via: sent})).Err)
			}
		case "receive":
			for _, file := range sent.files {
				reply := httptest.NewRecorder()
				if handler.ServeHTTP(reply, httptest.NewRequest(http.MethodPost, "/flyway/inbox", bytes.NewReader(file))); reply.Code != http.StatusCreated {
					panic(reply.Body.String())
				}
			}
			sent.files, ahead = nil, ahead+time.Minute
		}
	}
}
