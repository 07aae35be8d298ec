package scenarios_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/sign"
	"github.com/murmurations-ai/flyway-go/transport"
)

// rotate gives a party a new key, which the peers follow.
func (p *party) rotate(opts flyway.RotateOptions, force bool, peers ...party) {
	opts.Next = testutil.Signer(fmt.Sprint(p.DID(), p.net.clock.Now()))
	must(p.Rotate(ctx, &opts))
	p.Signer = opts.Next
	p.Murmuration = must(flyway.Open(ctx, p.Options))
	for _, peer := range peers {
		must(peer.Recognize(ctx, must(p.Identity(ctx)), &flyway.RecognizeOptions{Force: force}))
	}
}

func (p party) wantThread(id string, state inbox.ThreadState, turn inbox.Turn) *inbox.Conversation {
	p.t.Helper()
	got := must(p.Thread(ctx, id))
	if got.State != state || got.Turn != turn {
		p.t.Fatalf("%s has %+v, want %s and the turn of %s", p.DID(), got.Thread, state, turn)
	}
	return got
}

func TestAStolenKeysSignalsCountForNothing(t *testing.T) {
	a, b, _, _ := four(t)
	a.agrees(charter("kept", "Honest.", a, b), b)
	a.agrees(charter("amended", "Honest.", a, b), b)
	tension := delivered(b.Tension(ctx, a.DID(), overrun, nil))
	thief := a.clone()
	thief.answers(flyway.Dissolve)
	forged := delivered(thief.Tension(ctx, b.DID(), flyway.Tension{Conditions: "Pay the thief.", Effect: "Or else."}, nil))
	must(b.Respond(ctx, b.next(t), acknowledge, thief.direct()))
	delivered(thief.Propose(ctx, b.DID(), thief.amending("amended", charter("theirs", "Forged.", a, b)), nil))
	must(b.Materialize(ctx, delivered(b.Respond(ctx, b.next(t), flyway.Response{Decision: flyway.Accept}, thief.direct()))))
	wantState(inbox.AgreementSuperseded, "amended", b)
	delivered(thief.Propose(ctx, b.DID(), charter("unanswered", "Forged.", a, b), nil))

	a.rotate(flyway.RotateOptions{Stolen: true}, false, b)
	_, err := b.Agreement(ctx, "unanswered")
	wantError(t, err, inbox.ErrNotFound)
	b.wantThread(tension.ID(), inbox.ThreadOpen, inbox.TurnThem)
	if got := b.wantThread(forged.ID(), inbox.ThreadDisowned, inbox.TurnNobody); got.Title != "" || len(got.Signals) != 1 || got.Steps[0].Standing != sign.Disowned {
		t.Errorf("got %+v", got)
	}
	wantState(inbox.AgreementAgreed, "kept", b)
	wantState(inbox.AgreementDisputed, "theirs", b)
	wantState(inbox.AgreementDisputed, "amended", b)
	if got := must(b.Status(ctx)); got.Disowned != 4 || got.Flagged != 4 {
		t.Errorf("got %+v", got)
	}
	_, _, err = b.Inbox().Receive(ctx, forged.Envelope().InboxFile())
	wantError(t, err, inbox.ErrBadSignature)

	// An honest amendment settles one dispute, and an exit the other.
	must(b.Leave(ctx, nil, flyway.Exit{TargetType: "agreement", Target: "theirs"}, nil))
	a.answers(flyway.Acknowledge)
	a.agrees(a.amending("amended", charter("ours", "Honest again.", a, b)), b)
	wantState(inbox.AgreementClosed, "theirs", b)
	wantState(inbox.AgreementSuperseded, "amended", a, b)
	wantState(inbox.AgreementAgreed, "ours", a, b)
}

func TestAnAnswerToOurDisownedSignalIsRefused(t *testing.T) {
	a, b, _, _ := four(t)
	forged := delivered(a.Tension(ctx, b.DID(), overrun, nil))
	answer := b.answers(flyway.Acknowledge).Signal
	a.rotate(flyway.RotateOptions{Stolen: true, Disown: []string{forged.ID()}}, false, b)
	_, err := a.Inbox().Verify(ctx, answer.Envelope().InboxFile())
	wantError(t, err, inbox.ErrUnknownSubject)
}

