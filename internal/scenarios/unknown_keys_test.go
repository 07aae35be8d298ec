package scenarios_test

import (
	"strings"
	"testing"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/inbox"
)

// withKeyShownTo returns a clone of p under a new key, which only one peer has followed.
func (p party) withKeyShownTo(peer party) party {
	twin := p.clone()
	twin.rotate(flyway.RotateOptions{}, false, peer)
	return twin
}

func TestAnExitUnderAKeyThatWeLackIsOnTheAgenda(t *testing.T) {
	for _, keyIsPublished := range []bool{true, false} {
		a, b, c, _ := four(t)
		a.agrees(charter("x", "Three.", a, b, c), b, c)
		twin := b.withKeyShownTo(a)
		a.gets(must(twin.Leave(ctx, nil, leaving("x"), byHand())))
		syncAll(a, c)
		wantState(inbox.AgreementAgreed, "x", c)
		if item := c.wantItem("is said to have left x"); keyIsPublished {
			c.follows(twin, false)
		} else {
			c.leavesAsTold(item.Title)
		}
		wantState(inbox.AgreementClosed, "x", a, c)
		if titles := strings.Join(c.titles(), "\n"); strings.Contains(titles, "is said") {
			t.Errorf("the agenda still has: %s", titles)
		}
	}
}

func TestAnAmendmentUnderAKeyThatWeLackIsOnTheAgenda(t *testing.T) {
	a, b, c, _ := four(t)
	a.agrees(charter("v1", "Three.", a, b, c), b, c)
	twin := b.withKeyShownTo(a)
	round := must(a.ProposeToAll(ctx, to(b, c), a.amending("v1", charter("v2", "Amended.", a, b, c)), nil))
	twin.gets(round)
	twin.answers(flyway.Accept)
	c.answers(flyway.Accept)
	syncAll(a, c)
	wantState(inbox.AgreementSuperseded, "v1", a)
	wantState(inbox.AgreementAgreed, "v1", c)
	c.leavesAsTold(c.wantItem("is said to have signed v2, which replaces v1").Title)
	wantState(inbox.AgreementClosed, "v1", c)
	wantState(inbox.AgreementClosed, "v2", a, c)
}
