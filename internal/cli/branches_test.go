package cli

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/transport"
)

// offersMany leaves n tensions on branches at a peer's origin, as n deliveries would.
func (g group) offersMany(to group, n int) {
	ctx := g.t.Context()
	m := testutil.Must(flyway.Open(ctx, flyway.Options{Dir: g.dir}))
	defer func() { testutil.Check(g.t, m.Close()) }()
	var script strings.Builder
	tip := to.host("rev-parse", "main")
	for range n {
		tension := flyway.Tension{Conditions: "Reviews overrun.", Effect: "No retrospective."}
		sent := testutil.Must(m.Tension(ctx, testutil.Must(flyway.ParseDID(to.did())), tension, &flyway.SendOptions{Via: transport.None()}))
		id, data := sent.Signal.ID(), sent.Signal.Envelope().InboxFile()
		fmt.Fprintf(&script, "commit refs/heads/flyway/inbox/%s/%s\ncommitter flyway <flyway@flyway.invalid> 1 +0000\n", g.name, id)
		fmt.Fprintf(&script, "data 0\nfrom %s\nM 100644 inline %s\ndata %d\n%s\n", tip, inbox.Path(m.DID(), id), len(data), data)
	}
	cmd := exec.CommandContext(ctx, "git", "--git-dir="+to.origin, "fast-import", "--quiet")
	cmd.Env, cmd.Stdin = testutil.GitEnv(), strings.NewReader(script.String())
	testutil.Check(g.t, cmd.Run())
}

func BenchmarkTakingBranches(b *testing.B) {
	for _, line := range []string{"receive --branches", "sync --git"} {
		for _, n := range []int{300, 3000} {
			b.Run(fmt.Sprint(strings.Fields(line)[0], "/", n), func(b *testing.B) {
				for b.Loop() {
					b.StopTimer()
					root := b.TempDir()
					from, to := newGroup(b, root, "a"), newGroup(b, root, "b")
					meet(from, to)
					to.syncs()
					from.offersMany(to, n)
					b.StartTimer()
					to.runs(line, fmt.Sprintf("(Received|branches of) %d ", n))
				}
			})
		}
	}
}
