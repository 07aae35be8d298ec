package pgtest

import (
	"context"
	"database/sql"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/murmurations-ai/flyway-go/internal/testutil"
)

// Counting is [Connect], and also returns a function that says how many statements the pool has
// sent while work ran, BEGIN and COMMIT among them.
func Counting(t testing.TB, url string) (db *sql.DB, statements func(work func()) int) {
	t.Helper()
	config, sent := testutil.Must(pgx.ParseConfig(url)), &statementCounter{}
	config.Tracer = sent
	db = stdlib.OpenDB(*config)
	t.Cleanup(func() { _ = db.Close() })
	return db, func(work func()) int {
		before := sent.Load()
		work()
		return int(sent.Load() - before)
	}
}

type statementCounter struct{ atomic.Int64 }

func (c *statementCounter) TraceQueryStart(ctx context.Context, _ *pgx.Conn, _ pgx.TraceQueryStartData) context.Context {
	c.Add(1)
	return ctx
}

func (*statementCounter) TraceQueryEnd(context.Context, *pgx.Conn, pgx.TraceQueryEndData) {}
