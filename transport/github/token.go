package github

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os/exec"
	"strings"
	"sync/atomic"
	"time"

	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/transport/internal/offer"
)

// A credential is a token, and where it came from.
type credential struct{ token, source string }

// fromGh is the source of a token that gh gave.
const fromGh = "gh"

// renewal says how to get a token in place of this one.
func (c credential) renewal() string {
	if c.source == fromGh {
		return "run `gh auth login`"
	}
	return "replace it, or unset it and run `gh auth login`"
}

// A tokenSource finds the credential, and remembers it until GitHub rejects it.
type tokenSource struct {
	opts  Options
	found atomic.Pointer[credential]
}

func (t *tokenSource) get(ctx context.Context, api *url.URL) (credential, error) {
	if found := t.found.Load(); found != nil {
		return *found, nil
	}
	cred, err := t.lookUp(ctx, ghHost(api))
	if err != nil {
		return credential{}, err
	}
	if strings.ContainsFunc(cred.token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return credential{}, fmt.Errorf("%w: the token from %s has a space or a character that no token has; "+
			"copy it again", ErrNoLogin, cred.source)
	}
	t.found.Store(&cred)
	return cred, nil
}

// forget drops a token that GitHub rejected, so that a long-running program picks up
// a new login.
func (t *tokenSource) forget() { t.found.Store(nil) }

// lookUp takes the token from the options, or else the environment, or else gh.
func (t *tokenSource) lookUp(ctx context.Context, host string) (credential, error) {
	if token := strings.TrimSpace(t.opts.Token); token != "" {
		return credential{token, "Options.Token"}, nil
	}
	for _, name := range []string{"GH_TOKEN", "GITHUB_TOKEN"} {
		if token := strings.TrimSpace(t.opts.Getenv(name)); token != "" {
			return credential{token, name}, nil
		}
	}
	bounded, cancel := context.WithTimeout(ctx, limits.GitHubTimeout)
	defer cancel()
	out, err := t.opts.RunGh(bounded, "auth", "token", "--hostname", host)
	token := strings.TrimSpace(string(out))
	// What gh printed is never quoted, since it may hold the token.
	switch {
	case ctx.Err() != nil:
		return credential{}, ctx.Err()
	case errors.Is(err, exec.ErrNotFound):
		return credential{}, fmt.Errorf("%w: set GH_TOKEN, or install gh and run `gh auth login`", ErrNoGh)
	case bounded.Err() != nil:
		return credential{}, fmt.Errorf("%w: gh gave no token within %v; unlock its keyring, or set GH_TOKEN",
			ErrNoLogin, limits.GitHubTimeout)
	case err != nil || token == "":
		return credential{}, fmt.Errorf("%w: gh has no token for %s; "+
			"run `gh auth login --hostname %[2]s`, or set GH_TOKEN", ErrNoLogin, host)
	}
	return credential{token, fromGh}, nil
}

// ghHost is the name under which gh keeps the login for an API. A loopback API
// stands in for github.com.
func ghHost(api *url.URL) string {
	host := strings.ToLower(api.Host)
	switch {
	case offer.IsLoopback(api.Hostname()), host == "api.github.com":
		return "github.com"
	case strings.HasSuffix(host, ".ghe.com"):
		return strings.TrimPrefix(host, "api.")
	default:
		return host
	}
}

func runGh(ctx context.Context, args ...string) ([]byte, error) {
	cmd := exec.CommandContext(ctx, "gh", args...)
	cmd.WaitDelay = time.Second // a child of gh may keep the pipe open
	return cmd.Output()
}
