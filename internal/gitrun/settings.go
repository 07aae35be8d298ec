package gitrun

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/murmurations-ai/flyway-go/internal/limits"
)

// Environment returns the environment for git. Of git's own variables it keeps only
// those that say how to reach a host. The others may point at another repository, as
// they do in a hook, or trace requests with their secrets.
func Environment(inherited []string) []string {
	kept := []string{
		"GIT_SSH", "GIT_SSL_", "GIT_PROXY_", "GIT_HTTP_", "GIT_CONFIG_", "GIT_EXEC_PATH=", "GIT_ALLOW_PROTOCOL=",
	}
	var env []string
	for _, variable := range inherited {
		upper := strings.ToUpper(variable)
		if !strings.HasPrefix(upper, "GIT_") || hasAnyPrefix(upper, kept...) {
			env = append(env, variable)
		}
	}
	return append(env,
		"GIT_TERMINAL_PROMPT=0", "GIT_ASKPASS=", "SSH_ASKPASS_REQUIRE=never", "GCM_INTERACTIVE=never",
		"GIT_NO_REPLACE_OBJECTS=1",
		"LC_ALL=C", // we tell failures apart by git's English messages
	)
}

func hasAnyPrefix(text string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(text, prefix) })
}

// overrides returns the -c arguments that come before every command. They outrank the
// user's settings.
func overrides() []string {
	var args []string
	for _, setting := range []string{
		// Run no hook, monitor, upkeep or remote helper, and ask for no login.
		"core.hooksPath=" + os.DevNull, "core.fsmonitor=false", "gc.auto=0", "maintenance.auto=false",
		"protocol.ext.allow=never", "protocol.fd.allow=never", "credential.interactive=false",
		// With older versions of the protocol, few hosts send a single file by its hash.
		"protocol.version=2",
		// Clone, fetch and push what we ask for, and nothing besides.
		"clone.defaultRemoteName=origin", "clone.rejectShallow=false",
		"fetch.unpackLimit=1", "fetch.writeCommitGraph=false", "fetch.recurseSubmodules=false",
		"push.gpgSign=false", "push.pushOption=", "push.followTags=false",
		"push.recurseSubmodules=no", "push.negotiate=false",
		// On Windows, our longest paths need this.
		"core.longpaths=true",
		// Keep the output plain.
		"color.ui=never", "color.remote=never",
		// Give up on a host that has gone silent.
		"http.lowSpeedLimit=1", fmt.Sprintf("http.lowSpeedTime=%.0f", limits.GitSilence.Seconds()),
	} {
		args = append(args, "-c", setting)
	}
	return args
}

// ForbidSSHPrompts makes ssh fail where it would prompt. It does nothing if the user
// has chosen an ssh command.
func (r *Runner) ForbidSSHPrompts(ctx context.Context) {
	configured, _ := r.Git(ctx, "config", "--get", "core.sshCommand") // it fails if there is none
	choosesSSH := func(variable string) bool { return hasAnyPrefix(variable, "GIT_SSH=", "GIT_SSH_COMMAND=") }
	if configured != "" || slices.ContainsFunc(r.Env, choosesSSH) {
		return
	}
	timeout := limits.GitSilence.Seconds()
	r.Env = append(r.Env, fmt.Sprintf("GIT_SSH_COMMAND=ssh -o BatchMode=yes -o ConnectTimeout=%.0f", timeout))
}
