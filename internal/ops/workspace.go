// Package ops holds the operations behind the flyway command and its MCP server.
// An operation takes a request as a person or an agent words it, calls the library,
// and returns a report. It prints nothing, and uses only the library's public API.
//
// A [Workspace] says where operations run. Those that need an existing murmuration
// are methods of the [Session] that it opens.
//
// A request's JSON form is the input of an MCP tool, and its jsonschema tags are what
// the agent reads. A field tagged `json:"-"` is therefore out of an agent's reach.
// A report's JSON form is the output of both --json and the tool. There, a field
// tagged `json:"-"` is a fact that only the text output needs.
package ops

import (
	"cmp"
	"context"
	"io"
	"log/slog"
	"sync"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/sign"
	"github.com/murmurations-ai/flyway-go/transport/git"
	"github.com/murmurations-ai/flyway-go/transport/github"
)

// A Verdict is a report that can tell of a failure, although its operation ran to the end.
type Verdict interface{ Failed() bool }

// A Warner is a report that can carry warnings.
type Warner interface{ AllWarnings() []string }

// A Workspace is the folder of a murmuration, and the settings with which to work in it.
type Workspace struct {
	// Dir is the folder. Relative paths in requests start there.
	Dir string
	// KeyFile is the key file as the user wrote it, or "" for the usual place.
	KeyFile string
	// Key, if set, signs in place of any key file.
	Key sign.Signer
	// AllowPrivate lets requests reach loopback and private addresses.
	AllowPrivate bool
	// Reoffer lets a signal that was declined on GitHub be offered again.
	Reoffer bool
	// CacheBytes is as in [flyway.Options].
	CacheBytes int
	// Stdin is what the file name "-" reads. It is nil once it is in use.
	Stdin  io.Reader
	Logger *slog.Logger
	// IndexProgress, if set, makes the [flyway.Options].Progress of each session.
	IndexProgress func() func(records int)

	githubOnce   sync.Once
	githubClient *github.Client
}

// A Session is a workspace whose murmuration is open.
type Session struct {
	w *Workspace
	m *flyway.Murmuration
}

// Open opens the murmuration. The caller closes the session.
func (w *Workspace) Open(ctx context.Context) (*Session, error) {
	m, err := flyway.Open(ctx, w.options())
	if err != nil {
		return nil, err
	}
	return &Session{w, m}, nil
}

// Close returns no error, because every write has been synced by then.
func (s *Session) Close() { _ = s.m.Close() }

// Murmuration is for a caller that hands it straight to the library, as serve does.
func (s *Session) Murmuration() *flyway.Murmuration { return s.m }

func (w *Workspace) options() flyway.Options {
	opts := flyway.Options{
		Dir:          w.Dir,
		KeyFile:      w.KeyPath(),
		AllowPrivate: w.AllowPrivate,
		CacheBytes:   w.CacheBytes,
		GitHub:       w.github(),
		Logger:       w.Logger,
	}
	if w.IndexProgress != nil {
		opts.Progress = w.IndexProgress()
	}
	if w.Key != nil {
		// A forced init would take Options.Signer for the new key, so use SignerFor.
		opts.SignerFor = func(context.Context, sign.Key) (sign.Signer, error) { return w.Key, nil }
	}
	return opts
}

// KeyPath returns the absolute path of the key file that the user named, or "" if there is none.
func (w *Workspace) KeyPath() string {
	if w.Key != nil || w.KeyFile == "" {
		return ""
	}
	return w.Path(w.KeyFile)
}

// keyInFile reads the key file, without asking whether it holds our key.
func (w *Workspace) keyInFile() (sign.Signer, error) {
	return flyway.ReadKey(cmp.Or(w.KeyPath(), w.Path("flyway/keys/source.key")))
}

// github returns the same client each time, so that it can pace all our writes.
func (w *Workspace) github() *github.Client {
	w.githubOnce.Do(func() {
		w.githubClient = github.New(github.Options{Reoffer: w.Reoffer, Logger: w.Logger})
	})
	return w.githubClient
}

func (w *Workspace) git() *git.Client { return git.New(git.Options{Logger: w.Logger}) }
