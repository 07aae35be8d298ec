package postgres_test

import (
	"bufio"
	"bytes"
	"io"
	"net/http"
	osexec "os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"testing"
	"time"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/internal/testutil/pgtest"
	"github.com/murmurations-ai/flyway-go/store"
)

// firstService builds the first release's examples/service.
func firstService(t *testing.T) string {
	git, source := testutil.Program(t, "git"), t.TempDir()
	archive := osexec.CommandContext(t.Context(), git, "-C", testutil.Path("."), "archive", "1029efe")
	tar, err := archive.Output()
	if err != nil {
		t.Skipf("git does not have the first release: %v", err)
	}
	build := osexec.CommandContext(t.Context(), "sh", "-c", "tar -xf - && go build -buildvcs=false -o service.exe ./examples/service")
	build.Dir, build.Stdin = source, bytes.NewReader(tar)
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("building the first release: %v\n%s", err, out)
	}
	return filepath.Join(source, "service.exe")
}

// startReplica returns the URL of a new replica's inbox.
func startReplica(t *testing.T, program string, args ...string) string {
	cmd := osexec.CommandContext(t.Context(), program, append(args, "-listen", "127.0.0.1:0", "-sweep", "1h")...)
	logs := bufio.NewReader(testutil.Must(cmd.StderrPipe()))
	must(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	line, _ := logs.ReadString('\n')
	address := regexp.MustCompile(`msg=listening address=(\S+)`).FindStringSubmatch(line)
	if address == nil {
		t.Fatalf("the first release said: %s", line)
	}
	go func() { _, _ = io.Copy(io.Discard, logs) }()
	return "http://" + address[1] + "/flyway/inbox"
}

func TestAReplicaOfTheFirstReleaseSharesTheDatabase(t *testing.T) {
	const id = "did:web:service.test"
	address, ctx := pgtest.URL(t), t.Context()
	program, keys := firstService(t), t.TempDir()
	// One runs through the upgrade, and one starts after it.
	inboxes := []string{startReplica(t, program, "-did", id, "-dir", keys, "-postgres", address)}
	s := open(t, pgtest.Connect(t, address), id)
	inboxes = append(inboxes, startReplica(t, program, "-did", id, "-dir", keys, "-postgres", pgtest.Pooled(t, pgtest.Restricted(t, address))))
	m, err := flyway.Open(ctx, flyway.Options{Store: s, Dir: keys})
	must(t, err)
	defer func() { must(t, m.Close()) }()
	sign := newSender(t, m)

	var position string
	news := func() (names []string) {
		position, err = s.Changes(ctx, "flyway", position, func(e store.Entry) error {
			names = append(names, e.Name)
			return nil
		})
		must(t, err)
		return names
	}
	if got := news(); !slices.Contains(got, "flyway/entity-statement.json") {
		t.Errorf("the feed lacks what was written before the upgrade: %q", got)
	}
	for _, inbox := range inboxes {
		theirs := func(data []byte) int {
			reply, err := http.DefaultClient.Do(testutil.Must(http.NewRequestWithContext(ctx, http.MethodPost, inbox, bytes.NewReader(data))))
			must(t, err)
			must(t, reply.Body.Close())
			return reply.StatusCode
		}
		name, data := sign()
		if first, again := theirs(data), post(ctx, m, data, time.Minute); first != http.StatusCreated || again != http.StatusOK {
			t.Errorf("the first release answered %d, and then this one %d", first, again)
		}
		if got := news(); !slices.Contains(got, name) {
			t.Errorf("the feed lacks the first release's signal: %q", got)
		}
		_, data = sign()
		if first, again := post(ctx, m, data, time.Minute), theirs(data); first != http.StatusCreated || again != http.StatusOK {
			t.Errorf("this release answered %d, and then the first %d", first, again)
		}
	}
}
