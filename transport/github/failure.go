package github

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/murmurations-ai/flyway-go/transport"
)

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

// isRefusal reports whether err is a refusal with any status.
func isRefusal(err error) bool { return statusOf(err) != 0 }

// says reports whether err is a refusal whose message has any of these lower-case phrases.
func says(err error, phrases ...string) bool {
	e, ok := errors.AsType[*apiError](err)
	if !ok {
		return false
	}
	message := strings.ToLower(e.message)
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(message, phrase) })
}

// An unanswered request got no clear reply, so it may have taken effect.
type unanswered struct {
	cause  string
	write  bool // whether the request was other than a GET
	status int  // of a server's error, or zero
}

func (e *unanswered) Error() string {
	return fmt.Sprintf("%v: %s; check the network and GitHub's status, then try again", ErrUnreachable, e.cause)
}

func (e *unanswered) Unwrap() error { return ErrUnreachable }

// errorMessage joins the messages in the body of a refusal. A 422 gives its cause in the
// list "errors", whose items are objects or strings.
func errorMessage(data []byte) string {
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

// transportError wraps err in a [transport.Error], which says whether and when to try
// again. It returns nil for nil.
func transportError(err error) error {
	if err == nil {
		return nil
	}
	result := transport.Error{Status: statusOf(err), Permanent: needsPerson(err)}
	if known, ok := errors.AsType[*transport.Error](err); ok {
		result = *known
	} else if e, ok := errors.AsType[*unanswered](err); ok {
		result.Status = e.status
	}
	result.Cause, result.Err = cmp.Or(result.Cause, causeOf(err)), err
	return &result
}

// causeOf returns the kind of a failure, or "" if it is not GitHub's doing.
func causeOf(err error) transport.Cause {
	switch {
	case isGone(err):
		return transport.CauseAbsent
	case errors.Is(err, ErrNotGitHub):
		return transport.CauseNoRoute
	case errors.Is(err, ErrRateLimited):
		return transport.CauseRateLimited
	case errors.Is(err, ErrNoGh), errors.Is(err, ErrNoLogin), errors.Is(err, ErrForbidden):
		return transport.CauseAccess
	case errors.Is(err, ErrConflict):
		return transport.CauseConflict
	case errors.Is(err, ErrForkNotReady):
		return transport.CauseUnavailable
	case needsPerson(err), isRefusal(err):
		return transport.CauseRefused
	}
	if e, ok := errors.AsType[*unanswered](err); ok && e.status != 0 {
		return transport.CauseUnavailable
	}
	if errors.Is(err, ErrUnreachable) {
		return transport.CauseUnreachable
	}
	return ""
}

// needsPerson reports a failure that waiting cannot end. A missing or rejected
// token is not one: it says nothing about the signal, and each attempt looks for
// a new token.
func needsPerson(err error) bool {
	causes := []error{ErrNotGitHub, ErrForbidden, ErrForkingDisabled, ErrPullsDisabled, ErrConflict, ErrBranchRule}
	return isGone(err) || slices.ContainsFunc(causes, func(cause error) bool { return errors.Is(err, cause) })
}

// isGone reports that GitHub does not show us the repository.
func isGone(err error) bool {
	return errors.Is(err, ErrUnreachable) && refused(err, http.StatusNotFound, http.StatusUnavailableForLegalReasons)
}

// withTokenSource adds, to a lack of permission, where the token came from. Its remedy
// may be to log in with gh, which does nothing while another token is set.
func (c *call) withTokenSource(err error) error {
	if !errors.Is(err, ErrForbidden) || c.cred.source == fromGh {
		return err
	}
	return fmt.Errorf("%w; the token is from %s, so unset that to use a gh login", err, c.cred.source)
}
