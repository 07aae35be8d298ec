package roster_test

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/internal/roster"
	"github.com/murmurations-ai/flyway-go/sign"
)

var us = did.MustParse("did:web:us.example")

// entry returns an entry whose signature is just its name.
func entry(name, note string) jsonv.Object {
	id := did.MustParse("did:web:" + name + ".example")
	public, _ := ed25519.NewKeyFromSeed(bytes.Repeat([]byte(name), 32)).Public().(ed25519.PublicKey)
	e := roster.Entry{
		DID: id, Name: name, Mode: "async", Fingerprint: "of " + name, Note: note,
		Key: sign.Key{ID: id.String() + "#key-1", Public: public}, RecognizedAt: time.Unix(1e9, 0),
	}
	block := sign.NewBlock("our-key", sign.Recognition, name)
	return e.Tree(us).With("signature", record.Block(block).Object())
}

func parse(t *testing.T, data []byte) *roster.File {
	t.Helper()
	f, err := roster.Parse(data)
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func encode(trees ...jsonv.Object) []byte { return new(roster.File).Encode(trees) }

func TestOnlyAMissingFileOrAnEmptyListHasNoPeers(t *testing.T) {
	for _, data := range [][]byte{nil, roster.Empty(), []byte("schema: flyway-peers-v0\npeers:\n")} {
		if got := parse(t, data).Peers; len(got) != 0 {
			t.Errorf("%q lists %v", data, got)
		}
	}
	for text, cause := range map[string]string{"": "empty", "schema: flyway-peers-v0\n": "peers is missing"} {
		if _, err := roster.Parse([]byte(text)); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%q: got %v, want an error about %q", text, err, cause)
		}
	}
}

func TestEntriesThatDisagreeAreAmbiguousUntilReplaced(t *testing.T) {
	a, b := entry("a", ""), entry("b", "")
	f := parse(t, encode(a, b, entry("a", "Other."), b))
	if len(f.Peers) != 2 || !f.Peers[0].Ambiguous || f.Peers[1].Ambiguous {
		t.Fatalf("got %+v", f.Peers)
	}
	next := entry("a", "New.")
	if got, err := f.With(f.Peers[0].DID, next); err != nil || !bytes.Equal(got, encode(next, b, b)) {
		t.Errorf("got\n%s%v", got, err)
	}
}

// signed is a verifier for which exactly these entries are ours.
type signed []jsonv.Object

func (s signed) SignedByUs(_ context.Context, tree jsonv.Object) (bool, error) {
	return slices.ContainsFunc(s, func(ours jsonv.Object) bool { return roster.Same(ours, tree) }), nil
}

func (signed) OwnKeyIDs(context.Context) ([]string, error) { return []string{"our-key"}, nil }

func TestRecoverPartsEntriesThatAMergeRanTogether(t *testing.T) {
	ours := signed{entry("a", "Two\nlines."), entry("b", "")}
	// The first signature is moved to the end, as when git shares the last lines of two entries.
	const line = "      signature: a\n"
	text := string(encode(ours...))
	if !strings.Contains(text, line) {
		t.Fatalf("the file is\n%s", text)
	}
	text = strings.Replace(text, line, "", 1) + line

	got, err := roster.Recover(t.Context(), []byte(text), ours)
	if err != nil || len(got.Entries) != 2 || !slices.Equal(got.Named, []string{"did:web:a.example", "did:web:b.example"}) {
		t.Fatalf("got %+v, %v", got, err)
	}
	if missing := got.Missing(parse(t, encode(ours[1]))); len(missing) != 1 || !roster.Same(missing[0], ours[0]) {
		t.Errorf("missing: %v", missing)
	}
}
