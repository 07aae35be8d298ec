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

// persist starts work again after an unanswered write. work must look at what
// is there before it writes.
func (c *call) persist(ctx context.Context, work func() error) error {
	for tries := 1; ; tries++ {
		err := work()
		if lost, ok := errors.AsType[*unanswered](err); !ok || !lost.write {
			return err
		}
		if err := c.backOff(ctx, tries, err); err != nil {
			return err
		}
	}
}

// paced runs send, and if it is a write, alone and well after the last one.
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
	if d := c.lastWrite.Add(limits.GitHubSpacing).Sub(c.opts.Now()); d > 0 && !offer.IsLoopback(c.api.Hostname()) {
		if err := c.opts.Sleep(ctx, min(d, limits.GitHubSpacing)); err != nil {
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
	hasty := says(err, "submitted too quickly")
	if !hasty && !refused(err, http.StatusForbidden, http.StatusTooManyRequests) {
		return 0, false
	}
	// The floor makes every try use up some of MaxWait, whatever the clocks say.
	floor := time.Second << min(earlier, 10)
	if seconds, err := strconv.ParseUint(header.Get("Retry-After"), 10, 32); err == nil {
		return max(time.Duration(seconds)*time.Second, floor), true
	}
	reset, badReset := strconv.ParseInt(header.Get("X-RateLimit-Reset"), 10, 64)
	if header.Get("X-RateLimit-Remaining") == "0" && badReset == nil {
		return max(time.Unix(reset, 0).Sub(c.opts.Now()), floor), true
	}
	return 60 * floor, hasty || says(err, "rate limit") || refused(err, http.StatusTooManyRequests)
}

// limitFor holds back every call of the client: GitHub may ban a token that
// keeps asking.
func (c *Client) limitFor(d time.Duration, status int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if until := c.opts.Now().Add(min(d, limits.GitHubPause)); until.After(c.limitedUntil) {
		c.limitedUntil, c.limitStatus = until, status
	}
}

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
