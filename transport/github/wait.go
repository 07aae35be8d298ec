package github

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/transport"
	"github.com/murmurations-ai/flyway-go/transport/internal/offer"
)

// wait sleeps, or returns tooLong at once if that would take the call past MaxWait.
func (c *call) wait(ctx context.Context, d time.Duration, reason string, tooLong error) error {
	if d > c.opts.MaxWait-c.waited {
		return tooLong
	}
	c.waited += d
	c.opts.Logger.InfoContext(ctx, "waiting for GitHub", "reason", reason, "duration", d)
	return c.opts.Sleep(ctx, d)
}

// backOff waits before another try, or returns failure if none is left.
func (c *call) backOff(ctx context.Context, tries int, failure error) error {
	if tries >= limits.GitHubTries {
		return failure
	}
	return c.wait(ctx, time.Duration(tries)*time.Second, "no answer", failure)
}

// retryWrites runs work, and runs it again if one of its writes got no answer. That
// write may have taken effect, so work must look at what is there before it writes.
func (c *call) retryWrites(ctx context.Context, work func() error) error {
	for tries := 1; ; tries++ {
		err := work()
		lost, ok := errors.AsType[*unanswered](err)
		if !ok || !lost.write {
			return err
		}
		if err := c.backOff(ctx, tries, err); err != nil {
			return err
		}
	}
}

// paced runs send. Reads go at once. Writes go one at a time, with a pause between
// them, as GitHub asks of its clients.
func (c *call) paced(ctx context.Context, method string, send func() (http.Header, error)) (http.Header, error) {
	if method == http.MethodGet {
		return send()
	}
	select {
	case c.writing <- struct{}{}:
		defer func() { <-c.writing }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	pause := c.lastWrite.Add(limits.GitHubSpacing).Sub(c.opts.Now())
	// An API on loopback is a stand-in for GitHub, and needs no pause.
	if pause > 0 && !offer.IsLoopback(c.api.Hostname()) {
		if err := c.opts.Sleep(ctx, min(pause, limits.GitHubSpacing)); err != nil {
			return nil, err
		}
	}
	// A limit may have been reached while this write stood in line.
	if err := c.awaitLimit(ctx); err != nil {
		return nil, err
	}
	defer func() { c.lastWrite = c.opts.Now() }()
	return send()
}

// rateLimit reports whether err is a rate limit, and how long it asks us to
// stay away. earlier counts the limits that the same request has met.
func (c *call) rateLimit(header http.Header, err error, earlier int) (time.Duration, bool) {
	tooQuick := says(err, "submitted too quickly")
	if !tooQuick && !refused(err, http.StatusForbidden, http.StatusTooManyRequests) {
		return 0, false
	}
	// The floor makes every try use up some of MaxWait, whatever the clocks say.
	floor := time.Second << min(earlier, 10)
	if seconds, err := strconv.ParseUint(header.Get("Retry-After"), 10, 32); err == nil {
		return max(time.Duration(seconds)*time.Second, floor), true
	}
	reset, resetErr := strconv.ParseInt(header.Get("X-RateLimit-Reset"), 10, 64)
	if header.Get("X-RateLimit-Remaining") == "0" && resetErr == nil {
		return max(time.Unix(reset, 0).Sub(c.opts.Now()), floor), true
	}
	// GitHub named no time, so wait a minute or more. A 403 may be no limit at all.
	limited := tooQuick || says(err, "rate limit") || refused(err, http.StatusTooManyRequests)
	return 60 * floor, limited
}

// limitFor makes every call of the client wait for d, because GitHub may ban a token
// that keeps asking. status is that of the reply that announced the limit.
func (c *Client) limitFor(d time.Duration, status int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	until := c.opts.Now().Add(min(d, limits.GitHubPause))
	if until.After(c.limitedUntil) {
		c.limitedUntil, c.limitStatus = until, status
	}
}

// awaitLimit waits for any rate limit to end. If that would take too long, it returns
// [ErrRateLimited] at once.
func (c *call) awaitLimit(ctx context.Context) error {
	c.mu.Lock()
	until, status := c.limitedUntil, c.limitStatus
	c.mu.Unlock()
	d := until.Sub(c.opts.Now())
	if d <= 0 {
		return nil
	}
	tooLong := &transport.Error{
		Status: status, RetryAfter: d,
		Err: fmt.Errorf("%w: try again after %s", ErrRateLimited, until.UTC().Format(time.RFC3339)),
	}
	if err := c.wait(ctx, d, "rate limit", tooLong); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.limitedUntil.Equal(until) {
		c.limitedUntil = time.Time{}
	}
	return nil
}
