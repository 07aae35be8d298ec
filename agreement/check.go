package agreement

import (
	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/record"
)

// checkReceived applies the rules for terms that a peer signed. They are as lax as
// those of the TypeScript implementation, which signs terms such as `review:
// quarterly`.
func checkReceived(top *record.Field) []did.DID {
	participants := checkCommon(top)
	for _, key := range []string{"createdAt", "driver", "purpose", "expectations", "review", "exit", "state"} {
		if field := top.Key(key); field.Value() == nil {
			field.Fail("is missing")
		}
	}
	return participants
}

// checkCommon applies the rules that hold for anyone's terms. It returns the
// participants, each once.
func checkCommon(top *record.Field) []did.DID {
	top.Key("id").ID()
	record.OneOf(top.Key("schemaVersion"), schemaVersion)
	var participants []did.DID
	seen := map[did.DID]bool{}
	for _, item := range top.Key("participants").Items() {
		if p := record.Parsed(item, did.Parse); !seen[p] {
			seen[p] = true
			participants = append(participants, p)
		}
	}
	if len(participants) < 2 {
		top.Key("participants").Fail("must list at least two different DIDs")
	}
	record.OneOf(top.Key("decisionRule"), S3Consent, LazyConsent, DualSourceSign, WeightedVoteBounded, ApacheVote)
	return participants
}

// checkOurs applies every rule. It is for terms that we are about to propose.
func checkOurs(top *record.Field) []did.DID {
	if list, _ := top.Key("participants").Value().([]any); len(list) > limits.Participants {
		top.Key("participants").Fail("lists %d, and the limit is %d", len(list), limits.Participants)
		return nil
	}
	// This comes first, because a misspelled or misplaced field is the cause of a missing one.
	inspect(top).refuse()
	top.Signable()
	participants := checkCommon(top)
	if err := record.CheckNewName(top.Object().Text("id")); err != nil {
		top.Key("id").Fail("%v: choose another", err)
	}
	if listed := top.Key("participants"); len(listed.Items()) != len(participants) {
		listed.Fail("lists a DID twice")
	}
	ifSet(top.Key("createdAt"), (*record.Field).Date)
	scalars(top.Key("driver"), []string{"conditions", "effect"}, "relevance")
	scalars(top, []string{"purpose"}, "culture", "disputeResolution", "trigger")

	isParticipant := make(map[did.DID]bool, len(participants))
	for _, p := range participants {
		isParticipant[p] = true
	}
	for _, item := range top.Key("expectations").SomeItems() {
		if who := item.Key("participant"); !isParticipant[record.Parsed(who, did.Parse)] {
			who.Want("one of the participants")
		}
		scalars(item, []string{"description"})
	}
	scalars(top.Key("review"), []string{"cadence"}, "protocol")
	scalars(top.Key("exit"), []string{"notice"}, "breach", "inFlightWork")
	record.OneOf(top.Key("state"), states...)

	ifSet(top.Key("term"), func(term *record.Field) {
		ifSet(term.Key("renewable"), func(f *record.Field) {
			if _, ok := f.Value().(bool); !ok {
				f.Want("true or false")
			}
		})
	})
	each(top.Key("metrics"), func(f *record.Field) {
		scalars(f, []string{"name"}, "target", "monitoringSchedule")
	})
	each(top.Key("constraints"), scalar)
	each(top.Key("concerns"), scalar)
	each(top.Key("acceptanceCriteria"), func(f *record.Field) { scalars(f, []string{"id", "description"}) })
	return participants
}

// ifSet checks an optional field, unless it is absent or was left empty.
func ifSet(f *record.Field, check func(*record.Field)) {
	if v := f.Value(); v != nil {
		check(f)
	}
}

// each checks every item of an optional list.
func each(list *record.Field, check func(*record.Field)) {
	ifSet(list, func(*record.Field) {
		for _, item := range list.Items() {
			check(item)
		}
	})
}

// scalar requires text, a number or a truth value. Numbers pass because people write
// `notice: 30`.
func scalar(f *record.Field) {
	switch f.Value().(type) {
	case float64, bool:
	default:
		f.OwnText()
	}
}

// scalars requires a scalar under each required key, and under each optional key that
// is set.
func scalars(parent *record.Field, required []string, optional ...string) {
	for _, key := range required {
		scalar(parent.Key(key))
	}
	for _, key := range optional {
		if f := parent.Key(key); f.Value() != "" {
			ifSet(f, scalar)
		}
	}
}
