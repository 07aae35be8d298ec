package scenarios_test

import (
	"crypto/ed25519"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/transport"
)

// sideBySide times the works in turn within each iteration, so that a change in
// the machine's speed affects all alike, and reports each against the first.
func sideBySide(b *testing.B, names []string, works ...func()) {
	spent := make([]time.Duration, len(works))
	for b.Loop() {
		for i, work := range works {
			start := time.Now()
			work()
			spent[i] += time.Since(start)
		}
	}
	b.ReportMetric(0, "ns/op")
	for i, name := range names {
		b.ReportMetric(float64(spent[i].Microseconds())/float64(b.N), "µs/"+name)
		if i > 0 {
			b.ReportMetric(float64(spent[i])/float64(spent[0]), name+"/"+names[0])
		}
	}
}

// tensionFile returns the nth tension from b to a, of about a kilobyte.
func tensionFile(n int) []byte {
	return must(envelope.Seal(ctx, testutil.Signer("b"), profile("b").DID.String()+"#key-1", envelope.Draft{
		ID: fmt.Sprintf("%013d-0123abcd", n), From: profile("b").DID, To: profile("a").DID, SentAt: time.Now(),
		Body: flyway.Tension{
			Conditions: fmt.Sprintf("Sprint review number %d ran more than ninety minutes over its planned slot, as the last four did.", n),
			Effect:     "The retrospective is compressed, or skipped entirely, in those weeks.",
			Relevance:  "Both murmurations rely on retrospectives to surface tensions between circles early.",
		},
	})).InboxFile()
}

// withTensions returns a in a folder, with n tensions from b in its inbox.
func withTensions(b *testing.B, n int) member {
	a := create(b, profile("a"), flyway.Options{Dir: b.TempDir(), Signer: testutil.Signer("a")})
	b.Cleanup(func() { testutil.Check(b, a.Close()) })
	acquaint(b, a, create(b, profile("b"), flyway.Options{}))
	testutil.Check(b, os.MkdirAll(filepath.Join(a.Dir, filepath.Dir(inbox.Path(profile("b").DID, "x"))), 0o777))
	var wg sync.WaitGroup
	for worker := range runtime.NumCPU() {
		wg.Go(func() {
			for i := worker; i < n; i += runtime.NumCPU() {
				name := inbox.Path(profile("b").DID, fmt.Sprintf("%013d-0123abcd", i))
				must(0, os.WriteFile(filepath.Join(a.Dir, name), tensionFile(i), 0o644))
			}
		})
	}
	wg.Wait()
	return a
}

func BenchmarkGate(b *testing.B) { gateAgainstEd25519(b, "") }

// A file that is not in our layout is read by yaml.v3.
func BenchmarkGateReformatted(b *testing.B) { gateAgainstEd25519(b, "---\n") }

func gateAgainstEd25519(b *testing.B, firstLine string) {
	a := create(b, profile("a"), flyway.Options{CacheBytes: -1})
	acquaint(b, a, create(b, profile("b"), flyway.Options{}))
	file, key := append([]byte(firstLine), tensionFile(0)...), testutil.Key("b")
	payload := must(must(envelope.Parse(file)).MarshalJSON())
	signature, public := ed25519.Sign(key, payload), key.Public().(ed25519.PublicKey)
	signer := must(jose.NewSigner(jose.SigningKey{Algorithm: jose.EdDSA, Key: key}, nil))
	jws := must(must(signer.Sign(payload)).CompactSerialize())

	b.ReportAllocs()
	sideBySide(b, []string{"ed25519", "gate", "jws"},
		func() {
			if !ed25519.Verify(public, payload, signature) {
				b.Fatal("the signature does not verify")
			}
		},
		func() { must(a.Inbox().Verify(ctx, file)) },
		func() { must(must(jose.ParseSignedCompact(jws, []jose.SignatureAlgorithm{jose.EdDSA})).Verify(public)) })
}

func checkAll(m *flyway.Murmuration) {
	for r, err := range m.Check(ctx, flyway.Filter{}) {
		if must(r, err).Refusal != nil {
			panic(r.Refusal)
		}
	}
}

func BenchmarkCheckAgain(b *testing.B) {
	a := withTensions(b, 10_000)
	checkAll(a.Murmuration)
	sideBySide(b, []string{"again", "first"},
		func() { checkAll(a.Murmuration) },
		func() {
			fresh := must(flyway.Open(ctx, a.Options))
			checkAll(fresh)
			testutil.Check(b, fresh.Close())
		})
}

// BenchmarkFirstCheck times the whole command on 10,000 signals. It compares it
// with the programs that these variables name, where they are set:
//
//	FLYWAY_BENCH_RELEASE  an earlier build of the command
//	FLYWAY_BENCH_OTHER    another implementation, run as PROGRAM verify FOLDER
func BenchmarkFirstCheck(b *testing.B) {
	run := func(program string, args ...string) func() {
		return func() {
			cmd := exec.CommandContext(b.Context(), program, args...)
			cmd.Stderr = os.Stderr
			testutil.Check(b, cmd.Run())
		}
	}
	dir, command := withTensions(b, 10_000).Dir, filepath.Join(b.TempDir(), "flyway.exe")
	run("go", "build", "-o", command, testutil.Path("examples/flyway"))()
	names, works := []string{"check"}, []func(){run(command, "-C", dir, "check")}
	if release := os.Getenv("FLYWAY_BENCH_RELEASE"); release != "" {
		names, works = append(names, "release"), append(works, run(release, "-C", dir, "check"))
	}
	if other := os.Getenv("FLYWAY_BENCH_OTHER"); other != "" {
		names, works = append(names, "other"), append(works, run(other, "verify", dir))
	}
	sideBySide(b, names, works...)
}

func BenchmarkLongHistory(b *testing.B) {
	short, long := withTensions(b, 100), withTensions(b, 100_000)
	peer := create(b, profile("b"), flyway.Options{})
	via := &flyway.SendOptions{Via: transport.ToStore(peer.Store), Force: true}
	const most = 2000 // iterations, for which signals are made ahead
	var files [][]byte
	for i := range most {
		files = append(files, tensionFile(1_000_000+i))
	}
	for _, work := range []struct {
		name string
		do   func(m member, i int)
	}{
		{"receive", func(m member, i int) { _, _, err := m.Inbox().Receive(ctx, files[i%most]); must(0, err) }},
		{"send", func(m member, _ int) { delivered(m.Tension(ctx, peer.DID(), overrun, via)) }},
		{"respond", func(m member, i int) {
			subject := must(m.Inbox().Get(ctx, peer.DID(), m.DID(), fmt.Sprintf("%013d-0123abcd", i%100)))
			delivered(m.Respond(ctx, subject, acknowledge, via))
		}},
	} {
		b.Run(work.name, func(b *testing.B) {
			i := 0
			sideBySide(b, []string{"100", "100000"}, func() { work.do(short, i) }, func() { work.do(long, i); i++ })
		})
	}
}
