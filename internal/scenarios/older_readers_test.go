package scenarios_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/custom"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/sign"
)

// An olderPeer is a folder in which a release's command runs.
type olderPeer struct {
	t            *testing.T
	program, dir string
	id           flyway.DID
}

// newOlderPeer returns a peer that recognizes us, and that we recognize.
func newOlderPeer(t *testing.T, release string, us member) olderPeer {
	p := olderPeer{t, testutil.Release(t, release), t.TempDir(), profile("old").DID}
	p.run("init", "--did", p.id.String(), "--source-name", "old")
	p.run("recognize", us.Dir)
	must(us.RecognizeFolder(ctx, p.dir, nil))
	return p
}

func (p olderPeer) try(args ...string) (string, error) {
	cmd := exec.CommandContext(p.t.Context(), p.program, args...)
	cmd.Dir = p.dir
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func (p olderPeer) run(args ...string) string {
	p.t.Helper()
	out, err := p.try(args...)
	if err != nil {
		p.t.Fatalf("%v: %v\n%s", args, err, out)
	}
	return out
}

// agrees has the peer accept our terms, and checks that both write the same file.
func (p olderPeer) agrees(us member, d agreement.Draft, fields custom.Fields) {
	p.t.Helper()
	proposal := flyway.Proposal{Type: "agreement", Title: "T", Body: "B", Agreement: must(agreement.New(d)), Custom: fields}
	id := delivered(us.Propose(ctx, p.id, proposal, flyway.ViaDir(p.dir))).ID()
	p.run("respond", us.Dir, "--subject-id", id, "--decision", "accept")
	must(us.Conclude(ctx, d.ID, nil, nil))
	accept := must(filepath.Glob(filepath.Join(p.dir, "flyway/outbox/*/*/*/*.yaml")))[0]
	p.run("materialize", us.Dir, "--response-id", strings.TrimSuffix(filepath.Base(accept), ".yaml"))
	file := func(dir string) string { return string(must(os.ReadFile(filepath.Join(dir, layout.Agreement(d.ID))))) }
	if file(us.Dir) != file(p.dir) {
		p.t.Errorf("our file is\n%s\nand theirs\n%s", file(us.Dir), file(p.dir))
	}
}

func TestEachReleasePassesCustomFields(t *testing.T) {
	fields := must(custom.New(map[string]any{
		"decision": "exit", "closes": []int{1}, "signatures": []any{nil}, "<<": map[string]any{"a": 1}, "__proto__": "x", "": "",
		"10": "007", "2": "2026-01-02", "yes": "null", "text": " two\nlines\t\u2028\x00", "small": 1e-7, "none": nil, "empty": []int{},
	}))
	for _, release := range []string{testutil.FirstRelease, testutil.SecondRelease} {
		t.Run(release, func(t *testing.T) {
			us := inFolder(t, "new")
			old := newOlderPeer(t, release, us)
			d := testutil.Draft("x", us.DID(), old.id)
			d.Custom = fields
			old.agrees(us, d, fields)
			old.run("tension", us.Dir, "--conditions", "c", "--effect", "e")
			via := flyway.ViaDir(old.dir)
			delivered(us.Respond(ctx, us.next(t), flyway.Response{Decision: flyway.Acknowledge, Custom: fields}, via))
			delivered(us.Tension(ctx, old.id, flyway.Tension{Conditions: "c", Effect: "e", Custom: fields}, via))
			delivered(us.Exit(ctx, old.id, flyway.Exit{TargetType: envelope.TargetPeer, Custom: fields}, via))
			old.run("check")
			if got := must(us.Agreement(ctx, "x")).Terms.Custom(); got != fields {
				t.Errorf("the terms have %v", got)
			}
		})
	}
}

func TestTheSecondReleaseFollowsAGroupWithALimitedSigner(t *testing.T) {
	keys := map[string]sign.Signer{}
	newKey := func() sign.Signer {
		key := testutil.Limited(testutil.Signer(fmt.Sprint("new/", len(keys))), true)
		keys[string(key.Public())] = key
		return key
	}
	signerFor := func(_ context.Context, key sign.Key) (sign.Signer, error) { return keys[string(key.Public)], nil }
	us := create(t, profile("new"), flyway.Options{Dir: t.TempDir(), Signer: newKey(), SignerFor: signerFor})
	t.Cleanup(func() { testutil.Check(t, us.Close()) })
	old := newOlderPeer(t, testutil.SecondRelease, us)
	old.agrees(us, testutil.Draft("x", us.DID(), old.id), custom.Fields{})
	for range 30 {
		must(us.Rotate(ctx, &flyway.RotateOptions{Next: newKey()}))
	}
	delivered(us.Tension(ctx, old.id, overrun, flyway.ViaDir(old.dir)))
	old.run("recognize", us.Dir)
	old.run("check")

	// It cannot verify an export by its digest, and says so rather than call it a forgery.
	verify := func() (string, error) {
		file := filepath.Join(t.TempDir(), "export.json")
		testutil.Check(t, os.WriteFile(file, must(us.Export(ctx, "x", nil)), 0o600))
		return old.try("verify", file)
	}
	if out, err := verify(); err == nil || !strings.Contains(out, "flyway-export-v1") || strings.Contains(out, "edited") {
		t.Errorf("got %v: %s", err, out)
	}
	unlimited := testutil.Signer("new/30")
	keys[string(unlimited.Public())] = unlimited
	if out, err := verify(); err != nil {
		t.Errorf("with a signer that takes it whole: %v: %s", err, out)
	}
}
