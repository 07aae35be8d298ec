package cli

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/ops"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
)

// A mendingPair is a sender, Acme in the folder a, and a recipient, Birch in the folder b.
// Birch has recognized Acme. Tests break a delivery between them, and follow the remedy.
type mendingPair struct {
	t    *testing.T
	a, b string
	env  []string
	// id is that of the last signal that Acme sent.
	id string
}

const acmeDID, birchDID = "did:web:acme.example", "did:web:birch.example"

func newMendingPair(t *testing.T, birch string) *mendingPair {
	t.Helper()
	p := &mendingPair{t: t, a: t.TempDir(), b: t.TempDir()}
	succeed(t, p.a, "init", "--did", acmeDID, "--source-name", "Acme")
	succeed(t, p.b, "init", "--did", birch, "--source-name", "Birch")
	succeed(t, p.b, "recognize", p.a)
	return p
}

// try runs a command of Acme's, which may fail.
func (p *mendingPair) try(args ...string) (string, error) {
	cmd := command(p.t, p.a, args...)
	cmd.Env = slices.Concat(cmd.Env, testutil.GitEnv(), p.env)
	out, err := cmd.CombinedOutput()
	return string(out), err
}

// run runs a command of Acme's, which must succeed.
func (p *mendingPair) run(args ...string) string {
	p.t.Helper()
	out, err := p.try(args...)
	if err != nil {
		p.t.Fatalf("flyway %v: %v\n%s", args, err, out)
	}
	return out
}

var sentID = regexp.MustCompile(`(?m)^  id: +(\S+)$`)

// send runs a command that signs a signal, and keeps its id.
func (p *mendingPair) send(args ...string) string {
	p.t.Helper()
	out := p.run(args...)
	p.id = sentID.FindStringSubmatch(out)[1]
	return out
}

func (p *mendingPair) raise(flags ...string) string {
	p.t.Helper()
	return p.send(append([]string{"tension", "Birch", "--conditions", "Rain.", "--effect", "Mud."}, flags...)...)
}

// path is where the last signal belongs in Birch's repository.
func (p *mendingPair) path() string { return inbox.Path(did.MustParse(acmeDID), p.id) }

func (p *mendingPair) undelivered() []inbox.AgendaItem {
	p.t.Helper()
	var agenda ops.AgendaReport
	testutil.Check(p.t, json.Unmarshal([]byte(succeed(p.t, p.a, "agenda", "--json")), &agenda))
	return slices.DeleteFunc(agenda.Items, func(item inbox.AgendaItem) bool { return item.Kind != inbox.AgendaUndelivered })
}

// advised requires one undelivered item, with this command and these words in its title. In
// the command, ID stands for the last signal's.
func (p *mendingPair) advised(action, words string) inbox.AgendaItem {
	p.t.Helper()
	action = "flyway " + strings.Replace(action, "ID", p.id, 1)
	items := p.undelivered()
	if len(items) != 1 || items[0].Action != action || !strings.Contains(items[0].Title, words) {
		p.t.Fatalf("want one item with %q and %q, got %+v", action, words, items)
	}
	return items[0]
}

// follow runs an item's command, with a value for its <WORD> if it has one.
func (p *mendingPair) follow(item inbox.AgendaItem, value string) {
	p.t.Helper()
	p.run(filledIn(item.Action, value)...)
}

// filledIn returns the arguments of a command line, with values in turn for its <WORDS>.
func filledIn(line string, values ...string) []string {
	args := strings.Fields(line)[1:]
	for i, arg := range args {
		if strings.HasPrefix(arg, "<") {
			args[i], values = values[0], values[1:]
		}
	}
	return args
}

// arrived requires that Birch holds the last signal as valid, and that Acme has nothing left to deliver.
func (p *mendingPair) arrived() {
	p.t.Helper()
	succeed(p.t, p.b, "verify", p.path())
	if items := p.undelivered(); len(items) > 0 {
		p.t.Fatalf("the agenda still has %+v", items)
	}
}

func wantWords(t *testing.T, out string, words ...string) {
	t.Helper()
	for _, want := range words {
		if !strings.Contains(out, want) {
			t.Fatalf("no %q in:\n%s", want, out)
		}
	}
}

// blockedPair returns a pair whose one signal could not be written to Birch's folder, which takes it now.
func blockedPair(t *testing.T) *mendingPair {
	p := newMendingPair(t, birchDID)
	p.run("recognize", p.b)
	obstacle := filepath.Join(p.b, "flyway/inbox")
	testutil.Check(t, os.RemoveAll(obstacle))
	testutil.Check(t, os.WriteFile(obstacle, nil, 0o644))
	p.raise()
	p.advised("resend ID", "a plain folder that you can write to")
	testutil.Check(t, os.Remove(obstacle))
	return p
}

