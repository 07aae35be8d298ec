// Package cards writes a murmuration's own entry in a directory, for flyway card. Only the command uses it.
package cards

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/murmurations-ai/flyway-go/internal/codec"
	"github.com/murmurations-ai/flyway-go/internal/disk"
	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/peers"
)

// ownFields are those that a murmuration writes itself, also where they are empty. The
// others are for whoever keeps the directory.
func ownFields(l peers.Listing) jsonv.Object {
	return jsonv.Object{
		{Key: "did", Value: l.DID.String()},
		{Key: "sourceName", Value: l.Name},
		{Key: "mode", Value: string(l.Mode)},
		{Key: "gitUrl", Value: l.GitURL},
		{Key: "inboxUrl", Value: l.InboxURL},
		{Key: "fingerprint", Value: l.Fingerprint},
		{Key: "statementSignature", Value: l.Signature},
	}
}

// YAML returns what [Add] would write, as an item to paste under "entries".
func YAML(l peers.Listing) []byte {
	isEmpty := func(m jsonv.Member) bool { return m.Value == "" }
	return codec.EditableYAML([]any{slices.DeleteFunc(ownFields(l), isEmpty)})
}

// Add writes a listing's DID, name, mode, git and inbox URLs, fingerprint and signature
// into a directory's file, whose path does not end in a symlink. All else in the file stays.
// A missing file is made, in JSON if its name ends in .json. The file changes in one step,
// under a lock on its folder, so that writers at the same moment lose nothing.
// It returns the directory as it left it, and whether it had to write.
func Add(ctx context.Context, l peers.Listing, path string) (d *peers.Directory, wrote bool, err error) {
	tree, err := disk.Open(filepath.Dir(path))
	if err != nil {
		return nil, false, err
	}
	defer func() { _ = tree.Close() }()
	folder, err := tree.Folder(".")
	if err != nil {
		return nil, false, err
	}
	defer folder.Close()
	unlock, err := folder.Lock(ctx)
	if err != nil {
		return nil, false, err
	}
	defer unlock()

	old, err := folder.Read(filepath.Base(path), limits.Directory)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, false, fmt.Errorf("reading the directory: %w", err)
	}
	data, err := putInto(orEmptyDirectory(old, path), l)
	if err != nil {
		return nil, false, err
	}
	if d, err = peers.ParseDirectory(data); err != nil || bytes.Equal(data, old) {
		return d, false, err
	}
	return d, true, replaceKeepingMode(folder, path, data)
}

// putInto refuses a file that is no directory, so that a mistyped name spoils nothing.
func putInto(directory []byte, l peers.Listing) ([]byte, error) {
	if _, err := peers.ParseDirectory(directory); err != nil {
		return nil, err
	}
	data, err := codec.SetItem(directory, limits.Directory, "entries", ownFields(l))
	if err != nil {
		return nil, fmt.Errorf("the entry has to be written by hand: %w", err)
	}
	return data, nil
}

var onlyComments = regexp.MustCompile(`^\x{FEFF}?(?:\s|#[^\r\n]*)*$`)

// orEmptyDirectory makes a directory with no entries of a file that says nothing yet.
func orEmptyDirectory(data []byte, path string) []byte {
	if !onlyComments.Match(data) {
		return data
	}
	empty := jsonv.Texts("schemaVersion", "0.1.0").With("entries", []any{})
	comments := bytes.TrimSpace(data)
	switch {
	case bytes.ContainsRune(comments, '#'):
		return slices.Concat(comments, []byte("\n"), codec.YAML(empty))
	case strings.EqualFold(filepath.Ext(path), ".json"):
		return codec.JSON(empty)
	}
	return codec.YAML(empty)
}

// replaceKeepingMode leaves a shared file open to those who could use it before.
func replaceKeepingMode(folder *disk.Folder, path string, data []byte) error {
	name := filepath.Base(path)
	old, err := folder.Stat(name)
	if errors.Is(err, fs.ErrNotExist) {
		return folder.Replace(name, data, 0o666)
	} else if err != nil {
		return err
	}
	if err := folder.Replace(name, data, old.Mode().Perm()); err != nil {
		return err
	}
	_ = os.Chmod(path, old.Mode().Perm()) // only undoes the umask, and some file systems have no modes
	return nil
}
