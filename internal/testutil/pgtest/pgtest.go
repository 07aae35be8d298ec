// Package pgtest gives tests databases on the servers that .ci/postgres starts.
// Without those servers a test is skipped, or fails if CI is "true".
package pgtest

import (
	"context"
	"crypto/rand"
	"database/sql"
	"net/url"
	"os/exec"
	"strings"
	"testing"

	_ "github.com/jackc/pgx/v5/stdlib" // registers "pgx"

	"github.com/murmurations-ai/flyway-go/internal/disk"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
)

// URL returns the URL of a new empty database, which is dropped after the test.
func URL(t testing.TB) string {
	t.Helper()
	return create(t, testutil.Setting(t, "FLYWAY_TEST_POSTGRES"))
}

// Open connects to a new empty database.
func Open(t testing.TB) *sql.DB {
	t.Helper()
	return Connect(t, URL(t))
}

// Connect returns a pool for a URL, which is closed after the test.
func Connect(t testing.TB, url string) *sql.DB {
	t.Helper()
	db, err := sql.Open("pgx", url)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = db.Close() })
	return db
}

// Restartable is URL on a second server, which the test has to itself until it
// ends: call it once. restart kills that server as a crash would, and returns
// when it takes connections again. Any goroutine may call restart.
func Restartable(t testing.TB) (url string, restart func()) {
	t.Helper()
	server := testutil.Setting(t, "FLYWAY_TEST_POSTGRES_RESTARTABLE")
	command := testutil.Setting(t, "FLYWAY_TEST_POSTGRES_RESTART")
	reserve(t, testutil.Setting(t, "FLYWAY_TEST_POSTGRES_DIR"))
	return create(t, server), func() {
		// Cancelling halfway would leave the server down for other tests.
		if out, err := exec.CommandContext(context.Background(), "sh", "-c", command).CombinedOutput(); err != nil {
			t.Errorf("restarting PostgreSQL: %v\n%s", err, out)
		}
	}
}

// reserve holds a folder's lock until the test ends. A lock in the database
// would not survive the restart.
func reserve(t testing.TB, dir string) {
	t.Helper()
	tree, err := disk.Open(dir)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = tree.Close() })
	folder, err := tree.Folder(".")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(folder.Close)
	unlock, err := folder.Lock(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(unlock)
}

// create makes a database on a server, and returns its URL.
func create(t testing.TB, server string) string {
	t.Helper()
	u, err := url.Parse(server)
	if err != nil || u.Scheme == "" {
		t.Fatal("the test server must be given as a postgres:// URL")
	}
	name := "flyway_test_" + strings.ToLower(rand.Text())
	admin := Connect(t, server)
	admin.SetMaxIdleConns(0) // an idle connection would not survive a restart
	if _, err := admin.ExecContext(t.Context(), "CREATE DATABASE "+name+" TEMPLATE template0"); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if _, err := admin.ExecContext(context.Background(), "DROP DATABASE "+name+" WITH (FORCE)"); err != nil {
			t.Error(err)
		}
	})
	u.Path = "/" + name
	return u.String()
}
