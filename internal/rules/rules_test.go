package rules_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/gate"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/rules"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/internal/thread"
	"github.com/murmurations-ai/flyway-go/sign"
)

// These tests need no store: they put signals straight into a graph, and ask one rule.

var (
	us, them = did.MustParse("did:web:us.test"), did.MustParse("did:web:them.test")
	now      = time.Date(2026, 9, 1, 0, 0, 0, 0, time.UTC)
)

// signal returns what the gate makes of a draft between us and them.
func signal(d envelope.Draft) *gate.Signal {
	side := layout.SideOf(d.From == us)
	d.To = map[did.DID]did.DID{us: them, them: us}[d.From]
	signer := testutil.Signer(d.From.String())
	key := sign.Key{ID: d.From.String() + "#key-1", Public: signer.Public()}
	env := testutil.Must(envelope.Seal(context.Background(), signer, key.ID, d))
	return &gate.Signal{
		Header: env.Header(), Env: env, Body: testutil.Must(env.Open(key)), Side: side, Key: key, Standing: sign.Current,
	}
}

// graphOf needs no keys, since every signature is by a current one.
func graphOf(t *testing.T, signals ...*gate.Signal) *thread.Graph {
	g := thread.New(us, now)
	for _, s := range signals {
		g.Add(s)
	}
	recognized := func(did.DID) (thread.Trust, error) { return thread.Recognized, nil }
	testutil.Check(t, g.Finish(t.Context(), nil, recognized))
	return g
}

func proposalOf(id, purpose string) envelope.Proposal {
	d := testutil.Draft(id, us, them)
	d.Purpose = purpose
	terms := testutil.Must(testutil.Must(agreement.New(d)).Dated(now.Add(-time.Hour)))
	return envelope.Proposal{Type: envelope.TypeAgreement, Title: "Terms", Body: "As discussed.", Agreement: terms}
}

func ourExit(id string, at time.Time) *gate.Signal {
	return signal(envelope.Draft{ID: id, From: us, SentAt: at, Body: envelope.Exit{TargetType: envelope.TargetPeer}})
}

func TestCoSigning(t *testing.T) {
	first := signal(envelope.Draft{ID: "first", From: us, SentAt: now.Add(-time.Hour), Body: proposalOf("x", "One.")})
	soon := now.Add(time.Minute)
	for name, c := range map[string]struct {
		onFile   []*gate.Signal
		wantErr  error
		wantDate time.Time
	}{
		"nothing is in the way":           {nil, nil, now},
		"our signature holds the id":      {[]*gate.Signal{first}, inbox.ErrAgreementExists, now},
		"an exit has freed the id":        {[]*gate.Signal{first, ourExit("e", now.Add(-time.Minute))}, nil, now},
		"it is dated after our exit":      {[]*gate.Signal{ourExit("e", soon)}, nil, soon.Add(time.Millisecond)},
		"our exit is dated too far ahead": {[]*gate.Signal{ourExit("e", now.AddDate(0, 0, 2))}, inbox.ErrNotAllowed, now},
	} {
		p := proposalOf("x", "Two.")
		got, err := rules.CoSign(graphOf(t, c.onFile...), p.Agreement, envelope.Draft{To: them, SentAt: now, Body: p})
		if !errors.Is(err, c.wantErr) || err == nil && !got.Draft.SentAt.Equal(c.wantDate) {
			t.Errorf("%s: got the date %v and the error %v", name, got.Draft.SentAt, err)
		}
	}
}

func TestAnExitIsRepeatedOnlyIfItLeavesSomethingOpen(t *testing.T) {
	earlier := ourExit("e", now.Add(-time.Hour))
	draft := envelope.Draft{From: us, To: them, SentAt: now, Body: envelope.Exit{TargetType: envelope.TargetPeer}}
	if _, serves := rules.FinishExit(graphOf(t, earlier), draft, nil, nil); serves != earlier {
		t.Errorf("with nothing since the first exit, got %v", serves)
	}

	raised := now.Add(time.Minute) // by a clock that is ahead of ours
	tension := signal(envelope.Draft{ID: "t", From: them, SentAt: raised, Body: envelope.Tension{Conditions: "c", Effect: "e"}})
	if d, serves := rules.FinishExit(graphOf(t, earlier, tension), draft, nil, nil); serves != nil || !d.SentAt.After(raised) {
		t.Errorf("with a later tension, got %v and the date %v", serves, d.SentAt)
	}
}

func TestOnlyOurTensionsAndProposalsCanBeWithdrawn(t *testing.T) {
	tension := envelope.Tension{Conditions: "c", Effect: "e"}
	g := graphOf(t,
		signal(envelope.Draft{ID: "ours", From: us, SentAt: now, Body: tension}),
		signal(envelope.Draft{ID: "theirs", From: them, SentAt: now, Body: tension}),
		ourExit("exit", now.Add(-time.Hour)))
	for id, want := range map[string]error{
		"ours": nil, "theirs": inbox.ErrNotAllowed, "exit": inbox.ErrNotAllowed, "unknown": inbox.ErrNotFound,
	} {
		if steps, err := rules.WithdrawableSteps(g, id); !errors.Is(err, want) || (len(steps) == 1) != (want == nil) {
			t.Errorf("%s: got %v and %v", id, steps, err)
		}
	}
}

func TestTermsThatOnlyWeHaveSignedCannotBeConcluded(t *testing.T) {
	g := graphOf(t, signal(envelope.Draft{ID: "p", From: us, SentAt: now, Body: proposalOf("x", "One.")}))
	err := rules.CheckConcludable(g, testutil.Must(rules.Meant(g, "X")))
	if !errors.Is(err, inbox.ErrIncomplete) || !strings.Contains(err.Error(), them.String()) {
		t.Errorf("got %v", err)
	}
}
