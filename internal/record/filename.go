package record

import (
	"fmt"
	"regexp"
	"strings"
)

// These follow git's source: is_valid_win32_path for the devices, and fsck_tree for its own
// files. Their other spellings need a character that no id or DID has, as git~1 and CONIN$ do.
var (
	deviceName = regexp.MustCompile(`(?i)^(con|prn|aux|nul|com[1-9]|lpt[0-9])(\.|$)`)
	gitsName   = regexp.MustCompile(`(?i)^\.git(modules|attributes|ignore)?$`)
)

// CheckNewName refuses an id, or a segment of a DID, whose file or folder would keep a
// repository from being checked out on some system, or from passing git fsck.
//
// It is only for names that are new to us. What is on file stays valid under any name, so
// that all parties go on agreeing about it.
func CheckNewName(name string) error {
	var why string
	switch {
	case deviceName.MatchString(name):
		why = "Windows takes it for a device"
	case strings.HasSuffix(name, "."):
		why = "Windows drops its last dot"
	case gitsName.MatchString(name):
		why = "git reserves that name"
	default:
		return nil
	}
	return fmt.Errorf("%s cannot name a file or folder in a repository, because %s", Quote(name), why)
}
