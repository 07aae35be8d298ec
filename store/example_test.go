package store_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/murmurations-ai/flyway-go/store"
)

func Example() {
	ctx := context.Background()
	s := store.NewMemory()
	if err := s.Create(ctx, "flyway/notes/a.txt", []byte("first")); err != nil {
		log.Fatal(err)
	}

	// Of two writers that read the same bytes, only one gets to replace them.
	for _, next := range []string{"second", "third"} {
		err := s.Swap(ctx, "flyway/notes/a.txt", []byte("first"), []byte(next))
		fmt.Println(next, "came too late:", errors.Is(err, store.ErrChanged))
	}

	for rec, err := range s.List(ctx, "flyway", 1024) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("%s: %s\n", rec.Name, rec.Data)
	}
	// Output:
	// second came too late: false
	// third came too late: true
	// flyway/notes/a.txt: second
}
