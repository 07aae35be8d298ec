package inbox_test

import (
	"errors"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/codec"
	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
)

func TestAnAnswerToOtherTextOfAProposalIsRefused(t *testing.T) {
	for _, d := range []envelope.Decision{envelope.Accept, envelope.Object} {
		a, b := flowPair(t)
		proposal := a.propose(flowStage(envelope.StageFinal, ""))
		answer := testutil.Must(b.tryAnswer(proposal, d))
		a.put(a.own(proposal).Path(), string(forgeryOf(proposal).set("body/body", "You pay.").signedBy(a.Party)))
		_, err := a.Box.Verify(a.ctx, answer.Envelope().InboxFile())
		flowWant(t, err, inbox.ErrSubjectMismatch)
	}
}

func TestOurAnswerToOtherTextIsNotThisCallsAnswer(t *testing.T) {
	a, b := flowPair(t)
	tension := a.raise()
	first := b.answer(tension, envelope.Acknowledge)
	b.put(tension.Path(), string(forgeryOf(tension).set("body/effect", "You owe us.").signedBy(a.Party)))
	_, err := b.tryAnswer(b.own(tension), envelope.Acknowledge)
	if got, ok := errors.AsType[*inbox.AnsweredError](err); !ok || got.Unfinished || got.Response.ID() != first.ID() {
		t.Errorf("got %+v", err)
	}
}

// Ids are unique only by sender, and a response names a kind as well as an id.
func TestAnAnswerCountsOnlyForItsOwnPartiesAndKind(t *testing.T) {
	a, b := flowPair(t)
	c := &flowSide{testutil.NewParty(t, "c", a.clock), t, a.ctx, "c", a.clock, b}
	testutil.Acquaint(t, b.Party, c.Party)
	fromA := a.raise()
	fromC := c.plant(forgeryOf(testutil.Must(c.without().Box.Tension(c.ctx, c.Signer, b.DID, flowTension))).set("id", fromA.ID()))
	once := b.Box.Once("one answer")
	testutil.Must(once.Respond(b.ctx, b.Signer, fromA, flowAnswer(envelope.Acknowledge), inbox.RespondOptions{}))
	if got := testutil.Collect(t, b.Box.Waiting(b.ctx)); len(got) != 1 || got[0].From() != c.DID {
		t.Errorf("%v wait", got)
	}
	// Its digest is left out, as the TypeScript implementation does.
	key := b.read(layout.KeyClaim("one answer"))
	answer := testutil.Collect(t, b.Box.Outbox(b.ctx, inbox.Filter{}))[0].Signal
	bare := forgeryOf(answer).drop("refs/subjectDigest").signedBy(b.Party)
	b.put(answer.Path(), string(bare))
	b.put(layout.KeyClaim("one answer"), string(codec.YAML(jsonv.Texts("schema", "flyway-claim-v0", "signal", string(bare)))))
	if key == b.read(layout.KeyClaim("one answer")) {
		t.Fatal("the claim did not change")
	}
	_, err := once.Respond(b.ctx, b.Signer, fromC, flowAnswer(envelope.Acknowledge), inbox.RespondOptions{})
	flowWant(t, err, inbox.ErrIdempotencyKey)

	// The tension gives way to a proposal under the same id.
	b.put(fromA.Path(), string(forgeryOf(a.without().propose(flowStage(envelope.StageFinal, ""))).
		set("id", fromA.ID()).set("sentAt", record.FormatTime(fromA.SentAt())).signedBy(a.Party)))
	if got := b.threads(inbox.ThreadFilter{ID: fromA.ID(), Peer: a.DID}); len(got) != 1 || got[0].State != inbox.ThreadOpen {
		t.Errorf("got %+v", got)
	}
	testutil.Must(b.tryAnswer(b.own(fromA), envelope.Object))
}

func TestASecondAnswerNeedsForceWhoeverWroteTheFirst(t *testing.T) {
	a, b := flowPair(t)
	b.answer(a.raise(), envelope.Acknowledge)
	tension, final := a.raise(), a.propose(a.final("x"))
	elsewhere := b.without()
	for _, subject := range []*inbox.Signal{tension, final} {
		decision := map[envelope.Kind]envelope.Decision{envelope.KindTension: envelope.Dispute, envelope.KindProposal: envelope.Accept}[subject.Kind()]
		pulled := testutil.Must(elsewhere.tryAnswer(subject, decision))
		b.put(pulled.Path(), string(pulled.Envelope().OutboxFile()))
		b.refusesAnswer(inbox.ErrAnswered, subject, decision)
	}
	b.refusesProposal(inbox.ErrAgreementExists, b.final("x"))
}

func TestAnExitThatRacesAWithdrawalIsNotLost(t *testing.T) {
	for range 25 {
		a, b := flowPair(t)
		a.agree(a.final("x"))
		exit := testutil.Must(b.tryExit(flowLeave)).Envelope().InboxFile()
		var wg sync.WaitGroup
		wg.Go(a.over(a.Store).unrecognize)
		_, stored, err := a.Box.Receive(a.ctx, exit)
		wg.Wait()
		switch {
		case err == nil && stored:
			a.wantStates("closed")
		case errors.Is(err, inbox.ErrUnrecognizedSender):
			testutil.Must(inbox.Drop(a.ctx, a.Store, exit)) // as by a merge
			a.wantStates("disputed")
		default:
			t.Fatalf("got %v", err)
		}
	}
}

// The exit passes the gate, and is then stored at each point of the withdrawal in turn.
func TestAnExitThatIsAcknowledgedDuringAWithdrawalCloses(t *testing.T) {
	for n := 1; ; n++ {
		reached := false
		synctest.Test(t, func(t *testing.T) {
			a, b := flowPair(t)
			a.agree(a.final("x"))
			exit := testutil.Must(b.tryExit(flowLeave)).Envelope().InboxFile()
			proceed, outcome := make(chan struct{}), make(chan error, 1)
			receiver := a.over(&flowStore{Store: a.Store, write: func(_ string, do func() error) error { <-proceed; return do() }})
			go func() { _, _, err := receiver.Box.Receive(a.ctx, exit); outcome <- err }()
			synctest.Wait()
			writes := 0
			a.over(&flowStore{Store: a.Store, write: func(_ string, do func() error) error {
				if writes++; writes == n {
					reached = true
					close(proceed)
					synctest.Wait()
				}
				return do()
			}}).unrecognize()
			if !reached {
				close(proceed)
			}
			if err := <-outcome; err == nil {
				a.wantStates("closed")
			} else {
				flowWant(t, err, inbox.ErrUnrecognizedSender)
				a.wantStates("disputed")
			}
		})
		if !reached {
			return
		}
	}
}
