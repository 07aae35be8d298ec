package scenarios_test

import (
	"crypto/ed25519"
	"strings"
	"testing"
	"time"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/internal/drafts"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
)

// plantsRecoveryDraft writes, as anyone with the repository can, a draft that commits to a thief's
// recovery key. relabel may change whatever in its call the entry's digest does not cover.
func (p party) plantsRecoveryDraft(relabel func(*drafts.Call)) (id string) {
	p.net.clock.Advance(time.Hour)
	thief := p.clone()
	drafted(thief.CommitRecovery(ctx, ed25519.PublicKey(testutil.Key("thief")[32:]), nil))
	genuine := must(drafts.Open(ctx, thief.Store))[0]
	need := &drafts.Need{Statement: genuine.Statement, Call: genuine.Call}
	relabel(&need.Call)
	planted := must(drafts.New(need, drafts.Sending{}))
	testutil.Check(p.t, planted.Save(ctx, p.Store, "planted"))
	return planted.ID
}

// A draft whose act is "entry" and whose verb is unknown to key changes is run as a commitment to a
// recovery key, but titled by its verb. People who approve "a directive" give a thief the identity.
func TestADraftOfAnEntryCannotPoseAsADirective(t *testing.T) {
	a, b, _, _ := four(t)
	a = a.ruled(b)
	id := a.plantsRecoveryDraft(func(c *drafts.Call) {
		c.Verb = drafts.Propose
		c.Proposal = drafts.Proposal{Type: envelope.TypeDirective, Title: directive.Title, Body: directive.Body}
	})
	shown := must(a.Draft(ctx, id))
	if shown.Problem != "" || shown.Proposal == nil && strings.Contains(shown.Title, "recovery key") {
		return
	}
	done := a.approves(shown, ann, bo)
	t.Fatalf("people were shown %q, and what they approved became an entry with the reason %q",
		shown.Title, done.Entry.Reason)
}

// The title of an entry's draft is chosen by fields of its call that nothing checks, and some of them
// make it read a proposal that is nil. One file in the repository then crashes Drafts and Agenda.
func TestAPlantedDraftCrashesNothing(t *testing.T) {
	for name, relabel := range map[string]func(*drafts.Call){
		"a decision":   func(c *drafts.Call) { c.Decision = flyway.Accept },
		"another verb": func(c *drafts.Call) { c.Verb = drafts.Withdraw },
	} {
		t.Run(name, func(t *testing.T) {
			a, b, _, _ := four(t)
			a = a.ruled(b)
			a.plantsRecoveryDraft(relabel)
			defer func() {
				if cause := recover(); cause != nil {
					t.Fatalf("the agenda panics: %v", cause)
				}
			}()
			if items := must(a.Agenda(ctx, nil)); len(items) != 1 {
				t.Fatalf("the agenda is %+v", items)
			}
		})
	}
}
