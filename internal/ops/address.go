package ops

import (
	"context"
	"strings"

	"github.com/murmurations-ai/flyway-go/transport/git"
)

// ownGitURL returns the git URL at which peers reach us, without credentials. It is
// empty if this folder is not the top of a clone whose origin peers could use.
func (s *Session) ownGitURL(ctx context.Context) (string, error) {
	if s.w.outputOf(ctx, "git", "rev-parse", "--show-prefix") != "" {
		return "", nil
	}
	written, _, _ := strings.Cut(s.w.outputOf(ctx, "git", "config", "--get-all", "remote.origin.url"), "\n")
	url, _ := git.ParseURL(written, s.w.Dir)
	return url, nil
}
