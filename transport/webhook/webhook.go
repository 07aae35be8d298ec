// Package webhook carries signals over HTTPS: a [Transport] posts them, and the
// handler from [NewHandler] receives them and publishes our identity. Most users
// do not need this package: the root package posts signals itself, and its
// Murmuration.Handler returns this handler.
//
// A request needs no credentials, because its body is a signed inbox file that
// must pass the gate. The answers are:
//
//	201  stored
//	200  already on file
//	400  incomplete-body: it was cut short
//	403  wrong-recipient, unrecognized-sender or bad-recognition
//	408  incomplete-body: it came too slowly; send it again
//	409  conflict: other content is on file under this sender and id
//	413  too-large
//	422  any other code of the gate
//	429  rate-limited: the sender has used up its allowance; send it again after Retry-After
//	5xx  unavailable: send it again, no sooner than any Retry-After says
//
// A 2xx means that the signal is durable, and its body is a JSON object with the
// signal's "from" and "id". Any other has an RFC 9457 body with a "code" member.
package webhook

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/codec"
	"github.com/murmurations-ai/flyway-go/internal/fetch"
	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/transport"
)

// Options configure a [Transport]. The fields mean what they do in did.ResolveOptions.
type Options struct {
	// HTTPClient supplies TLS settings and the like; it may be nil.
	HTTPClient *http.Client
	// AllowPrivate permits loopback, private and link-local addresses, and proxies.
	// A peer chooses its inbox URL, so this lets a peer aim a POST at our network.
	AllowPrivate bool
}

// A Transport posts signals to the inbox URL in their recipient's DID document.
// It is safe for concurrent use.
type Transport struct {
	client fetch.Client
}

var _ transport.Transport = (*Transport)(nil)

// New returns a transport.
func New(opts Options) *Transport {
	return &Transport{fetch.Client{HTTP: opts.HTTPClient, AllowPrivate: opts.AllowPrivate}}
}

// Name returns "url-webhook".
func (*Transport) Name() string { return "url-webhook" }

const askForURL = "ask the recipient to publish a working https inbox URL, then recognize it again and resend"

// Deliver posts the parcel once. A 201 is a delivery. So is a 200, but only if
// its body names the signal: many a web site answers 200 to anything.
//
// If the recipient refuses, the error is a [*transport.Error] that wraps the
// [inbox.Code] that it gave, or [inbox.ErrConflict]. A 4xx is permanent, except
// for 404, 408, 425 and 429. The error wraps did.ErrPrivateAddress if the guard
// refused.
func (t *Transport) Deliver(ctx context.Context, p transport.Parcel) (transport.Receipt, error) {
	receipt := transport.Receipt{Transport: t.Name(), State: transport.Recorded}
	if p.InboxURL == "" {
		err := fmt.Errorf("%s had no https inbox URL when we recognized it: use another transport, or %s",
			p.To, askForURL)
		return receipt, &transport.Error{Cause: transport.CauseTransport, Permanent: true, Err: err}
	}
	reply, err := t.client.Post(ctx, p.InboxURL, "application/yaml", p.Data, limits.Reply)
	if err != nil {
		cause, remedy := unanswered(err)
		return receipt, &transport.Error{Cause: cause, Err: fmt.Errorf("posting to %w: %s", err, remedy)}
	}
	// Errors are ignored: a body that is not a JSON object counts as an empty one.
	tree, _ := codec.ParseJSON(reply.Body, limits.Reply)
	body, _ := tree.(jsonv.Object)
	switch {
	case reply.Status == http.StatusCreated:
	case reply.Status == http.StatusOK && body.Text("from") == p.From.String() && body.Text("id") == p.ID:
		receipt.Detail = "the recipient already had it"
	default:
		failure := &transport.Error{
			Status:    reply.Status,
			Permanent: isPermanent(reply.Status),
			Err:       rejection(reply.Status, body),
		}
		failure.RetryAfter, failure.RetryAt = retryAfter(reply.RetryAfter)
		failure.Code, _ = errors.AsType[inbox.Code](failure.Err)
		failure.Cause = causeOf(failure)
		return receipt, failure
	}
	receipt.Delivered = true
	receipt.State = transport.Accepted
	receipt.Ref = p.InboxURL
	return receipt, nil
}

// isPermanent reports whether posting again would only get the same status.
func isPermanent(status int) bool {
	switch status {
	// A proxy answers 404 while the service behind it is being replaced.
	case http.StatusNotFound, http.StatusRequestTimeout, http.StatusTooEarly, http.StatusTooManyRequests:
		return false
	default:
		return status/100 == 4
	}
}

