//go:build unix

package git

import (
	"os/exec"
	"syscall"
)

// detach starts git in a session of its own, which has no terminal and is ended
// as a whole.
func detach(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
}
