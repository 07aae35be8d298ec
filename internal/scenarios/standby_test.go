package scenarios_test

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/internal/testutil/pgtest"
	"github.com/murmurations-ai/flyway-go/store"
	"github.com/murmurations-ai/flyway-go/store/postgres"
	"github.com/murmurations-ai/flyway-go/transport"
)

func storeAt(t *testing.T, url, name string) *postgres.Store {
	return must(postgres.Open(ctx, pgtest.Connect(t, url), name))
}

// holdOpen writes a record in a transaction that it leaves open.
func holdOpen(db *sql.DB, murmuration, name string, data []byte) (*sql.Tx, error) {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return nil, err
	}
	_, err = tx.ExecContext(ctx, `INSERT INTO flyway_records VALUES ($1, $2, $3)`, murmuration, name, data)
	if err != nil {
		return nil, errors.Join(err, tx.Rollback())
	}
	return tx, nil
}

// answersOf returns what m says to the questions that rest on the index.
func answersOf(t *testing.T, m member) (all []string) {
	t.Helper()
	for _, s := range testutil.Collect(t, m.Waiting(ctx)) {
		all = append(all, "waiting "+s.ID())
	}
	for _, item := range must(m.Agenda(ctx, nil)) {
		all = append(all, fmt.Sprint("agenda ", item.Kind, " ", item.ID))
	}
	for _, e := range testutil.Collect(t, m.Events(ctx, "")) {
		if e.Signal != nil {
			all = append(all, fmt.Sprint("event ", e.Type, " ", e.Signal.ID()))
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// wantTrueAnswers compares some replicas with a copy of the records, which has an index of its own.
func wantTrueAnswers(t *testing.T, primary member, replicas ...member) {
	t.Helper()
	copied := store.NewMemory()
	must(store.Copy(ctx, copied, primary.Store))
	want := answersOf(t, primary.replica(copied))
	for i, m := range replicas {
		if got := answersOf(t, m); !slices.Equal(got, want) {
			t.Fatalf("replica %d answers\n%q, want\n%q", i, got, want)
		}
	}
}

// heldExit gives a an agreement "x" with b. It returns b's exit from it, which a lacks.
func heldExit(t *testing.T, s store.Store) (a member, name string, exit []byte) {
	a, b := create(t, profile("a"), flyway.Options{Store: s}), create(t, profile("b"), flyway.Options{})
	acquaint(t, a, b)
	delivered(a.Propose(ctx, b.DID(), finalTerms("x", a, b), b.direct()))
	delivered(b.Respond(ctx, b.next(t), flyway.Response{Decision: flyway.Accept}, a.direct()))
	must(a.Conclude(ctx, "x", nil, nil))
	nowhere := &flyway.SendOptions{Via: transport.ToStore(store.NewMemory())}
	signal := must(b.Exit(ctx, a.DID(), flyway.Exit{TargetType: "peer"}, nowhere)).Signal
	return a, layout.Inbox.Signal(b.DID(), signal.ID()), signal.Envelope().InboxFile()
}

func wantAgreement(t *testing.T, m member, want inbox.AgreementState) {
	t.Helper()
	if got := must(m.Agreement(ctx, "x")).EffectiveState; got != want {
		t.Fatalf("the agreement is %s, want %s", got, want)
	}
}

func TestAStandbySeesAnExitThatWasOpenWhenItLooked(t *testing.T) {
	pair := pgtest.NewPair(t)
	a, name, exit := heldExit(t, storeAt(t, pair.Primary, "a"))
	open := must(holdOpen(pgtest.Connect(t, pair.Primary), "a", name, exit))
	a.receives(t, 1)
	pair.AwaitReplay()
	reader := a.replica(storeAt(t, pair.Standby, "a"))
	wantAgreement(t, reader, inbox.AgreementAgreed)
	cursor := lastCursor(testutil.Collect(t, reader.Events(ctx, "")))
	wantError(t, reader.Ready(ctx), fs.ErrPermission)

	testutil.Check(t, open.Commit())
	pair.AwaitReplay()
	wantAgreement(t, reader, inbox.AgreementClosed)
	wantEvents(t, reader, cursor, "received", "agreement closed")

	pair.FailOver()
	testutil.Check(t, reader.Ready(ctx))
	wantEvents(t, reader, cursor, "received", "agreement closed")
	wantAgreement(t, reader.replica(reader.Store), inbox.AgreementClosed)
	wantTrueAnswers(t, reader, reader, reader.replica(reader.Store))
}

// blindFeed misses one record, as the feed once did on a standby.
type blindFeed struct {
	*store.Memory
	missed string
}

func (f blindFeed) Changes(ctx context.Context, dir, after string, visit func(store.Entry) error) (string, error) {
	return f.Memory.Changes(ctx, dir, after, func(e store.Entry) error {
		if e.Name == f.missed {
			return nil
		}
		return visit(e)
	})
}

// setRevision makes the stored index one of the fifth revision, which could miss records.
func setRevision(t *testing.T, s store.Store) {
	head := must(s.Get(ctx, layout.IndexHead, 1<<30))
	head = append(head[:bytes.LastIndex(head, []byte("revision "))], "revision 5\n"...)
	testutil.Check(t, store.Put(ctx, s, layout.IndexHead, fmt.Appendf(head, "%08x\n", crc32.ChecksumIEEE(head))))
}

func TestAnIndexThatMissedAnExitIsMendedAndKeepsItsCursors(t *testing.T) {
	records := store.NewMemory()
	a, name, exit := heldExit(t, records)
	testutil.Check(t, records.Create(ctx, name, exit))
	a.receives(t, 1)
	cursor := lastCursor(testutil.Collect(t, a.replica(blindFeed{records, name}).Events(ctx, "")))
	wantAgreement(t, a.replica(records), inbox.AgreementAgreed)
	setRevision(t, records)
	wantAgreement(t, a.replica(records), inbox.AgreementClosed)
	wantEvents(t, a.replica(records), cursor, "received", "agreement closed")
}

func TestEveryReadWorksWithoutTheRightToWrite(t *testing.T) {
	pair := pgtest.NewPair(t)
	admin := pgtest.Connect(t, pair.Primary)
	storeAt(t, pair.Primary, "a")
	role, selectOnly := pgtest.Role(t, pair.Primary)
	must(admin.ExecContext(ctx, `GRANT SELECT ON flyway_records, flyway_store_version TO `+role+`;
		REVOKE EXECUTE ON FUNCTION pg_control_system() FROM PUBLIC`))
	readers := map[string]string{
		"a standby":           pair.Standby,
		"a role that selects": selectOnly,
		"a read-only session": pgtest.With(pair.Primary, "default_transaction_read_only", "on"),
	}
	for index, prepare := range map[string]func(member){
		"absent": func(member) {},
		"behind": func(a member) { wantEvents(t, a, "", "received") },
		"older":  func(a member) { wantEvents(t, a, "", "received"); setRevision(t, a.Store) },
	} {
		for who, url := range readers {
			name := who + ", index " + index
			t.Run(name, func(t *testing.T) {
				a := recipient(t, storeAt(t, pair.Primary, name))
				a.receives(t, 1)
				prepare(a)
				a.receives(t, 2)
				pair.AwaitReplay()
				db, statements := pgtest.Counting(t, url)
				reader := a.replica(must(postgres.Open(ctx, db, name)))
				wantError(t, reader.Ready(ctx), fs.ErrPermission)
				wantTrueAnswers(t, a, reader)
				must(reader.Status(ctx))
				must(reader.Thread(ctx, tensionID(2)))
				must(reader.FailedEvents(ctx, "c"))
				testutil.Collect(t, reader.Check(ctx, flyway.Filter{}))
				testutil.Collect(t, reader.Undelivered(ctx))
				cursor := lastCursor(wantEvents(t, reader, "", "received", "received"))
				if n := statements(func() { wantEvents(t, reader, cursor) }); n > 2 {
					t.Errorf("no news took %d statements", n)
				}

				// The cursor is good in this process, in the next, and on the primary.
				a.receives(t, 3)
				pair.AwaitReplay()
				for _, m := range []member{reader, reader.replica(reader.Store), a} {
					wantEvents(t, m, cursor, "received")
				}
			})
		}
	}
}

func TestCursorsPassBetweenAPrimaryAndItsStandby(t *testing.T) {
	pair := pgtest.NewPair(t)
	a := recipient(t, storeAt(t, pair.Primary, "a"))
	a.receives(t, 1)
	wantEvents(t, a, "", "received")
	catchUp := pair.Lag()
	reader := a.replica(storeAt(t, pair.Standby, "a"))
	a.receives(t, 2)
	ahead := lastCursor(wantEvents(t, a, "", "received", "received"))
	a.receives(t, 3)
	wantEvents(t, reader, ahead)
	foreign := recipient(t, nil)
	foreign.receives(t, 1, 2)
	_, err := collect(reader.Events(ctx, lastCursor(testutil.Collect(t, foreign.Events(ctx, "")))))
	wantError(t, err, flyway.ErrCursor)
	catchUp()
	cursor := lastCursor(wantEvents(t, reader, ahead, "received"))

	// The standby sees 5 before 4, and the primary stores them the other way round.
	name := layout.Inbox.Signal(profile("b").DID, tensionID(4))
	open := must(holdOpen(pgtest.Connect(t, pair.Primary), "a", name, tensionFile(4)))
	a.receives(t, 5)
	pair.AwaitReplay()
	cursor = lastCursor(wantEvents(t, reader, cursor, "received"))
	testutil.Check(t, open.Commit())
	var ids []string
	for _, e := range testutil.Collect(t, a.Events(ctx, cursor)) {
		ids = append(ids, e.ID)
	}
	if want := []string{tensionID(3), tensionID(4), tensionID(5)}; !slices.Equal(ids, want) {
		t.Errorf("the primary resumes with %q, want %q", ids, want)
	}
}

func TestAReplicaForgetsWhatAFailoverLost(t *testing.T) {
	pair := pgtest.NewPair(t)
	a := recipient(t, storeAt(t, pgtest.With(pair.Writable(), "synchronous_commit", "local"), "a"))
	a.receives(t, 1)
	cursor := lastCursor(wantEvents(t, a, "", "received"))
	pair.AwaitReplay()
	pair.StopStandby()
	must(a.Respond(ctx, a.next(t), acknowledge, &flyway.SendOptions{Via: transport.ToStore(store.NewMemory())}))
	if len(testutil.Collect(t, a.Waiting(ctx))) > 0 {
		t.Fatal("the tension still waits")
	}
	pair.FailOver()
	// Other work takes the new primary past the lost transactions' ids.
	must(pgtest.Connect(t, pair.Standby).ExecContext(ctx,
		`DO $$ BEGIN FOR n IN 1..100 LOOP PERFORM pg_current_xact_id(); COMMIT; END LOOP; END $$`))
	persist(t, func() error { _, err := a.Status(ctx); return err })
	a.next(t)
	wantEvents(t, a, cursor)
}

// persist repeats a call until it succeeds, as during a failover.
func persist(t *testing.T, call func() error) {
	deadline := time.Now().Add(time.Minute)
	for err := call(); err != nil; err = call() {
		if errors.Is(err, flyway.ErrCursor) || time.Now().After(deadline) {
			t.Error(err)
			return
		}
		time.Sleep(10 * time.Millisecond)
	}
}

// Each run needs two new servers. FLYWAY_TEST_PROMOTIONS says how many runs there are.
func TestAReaderOnAStandbyEndsWithThePrimarysAnswers(t *testing.T) {
	runs, err := strconv.Atoi(os.Getenv("FLYWAY_TEST_PROMOTIONS"))
	if err != nil {
		runs = 2
	}
	for run := range runs {
		t.Run(strconv.Itoa(run), func(t *testing.T) { readThroughAPromotion(t, run%2 == 1) })
	}
}

// readThroughAPromotion has writers work until after the standby is promoted. With indexing, the
// primary keeps saving its index too, which would mend by chance what the reader has missed.
func readThroughAPromotion(t *testing.T, indexing bool) {
	const writers, each = 4, 16
	pair := pgtest.NewPair(t)
	a := recipient(t, storeAt(t, pair.Writable(), "a"))
	a.receives(t, 0)
	wantEvents(t, a, "", "received")
	pair.AwaitReplay()
	reader := a.replica(storeAt(t, pair.Standby, "a"))

	var done atomic.Int32
	var writing, reading sync.WaitGroup
	for w := range writers {
		writing.Go(func() {
			for i := range each {
				file := tensionFile(1 + w*each + i)
				persist(t, func() error {
					// A commit that the promotion overtakes waits for a standby that has gone.
					ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
					defer cancel()
					_, _, err := a.Inbox().Receive(ctx, file)
					if err == nil && indexing && i%4 == 0 {
						_, err = collect(a.Events(ctx, ""))
					}
					return err
				})
				done.Add(1)
			}
		})
	}
	// A trigger makes each write stay open for a while, as on a busy server.
	must(pgtest.Connect(t, pair.Primary).ExecContext(ctx, `
		CREATE FUNCTION dawdle() RETURNS trigger LANGUAGE plpgsql AS
			$$ BEGIN PERFORM pg_sleep(random() / 20); RETURN NULL; END $$;
		CREATE TRIGGER dawdle AFTER INSERT ON flyway_records FOR EACH ROW EXECUTE FUNCTION dawdle()`))
	cursor, seen := "", map[string]bool{}
	follow := func() error {
		for e, err := range reader.Events(ctx, cursor) {
			if err != nil {
				return err
			}
			cursor, seen[e.Signal.ID()] = e.Cursor, true
		}
		return nil
	}
	reading.Go(func() {
		for done.Load() < writers*each {
			persist(t, follow)
		}
	})
	for done.Load() < writers*each/2 {
		time.Sleep(time.Millisecond)
	}
	pair.SwitchOver()
	writing.Wait()
	reading.Wait()

	testutil.Check(t, follow())
	if len(seen) != 1+writers*each {
		t.Errorf("the reader was told of %d signals, want %d", len(seen), 1+writers*each)
	}
	wantTrueAnswers(t, a, reader, a, reader.replica(reader.Store))
}
