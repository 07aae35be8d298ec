package disk

import (
	"io"
	"runtime"
)

// LockHolder returns a file that keeps the folder locked for as long as a child process
// has it open, even if we are killed. It is nil on Windows, where a lock belongs to a thread.
func (f *Folder) LockHolder() io.Reader {
	if f.file == nil || runtime.GOOS == "windows" {
		return nil
	}
	return f.file
}
