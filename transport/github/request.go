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
	"slices"
	"strings"
	"time"

	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/transport"
)

// A call is the state that the requests of one exported method share.
type call struct {
	*Client
	cred   credential
	waited time.Duration
}

func (c *Client) begin(ctx context.Context) (*call, error) {
	if c.apiErr != nil {
		return nil, c.apiErr
	}
	cred, err := c.tokens.get(ctx, c.api)
	return &call{Client: c, cred: cred}, err
}

// An apiError is a request that GitHub refused.
type apiError struct {
	request string
	status  int
	message string
}

func (e *apiError) Error() string {
	return fmt.Sprintf("GitHub answered %s with %d %s", e.request, e.status, quote(e.message))
}

// statusOf returns the status of a refusal, and zero for any other error.
func statusOf(err error) int {
	if e, ok := errors.AsType[*apiError](err); ok {
		return e.status
	}
	return 0
}

// refused reports whether err is a refusal with one of these statuses.
func refused(err error, statuses ...int) bool { return slices.Contains(statuses, statusOf(err)) }

// says reports whether err is a refusal whose message has these lower-case words.
func says(err error, words string) bool {
	e, ok := errors.AsType[*apiError](err)
	return ok && strings.Contains(strings.ToLower(e.message), words)
}

// An unanswered request got no clear reply, so it may have taken effect.
type unanswered struct {
	cause  string
	write  bool
	status int // of a server's error, or zero
}

func (e *unanswered) Error() string {
	return fmt.Sprintf("%v: %s; check the network and GitHub's status, then try again", ErrUnreachable, e.cause)
}

func (e *unanswered) Unwrap() error { return ErrUnreachable }

var errRedirect = errors.New("GitHub's API sent a redirect that is not safe to follow; check GITHUB_API_URL and any proxy")

// checkRedirect keeps the token at the API, and a write from turning into a read.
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

// do waits out rate limits, and repeats an unanswered read. An unanswered write
// is left to [call.persist].
func (c *call) do(ctx context.Context, method, address string, body []byte, out any) (http.Header, error) {
	for tries, limited := 1, 0; ; {
		if err := c.awaitLimit(ctx); err != nil {
			return nil, err
		}
		header, err := c.paced(ctx, method, func() (http.Header, error) { return c.exchange(ctx, method, address, body, out) })
		if delay, ok := c.rateLimit(header, err, limited); ok {
			c.limitFor(delay, statusOf(err))
			limited++
			continue
		}
		if lost, ok := errors.AsType[*unanswered](err); !ok || lost.write {
			return header, err
		}
		if err := c.backOff(ctx, tries, err); err != nil {
			return nil, err
		}
		tries++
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
		return &unanswered{name + " failed with " + quote(c.redact(err.Error())), method != http.MethodGet, 0}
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
		return resp.Header, c.refusal(&apiError{name, resp.StatusCode, c.redact(message(data))}, method)
	case out == nil:
		return resp.Header, nil
	}
	if err := json.Unmarshal(data, out); err != nil {
		return nil, fmt.Errorf("the answer to %s is not what GitHub's API sends (%s); check GITHUB_API_URL and any proxy", name, quote(c.redact(err.Error())))
	}
	return resp.Header, nil
}

// refusal sorts out the statuses that mean the same for every request.
func (c *call) refusal(e *apiError, method string) error {
	switch {
	case e.status == http.StatusUnauthorized:
		c.tokens.forget()
		err := fmt.Errorf("%w: GitHub rejects the token from %s; replace it, or run `gh auth login`", ErrNoLogin, c.cred.source)
		return &transport.Error{Status: e.status, Err: err}
	case e.status >= http.StatusInternalServerError:
		return &unanswered{e.Error(), method != http.MethodGet, e.status}
	default:
		return e
	}
}

// redact is for text from outside, which could echo a request.
func (c *call) redact(s string) string { return strings.ReplaceAll(s, c.cred.token, "[token]") }

// message joins what an error's body says. A 422 has its cause in the list,
// whose items are objects or strings.
func message(data []byte) string {
	var body struct {
		Message string
		Errors  []json.RawMessage
	}
	if json.Unmarshal(data, &body) != nil {
		return ""
	}
	parts := []string{body.Message}
	for _, raw := range body.Errors {
		var item struct{ Field, Code, Message string }
		if json.Unmarshal(raw, &item) != nil {
			item.Message = strings.Trim(string(raw), `"`)
		}
		if item.Message == "" {
			item.Message = item.Field + " " + item.Code
		}
		parts = append(parts, item.Message)
	}
	return strings.Join(parts, ": ")
}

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
				yield(none, fmt.Errorf("the next page of %s is not at GitHub's API; check GITHUB_API_URL and any proxy", path))
				return
			}
		}
		yield(none, fmt.Errorf("the list %s is over the limit of %d pages", path, limits.GitHubPages))
	}
}
