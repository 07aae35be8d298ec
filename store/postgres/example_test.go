package postgres_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log"
	"os"

	_ "github.com/jackc/pgx/v5/stdlib" // registers "pgx"

	"github.com/murmurations-ai/flyway-go/store"
	"github.com/murmurations-ai/flyway-go/store/postgres"
)

// This exports a murmuration from the database to the current folder.
func Example() {
	ctx := context.Background()
	db, err := sql.Open("pgx", os.Getenv("DATABASE_URL"))
	if err != nil {
		log.Fatal(err)
	}
	records, err := postgres.Open(ctx, db, "did:web:example.org")
	if err != nil {
		log.Fatal(err)
	}
	repository, err := store.OpenDir(".")
	if err != nil {
		log.Fatal(err)
	}
	n, err := store.Copy(ctx, repository, records)
	if err := errors.Join(err, repository.Close(), db.Close()); err != nil {
		log.Fatal(err)
	}
	fmt.Println("exported", n, "records")
}
