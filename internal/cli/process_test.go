package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/murmurations-ai/flyway-go/internal/testutil"
)

func initArgs(name string) []string {
	return []string{"-C", name, "init", "--repo-url", "https://github.com/test/" + name, "--source-name", name}
}

// killedAfter returns what the command printed before it died or finished.
func killedAfter(t *testing.T, delay time.Duration, dir string, args ...string) (out string, finished bool) {
	t.Helper()
	var stdout bytes.Buffer
	cmd := command(t, dir, args...)
	cmd.Stdout = &stdout
	testutil.Check(t, cmd.Start())
	defer time.AfterFunc(delay, func() { _ = cmd.Process.Kill() }).Stop()
	finished = cmd.Wait() == nil
	return stdout.String(), finished
}

func TestAKilledCommandIsFinishedByRunningItAgain(t *testing.T) {
	t.Parallel()
	rounds := 16
	if testing.Short() {
		rounds = 3
	}
	top := t.TempDir()
	// The kills are spread over the time of one command. Other tests may slow a run, so take the quickest.
	whole := time.Hour
	for _, name := range []string{"peer", "timing1", "timing2", "timing3"} {
		start := time.Now()
		testutil.Check(t, command(t, top, initArgs(name)...).Run())
		whole = min(whole, time.Since(start))
	}

	killed := 0
	// again kills the command partway, then repeats it. What had in fact been done may be refused.
	again := func(round int, done string, args ...string) string {
		out, finished := killedAfter(t, whole*time.Duration(round+rounds/2)/time.Duration(rounds), top, args...)
		if finished {
			return out
		}
		killed++
		second, status := inProcess(t.Context(), top, args...)
		if status != 0 && (done == "" || !strings.Contains(second, done)) {
			t.Fatalf("repeating %v: status %d\n%s", args, status, second)
		}
		return second
	}
	for round := range rounds {
		name := fmt.Sprint("m", round)
		again(round, "already initialized", initArgs(name)...)
		again(round, "", "-C", name, "recognize", "../peer")
		again(round, "", "-C", "peer", "recognize", "../"+name)
		sent := again(round, "", "-C", name, "tension", "../peer", "--conditions", "One.", "--effect", "Two.")
		id := regexp.MustCompile(`id: +(\S+)`).FindStringSubmatch(sent)[1]
		again(round, "already answered", "-C", "peer", "respond", "../"+name, "--subject-id", id, "--decision", "acknowledge")
		succeed(t, top, "-C", name, "resend", "--all", "--peer", "../peer")

		succeed(t, top, "-C", name, "reconcile", "../peer")
		var status struct {
			Inbox  map[string]int
			Issues []string
		}
		testutil.Check(t, json.Unmarshal([]byte(succeed(t, top, "-C", name, "status", "--json")), &status))
		want := map[string]int{"total": 1, "verified": 1, "flagged": 0, "held": 0, "disowned": 0}
		if !maps.Equal(status.Inbox, want) || len(status.Issues) > 0 {
			t.Fatalf("round %d ends with %+v", round, status)
		}
		if ignore := testutil.Must(os.ReadFile(filepath.Join(top, name, ".gitignore"))); string(ignore) != "flyway/keys/\n" {
			t.Fatalf(".gitignore holds %q", ignore)
		}
	}
	succeed(t, top, "-C", "peer", "check")
	t.Logf("%d of %d commands were killed before they finished", killed, 5*rounds)
}
