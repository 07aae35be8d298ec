package scenarios_test

import (
	"reflect"
	"strings"
	"testing"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/custom"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/proof"
)

type order struct {
	Ticket string `json:"ticket"`
	Hours  int    `json:"hours"`
	// These have the names of fields that the protocol acts on.
	Closes  []string `json:"closes"`
	EndDate string   `json:"endDate"`
}

func orderOf(hours int) custom.Fields {
	return must(custom.New(order{Ticket: "007", Hours: hours, Closes: []string{"x"}, EndDate: "03/04/2020"}))
}

func TestCustomFieldsArriveInEachKindAndCountInAnIdempotencyKey(t *testing.T) {
	a, b, _, _ := four(t)
	must(b.Tension(ctx, a.DID(), overrun, nil))
	subject := a.next(t)
	for kind, send := range map[string]func(custom.Fields, *flyway.SendOptions) (*flyway.Sent, error){
		"tension": func(f custom.Fields, o *flyway.SendOptions) (*flyway.Sent, error) {
			return a.Tension(ctx, b.DID(), flyway.Tension{Conditions: "c", Effect: "e", Custom: f}, o)
		},
		"proposal": func(f custom.Fields, o *flyway.SendOptions) (*flyway.Sent, error) {
			return a.Propose(ctx, b.DID(), flyway.Proposal{Type: "project", Title: "t", Body: "b", Custom: f}, o)
		},
		"response": func(f custom.Fields, o *flyway.SendOptions) (*flyway.Sent, error) {
			return a.Respond(ctx, subject, flyway.Response{Decision: flyway.Acknowledge, Custom: f}, o)
		},
		"exit": func(f custom.Fields, o *flyway.SendOptions) (*flyway.Sent, error) {
			return a.Exit(ctx, b.DID(), flyway.Exit{TargetType: envelope.TargetProject, Target: "p", Custom: f}, o)
		},
	} {
		once := &flyway.SendOptions{IdempotencyKey: kind}
		sent := delivered(send(orderOf(3), once))
		got := must(b.Inbox().Verify(ctx, must(b.Store.Get(ctx, layout.Inbox.Signal(a.DID(), sent.ID()), 1<<20))))
		if fields := reflect.ValueOf(got.Body()).FieldByName("Custom").Interface(); fields != orderOf(3) {
			t.Errorf("%s: got %v", kind, fields)
		}
		if again := delivered(send(orderOf(3), once)); again.ID() != sent.ID() {
			t.Errorf("%s: the same key sent another", kind)
		}
		wantError(t, errOf(send(orderOf(4), once)), inbox.ErrIdempotencyKey)
		wantError(t, errOf(send(custom.Fields{}, once)), inbox.ErrIdempotencyKey)
	}
}

func TestCustomFieldsOfTermsAreCoSignedAndCompared(t *testing.T) {
	a, b, c, _ := four(t)
	with := func(id string, hours int) flyway.Proposal {
		d := testutil.Draft(id, a.DID(), b.DID(), c.DID())
		d.Custom = orderOf(hours)
		return flyway.Proposal{Type: "agreement", Title: "t", Body: "b", Agreement: must(agreement.New(d))}
	}
	a.agrees(with("x", 3), b, c)
	terms := must(proof.Verify(ctx, must(c.Export(ctx, "x", nil)))).Terms
	if terms.Custom() != orderOf(3) || len(terms.Doubts()) > 0 || must(agreement.Parse([]byte(must(b.Amendment(ctx, "x")).String()))).Custom() != orderOf(3) {
		t.Errorf("got %v, with the doubts %q", terms.Custom(), terms.Doubts())
	}
	changes := agreement.Compare(terms, a.amending("x", with("y", 4)).Agreement)
	if len(changes) != 1 || changes[0].Path != "/customFields/hours" {
		t.Errorf("the changes are %+v", changes)
	}
}

