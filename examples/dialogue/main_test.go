package main_test

import (
	"os/exec"
	"regexp"
	"testing"

	"github.com/murmurations-ai/flyway-go/internal/testutil"
)

func TestTheDemoReachesAnAgreementAndRefusesTampering(t *testing.T) {
	out, err := exec.CommandContext(t.Context(), testutil.Build(t, "dialogue")).CombinedOutput()
	testutil.Check(t, err)
	story := `(?s)tension: .*acknowledge.*object: .*\(refinement\).*\(final\).*sha256 (\w+).*sha256 (\w+).*` +
		`Ops: 4 received and verified, 0 flagged; review-times is agreed.*Design: 4 received.*refused .*bad-signature`
	if m := regexp.MustCompile(story).FindStringSubmatch(string(out)); m == nil || m[1] != m[2] {
		t.Errorf("the demo printed:\n%s", out)
	}
}
