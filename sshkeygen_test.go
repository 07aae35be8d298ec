package flyway_test

import (
	"bufio"
	"context"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/people"
)

var approved = people.Statement{Act: people.CoSign, KeyID: "did:web:a.example#key-1", Digest: "the-terms"}

// isolateSSH keeps a test from the agent and the askpass program of whoever runs it.
func isolateSSH(t *testing.T) {
	testutil.Program(t, "ssh-keygen")
	for _, name := range []string{"SSH_AUTH_SOCK", "SSH_ASKPASS", "SSH_ASKPASS_REQUIRE", "DISPLAY", "WAYLAND_DISPLAY"} {
		t.Setenv(name, "") // which restores it afterwards
		testutil.Check(t, os.Unsetenv(name))
	}
}

func runSSHTool(t *testing.T, program string, args ...string) {
	t.Helper()
	out, err := exec.CommandContext(t.Context(), testutil.Program(t, program), args...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", program, err, out)
	}
}

// newSSHKey has ssh-keygen make a key, and returns its file and a rule that names it.
func newSSHKey(t *testing.T, passphrase string, args ...string) (string, *people.Rule) {
	file := filepath.Join(t.TempDir(), "my key")
	runSSHTool(t, "ssh-keygen", append(args, "-q", "-a", "1", "-N", passphrase, "-f", file)...)
	line := "ann " + string(must(os.ReadFile(file+".pub")))
	return file, must(people.NewRule(must(people.ParseAllowedSigners([]byte(line))), 1))
}

// useNewAgent starts an ssh-agent without keys, on a socket of the test's own.
func useNewAgent(t *testing.T) {
	program := testutil.Program(t, "ssh-agent")
	dir := must(os.MkdirTemp("", "agent")) // The test's own folder is too long for a socket.
	socket := filepath.Join(dir, "socket")
	agent := exec.CommandContext(t.Context(), program, "-D", "-s", "-a", socket)
	out := must(agent.StdoutPipe())
	testutil.Check(t, agent.Start())
	t.Cleanup(func() {
		_ = agent.Wait()
		testutil.Check(t, os.RemoveAll(dir))
	})
	if line := must(bufio.NewReader(out).ReadString('\n')); !strings.Contains(line, socket) {
		t.Fatalf("the agent does not listen on our socket: %s", line)
	}
	t.Setenv("SSH_AUTH_SOCK", socket)
}

func useAskpass(t *testing.T, script string) {
	t.Setenv("SSH_ASKPASS", testutil.Script(t, t.TempDir(), "askpass", script))
	t.Setenv("SSH_ASKPASS_REQUIRE", "force")
}

// wrapSSHKeygen puts a script in ssh-keygen's place. $real is the program itself.
func wrapSSHKeygen(t *testing.T, lines ...string) {
	dir := t.TempDir()
	testutil.Script(t, dir, "ssh-keygen", "real='"+testutil.Program(t, "ssh-keygen")+"'", strings.Join(lines, "\n"))
	t.Setenv("PATH", dir+string(filepath.ListSeparator)+os.Getenv("PATH"))
}

func wantApproval(t *testing.T, file string, rule *people.Rule) {
	t.Helper()
	var prompts strings.Builder
	signature, err := flyway.SSHKeygen(file, &prompts).Approve(t.Context(), approved.Bytes())
	testutil.Check(t, err)
	given := []people.Approval{{Statement: approved, Signature: string(signature)}}
	if tally := rule.Count(approved, given); !slices.Equal(tally.Approvals, given) || prompts.Len() > 0 {
		t.Errorf("%q gave %v, with the prompts %q", signature, tally, &prompts)
	}
}

func wantNoApproval(t *testing.T, file, cause string) error {
	t.Helper()
	signature, err := flyway.SSHKeygen(file, nil).Approve(t.Context(), approved.Bytes())
	if signature != nil || err == nil || !strings.Contains(err.Error(), cause) {
		t.Errorf("%s: got %q and %v, want %q", file, signature, err, cause)
	}
	return err
}

func TestSSHKeygenSignsFromAFileAndFromAnAgent(t *testing.T) {
	for _, kind := range []string{"ed25519", "ecdsa -b 256", "ecdsa -b 384", "ecdsa -b 521", "rsa -b 2048"} {
		t.Run(kind, func(t *testing.T) {
			isolateSSH(t)
			file, rule := newSSHKey(t, "", strings.Fields("-t "+kind)...)
			wantApproval(t, file, rule)

			useNewAgent(t)
			runSSHTool(t, "ssh-add", file)
			testutil.Check(t, os.Remove(file))
			wantApproval(t, file+".pub", rule)

			runSSHTool(t, "ssh-add", "-d", file+".pub")
			_ = wantNoApproval(t, file+".pub", "ssh-agent does not hold this key")
		})
	}
}

func TestSSHKeygenAsksForThePassphrase(t *testing.T) {
	isolateSSH(t)
	file, rule := newSSHKey(t, "open sesame", "-t", "ed25519")
	useAskpass(t, "echo open sesame")
	wantApproval(t, file, rule)
	useAskpass(t, "echo open barley")
	_ = wantNoApproval(t, file, "the passphrase is wrong")
	t.Setenv("SSH_ASKPASS", filepath.Join(t.TempDir(), "missing"))
	_ = wantNoApproval(t, file, "SSH_ASKPASS did not start")
}

