package agreement_test

import (
	"fmt"
	"log"
	"strings"

	"github.com/murmurations-ai/flyway-go/agreement"
)

func ExampleCompare() {
	const file = `id: on-call
participants: [did:web:north.example, did:web:south.example]
driver: {conditions: Alerts go to both teams., effect: Two people wake up.}
purpose: Wake one person.
expectations: [{participant: did:web:north.example, description: Takes the odd weeks.}]
decisionRule: s3-consent
review: {cadence: monthly}
exit: {notice: 30 days}
`
	before, err := agreement.Parse([]byte(file))
	if err != nil {
		log.Fatal(err)
	}
	after, err := agreement.Parse([]byte(strings.NewReplacer("30", "900", "one", "o\u200bne").Replace(file)))
	if err != nil {
		log.Fatal(err)
	}
	for _, change := range agreement.Compare(before, after) {
		was, is := change.Shown()
		fmt.Printf("%s: %s becomes %s\n", change.Place(), was, is)
	}
	// Output:
	// exit.notice: "30 days" becomes "900 days"
	// purpose: "Wake one person." becomes "Wake o⟨U+200B⟩ne person."
}
