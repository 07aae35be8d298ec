// Package fetch is the one HTTPS client for addresses that others choose. It
// bounds time, redirects and size, and keeps requests off private networks.
package fetch

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"

	"github.com/murmurations-ai/flyway-go/internal/limits"
)

// Errors that callers may act on.
var (
	ErrNotFound       = errors.New("not found")
	ErrPrivateAddress = errors.New("private addresses are not allowed")
	ErrUnguarded      = errors.New("the addresses that the HTTP client dials cannot be checked")
	ErrNotHTTPS       = errors.New("not an https:// URL")
	ErrRedirect       = errors.New("redirect refused")
	ErrTooLarge       = errors.New("the reply is too large")
)

// A Client fetches. The zero value is ready, and refuses private addresses.
type Client struct {
	// HTTP may be nil. It is never changed.
	HTTP *http.Client
	// AllowPrivate turns off the address check, and uses HTTP's transport as it is.
	AllowPrivate bool

	resolver *net.Resolver // nil outside tests
}

// Get returns the body of a 200 reply of at most limit bytes, counted after
// decompression. A 404 or 410 is [ErrNotFound].
func (c Client) Get(ctx context.Context, address string, limit int) ([]byte, error) {
	var body []byte
	err := c.do(ctx, request{method: http.MethodGet, address: address}, func(resp *http.Response) (err error) {
		switch resp.StatusCode {
		case http.StatusOK:
			body, err = readWhole(resp, limit)
			return err
		case http.StatusNotFound, http.StatusGone:
			return ErrNotFound
		default:
			return fmt.Errorf("the server answered %s", Status(resp.StatusCode))
		}
	})
	return body, err
}

// readWhole returns a reply's body, or [ErrTooLarge] if that is over limit bytes.
func readWhole(resp *http.Response, limit int) ([]byte, error) {
	if resp.ContentLength <= int64(limit) {
		body, err := io.ReadAll(io.LimitReader(resp.Body, int64(limit)+1))
		if err != nil {
			return nil, fmt.Errorf("reading the reply: %w", err)
		}
		if len(body) <= limit {
			return body, nil
		}
	}
	return nil, fmt.Errorf("%w: the limit is %d bytes", ErrTooLarge, limit)
}

// A Reply is a server's answer to a POST.
type Reply struct {
	Status int
	Body   []byte
	// RetryAfter is that header as it came: seconds, an HTTP date, or empty.
	RetryAfter string
}

// Post sends data, and returns the reply whatever its status, with its body cut
// at limit bytes. It follows only redirects that repeat the POST.
func (c Client) Post(ctx context.Context, address, contentType string, data []byte, limit int) (Reply, error) {
	post := request{
		method:  http.MethodPost,
		address: address,
		header:  http.Header{"Content-Type": {contentType}},
		body:    data,
	}
	var reply Reply
	err := c.do(ctx, post, func(resp *http.Response) error {
		body, err := io.ReadAll(io.LimitReader(resp.Body, int64(limit)))
		if err != nil {
			return fmt.Errorf("reading the reply: %w", err)
		}
		reply = Reply{Status: resp.StatusCode, Body: body, RetryAfter: resp.Header.Get("Retry-After")}
		return nil
	})
	return reply, err
}

// Status returns a status code with its standard name. The name that a server sends
// could be any text, so it is never shown.
func Status(code int) string {
	if text := http.StatusText(code); text != "" {
		return fmt.Sprintf("%d %s", code, text)
	}
	return fmt.Sprint(code)
}

// A request is what Get or Post sends.
type request struct {
	method, address string
	header          http.Header // may be nil
	body            []byte
}

// do sends a request and calls read with the reply, all within the time limit. Its
// errors name the URL, without any secret in it.
func (c Client) do(ctx context.Context, r request, read func(*http.Response) error) error {
	ctx, cancel := context.WithTimeoutCause(ctx, limits.FetchTimeout,
		fmt.Errorf("no full reply within %s: %w", limits.FetchTimeout, context.DeadlineExceeded))
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, r.method, r.address, bytes.NewReader(r.body))
	if err != nil {
		return fmt.Errorf("%w: it cannot be parsed", ErrNotHTTPS)
	}
	if r.header != nil {
		req.Header = r.header
	}
	req.Header.Set("User-Agent", "flyway-go")
	if err := c.exchange(req, read); err != nil {
		return fmt.Errorf("%s: %w", shown(req.URL), err)
	}
	return nil
}

// exchange sends req through a copy of the caller's client, to which it adds our rules for
// redirects and addresses.
func (c Client) exchange(req *http.Request, read func(*http.Response) error) error {
	if !isHTTPS(req.URL) {
		return ErrNotHTTPS
	}
	var client http.Client
	if c.HTTP != nil {
		client = *c.HTTP
	}
	client.CheckRedirect = checkRedirect(client.CheckRedirect)
	if c.HTTP == nil || !c.AllowPrivate {
		transport, err := c.transport(client.Transport)
		if err != nil {
			return err
		}
		// This also stops a dial that the request no longer waits for.
		defer transport.CloseIdleConnections()
		client.Transport = transport
	}
	resp, err := client.Do(req)
	if err != nil {
		// Unwrap a url.Error, whose text has the whole URL, secrets and all.
		if wrapper, ok := errors.AsType[*url.Error](err); ok {
			err = wrapper.Err
		}
		if !errors.Is(err, ErrRedirect) && !errors.Is(err, context.Canceled) && c.skipsProxy(req) {
			return fmt.Errorf("%w (%s)", err, proxySkipped)
		}
		return err
	}
	defer func() { _ = resp.Body.Close() }()
	return read(resp)
}

// checkRedirect returns a redirect policy that applies our rules and then the caller's,
// which may be nil.
func checkRedirect(theirs func(*http.Request, []*http.Request) error) func(*http.Request, []*http.Request) error {
	return func(req *http.Request, via []*http.Request) error {
		switch {
		case !isHTTPS(req.URL):
			return fmt.Errorf("%w: %s is %w", ErrRedirect, shown(req.URL), ErrNotHTTPS)
		case len(via) > limits.FetchRedirects:
			return fmt.Errorf("%w: more than %d in a row", ErrRedirect, limits.FetchRedirects)
		case req.Method != via[0].Method:
			return fmt.Errorf("%w: a %d to %s would drop the body; only 307 and 308 keep it",
				ErrRedirect, req.Response.StatusCode, shown(req.URL))
		}
		// Referer would reveal the previous URL, whose query may hold a token.
		req.Header.Del("Referer")
		if theirs != nil {
			return theirs(req, via)
		}
		return nil
	}
}

func isHTTPS(u *url.URL) bool { return u.Scheme == "https" && u.Hostname() != "" }

// shown is u for a message: escaped, short, and without the parts that may hold
// a secret.
func shown(u *url.URL) string {
	return fmt.Sprintf("%.400s", &url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path, RawPath: u.RawPath})
}
