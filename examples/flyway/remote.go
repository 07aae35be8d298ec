package main

import (
	"context"
	"os/exec"
	"slices"
	"strings"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/did"
)

func (a *app) didOfRemote(ctx context.Context) (flyway.DID, error) {
	git := func(args ...string) string {
		cmd := exec.CommandContext(ctx, "git", args...)
		cmd.Dir = a.dir
		out, _ := cmd.Output() // any failure means that there is no remote to go by
		return strings.TrimSpace(string(out))
	}
	remotes := strings.Fields(git("remote"))
	if slices.Contains(remotes, "origin") {
		remotes = []string{"origin"}
	}
	// Peers look for an identity at the top of a repository, not in a folder of it.
	if len(remotes) != 1 || git("rev-parse", "--show-prefix") != "" {
		return flyway.DID{}, usagef("this is not the top of a git repository with a remote: give --repo-url or --did")
	}
	return did.FromRepoURL(git("config", "--get", "remote."+remotes[0]+".url"))
}
