// Package github delivers signals as pull requests, and verifies such pull
// requests for their recipient. Most users do not need it for sending, since the
// root package calls it for a peer on github.com. Use it to verify pull requests,
// or to choose the token and the API's address.
//
// A delivery adds one inbox file on a branch of its own, in a fork if the token
// cannot push. It can be repeated after a failure at any point, and ends with
// one pull request. The recipient accepts the signal by merging.
//
// Every call goes to the REST API. The gh program is only asked for its token,
// and only if no other is set.
package github

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/transport"
	"github.com/murmurations-ai/flyway-go/transport/internal/offer"
)

// The causes of failure that call for different remedies. An error that wraps
// one also says what to do.
var (
	ErrNotGitHub       = errors.New("the recipient is not on github.com")
	ErrNoGh            = errors.New("no GitHub token is set, and gh is not installed")
	ErrNoLogin         = errors.New("not logged in to GitHub")
	ErrForbidden       = errors.New("the GitHub token lacks permission")
	ErrUnreachable     = errors.New("the repository is unreachable")
	ErrForkingDisabled = errors.New("forking is disabled")
	ErrForkNotReady    = errors.New("the fork is not ready")
	ErrPullsDisabled   = errors.New("pull requests are disabled")
	ErrRateLimited     = errors.New("GitHub's rate limit is reached")
	ErrConflict        = offer.ErrConflict
	ErrBranchRule      = errors.New("a rule of the repository refuses the commit")
)

// Options configure a [Client]. The zero value suits a command-line program.
type Options struct {
	// Token is the credential. If it is empty, GH_TOKEN, GITHUB_TOKEN and then
	// gh are tried, when the first request is made.
	Token string
	// BaseURL is the API's address. The default is GITHUB_API_URL, or else
	// https://api.github.com. Plain http is allowed only on loopback.
	BaseURL string
	// HTTPClient makes the requests. Its redirect policy is not used.
	HTTPClient *http.Client
	// Getenv reads the environment. The default is [os.Getenv].
	Getenv func(name string) string
	// RunGh runs gh and returns its standard output. If there is no gh, its
	// error must wrap [os/exec.ErrNotFound].
	RunGh func(ctx context.Context, args ...string) ([]byte, error)
	// Now is the clock. The default is [time.Now].
	Now func() time.Time
	// Sleep waits for d, or returns the context's error.
	Sleep func(ctx context.Context, d time.Duration) error
	// MaxWait bounds the time that one call spends waiting for a rate limit, a
	// new fork or branch, or another try. Zero means five minutes. If it is negative,
	// a call never waits.
	MaxWait time.Duration
	// Logger gets each request at level Debug, and each wait at level Info.
	Logger *slog.Logger
	// Reoffer opens a new pull request for a signal whose last one was closed
	// unmerged. Without it, that signal is reported as declined.
	Reoffer bool
}

// A Client talks to GitHub. It is safe for concurrent use. Share one among all
// users of a token, so that it can pace their writes and obey rate limits.
type Client struct {
	opts   Options
	http   http.Client
	api    *url.URL
	apiErr error // why the address cannot be used, if it cannot
	tokens *tokenSource

	writing   chan struct{} // a lock, taken for each write; it guards lastWrite
	lastWrite time.Time

	mu           sync.Mutex
	limitedUntil time.Time // when the rate limit ends
	limitStatus  int       // of the reply that set limitedUntil
}

var _ transport.Tracker = (*Client)(nil)

// New returns a client. It contacts nobody: a bad address or a missing token is
// the error of the first call that needs it.
func New(opts Options) *Client {
	if opts.Getenv == nil {
		opts.Getenv = os.Getenv
	}
	if opts.RunGh == nil {
		opts.RunGh = runGh
	}
	if opts.Now == nil {
		opts.Now = time.Now
	}
	if opts.Sleep == nil {
		opts.Sleep = sleep
	}
	opts.Logger = cmp.Or(opts.Logger, slog.New(slog.DiscardHandler))
	opts.MaxWait = cmp.Or(opts.MaxWait, limits.GitHubWait)

	c := &Client{opts: opts, tokens: &tokenSource{opts: opts}, writing: make(chan struct{}, 1)}
	c.opts.Token = "" // so that printing a Client does not show the token
	c.api, c.apiErr = parseAPI(cmp.Or(opts.BaseURL, opts.Getenv("GITHUB_API_URL"), "https://api.github.com"))
	if opts.HTTPClient != nil {
		c.http = *opts.HTTPClient
	}
	c.http.CheckRedirect = c.checkRedirect
	return c
}

// Name returns "github-pr".
func (*Client) Name() string { return "github-pr" }

// parseAPI checks the API's address. Its errors do not quote it, since it may hold a password.
func parseAPI(address string) (*url.URL, error) {
	u, err := url.Parse(strings.TrimRight(address, "/"))
	if err != nil || u.Hostname() == "" || u.User != nil || strings.ContainsAny(address, "?#") {
		return nil, errors.New("the GitHub API address is not a plain URL: " +
			"set GITHUB_API_URL to one like https://api.github.com, or unset it")
	}
	loopbackHTTP := u.Scheme == "http" && offer.IsLoopback(u.Hostname())
	if u.Scheme != "https" && !loopbackHTTP {
		return nil, errors.New("the GitHub API address would expose the token: " +
			"use https in GITHUB_API_URL, or http on loopback only")
	}
	return u, nil
}

func sleep(ctx context.Context, d time.Duration) error {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
