package cli

import (
	"bufio"
	"bytes"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/murmurations-ai/flyway-go/internal/testutil"
)

// A screen is a pseudo-terminal of the test's own, with a command running at it.
type screen struct {
	t     testing.TB
	cmd   *exec.Cmd
	pty   *os.File
	shown []byte
}

// startAtTerminal gives the command a terminal for each stream that it does not have yet.
func startAtTerminal(t testing.TB, cmd *exec.Cmd) *screen {
	t.Helper()
	fd, err := unix.Open("/dev/ptmx", unix.O_RDWR|unix.O_NOCTTY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		t.Skipf("there is no pseudo-terminal: %v", err)
	}
	pty := os.NewFile(uintptr(fd), "pty")
	t.Cleanup(func() { _ = pty.Close() })
	testutil.Check(t, unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0))
	name := "/dev/pts/" + strconv.Itoa(testutil.Must(unix.IoctlGetInt(fd, unix.TIOCGPTN)))
	terminal := testutil.Must(os.OpenFile(name, os.O_RDWR|unix.O_NOCTTY, 0))
	cmd.Stdin, cmd.Stderr = terminal, terminal
	if cmd.Stdout == nil {
		cmd.Stdout = terminal
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	testutil.Check(t, errors.Join(cmd.Start(), terminal.Close(), pty.SetReadDeadline(time.Now().Add(time.Minute))))
	return &screen{t: t, cmd: cmd, pty: pty}
}

// awaits reads until the terminal shows a text.
func (s *screen) awaits(text string) *screen {
	s.t.Helper()
	for buffer := make([]byte, 4096); !bytes.Contains(s.shown, []byte(text)); {
		n, err := s.pty.Read(buffer)
		if s.shown = append(s.shown, buffer[:n]...); err != nil {
			s.t.Fatalf("no %q came (%v) after:\n%s", text, err, s.shown)
		}
	}
	return s
}

func (s *screen) types(keys string) *screen {
	testutil.Must(s.pty.WriteString(keys))
	return s
}

func (s *screen) succeeds() bool { return s.cmd.Wait() == nil }

const approveQuestion = "Approve this? An approval cannot be taken back. [y/N]"

func TestAtATerminalApproveShowsAndThenAsks(t *testing.T) {
	a, b, p := ruledGroups(t)
	a.proposes("hall", "Sweeps.", b)
	id := a.onlyDraft()
	asks := func(cmd *exec.Cmd) *screen {
		t.Helper()
		return startAtTerminal(t, cmd).awaits("description: Sweeps.").awaits(approveQuestion)
	}
	approve := "approve " + id + " --key " + p.ana
	noneAdded := a.keepsApprovals()
	const endOfInput, interrupt = "\x04", "\x03"
	for _, answer := range []string{"no\n", "\n", "yesterday\n", endOfInput, interrupt} {
		if asks(a.command(approve)).types(answer).awaits("nothing was approved").succeeds() {
			t.Errorf("after %q it succeeds", answer)
		}
	}

	// The file changes while the person reads.
	reading := asks(a.command(approve))
	undo := replaceInFile(t, a.draftFile(id), "Sweeps.", "Pays.")
	if reading.types("y\n").awaits("it was edited").succeeds() {
		t.Error("it approves an edited draft")
	}
	undo()
	noneAdded()

	// Whoever is asked sees the draft, wherever the report goes.
	var report strings.Builder
	piped := a.command(approve + " --json")
	piped.Stdout = &report
	if !asks(piped).types("Yes\n").succeeds() || !strings.HasPrefix(report.String(), "{\n  \"by\": \"ana\"") {
		t.Errorf("the report is %s", &report)
	}

	runSSHProgram(t, nil, "ssh-keygen", "-q", "-p", "-P", "", "-N", "open sesame", "-f", p.ben)
	last := asks(a.command("approve " + id + " --key " + p.ben)).types("y\n")
	if !last.awaits("Enter passphrase").types("open sesame\n").awaits("Sent the draft").succeeds() {
		t.Errorf("it fails after:\n%s", last.shown)
	}
}

// runSSHProgram runs one of OpenSSH's programs. It knows of no agent unless env names one.
func runSSHProgram(t *testing.T, env []string, name string, args ...string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), testutil.Program(t, name), args...)
	cmd.Env = append([]string{"HOME=" + t.TempDir()}, env...)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s %v: %v\n%s", name, args, err, out)
	}
}

// startSSHAgent starts an agent without keys, on a socket of the test's own, and returns its setting.
func startSSHAgent(t *testing.T) (env []string) {
	program := testutil.Program(t, "ssh-agent")
	dir := testutil.Must(os.MkdirTemp("", "agent")) // The test's own folder is too long for a socket.
	socket := filepath.Join(dir, "socket")
	agent := exec.CommandContext(t.Context(), program, "-D", "-s", "-a", socket)
	out := testutil.Must(agent.StdoutPipe())
	testutil.Check(t, agent.Start())
	t.Cleanup(func() {
		_ = agent.Wait()
		testutil.Check(t, os.RemoveAll(dir))
	})
	if line := testutil.Must(bufio.NewReader(out).ReadString('\n')); !strings.Contains(line, socket) {
		t.Fatalf("the agent does not listen on our socket: %s", line)
	}
	return []string{"SSH_AUTH_SOCK=" + socket}
}

func TestPeopleApproveWithEachKindOfKeyAndThroughAnAgent(t *testing.T) {
	a, b := twoGroups(t)
	a.env = startSSHAgent(t)
	dir := t.TempDir()
	key := func(name string) string { return filepath.Join(dir, name) }
	var signers string
	for name, kind := range map[string]string{"ana": "ed25519", "ben": "ecdsa", "cy": "rsa -b 2048", "dee": "ed25519"} {
		args := append(strings.Fields("-q -t "+kind), "-N", "", "-f", key(name))
		runSSHProgram(t, nil, "ssh-keygen", args...)
		signers += name + " " + string(testutil.Must(os.ReadFile(key(name+".pub"))))
	}
	testutil.WriteFiles(t, dir, map[string]string{"signers": signers})
	testutil.Check(t, os.Rename(key("dee"), key("offline")))

	id := a.asksFor("people set " + key("signers") + " --require 2")
	a.runs("approve "+id+" --key "+key("ana"), "^Approved as ana")
	a.runs("approve "+id+" --key "+key("ben"), "approved by ana, ben")
	a.syncs()
	b.syncs("^Followed")
	b.runs("people list a", "2 of these 4", "ben\n +ecdsa-sha2-nistp256 SHA256:", "cy\n +ssh-rsa SHA256:")

	id = a.asksFor("propose b --type directive --title Sweep --body Daily")
	a.runs("approve "+id+" --key "+key("cy"), "^Approved as cy")
	a.gets(1, "approve "+id+" --key "+key("dee.pub"), "ssh-agent does not hold this key: load it with ssh-add")
	runSSHProgram(t, a.env, "ssh-add", key("offline"))
	testutil.Check(t, os.Remove(key("offline")))
	sent := idOfSent(a.runs("approve "+id+" --key "+key("dee.pub"), "^Approved as dee"))
	b.syncs("^Received proposal")
	b.runs("show "+sent, "approved by: cy, dee")
}
