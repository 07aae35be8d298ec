//go:build unix

package gitrun

import (
	"os/exec"
	"syscall"
)

// detach makes git start in a Unix session of its own, which has no terminal.
// Cancelling the command kills git's whole process group.
func detach(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
}
