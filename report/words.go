package report

import (
	"fmt"
	"time"

	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/inbox"
)

// A badge is a state in plain words. Its tone is a class of the style sheet.
type badge struct{ Words, Tone string }

// The tones.
const (
	good    = "good"
	pending = "pending"
	bad     = "bad"
	quiet   = "quiet"
)

func agreementBadge(state inbox.AgreementState) badge {
	switch state {
	case inbox.AgreementAgreed:
		return badge{"In force", good}
	case inbox.AgreementIncomplete:
		return badge{"Not yet in force", pending}
	case inbox.AgreementClosed:
		return badge{"Ended", quiet}
	case inbox.AgreementSuperseded:
		return badge{"Replaced", quiet}
	case inbox.AgreementDisputed:
		return badge{"Disputed", bad}
	default:
		return badge{"Failed our checks", bad}
	}
}

func threadBadge(t inbox.Thread) badge {
	b, known := map[inbox.ThreadState]badge{
		inbox.ThreadOpen:         {"No answer yet", pending},
		inbox.ThreadAcknowledged: {"Acknowledged", good},
		inbox.ThreadDisputed:     {"Disputed", bad},
		inbox.ThreadDissolved:    {"No action needed", quiet},
		inbox.ThreadTransferred:  {"Passed on", quiet},
		inbox.ThreadAdvancing:    {"Ready for the next stage", pending},
		inbox.ThreadObjected:     {"Objected to", bad},
		inbox.ThreadAccepted:     {"Accepted", good},
		inbox.ThreadAgreed:       {"Agreed", good},
		inbox.ThreadIncomplete:   {"Incomplete", pending},
		inbox.ThreadExited:       {"Left", quiet},
		inbox.ThreadClosed:       {"Ended", quiet},
		inbox.ThreadSuperseded:   {"Replaced", quiet},
		inbox.ThreadWithdrawn:    {"Withdrawn", quiet},
		inbox.ThreadDisowned:     {"Disowned", quiet},
	}[t.State]
	if !known {
		return badge{string(t.State), quiet}
	}
	return b
}

// actionWords says what a step's sender did, as the words that follow its name.
func actionWords(s inbox.Step) string {
	switch {
	case s.Conclusion:
		return "passed on everyone’s signatures"
	case s.Kind == envelope.KindTension:
		return "raised a concern"
	case s.Kind == envelope.KindProposal:
		return stageWords(s.Stage)
	default:
		return decisionWords(s.Decision)
	}
}

func stageWords(stage envelope.Stage) string {
	switch stage {
	case envelope.StageDriver:
		return "described a need"
	case envelope.StageRequirements:
		return "proposed requirements"
	case envelope.StageDraft:
		return "proposed a draft"
	case envelope.StageRefinement:
		return "refined the proposal"
	default:
		return "made a proposal"
	}
}

func decisionWords(decision envelope.Decision) string {
	switch decision {
	case envelope.Acknowledge:
		return "acknowledged it"
	case envelope.Dispute:
		return "saw it differently"
	case envelope.Dissolve:
		return "saw no need for action"
	case envelope.Transfer:
		return "passed it on"
	case envelope.Accept:
		return "accepted"
	case envelope.Object:
		return "objected"
	case envelope.Withdraw:
		return "declined to take part"
	default:
		return "sent a message"
	}
}

func day(t time.Time) string { return t.UTC().Format("2 January 2006") }

// date spells out a date that someone wrote. Any other text stays as it is.
func date(text string) string {
	t, err := envelope.ParseTime(text)
	switch {
	case err != nil:
		return text
	case len(text) == len(time.DateOnly):
		return day(t)
	default:
		return day(t) + t.UTC().Format(", 15:04 UTC")
	}
}

// count returns a number with its noun, such as "1 file" or "2 files".
func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
