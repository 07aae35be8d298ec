package ops

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"strings"
	"unicode/utf8"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/sign"
	"github.com/murmurations-ai/flyway-go/store"
)

// Path makes a path absolute. As in git, a relative one starts at the workspace's folder.
func (w *Workspace) Path(name string) string {
	name = ExpandHome(name)
	if !filepath.IsAbs(name) {
		name = filepath.Join(w.Dir, name)
	}
	if abs, err := filepath.Abs(name); err == nil {
		return abs
	}
	return name
}

// ExpandHome does for "~/" what a shell would. No shell has seen the arguments of an
// MCP client, and shells leave "--flag=~/x" alone.
func ExpandHome(name string) string {
	rest, ok := strings.CutPrefix(name, "~")
	if !ok || rest != "" && !os.IsPathSeparator(rest[0]) {
		return name
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return name
	}
	return home + rest
}

// ReadFile reads a file, or standard input for "-", as far as the size limit of a signal.
func (w *Workspace) ReadFile(name string) ([]byte, error) { return w.readUpTo(name, envelope.MaxSize) }

// readUpTo reads a file, or standard input for "-". It stops one byte past the
// limit, which is enough for whoever parses the result to refuse it.
func (w *Workspace) readUpTo(name string, limit int64) ([]byte, error) {
	if name == "-" {
		stdin := w.Stdin
		if stdin == nil {
			return nil, Usagef(`standard input is in use, so "-" cannot stand for this file`)
		}
		w.Stdin = nil
		return io.ReadAll(io.LimitReader(stdin, limit+1))
	}
	f, err := os.Open(w.Path(name))
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	return io.ReadAll(io.LimitReader(f, limit+1))
}

// parseFile reads and parses a file. If it does not parse, the error names it.
func parseFile[T any](w *Workspace, name string, parse func([]byte) (T, error)) (T, error) {
	var none T
	data, err := w.ReadFile(name)
	if err != nil {
		return none, outsideError{err}
	}
	v, err := parse(data)
	if err != nil {
		if name == "-" {
			name = "standard input"
		}
		return none, outsideError{fmt.Errorf("%s: %w", name, err)}
	}
	return v, nil
}

// ReadKey reads a private key from a file, or from standard input for "-". It
// returns nil for an empty name, which is a flag that was left out.
func (w *Workspace) ReadKey(name string) (sign.Signer, error) {
	switch name {
	case "":
		return nil, nil
	case "-":
		return parseFile(w, name, flyway.ParseKey)
	}
	return flyway.ReadKey(w.Path(name))
}

// PlainText returns a file's text without a byte order mark, and with Unix line
// endings. So the same text is signed, whichever editor saved it.
func PlainText(data []byte) (string, error) {
	if len(data) > envelope.MaxSize {
		return "", fmt.Errorf("the file is over the limit of %d bytes", envelope.MaxSize)
	}
	text := strings.TrimPrefix(string(data), "\ufeff")
	if strings.TrimSpace(text) == "" {
		return "", errors.New("the file is empty")
	}
	if !utf8.ValidString(text) || strings.ContainsRune(text, 0) {
		return "", errors.New("the file is not UTF-8 text: save it as UTF-8")
	}
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), nil
}

// inRepository reads something from the repository in a folder, without opening it
// as our murmuration. A missing folder or identity is an outsideError.
func inRepository[T any](
	ctx context.Context, folder string, read func(context.Context, store.Store) (T, error),
) (T, error) {
	dir, err := store.OpenDir(folder)
	if err != nil {
		var none T
		return none, outsideError{err}
	}
	defer func() { _ = dir.Close() }()
	v, err := read(ctx, dir)
	if errors.Is(err, peers.ErrNoIdentity) || errors.Is(err, peers.ErrBadIdentity) {
		err = outsideError{fmt.Errorf("%s: %w", folder, err)}
	}
	return v, err
}

// idOf returns the id that the name of a record's file spells.
func idOf(name string) string { return strings.TrimSuffix(path.Base(name), ".yaml") }
