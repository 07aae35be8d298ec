package flyway

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/murmurations-ai/flyway-go/internal/keyfile"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/people"
)

// SSHKeygen returns an approver that runs OpenSSH's "ssh-keygen -Y sign". keyFile is a person's
// private SSH key, or the .pub file of a key that ssh-agent holds.
//
// ssh-keygen asks for a passphrase or PIN itself, on the terminal or through SSH_ASKPASS. Its
// request to touch a hardware key is written to prompts, which may be nil.
func SSHKeygen(keyFile string, prompts io.Writer) people.Approver {
	if prompts == nil {
		prompts = io.Discard
	}
	return sshKeygen{keyFile, prompts}
}

type sshKeygen struct {
	keyFile string
	prompts io.Writer
}

func (k sshKeygen) Approve(ctx context.Context, message []byte) ([]byte, error) {
	signature, err := k.sign(ctx, message)
	if err != nil {
		return nil, fmt.Errorf("cannot approve with %s: %w", record.Quote(k.keyFile), err)
	}
	return signature, nil
}

func (k sshKeygen) sign(ctx context.Context, message []byte) ([]byte, error) {
	if err := checkSSHKeyFile(k.keyFile); err != nil {
		return nil, err
	}
	// Whatever follows -f is its value, even if it begins with a dash.
	cmd := exec.CommandContext(ctx, "ssh-keygen", "-Y", "sign", "-n", people.Namespace, "-f", k.keyFile)
	stderr := &keygenOutput{prompts: k.prompts}
	cmd.Stdin, cmd.Stderr = bytes.NewReader(message), stderr
	if os.Getenv("SSH_ASKPASS") == "" && os.Getenv("SSH_ASKPASS_REQUIRE") == "" {
		// With a pipe for its input, ssh-keygen on a desktop passes over the terminal, and
		// fails unless an askpass program happens to be installed.
		cmd.Env = append(os.Environ(), "SSH_ASKPASS_REQUIRE=never")
	}
	// An interrupt lets it turn the terminal's echo back on. It is killed after the delay.
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	cmd.WaitDelay = time.Second
	signature, err := cmd.Output()
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case errors.Is(err, exec.ErrNotFound):
		return nil, fmt.Errorf("install OpenSSH 8.2 or later: %w", err)
	case err != nil && !errors.Is(err, exec.ErrWaitDelay): // An askpass program may leave a child behind.
		return nil, k.explain(stderr.text.String(), err)
	}
	// On Windows its lines may end in CRLF.
	return bytes.ReplaceAll(signature, []byte("\r\n"), []byte("\n")), nil
}

// checkSSHKeyFile finds the mistakes that ssh-keygen reports alike, as "No such file or directory".
func checkSSHKeyFile(name string) error {
	file, err := os.Stat(name)
	if err != nil {
		return errors.Unwrap(err) // That drops the file's name, which our caller quotes.
	}
	if !file.Mode().IsRegular() {
		return errors.New("it is a folder or a pipe, not a key file")
	}
	// Newer releases of ssh-keygen would sign with such a key.
	_, err = keyfile.Read(name)
	if err == nil {
		return errors.New("it is a key in flyway's own format, not a person's SSH key such as ~/.ssh/id_ed25519")
	}
	if errors.Is(err, fs.ErrPermission) {
		return fs.ErrPermission
	}
	return nil
}

const notAnSSHKey = "it is not an SSH key that ssh-keygen can read, such as ~/.ssh/id_ed25519 or its .pub file " +
	"(a private key needs LF line ends, and one after its last line)"

// keygenFailures has words of ssh-keygen, which it never translates, with what they mean. The
// first of these that it said is the cause.
var keygenFailures = []struct{ said, cause string }{
	{"are too open", "others may read the private key, so ssh-keygen refuses it: run chmod 600 on it"},
	{"ssh_askpass: exec", "the key has a passphrase, and the program in SSH_ASKPASS did not start"},
	{"incorrect passphrase", "the passphrase is wrong, or there was no terminal or SSH_ASKPASS to ask for it"},
	{"found for public key", "ssh-agent does not hold this key: load it with ssh-add, or name the private key's file"},
	{"agent refused operation", "ssh-agent refused to sign: confirm its request, or touch the hardware key"},
	{"device not found", "the hardware key is not plugged in"},
	{"No private key found", notAnSSHKey},
	{"Couldn't load public key", notAnSSHKey},
	{"invalid format", notAnSSHKey},
	{"error in libcrypto", notAnSSHKey},
}

func (k sshKeygen) explain(stderr string, exit error) error {
	for _, failure := range keygenFailures {
		// ssh-keygen repeats the file's name, so words that are in the name prove nothing.
		if strings.Contains(stderr, failure.said) && !strings.Contains(k.keyFile, failure.said) {
			return errors.New(failure.cause)
		}
	}
	lines := strings.FieldsFunc(stderr, func(r rune) bool { return r == '\r' || r == '\n' })
	lines = slices.DeleteFunc(lines, func(line string) bool { return line == "Signing data on standard input" })
	return fmt.Errorf("ssh-keygen failed (%w): %s", exit, record.Quote(strings.Join(lines, "; ")))
}

// keygenOutput keeps what ssh-keygen says, and at once passes on the lines about touching a key.
// The others are noise, or become the error.
type keygenOutput struct {
	prompts io.Writer
	text    bytes.Buffer
	// seen is how many bytes of text have been looked at.
	seen int
}

func (o *keygenOutput) Write(p []byte) (int, error) {
	o.text.Write(p)
	for line := range bytes.Lines(o.text.Bytes()[o.seen:]) {
		if !bytes.HasSuffix(line, []byte("\n")) {
			break
		}
		o.seen += len(line)
		if bytes.HasPrefix(line, []byte("Confirm user presence")) {
			fmt.Fprintf(o.prompts, "%s\n", bytes.TrimSpace(line))
		}
	}
	return len(p), nil
}
