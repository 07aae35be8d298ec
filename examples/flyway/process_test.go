package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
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
	time.Sleep(delay)
	_ = cmd.Process.Kill()
	finished = cmd.Wait() == nil
	return stdout.String(), finished
}

func TestAKilledCommandIsFinishedByRunningItAgain(t *testing.T) {
	const rounds = 16
	top := t.TempDir()
	start := time.Now()
	succeed(t, top, initArgs("peer")...)
	whole := time.Since(start)

	killed := 0
	// again kills the command partway, then repeats it. What had in fact been done may be refused.
	again := func(round int, done string, args ...string) string {
		out, finished := killedAfter(t, whole*time.Duration(round+rounds/2)/rounds, top, args...)
		if finished {
			return out
		}
		killed++
		second, err := command(t, top, args...).CombinedOutput()
		if err != nil && (done == "" || !strings.Contains(string(second), done)) {
			t.Fatalf("repeating %v: %v\n%s", args, err, second)
		}
		return string(second)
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
		var status statusCounts
		testutil.Check(t, json.Unmarshal([]byte(succeed(t, top, "-C", name, "status", "--json")), &status))
		if status.Inbox != (inboxCounts{Total: 1, Verified: 1}) || len(status.Issues) > 0 {
			t.Fatalf("round %d ends with %+v", round, status)
		}
		if ignore := testutil.Must(os.ReadFile(filepath.Join(top, name, ".gitignore"))); string(ignore) != "flyway/keys/\n" {
			t.Fatalf(".gitignore holds %q", ignore)
		}
	}
	succeed(t, top, "-C", "peer", "check")
	t.Logf("%d of %d commands were killed before they finished", killed, 5*rounds)
}

type statusCounts struct {
	Inbox  inboxCounts
	Issues []string
}

func TestServeTakesASignalAndShutsDownCleanly(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("an interrupt cannot be sent on Windows")
	}
	dir := testutil.CopyRepo(t, "dialogue/a")
	file := testutil.Must(filepath.Glob(dir + "/flyway/inbox/*/*/*/*.yaml"))[0]
	signal := testutil.Must(os.ReadFile(file))
	testutil.Check(t, os.Remove(file))

	server := command(t, dir, "serve", "--listen", "127.0.0.1:0")
	logs := bufio.NewReader(testutil.Must(server.StderrPipe()))
	testutil.Check(t, server.Start())
	address := regexp.MustCompile(`address=(\S+)`).FindStringSubmatch(testutil.Must(logs.ReadString('\n')))[1]
	for _, want := range []int{http.StatusCreated, http.StatusOK} {
		request := testutil.Must(http.NewRequestWithContext(t.Context(), http.MethodPost, "http://"+address+"/flyway/inbox", bytes.NewReader(signal)))
		reply, err := http.DefaultClient.Do(request)
		testutil.Check(t, err)
		if testutil.Check(t, reply.Body.Close()); reply.StatusCode != want {
			t.Errorf("got %d, want %d", reply.StatusCode, want)
		}
	}
	testutil.Check(t, server.Process.Signal(os.Interrupt))
	testutil.Check(t, server.Wait())
	if !bytes.Equal(testutil.Must(os.ReadFile(file)), signal) {
		t.Error("the stored signal differs from the one posted")
	}
}
