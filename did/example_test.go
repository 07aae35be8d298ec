package did_test

import (
	"fmt"
	"log"

	"github.com/murmurations-ai/flyway-go/did"
)

func Example() {
	id, err := did.FromRepoURL("git@github.com:example/garden.git")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(id)
	fmt.Println(id.Path())
	// Output:
	// did:web:github.com:example:garden
	// github.com/example/garden
}
