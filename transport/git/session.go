package git

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/murmurations-ai/flyway-go/internal/limits"
)

// A session is the runs of git that one call makes, all in one repository.
type session struct {
	*Client
	temp     string // the temporary folder
	env      []string
	repoArgs []string // the arguments that name the repository
	remote   remote   // zero in the user's own repository
	objects  *objects
}

// withSession runs do in a session that is bounded in time and size, and leaves no
// process or file behind.
func (c *Client) withSession(ctx context.Context, do func(context.Context, *session) error) error {
	temp, err := os.MkdirTemp(c.opts.TempDir, "flyway-git-")
	if err != nil {
		return fmt.Errorf("making a temporary folder for git: %w", err)
	}
	defer func() {
		if err := os.RemoveAll(temp); err != nil {
			c.opts.Logger.WarnContext(ctx, "could not remove a temporary clone", "error", err)
		}
	}()
	s := &session{Client: c, env: environment(c.opts.Environ())}
	s.temp, err = filepath.Abs(temp)
	if err != nil {
		return err
	}
	ctx, expire := context.WithTimeoutCause(ctx, c.opts.Timeout,
		fmt.Errorf("git did not finish within %v: %w", c.opts.Timeout, context.DeadlineExceeded))
	defer expire()
	ctx, cancel := context.WithCancelCause(ctx)
	s.objects = &objects{session: s, lifetime: ctx}
	var watcher sync.WaitGroup
	watcher.Go(func() { cancel(s.watchSize(ctx)) })
	// In the order in which they run: cancel, stop the reader, wait for the watcher.
	defer watcher.Wait()
	defer s.objects.stop()
	defer cancel(nil)
	return do(ctx, s)
}

// watchSize returns an error once too much has been fetched, or nil when the call is
// over. Git has no such limit, and a host without filters sends every file.
func (s *session) watchSize(ctx context.Context) error {
	tick := time.NewTicker(limits.GitPoll)
	defer tick.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-tick.C:
			if err := s.checkSize(); err != nil {
				return err
			}
		}
	}
}

// checkSize fails if the temporary folder has grown past [Options.MaxBytes].
func (s *session) checkSize() error {
	var size int64
	// Git renames files meanwhile, so one that cannot be read is passed over.
	_ = filepath.Walk(s.temp, func(_ string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			size += info.Size()
		}
		return nil
	})
	if size > s.opts.MaxBytes {
		return fmt.Errorf("%w: its host sent more than the limit of %d bytes; "+
			"a host that allows filters (uploadpack.allowFilter) sends senders far less",
			ErrTooLarge, s.opts.MaxBytes)
	}
	return nil
}

// git runs a command, and returns its output without the last line break.
func (s *session) git(ctx context.Context, args ...string) (string, error) {
	return s.gitWithInput(ctx, nil, args...)
}

// gitWithInput is [session.git] with a standard input.
func (s *session) gitWithInput(ctx context.Context, stdin io.Reader, args ...string) (string, error) {
	var out cappedBuffer
	err := s.stream(ctx, stdin, &out, args...)
	if out.full {
		return "", fmt.Errorf("%w: git %s printed more than the limit of %d bytes",
			ErrTooLarge, args[0], limits.GitOutput)
	}
	if err == nil {
		err = s.checkSize()
	}
	return strings.TrimSuffix(out.data.String(), "\n"), err
}

// stream runs a command with these streams. Its error is a [*failure], unless the
// context has ended.
func (s *session) stream(ctx context.Context, stdin io.Reader, stdout io.Writer, args ...string) error {
	var stderr tailBuffer
	err := s.opts.Run(ctx, Command{
		Args:   slices.Concat(s.repoArgs, overrides(), args),
		Env:    s.env,
		Stdin:  stdin,
		Stdout: stdout,
		Stderr: &stderr,
	})
	s.opts.Logger.DebugContext(ctx, "ran git", "command", args[0], "ok", err == nil)
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	default:
		f := &failure{command: args[0], err: err}
		f.addOutput(stderr.String(), s.remote.secret)
		return f
	}
}

// A cappedBuffer refuses writes beyond a limit, which makes git stop.
type cappedBuffer struct {
	data bytes.Buffer
	full bool
}

func (c *cappedBuffer) Write(p []byte) (int, error) {
	if c.full || c.data.Len()+len(p) > limits.GitOutput {
		c.full = true
		return 0, errors.New("too much output")
	}
	return c.data.Write(p)
}

// A tailBuffer keeps only the end of what is written, which is where git says why it failed.
type tailBuffer struct {
	data []byte
	cut  bool
}

func (t *tailBuffer) Write(p []byte) (int, error) {
	t.data = append(t.data, p...)
	if extra := len(t.data) - limits.GitCause; extra > 0 {
		t.data = t.data[extra:]
		t.cut = true
	}
	return len(p), nil
}

// String leaves out the first word if the start was cut off. That word may be the end
// of a secret, which [sanitize] would not recognize.
func (t *tailBuffer) String() string {
	if !t.cut {
		return string(t.data)
	}
	start := max(bytes.IndexAny(t.data, " \n"), 0)
	return string(t.data[start:])
}
