package proof_test

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/proof"
	"github.com/murmurations-ai/flyway-go/sign"
)

func holds(t *testing.T, export []byte, want bool, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if bytes.Contains(export, []byte(text)) != want {
			t.Errorf("that the export holds %q is %t", text, !want)
		}
	}
}

func TestEveryParticipantExportsTheSameLife(t *testing.T) {
	t.Parallel()
	all := groups(t, "a", "b", "c")
	a, b, c := all[0], all[1], all[2]
	a.agree("one", "", b)
	a.shows("one", proof.Agreed)
	b.agree("two", "one", a, c)
	b.agree("three", "two", a, c)
	for _, g := range all {
		if p := g.shows("two", proof.Superseded); p.SupersededBy != a.digest("three") || p.OnWordOf != g.DID() || !p.Valid || p.Amends != "one" || len(p.Signers) != 3 {
			t.Errorf("two is %+v", p)
		}
		g.shows("three", proof.Agreed)
	}
	holds(t, a.export("three"), true, "purpose of one", "purpose of two")
	holds(t, c.export("three"), false, "purpose of one") // it joined later
	for _, opts := range []*flyway.ExportOptions{nil, {Signals: true}} {
		holds(t, must(a.Export(t.Context(), "one", opts)), false, "purpose of two", "purpose of three", "c.example")
	}
	a.shows("one", proof.Superseded)
	c.leave("three", a, b)
	for _, g := range all {
		if p := g.shows("three", proof.Closed); p.ClosedBy.From != c.DID() {
			t.Errorf("it is closed by %+v", p.ClosedBy)
		}
	}
}

func TestAnUnfinishedOrWithdrawnProposal(t *testing.T) {
	t.Parallel()
	all := groups(t, "a", "b")
	a, b := all[0], all[1]
	sent := must(a.ProposeToAll(t.Context(), recipients(all[1:]), a.proposal("deal", "", b), nil))
	if p := b.shows("deal", proof.Incomplete); len(p.Unsigned) != 1 || p.Unsigned[0] != b.DID() {
		t.Errorf("unsigned: %v", p.Unsigned)
	}
	b.answer(a, flyway.Response{Decision: flyway.Accept})
	must(a.Withdraw(t.Context(), sent.Signal.ID(), "", recipients(all[1:]), nil))
	a.shows("deal", proof.Closed)
	b.shows("deal", proof.Closed)
	if _, err := a.Export(t.Context(), "other", nil); !errors.Is(err, inbox.ErrNotFound) {
		t.Errorf("an unknown id: %v", err)
	}
}

func TestAnExportTellsNothingOfOtherPeersOrAgreements(t *testing.T) {
	t.Parallel()
	all := groups(t, "a", "b", "stranger")
	a, b, stranger, ctx := all[0], all[1], all[2], t.Context()
	must(a.Peers().Advertise(ctx, "https://gateway.example/flyway/inbox"))
	a.agree("elsewhere", "", stranger)
	tension := must(a.Tension(ctx, b.DID(), flyway.Tension{Conditions: "The first trouble.", Effect: "Delay."}, flyway.ViaDir(b.dir))).Signal
	b.answer(a, flyway.Response{Decision: flyway.Acknowledge})
	// One tension leads to two agreements, and to a round with the stranger that fails.
	must(a.PromoteToAll(ctx, recipients(all[1:]), tension, a.proposal("deal", "", b, stranger), nil))
	b.answer(a, flyway.Response{Decision: flyway.Object, Reason: "Not with them."})
	for _, id := range []string{"sibling", "deal"} {
		must(a.Promote(ctx, tension, a.proposal(id, "", b), flyway.ViaDir(b.dir)))
		a.finish(id, b)
	}
	b.leave("sibling", a)
	a.rotate(flyway.RotateOptions{})

	bare, full := a.export("deal"), must(a.Export(ctx, "deal", &flyway.ExportOptions{Signals: true}))
	holds(t, bare, false, "first trouble", "Words about")
	holds(t, full, true, "first trouble", "acknowledge", "Words about deal")
	for _, export := range [][]byte{bare, full} {
		holds(t, export, false, "stranger", "elsewhere", "sibling", "gateway", "Not with them")
	}
}

func TestAnExitFromThePeerClosesOnlyWhatCameBeforeIt(t *testing.T) {
	t.Parallel()
	all := groups(t, "a", "b")
	a, b := all[0], all[1]
	a.agree("before", "", b)
	must(b.Exit(t.Context(), a.DID(), flyway.Exit{TargetType: envelope.TargetPeer, Reason: "Enough."}, flyway.ViaDir(a.dir)))
	a.agree("after", "", b)
	a.shows("before", proof.Closed)
	a.shows("after", proof.Agreed)
	holds(t, a.export("after"), false, "Enough")

	// Nobody signs the dates in a file, so those of the signals are exported.
	name := filepath.Join(a.dir, "flyway/agreements/after.yaml")
	check(os.WriteFile(name, regexp.MustCompile(`(signedAt: "?)\d{4}`).ReplaceAll(must(os.ReadFile(name)), []byte("${1}1999")), 0o644))
	if at := a.shows("after", proof.Agreed).Signers[0].SignedAt; strings.HasPrefix(at, "1999") {
		t.Errorf("it was signed at %s", at)
	}
}

