package rules

import (
	"fmt"

	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/gate"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/internal/thread"
)

// This file has the rules for taking back a tension or a proposal of ours.

// WithdrawableSteps returns the steps with this id that a person may name in a withdrawal:
// a tension or proposal of ours, or a peer's response to one. If there is none, the error says why.
func WithdrawableSteps(g *thread.Graph, id string) ([]inbox.Step, error) {
	var steps []inbox.Step
	why := fmt.Errorf("%w: we have sent no valid tension or proposal with the id %s",
		inbox.ErrNotFound, record.Quote(id))
	for t := range g.Threads() {
		for _, step := range t.Steps {
			ours, isResponse := step.From == g.Us(), step.Kind == envelope.KindRespond
			switch {
			case step.ID != id:
			case step.Kind == envelope.KindExit, step.Conclusion, ours && isResponse, !ours && !isResponse:
				why = notAllowed("only a tension or proposal of ours can be withdrawn, and %s is a %s from %s",
					id, describeKind(step), step.From)
			default:
				steps = append(steps, step)
			}
		}
	}
	if steps == nil {
		return nil, why
	}
	return steps, nil
}

func describeKind(step inbox.Step) string {
	switch {
	case step.Conclusion:
		return "conclusion"
	case step.Kind == envelope.KindRespond:
		return "response"
	case step.Kind == envelope.KindExit:
		return "signal of exit"
	default:
		return string(step.Kind)
	}
}

// CheckWithdrawable refuses to withdraw a signal of ours that something else has overtaken.
func CheckWithdrawable(g *thread.Graph, subject *gate.Signal) error {
	terms := subject.Terms()
	if terms == nil {
		if next := g.Subject(subject).ReplacedBy; next != "" {
			return notAllowed("our %s has taken the place of %s; withdraw that instead", next, subject.ID)
		}
		return nil
	}
	// Final terms carry our signature, which can be taken back even after a new round.
	a := g.Agreement(terms.Digest())
	if a.SupersededBy != nil {
		return errSuperseded(a, "leave")
	}
	// Whoever withdraws an amendment means to keep its parent, and it is too late for that.
	if a.TookEffect() && !a.Over() {
		return notAllowed("everyone has signed %s, and it has replaced %s; amend it, or leave it, which ends both",
			terms.ID(), a.Parent().Terms.ID())
	}
	return nil
}

// Withdraws reports whether a signal, which may be nil, is our withdrawal of the subject.
func Withdraws(s, subject *gate.Signal) bool {
	return s != nil && s.Ours() && s.To == subject.To && s.Env.Withdraws() == subject.ID
}

// FinishWithdrawal dates a withdrawal after its subject, and after our latest exit to the
// peer, which may be nil. If the subject has final terms, the withdrawal lists them.
func FinishWithdrawal(g *thread.Graph, d envelope.Draft, subject, lastExit *gate.Signal) envelope.Draft {
	d.SentAt = record.AfterAll(d.SentAt, g.Now(), subject.SentAt)
	if lastExit != nil {
		d.SentAt = record.AfterAll(d.SentAt, g.Now(), lastExit.SentAt)
	}
	if terms := subject.Terms(); terms != nil {
		d = d.Closing([]string{terms.Digest()})
	}
	return d
}
