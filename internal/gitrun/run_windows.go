package gitrun

import (
	"os/exec"
	"syscall"

	"golang.org/x/sys/windows"
)

// detach starts git without our console.
func detach(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: windows.CREATE_NO_WINDOW}
}
