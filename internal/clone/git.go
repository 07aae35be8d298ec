package clone

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/murmurations-ai/flyway-go/internal/gitrun"
)

// newRunner returns what runs git at the top of a clone.
func newRunner(top string, logger *slog.Logger) gitrun.Runner {
	args := []string{"-C", top}
	for _, setting := range []string{
		// Signals look alike, so git would take a removed one and a new one for a rename.
		"merge.renames=false", "merge.directoryRenames=false",
		"merge.conflictStyle=merge",
		// Never make up an author from this machine's name.
		"user.useConfigOnly=true",
		"core.ignoreStat=false", "submodule.recurse=false", "log.showSignature=false", "core.safecrlf=false",
	} {
		args = append(args, "-c", setting)
	}
	env := gitrun.Environment(os.Environ())
	for _, variable := range os.Environ() {
		if strings.HasPrefix(variable, "GIT_AUTHOR_") || strings.HasPrefix(variable, "GIT_COMMITTER_") {
			env = append(env, variable)
		}
	}
	return gitrun.Runner{
		Run: gitrun.Run, Logger: cmp.Or(logger, slog.New(slog.DiscardHandler)), Env: env, RepoArgs: args,
	}
}

// chooseAuthor makes flyway the author of our commits, unless the user has told git who they are.
func (c *Clone) chooseAuthor(ctx context.Context) {
	for _, role := range []string{"GIT_AUTHOR", "GIT_COMMITTER"} {
		if _, err := c.run(ctx, "var", role+"_IDENT"); err != nil {
			c.git.Env = append(c.git.Env, role+"_NAME=flyway", role+"_EMAIL=flyway@flyway.invalid")
		}
	}
}

// run runs a command that stays on this machine. Git outlives us if we are killed, so it holds the round's lock.
func (c *Clone) run(ctx context.Context, args ...string) (string, error) {
	if c.notes == nil {
		return c.git.Git(ctx, args...)
	}
	return c.git.GitWithInput(ctx, c.notes.LockHolder(), args...)
}

// fields splits what git prints with -z.
func fields(out string) []string {
	return strings.FieldsFunc(out, func(r rune) bool { return r == 0 })
}

// input joins what git reads with -z.
func input(items []string) io.Reader { return strings.NewReader(strings.Join(items, "\x00") + "\x00") }

// resolve returns the hash that a name stands for, or "" if it stands for nothing.
func (c *Clone) resolve(ctx context.Context, name string) (string, error) {
	sha, err := c.run(ctx, "rev-parse", "--verify", "--quiet", "--end-of-options", name)
	if isSilentFailure(err) {
		return "", nil
	}
	return sha, err
}

// isSilentFailure reports whether git failed without a word, which is how some commands say no.
func isSilentFailure(err error) bool {
	f, failed := errors.AsType[*gitrun.Failure](err)
	exit, exited := errors.AsType[*exec.ExitError](err)
	return failed && exited && f.Shown == "" && exit.ExitCode() == 1
}

// treeOf returns a commit's tree. For no commit, it is the empty tree.
func (c *Clone) treeOf(ctx context.Context, commit string) (string, error) {
	if commit == "" {
		return c.git.Git(ctx, "mktree")
	}
	return c.run(ctx, "rev-parse", commit+"^{tree}")
}

// contains reports whether a commit has another in its history. Either may be "", or missing here.
func (c *Clone) contains(ctx context.Context, commit, other string) (bool, error) {
	if commit == "" || other == "" || commit == other {
		return other != "" && commit == other, nil
	}
	if here, err := c.resolve(ctx, other+"^{commit}"); here == "" {
		return false, err
	}
	_, err := c.run(ctx, "merge-base", "--is-ancestor", other, commit)
	if isSilentFailure(err) {
		return false, nil
	}
	return err == nil, err
}

// A change is a file that differs between two trees.
type change struct {
	path string
	// mode and sha are those in the second tree. They are zeros if the file is removed.
	mode, sha      string
	added, removed bool
}

// entry returns the line with which git update-index --index-info makes the change.
func (ch change) entry() string { return ch.mode + " " + ch.sha + "\t" + ch.path }

// diff returns the files that differ between two trees.
func (c *Clone) diff(ctx context.Context, from, to string) (changes []change, _ error) {
	if from == to {
		return nil, nil
	}
	out, err := c.run(ctx, "diff-tree", "-r", "-z", "--no-renames", from, to)
	if err != nil {
		return nil, err
	}
	// Each change is ":mode mode sha sha status", and then its path.
	for pair := range slices.Chunk(fields(out), 2) {
		info := strings.Fields(pair[0])
		changes = append(changes, change{pair[1], info[1], info[3], info[4] == "A", info[4] == "D"})
	}
	return changes, nil
}

func pathsOf(changes []change) []string {
	paths := make([]string, len(changes))
	for i, ch := range changes {
		paths[i] = ch.path
	}
	return paths
}

// draft makes a commit that is only a step in a merge, or a marker. A parent that is "" is left out.
func (c *Clone) draft(ctx context.Context, tree, message string, parents ...string) (string, error) {
	return c.run(ctx, commitArgs(tree, message, parents)...)
}

// commit is draft for a commit that stays. It is signed if the user signs commits.
func (c *Clone) commit(ctx context.Context, tree, message string, parents ...string) (string, error) {
	args := commitArgs(tree, message, parents)
	if signs, _ := c.run(ctx, "config", "--type=bool", "commit.gpgSign"); signs == "true" {
		args = append(args, "-S")
	}
	// Not c.run: an agent that gpg starts must not hold the round's lock.
	return c.git.Git(ctx, args...)
}

func commitArgs(tree, message string, parents []string) []string {
	args := []string{"commit-tree", tree, "-m", message}
	for _, parent := range parents {
		if parent != "" {
			args = append(args, "-p", parent)
		}
	}
	return args
}

// moveHead moves the branch that is checked out, unless a person has moved it meanwhile.
func (c *Clone) moveHead(ctx context.Context, commit string) error {
	_, err := c.run(ctx, "update-ref", "-m", "flyway sync --git", "refs/heads/"+c.branch, commit, c.head)
	if err == nil {
		c.head = commit
	}
	return err
}
