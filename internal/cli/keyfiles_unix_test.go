//go:build unix

package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/murmurations-ai/flyway-go/internal/testutil"
)

func TestSigningWarnsOnceOfAKeyThatOthersCanChange(t *testing.T) {
	t.Parallel()
	for name, want := range map[string]string{"flyway/keys/source.key": "chmod 600", "flyway/keys": "chmod go-w"} {
		_, ops, design := keyPair(t)
		tension := []string{"tension", design, "--conditions", "a", "--effect", "b"}
		if out := succeed(t, ops, tension...); strings.Contains(out, "others can") {
			t.Errorf("a private key gives %s", out)
		}
		testutil.Check(t, os.Chmod(filepath.Join(ops, name), 0o777))
		if out := succeed(t, ops, tension...); strings.Count(out, want) != 1 || !strings.Contains(out, name) {
			t.Errorf("an open %s gives %s", name, out)
		}
	}
}

func TestMakingARecoveryKeyCanBeRepeatedWhereFilesHaveNoModes(t *testing.T) {
	t.Parallel()
	top, ops, design := keyPair(t)
	first := succeed(t, ops, "key", "recovery", "--out", "../recovery.key")
	testutil.Check(t, os.Chmod(filepath.Join(top, "recovery.key"), 0o755))
	history := succeed(t, ops, "key", "list")
	again := succeed(t, ops, "key", "recovery", "--out", "../recovery.key")
	if !strings.Contains(again, first) || !strings.Contains(again, "others can read") || succeed(t, ops, "key", "list") != history {
		t.Errorf("the repeat says %s", again)
	}
	failSaying(t, "name a new file", design, "key", "recovery", "--out", "../recovery.key")
}
