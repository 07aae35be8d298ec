package github

import (
	"errors"
	"net/http"
	"slices"

	"github.com/murmurations-ai/flyway-go/transport"
)

// failure makes err a [transport.Error], which says whether and when to try again.
func failure(err error) error {
	if err == nil {
		return nil
	}
	typed := transport.Error{Status: statusOf(err), Permanent: needsPerson(err)}
	if known, ok := errors.AsType[*transport.Error](err); ok {
		typed = *known
	} else if e, ok := errors.AsType[*unanswered](err); ok {
		typed.Status = e.status
	}
	typed.Err = err
	return &typed
}

// needsPerson reports a failure that waiting cannot end. A missing or rejected
// token is not one: it says nothing about the signal, and each attempt looks for
// a new token.
func needsPerson(err error) bool {
	causes := []error{ErrNotGitHub, ErrForbidden, ErrForkingDisabled, ErrPullsDisabled, ErrConflict, ErrBranchRule}
	gone := errors.Is(err, ErrUnreachable) && refused(err, http.StatusNotFound, http.StatusUnavailableForLegalReasons)
	return gone || slices.ContainsFunc(causes, func(cause error) bool { return errors.Is(err, cause) })
}

// unfit is the failure of a parcel that GitHub can never take.
func unfit(err error) error { return &transport.Error{Permanent: true, Err: err} }
