package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/proof"
)

// play runs the demo, and returns what it prints.
func play(t *testing.T) string {
	stdout := os.Stdout
	file := testutil.Must(os.Create(filepath.Join(t.TempDir(), "output")))
	os.Stdout = file
	defer func() { os.Stdout = stdout }()
	main()
	testutil.Check(t, file.Close())
	return string(testutil.Must(os.ReadFile(file.Name())))
}

func TestTheCharterSurvivesAndBothFilesOpen(t *testing.T) {
	temp := t.TempDir()
	t.Setenv("TMPDIR", temp)
	t.Setenv("TMP", temp)
	out := play(t)
	want := `(?s)1 waiting, 0 disowned; charter-2 is agreed; charter is superseded.*0 waiting, 1 disowned; charter-2 is agreed` +
		`.*gives notice.*Kitchen: [^\n]*charter-2 is agreed; charter-3 is incomplete` +
		`.*The Farm leaves.\n(?:[^\n]*charter-2 is superseded; charter-3 is agreed[^\n]*\n){3}` +
		`.*Couriers +\S+ +current.*in a browser: ([^\n]+)\n.*flyway verify ([^\n]+)\n`
	files := regexp.MustCompile(want).FindStringSubmatch(out)
	if files == nil {
		t.Fatalf("the demo printed:\n%s", out)
	}
	if page := string(testutil.Must(os.ReadFile(files[1]))); !strings.Contains(page, "Pays 160 EUR") || strings.Contains(page, "new account") {
		t.Error("the report lacks the terms, or shows the thief's words")
	}
	if p := testutil.Must(proof.Verify(t.Context(), testutil.Must(os.ReadFile(files[2])))); p.EffectiveState != proof.Agreed || p.ID != "charter-3" || len(p.Signers) != 3 {
		t.Errorf("the export shows %+v", p)
	}
}
