package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/murmurations-ai/flyway-go/internal/testutil"
)

func TestStatusAsksForTheProfileAndInitPublishesIt(t *testing.T) {
	_, ops, _ := keyPair(t)
	file := filepath.Join(ops, "flyway/profile.json")
	for remedyFrom, damage := range map[string]func() error{
		"status": func() error { return os.Remove(file) },
		"mend":   func() error { return os.WriteFile(file, []byte("{"), 0o600) },
	} {
		before := succeed(t, ops, "status")
		testutil.Check(t, damage())
		out, err := command(t, ops, remedyFrom).CombinedOutput()
		if strings.Contains(before, "flyway init") || !strings.Contains(string(out), "run: flyway init") || (err == nil) != (remedyFrom == "status") {
			t.Fatalf("%s gave %v: %s", remedyFrom, err, out)
		}
		if out := succeed(t, ops, "init"); !strings.Contains(out, "Published the profile") || succeed(t, ops, "status") != before {
			t.Fatalf("init said %s", out)
		}
		if out, err := command(t, ops, "init").CombinedOutput(); err == nil || !strings.Contains(string(out), "already initialized") {
			t.Fatalf("a further init gave %v: %s", err, out)
		}
	}
}
