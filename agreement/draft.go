package agreement

import (
	"time"

	"github.com/murmurations-ai/flyway-go/custom"
	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/carried"
	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/record"
)

// A DecisionRule is how the participants decide matters under an agreement.
type DecisionRule string

// The rules that an agreement may name.
const (
	S3Consent           DecisionRule = "s3-consent"
	LazyConsent         DecisionRule = "lazy-consent"
	DualSourceSign      DecisionRule = "dual-source-sign"
	WeightedVoteBounded DecisionRule = "weighted-vote-bounded"
	ApacheVote          DecisionRule = "apache-vote"
)

// A Draft is an agreement as a Go value. The fields down to Exit are required.
type Draft struct {
	ID           string
	Participants []did.DID
	Driver       Driver
	Purpose      string
	Expectations []Expectation
	DecisionRule DecisionRule
	Review       Review
	Exit         Exit

	CreatedAt          time.Time // when it is proposed, if zero
	Culture            string
	Term               *Term
	Metrics            []Metric
	DisputeResolution  string
	Constraints        []string
	Concerns           []string
	Trigger            string
	AcceptanceCriteria []Criterion
	ProjectID          string // an exit from this project closes the agreement
	SyndicateID        string // an exit from this syndicate closes the agreement
	// Custom has your application's own fields, which are co-signed as part of the terms.
	Custom custom.Fields
}

// A Driver is the situation that calls for the agreement. Relevance is optional.
type Driver struct{ Conditions, Effect, Relevance string }

// An Expectation is what one participant undertakes.
type Expectation struct {
	Participant did.DID
	Description string
}

// Review says when the agreement is looked at again. Only Cadence is required.
type Review struct{ Cadence, NextDate, Protocol string }

// Exit says how a participant leaves. Only Notice, the notice period, is required.
type Exit struct{ Notice, Breach, InFlightWork string }

// A Term is how long the agreement is meant to last. Its dates are optional.
type Term struct {
	StartDate, EndDate string
	Renewable          bool
}

// A Metric is something to watch. Only Name is required.
type Metric struct{ Name, Target, MonitoringSchedule string }

// A Criterion is one test of whether the agreement did its job.
type Criterion struct{ ID, Description string }

// New checks a draft and returns its terms. It applies the rules of [Parse].
func New(d Draft) (*Terms, error) {
	if err := carried.CheckCustom(d.Custom); err != nil {
		return nil, invalid(err)
	}
	return completeAndCheck(d.tree(), nil)
}

// tree returns the draft's fields in the order in which they are sent. Optional
// fields that are empty are left out.
func (d Draft) tree() jsonv.Object {
	tree := jsonv.Texts("id", d.ID, "schemaVersion", schemaVersion)
	if !d.CreatedAt.IsZero() {
		tree = tree.With("createdAt", record.FormatTime(d.CreatedAt))
	}
	tree = withList(tree, "participants", d.Participants, didText)
	tree = tree.With("driver", jsonv.Texts(
		"conditions", d.Driver.Conditions, "effect", d.Driver.Effect, "relevance", d.Driver.Relevance))
	tree = tree.WithText("purpose", d.Purpose)
	tree = withList(tree, "expectations", d.Expectations, func(e Expectation) any {
		return jsonv.Texts("participant", e.Participant.String(), "description", e.Description)
	})
	tree = tree.WithText("decisionRule", string(d.DecisionRule))
	tree = tree.With("review", jsonv.Texts(
		"cadence", d.Review.Cadence, "nextDate", d.Review.NextDate, "protocol", d.Review.Protocol))
	tree = tree.With("exit", jsonv.Texts(
		"notice", d.Exit.Notice, "breach", d.Exit.Breach, "inFlightWork", d.Exit.InFlightWork))
	tree = tree.With("state", stateProposed)

	tree = tree.WithText("culture", d.Culture)
	if t := d.Term; t != nil {
		term := jsonv.Texts("startDate", t.StartDate, "endDate", t.EndDate).With("renewable", t.Renewable)
		tree = tree.With("term", term)
	}
	tree = withList(tree, "metrics", d.Metrics, func(m Metric) any {
		return jsonv.Texts("name", m.Name, "target", m.Target, "monitoringSchedule", m.MonitoringSchedule)
	})
	tree = tree.WithText("disputeResolution", d.DisputeResolution)
	same := func(s string) any { return s }
	tree = withList(tree, "constraints", d.Constraints, same)
	tree = withList(tree, "concerns", d.Concerns, same)
	tree = tree.WithText("trigger", d.Trigger)
	tree = withList(tree, "acceptanceCriteria", d.AcceptanceCriteria, func(c Criterion) any {
		return jsonv.Texts("id", c.ID, "description", c.Description)
	})
	tree = tree.WithText("projectId", d.ProjectID)
	return carried.WithCustom(tree.WithText("syndicateId", d.SyndicateID), d.Custom)
}

// withList adds a list under key, unless it would be empty.
func withList[T any](tree jsonv.Object, key string, items []T, convert func(T) any) jsonv.Object {
	if len(items) == 0 {
		return tree
	}
	return tree.With(key, jsonv.List(items, convert))
}
