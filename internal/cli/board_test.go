package cli

import (
	"os/exec"
	"testing"

	"github.com/murmurations-ai/flyway-go/internal/testutil"
)

func TestAReportReplacesOneOfTheLastRelease(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	succeed(t, dir, "init", "--did", "did:web:a.example", "--source-name", "A")
	release := testutil.Release(t, testutil.SecondRelease)
	testutil.Must(exec.CommandContext(t.Context(), release, "-C", dir, "report", "--out", "board.html").Output())
	succeed(t, dir, "report", "--out", "board.html")
}
