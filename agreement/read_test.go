package agreement_test

import (
	"reflect"
	"testing"

	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
)

func TestAccessorsCopeWithAnyShape(t *testing.T) {
	received := func(fields string) *agreement.Terms {
		return testutil.Must(agreement.Received([]byte(`{"id": "x", "schemaVersion": "0.1.0", "createdAt": "now", "state": "proposed",
			"participants": ["did:web:a.example", "did:web:b.example"], "decisionRule": "apache-vote", ` + fields + `}`)))
	}
	usual := received(`"driver": {"conditions": "C", "effect": "E"}, "purpose": "P", "exit": {"notice": 30},
		"expectations": [{"participant": "did:web:a.example", "description": "D"}],
		"review": {"cadence": "yearly", "nextDate": "2027-01-31"}, "term": {"endDate": "2028-01-01", "renewable": true}`)
	odd := received(`"driver": "Just so.", "purpose": ["one", 2], "Purpose": "A decoy.", "exit": {"when": "any time"},
		"expectations": {"participant": "everyone", "description": true}, "review": "quarterly", "term": 2028, "amends": "last year's"`)
	for i, pair := range [][2]any{
		{usual.Purpose(), "P"}, {odd.Purpose(), `["one",2]`}, {usual.DecisionRule(), agreement.ApacheVote},
		{usual.Driver(), agreement.Driver{Conditions: "C", Effect: "E"}}, {odd.Driver(), agreement.Driver{Conditions: "Just so."}},
		{usual.Exit(), agreement.Exit{Notice: "30"}}, {odd.Exit(), agreement.Exit{Notice: `{"when":"any time"}`}},
		{usual.Review(), agreement.Review{Cadence: "yearly", NextDate: "2027-01-31"}}, {odd.Review(), agreement.Review{Cadence: "quarterly"}},
		{usual.Term(), &agreement.Term{EndDate: "2028-01-01", Renewable: true}}, {odd.Term(), &agreement.Term{EndDate: "2028"}},
		{usual.Expectations(), []agreement.Expectation{{Participant: did.MustParse("did:web:a.example"), Description: "D"}}},
		{odd.Expectations(), []agreement.Expectation{{Description: "everyone: true"}}},
	} {
		if !reflect.DeepEqual(pair[0], pair[1]) {
			t.Errorf("%d: got %#v, want %#v", i, pair[0], pair[1])
		}
	}
	if _, amends := odd.Amends(); amends {
		t.Error("text under amends is an ordinary term")
	}
}

func TestDatesThatWeProposeExist(t *testing.T) {
	for date, fine := range map[string]bool{
		"2027-02-28": true, "2028-02-29": true, "2027-02-28 09:30": true, "after the harvest": true, "2027-2-3": true,
		"2027-02-30": false, "2027-02-29": false, "2027-13-01": false, "2027": false, "2027-02-28T25:00Z": false,
	} {
		for _, set := range []func(*agreement.Draft){
			func(d *agreement.Draft) { d.Review.NextDate = date },
			func(d *agreement.Draft) { d.Term = &agreement.Term{StartDate: date} },
			func(d *agreement.Draft) { d.Term = &agreement.Term{EndDate: date} },
		} {
			d := testutil.Draft("x", did.MustParse("did:web:a.example"), did.MustParse("did:web:b.example"))
			set(&d)
			if _, err := agreement.New(d); (err == nil) != fine {
				t.Errorf("%s: %v", date, err)
			}
		}
	}
}