// causeOf returns the kind of failure that a reply was.
func causeOf(e *transport.Error) transport.Cause {
	switch {
	case e.Code == inbox.ErrTooLarge:
		// Our own gate passed the signal, so the limit is that of the recipient's server.
		return transport.CauseTransport
	case e.Code == inbox.ErrSubjectMismatch, e.Code == inbox.ErrBeforeSubject, e.Code == inbox.ErrUnapproved:
		return transport.CauseContent
	case errors.Is(e, inbox.ErrConflict):
		return transport.CauseConflict
	case e.Status == http.StatusTooManyRequests:
		return transport.CauseRateLimited
	case e.Permanent, e.Code != "":
		return transport.CauseRefused
	default:
		return transport.CauseUnavailable
	}
}

// retryAfter reads a Retry-After header, which is either a number of seconds or a date.
// Whichever it is not comes back as zero.
func retryAfter(header string) (time.Duration, time.Time) {
	at, _ := http.ParseTime(header)
	seconds, _ := strconv.ParseUint(header, 10, 32) // one out of range reads as the largest
	return time.Duration(seconds) * time.Second, at
}

// unanswered says why a POST got no reply, and what to do about it.
func unanswered(err error) (_ transport.Cause, remedy string) {
	switch {
	case errors.Is(err, fetch.ErrPrivateAddress):
		return transport.CausePrivateAddress,
			"if the recipient belongs on that network, allow private addresses and resend"
	case errors.Is(err, fetch.ErrNotHTTPS), errors.Is(err, fetch.ErrRedirect):
		return transport.CauseUnreachable, askForURL
	case errors.Is(err, fetch.ErrUnguarded):
		return transport.CauseOther, "then resend"
	default:
		return transport.CauseUnreachable, "resend once the inbox can be reached; a repeat does no harm"
	}
}

// rejection explains a reply that is not a delivery. The reply's text comes from another's
// server, so it is quoted, unless it is a code that we know.
func rejection(status int, problem jsonv.Object) error {
	var said strings.Builder
	said.WriteString("the recipient's server answered " + fetch.Status(status))
	code := inbox.Code(problem.Text("code"))
	known := code.Remedy() != ""
	if code != "" && !known {
		said.WriteString(", code " + record.Quote(string(code)))
	}
	if detail := problem.Text("detail"); detail != "" {
		said.WriteString(", saying " + record.Quote(detail))
	}
	switch {
	case status >= 500, status == http.StatusTooManyRequests, status == http.StatusRequestTimeout:
		return fmt.Errorf("%s: resend later; a repeat does no harm", &said)
	case status < 400:
		return fmt.Errorf("%s, but did not confirm the signal as a flyway inbox does: %s", &said, askForURL)
	case known:
		return fmt.Errorf("%w: %s: %s", code, &said, refusalRemedy(code))
	case code == codeConflict:
		return fmt.Errorf("%w: %s: ask the recipient to remove its copy from its inbox, then resend",
			inbox.ErrConflict, &said)
	case code == codeIncomplete:
		return fmt.Errorf("%s: resend; a repeat does no harm", &said)
	case status == http.StatusRequestEntityTooLarge:
		return fmt.Errorf("%w: %s: %s", inbox.ErrTooLarge, &said, refusalRemedy(inbox.ErrTooLarge))
	default:
		return fmt.Errorf("%s: %s", &said, askForURL)
	}
}

// refusalRemedy tells the sender what to do about a refusal. [inbox.Code.Remedy] tells
// the recipient.
func refusalRemedy(code inbox.Code) string {
	switch code {
	case inbox.ErrTooLarge:
		return "use another transport, or ask the recipient to raise its server's limit, then resend"
	case inbox.ErrWrongRecipient:
		return askForURL
	case inbox.ErrBadRecognition:
		return "ask the recipient to mend its recognition of you, then resend"
	case inbox.ErrUnrecognizedSender, inbox.ErrBeforeRecognition:
		return "ask the recipient to recognize you, with a since time that covers this signal, then resend"
	case inbox.ErrBadSignature:
		return "if your key has changed, ask the recipient to recognize the new one, then resend"
	case inbox.ErrUnknownSubject:
		return "ask the recipient to restore the signal that you answered to its outbox, " +
			"as flyway reconcile --fetch --ours does, then resend"
	case inbox.ErrSubjectMismatch:
		// This answer is signed over other content, so resending it can never work.
		return "reconcile your records with the recipient's, then answer again, with force"
	case inbox.ErrBeforeSubject:
		return "set your clock, and answer again, with force"
	case inbox.ErrUnapproved:
		return "the recipient has other people for your key than you do, so compare fingerprints with it"
	default:
		return "ask the recipient to upgrade to your version of the protocol, then resend"
	}
}