func TestAnExitsCustomFieldsGoOnlyWhereItsReasonDoes(t *testing.T) {
	a, b, c, _ := four(t)
	a.agrees(charter("x", "Three.", a, b, c), b, c)
	a.agrees(charter("y", "Three more.", a, b, c), b, c)
	for _, test := range []struct {
		exit   flyway.Exit
		others custom.Fields
	}{
		{flyway.Exit{TargetType: envelope.TargetAgreement, Target: "x", Custom: orderOf(1)}, orderOf(1)},
		{flyway.Exit{TargetType: envelope.TargetPeer, Custom: orderOf(1)}, custom.Fields{}},
	} {
		sent := must(a.Exit(ctx, b.DID(), test.exit, nil))
		if sent.Signal.Body().(flyway.Exit).Custom != orderOf(1) || len(sent.Others) == 0 {
			t.Fatalf("got %+v", sent)
		}
		for _, other := range sent.Others {
			if got := other.Signal.Body().(flyway.Exit).Custom; got != test.others {
				t.Errorf("leaving the %s tells %s of %v", test.exit.TargetType, other.Signal.To(), got)
			}
		}
	}
}

func TestPeopleSeeAndApproveCustomFields(t *testing.T) {
	a, b, _, _ := four(t)
	a = a.ruled(b)
	with := func(hours int) flyway.Proposal { p := directive; p.Custom = orderOf(hours); return p }
	d, other := drafted(a.Propose(ctx, b.DID(), with(3), nil)), drafted(a.Propose(ctx, b.DID(), with(4), nil))
	if shown := must(a.keyless().Draft(ctx, d.ID)); shown.Proposal.Custom != orderOf(3) || d.Digest == other.Digest {
		t.Fatalf("people are shown %+v", shown.Proposal)
	}
	a.approves(d, ann, bo)
	if got := b.next(t).Body().(flyway.Proposal).Custom; got != orderOf(3) {
		t.Errorf("the proposal has %v", got)
	}

	must(b.Propose(ctx, a.DID(), with(5), nil))
	d = drafted(a.Respond(ctx, a.next(t), flyway.Response{Decision: flyway.Accept, Custom: orderOf(6)}, nil))
	accept := a.approves(d, ann, bo).Sent.Signal.Body().(flyway.Response)
	if d.Proposal.Custom != orderOf(5) || d.Custom != orderOf(6) || accept.Custom != orderOf(6) {
		t.Errorf("people saw %v and %v, and the accept has %v", d.Proposal.Custom, d.Custom, accept.Custom)
	}

	leave := func(hours int) *flyway.Draft {
		return drafted(a.Exit(ctx, b.DID(), flyway.Exit{TargetType: envelope.TargetPeer, Custom: orderOf(hours)}, nil))
	}
	d, other = leave(7), leave(8)
	exit := a.approves(d, ann, bo).Sent.Signal.Body().(flyway.Exit)
	if d.Custom != orderOf(7) || d.ID == other.ID || exit.Custom != orderOf(7) {
		t.Errorf("people saw %v, and the exit has %v", d.Custom, exit.Custom)
	}
}

func TestAPeersOddCustomFieldsLeaveItsSignalValidButAreNotPassedOn(t *testing.T) {
	clock := &testutil.Clock{}
	us, peer := testutil.NewParty(t, "a", clock), testutil.NewParty(t, "b", clock)
	testutil.Acquaint(t, us, peer)
	proposal := directive
	proposal.Custom = orderOf(1)
	sent := must(peer.Propose(ctx, peer.Signer, us.DID, proposal))
	for _, value := range []any{"text", []any{1.0}, jsonv.Object{{Key: "n", Value: 1e18}}, jsonv.Texts("s", strings.Repeat("a", 70_000))} {
		got := must(us.Box.Verify(ctx, testutil.ForgeryOf(sent).Set("body/customFields", value).SignedBy(peer))).Body().(flyway.Proposal)
		wantError(t, got.Custom.Decode(new(order)), custom.ErrInvalid)
		wantError(t, errOf(us.Propose(ctx, us.Signer, peer.DID, got)), custom.ErrInvalid)
	}
}
