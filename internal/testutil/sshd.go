package testutil

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"sync"
	"testing"
)

// An SSHD is OpenSSH's server on loopback. As by default, it takes no variables from its
// clients, so git speaks version 0 of its protocol through it.
type SSHD struct {
	// Env is [GitEnv] with an ssh on the PATH that reads no settings but ours.
	Env []string
	// SSH is that ssh, and Login its argument for this server.
	SSH, Login string
	// Key is the file of the private key that the server accepts, and KnownHosts the file
	// in which ssh finds the server's key. A test may move them away.
	Key, KnownHosts string
}

// URL returns the address of a repository on this machine, by way of the server.
func (s *SSHD) URL(path string) string { return s.Login + filepath.ToSlash(path) }

// StartSSHD starts a server with new keys, which lets the current user in until the test ends.
// Without a working sshd the test is skipped, except in CI.
func StartSSHD(t testing.TB) *SSHD {
	t.Helper()
	name := "sshd"
	if _, err := exec.LookPath(name); err != nil {
		name = "/usr/sbin/sshd" // which only root has on the PATH
	}
	sshd, ssh, dir := Program(t, name), Program(t, "ssh"), t.TempDir()
	at := func(name string) string { return filepath.Join(dir, name) }
	for _, key := range []string{"host", "key"} {
		run(t, dir, Program(t, "ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", key)
	}
	WriteFiles(t, dir, map[string]string{
		"sshd_config": fmt.Sprintf(sshdConfig, at("host"), at("key.pub"), "HOME="+dir, "PATH="+os.Getenv("PATH")),
		"ssh_config":  fmt.Sprintf(sshConfig, at("key"), at("known_hosts")),
	})
	// For root, sshd needs a user and a folder of its own, which .ci/run makes.
	if out, err := exec.CommandContext(t.Context(), sshd, "-t", "-f", at("sshd_config")).CombinedOutput(); err != nil {
		if os.Getenv("CI") != "true" {
			t.Skipf("sshd cannot run here: %s", out)
		}
		t.Fatalf("sshd cannot run here: %v\n%s", err, out)
	}
	address := serveEach(t, sshd, "-i", "-f", at("sshd_config"), "-E", at("log"))
	WriteFiles(t, dir, map[string]string{
		"known_hosts": fmt.Sprintf("[%s]:%d %s", address.IP, address.Port, Must(os.ReadFile(at("host.pub")))),
	})
	return &SSHD{
		Env:        append(GitEnv(), "PATH="+at("bin")+string(filepath.ListSeparator)+os.Getenv("PATH")),
		SSH:        Script(t, at("bin"), "ssh", fmt.Sprintf(`exec %q -F %q "$@"`, ssh, at("ssh_config"))),
		Login:      fmt.Sprintf("ssh://%s@%s", Must(user.Current()).Username, address),
		Key:        at("key"),
		KnownHosts: at("known_hosts"),
	}
}

const sshdConfig = `HostKey %q
AuthorizedKeysFile %q
AuthenticationMethods publickey
StrictModes no
PermitUserRC no
DisableForwarding yes
SetEnv %q %q GIT_CONFIG_NOSYSTEM=1
`

// This key exchange is quicker than the one that ssh prefers.
const sshConfig = `IdentityFile %q
UserKnownHostsFile %q
GlobalKnownHostsFile /dev/null
KexAlgorithms curve25519-sha256
`

// serveEach listens on loopback, and runs a program on each connection, as inetd does.
// That lets the system pick the port, which sshd cannot ask it to.
func serveEach(t testing.TB, program string, args ...string) *net.TCPAddr {
	listener := Must(net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}))
	var running sync.WaitGroup
	running.Go(func() {
		for {
			connection, err := listener.AcceptTCP()
			if err != nil {
				return
			}
			socket := Must(connection.File())
			_ = connection.Close()
			running.Go(func() {
				cmd := exec.CommandContext(t.Context(), program, args...)
				cmd.Stdin, cmd.Stdout = socket, socket
				_ = cmd.Run() // the client reports what went wrong
				_ = socket.Close()
			})
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		running.Wait()
	})
	return listener.Addr().(*net.TCPAddr)
}
