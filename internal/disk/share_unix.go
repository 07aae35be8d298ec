//go:build unix

package disk

import (
	"io/fs"
	"os"
	"syscall"
)

// share hands a file or folder that we have just made to those who may write to the
// folder that holds it. It gets that folder's owner and group, as far as we may give
// it away, and whatever the umask, they may use it. Nobody else gains any right.
//
// Some file systems have no owners or modes, so a refusal is no error.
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
	// Where the sticky bit is set, writing gives no say over others' files.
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
