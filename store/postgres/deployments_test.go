package postgres_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/murmurations-ai/flyway-go/internal/testutil/pgtest"
	"github.com/murmurations-ai/flyway-go/store"
	"github.com/murmurations-ai/flyway-go/store/postgres"
	"github.com/murmurations-ai/flyway-go/store/storetest"
)

func TestBehindPgBouncerWithTheLeastRights(t *testing.T) {
	address := pgtest.URL(t)
	open(t, pgtest.Connect(t, pgtest.Pooled(t, address)), "a")
	db := pgtest.Connect(t, pgtest.Pooled(t, pgtest.Restricted(t, address)))
	db.SetMaxIdleConns(8)
	wantChanges(t, open(t, db, "a"), "") // so the suite skips nothing
	storetest.Run(t, func(t *testing.T) store.Store { return open(t, db, t.Name()) })
}

func TestPreparedStatementsBehindPgBouncerNameTheRemedy(t *testing.T) {
	address := strings.Replace(pgtest.Pooled(t, pgtest.URL(t)), "default_query_exec_mode=exec&", "", 1)
	for range 8 {
		if _, err := postgres.Open(t.Context(), pgtest.Connect(t, address), "a"); err != nil {
			remedy := regexp.MustCompile(`add (\S+) to`).FindStringSubmatch(err.Error())
			if remedy == nil {
				t.Fatalf("got error %v", err)
			}
			create(t, open(t, pgtest.Connect(t, with(address, remedy[1])), "a"), "d/a")
			return
		}
	}
	t.Skip("this PgBouncer keeps track of prepared statements")
}

func TestARoleThatCannotSeeTheTablesGetsNoOthers(t *testing.T) {
	for _, c := range []struct {
		name, path, grant string
		refused           bool
	}{
		{"their schema is on its path", `"Our App",other`, ``, true},
		{"it has rights on them", `other`, `GRANT SELECT ON "Our App".flyway_records TO `, true},
		{"its path is the default", `"$user",public`, ``, true},
		{"only its path lacks their schema", `"$user",public`, `GRANT USAGE ON SCHEMA "Our App" TO `, true},
		{"it was given a schema of its own", `other`, ``, false},
	} {
		t.Run(c.name, func(t *testing.T) {
			address := pgtest.URL(t)
			admin := pgtest.Connect(t, address)
			exec(t, admin, `CREATE SCHEMA "Our App"; CREATE SCHEMA other`)
			create(t, open(t, pgtest.Connect(t, with(address, "search_path=%22Our%20App%22")), "a"), "d/ours")
			role, roleAddress := pgtest.Role(t, address)
			exec(t, admin, `GRANT ALL ON SCHEMA other, public TO `+role+`; ALTER ROLE `+role+` SET search_path = `+c.path)
			if c.grant != "" {
				exec(t, admin, c.grant+role)
			}
			s, err := postgres.Open(t.Context(), pgtest.Connect(t, roleAddress), "a")
			if !c.refused {
				must(t, err)
				wantChanges(t, s, "")
				return
			} else if err == nil {
				t.Fatal("it got a second store")
			}
			for _, remedy := range regexp.MustCompile(`(GRANT|ALTER) [^;]+;`).FindAllString(err.Error(), -1) {
				exec(t, admin, remedy)
			}
			s = open(t, pgtest.Connect(t, roleAddress), "a")
			create(t, s, "d/theirs")
			wantChanges(t, s, "", "d/ours", "d/theirs")
		})
	}
}
