package scenarios_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/flywaytest"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/internal/testutil/pgtest"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/sign"
	"github.com/murmurations-ai/flyway-go/store"
	"github.com/murmurations-ai/flyway-go/store/postgres"
)

// A meddlingSigner calls meanwhile, if that is set, before it signs.
type meddlingSigner struct {
	sign.Signer
	meanwhile func()
}

func (s *meddlingSigner) Sign(ctx context.Context, message []byte) ([]byte, error) {
	if s.meanwhile != nil {
		s.meanwhile()
	}
	return s.Signer.Sign(ctx, message)
}

// withSigner returns another replica of a member, which has a signer and does not look for one.
func withSigner(m *flywaytest.Member) (*flyway.Murmuration, *meddlingSigner) {
	opts := m.Options
	signer := &meddlingSigner{Signer: must(opts.SignerFor(ctx, must(m.Identity(ctx)).Key()))}
	opts.Signer, opts.SignerFor = signer, nil
	return must(flyway.Open(ctx, opts)), signer
}

func TestWhatASendCostsOnPostgreSQL(t *testing.T) {
	db, statements := pgtest.Counting(t, pgtest.URL(t))
	net := flywaytest.New(t)
	a, b := net.AddOn("a", must(postgres.Open(ctx, db, "a"))), net.Add("b")
	net.Acquaint(a, b)
	replica, _ := withSigner(a)
	costs := func(what string, m *flyway.Murmuration, most int) {
		t.Helper()
		send := func() { delivered(m.Tension(ctx, b.DID(), overrun, nil)) }
		send()
		got := statements(send)
		t.Logf("%s: %d statements", what, got)
		if got > most {
			t.Errorf("%s: %d statements, want at most %d", what, got, most)
		}
	}
	const usual = 13
	costs("with a signer", replica, usual)
	costs("looking for the key", a.Murmuration, usual+1)
	must(a.Unrecognize(ctx, b.DID(), ""))
	must(a.Recognize(ctx, must(b.Identity(ctx)), nil))
	costs("to a peer that has an archive", replica, usual+18)
	b = net.Add("b2")
	net.Acquaint(a, b)
	for i := range 40 {
		must(a.Recognize(ctx, must(net.Add(fmt.Sprint("c", i)).Identity(ctx)), nil))
	}
	costs("with a long peers.yaml", replica, usual+4)
}

func TestASendOnPostgreSQLSeesWhatAnotherReplicaDoesWhileItSigns(t *testing.T) {
	for _, padding := range []int{0, 100_000} {
		net := flywaytest.New(t)
		s := must(postgres.Open(ctx, pgtest.Open(t), "a"))
		a, b, c := net.AddOn("a", s), net.Add("b"), net.Add("c")
		net.Acquaint(a, b, c)
		pad := func() {
			roster := must(s.Get(ctx, layout.Roster, limits.Peers))
			testutil.Check(t, store.Put(ctx, s, layout.Roster, fmt.Appendf(roster, "# %*s\n", padding, "")))
		}
		pad()
		replica, signer := withSigner(a)
		delivered(replica.Tension(ctx, b.DID(), overrun, nil))

		signer.meanwhile = func() { must(a.Unrecognize(ctx, b.DID(), "")); pad() }
		if sent := must(replica.Tension(ctx, b.DID(), overrun, nil)); !errors.Is(sent.Err, peers.ErrUnrecognized) {
			t.Errorf("to a peer that was just unrecognized: got error %v", sent.Err)
		}

		signer.meanwhile = func() { must(a.Rotate(ctx, &flyway.RotateOptions{Next: testutil.Signer("next")})) }
		if _, err := replica.Tension(ctx, c.DID(), overrun, nil); !errors.Is(err, peers.ErrWrongSigner) {
			t.Errorf("with a key that has just ended: got error %v", err)
		}
		for rec := range s.List(ctx, "flyway/outbox/c.test", limits.Record) {
			t.Errorf("the ended key's signal was written: %s", rec.Name)
		}
	}
}
