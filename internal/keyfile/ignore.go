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
			return top.Replace(ignoreFile, withLine(""), 0o644)
		} else if err != nil {
			return err
		}
		data, err := top.Read(ignoreFile, limits.IgnoreFile)
		if err != nil {
			return err
		}
		if hasLine(string(data)) {
			return top.Sync(ignoreFile)
		}
		return top.Replace(ignoreFile, withLine(string(data)), info.Mode().Perm())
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

// withLine appends ignoreLine to the text of a .gitignore, with the line ends that it uses.
func withLine(text string) []byte {
	newline := "\n"
	if strings.Contains(text, "\r\n") {
		newline = "\r\n"
	}
	if text != "" && !strings.HasSuffix(text, "\n") {
		text += newline
	}
	return []byte(text + ignoreLine + newline)
}
