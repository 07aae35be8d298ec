package agreement_test

import (
	"errors"
	"fmt"
	"strings"

	"github.com/murmurations-ai/flyway-go/agreement"
)

func Example() {
	const file = `id: on-call
participants: [did:web:north.example, did:web:south.example]
driver:
  conditions: Alerts at night go to both teams.
  effect: Two people wake up for each.
purpose: Wake one person.
expectations:
  - participant: did:web:north.example
    description: Takes the odd weeks.
decisionRule: s3-consent
review: {cadence: monthly}
exit: {notice: 30}
`
	terms, err := agreement.Parse([]byte(file))
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println(terms.ID(), terms.Participants())

	_, err = agreement.Parse([]byte(strings.Replace(file, "participant: did:web:north", "participant: did:web:west", 1)))
	fmt.Println(errors.Is(err, agreement.ErrInvalid))
	fmt.Println(err)
	// Output:
	// on-call [did:web:north.example did:web:south.example]
	// true
	// invalid agreement: line 8: expectations[0].participant must be one of the participants, not "did:web:west.example"
}