func TestSSHKeygenOnADesktopLooksForATerminal(t *testing.T) {
	isolateSSH(t)
	file, _ := newSSHKey(t, "open sesame", "-t", "ed25519")
	setsid, err := exec.LookPath("setsid")
	if err != nil {
		t.Skip("without setsid, ssh-keygen would ask on the terminal of whoever runs the test")
	}
	wrapSSHKeygen(t, "exec '"+setsid+`' -w "$real" "$@"`)
	t.Setenv("DISPLAY", filepath.Join(t.TempDir(), "none"))
	_ = wantNoApproval(t, file, "there was no terminal")
}

func TestSSHKeygenReportsAnAgentThatRefuses(t *testing.T) {
	isolateSSH(t)
	file := testutil.NewPerson("ann").KeyFile(t)
	useAskpass(t, "exit 1")
	useNewAgent(t)
	runSSHTool(t, "ssh-add", "-c", file)
	_ = wantNoApproval(t, file+".pub", "ssh-agent refused")
}

func TestSSHKeygenTakesAnyNameAsAFile(t *testing.T) {
	isolateSSH(t)
	ann := testutil.NewPerson("ann")
	key := must(os.ReadFile(ann.KeyFile(t)))
	t.Chdir(t.TempDir())
	for _, name := range []string{"-", "--", "-Overify-required", "$(a b); 'c'"} {
		testutil.Check(t, os.WriteFile(name, key, 0o600))
		wantApproval(t, name, testutil.RuleOf(1, ann))
	}
}

func TestSSHKeygenSaysWhatIsWrongWithAFile(t *testing.T) {
	isolateSSH(t)
	file := testutil.NewPerson("ann").KeyFile(t)
	key, public := string(must(os.ReadFile(file))), string(must(os.ReadFile(file+".pub")))
	der := must(x509.MarshalPKCS8PrivateKey(testutil.Key("a")))
	groupKey := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der})
	t.Chdir(t.TempDir())
	for name, text := range map[string]string{
		"group.pem": string(groupKey), "notes": "not a key\n", "empty": "", "open": key, "alone.pub": public,
		"cut": key[:200], "cut.pub": public, "incorrect passphrase": "not a key\n",
	} {
		testutil.Check(t, os.WriteFile(name, []byte(text), 0o600))
	}
	testutil.Check(t, os.Chmod("open", 0o644))
	for name, cause := range map[string]string{
		"group.pem": "flyway's own format", "notes": "not an SSH key", "empty": "not an SSH key", "open": "chmod 600",
		"alone.pub": "ssh-add", "cut": "not an SSH key", "incorrect passphrase": "not an SSH key", ".": "a folder",
	} {
		_ = wantNoApproval(t, name, cause)
	}
	if err := wantNoApproval(t, "missing\x1b", `"missing\x1b"`); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v, want ErrNotExist", err)
	}
}

func TestSSHKeygenSaysThatItIsNotInstalled(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	err := wantNoApproval(t, testutil.NewPerson("ann").KeyFile(t), "install OpenSSH")
	if !errors.Is(err, exec.ErrNotFound) {
		t.Errorf("got %v, want ErrNotFound", err)
	}
}

func TestSSHKeygenQuotesAFailureThatWeDoNotKnow(t *testing.T) {
	isolateSSH(t)
	wrapSSHKeygen(t, `printf 'Signing data on standard input\nPIN \033[2Jblocked\r\n' >&2`, "exit 3")
	_ = wantNoApproval(t, testutil.NewPerson("ann").KeyFile(t), `(exit status 3): "PIN \x1b[2Jblocked"`)
}

func TestSSHKeygenOnWindowsMayWriteCRLF(t *testing.T) {
	isolateSSH(t)
	ann := testutil.NewPerson("ann")
	wrapSSHKeygen(t, `"$real" "$@" | while read -r line; do printf '%s\r\n' "$line"; done`)
	wantApproval(t, ann.KeyFile(t), testutil.RuleOf(1, ann))
}

// A promptFunc is called with each prompt.
type promptFunc func(string)

func (f promptFunc) Write(p []byte) (int, error) {
	f(string(p))
	return len(p), nil
}

// No hardware is at hand, so a script says what ssh-keygen does, and waits as it would.
func TestSSHKeygenAsksForATouchWhileItWaitsAndCanBeCanceled(t *testing.T) {
	isolateSSH(t)
	wrapSSHKeygen(t, `echo Signing data on standard input >&2`, `printf 'Confirm user ' >&2`,
		`printf 'presence for key ED25519-SK SHA256:x\r\n' >&2`, "exec sleep 30")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var shown string
	prompts := promptFunc(func(prompt string) {
		shown += prompt
		cancel()
	})
	start := time.Now()
	_, err := flyway.SSHKeygen(testutil.NewPerson("ann").KeyFile(t), prompts).Approve(ctx, approved.Bytes())
	if !errors.Is(err, context.Canceled) || time.Since(start) > 20*time.Second {
		t.Errorf("got %v after %v", err, time.Since(start))
	}
	if shown != "Confirm user presence for key ED25519-SK SHA256:x\n" {
		t.Errorf("the prompts were %q", shown)
	}
}