func TestAHeldSignalKeepsItsStateAndWaitsForNobody(t *testing.T) {
	a, b, _, _ := four(t)
	forgetful := a.clone()
	a.agrees(charter("x", "Signed elsewhere.", a, b), b)
	tension := delivered(a.Tension(ctx, b.DID(), overrun, nil))
	subject := b.next(t)
	late := a.clone()
	a.net.down[b.DID()] = true
	unseen := must(late.Propose(ctx, b.DID(), charter("y", "Too late.", a, b), nil)).Signal

	// Leaving its consent off the list does not take it back.
	forgetful.rotate(flyway.RotateOptions{}, false, b)
	wantState(inbox.AgreementAgreed, "x", b)
	if got := b.wantThread(tension.ID(), inbox.ThreadOpen, inbox.TurnNobody); got.Signals[0].Standing() != sign.Held || got.Waiting != nil {
		t.Errorf("got %+v", got)
	}
	b.refuses(inbox.ErrBadSignature, tension.ID(), func() error { _, err := b.Respond(ctx, subject, acknowledge, nil); return err })

	// A co-signature that was not on file when the key ended is stray.
	terms := envelope.FinalTerms(unseen.Body())
	theirs, _ := unseen.Envelope().CoSignature()
	ours := agreement.Signature{Participant: b.DID(), SignedAt: theirs.SignedAt, KeyID: b.DID().String() + "#key-1"}
	ours.Signature = must(sign.Sign(ctx, b.Signer, ours.KeyID, sign.Agreement, terms.Target())).Signature
	_, err := b.VerifyAgreement(ctx, must(agreement.Encode(terms, []agreement.Signature{theirs, ours})))
	wantError(t, err, agreement.ErrInvalid)
}

func TestASendThatLosesToARotationIsNotDelivered(t *testing.T) {
	a, b, _, _ := four(t)
	slow := a
	slow.Signer = signerFunc{a.Signer, func() { a.rotate(flyway.RotateOptions{}, false, b) }}
	_, err := must(flyway.Open(ctx, slow.Options)).Tension(ctx, b.DID(), overrun, nil)
	wantError(t, err, peers.ErrWrongSigner)
	if got := must(b.Status(ctx)); got.Verified+got.Flagged > 0 {
		t.Errorf("got %+v", got)
	}
}

// A signerFunc does something else before it signs.
type signerFunc struct {
	sign.Signer
	first func()
}

func (s signerFunc) Sign(ctx context.Context, message []byte) ([]byte, error) {
	s.first()
	return s.Signer.Sign(ctx, message)
}

func TestAConclusionWaitsForASignersRotationToBeFollowed(t *testing.T) {
	a, b, c, _ := four(t)
	must(a.ProposeToAll(ctx, to(b, c), charter("x", "Rotating.", a, b, c), nil))
	c.rotate(flyway.RotateOptions{}, false, a)
	b.answers(flyway.Accept)
	c.answers(flyway.Accept)
	a.rotate(flyway.RotateOptions{}, false, b, c)
	must(a.Conclude(ctx, "x", nil, nil))
	b.refuses(inbox.ErrIncomplete, "changed its key, recognize it again", b.concluding("x"))
	must(b.Recognize(ctx, must(c.Identity(ctx)), nil))
	if testutil.Check(t, b.concluding("x")()); !bytes.Equal(a.file("x"), b.file("x")) {
		t.Errorf("B has\n%s", b.file("x"))
	}
}

// sealedBy signs a draft whatever the rules say, and puts it on file on both sides.
func sealedBy(from, to party, d envelope.Draft) {
	d.From, d.To = from.DID(), to.DID()
	env := must(envelope.Seal(ctx, from.Signer, from.DID().String()+"#key-1", d))
	must(transport.ToStore(to.Store).Deliver(ctx, transport.Parcel{From: d.From, To: d.To, ID: d.ID, Data: env.InboxFile()}))
	testutil.Check(from.t, from.Store.Create(ctx, "flyway/outbox/"+to.DID().Path()+"/"+d.ID+".yaml", env.OutboxFile()))
}

