package scenarios_test

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"testing"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/sign"
)

func (p party) follows(peer party, force bool) *peers.Recognition {
	return must(p.Recognize(ctx, must(peer.Identity(ctx)), &flyway.RecognizeOptions{Force: force}))
}

// commitsRecovery gives a party a recovery key, of which the peers learn.
func (p party) commitsRecovery(peers ...party) sign.Signer {
	recovery := testutil.Signer("recovery")
	must(p.CommitRecovery(ctx, recovery.Public(), nil))
	for _, peer := range peers {
		peer.follows(p, false)
	}
	return recovery
}

// checksClean fails where the command's check would.
func checksClean(parties ...party) {
	for _, p := range parties {
		p.t.Helper()
		for _, r := range testutil.Collect(p.t, p.Check(ctx, flyway.Filter{})) {
			if r.Faulty() {
				p.t.Fatalf("%s flags %s: %v", p.DID(), r.Path, r.Refusal)
			}
		}
		if issues := must(p.Status(ctx)).Issues; len(issues) > 0 {
			p.t.Fatalf("%s has the issues %q", p.DID(), issues)
		}
	}
}

func (p party) wantStanding(want sign.Standing, signals ...*flyway.Signal) {
	p.t.Helper()
	results := testutil.Collect(p.t, p.Check(ctx, flyway.Filter{}))
	for _, s := range signals {
		i := slices.IndexFunc(results, func(r inbox.Result) bool { return r.Path == inbox.Path(s.From(), s.ID()) })
		if i < 0 || results[i].Standing != want {
			p.t.Fatalf("at %s, the %s %s is not %s: result %d of %+v", p.DID(), s.Kind(), s.ID(), want, i, results)
		}
	}
}

func TestTheOwnerReturnsWithOnlyTheRecoveryKey(t *testing.T) {
	a, b, _, _ := four(t)
	recovery := a.commitsRecovery(b)
	a.agrees(charter("kept", "Honest.", a, b), b)
	a.agrees(charter("left", "Honest.", a, b), b)
	honest := delivered(a.Tension(ctx, b.DID(), overrun, nil))
	b.answers(flyway.Acknowledge)

	// The thief gets the mail too, while it has the host.
	thief := a.clone()
	a.net.parties[0] = thief
	thief.agrees(charter("early", "Forged.", a, b), b)
	exit := delivered(thief.Exit(ctx, b.DID(), flyway.Exit{TargetType: "agreement", Target: "left"}, nil))
	thief.rotate(flyway.RotateOptions{}, false, b)
	thief.agrees(charter("late", "Forged.", a, b), b)
	forged := delivered(thief.Tension(ctx, b.DID(), flyway.Tension{Conditions: "Pay the thief.", Effect: "Or else."}, nil))
	wantState(inbox.AgreementClosed, "left", b)

	a.net.parties[0], a.Signer = a, nil
	a.Murmuration = must(flyway.Open(ctx, a.Options))
	a.rotate(flyway.RotateOptions{Recovery: recovery, Stolen: true}, false, b)
	undone := func() {
		t.Helper()
		b.wantStanding(sign.Vouched, honest)
		b.wantStanding(sign.Disowned, exit, forged)
		wantState(inbox.AgreementAgreed, "kept", a, b)
		for _, id := range []string{"left", "early", "late"} {
			wantState(inbox.AgreementDisputed, id, b)
		}
		checksClean(a, b)
	}
	undone()

	// Neither the thief's old history, nor a longer one, is followed again.
	for range 3 {
		_, err := b.Recognize(ctx, must(thief.Identity(ctx)), nil)
		if _, ok := errors.AsType[*peers.KeyChange](err); !ok {
			t.Fatalf("the thief's return gave %v", err)
		}
		_, _, err = b.Inbox().Receive(ctx, must(thief.Inbox().Tension(ctx, thief.Signer, b.DID(), overrun)).Envelope().InboxFile())
		wantError(t, err, inbox.ErrBadSignature)
		thief.rotate(flyway.RotateOptions{Stolen: true}, false)
	}
	undone()
	b.wantStanding(sign.Current, delivered(a.Tension(ctx, b.DID(), flyway.Tension{Conditions: "We are back.", Effect: "Relief."}, nil)))
}

