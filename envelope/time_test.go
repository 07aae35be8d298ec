package envelope_test

import (
	"fmt"

	"github.com/murmurations-ai/flyway-go/envelope"
)

func ExampleParseTime() {
	fmt.Println(envelope.ParseTime("2026-07-01 17:00"))
	_, err := envelope.ParseTime("2026-02-30")
	fmt.Println(err)
	// Output:
	// 2026-07-01 17:00:00 +0000 UTC <nil>
	// "2026-02-30" is not an ISO date or time such as 2026-07-01 or 2026-07-01T17:00:00Z
}
