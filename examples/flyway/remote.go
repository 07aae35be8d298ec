package main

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

// didOfRemote names the repository as a peer would. An address goes through
// git's insteadOf and then ssh's aliases, and the first form that means
// something to others is taken.
func (a *app) didOfRemote(ctx context.Context) (flyway.DID, error) {
	git := func(args ...string) string { return a.ask(ctx, "git", args...) }
	remotes := strings.Fields(git("remote"))
	if slices.Contains(remotes, "origin") {
		remotes = []string{"origin"}
	}
	// Peers look for an identity at the top of a repository, not in a folder of it.
	if len(remotes) != 1 || git("rev-parse", "--show-prefix") != "" {
		return flyway.DID{}, usagef("this is not the top of a git repository with a remote: give --repo-url or --did")
	}
	// Of several URLs, git fetches from the first.
	written, _, _ := strings.Cut(git("config", "--get-all", "remote."+remotes[0]+".url"), "\n")
	used := git("remote", "get-url", "--", remotes[0])
	// A full address that is rewritten, as to a mirror, is still the public one.
	if id, err := did.FromRepoURL(written); err == nil && written != used && !isLocalPath(written) {
		return id, nil
	}
	if isLocalPath(used) {
		return flyway.DID{}, usagef("the git remote %s is a path on this machine: give --repo-url or --did", remotes[0])
	}
	id, err := a.didBehindAlias(ctx, used)
	if err != nil {
		return flyway.DID{}, fmt.Errorf("the git remote %s gives no DID, so give --repo-url or --did: %w", remotes[0], err)
	}
	return id, nil
}

// isLocalPath follows git, for which a host ends in a colon before any slash.
func isLocalPath(address string) bool {
	start, _, _ := strings.Cut(address, "/")
	return !strings.Contains(start, ":") || start == "file:"
}

var (
	// sshAddress splits the URL form or the scp form around its host, which cannot be an option.
	sshAddress  = regexp.MustCompile(`^((?:git\+)?ssh://(?:[^@/]*@)?|[^@/:]*@|)(\w[\w.+-]*)([:/].*)$`)
	sshHostName = regexp.MustCompile(`(?m)^hostname (\S+)`)
)

// didBehindAlias is [did.FromRepoURL], with the host that ssh would connect to.
func (a *app) didBehindAlias(ctx context.Context, address string) (flyway.DID, error) {
	id, err := did.FromRepoURL(address)
	parts := sshAddress.FindStringSubmatch(address)
	if _, _, onGitHub := id.GitHubRepo(); onGitHub || parts == nil || strings.HasPrefix(parts[3], "://") {
		return id, err
	}
	// With -G, ssh prints its settings and does not connect.
	host := sshHostName.FindStringSubmatch(a.ask(ctx, "ssh", "-G", parts[2]))
	if host == nil {
		return id, err
	}
	// A number, or a tunnel's end, is how this machine gets there and not a name for it.
	if _, notNumber := netip.ParseAddr(host[1]); notNumber == nil || host[1] == "localhost" {
		return id, err
	}
	if resolved, err := did.FromRepoURL(parts[1] + host[1] + parts[3]); err == nil {
		return resolved, nil
	}
	return id, err
}

// ask returns what a program prints. A failure is an empty answer.
func (a *app) ask(ctx context.Context, program string, args ...string) string {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.WaitDelay = a.dir, time.Second
	out, _ := cmd.Output()
	return strings.TrimSpace(string(out))
}

// publishingNotes are lines that say where peers will look for an identity. On
// github.com, pushing is enough.
func publishingNotes(id flyway.DID) []string {
	if _, _, onGitHub := id.GitHubRepo(); onGitHub {
		return nil
	}
	base := "https://" + strings.Replace(id.Path(), "%3A", ":", 1) + "/"
	notes := []string{
		"Peers can recognize you by your repository's git URL. For them to do so by DID, serve:",
		"  .well-known/did.json at " + base + ".well-known/did.json",
		"  flyway/, but never flyway/keys/, at " + base + "flyway/",
	}
	if strings.Contains(id.Path(), "/") {
		notes = append(notes, "  for other did:web software, an up-to-date copy of did.json at "+base+"did.json")
	}
	return append(notes, "GitHub Pages serves .well-known/ only if a file named .nojekyll is beside it.")
}
