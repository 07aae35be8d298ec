package git

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/murmurations-ai/flyway-go/internal/gitrun"
	"github.com/murmurations-ai/flyway-go/internal/limits"
)

// A session is the runs of git that one call makes, all in one repository.
type session struct {
	*Client
	gitrun.Runner
	temp    string // the temporary folder
	remote  remote // zero in the user's own repository
	objects *objects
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
	s := &session{Client: c}
	s.Runner = gitrun.Runner{
		Run:    func(ctx context.Context, cmd gitrun.Command) error { return c.opts.Run(ctx, Command(cmd)) },
		Logger: c.opts.Logger,
		Env:    gitrun.Environment(c.opts.Environ()),
		Remedy: senderRemedy,
		// What we fetch is never checked out or kept, and we check the trees that we read. With
		// git's own checks, one odd commit on any branch would keep every signal from us.
		RepoArgs: []string{"-c", "fetch.fsckObjects=false"},
	}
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
			"a host that sets uploadpack.allowFilter and uploadpack.allowAnySHA1InWant sends senders far less",
			ErrTooLarge, s.opts.MaxBytes)
	}
	return nil
}
