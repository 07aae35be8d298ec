package git

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/murmurations-ai/flyway-go/internal/limits"
)

// Run runs the git on the PATH, apart from the terminal, so that neither it nor
// ssh can ask there. An interrupt typed there does not reach it either: cancel
// the context, which ends git and what it started.
func Run(ctx context.Context, c Command) error {
	cmd := exec.CommandContext(ctx, "git", c.Args...)
	cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = c.Env, c.Stdin, c.Stdout, c.Stderr
	cmd.WaitDelay = limits.GitLinger
	detach(cmd)
	// A connection that ssh keeps for later holds the output open after a success.
	if err := cmd.Run(); !errors.Is(err, exec.ErrWaitDelay) {
		return err
	}
	return nil
}

// environment keeps those of git's variables that say how to reach a host. The
// rest point at a repository, as in a hook, or trace requests with their secrets.
func environment(inherited []string) []string {
	kept := []string{"GIT_SSH", "GIT_SSL_", "GIT_PROXY_", "GIT_HTTP_", "GIT_CONFIG_", "GIT_EXEC_PATH=", "GIT_ALLOW_PROTOCOL="}
	env := slices.DeleteFunc(slices.Clone(inherited), func(v string) bool {
		v = strings.ToUpper(v)
		return strings.HasPrefix(v, "GIT_") && !slices.ContainsFunc(kept, func(prefix string) bool { return strings.HasPrefix(v, prefix) })
	})
	return append(env,
		"GIT_TERMINAL_PROMPT=0", "GIT_ASKPASS=", "SSH_ASKPASS_REQUIRE=never", "GCM_INTERACTIVE=never",
		"GIT_NO_REPLACE_OBJECTS=1",
		"LC_ALL=C", // failures are told apart by git's words
	)
}

// overrides come before every command, and outrank the user's settings.
func overrides() []string {
	var args []string
	for _, setting := range []string{
		"core.hooksPath=" + os.DevNull, "core.fsmonitor=false", "gc.auto=0", "maintenance.auto=false",
		"protocol.ext.allow=never", "protocol.fd.allow=never", "credential.interactive=false",
		"protocol.version=2", // the first lets no file be fetched by itself
		"clone.defaultRemoteName=origin", "clone.rejectShallow=false",
		"fetch.unpackLimit=1", "fetch.writeCommitGraph=false", "fetch.recurseSubmodules=false",
		"push.gpgSign=false", "push.pushOption=", "push.followTags=false", "push.recurseSubmodules=no", "push.negotiate=false",
		"color.ui=never", "color.remote=never", "http.lowSpeedLimit=1", fmt.Sprintf("http.lowSpeedTime=%.0f", limits.GitSilence.Seconds()),
	} {
		args = append(args, "-c", setting)
	}
	return args
}

// quietSSH makes ssh fail where it would ask, unless the user chose how to run it.
func (s *session) quietSSH(ctx context.Context) {
	chosen, _ := s.git(ctx, "config", "--get", "core.sshCommand") // it fails if there is none
	if chosen == "" && !slices.ContainsFunc(s.env, func(v string) bool {
		return strings.HasPrefix(v, "GIT_SSH=") || strings.HasPrefix(v, "GIT_SSH_COMMAND=")
	}) {
		s.env = append(s.env, fmt.Sprintf("GIT_SSH_COMMAND=ssh -o BatchMode=yes -o ConnectTimeout=%.0f", limits.GitSilence.Seconds()))
	}
}
