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

// didOfRemote derives our DID from the git remote.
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
	address := w.publicAddress(ctx, remote)
	if isLocalPath(address) {
		return none, Usagef("the git remote %s is a path on this machine: give --repo-url or --did", remote)
	}
	id, err := did.FromRepoURL(address)
	if err != nil {
		return none, fmt.Errorf("the git remote %s gives no DID, so give --repo-url or --did: %w", remote, err)
	}
	return id, nil
}

// publicAddress returns a remote's address. That may pass through git's insteadOf, and then
// through ssh's aliases. Of these forms, it takes the first that would mean something to a peer.
func (w *Workspace) publicAddress(ctx context.Context, remote string) string {
	// Of several URLs, git fetches from the first.
	written, _, _ := strings.Cut(w.outputOf(ctx, "git", "config", "--get-all", "remote."+remote+".url"), "\n")
	used := w.outputOf(ctx, "git", "remote", "get-url", "--", remote)
	// A full address that is rewritten, as to a mirror, is still the public one.
	if _, err := did.FromRepoURL(written); err == nil && written != used && !isLocalPath(written) {
		return written
	}
	if isLocalPath(used) {
		return used
	}
	return w.behindAlias(ctx, used)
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
	sshUser     = regexp.MustCompile(`(?m)^user (\S+)`)
	sshPort     = regexp.MustCompile(`(?m)^port (\d+)`)
)

// behindAlias returns an address with the host that ssh would connect to, if it has an alias for that.
func (w *Workspace) behindAlias(ctx context.Context, address string) string {
	id, _ := did.FromRepoURL(address)
	_, _, onGitHub := id.GitHubRepo()
	parts := sshAddress.FindStringSubmatch(address)
	if onGitHub || parts == nil || strings.HasPrefix(parts[3], "://") {
		return address
	}
	before, alias, after := parts[1], parts[2], parts[3]
	// With -G, ssh prints its settings and does not connect.
	settings := w.outputOf(ctx, "ssh", "-G", alias)
	setting := func(line *regexp.Regexp) string {
		if match := line.FindStringSubmatch(settings); match != nil {
			return match[1]
		}
		return ""
	}
	// An IP address or a local tunnel is only this machine's way there. Peers could not use it.
	host := setting(sshHostName)
	if _, err := netip.ParseAddr(host); err == nil || slices.Contains([]string{"", "localhost", alias}, host) {
		return address
	}
	if user := setting(sshUser); user != "" && !strings.HasSuffix(before, "@") {
		before += user + "@"
	}
	expanded := before + host + after
	// The form host:path has no place for a port.
	if port := setting(sshPort); port != "" && port != "22" && !strings.Contains(before, "://") {
		expanded = "ssh://" + before + host + ":" + port + "/" + strings.TrimLeft(after, ":/")
	}
	if _, err := did.FromRepoURL(expanded); err != nil {
		return address
	}
	return expanded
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