func TestAnAmendmentThatOlderSoftwareSignedCannotDropAParty(t *testing.T) {
	a, b, c, _ := four(t)
	a.agrees(charter("v1", "Three.", a, b, c), b, c)
	p := charter("v2", "Two.", a, b)
	p.Agreement = must(agreement.Parse(fmt.Appendf(nil, "%samends:\n  id: v1\n  digest: %q\n", p.Agreement, must(a.Agreement(ctx, "v1")).Terms.Digest())))
	sealedBy(a, b, envelope.Draft{ID: "proposal", SentAt: a.net.clock.Now(), Body: p})
	b.refuses(inbox.ErrNotAllowed, "must include", b.accepting(b.next(t)))
	sealedBy(b, a, envelope.Draft{
		ID: "accept", SentAt: a.net.clock.Now(), Refs: envelope.Refs{ProposalID: "proposal"},
		Body: flyway.Response{Decision: flyway.Accept}, Accepts: envelope.FinalTerms(b.next(t).Body()),
	})
	wantState(inbox.AgreementDisputed, "v2", a, b)
	wantState(inbox.AgreementAgreed, "v1", a, b, c)
}

func TestAnAmendmentWithdrawnBeforeItIsConcludedReplacesNothing(t *testing.T) {
	a, b, c, _ := four(t)
	a.agrees(charter("v1", "One.", a, b, c), b, c)
	sent := must(a.ProposeToAll(ctx, to(b, c), a.amending("v1", charter("v2", "Two.", a, b, c)), nil))
	b.answers(flyway.Accept)
	c.answers(flyway.Accept)
	must(a.Withdraw(ctx, sent.Signal.ID(), "", nil, nil))
	a.refuses(inbox.ErrNotAllowed, "withdrawn", a.concluding("v2"))
	wantState(inbox.AgreementAgreed, "v1", a, b, c)
}

func TestAnExitFromFarAheadEndsNoThread(t *testing.T) {
	a, b, _, _ := four(t)
	sealedBy(a, b, envelope.Draft{ID: "ahead", SentAt: time.Date(2099, 1, 1, 0, 0, 0, 0, time.UTC), Body: flyway.Exit{TargetType: "peer"}})
	b.wantThread(delivered(a.Tension(ctx, b.DID(), overrun, nil)).ID(), inbox.ThreadOpen, inbox.TurnUs)
	a.refuses(inbox.ErrNotAllowed, "2099-01-01", a.proposing(charter("x", "Stillborn.", a, b), b))
}

func TestAFileNeedsAKeyOfItsOwnForEachSigner(t *testing.T) {
	a, b, _, _ := four(t)
	puppet := party{member: create(t, profile("puppet"), flyway.Options{Signer: a.Signer})}
	signed := func(parties ...party) []byte {
		terms := must(charter("x", "Counted.", parties...).Agreement.Dated(a.net.clock.Now()))
		var all []agreement.Signature
		for _, p := range parties {
			block := must(sign.Sign(ctx, p.Signer, p.DID().String()+"#key-1", sign.Agreement, terms.Target()))
			all = append(all, agreement.Signature{Participant: p.DID(), SignedAt: "2026-09-01T00:00:00Z", Signature: block.Signature, KeyID: block.KeyID})
		}
		return must(agreement.Encode(terms, all))
	}
	if _, err := b.VerifyAgreement(ctx, signed(b, puppet)); !errors.Is(err, agreement.ErrInvalid) || !strings.Contains(err.Error(), "no key") {
		t.Errorf("got %v", err)
	}
	acquaint(t, b.member, puppet.member)
	if _, err := b.VerifyAgreement(ctx, signed(a, b, puppet)); !errors.Is(err, agreement.ErrInvalid) || !strings.Contains(err.Error(), "with one key") {
		t.Errorf("got %v", err)
	}
}