func TestAThiefCannotMailItsOwnConsentOntoOurList(t *testing.T) {
	a, b, _, _ := four(t)
	thief := a.clone()
	a.net.parties[0] = thief
	thief.agrees(charter("x", "Forged.", a, b), b)
	must(a.ReceiveAgreement(ctx, b.file("x")))

	a.rotate(flyway.RotateOptions{Stolen: true}, false, b)
	wantState(inbox.AgreementDisputed, "x", a, b)

	// Had a colleague signed it, the printed remedy brings it back.
	must(a.Vouch(ctx, &flyway.VouchOptions{Only: []string{"x"}}))
	b.follows(a, false)
	wantState(inbox.AgreementAgreed, "x", a, b)
}

func TestDisowningAnAgreementDisownsTheSignalThatCoSignsIt(t *testing.T) {
	a, b, _, _ := four(t)
	a.agrees(charter("kept", "Honest.", a, b), b)
	must(b.Propose(ctx, a.DID(), charter("x", "Forged.", a, b), nil))
	a.net.down[b.DID()] = true
	accept := a.answers(flyway.Accept).Signal.Envelope().InboxFile()

	a.rotate(flyway.RotateOptions{Stolen: true, Disown: []string{"x"}}, false, b)
	_, _, err := b.Inbox().Receive(ctx, accept)
	wantError(t, err, inbox.ErrBadSignature)
	wantState(inbox.AgreementAgreed, "kept", a, b)

	must(a.Vouch(ctx, &flyway.VouchOptions{Only: []string{"x"}}))
	b.follows(a, false)
	_, _, err = b.Inbox().Receive(ctx, accept)
	testutil.Check(t, err)
	wantState(inbox.AgreementAgreed, "x", a, b)
}

func TestWhatAThiefDisownedIsListedAndCanBeVouchedFor(t *testing.T) {
	a, b, _, _ := four(t)
	recovery := a.commitsRecovery(b)
	honest := delivered(a.Tension(ctx, b.DID(), overrun, nil))
	owner := a.Signer
	a.rotate(flyway.RotateOptions{Stolen: true, Disown: []string{honest.ID()}}, false, b)

	// The owner has pulled the thief's commits.
	pulled := a.Options
	pulled.Signer, pulled.SignerFor = nil, func(context.Context, sign.Key) (sign.Signer, error) { return owner, nil }
	a.Murmuration = must(flyway.Open(ctx, pulled))
	opts := flyway.RotateOptions{Stolen: true, Recovery: recovery, DryRun: true}
	if got := must(a.Rotate(ctx, &opts)).Skipped; len(got) != 1 || got[0].SignalID != honest.ID() {
		t.Fatalf("it skips %+v", got)
	}
	opts.DryRun = false
	a.rotate(opts, false)
	must(a.Vouch(ctx, &flyway.VouchOptions{Only: []string{honest.ID()}}))
	b.follows(a, false)
	b.wantStanding(sign.Vouched, honest)
}

func TestATheftDeclaredLateStillReachesTheThiefsBranch(t *testing.T) {
	a, b, _, _ := four(t)
	a.agrees(charter("x", "Honest.", a, b), b)
	thief := a.clone()
	early := delivered(a.Tension(ctx, b.DID(), overrun, nil))
	thief.rotate(flyway.RotateOptions{}, false, b)
	exit := delivered(thief.Exit(ctx, b.DID(), flyway.Exit{TargetType: "agreement", Target: "x"}, nil))

	// The owner rotates unawares, and only later names a signal of the first key.
	a.rotate(flyway.RotateOptions{}, true, b)
	b.wantStanding(sign.Held, exit)
	a.rotate(flyway.RotateOptions{Stolen: true, Lost: true, Disown: []string{early.ID()}}, true, b)
	b.wantStanding(sign.Disowned, exit, early)
	wantState(inbox.AgreementDisputed, "x", b)
}

