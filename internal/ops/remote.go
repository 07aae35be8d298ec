package ops

import (
	"context"
	"fmt"
	"net/netip"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"time"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/did"
)

// didOfRemote derives our DID from the git remote. The remote's address may pass
// through git's insteadOf and then through ssh's aliases. Of these forms, it takes
// the first that would mean something to a peer.
func (w *Workspace) didOfRemote(ctx context.Context) (flyway.DID, error) {
	var none flyway.DID
	git := func(args ...string) string { return w.outputOf(ctx, "git", args...) }
	remotes := strings.Fields(git("remote"))
	if slices.Contains(remotes, "origin") {
		remotes = []string{"origin"}
	}
	// Peers look for an identity at the top of a repository, not in a folder of it.
	if len(remotes) != 1 || git("rev-parse", "--show-prefix") != "" {
		return none, Usagef("this is not the top of a git repository with a remote: give --repo-url or --did")
	}
	remote := remotes[0]
	// Of several URLs, git fetches from the first.
	written, _, _ := strings.Cut(git("config", "--get-all", "remote."+remote+".url"), "\n")
	used := git("remote", "get-url", "--", remote)
	// A full address that is rewritten, as to a mirror, is still the public one.
	if written != used && !isLocalPath(written) {
		if id, err := did.FromRepoURL(written); err == nil {
			return id, nil
		}
	}
	if isLocalPath(used) {
		return none, Usagef("the git remote %s is a path on this machine: give --repo-url or --did", remote)
	}
	id, err := w.didBehindAlias(ctx, used)
	if err != nil {
		return none, fmt.Errorf("the git remote %s gives no DID, so give --repo-url or --did: %w", remote, err)
	}
	return id, nil
}

// isLocalPath applies git's rule: an address has a host only if a colon comes before any slash.
func isLocalPath(address string) bool {
	start, _, _ := strings.Cut(address, "/")
	return !strings.Contains(start, ":") || start == "file:"
}

var (
	// sshAddress splits an address, in URL or scp form, around its host. The host
	// cannot start with "-", so ssh cannot take it for an option.
	sshAddress  = regexp.MustCompile(`^((?:git\+)?ssh://(?:[^@/]*@)?|[^@/:]*@|)(\w[\w.+-]*)([:/].*)$`)
	sshHostName = regexp.MustCompile(`(?m)^hostname (\S+)`)
)

// didBehindAlias is [did.FromRepoURL], with the host that ssh would connect to.
func (w *Workspace) didBehindAlias(ctx context.Context, address string) (flyway.DID, error) {
	id, err := did.FromRepoURL(address)
	_, _, onGitHub := id.GitHubRepo()
	parts := sshAddress.FindStringSubmatch(address)
	if onGitHub || parts == nil || strings.HasPrefix(parts[3], "://") {
		return id, err
	}
	before, alias, after := parts[1], parts[2], parts[3]
	// With -G, ssh prints its settings and does not connect.
	setting := sshHostName.FindStringSubmatch(w.outputOf(ctx, "ssh", "-G", alias))
	if setting == nil {
		return id, err
	}
	host := setting[1]
	// An IP address or a local tunnel is only this machine's way there. Peers could not use it.
	if _, parseErr := netip.ParseAddr(host); parseErr == nil || host == "localhost" {
		return id, err
	}
	if resolved, err := did.FromRepoURL(before + host + after); err == nil {
		return resolved, nil
	}
	return id, err
}

// outputOf runs a program in the workspace, and returns what it prints. It ignores a failure.
func (w *Workspace) outputOf(ctx context.Context, program string, args ...string) string {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = w.Dir
	cmd.WaitDelay = time.Second
	out, _ := cmd.Output()
	return strings.TrimSpace(string(out))
}
