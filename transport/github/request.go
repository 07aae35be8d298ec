package github

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/transport"
)

// A call is the state that the requests of one exported method share.
type call struct {
	*Client
	cred   credential
	waited time.Duration // so far; it counts towards MaxWait
}

// begin starts a call. It fails if the address is bad or there is no token.
func (c *Client) begin(ctx context.Context) (*call, error) {
	if c.apiErr != nil {
		return nil, c.apiErr
	}
	cred, err := c.tokens.get(ctx, c.api)
	return &call{Client: c, cred: cred}, err
}

var errRedirect = errors.New("GitHub's API sent a redirect that is not safe to follow; " +
	"check GITHUB_API_URL and any proxy")

// checkRedirect refuses a redirect that would take the token away from the API, or turn a
// write into a read.
func (c *Client) checkRedirect(req *http.Request, via []*http.Request) error {
	if !c.atAPI(req.URL) || req.Method != via[0].Method || len(via) > limits.FetchRedirects {
		return errRedirect
	}
	return nil
}

func (c *Client) atAPI(u *url.URL) bool {
	return u.Scheme == c.api.Scheme && strings.EqualFold(u.Host, c.api.Host)
}

func (c *call) get(ctx context.Context, path string, out any) error {
	_, err := c.do(ctx, http.MethodGet, c.api.String()+path, nil, out)
	return err
}

// write sends in, if it is not nil, as JSON. It decodes the reply into out, if that is
// not nil.
func (c *call) write(ctx context.Context, method, path string, in, out any) error {
	var body []byte
	if in != nil {
		var err error
		if body, err = json.Marshal(in); err != nil {
			return err
		}
	}
	_, err := c.do(ctx, method, c.api.String()+path, body, out)
	return err
}

// do makes a request. It waits out rate limits, and repeats a read that got no answer.
// A write that got none is left to [call.retryWrites].
func (c *call) do(ctx context.Context, method, address string, body []byte, out any) (http.Header, error) {
	send := func() (http.Header, error) { return c.exchange(ctx, method, address, body, out) }
	tries := 0   // that got no answer
	limited := 0 // how many rate limits the request has met
	for {
		if err := c.awaitLimit(ctx); err != nil {
			return nil, err
		}
		header, err := c.paced(ctx, method, send)
		if delay, ok := c.rateLimit(header, err, limited); ok {
			c.limitFor(delay, statusOf(err))
			limited++
			continue
		}
		lost, ok := errors.AsType[*unanswered](err)
		if !ok || lost.write {
			return header, err
		}
		tries++
		if err := c.backOff(ctx, tries, err); err != nil {
			return nil, err
		}
	}
}

// exchange makes one request.
func (c *call) exchange(ctx context.Context, method, address string, body []byte, out any) (http.Header, error) {
	bounded, cancel := context.WithTimeout(ctx, limits.GitHubTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(bounded, method, address, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Authorization", "Bearer "+c.cred.token)
	req.Header.Set("Accept", "application/vnd.github+json")
	req.Header.Set("User-Agent", "flyway-go")
	req.Header.Set("X-GitHub-Api-Version", "2022-11-28")
	if body != nil {
		req.Header.Set("Content-Type", "application/json")
	}
	name := c.redact(method + " " + req.URL.EscapedPath())
	lost := func(err error) error {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if e, ok := errors.AsType[*url.Error](err); ok {
			err = e.Err
		}
		cause := name + " failed with " + quote(c.redact(err.Error()))
		return &unanswered{cause: cause, write: method != http.MethodGet}
	}

	resp, err := c.http.Do(req)
	if errors.Is(err, errRedirect) {
		return nil, fmt.Errorf("%s: %w", name, errRedirect)
	}
	if err != nil {
		return nil, lost(err)
	}
	defer func() { _ = resp.Body.Close() }()
	c.opts.Logger.DebugContext(ctx, "GitHub request", "request", name, "status", resp.StatusCode)
	data, err := io.ReadAll(io.LimitReader(resp.Body, limits.GitHubResponse+1))
	switch {
	case err != nil:
		return nil, lost(err)
	case len(data) > limits.GitHubResponse:
		return nil, fmt.Errorf("GitHub's answer to %s is over the limit of %d bytes", name, limits.GitHubResponse)
	case resp.StatusCode >= http.StatusMultipleChoices:
		refusal := &apiError{request: name, status: resp.StatusCode, message: c.redact(errorMessage(data))}
		return resp.Header, c.classify(refusal, method)
	case out == nil:
		return resp.Header, nil
	}
	if err := json.Unmarshal(data, out); err != nil {
		return nil, fmt.Errorf("the answer to %s is not what GitHub's API sends (%s); "+
			"check GITHUB_API_URL and any proxy", name, quote(c.redact(err.Error())))
	}
	return resp.Header, nil
}

// classify handles the statuses that mean the same for every request: a rejected token,
// and a server's error. It returns any other refusal as it is.
func (c *call) classify(e *apiError, method string) error {
	switch {
	case e.status == http.StatusUnauthorized:
		c.tokens.forget()
		err := fmt.Errorf("%w: GitHub rejects the token from %s; %s", ErrNoLogin, c.cred.source, c.cred.renewal())
		return &transport.Error{Status: e.status, Err: err}
	case e.status >= http.StatusInternalServerError:
		return &unanswered{cause: e.Error(), write: method != http.MethodGet, status: e.status}
	default:
		return e
	}
}

// redact hides the token in text from outside, which could echo our request.
func (c *call) redact(s string) string { return strings.ReplaceAll(s, c.cred.token, "[token]") }

var nextLink = regexp.MustCompile(`<([^>]*)>\s*;\s*rel="next"`)

// list yields the items of every page. path must have a query.
func list[T any](ctx context.Context, c *call, path string) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		var none T
		address := c.api.String() + path
		for range limits.GitHubPages {
			var page []T
			header, err := c.do(ctx, http.MethodGet, address, nil, &page)
			if err != nil {
				yield(none, err)
				return
			}
			for _, item := range page {
				if !yield(item, nil) {
					return
				}
			}
			link := nextLink.FindStringSubmatch(strings.Join(header.Values("Link"), ","))
			if link == nil {
				return
			}
			address = link[1]
			if next, err := url.Parse(address); err != nil || !c.atAPI(next) {
				yield(none, fmt.Errorf("the next page of %s is not at GitHub's API; "+
					"check GITHUB_API_URL and any proxy", path))
				return
			}
		}
		yield(none, fmt.Errorf("the list %s is over the limit of %d pages", path, limits.GitHubPages))
	}
}
