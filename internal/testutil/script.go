package testutil

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// Script writes a shell script with these lines, and returns its path.
func Script(t testing.TB, dir, name string, lines ...string) string {
	t.Helper()
	Program(t, "sh")
	Check(t, os.MkdirAll(dir, 0o777))
	path := filepath.Join(dir, name)
	// If a parallel test forked while the file is open, its child would keep it open, and
	// running the script could fail with "text file busy".
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	Check(t, os.WriteFile(path, []byte("#!/bin/sh\n"+strings.Join(lines, "\n")+"\n"), 0o755))
	return path
}
