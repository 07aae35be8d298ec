package git_test

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/transport"
	"github.com/murmurations-ai/flyway-go/transport/git"
)

func TestOnGiteaAReaderOpensOnePullRequestAndAWriterABranch(t *testing.T) {
	t.Parallel()
	gitea := testutil.NeedGitea(t)
	w, repo := newWorld(t), gitea.NewRepo(t)
	gitea.Push(t, w.work, repo)
	w.parcel.GitURL = gitea.As("reader", repo)
	if r := w.deliver(transport.Offered); r.Ref != gitea.URL+"/"+repo+".git#refs/pull/1/head" {
		t.Errorf("offered as %s", r.Ref)
	}

	// A pull request that is too old to be looked at is still not opened twice,
	// whether or not the default branch has moved.
	w.opts.Run = func(ctx context.Context, cmd git.Command) error {
		if slices.Contains(cmd.Args, "ls-remote") {
			return nil
		}
		return git.Run(ctx, cmd)
	}
	w.deliver(transport.Offered)
	w.commit(map[string]string{"README.md": "Later work.\n"})
	gitea.Push(t, w.work, repo)
	w.deliver(transport.Offered)

	w.opts.Run, w.parcel = nil, w.tension()
	w.parcel.GitURL = gitea.As("owner", repo)
	if r := w.deliver(transport.Offered); !strings.HasSuffix(r.Ref, "#"+w.branch()) || gitea.Pulls(t, repo) != 1 {
		t.Errorf("offered as %s, with %d pull requests", r.Ref, gitea.Pulls(t, repo))
	}
	w.git("remote", "set-url", "origin", gitea.As("owner", repo))
	if offers := w.receive(); len(offers) != 2 || len(offers[0].Stored) != 1 || len(offers[1].Stored) != 1 {
		t.Errorf("got %+v", offers)
	}
}