func TestTheAgendaMendsADeliveryByFolder(t *testing.T) {
	t.Parallel()
	for name, mend := range map[string]func(*testing.T, *mendingPair){
		"something was in the way": func(_ *testing.T, p *mendingPair) { p.follow(p.advised("resend ID", ""), "") },
		"the folder has moved": func(t *testing.T, p *mendingPair) {
			moved := filepath.Join(t.TempDir(), "moved")
			testutil.Check(t, os.Rename(p.b, moved))
			p.b = moved
			p.follow(p.advised("resend ID --peer <PATH>", "is not at"), moved)
		},
		"other content has its id": func(t *testing.T, p *mendingPair) {
			testutil.WriteFiles(t, p.b, map[string]string{p.path(): "other: content\n"})
			out, _ := p.try("sync")
			if strings.Contains(out, "abandon") {
				t.Errorf("sync offers to abandon it:\n%s", out)
			}
			item := p.advised("resend ID", "ask the recipient to remove that file")
			testutil.Check(t, os.Remove(filepath.Join(p.b, p.path())))
			p.follow(item, "")
		},
		"the recipient's identity is damaged": func(t *testing.T, p *mendingPair) {
			testutil.WriteFiles(t, p.b, map[string]string{".well-known/did.json": "{"})
			out, _ := p.try("resend", p.id)
			wantWords(t, out, "ask the recipient to run flyway mend")
			succeed(t, p.b, "mend")
			p.run("resend", p.id)
		},
		"our entry for the recipient is lost": func(t *testing.T, p *mendingPair) {
			testutil.Check(t, os.Remove(filepath.Join(p.a, "flyway/peers.yaml")))
			p.follow(p.advised("recognize <PEER>", "and sync"), p.b)
			p.run("sync")
		},
		"our copy of the recipient's document is damaged": func(t *testing.T, p *mendingPair) {
			testutil.WriteFiles(t, p.a, map[string]string{layout.PeerDocument(did.MustParse(birchDID)): ""})
			p.follow(p.advised("mend", "and sync"), "")
			p.run("sync")
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := blockedPair(t)
			mend(t, p)
			p.arrived()
		})
	}
}

func TestASignalToAPeerThatWeUnrecognizedIsAbandoned(t *testing.T) {
	t.Parallel()
	p := blockedPair(t)
	p.run("unrecognize", "Birch")
	item := p.advised("resend ID --abandon", "unless you mean to recognize")
	for _, args := range [][]string{{"sync"}, {"resend", p.id}} {
		out, _ := p.try(args...)
		wantWords(t, out, item.Action)
	}
	p.follow(item, "")
	wantWords(t, p.run("sync"), "0 undelivered")
}

// The recipient is handed each signal's file, and does what the refusal says.
func TestARecipientMendsARefusedFile(t *testing.T) {
	t.Parallel()
	p := newMendingPair(t, birchDID)
	p.b = t.TempDir()
	succeed(t, p.b, "init", "--did", birchDID, "--source-name", "Birch")
	p.run("recognize", p.b)
	var file string
	handOver := func(args ...string) {
		file = regexp.MustCompile(`Hand over (.*); its`).FindStringSubmatch(p.send(append(args, "--transport", "none")...))[1]
	}
	tension := []string{"tension", "Birch", "--conditions", "Rain.", "--effect", "Mud."}
	refused := func(command string, words ...string) string {
		t.Helper()
		args := map[string][]string{"receive": {"receive", file}, "check": {"check"}}[command]
		out, status := inProcess(t.Context(), p.b, args...)
		if wantWords(t, out, words...); status == 0 {
			t.Fatalf("it is not refused:\n%s", out)
		}
		return out
	}
	received := func() {
		t.Helper()
		succeed(t, p.b, "receive", file)
		succeed(t, p.b, "check")
	}

	handOver(tension...)
	refused("receive", "unrecognized-sender", "recognize it, with a since time")
	succeed(t, p.b, "recognize", p.a)
	line := regexp.MustCompile(`Run: (.*)`).FindStringSubmatch(refused("receive", "before-recognition"))[1]
	// The command names the sender's DID. Here, its identity is only in its folder.
	succeed(t, p.b, filledIn(strings.Replace(line, acmeDID, "<PATH>", 1), p.a)...)
	received()

	p.run("key", "rotate")
	handOver(tension...)
	refused("receive", "bad-signature", "If the sender has changed its key, recognize it again")
	succeed(t, p.b, "recognize", p.a)
	received()

	stored := filepath.Join(p.b, p.path())
	edited := strings.Replace(string(testutil.Must(os.ReadFile(stored))), "Rain.", "Snow.", 1)
	testutil.WriteFiles(t, p.b, map[string]string{p.path(): edited})
	refused("receive", "does not verify, remove it and try again", "flyway check")
	refused("check", "bad-signature")
	testutil.Check(t, os.Remove(stored))
	received()

	testutil.WriteFiles(t, p.b, map[string]string{p.path(): "{"})
	refused("check", "malformed", "remove it and ask the sender to resend it")
	testutil.Check(t, os.Remove(stored))
	p.run("resend", p.id, "--peer", p.b)
	p.arrived()

	astray := filepath.Join(filepath.Dir(stored), "astray.yaml")
	testutil.Check(t, os.Rename(stored, astray))
	named := regexp.MustCompile(`it belongs at (\S+)`).FindStringSubmatch(refused("check", "Move the file to the path named"))[1]
	testutil.Check(t, os.Rename(astray, filepath.Join(p.b, named)))
	received()

	out := succeed(t, p.b, "tension", p.a, "--conditions", "Wind.", "--effect", "Dust.")
	subject := regexp.MustCompile(`(?m)^  wrote (.*)$`).FindStringSubmatch(out)[1]
	handOver("respond", sentID.FindStringSubmatch(out)[1], "acknowledge")
	aside := filepath.Join(t.TempDir(), "aside")
	testutil.Check(t, os.Rename(subject, aside))
	refused("receive", "unknown-subject", "restore that file in flyway/outbox/")
	testutil.Check(t, os.Rename(aside, subject))
	received()
}
