package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/murmurations-ai/flyway-go/internal/testutil"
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

func TestTheDemoReachesAnAgreementAndRefusesTampering(t *testing.T) {
	out := play(t)
	want := `(?s)tension: .*acknowledge.*object: .*\(refinement\).*\(final\)` + strings.Repeat(`.*sha256 (\w+)`, 5) +
		`.*Ops: 6 received and verified, 0 flagged; review-times-2 is agreed; review-times is superseded` +
		`.*Legal: 2 received and verified, 0 flagged; review-times-2 is agreed\n.*refused .*bad-signature`
	if m := regexp.MustCompile(want).FindStringSubmatch(out); m == nil || m[1] != m[2] || m[3] != m[4] || m[4] != m[5] {
		t.Errorf("the demo printed:\n%s", out)
	}
}
