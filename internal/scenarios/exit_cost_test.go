package scenarios_test

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/store"
)

// A signalReads store counts the signals and agreement files that are read by name.
type signalReads struct {
	*store.Memory
	count atomic.Int64
}

func (s *signalReads) Get(ctx context.Context, name string, limit int) ([]byte, error) {
	for _, dir := range []string{string(layout.Inbox), string(layout.Outbox), layout.Agreements} {
		if strings.HasPrefix(name, dir) {
			s.count.Add(1)
		}
	}
	return s.Memory.Get(ctx, name, limit)
}

// withAgreements returns a, which has the options, and b, with so many agreements between them.
func withAgreements(t testing.TB, opts flyway.Options, agreements int) (a, b member) {
	opts.Signer, opts.HTTPClient = testutil.Signer("a"), testutil.OfflineClient()
	a, b = create(t, profile("a"), opts), create(t, profile("b"), flyway.Options{})
	acquaint(t, a, b)
	for n := range agreements {
		id := fmt.Sprint("g", n)
		offer := delivered(b.Propose(ctx, a.DID(), finalTerms(id, a, b), a.direct()))
		delivered(a.Respond(ctx, a.copyOf(offer), flyway.Response{Decision: flyway.Accept}, b.direct()))
		must(a.Conclude(ctx, id, nil, nil))
	}
	return a, b
}

func (m member) copyOf(s *flyway.Signal) *flyway.Signal {
	return must(m.Inbox().Get(ctx, s.From(), s.To(), s.ID()))
}

func (m member) leavesPeer(peer member) {
	exit := flyway.Exit{TargetType: envelope.TargetPeer, Target: peer.DID().String()}
	must(m.Leave(ctx, []flyway.Recipient{{DID: peer.DID()}}, exit, peer.direct()))
}

func TestAPeersExitDoesNotMakeLaterCallsReadWhatItClosed(t *testing.T) {
	t.Parallel()
	const agreements = 30
	reads := &signalReads{Memory: store.NewMemory()}
	a, b := withAgreements(t, flyway.Options{Store: reads}, agreements)
	b.leavesPeer(a)
	closed := 0
	for _, e := range testutil.Collect(t, a.Events(ctx, "")) {
		if e.State == "closed" {
			closed++
		}
	}
	if closed != agreements {
		t.Fatalf("the exit closed %d agreements", closed)
	}
	tension := a.copyOf(delivered(b.Tension(ctx, a.DID(), overrun, a.direct())))
	for name, call := range map[string]func(){
		"an answer":     func() { delivered(a.Respond(ctx, tension, acknowledge, b.direct())) },
		"a thread":      func() { must(a.Thread(ctx, tension.ID())) },
		"one agreement": func() { must(a.Agreement(ctx, "g0")) },
		"new terms":     func() { delivered(a.Propose(ctx, b.DID(), finalTerms("anew", a, b), b.direct())) },
		"what waits":    func() { testutil.Collect(t, a.Waiting(ctx)) },
	} {
		before := reads.count.Load()
		if call(); reads.count.Load()-before >= agreements {
			t.Errorf("%s reads %d records", name, reads.count.Load()-before)
		}
	}
}

// BenchmarkAnsweringAPeerThatLeft has 300 agreements with the peer, in a folder. It opens the
// folder for each answer, as the command does.
func BenchmarkAnsweringAPeerThatLeft(b *testing.B) {
	answering := func(left bool) func() {
		m, peer := withAgreements(b, flyway.Options{Dir: b.TempDir()}, 300)
		if left {
			peer.leavesPeer(m)
		}
		must(m.Agenda(ctx, nil))
		return justOpened(m, func(opened *flyway.Murmuration) {
			tension := m.copyOf(delivered(peer.Tension(ctx, m.DID(), overrun, m.direct())))
			testutil.Collect(b, opened.Waiting(ctx))
			delivered(opened.Respond(ctx, tension, acknowledge, peer.direct()))
		})
	}
	sideBySide(b, []string{"stayed", "left"}, answering(false), answering(true))
}
