package git

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/murmurations-ai/flyway-go/internal/gitrun"
	"github.com/murmurations-ai/flyway-go/internal/limits"
)

var errNoDefault = errors.New("the repository has no commit on its default branch; " +
	"its owner must push one, or choose another default " +
	"(in a bare repository: git symbolic-ref HEAD refs/heads/main)")

// A clone has the latest commit of another repository's default branch, and as little
// else as the host allows.
type clone struct {
	*session
	branch, tip string   // the default branch, and its commit
	depth       []string // the flag that leaves out history, if the host can do that
}

// withClone runs do in a temporary clone of the repository at url. The files at or under
// the needed paths are fetched first. Its errors name the repository, without credentials.
func (c *Client) withClone(
	ctx context.Context, url string, needed []string, do func(context.Context, *clone) error,
) error {
	r, err := parseRemote(url)
	if err != nil {
		return err
	}
	err = c.withSession(ctx, func(ctx context.Context, s *session) error {
		s.remote, s.Secret, s.RemotePath = r, r.secret, r.path
		// Start git in the empty folder, so that it reads no repository that we are in.
		s.RepoArgs = append(s.RepoArgs, "-C", s.temp, "--git-dir="+filepath.Join(s.temp, "clone"))
		if r.local {
			// Git limits paths because a submodule can name one. This one our user named.
			s.RepoArgs = append(s.RepoArgs, "-c", "protocol.file.allow=always")
		}
		s.ForbidSSHPrompts(ctx)
		s.useLogin(ctx)
		cl := &clone{session: s, depth: []string{"--depth=1"}}
		if err := cl.fill(ctx, needed); err != nil {
			return err
		}
		return do(ctx, cl)
	})
	if err != nil {
		return fmt.Errorf("%s: %w", r.shown, err)
	}
	return nil
}

// fill makes the smallest clone in which files can be read: one without their content, or
// else one without history, or else a whole branch.
func (cl *clone) fill(ctx context.Context, needed []string) error {
	err := cl.download(ctx, "--filter=blob:none")
	switch {
	case err == nil:
		// A host may filter, and then refuse to send a file by its hash. That is git's
		// default in version 0 of its protocol, which is all that a plain sshd lets through.
		err = cl.prefetch(ctx, needed)
		if _, refused := errors.AsType[*gitrun.Failure](err); refused {
			return cl.download(ctx)
		}
	case gitrun.Says(err, "filter '' not supported"):
		return cl.download(ctx)
	case gitrun.Says(err, "does not support shallow"):
		cl.depth = nil
		return cl.download(ctx)
	}
	return err
}

// download clones the default branch with further flags, in place of any earlier clone.
func (cl *clone) download(ctx context.Context, flags ...string) error {
	cl.objects.stop()
	if err := os.RemoveAll(filepath.Join(cl.temp, "clone")); err != nil {
		return err
	}
	args := []string{"clone", "--quiet", "--bare", "--no-local", "--no-tags", "--single-branch", "--template="}
	_, err := cl.Git(ctx, slices.Concat(args, cl.depth, flags, []string{"--", cl.remote.shown, "clone"})...)
	if err := cmp.Or(err, cl.checkSize()); err != nil {
		return err
	}
	head, err := cl.Git(ctx, "rev-parse", "HEAD^{commit}", "--symbolic-full-name", "HEAD")
	if _, failed := errors.AsType[*gitrun.Failure](err); err != nil && !failed {
		return err
	}
	tip, branch, ok := strings.Cut(head, "\nrefs/heads/")
	if err != nil || !ok {
		return errNoDefault
	}
	cl.tip, cl.branch = tip, branch
	return nil
}

// prefetch gets the files at or under these paths in one request, where git
// would make one for each.
func (cl *clone) prefetch(ctx context.Context, paths []string) error {
	var files []ref
	want := func(c change) error {
		if c.entry.IsFile() {
			files = append(files, ref{c.path, c.entry.SHA})
		}
		if len(files) >= limits.GitPrefetch {
			return errStop
		}
		return nil
	}
	for _, path := range paths {
		e, _, err := cl.objects.find(ctx, cl.tip, path)
		if err == nil && e.IsFolder() {
			err = cl.objects.compare(ctx, "", e.SHA, path, want)
		} else if e.IsFile() {
			files = append(files, ref{path, e.SHA})
		}
		if err != nil {
			return err
		}
	}
	// Turn off negotiation. If git told the host which commit it has, the host would
	// take it that git has that commit's files too, and leave them out.
	s := *cl.session
	s.RepoArgs = slices.Concat(cl.RepoArgs, []string{"-c", "fetch.negotiationAlgorithm=noop"})
	return s.fetch(ctx, files, "--filter=blob:none")
}
