package postgres

import (
	"cmp"
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/store"
)

// Changes implements [store.Feed], once the table has had its [Upgrade]. Records
// come in the order of their transactions' ids, after those from before the
// upgrade. It holds no connection during a visit.
//
// With nothing new under dir it costs two index lookups, and returns the same
// position until several records elsewhere have changed.
func (s *Store) Changes(
	ctx context.Context, dir, after string, visit func(store.Entry) error,
) (next string, err error) {
	if err := cmp.Or(ctx.Err(), store.CheckFolder(dir)); err != nil {
		return "", err
	}
	doing := "reading the changes under " + dir
	var now position
	var unread spans
	err = s.optional(ctx, doing, func() (err error) {
		now, unread, err = s.since(ctx, after)
		return err
	})
	if err != nil {
		return "", err
	}
	visited, skipped := 0, 0
	for more := true; more; {
		page, err := collect(ctx, s.db, scanStamp, changesQuery(),
			s.name, xidArray(unread.from), xidArray(unread.before), unread.afterName)
		if err != nil {
			return "", failure(ctx, doing, err)
		}
		for _, row := range page {
			now.micros = max(now.micros, row.micros)
			if !strings.HasPrefix(row.name, dir+"/") {
				skipped++
				continue
			}
			visited++
			if err := ctx.Err(); err != nil {
				return "", err
			}
			if err := visit(row.entry()); err != nil {
				return "", err
			}
		}
		more = len(page) == limits.ListingRows
		if more {
			unread.resumeAfter(page[len(page)-1])
		}
	}
	if after != "" && visited == 0 && skipped <= limits.FeedSkips {
		return after, nil
	}
	return now.String(), nil
}

// spans are ranges of transaction ids, in order. Each is looked up on its own,
// so a transaction that stays open for days does not widen the search.
type spans struct {
	from, before []uint64
	afterName    string // of the first id's rows, those up to this name have been read
}

func (s *spans) add(from, before uint64) {
	s.from, s.before = append(s.from, from), append(s.before, before)
}

// resumeAfter drops all that comes before a row, and the row itself, so that the next
// page starts after it.
func (s *spans) resumeAfter(row stamp) {
	i := slices.IndexFunc(s.before, func(before uint64) bool { return row.xid < before })
	s.from, s.before = s.from[i:], s.before[i:]
	s.afterName = row.name
	s.from[0] = row.xid
}

// changesQuery selects the first page of rows in some spans. It steers the planner,
// which cannot see a value inside (SELECT …):
//
//   - The ids are hidden, so that one plan serves all calls.
//   - The inner limit is hidden, so that it follows the index whatever its
//     statistics say.
//   - The next limit is in plain sight, so that it expects little work and does
//     not compile the query to machine code on every call.
func changesQuery() string {
	limit := strconv.Itoa(limits.ListingRows)
	return `
	SELECT name, xid, micros, row_xid
	FROM unnest((SELECT $2::text::xid8[]), (SELECT $3::text::xid8[])) WITH ORDINALITY AS span (low, high, n), LATERAL (
		SELECT * FROM (
			SELECT written_by, ` + stampColumns + ` FROM flyway_records
			WHERE murmuration = $1 AND written_by < high
				AND (written_by, name) > (low, CASE n WHEN 1 THEN $4::text ELSE '' END)
			ORDER BY written_by, name LIMIT (SELECT ` + limit + `)
		) AS indexed LIMIT ` + limit + `
	) AS found
	ORDER BY written_by, name LIMIT ` + limit
}

// nowQuery selects the present position, and the newest row that an earlier position
// ($2, $3) counts as read. Its first column identifies the server, the database and
// the trigger, and so is different after a dump is restored.
const nowQuery = `
	SELECT concat_ws(' ', (SELECT system_identifier FROM pg_control_system()),
			(SELECT oid FROM pg_database WHERE datname = current_database()), stamp.oid),
		pg_current_snapshot()::text, (extract(epoch FROM clock_timestamp()) * 1000000)::bigint,
		coalesce(newest.xid, '0'), coalesce(newest.micros, 0)
	FROM (` + stampTrigger + `) AS stamp LEFT JOIN (
		SELECT ` + stampColumns + ` FROM flyway_records
		WHERE murmuration = $1 AND written_by < (SELECT $2::text::xid8)
			AND written_by <> ALL ((SELECT $3::text)::xid8[])
		ORDER BY written_by DESC LIMIT 1
	) AS newest ON true`

// since returns the present position, and the transactions that have ended
// between after and it.
func (s *Store) since(ctx context.Context, after string) (now position, unread spans, err error) {
	old, ok := position{next: math.MaxInt64}, true
	if after != "" {
		old, ok = parsePosition(after)
	}
	refused := fmt.Errorf("%.80q: %w", after, store.ErrPosition)
	if !ok {
		return now, unread, refused
	}
	var identity, snapshot string
	var newest stamp
	err = s.db.QueryRowContext(ctx, nowQuery, s.name, strconv.FormatUint(old.next, 10), xidArray(old.open)).
		Scan(&identity, &snapshot, &now.micros, &newest.xid, &newest.micros)
	if errors.Is(err, sql.ErrNoRows) {
		return now, unread, fmt.Errorf("%w while the trigger flyway_stamp is off", errors.ErrUnsupported)
	} else if err != nil {
		return now, unread, err
	}
	if _, rest, _ := strings.Cut(snapshot, ":"); !now.setSnapshot(rest) {
		return now, unread, fmt.Errorf("the server gave the snapshot %.80q", snapshot)
	}
	hash := sha256.Sum256([]byte(identity + " " + s.name))
	now.store = hex.EncodeToString(hash[:8])

	if after == "" {
		// Rows restored from another server can have ids that this one has not reached.
		unread.add(0, max(now.next, newest.xid+1))
		return now, unread, nil
	}
	// A server that was restored from a backup of its files hands out the same
	// transaction ids again, so the position must be refused. At first the position's
	// next id is ahead of the server's. Once the server has caught up, any row that we
	// would miss has an id that counts as read, but was written after the position's
	// time.
	if old.store != now.store || old.next > now.next || newest.micros > old.micros {
		return now, unread, refused
	}
	now.micros = max(now.micros, old.micros)
	for _, xid := range old.open {
		if !slices.Contains(now.open, xid) {
			unread.add(xid, xid+1)
		}
	}
	unread.add(old.next, now.next)
	return now, unread, nil
}
