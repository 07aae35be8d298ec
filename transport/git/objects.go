package git

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"

	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/transport/internal/offer"
)

// objects reads a session's repository through one running git cat-file. In a
// filtered clone, git fetches a file when it is asked for.
type objects struct {
	session  *session
	lifetime context.Context

	mu       sync.Mutex
	requests *os.File // nil while git is not running
	replies  *bufio.Reader
	end      func()
	// trees has the trees that were read lately, with cached entries in all. Judging one
	// branch reads each of its trees several times, and the next branch shares some.
	trees  map[string][]offer.Entry
	cached int
}

// start runs git cat-file until stop is called or the session ends.
func (o *objects) start() error {
	// Use a real pipe. For any other reader, os/exec starts a goroutine to copy it.
	stdin, requests, err := os.Pipe()
	if err != nil {
		return err
	}
	replies, stdout := io.Pipe()
	ctx, cancel := context.WithCancel(o.lifetime)
	var running sync.WaitGroup
	running.Go(func() {
		err := o.session.Stream(ctx, stdin, stdout, "cat-file", "--batch")
		stdout.CloseWithError(cmp.Or(err, io.ErrUnexpectedEOF))
	})
	o.requests = requests
	o.replies = bufio.NewReader(replies)
	o.end = func() {
		cancel()
		_ = requests.Close()
		_ = replies.Close()
		running.Wait()
		_ = stdin.Close()
	}
	return nil
}

func (o *objects) stop() {
	if o.requests != nil {
		o.end()
		o.requests = nil
	}
}

// read returns the hash and the content of an object, which must be of the given kind.
// After any error it stops git, because the unread part of this reply would be taken
// for the next one.
func (o *objects) read(ctx context.Context, name, kind string, limit int) (sha string, data []byte, err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if err := cmp.Or(context.Cause(o.lifetime), ctx.Err()); err != nil {
		return "", nil, err
	}
	if o.requests == nil {
		if err := o.start(); err != nil {
			return "", nil, err
		}
	}
	defer func() {
		if err != nil {
			o.stop()
		}
	}()
	if _, err := io.WriteString(o.requests, name+"\n"); err != nil {
		return "", nil, err
	}
	header, err := o.replies.ReadString('\n')
	if err != nil {
		return "", nil, err
	}
	var found string
	var size int
	if n, _ := fmt.Sscan(header, &sha, &found, &size); n != 3 || found != kind || size < 0 {
		return "", nil, fmt.Errorf("git could not read the %s %s", kind, name)
	}
	if size > limit {
		return "", nil, fmt.Errorf("%w: the %s %s is over the limit of %d bytes", offer.ErrTooLarge, kind, sha, limit)
	}
	data = make([]byte, size+1) // and a line break
	_, err = io.ReadFull(o.replies, data)
	return sha, data[:size], err
}

// Blob implements [offer.Objects].
func (o *objects) Blob(ctx context.Context, file offer.Entry, limit int) ([]byte, error) {
	_, data, err := o.read(ctx, file.SHA, "blob", limit)
	return data, err
}

// commit reads a commit. A message that is absurdly long counts as none.
func (o *objects) commit(ctx context.Context, sha string) (offer.Commit, error) {
	_, data, err := o.read(ctx, sha, "commit", limits.Record)
	if errors.Is(err, offer.ErrTooLarge) {
		return offer.Commit{}, nil
	}
	headers, message, _ := strings.Cut(string(data), "\n\n")
	first, _, _ := strings.Cut(headers, "\n")
	return offer.Commit{Tree: strings.TrimPrefix(first, "tree "), Message: message}, err
}

// errBadTree means that a tree is malformed or absurdly large, as only a crafted commit is.
var errBadTree = errors.New("a folder in the commit cannot be read")

// Tree implements [offer.Objects]. An empty name is a folder that does not exist. The
// caller must not change the result.
func (o *objects) Tree(ctx context.Context, name string) ([]offer.Entry, error) {
	if name == "" {
		return nil, nil
	}
	o.mu.Lock()
	entries, known := o.trees[name]
	o.mu.Unlock()
	if known {
		return entries, nil
	}
	sha, data, err := o.read(ctx, name+"^{tree}", "tree", limits.GitOutput)
	if errors.Is(err, offer.ErrTooLarge) {
		return nil, fmt.Errorf("%w: its list of names is over the limit of %d bytes", errBadTree, limits.GitOutput)
	}
	if err != nil {
		return nil, err
	}
	if entries, err = parseTree(sha, data); err != nil {
		return nil, err
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.trees == nil || o.cached > limits.GitCachedNames {
		o.trees, o.cached = map[string][]offer.Entry{}, 0
	}
	o.trees[name] = entries
	o.cached += len(entries)
	return entries, nil
}

// parseTree reads a tree object. Each of its entries is a mode, a space, a name, a
// zero byte and a raw hash.
func parseTree(sha string, data []byte) ([]offer.Entry, error) {
	var entries []offer.Entry
	seen := map[string]bool{}
	width := len(sha) / 2 // of a raw hash, which may be SHA-1 or SHA-256
	for len(data) > 0 {
		head, rest, _ := bytes.Cut(data, []byte{0})
		mode, name, _ := strings.Cut(string(head), " ")
		badName := name == "" || name == "." || name == ".." || strings.Contains(name, "/")
		if len(rest) < width || badName || seen[name] {
			return nil, fmt.Errorf("%w: the tree %s is malformed", errBadTree, sha)
		}
		e := offer.Entry{Name: name, Mode: strings.TrimLeft(mode, "0"), SHA: hex.EncodeToString(rest[:width])}
		if e.Mode == "40000" {
			e.Type = "tree"
		}
		entries = append(entries, e)
		seen[name] = true
		data = rest[width:]
	}
	return entries, nil
}

// find returns what a commit has at a path, or the zero entry. If a file or a
// symlink stands where the path has a folder, blocked is true.
func (o *objects) find(ctx context.Context, commit, path string) (e offer.Entry, blocked bool, err error) {
	e = offer.Entry{SHA: commit, Type: "tree"}
	for name := range strings.SplitSeq(path, "/") {
		if !e.IsFolder() {
			return offer.Entry{}, e.SHA != "", nil
		}
		entries, err := o.Tree(ctx, e.SHA)
		if err != nil {
			return offer.Entry{}, false, err
		}
		e = offer.Named(entries, name)
	}
	return e, false, nil
}
