package sign_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/sign"
)

// recordOf returns a record whose message under a domain has exactly this many bytes.
func recordOf(domain sign.Domain, size int) []byte {
	const frame = `{"body":{"reason":"%s"},"id":"x"}`
	return fmt.Appendf(nil, frame, strings.Repeat("a", size-len(domain)-1-len(frame)+len("%s")))
}

func TestOnlyWhatIsTooLongIsSignedByItsDigest(t *testing.T) {
	for _, says := range []bool{true, false} {
		signer := testutil.Limited(testutil.Signer("a"), says)
		key := sign.Key{ID: "k", Public: signer.Public()}
		for size, want := range map[int]string{4096: "flyway-v1:archive", 4097: "flyway-v1:archive-digest"} {
			record := recordOf(sign.Archive, size)
			block := testutil.Must(sign.Sign(t.Context(), signer, "k", sign.Archive, record))
			if err := key.Verify(sign.Archive, record, block); err != nil || block.Domain != want {
				t.Errorf("%d bytes are signed under %s, want %s: %v", size, block.Domain, want, err)
			}
		}
		for _, domain := range []sign.Domain{sign.EntityStatement, sign.Tension, sign.Proposal, sign.Respond, sign.Exit, sign.Agreement, "mine"} {
			testutil.Must(sign.Sign(t.Context(), signer, "k", domain, recordOf(domain, 4096)))
			_, err := sign.Sign(t.Context(), signer, "k", domain, recordOf(domain, 4097))
			e, ok := errors.AsType[*sign.TooLongError](err)
			if !ok || e.Size != 4097 || e.Domain != domain || e.Field != "body.reason" || (e.Limit == 4096) != says || (e.Err == nil) != says {
				t.Errorf("%s: got %#v", domain, err)
			}
		}
	}
}

func TestASignatureOfADigestPassesForNothingElse(t *testing.T) {
	signer := testutil.Limited(testutil.Signer("a"), true)
	key, record := sign.Key{ID: "k", Public: signer.Public()}, recordOf(sign.Archive, 5000)
	standIn := fmt.Appendf(nil, `{"digest":%q}`, testutil.Must(sign.Digest(record)))
	ofDigest := testutil.Must(sign.Sign(t.Context(), signer, "k", sign.Archive, record))
	ofStandIn := testutil.Must(sign.Sign(t.Context(), signer, "k", sign.Archive, standIn))
	ofTension := testutil.Must(sign.Sign(t.Context(), signer, "k", "flyway-v1:tension-digest", standIn))
	under := func(b sign.Block, domain string) sign.Block { b.Domain = domain; return b }
	for name, err := range map[string]error{
		"another record":                key.Verify(sign.Archive, recordOf(sign.Archive, 5001), ofDigest),
		"another kind":                  key.Verify(sign.Recognition, record, under(ofDigest, "flyway-v1:recognition-digest")),
		"a record that looks like one":  key.Verify(sign.Archive, standIn, under(ofDigest, "flyway-v1:archive")),
		"the reverse":                   key.Verify(sign.Archive, record, under(ofStandIn, "flyway-v1:archive-digest")),
		"a kind that has to come whole": key.Verify(sign.Tension, record, ofTension),
	} {
		if !errors.Is(err, sign.ErrInvalid) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

// A flakySigner fails for as many calls as it has outages left, and notes the longest message.
type flakySigner struct {
	sign.Signer
	outages, longest int
}

var errOutage = errors.New("the service is unavailable")

func (s *flakySigner) Sign(ctx context.Context, message []byte) ([]byte, error) {
	s.longest = max(s.longest, len(message))
	if s.outages--; s.outages >= 0 {
		return nil, errOutage
	}
	return s.Signer.Sign(ctx, message)
}

func TestAnOutageIsNotTakenForALimit(t *testing.T) {
	record := recordOf(sign.Archive, 5000)
	block, err := sign.Sign(t.Context(), &flakySigner{Signer: testutil.Signer("a"), outages: 1}, "k", sign.Archive, record)
	if err != nil || block.Domain != string(sign.Archive) {
		t.Errorf("after one failure it is signed under %q: %v", block.Domain, err)
	}
	_, err = sign.Sign(t.Context(), &flakySigner{Signer: testutil.Signer("a"), outages: 2}, "k", sign.Archive, record)
	if _, tooLong := errors.AsType[*sign.TooLongError](err); tooLong || !errors.Is(err, errOutage) {
		t.Errorf("got %v", err)
	}
}

func TestOnlyASignerThatSaysSoIsOfferedAVeryLongArchive(t *testing.T) {
	record, silent := recordOf(sign.Archive, 300<<10), &flakySigner{Signer: testutil.Signer("a")}
	if testutil.Must(sign.Sign(t.Context(), silent, "k", sign.Archive, record)); silent.longest > 256 {
		t.Errorf("it was offered %d bytes", silent.longest)
	}
	if block := testutil.Must(sign.Sign(t.Context(), testutil.Signer("a"), "k", sign.Archive, record)); block.Domain != string(sign.Archive) {
		t.Errorf("a key in this process signed under %s", block.Domain)
	}
}
