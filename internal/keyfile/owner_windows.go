package keyfile

import (
	"io/fs"
	"unsafe"

	"golang.org/x/sys/windows"
)

// The rights in an access list that let someone get at a key.
const (
	takeOver    = windows.GENERIC_ALL | windows.WRITE_DAC | windows.WRITE_OWNER
	readRights  = takeOver | windows.GENERIC_READ | windows.FILE_READ_DATA
	writeRights = takeOver | windows.GENERIC_WRITE | windows.FILE_WRITE_DATA | windows.FILE_APPEND_DATA | windows.DELETE
	deleteChild = 0x40 // FILE_DELETE_CHILD
)

// onlyOurs reports whether a file is closed to all other users.
func onlyOurs(path string, _ fs.FileInfo) bool {
	granted, err := rightsOfOthers(path)
	return err == nil && granted&(readRights|writeRights) == 0
}

// keptRights reports whether a file that was made for its owner alone has come out so.
func keptRights(path string, info fs.FileInfo) bool { return onlyOurs(path, info) }

// othersMay reports what other users may do with a file, as far as we are allowed to know.
func othersMay(path string, _ fs.FileInfo) (read, write bool) {
	granted, _ := rightsOfOthers(path)
	return granted&readRights != 0, granted&writeRights != 0
}

// foldersOpenToOthers returns dir if others may remove files from it whatever their own rights.
func foldersOpenToOthers(dir string) []string {
	if granted, _ := rightsOfOthers(dir); granted&(takeOver|deleteChild) != 0 {
		return []string{dir}
	}
	return nil
}

// rightsOfOthers returns all that a file's owner and access list allow to anyone but our user.
// The system and the administrators do not count, just as root does not.
func rightsOfOthers(path string) (granted windows.ACCESS_MASK, _ error) {
	user, err := windows.GetCurrentProcessToken().GetTokenUser()
	if err != nil {
		return 0, err
	}
	isOther := func(sid *windows.SID) bool {
		isSystem := sid.IsWellKnown(windows.WinLocalSystemSid) || sid.IsWellKnown(windows.WinBuiltinAdministratorsSid)
		return !isSystem && !sid.IsWellKnown(windows.WinCreatorOwnerRightsSid) && !sid.Equals(user.User.Sid)
	}
	security, err := windows.GetNamedSecurityInfo(path, windows.SE_FILE_OBJECT,
		windows.OWNER_SECURITY_INFORMATION|windows.DACL_SECURITY_INFORMATION)
	if err != nil {
		return 0, err
	}
	if security == nil {
		return takeOver, nil
	}
	// An owner may rewrite the list, and a file with no list, as on FAT, is open to all.
	owner, _, _ := security.Owner()
	list, _, _ := security.DACL()
	if owner == nil || isOther(owner) || list == nil {
		return takeOver, nil
	}
	for i := range uint32(list.AceCount) {
		var entry *windows.ACCESS_ALLOWED_ACE
		if err := windows.GetAce(list, i, &entry); err != nil {
			return 0, err
		}
		allows := entry.Header.AceType == windows.ACCESS_ALLOWED_ACE_TYPE
		applies := entry.Header.AceFlags&windows.INHERIT_ONLY_ACE == 0
		if allows && applies && isOther((*windows.SID)(unsafe.Pointer(&entry.SidStart))) {
			granted |= entry.Mask
		}
	}
	return granted, nil
}

func closeFile() string { return closeWith("F") }

func closeFolder() string { return closeWith("(OI)(CI)F") }

// closeWith returns the commands that leave our user alone with these rights.
func closeWith(rights string) string {
	return "icacls PATH /setowner USER, icacls PATH /reset, and icacls PATH /inheritance:r /grant:r 'USER:" +
		rights + "', in PowerShell and with your own name as USER"
}
