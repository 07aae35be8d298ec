package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
)

// junk returns what a notice might enclose to cost its reader the most, in about size bytes.
func junk(t *testing.T, n, size int, from, to flyway.DID, digest string) (all []string) {
	for i := 0; size > 0; i++ {
		text := "{" + strings.Repeat("a,", 8000) + fmt.Sprint(n, "-", i, "}")
		switch n % 3 {
		case 1:
			text = "a:\n" + strings.Repeat("  - a\n", 2600) + fmt.Sprint("  - ", n, "-", i)
		case 2: // an exit that is in order but for its signature
			exit := flyway.Exit{TargetType: envelope.TargetAgreement, Target: "x", Reason: strings.Repeat("Junk. ", 2300) + "Junk."}
			draft := envelope.Draft{ID: fmt.Sprint("exit-", n, "-", i), From: from, To: to, SentAt: time.Now(), Body: exit}.Closing([]string{digest})
			text = string(testutil.Must(envelope.Seal(t.Context(), testutil.Signer("forger"), from.String()+"#key-1", draft)).InboxFile())
		}
		all, size = append(all, text), size-len(text)
	}
	return all
}

// A participant posts notices of junk about a charter that is in force. With
// FLYWAY_FULL_JUNK=1 there are a thousand, each with 400 kB of it.
//
// It must not run in parallel. The peak memory of a child starts from that of this
// process, which the floods raise.
func TestNoticesOfJunkChangeNothingAndTakeLittleMemory(t *testing.T) {
	notices, size := 60, 30_000
	if os.Getenv("FLYWAY_FULL_JUNK") != "" {
		notices, size = 1000, 400_000
	} else if testing.Short() {
		notices = 6
	}
	top, ctx := t.TempDir(), t.Context()
	names := []string{"us", "liar", "third"}
	var all []*flyway.Murmuration
	var ids []flyway.DID
	for _, name := range names {
		ids = append(ids, testutil.Must(flyway.ParseDID("did:web:"+name+".example")))
		testutil.Check(t, os.Mkdir(filepath.Join(top, name), 0o700))
		opts := flyway.Options{Dir: filepath.Join(top, name), Signer: testutil.Signer(name)}
		m := testutil.Must(flyway.Init(ctx, opts, flyway.Profile{DID: ids[len(all)], Name: name}))
		t.Cleanup(func() { testutil.Check(t, m.Close()) })
		all = append(all, m)
	}
	for i, m := range all {
		for j := 1; j < len(all); j++ {
			testutil.Must(m.RecognizeFolder(ctx, filepath.Join(top, names[(i+j)%len(all)]), nil))
		}
	}
	terms := flyway.Proposal{Type: "agreement", Title: "T", Body: "B", Agreement: testutil.Must(agreement.New(testutil.Draft("x", ids...)))}
	sent := testutil.Must(all[0].ProposeToAll(ctx, []flyway.Recipient{{DID: ids[1]}, {DID: ids[2]}}, terms, nil))
	for i, s := range []*flyway.Sent{sent, sent.Others[0]} {
		subject := testutil.Must(all[i+1].Inbox().Get(ctx, ids[0], ids[i+1], s.Signal.ID()))
		testutil.Must(all[i+1].Respond(ctx, subject, flyway.Response{Decision: flyway.Accept}, nil))
	}
	testutil.Must(all[0].Conclude(ctx, "x", nil, nil))
	charter := testutil.Must(all[0].Agreement(ctx, "x")).Terms

	dir := filepath.Join(top, "us")
	before := succeed(t, dir, "agenda")
	server := startServe(t, dir)
	for n := range notices {
		body := envelope.Notice{TermsDigest: charter.Digest(), Signals: junk(t, n, size, ids[2], ids[1], charter.Digest())}
		draft := envelope.Draft{ID: fmt.Sprint("junk-", n), From: ids[1], To: ids[0], SentAt: time.Now(), Body: body}
		deliver(t, server.address, testutil.Must(envelope.Seal(ctx, testutil.Signer("liar"), ids[1].String()+"#key-1", draft)).InboxFile())
	}
	serverMB := server.peakMB(t)
	server.stop()

	agenda, start := command(t, dir, "agenda"), time.Now()
	if after := string(testutil.Must(agenda.CombinedOutput())); after != before {
		t.Errorf("the agenda was\n%s\nand is now\n%s", before, after)
	}
	t.Logf("the agenda took %v", time.Since(start))
	start = time.Now()
	if out := succeed(t, dir, "status"); !strings.Contains(out, "x  [agreed]") {
		t.Errorf("status says:\n%s", out)
	}
	t.Logf("the status took %v", time.Since(start))
	usage, _ := agenda.ProcessState.SysUsage().(*syscall.Rusage)
	agendaMB := float64(usage.Maxrss) * 1024 / 1e6
	t.Logf("the server took %.0f MB, and the agenda %.0f MB", serverMB, agendaMB)
	if max(serverMB, agendaMB) > 200 && !racing() {
		t.Error("that is too much memory")
	}
}
