//go:build unix

package github_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/murmurations-ai/flyway-go/internal/testutil"
)

func TestActionFencesTheOutputAndKeepsTheStatus(t *testing.T) {
	dir := t.TempDir()
	const flyway = "#!/bin/sh\nprintf '[%s]' \"$@\"\nprintf '\\n::error::text' >&2\nexit 1\n"
	testutil.Check(t, os.WriteFile(filepath.Join(dir, "flyway"), []byte(flyway), 0o700))
	run := func(number string) (string, int) {
		cmd := exec.CommandContext(t.Context(), "bash", "../../.github/actions/verify-signal/verify.sh")
		cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "RUNNER_TEMP=" + dir, "GITHUB_REPOSITORY=o/r", "CHECKOUT=a $(b)", "NUMBER=" + number}
		out, _ := cmd.Output()
		return string(out), cmd.ProcessState.ExitCode()
	}

	out, status := run("7")
	resume := regexp.MustCompile(`[0-9a-f]{32}`).FindString(out)
	want := "::stop-commands::" + resume + "\n[-C][a $(b)][verify-pr][7][--repo][o/r][--comment]\n::error::text\n::" + resume + "::\n"
	if resume == "" || out != want || status != 1 {
		t.Errorf("status %d, output %q", status, out)
	}
	if out, status := run("--help"); status != 2 || strings.Contains(out, "verify-pr") {
		t.Errorf("status %d, output %q", status, out)
	}
}
