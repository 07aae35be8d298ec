// Package git exchanges signals through any git host, or a bare repository. Most
// users do not need it for sending, since the root package calls it for a peer
// that was recognized by its git URL. Use it to check or receive what peers push.
//
// A delivery adds one inbox file on a branch of its own. The recipient accepts
// it by merging, after [Client.VerifyChange], or takes the file alone with
// [Client.ReceiveBranches].
//
// Everything runs the git program with the user's own credentials. It never
// prompts, checks nothing out, and runs none of the user's hooks. What a call
// fetches goes to a temporary folder, which is gone when the call returns.
package git

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"os"
	"time"

	"github.com/murmurations-ai/flyway-go/internal/gitrun"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/transport"
	"github.com/murmurations-ai/flyway-go/transport/internal/offer"
)

// The causes of failure that callers may act on.
var (
	ErrNotURL   = errors.New("not a git URL")
	ErrBadURL   = errors.New("the git URL cannot be used")
	ErrTooLarge = gitrun.ErrTooLarge
	ErrConflict = offer.ErrConflict
)

// A Command is one run of the git program.
type Command struct {
	// Args follow the program's name.
	Args []string
	// Env is the whole environment.
	Env []string
	// Stdin may be nil. Some commands answer each line of input as it comes, so
	// pass Stdin and Stdout along as streams, and never wait for their end.
	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// Run runs the git on the PATH without a terminal, so that neither git nor ssh can
// prompt the user. Ctrl-C therefore does not reach it. To stop git and the programs
// that it started, cancel the context.
func Run(ctx context.Context, c Command) error { return gitrun.Run(ctx, gitrun.Command(c)) }

// Options configure a [Client]. The zero value suits most programs.
type Options struct {
	// Run runs git, and returns when it has ended. The default is [Run].
	Run func(ctx context.Context, cmd Command) error
	// Environ is where git's environment starts from. The default is [os.Environ].
	Environ func() []string
	// TempDir holds the temporary folders. The default is [os.TempDir].
	TempDir string
	// Timeout bounds one call. Zero means two minutes.
	Timeout time.Duration
	// MaxBytes bounds what one call fetches. Zero means 512 MiB.
	MaxBytes int64
	// Logger gets a line for each run of git, at level Debug.
	Logger *slog.Logger
}

// A Client runs git. It is safe for concurrent use.
type Client struct{ opts Options }

var _ transport.Tracker = (*Client)(nil)

// New returns a client. It does not look for git: if that is missing, each call fails.
func New(opts Options) *Client {
	if opts.Run == nil {
		opts.Run = Run
	}
	if opts.Environ == nil {
		opts.Environ = os.Environ
	}
	opts.Timeout = cmp.Or(opts.Timeout, limits.GitTimeout)
	opts.MaxBytes = cmp.Or(opts.MaxBytes, limits.GitFetch)
	opts.Logger = cmp.Or(opts.Logger, slog.New(slog.DiscardHandler))
	return &Client{opts}
}

// Name returns "git".
func (*Client) Name() string { return "git" }
