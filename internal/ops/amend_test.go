package ops

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
)

func TestInheritedTermsThatWeCouldNotProposeMustBeEdited(t *testing.T) {
	t.Parallel()
	// Other software signs terms such as these.
	earlier := testutil.Must(agreement.Received([]byte(`{"id": "-x", "schemaVersion": "0.1.0", "state": "proposed",
		"createdAt": "2026-01-01", "participants": ["did:web:a.example", "did:web:b.example", "did:web:c.example"],
		"driver": {"conditions": "C", "effect": "E"}, "purpose": "P", "decisionRule": "s3-consent",
		"expectations": [{"participant": "did:web:a.example", "description": "D"}],
		"review": {"cadence": "yearly", "next_date": "2030-01-01"}, "exit": {"notice": "none"}}`)))
	err := checkFitToPropose(testutil.Must(earlier.Amendment("-y", did.MustParse("did:web:c.example"))))
	const want = "Nothing was signed. To get the terms, " +
		"run: flyway terms --amends=-x --without did:web:c.example --out=-y.yaml\n" +
		"Edit them, and then run: flyway propose --agreement-file=-y.yaml"
	if err == nil || !strings.Contains(err.Error(), "next_date") || RemedyFor(err).String() != want {
		t.Errorf("got %v\n%s", err, RemedyFor(err))
	}
}

func TestAMentionIsAWholeNameOrDID(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]bool{
		"Ask did:web:dune.example.":     true,
		"did:web:dune.example":          true,
		"The hall of DUNE\u00a0\nco+op": true,
		"会場はDune Co+opです":               true,
		"Ask did:web:dune.example.org.": false,
		"did:web:dune.example:shop":     false,
		"Dune Co+operative":             false,
	} {
		if got := mentionOf(did.MustParse("did:web:dune.example"), "Dune Co+op")(text); got != want {
			t.Errorf("%q gives %v", text, got)
		}
	}
}

func TestUnseenCharactersAreEscapedWithoutChangingAValue(t *testing.T) {
	t.Parallel()
	const text = "é 🐦\u007f\u00a0\u00ad\u200b\u202e\u2800\u3164\ufe0f\U000e0041"
	escaped := EscapeUnseen(testutil.Must(json.Marshal(text)))
	var back string
	testutil.Check(t, json.Unmarshal(escaped, &back))
	if back != text || string(escaped) != `"é 🐦\u007f\u00a0\u00ad\u200b\u202e\u2800\u3164\ufe0f\udb40\udc41"` {
		t.Errorf("got %s", escaped)
	}
}
