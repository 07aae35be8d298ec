package actions_test

import (
	"errors"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/actions"
	"github.com/murmurations-ai/flyway-go/internal/codec"
	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/ledger"
	"github.com/murmurations-ai/flyway-go/internal/outbox"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
)

func TestAnAnswerToOtherTextOfAProposalIsRefused(t *testing.T) {
	for _, d := range []envelope.Decision{envelope.Accept, envelope.Object} {
		a, b := newPair(t)
		proposal := a.propose(stageOf(envelope.StageFinal, ""))
		answer := testutil.Must(b.tryAnswer(proposal, d))
		a.put(a.own(proposal).Path(), string(testutil.ForgeryOf(proposal).Set("body/body", "You pay.").SignedBy(a.Party)))
		_, err := a.Box.Verify(a.ctx, answer.Envelope().InboxFile())
		wantError(t, err, inbox.ErrSubjectMismatch)
	}
}

func TestOurAnswerToOtherTextIsNotThisCallsAnswer(t *testing.T) {
	a, b := newPair(t)
	tension := a.raise()
	first := b.answer(tension, envelope.Acknowledge)
	b.put(tension.Path(), string(testutil.ForgeryOf(tension).Set("body/effect", "You owe us.").SignedBy(a.Party)))
	_, err := b.tryAnswer(b.own(tension), envelope.Acknowledge)
	if got, ok := errors.AsType[*inbox.AnsweredError](err); !ok || got.Unfinished || got.Response.ID() != first.ID() {
		t.Errorf("got %+v", err)
	}
}

// Ids are unique only by sender, and a response names a kind as well as an id.
func TestAnAnswerCountsOnlyForItsOwnPartiesAndKind(t *testing.T) {
	a, b := newPair(t)
	c := &side{testutil.NewParty(t, "c", a.clock), t, a.ctx, "c", a.clock, b}
	testutil.Acquaint(t, b.Party, c.Party)
	fromA := a.raise()
	fromC := c.plant(testutil.ForgeryOf(testutil.Must(c.without().Box.Tension(c.ctx, c.Signer, b.DID, aTension))).Set("id", fromA.ID()))
	answerOnce := func(subject *inbox.Signal) (*inbox.Signal, error) {
		return b.Act(b.ctx, b.Signer, "one answer", func(s *outbox.Sender) (actions.Signed, error) {
			return actions.Respond(b.ctx, s, ledger.Gated(subject), answerOf(envelope.Acknowledge), false)
		})
	}
	testutil.Must(answerOnce(fromA))
	if got := testutil.Collect(t, ledger.Waiting(b.ctx, b.Records())); len(got) != 1 || got[0].From() != c.DID {
		t.Errorf("%v wait", got)
	}
	// Its digest is left out, as the TypeScript implementation does.
	key := b.read(layout.KeyClaim("one answer"))
	answer := testutil.Collect(t, ledger.Outbox(b.ctx, b.Records(), inbox.Filter{}))[0].Signal
	bare := testutil.ForgeryOf(answer).Drop("refs/subjectDigest").SignedBy(b.Party)
	b.put(answer.Path(), string(bare))
	b.put(layout.KeyClaim("one answer"), string(codec.YAML(jsonv.Texts("schema", "flyway-claim-v0", "signal", string(bare)))))
	if key == b.read(layout.KeyClaim("one answer")) {
		t.Fatal("the claim did not change")
	}
	_, err := answerOnce(fromC)
	wantError(t, err, inbox.ErrIdempotencyKey)

	// The tension gives way to a proposal under the same id.
	b.put(fromA.Path(), string(testutil.ForgeryOf(a.without().propose(stageOf(envelope.StageFinal, ""))).
		Set("id", fromA.ID()).Set("sentAt", record.FormatTime(fromA.SentAt())).SignedBy(a.Party)))
	if got := b.threads(inbox.ThreadFilter{ID: fromA.ID(), Peer: a.DID}); len(got) != 1 || got[0].State != inbox.ThreadOpen {
		t.Errorf("got %+v", got)
	}
	testutil.Must(b.tryAnswer(b.own(fromA), envelope.Object))
}

func TestASecondAnswerNeedsForceWhoeverWroteTheFirst(t *testing.T) {
	a, b := newPair(t)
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
		a, b := newPair(t)
		a.agree(a.final("x"))
		exit := testutil.Must(b.tryExit(leavePeer)).Envelope().InboxFile()
		var wg sync.WaitGroup
		wg.Go(a.over(a.Store).unrecognize)
		_, stored, err := a.Box.Receive(a.ctx, exit)
		wg.Wait()
		switch {
		case err == nil && stored:
			a.wantStates("closed")
		case errors.Is(err, inbox.ErrUnrecognizedSender):
			testutil.Must(testutil.Drop(a.ctx, a.Store, exit)) // as by a merge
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
			a, b := newPair(t)
			a.agree(a.final("x"))
			exit := testutil.Must(b.tryExit(leavePeer)).Envelope().InboxFile()
			proceed, outcome := make(chan struct{}), make(chan error, 1)
			receiver := a.over(&hookedStore{Store: a.Store, write: func(_ string, do func() error) error { <-proceed; return do() }})
			go func() { _, _, err := receiver.Box.Receive(a.ctx, exit); outcome <- err }()
			synctest.Wait()
			writes := 0
			a.over(&hookedStore{Store: a.Store, write: func(_ string, do func() error) error {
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
				wantError(t, err, inbox.ErrUnrecognizedSender)
				a.wantStates("disputed")
			}
		})
		if !reached {
			return
		}
	}
}
