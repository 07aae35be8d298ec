package disk

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"
)

const (
	canSyncFolders = false
	syncFlags      = os.O_RDWR // FlushFileBuffers needs the right to write
)

// open opens a regular file and gives its size. os.Root follows a symlink that
// stays inside, so what was opened is compared with what was inspected.
func (f *Folder) open(name, full string) (*os.File, int64, error) {
	for {
		seen, err := f.Stat(name)
		if err != nil {
			return nil, 0, err
		}
		var file *os.File
		var opened os.FileInfo
		err = f.tree.do("open", full, func() (err error) {
			if file, err = f.root.Open(name); err != nil {
				return err
			}
			if opened, err = file.Stat(); err != nil {
				_ = file.Close()
			}
			return err
		})
		if err != nil {
			return nil, 0, err
		}
		if os.SameFile(seen, opened) {
			return file, opened.Size(), nil
		}
		_ = file.Close()
	}
}

// stamp opens the file, since only a handle tells the time of the last change.
func (f *Folder) stamp(name, full string) (Stamp, error) {
	file, size, err := f.open(name, full)
	if err != nil {
		return Stamp{}, err
	}
	defer file.Close() //nolint:errcheck // only inspected
	var id windows.ByHandleFileInformation
	var basic struct { // FILE_BASIC_INFO
		_                          [0]uint64 // aligns it
		_, _, lastWrite, changedAt windows.Filetime
		_, _                       uint32
	}
	err = f.tree.do("lstat", full, func() error {
		handle := windows.Handle(file.Fd())
		return errors.Join(windows.GetFileInformationByHandle(handle, &id), windows.GetFileInformationByHandleEx(
			handle, windows.FileBasicInfo, (*byte)(unsafe.Pointer(&basic)), uint32(unsafe.Sizeof(basic))))
	})
	if err != nil {
		return Stamp{}, err
	}
	inode := uint64(id.FileIndexHigh)<<32 | uint64(id.FileIndexLow)
	modified := time.Unix(0, basic.lastWrite.Nanoseconds())
	changed := time.Unix(0, basic.changedAt.Nanoseconds())
	return Stamp{inode, size, modified, changed}, nil
}

// Writable reports whether dir exists. Only a write would tell more.
func (t *Tree) Writable(dir string) bool {
	_, err := t.root.Lstat(dir)
	return err == nil
}

// reopen gives a handle for listing a folder.
func reopen(_ *os.File, root *os.Root) (*os.File, error) { return root.Open(".") }

// tryLock takes a system-wide mutex named after the folder's identity, since a
// folder cannot be locked. It returns no function if someone else holds it.
func tryLock(dir *os.File) (unlock func(), err error) {
	var id windows.ByHandleFileInformation
	if err := windows.GetFileInformationByHandle(windows.Handle(dir.Fd()), &id); err != nil {
		return nil, err
	}
	name, err := windows.UTF16PtrFromString(
		fmt.Sprintf(`Global\flyway-%08x-%08x%08x`, id.VolumeSerialNumber, id.FileIndexHigh, id.FileIndexLow))
	if err != nil {
		return nil, err
	}
	mutex, err := windows.CreateMutex(nil, false, name)
	if err != nil && !errors.Is(err, windows.ERROR_ALREADY_EXISTS) {
		return nil, err
	}
	// A mutex belongs to a thread.
	runtime.LockOSThread()
	leave := func() {
		runtime.UnlockOSThread()
		_ = windows.CloseHandle(mutex)
	}
	event, err := windows.WaitForSingleObject(mutex, 0)
	if err != nil || event != windows.WAIT_OBJECT_0 && event != windows.WAIT_ABANDONED {
		leave()
		return nil, err
	}
	return func() {
		_ = windows.ReleaseMutex(mutex)
		leave()
	}, nil
}

// share has nothing to do, because a new file inherits its folder's access list.
func share(_, _ *os.File) {}
