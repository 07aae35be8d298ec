//go:build unix

package keyfile

import (
	"io/fs"
	"os"
	"syscall"
)

// onlyOurs reports whether a file is our user's, and closed to all others.
func onlyOurs(info fs.FileInfo) bool {
	stat, ok := info.Sys().(*syscall.Stat_t)
	return ok && int(stat.Uid) == os.Geteuid() && private(info)
}
