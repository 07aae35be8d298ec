package postgres

import (
	"cmp"
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/hex"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/store"
)

// Changes implements [store.Feed], once the table has had its [Upgrade]. Records
// come in the order of their transactions' ids, after those from before the
// upgrade. It holds no connection during a visit. A position is good on the
// primary and on its standbys.
//
// With nothing new under dir it costs one statement, and returns the same
// position until several records elsewhere have changed.
func (s *Store) Changes(
	ctx context.Context, dir, after string, visit func(store.Entry) error,
) (next string, err error) {
	if err := cmp.Or(ctx.Err(), store.CheckFolder(dir)); err != nil {
		return "", err
	}
	doing := "reading the changes under " + dir
	var r *reading
	if err := s.optional(ctx, doing, func() (err error) {
		r, err = s.startReading(ctx, after)
		return err
	}); err != nil {
		return "", err
	}
	visited, skipped := 0, 0
	for {
		for _, row := range r.page.rows {
			r.note(row)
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
		if len(r.page.rows) < limits.ListingRows {
			break
		}
		if err := s.readOn(ctx, r); err != nil {
			return "", failure(ctx, doing, err)
		}
	}
	if after != "" && visited == 0 && skipped <= limits.FeedSkips {
		return after, nil
	}
	r.reached.open = r.reached.open.intersect(allBut(r.committed))
	return r.reached.String(), nil
}

// A reading is one call of Changes.
type reading struct {
	ask  pageRequest
	page feedPage
	// reached is the position at the end, but for the transactions in committed. Those seemed
	// to be open, as all recent ones do on a standby, and then showed us a row.
	reached   position
	committed []uint64
}

// startReading fetches the first page, and checks that the position is one of this store's.
func (s *Store) startReading(ctx context.Context, after string) (*reading, error) {
	old, ok := position{}, true
	if after != "" {
		old, ok = parsePosition(after)
	}
	refused := fmt.Errorf("%.80q: %w", after, store.ErrPosition)
	if !ok {
		return nil, refused
	}
	ask := pageRequest{unread: old.unread(), fromStart: after == ""}
	page, err := s.fetchPage(ctx, ask)
	if err != nil {
		return nil, err
	}
	if after != "" && !page.continues(old) {
		return nil, refused
	}
	reached := position{
		store: page.store, cluster: cmp.Or(page.cluster, old.cluster),
		micros: old.micros, next: max(old.next, page.next),
	}
	reached.open = ask.unread.intersect(append(page.open, span{page.next, reached.next}))
	// Later pages stop where this one would, so that busy writers cannot keep us reading.
	end := page.next
	if ask.fromStart {
		end = max(end, page.newest.xid+1)
	}
	ask.unread = ask.unread.intersect(spans{{0, end}})
	return &reading{ask: ask, page: page, reached: reached}, nil
}

// continues reports whether the server's history is the one from which a position was taken.
//
// A server that was restored from a backup of its files, or promoted without the last writes,
// hands out the same transaction ids again. At first the position has ids that the server has
// not handed out. Once it has, a row that we would miss has an id that counts as read, but was
// written after all that we have read. On a standby, the first only means that it lags.
func (p feedPage) continues(old position) bool {
	return p.store == old.store && (p.cluster == old.cluster || p.cluster == "" || old.cluster == "") &&
		(p.standby || old.next <= p.next+p.begun) && p.newest.micros <= old.micros
}

// note takes a row as read.
func (r *reading) note(row stamp) {
	r.reached.micros = max(r.reached.micros, row.micros)
	if len(r.reached.open) > 0 && row.xid >= r.reached.open[0].from && row.writtenHere() {
		r.committed = append(r.committed, row.xid)
	}
}

// readOn fetches the page that follows a full one.
func (s *Store) readOn(ctx context.Context, r *reading) error {
	last := r.page.rows[len(r.page.rows)-1]
	r.ask.unread, r.ask.afterName = r.ask.unread.intersect(spans{{last.xid, noEnd}}), last.name
	page, err := s.fetchPage(ctx, r.ask)
	if err == nil && page.server != r.page.server {
		err = errors.New("another server answered halfway")
	}
	r.page = page
	return err
}

// A pageRequest asks for the first rows of some transactions.
type pageRequest struct {
	unread spans
	// afterName leaves out the first transaction's rows up to this name.
	afterName string
	// fromStart includes ids that the server has not reached, as rows restored from another may have.
	fromStart bool
}

// A feedPage is some rows, and the state of the server when it found them.
type feedPage struct {
	rows []stamp
	snapshot
	store, cluster string // as in a position
	server         int64  // as in a stamp
	standby        bool
	begun          uint64 // how many ids it had handed out from the snapshot's next on
	// newest has the id and time of the last row that counts as read or, from the start, of the
	// last of all. Only a first page has it.
	newest stamp
}

func (s *Store) fetchPage(ctx context.Context, ask pageRequest) (feedPage, error) {
	if s.clusterHidden.Load() {
		return s.queryPage(ctx, ask, `''`)
	}
	page, err := s.queryPage(ctx, ask, `(SELECT system_identifier::text FROM pg_control_system())`)
	if sqlState(err) == noPrivilege {
		page, err = s.queryPage(ctx, ask, `''`)
		s.clusterHidden.Store(err == nil)
	}
	return page, err
}

// queryPage runs feedQuery.
func (s *Store) queryPage(ctx context.Context, ask pageRequest, cluster string) (p feedPage, _ error) {
	from, before := ask.unread.arrays()
	var snapshotText string
	err := s.pool.read(ctx, func(c *connection) (err error) {
		p.rows, err = collect(ctx, c, func(rows *sql.Rows) (row stamp, err error) {
			err = rows.Scan(append(row.fields(), &c.readOnly, &p.standby, &p.store, &p.cluster,
				&snapshotText, &p.begun, &p.newest.xid, &p.newest.micros)...)
			return row, err
		}, feedQuery(cluster), s.name, from, before, ask.afterName, ask.fromStart)
		return err
	})
	switch {
	case err != nil:
		return p, err
	case len(p.rows) == 0:
		return p, fmt.Errorf("%w while the trigger flyway_stamp is off", errors.ErrUnsupported)
	}
	p.server = p.rows[0].server
	if p.rows[0].name == "" {
		p.rows = nil
	}
	var ok bool
	if p.snapshot, ok = parseSnapshot(snapshotText); !ok {
		return p, fmt.Errorf("the server gave the snapshot %.80q", snapshotText)
	}
	p.store = shortHash(p.store + " " + s.name)
	if p.cluster != "" {
		p.cluster = shortHash(p.cluster)
	}
	return p, nil
}

func shortHash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:8])
}

