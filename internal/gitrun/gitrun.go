// Package gitrun runs the git program so that it never prompts, runs none of the user's
// hooks, and fails with an error that shows no credentials. The git transport and the
// command's round in the user's own clone share it.
package gitrun

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os/exec"
	"regexp"
	"slices"
	"strings"

	"github.com/murmurations-ai/flyway-go/internal/limits"
)

// ErrTooLarge means that git printed or fetched more than a limit allows.
var ErrTooLarge = errors.New("the repository is too large")

// A Command is one run of the git program.
type Command struct {
	Args           []string
	Env            []string
	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// Run runs the git on the PATH without a terminal, so that neither git nor ssh can
// prompt the user. Ctrl-C therefore does not reach it. To stop git and the programs
// that it started, cancel the context.
func Run(ctx context.Context, c Command) error {
	cmd := exec.CommandContext(ctx, "git", c.Args...)
	cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = c.Env, c.Stdin, c.Stdout, c.Stderr
	cmd.WaitDelay = limits.GitLinger
	detach(cmd)
	err := cmd.Run()
	if errors.Is(err, exec.ErrWaitDelay) {
		// Git succeeded, but a connection that ssh keeps for later holds the output open.
		return nil
	}
	return err
}

// A Runner runs git in one repository.
type Runner struct {
	// Run is [Run], or what stands in for it.
	Run    func(ctx context.Context, cmd Command) error
	Logger *slog.Logger
	// Env is the whole environment. Start from [Environment].
	Env []string
	// RepoArgs come before each command, and name the repository.
	RepoArgs []string
	// Secret, if any, is hidden in every failure.
	Secret string
	// RemotePath, if known, is the repository's path at its host. [Says] does not look into it.
	RemotePath string
	// Remedy is asked about a failure for which this package knows none. It may be nil.
	Remedy func(*Failure) string
}

// Git runs a command, and returns its output without the last line break.
func (r *Runner) Git(ctx context.Context, args ...string) (string, error) {
	return r.GitWithInput(ctx, nil, args...)
}

// GitWithInput is [Runner.Git] with a standard input.
func (r *Runner) GitWithInput(ctx context.Context, stdin io.Reader, args ...string) (string, error) {
	var out cappedBuffer
	err := r.Stream(ctx, stdin, &out, args...)
	if out.full {
		return "", fmt.Errorf("%w: git %s printed more than the limit of %d bytes",
			ErrTooLarge, args[0], limits.GitOutput)
	}
	return strings.TrimSuffix(out.data.String(), "\n"), err
}

// Stream runs a command with these streams. Its error is a [*Failure], unless the
// context has ended.
func (r *Runner) Stream(ctx context.Context, stdin io.Reader, stdout io.Writer, args ...string) error {
	var stderr tailBuffer
	err := r.Run(ctx, Command{
		Args:   slices.Concat(r.RepoArgs, overrides(), args),
		Env:    r.Env,
		Stdin:  stdin,
		Stdout: stdout,
		Stderr: &stderr,
	})
	r.Logger.DebugContext(ctx, "ran git", "command", args[0], "ok", err == nil)
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	default:
		f := &Failure{command: args[0], err: err, secret: r.Secret, remotePath: r.RemotePath, callersRemedy: r.Remedy}
		f.addOutput(stderr.String())
		return f
	}
}

// rejection matches the line that git push --porcelain prints for a ref that it did not push.
var rejection = regexp.MustCompile(`(?m)^!\t[^\t]*\t(.{1,500})`)

// Push runs git push --porcelain with further arguments, and returns its output. A
// failure includes the reason for the first rejection, which git prints in that output.
func (r *Runner) Push(ctx context.Context, args ...string) (string, error) {
	out, err := r.Git(ctx, append([]string{"push", "--porcelain"}, args...)...)
	if f, ok := errors.AsType[*Failure](err); ok {
		if match := rejection.FindStringSubmatch(out); match != nil {
			f.addOutput(match[1])
		}
	}
	return out, err
}
