package main_test

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/proof"
)

func TestTheCharterSurvivesAndBothFilesOpen(t *testing.T) {
	cmd, temp := exec.CommandContext(t.Context(), testutil.Build(t, "federation")), t.TempDir()
	cmd.Env = append(os.Environ(), "TMPDIR="+temp, "TMP="+temp)
	out, err := cmd.CombinedOutput()
	story := `(?s)1 waiting, 0 disowned; charter-2 is agreed; charter is superseded.*0 waiting, 1 disowned; charter-2 is agreed` +
		`.*Couriers +\S+ +vouched.*in a browser: ([^\n]+)\n.*flyway verify ([^\n]+)\n`
	files := regexp.MustCompile(story).FindStringSubmatch(string(out))
	if err != nil || files == nil {
		t.Fatalf("the demo ended with %v, and printed:\n%s", err, out)
	}
	if page := string(testutil.Must(os.ReadFile(files[1]))); !strings.Contains(page, "Pays 120 EUR") || strings.Contains(page, "new account") {
		t.Error("the report lacks the terms, or shows the thief's words")
	}
	if p := testutil.Must(proof.Verify(t.Context(), testutil.Must(os.ReadFile(files[2])))); p.EffectiveState != proof.Agreed || len(p.Signers) != 4 {
		t.Errorf("the export shows %+v", p)
	}
}
