package envelope_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/internal/codec"
	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/sign"
)

// FuzzParseAndOpen signs whatever parses, as a hostile peer can, so that the
// rules of the bodies are reached too.
func FuzzParseAndOpen(f *testing.F) {
	for name, data := range vectorSignals(f, "dialogue", "agreement", "exit") {
		if strings.Contains(name, "/outbox/") {
			f.Add(data)
		}
	}
	signer := testutil.Signer("a")
	f.Fuzz(func(t *testing.T, data []byte) {
		env, err := envelope.Parse(data)
		if err != nil {
			if !errors.Is(err, envelope.ErrMalformed) && !errors.Is(err, envelope.ErrTooLarge) {
				t.Fatal(err)
			}
			return
		}
		if file := env.InboxFile(); env.Digest() == "" || len(file) <= envelope.MaxSize && !env.Matches(file) {
			t.Fatalf("it changed when written as\n%s", file)
		}
		tree, _ := testutil.Must(codec.ParseYAML(data, envelope.MaxSize)).(jsonv.Object)
		tree = tree.Without("signature")
		key := sign.Key{ID: env.Header().From.String() + "#key-1", Public: signer.Public()}
		block := testutil.Must(sign.Sign(t.Context(), signer, key.ID, sign.Domain("flyway-v1:"+tree.Text("kind")), jsonv.Marshal(tree)))
		env, err = envelope.Parse(codec.YAML(tree.With("signature", record.Block(block).Object())))
		if errors.Is(err, envelope.ErrTooLarge) {
			return
		}
		testutil.Check(t, err)
		if body, err := env.Open(key); err == nil && body.Kind() != env.Header().Kind || err != nil && !errors.Is(err, envelope.ErrInvalidBody) {
			t.Fatalf("opened as %v, %v", body, err)
		}
	})
}

func FuzzParseRequirements(f *testing.F) {
	f.Add([]byte(typedRequirements))
	f.Add([]byte(`{"requirements":[{"id":"a","description":"b","rationale":null,"x":[1,{}]}]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		list, err := envelope.ParseRequirements(data)
		if err == nil {
			err = requiring(list).Validate(senderKey.ID)
		}
		if err != nil && !errors.Is(err, envelope.ErrInvalidBody) && !errors.Is(err, envelope.ErrTooLarge) {
			t.Fatal(err)
		}
	})
}
