package proof_test

import (
	"errors"
	"strings"
	"testing"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/proof"
	"github.com/murmurations-ai/flyway-go/sign"
)

// together verifies two exports in both orders, which must agree.
func together(t *testing.T, x, y []byte, want proof.State, valid bool) *proof.Proof {
	t.Helper()
	p, reversed := must(proof.Verify(t.Context(), x, y)), must(proof.Verify(t.Context(), y, x))
	for _, each := range []*proof.Proof{p, reversed} {
		if each.EffectiveState != want || each.Valid != valid {
			t.Fatalf("together they are %s, and valid is %t (%s); want %s and %t", each.EffectiveState, each.Valid, each.Issue, want, valid)
		}
	}
	return p
}

func TestASecondExportShowsWhatTheFirstLeftOut(t *testing.T) {
	t.Parallel()
	all := groups(t, "a", "b")
	a, b := all[0], all[1]
	a.agree("left", "", b)
	a.agree("amended", "", b)
	left, amended := a.export("left"), a.export("amended")
	if p := together(t, left, b.export("left"), proof.Agreed, true); len(p.AlsoExportedBy) != 1 || p.AlsoExportedBy[0] != b.DID() {
		t.Errorf("the other exporters are %v", p.AlsoExportedBy)
	}

	// Both change their keys meanwhile, so the exports have different histories.
	a.rotate(flyway.RotateOptions{})
	b.rotate(flyway.RotateOptions{})
	a.follow(b)
	b.follow(a)
	b.leave("left", a)
	b.agree("next", "amended", a)
	p := together(t, left, b.export("left"), proof.Closed, true)
	for _, g := range all {
		check(p.CheckFingerprint(g.DID(), g.identity().Fingerprint()))
		check(p.CheckIdentity(t.Context(), g.identity()))
	}
	if p.ClosedBy.From != b.DID() || signerOf(p, a).Standing != sign.Vouched {
		t.Errorf("it is %+v", p)
	}
	if p := together(t, amended, b.export("amended"), proof.Superseded, true); p.OnWordOf != b.DID() || p.SupersededBy != b.digest("next") {
		t.Errorf("it is superseded by %s, on the word of %s", p.SupersededBy, p.OnWordOf)
	}
}

func TestSignaturesInEitherExportCount(t *testing.T) {
	t.Parallel()
	all := groups(t, "a", "b")
	a, b := all[0], all[1]
	must(a.ProposeToAll(t.Context(), recipients(all[1:]), a.proposal("deal", "", b), nil))
	early := a.export("deal")
	together(t, early, b.export("deal"), proof.Incomplete, false)
	a.finish("deal", b)
	together(t, early, b.export("deal"), proof.Agreed, true)
}

func TestATheftInOneExportBearsOnTheOther(t *testing.T) {
	t.Parallel()
	all := groups(t, "a", "b")
	a, b := all[0], all[1]
	must(a.ProposeToAll(t.Context(), recipients(all[1:]), a.proposal("deal", "", b), nil))
	b.clone().answer(a, flyway.Response{Decision: flyway.Accept})
	b.rotate(flyway.RotateOptions{Stolen: true})
	a.shows("deal", proof.Agreed)
	if s := signerOf(together(t, a.export("deal"), b.export("deal"), proof.Disputed, false), b); s.Standing != sign.Disowned {
		t.Errorf("b is %+v", s)
	}
}

func TestExportsThatDoNotBelongTogether(t *testing.T) {
	t.Parallel()
	all := groups(t, "a", "b")
	a, b := all[0], all[1]
	a.agree("deal", "", b)
	a.agree("other", "", b)
	thief := b.clone()
	thief.rotate(flyway.RotateOptions{})
	b.rotate(flyway.RotateOptions{})
	for cause, second := range map[string][]byte{
		"export 2 is of other terms": a.export("other"),
		"not of one history":         thief.export("deal"),
		"export 2: it is cut short":  a.export("deal")[:900],
	} {
		if _, err := proof.Verify(t.Context(), b.export("deal"), second); !errors.Is(err, proof.ErrInvalid) || !strings.Contains(err.Error(), cause) {
			t.Errorf("want a refusal with %q, got %v", cause, err)
		}
	}
}
