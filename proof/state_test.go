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
		if p := g.shows("two", proof.Superseded); p.SupersededBy != "three" || p.Amends != "one" || len(p.Signers) != 3 {
			t.Errorf("two is %+v", p)
		}
		g.shows("three", proof.Agreed)
	}
	holds(t, a.export("three"), true, "purpose of one", "purpose of two")
	holds(t, c.export("three"), false, "purpose of one") // it joined later
	holds(t, a.export("one"), false, "purpose of three")
	if p := a.shows("one", proof.Superseded); len(p.Others) != 1 || p.Others[0].DID != c.DID() {
		t.Errorf("the others are %+v", p.Others)
	}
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
			for _, g := range all {
				check(p.CheckFingerprint(g.DID(), g.identity().Fingerprint()))
				check(p.CheckIdentity(t.Context(), g.identity()))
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
	for id, want := range map[string]string{"left": "would close it", "amended": "would replace it"} {
		if issue := a.shows(id, proof.Disputed).Issue; !strings.Contains(issue, want) {
			t.Errorf("%s: %s", id, issue)
		}
	}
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
	a.shows("deal", proof.Disputed)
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
	if s := signerOf(p, b); !s.Withdrawn || s.OnExportersWord || s.Fingerprint != b.identity().Fingerprint() {
		t.Errorf("b is %+v", s)
	}
	holds(t, a.export("kept"), false, "private reason")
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
