package peers_test

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"iter"
	"strings"
	"testing"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/sign"
	"github.com/murmurations-ai/flyway-go/store"
)

// padded lists signatures that were never made, to lengthen a vouch list cheaply.
type padded struct {
	*inbox.Box
	round, extra int
}

func (p padded) Signatures(ctx context.Context, t *peers.Trust, signer did.DID) iter.Seq2[peers.Signature, error] {
	return func(yield func(peers.Signature, error) bool) {
		for i := range p.extra {
			sum := sha256.Sum256(fmt.Append(nil, p.round, i))
			yield(peers.Signature{Digest: base64.RawURLEncoding.EncodeToString(sum[:]), Standing: sign.Current, Kind: "tension"}, nil)
		}
		p.Box.Signatures(ctx, t, signer)(yield)
	}
}

func signalFile(t testing.TB, from, to *testutil.Party) []byte {
	return testutil.Must(from.Box.Tension(t.Context(), from.Signer, to.DID, envelope.Tension{Conditions: "a", Effect: "b"})).Envelope().InboxFile()
}

// aged returns a and b, after a has followed b's rotations, and a signal from before them.
func aged(t testing.TB, rotations, digests int) (a, b *testutil.Party, old []byte) {
	clock := &testutil.Clock{}
	a, b = testutil.NewParty(t, "a", clock), testutil.NewParty(t, "b", clock)
	testutil.Acquaint(t, a, b)
	old = signalFile(t, b, a)
	for i := range rotations {
		next := testutil.Signer(fmt.Sprint("b", i))
		testutil.Must(b.Registry.Rotate(t.Context(), b.Signer, padded{b.Box, i, digests / rotations}, peers.RotateOptions{Next: next}))
		b.Signer = next
	}
	a.Recognize(t, b)
	return a, b, old
}

type listReads struct {
	store.Store
	n *int
}

func (s listReads) Get(ctx context.Context, name string, limit int) ([]byte, error) {
	if strings.HasSuffix(name, ".txt") {
		*s.n++
	}
	return s.Store.Get(ctx, name, limit)
}

func TestOnePartOfAVouchListIsReadOnce(t *testing.T) {
	a, b, old := aged(t, 1, 50_000)
	reads := 0
	a = testutil.Over(t, listReads{a.Store, &reads}, "a", &testutil.Clock{})
	for i, file := range [][]byte{signalFile(t, b, a), old, old} {
		if testutil.Must(a.Box.Verify(t.Context(), file)); reads != min(i, 1) {
			t.Errorf("after %d signals, %d parts were read", i+1, reads)
		}
	}
}

func benchmarkVerify(b *testing.B, name string, at *testutil.Party, file []byte) {
	box := inbox.New(at.Store, at.Registry, inbox.Options{CacheBytes: -1})
	testutil.Must(box.Verify(b.Context(), file))
	b.Run(name, func(b *testing.B) {
		for b.Loop() {
			testutil.Must(box.Verify(b.Context(), file))
		}
	})
}

func BenchmarkLongKeyHistory(b *testing.B) {
	us, _, file := aged(b, 0, 0)
	benchmarkVerify(b, "no history", us, file)
	us, peer, old := aged(b, 100, 1_000_000)
	benchmarkVerify(b, "current key", us, signalFile(b, peer, us))
	benchmarkVerify(b, "first key", us, old)
}

func BenchmarkManyPeers(b *testing.B) {
	for _, n := range []int{100, 10_000} {
		us, _, file := aged(b, 0, 0)
		text := string(testutil.Must(us.Store.Get(b.Context(), peersFile, 1<<20)))
		_, entry, _ := strings.Cut(text, "\npeers:\n")
		// Only the sender's entry is verified, so the others need not be signed.
		list := []byte(text)
		for i := range n - 1 {
			list = append(list, strings.Replace(entry, "test:b", fmt.Sprint("test:b", i), 1)...)
		}
		testutil.Check(b, store.Put(b.Context(), us.Store, peersFile, list))
		benchmarkVerify(b, fmt.Sprint(n), us, file)
	}
}
