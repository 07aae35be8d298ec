package keyfile

import (
	"context"
	"errors"
	"io/fs"
	"strings"

	"github.com/murmurations-ai/flyway-go/internal/disk"
	"github.com/murmurations-ai/flyway-go/internal/limits"
)

const (
	ignoreFile = ".gitignore"
	ignoreLine = folder + "/"
	ignoreAll  = "*\n"
)

// ensureIgnored returns once .gitignore durably holds the keys folder's line.
func ensureIgnored(ctx context.Context, t *disk.Tree) error {
	top, err := t.Folder(".")
	if err != nil {
		return err
	}
	defer top.Close()
	return top.Locked(ctx, func() error {
		info, err := top.Stat(ignoreFile)
		if errors.Is(err, fs.ErrNotExist) {
			return top.Replace(ignoreFile, []byte(Ignoring("")), 0o644)
		} else if err != nil {
			return err
		}
		data, err := top.Read(ignoreFile, limits.IgnoreFile)
		if err != nil {
			return err
		}
		text := Ignoring(string(data))
		if text == string(data) {
			return top.Sync(ignoreFile)
		}
		return top.Replace(ignoreFile, []byte(text), info.Mode().Perm())
	})
}

// hasLine looks for ignoreLine as git would: a byte order mark, CRLF and trailing spaces do not count.
func hasLine(text string) bool {
	for line := range strings.SplitSeq(strings.TrimPrefix(text, byteOrderMark), "\n") {
		if strings.TrimRight(strings.TrimSuffix(line, "\r"), " ") == ignoreLine {
			return true
		}
	}
	return false
}

// Ignoring returns the text of a .gitignore with the line that keeps the key out of git. If
// that is missing, it is appended, with the line ends that the text uses.
func Ignoring(text string) string {
	if hasLine(text) {
		return text
	}
	newline := "\n"
	if strings.Contains(text, "\r\n") {
		newline = "\r\n"
	}
	if text != "" && !strings.HasSuffix(text, "\n") {
		text += newline
	}
	return text + ignoreLine + newline
}
