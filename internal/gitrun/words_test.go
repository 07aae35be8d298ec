package gitrun

import (
	"errors"
	"fmt"
	"strings"
	"testing"
)

func failure(output string) *Failure {
	f := &Failure{command: "push", err: errors.New("exit status 1")}
	f.addOutput(output)
	return f
}

func TestSaysFindsOnlyWholeWordsOutsideQuotes(t *testing.T) {
	for output, want := range map[string]bool{
		"remote: Access denied.":                       true,
		"Ann's key: ACCESS  DENIED (it isn't Bob's)":   true,
		"fatal: 'x': access denied":                    true,
		"failed to push to '/srv/ann's access denied'": false,
		`File "an access denied" is odd`:               false,
		"Permission to acme/access denied":             false,
		"No access denied.example.org":                 false,
		"did:web:example.org:access denied":            false,
		"no-access denied":                             false,
		"To access\ndenied":                            false,
	} {
		if got := Says(failure(output), "access denied"); got != want {
			t.Errorf("%q gives %v", output, got)
		}
	}
}

func TestNoNameBreaksARule(t *testing.T) {
	const refusal = "\n[remote rejected] (pre-receive hook declined)"
	for _, r := range ruleWords {
		for _, phrase := range r.phrases {
			if got := BrokenRule(failure(phrase + refusal)); got != r.rule {
				t.Errorf("%q gives the rule %d, want %d", phrase, got, r.rule)
			}
			names := append(strings.Fields(phrase), strings.ReplaceAll(phrase, " ", "-"))
			for _, name := range names {
				output := fmt.Sprintf("Closed: %[1]s, refs/heads/%[1]s, did:web:%[1]s and %[2]q.", name, phrase)
				if got := BrokenRule(failure(output + refusal)); got != NoRule {
					t.Errorf("%q gives the rule %d", output, got)
				}
			}
		}
	}
}