// feedQuery selects a feedPage: each row with the server's state, or that state with a blank row.
// The store is known by its database and its trigger, which a restored dump makes anew.
//
// Each span is looked up on its own, so a transaction that stays open for days does not widen
// the search. The query steers the planner, which cannot see a value inside (SELECT …):
//
//   - The ids are hidden, so that one plan serves all calls.
//   - The inner limit is hidden, so that it follows the index whatever its
//     statistics say.
//   - The next limit is in plain sight, so that it expects little work and does
//     not compile the query to machine code on every call.
func feedQuery(cluster string) string {
	limit := strconv.Itoa(limits.ListingRows)
	return `
	WITH unread AS MATERIALIZED (
		SELECT * FROM unnest((SELECT $2::text::xid8[]), (SELECT $3::text::xid8[]))
			WITH ORDINALITY AS span (low, high, n)
	), state AS MATERIALIZED (
		SELECT ` + isReadOnly + `, pg_is_in_recovery(),
			concat_ws(' ', (SELECT oid FROM pg_database WHERE datname = current_database()), stamp.oid, stamp.xmin),
			` + cluster + `, pg_current_snapshot()::text,
			greatest(age(pg_snapshot_xmax(pg_current_snapshot())::xid), 0),
			coalesce(newest.xid, '0'), coalesce(newest.micros, 0)
		FROM (` + stampTrigger + `) AS stamp LEFT JOIN (
			SELECT ` + stampColumns + ` FROM flyway_records
			WHERE murmuration = $1 AND (SELECT $4::text = '')
				AND written_by < (
					SELECT CASE WHEN $5::boolean THEN high ELSE low END FROM unread ORDER BY n DESC LIMIT 1)
				AND (SELECT $5::boolean OR count(*) = 0 FROM unread WHERE low <= written_by AND written_by < high)
			ORDER BY written_by DESC LIMIT 1
		) AS newest ON true
	)
	SELECT ` + stampOrBlank + `, state.* FROM state LEFT JOIN (
		SELECT found.* FROM unread, LATERAL (
			SELECT * FROM (
				SELECT written_by, ` + stampColumns + ` FROM flyway_records
				WHERE murmuration = $1 AND (written_by, name) > (low, CASE n WHEN 1 THEN $4::text ELSE '' END)
					AND written_by < CASE WHEN (SELECT $5::boolean) THEN high
						ELSE least(high, (SELECT pg_snapshot_xmax(pg_current_snapshot()))) END
				ORDER BY written_by, name LIMIT (SELECT ` + limit + `)
			) AS indexed LIMIT ` + limit + `
		) AS found
		ORDER BY written_by, name LIMIT ` + limit + `
	) AS page ON true
	ORDER BY written_by, name`
}
