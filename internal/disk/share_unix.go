//go:build unix

package disk

import (
	"io/fs"
	"os"
	"syscall"
)

// share makes a file or folder that we have just made usable by all who may write to
// the folder that holds it, whatever the umask. It gets that folder's owner and group,
// as far as we are allowed to change them. Nobody else gains any right.
//
// Some file systems have no owners or modes, so failures are ignored.
func share(made, holder *os.File) {
	own, err := made.Stat()
	if err != nil {
		return
	}
	above, err := holder.Stat()
	if err != nil {
		return
	}
	is, known := own.Sys().(*syscall.Stat_t)
	want, _ := above.Sys().(*syscall.Stat_t)
	// In a folder with the sticky bit, users are not meant to replace each other's
	// files.
	if !known || want == nil || above.Mode()&fs.ModeSticky != 0 {
		return
	}
	rights := fs.FileMode(0o4)
	if own.IsDir() {
		rights = 0o7
	}
	mode := own.Mode()
	if is.Gid == want.Gid || made.Chown(-1, int(want.Gid)) == nil {
		if above.Mode()&0o020 != 0 {
			mode |= rights << 3
		}
	}
	if above.Mode()&0o002 != 0 {
		mode |= rights<<3 | rights
	}
	if mode != own.Mode() {
		_ = made.Chmod(mode)
	}
	if is.Uid != want.Uid {
		_ = made.Chown(int(want.Uid), -1)
	}
}
