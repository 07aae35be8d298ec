package cli

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
)

func failSaying(t *testing.T, want, dir string, args ...string) {
	t.Helper()
	if out, status := inProcess(t.Context(), dir, args...); status == 0 || !strings.Contains(out, want) {
		t.Errorf("flyway %v: status %d, and no %q in:\n%s", args, status, want, out)
	}
}

// releaseIn returns a function like succeed for a release's command.
func releaseIn(t *testing.T, commit string) func(dir string, args ...string) string {
	program := testutil.Release(t, commit)
	return func(dir string, args ...string) string {
		t.Helper()
		testutil.Check(t, os.MkdirAll(dir, 0o700))
		out, err := exec.CommandContext(t.Context(), program, append([]string{"-C", dir}, args...)...).CombinedOutput()
		if err != nil {
			t.Fatalf("the release's %v: %v\n%s", args, err, out)
		}
		return string(out)
	}
}

func TestADIDThatWindowsRefusesIsRefusedOnlyWhenNew(t *testing.T) {
	t.Parallel()
	for _, commit := range []string{testutil.FirstRelease, testutil.SecondRelease} {
		release := releaseIn(t, commit)
		top, ops, design := keyPair(t)
		aux := filepath.Join(top, "old")
		initAux := []string{"init", "--did", "did:web:example.org:aux", "--source-name", "Aux"}
		failSaying(t, "device", aux, initAux...)
		if made, _ := os.ReadDir(aux); len(made) > 0 {
			t.Errorf("the refused init left %v", made)
		}

		release(aux, initAux...)
		failSaying(t, "device", design, "recognize", aux, "--force")
		release(ops, "recognize", aux)
		succeed(t, aux, "recognize", ops)
		succeed(t, aux, "key", "rotate")
		succeed(t, ops, "recognize", aux)
		succeed(t, aux, "init", "--force")
		succeed(t, ops, "recognize", aux, "--force")
		id := signalID.FindString(succeed(t, aux, "tension", ops, "--conditions", "a", "--effect", "b", "--transport", "none"))
		succeed(t, ops, "receive", filepath.Join(aux, "flyway/outbox/ops.example", id+".yaml"))
		succeed(t, ops, "respond", aux, "--subject-id", id, "--decision", "acknowledge")
		succeed(t, ops, "check")
	}
}

func TestAPeersFolderMayNotTakeThePlaceOfAnothersFile(t *testing.T) {
	t.Parallel()
	top, ops, _ := keyPair(t)
	other := filepath.Join(top, "other")
	succeed(t, other, "init", "--did", "did:web:design.example:DID.json", "--source-name", "Other")
	failSaying(t, "name of a file", ops, "recognize", other)
}

func TestAnAgreementIDThatWindowsRefusesIsRefusedOnlyWhenNew(t *testing.T) {
	t.Parallel()
	release := releaseIn(t, testutil.SecondRelease)
	top, ops, design := keyPair(t)
	third := filepath.Join(top, "third")
	succeed(t, third, "init", "--did", "did:web:third.example", "--source-name", "third")
	for _, dir := range []string{ops, design} {
		succeed(t, dir, "recognize", third)
		succeed(t, third, "recognize", dir)
	}
	draft := testutil.Draft("the-id",
		did.MustParse("did:web:ops.example"), did.MustParse("did:web:design.example"), did.MustParse("did:web:third.example"))
	proposing := func(id string, to ...string) []string {
		text := strings.Replace(testutil.Must(agreement.New(draft)).String(), "the-id", id, 1)
		testutil.WriteFiles(t, top, map[string]string{"terms.yaml": text})
		return append([]string{"propose", "--type", "agreement", "--title", "T", "--body", "B", "--agreement-file", "../terms.yaml"}, to...)
	}
	toDesign := func(out string) string {
		return filepath.Join(ops, "flyway/outbox/design.example", signalID.FindString(out)+".yaml")
	}

	failSaying(t, "device", ops, proposing("Aux", design)...)
	failSaying(t, "device", design, "receive", toDesign(release(ops, append(proposing("nul", design), "--transport", "none")...)))

	// A proposal that came by a folder is valid, and can be turned down.
	id := signalID.FindString(release(ops, proposing("con", design)...))
	failSaying(t, "object, and ask", design, "respond", ops, "--subject-id", id, "--decision", "accept")
	succeed(t, design, "respond", ops, "--subject-id", id, "--decision", "object", "--reason", "Choose another id.")

	// Terms that all have signed are concluded and left.
	release(ops, proposing("aux", design, third)...)
	for _, dir := range []string{design, third} {
		files := testutil.Must(filepath.Glob(filepath.Join(dir, "flyway/inbox/ops.example/*.yaml")))
		release(dir, "respond", ops, "--subject-id", signalID.FindString(filepath.Base(files[len(files)-1])), "--decision", "accept")
	}
	receiveLatest := func() {
		files := testutil.Must(filepath.Glob(filepath.Join(ops, "flyway/outbox/design.example/*.yaml")))
		if out := succeed(t, design, "receive", files[len(files)-1], "--json"); !strings.Contains(out, `"stored": true`) {
			t.Errorf("receive says %s", out)
		}
	}
	succeed(t, ops, "conclude", "aux", "--transport", "none")
	receiveLatest()
	succeed(t, design, "conclude", "aux")
	succeed(t, ops, "exit", design, "--target-type", "agreement", "--target", "aux", "--transport", "none")
	receiveLatest()
	if out := succeed(t, design, "status", "--json"); !strings.Contains(out, `"effectiveState": "closed"`) {
		t.Errorf("status says %s", out)
	}
	succeed(t, design, "check")
}
