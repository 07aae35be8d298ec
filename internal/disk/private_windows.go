package disk

import (
	"errors"
	"io/fs"
	"os"
	"unsafe"

	"golang.org/x/sys/windows"
)

// Windows ignores a mode, and gives a new file its folder's access list. So what is to be
// its owner's alone gets a list of its own. That is set as the file is made, because whoever
// opened it before a change of the list could go on reading.

func (f *Folder) createFile(name string, perm fs.FileMode) (*os.File, error) {
	if perm&0o077 != 0 {
		return f.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm)
	}
	return f.createPrivate(name, windows.FILE_GENERIC_WRITE, windows.FILE_NON_DIRECTORY_FILE, "")
}

func (f *Folder) createFolder(name string, perm fs.FileMode) error {
	if perm&0o077 != 0 {
		return f.root.Mkdir(name, perm)
	}
	const handedDown = "OICI" // to the files and folders in it
	made, err := f.createPrivate(name, windows.FILE_GENERIC_READ, windows.FILE_DIRECTORY_FILE, handedDown)
	if err != nil {
		return err
	}
	return made.Close()
}

// createPrivate makes the call that [os.Root] would, with an access list for our user alone.
func (f *Folder) createPrivate(name string, access, kind uint32, inheritance string) (*os.File, error) {
	dir, err := f.handle()
	if err != nil {
		return nil, err
	}
	user, err := windows.GetCurrentProcessToken().GetTokenUser()
	if err != nil {
		return nil, err
	}
	// The list (D) is protected from its folder's (P), and allows (A) all access (FA) to one user.
	security, err := windows.SecurityDescriptorFromString(
		"D:P(A;" + inheritance + ";FA;;;" + user.User.Sid.String() + ")")
	if err != nil {
		return nil, err
	}
	objectName, err := windows.NewNTUnicodeString(name)
	if err != nil {
		return nil, err
	}
	object := windows.OBJECT_ATTRIBUTES{
		RootDirectory: windows.Handle(dir.Fd()), ObjectName: objectName,
		Attributes: windows.OBJ_CASE_INSENSITIVE, SecurityDescriptor: security,
	}
	object.Length = uint32(unsafe.Sizeof(object))
	const sharing = windows.FILE_SHARE_READ | windows.FILE_SHARE_WRITE | windows.FILE_SHARE_DELETE
	options := kind | windows.FILE_SYNCHRONOUS_IO_NONALERT | windows.FILE_OPEN_REPARSE_POINT
	var handle windows.Handle
	err = windows.NtCreateFile(&handle, access|windows.FILE_READ_ATTRIBUTES, &object, &windows.IO_STATUS_BLOCK{},
		nil, windows.FILE_ATTRIBUTE_NORMAL, sharing, windows.FILE_CREATE, options, 0, 0)
	if status, failed := errors.AsType[windows.NTStatus](err); failed {
		return nil, status.Errno()
	} else if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(handle), name), nil
}