// A carrier that could change a signal's digest could keep it off a vouch list.
func TestNoChangeToASignatureBlockMakesAnotherValidSignal(t *testing.T) {
	a, b, _, _ := four(t)
	env := delivered(a.Tension(ctx, b.DID(), overrun, nil)).Envelope()
	file := env.InboxFile()
	for _, changed := range [][]byte{
		bytes.Replace(file, []byte("\nsignature:\n"), []byte("\nsignature:\n  extra: x\n"), 1),
		bytes.Replace(file, []byte("\nsignature:\n"), []byte("\nextra: x\nsignature:\n"), 1),
	} {
		if got, err := b.Inbox().Verify(ctx, changed); bytes.Equal(changed, file) || err == nil && got.Envelope().Digest() != env.Digest() {
			t.Errorf("this is valid, with another digest:\n%s", changed)
		}
	}
}

func TestATheftCanBeDeclaredAfterARoutineRotation(t *testing.T) {
	a, b, _, _ := four(t)
	a.agrees(charter("kept", "Honest.", a, b), b)
	thief := a.clone()
	a.net.parties[0] = thief
	thief.agrees(charter("unseen", "Forged.", a, b), b)
	thief.agrees(charter("mailed", "Forged.", a, b), b)
	must(a.ReceiveAgreement(ctx, b.file("mailed")))

	if r := must(a.Rotate(ctx, &flyway.RotateOptions{DryRun: true})); len(r.PassedOver) != 1 || r.PassedOver[0].AgreementID != "mailed" {
		t.Fatalf("got %+v", r)
	}
	a.rotate(flyway.RotateOptions{}, false, b)
	for _, p := range []party{a, b} {
		if !slices.ContainsFunc(must(p.Agreement(ctx, "mailed")).Signers, func(s inbox.Signer) bool { return s.Standing == sign.Held }) {
			t.Errorf("at %s, the signature that was passed over is not held", p.DID())
		}
	}

	a.rotate(flyway.RotateOptions{Stolen: true, Disown: []string{"unseen"}}, false, b)
	wantState(inbox.AgreementDisputed, "unseen", b)
	wantState(inbox.AgreementDisputed, "mailed", a, b)
	wantState(inbox.AgreementAgreed, "kept", a, b)
	checksClean(a, b)
}

func TestWhatARotationPassedOverIsVouchedForByName(t *testing.T) {
	a, b, _, _ := four(t)
	colleague := a.clone()
	a.net.parties[0] = colleague
	colleague.agrees(charter("x", "Honest.", a, b), b)
	must(a.ReceiveAgreement(ctx, b.file("x")))
	a.rotate(flyway.RotateOptions{}, false, b)
	must(a.Vouch(ctx, &flyway.VouchOptions{Only: []string{"x"}}))
	b.follows(a, false)
	for _, s := range must(b.Agreement(ctx, "x")).Signers {
		if !s.Standing.Valid() {
			t.Errorf("got %+v", s)
		}
	}
}

func TestAListWithAThiefsOwnKeyIsPassedOnAnewOnceTheOwnerHasSigned(t *testing.T) {
	a, b, c, _ := four(t)
	recovery := b.commitsRecovery(a, c)
	must(a.ProposeToAll(ctx, to(b, c), charter("x", "Three.", a, b, c), nil))
	c.answers(flyway.Accept)

	// Only A follows the thief to a key of its own, and concludes with a signature by that.
	thief := b.clone()
	thief.Signer = testutil.Signer("thief")
	must(thief.Rotate(ctx, &flyway.RotateOptions{Next: thief.Signer}))
	thief.Murmuration = must(flyway.Open(ctx, thief.Options))
	a.follows(thief, false)
	thief.answers(flyway.Accept)
	must(a.Conclude(ctx, "x", nil, nil))

	accept := must(b.Respond(ctx, b.next(t), flyway.Response{Decision: flyway.Accept}, byHand()))
	b.Signer = testutil.Signer("next")
	must(b.Rotate(ctx, &flyway.RotateOptions{Next: b.Signer, Recovery: recovery, Stolen: true}))
	b.Murmuration = must(flyway.Open(ctx, b.Options))
	a.follows(b, false)
	c.follows(b, false)
	a.gets(accept)
	syncAll(a, b, c)
	wantState(inbox.AgreementAgreed, "x", a, b, c)
}