func TestKeysThatHaveEnded(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		elsewhere bool // whether a clone of b's signs, which b then knows nothing of
		rotation  flyway.RotateOptions
		state     proof.State
		standing  sign.Standing
	}{
		"vouched for":         {false, flyway.RotateOptions{}, proof.Agreed, sign.Vouched},
		"stolen, but its own": {false, flyway.RotateOptions{Stolen: true}, proof.Agreed, sign.Vouched},
		"lost":                {false, flyway.RotateOptions{Lost: true}, proof.Agreed, sign.Vouched},
		"left off the list":   {true, flyway.RotateOptions{}, proof.Agreed, sign.Held},
		"a thief's":           {true, flyway.RotateOptions{Stolen: true}, proof.Disputed, sign.Disowned},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			all := groups(t, "a", "b")
			a, b, signing := all[0], all[1], all[1]
			if c.elsewhere {
				signing = b.clone()
			}
			a.agree("deal", "", signing)
			b.rotate(c.rotation)
			a.follow(b)
			a.rotate(flyway.RotateOptions{})
			p := a.shows("deal", c.state)
			if s := signerOf(p, b); s.Standing != c.standing || s.OnExportersWord != (c.standing == sign.Held) || s.Fingerprint != b.identity().Fingerprint() {
				t.Errorf("b is %+v", s)
			}
			if p.Valid != c.standing.Valid() || p.Valid != (p.Issue == "") {
				t.Errorf("that it is valid is %t: %s", p.Valid, p.Issue)
			}
			for _, g := range all {
				want := g.DID() == a.DID() || c.standing.Valid()
				for _, err := range []error{p.CheckFingerprint(g.DID(), g.identity().Fingerprint()), p.CheckIdentity(t.Context(), g.identity())} {
					if errors.Is(err, proof.ErrUnconfirmed) == want || signerOf(p, g).Confirmed != want {
						t.Errorf("confirming %s: %v", g.DID(), err)
					}
				}
			}
		})
	}
}

func TestAThiefsExitOrAmendmentDisputes(t *testing.T) {
	t.Parallel()
	all := groups(t, "a", "b")
	a, b := all[0], all[1]
	a.agree("left", "", b)
	a.agree("amended", "", b)
	thief := b.clone()
	thief.leave("left", a)
	thief.agree("forged", "amended", a)
	b.rotate(flyway.RotateOptions{Stolen: true})
	a.follow(b)
	for id, want := range map[string]string{"left": "would close it", "amended": a.digest("forged")} {
		if issue := a.shows(id, proof.Disputed).Issue; !strings.Contains(issue, want) {
			t.Errorf("%s: %s", id, issue)
		}
	}
	holds(t, a.export("amended"), false, "purpose of forged")
}

func TestTwoAgreementsUnderOneID(t *testing.T) {
	t.Parallel()
	all := groups(t, "a", "b", "c")
	a, b, c := all[0], all[1], all[2]
	colleague := a.clone()
	a.agree("deal", "", b)
	colleague.agree("deal", "", c)
	for _, side := range []string{"flyway/inbox/" + c.DID().Path(), "flyway/outbox/" + c.DID().Path()} {
		check(os.CopyFS(filepath.Join(a.dir, side), os.DirFS(filepath.Join(colleague.dir, side))))
	}
	if p := a.shows("deal", proof.Disputed); p.Valid {
		t.Error("it is valid")
	}
	holds(t, a.export("deal"), false, "c.example")
}

func TestAWithdrawnSigner(t *testing.T) {
	t.Parallel()
	all := groups(t, "a", "b")
	a, b := all[0], all[1]
	a.agree("kept", "", b)
	a.agree("left", "", b)
	b.leave("left", a)
	must(a.Unrecognize(t.Context(), b.DID(), "A private reason."))
	a.shows("left", proof.Closed)
	p := a.shows("kept", proof.Agreed)
	if s := signerOf(p, b); !p.Valid || !s.Withdrawn || s.Standing != sign.Current || s.OnExportersWord || s.Fingerprint != b.identity().Fingerprint() {
		t.Errorf("b is %+v", s)
	}
	holds(t, a.export("kept"), false, "private reason")
	check(p.CheckIdentity(t.Context(), b.identity()))
}

