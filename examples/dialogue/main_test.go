package main_test

import (
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/murmurations-ai/flyway-go/internal/testutil"
)

func TestTheDemoReachesAnAgreementAndRefusesTampering(t *testing.T) {
	out, err := exec.CommandContext(t.Context(), testutil.Build(t, "dialogue")).CombinedOutput()
	testutil.Check(t, err)
	story := `(?s)tension: .*acknowledge.*object: .*\(refinement\).*\(final\)` + strings.Repeat(`.*sha256 (\w+)`, 5) +
		`.*Ops: 6 received and verified, 0 flagged; review-times-2 is agreed; review-times is superseded` +
		`.*Legal: 2 received and verified, 0 flagged; review-times-2 is agreed\n.*refused .*bad-signature`
	if m := regexp.MustCompile(story).FindStringSubmatch(string(out)); m == nil || m[1] != m[2] || m[3] != m[4] || m[4] != m[5] {
		t.Errorf("the demo printed:\n%s", out)
	}
}
