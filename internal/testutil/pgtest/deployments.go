package pgtest

import (
	"context"
	"crypto/rand"
	"net/url"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/murmurations-ai/flyway-go/internal/testutil"
)

// Pooled turns a URL from [URL] or [Role] into one that leads through PgBouncer
// in transaction mode, with the setting that pgx needs there.
func Pooled(t testing.TB, direct string) string {
	t.Helper()
	u := testutil.Must(url.Parse(direct))
	u.Host = testutil.Must(url.Parse(testutil.Setting(t, "FLYWAY_TEST_PGBOUNCER"))).Host
	query := u.Query()
	query.Set("default_query_exec_mode", "exec")
	u.RawQuery = query.Encode()
	return u.String()
}

// Role makes a role with no rights of its own, and returns its name and a URL
// with which it reaches the database at admin. It is dropped after the test.
func Role(t testing.TB, admin string) (name, address string) {
	t.Helper()
	name, password := "flyway_"+strings.ToLower(rand.Text()), rand.Text()
	db := Connect(t, admin)
	testutil.Must(db.ExecContext(t.Context(), `REVOKE CREATE ON SCHEMA public FROM PUBLIC;
		CREATE ROLE `+name+` LOGIN PASSWORD '`+password+`'`))
	t.Cleanup(func() {
		_, err := db.ExecContext(context.Background(), `DROP OWNED BY `+name+` CASCADE; DROP ROLE `+name)
		testutil.Check(t, err)
	})
	u := testutil.Must(url.Parse(admin))
	u.User = url.UserPassword(name, password)
	return name, u.String()
}

// Restricted is the URL of a [Role] with the least rights that the manual asks
// for. The tables must exist: open a store at admin first.
func Restricted(t testing.TB, admin string) string {
	t.Helper()
	name, address := Role(t, admin)
	testutil.Must(Connect(t, admin).ExecContext(t.Context(), `GRANT SELECT ON flyway_store_version TO `+name+`;
		GRANT SELECT, INSERT, UPDATE ON flyway_records TO `+name))
	return address
}

// Program returns the path of one of the server's programs, such as pg_dump.
func Program(t testing.TB, name string) string {
	t.Helper()
	return filepath.Join(script(t, "programs")[0], name)
}

// A Pair is a primary and its synchronous standby, which a test has to itself.
type Pair struct {
	Primary, Standby string // the URLs of one empty database
	t                testing.TB
	dir              string
}

// NewPair starts a pair, which is removed after the test.
func NewPair(t testing.TB) *Pair {
	t.Helper()
	lines := script(t, "pair")
	p := &Pair{t: t, dir: lines[0], Primary: lines[1], Standby: lines[2]}
	t.Cleanup(func() { script(t, "stop", p.dir) })
	return p
}

// StopStandby makes the primary's commits wait.
func (p *Pair) StopStandby() { script(p.t, "stop-standby", p.dir) }

// StartStandby undoes StopStandby.
func (p *Pair) StartStandby() { script(p.t, "start-standby", p.dir) }

// FailOver kills the primary, and then starts and promotes the standby.
func (p *Pair) FailOver() { script(p.t, "fail-over", p.dir) }

// script runs .ci/postgres, and returns the lines that it prints.
func script(t testing.TB, args ...string) []string {
	t.Helper()
	testutil.Setting(t, "FLYWAY_TEST_POSTGRES_DIR")
	var stderr strings.Builder
	// Cancelling halfway would leave servers running.
	cmd := exec.CommandContext(context.Background(), testutil.Path(".ci/postgres"), args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf(".ci/postgres %q: %v\n%s", args, err, &stderr)
	}
	return strings.Split(strings.TrimSpace(string(out)), "\n")
}