func TestAHistoryThatTheRecoveryKeyDisplaced(t *testing.T) {
	t.Parallel()
	all, recovery := groups(t, "a", "b"), newSigner()
	a, b := all[0], all[1]
	must(b.CommitRecovery(t.Context(), recovery.Public(), nil))
	a.follow(b)
	a.agree("honest", "", b)
	thief := b.clone()
	thief.rotate(flyway.RotateOptions{})
	a.follow(thief)
	a.agree("forged", "", thief)
	b.rotate(flyway.RotateOptions{Recovery: recovery, Stolen: true})
	a.follow(b)
	check(a.shows("honest", proof.Agreed).CheckFingerprint(b.DID(), b.identity().Fingerprint()))
	holds(t, a.export("honest"), false, thief.identity().History()[2].PublicKey)
	if s := signerOf(a.shows("forged", proof.Disputed), b); s.Standing != sign.Disowned {
		t.Errorf("b is %+v", s)
	}
}

func TestAnExportHoldsAnEndingThatWasPassedOn(t *testing.T) {
	t.Parallel()
	all := groups(t, "a", "b", "c")
	a, b, c := all[0], all[1], all[2]
	a.agree("deal", "", b, c)
	must(c.Exit(t.Context(), b.DID(), flyway.Exit{TargetType: envelope.TargetAgreement, Target: "deal", Reason: "Told to b."}, flyway.ViaDir(b.dir)))
	must(b.Sync(t.Context()))
	if p := a.shows("deal", proof.Closed); !p.Valid || !p.OnWordOf.IsZero() || p.ClosedBy.From != c.DID() || p.ClosedBy.Reason != "Told to b." {
		t.Errorf("it is %+v", p)
	}
	holds(t, must(a.Export(t.Context(), "deal", &flyway.ExportOptions{Signals: true})), false, "kind: notice")
	holds(t, a.export("deal"), true, "flyway-export-v1")
}

func TestAPrivateReasonStaysOutIfAnotherExitShowsTheEnd(t *testing.T) {
	t.Parallel()
	all := groups(t, "a", "b", "c")
	a, b, c := all[0], all[1], all[2]
	a.agree("deal", "", b, c)
	must(b.Leave(t.Context(), recipients(all[:1]), flyway.Exit{TargetType: envelope.TargetPeer, Reason: "Between us."}, nil))
	must(a.Sync(t.Context()))
	for _, g := range all {
		if p := g.shows("deal", proof.Closed); p.ClosedBy == nil || p.ClosedBy.From != b.DID() {
			t.Errorf("at %s it is closed by %+v", g.DID(), p.ClosedBy)
		}
		holds(t, g.export("deal"), false, "Between us")
	}
}

func TestAPrivateReasonStaysOutOfAnExportAmongThree(t *testing.T) {
	t.Parallel()
	all := groups(t, "a", "b", "c")
	a, b, c := all[0], all[1], all[2]
	a.agree("two", "", b)
	unaware := b.clone()
	a.agree("three", "two", b, c)
	must(unaware.Leave(t.Context(), recipients(all[:1]), flyway.Exit{TargetType: envelope.TargetPeer, Reason: "Between us."}, nil))
	if p := a.shows("three", proof.Closed); p.OnWordOf != a.DID() {
		t.Errorf("it is closed on the word of %q", p.OnWordOf)
	}
	holds(t, a.export("three"), false, "Between us")
}

func TestAnExportCompletesNoRound(t *testing.T) {
	t.Parallel()
	all := groups(t, "a", "b", "c")
	a, b, c := all[0], all[1], all[2]
	a.agree("one", "", b, c)
	sent := must(a.ProposeToAll(t.Context(), recipients(all[1:]), a.proposal("two", "one", b, c), nil))
	b.answer(a, flyway.Response{Decision: flyway.Accept})
	c.answer(a, flyway.Response{Decision: flyway.Accept})
	if p := a.shows("two", proof.Incomplete); p.Valid || len(p.Signers) != 3 {
		t.Errorf("before its conclusion it is %+v", p)
	}
	must(a.Withdraw(t.Context(), sent.Signal.ID(), "", recipients(all[1:]), nil))
	if p := a.shows("two", proof.Closed); p.Valid {
		t.Error("it is valid, though it never took effect")
	}
	for _, file := range open(a.export("two")).list("agreements") {
		text, _ := file.(string)
		if shown := must(b.VerifyAgreement(t.Context(), []byte(text))); shown.ID == "two" && strings.Count(text, "signedAt") == 3 {
			t.Errorf("the export holds a complete list:\n%s", text)
		}
	}
}

func TestAnExportLeavesOutALaterRound(t *testing.T) {
	t.Parallel()
	all := groups(t, "a", "b")
	a, b := all[0], all[1]
	colleague := b.clone()
	a.agree("deal", "", b)
	later := colleague.proposal("deal", "", a)
	later.Body = "A later offer."
	must(colleague.ProposeToAll(t.Context(), recipients(all[:1]), later, nil))
	holds(t, must(a.Export(t.Context(), "deal", &flyway.ExportOptions{Signals: true})), false, "A later offer")
}
