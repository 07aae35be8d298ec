package scenarios_test

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/internal/testutil/pgtest"
	"github.com/murmurations-ai/flyway-go/store"
)

// openPlace opens a database's URL, or a folder.
func openPlace(t *testing.T, place string) store.Store {
	if strings.HasPrefix(place, "postgres:") {
		return storeAt(t, place, "a")
	}
	dir := must(store.OpenDir(place))
	t.Cleanup(func() { testutil.Check(t, dir.Close()) })
	return dir
}

// consumeUntilKilled is a process that adds a line to a file for each event: its own id and the event's number.
func consumeUntilKilled(t *testing.T, place, log string) {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Minute) // in case the test is killed first
	defer cancel()
	file := must(os.OpenFile(log, os.O_WRONLY|os.O_APPEND, 0))
	m := must(flyway.Open(ctx, flyway.Options{Store: openPlace(t, place)}))
	t.Fatal(m.Consume(ctx, "c", func(_ context.Context, e flyway.Event) error {
		time.Sleep(5 * time.Millisecond)
		_, err := fmt.Fprintln(file, os.Getpid(), eventNumber(e.Cursor))
		time.Sleep(5 * time.Millisecond)
		return err
	}, &flyway.ConsumeOptions{Lease: 400 * time.Millisecond}))
}

func eventNumber(cursor string) int {
	digits, _, _ := strings.Cut(cursor, "-")
	n, _ := strconv.Atoi(digits)
	return n
}

func TestConsumersThatAreKilledInAFolder(t *testing.T) {
	if place := os.Getenv("CONSUMER_PLACE"); place != "" {
		consumeUntilKilled(t, place, os.Getenv("CONSUMER_LOG"))
	}
	killConsumers(t, t.TempDir())
}

func TestConsumersThatAreKilledBehindPgBouncer(t *testing.T) {
	killConsumers(t, pgtest.Pooled(t, pgtest.URL(t)))
}

// killConsumers keeps two processes consuming, and keeps killing the one that handled the last event.
func killConsumers(t *testing.T, place string) {
	const events = 60
	a, log := recipient(t, openPlace(t, place)), filepath.Join(t.TempDir(), "log")
	testutil.Check(t, os.WriteFile(log, nil, 0o600))
	running := map[int]*exec.Cmd{}
	start := func() {
		cmd := exec.CommandContext(t.Context(), must(os.Executable()), "-test.run=^TestConsumersThatAreKilledInAFolder$")
		cmd.Env = append(cmd.Environ(), "CONSUMER_PLACE="+place, "CONSUMER_LOG="+log)
		cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
		testutil.Check(t, cmd.Start())
		running[cmd.Process.Pid] = cmd
	}
	kill := func(pid int) {
		testutil.Check(t, running[pid].Process.Kill())
		_ = running[pid].Wait()
		delete(running, pid)
	}
	defer func() {
		for pid := range running {
			kill(pid)
		}
	}()
	type line struct{ pid, number int }
	handled := func() (lines []line) {
		for text := range strings.Lines(string(must(os.ReadFile(log)))) {
			var l line
			if _, err := fmt.Sscanf(text, "%d %d\n", &l.pid, &l.number); err == nil {
				lines = append(lines, l)
			}
		}
		return lines
	}

	start()
	start()
	cursor, sent, kills, killAt := 0, 0, 0, 3
	for deadline := time.Now().Add(2 * time.Minute); cursor < events; time.Sleep(2 * time.Millisecond) {
		if sent < min(cursor+10, events) {
			sent++
			a.receives(t, sent)
		}
		var stored struct{ Cursor string }
		if data, err := a.Store.Get(ctx, layout.ConsumerPlace("c"), 1<<10); err == nil {
			testutil.Check(t, json.Unmarshal(data, &stored))
		}
		if eventNumber(stored.Cursor) < cursor || time.Now().After(deadline) {
			t.Fatalf("the cursor was at event %d, and is now %q", cursor, stored.Cursor)
		}
		cursor = eventNumber(stored.Cursor)
		if lines := handled(); len(lines) >= killAt {
			kill(lines[len(lines)-1].pid)
			start()
			kills, killAt = kills+1, len(handled())+5+rand.IntN(10)
		}
	}

	// Each event is handled before the cursor passes it, so only a new holder repeats one.
	seen, last := map[int]bool{}, line{}
	for _, l := range handled() {
		if l.number > len(seen)+1 || l.pid == last.pid && l.number < last.number {
			t.Errorf("%+v follows %+v", l, last)
		}
		seen[l.number], last = true, l
	}
	t.Logf("%d kills, %d repeats", kills, len(handled())-events)
	if len(seen) != events || kills < 2 {
		t.Errorf("%d events were handled, with %d kills", len(seen), kills)
	}
}
