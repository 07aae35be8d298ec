package courier

import (
	"errors"

	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/records"
	"github.com/murmurations-ai/flyway-go/transport"
)

// This file gives every failure a cause.

// asDeliveryError returns a new Error for a failure, with what a transport said of it.
func asDeliveryError(err error) *transport.Error {
	var e transport.Error
	if said, ok := errors.AsType[*transport.Error](err); ok {
		e = *said
	}
	if e.Code == "" {
		e.Code, _ = errors.AsType[inbox.Code](err)
	}
	e.Cause, e.Err = causeOf(err), err
	if e.Cause == transport.CauseOther && e.Code != "" {
		e.Cause = transport.CauseRefused
	}
	return &e
}

// notAttempted returns the error for a signal that no transport was given.
func notAttempted(err error) *transport.Error {
	permanent := records.Absent(err) || records.Untrusted(err) ||
		errors.Is(err, transport.ErrNoRoute) || errors.Is(err, inbox.ErrNotAllowed)
	return &transport.Error{Err: err, Cause: causeOf(err), Permanent: permanent}
}

// unattempted returns a delivery with the reason why no attempt could be made. No receipt
// on file has that reason, since it can end without an attempt.
func unattempted(d transport.Delivery, err error) transport.Delivery {
	d.Err = err
	d.Receipt.Cause, d.Receipt.Code, d.Receipt.Detail = causeOf(err), "", err.Error()
	return d
}

// causeOf returns the cause of a failure.
func causeOf(err error) transport.Cause {
	said, ok := errors.AsType[*transport.Error](err)
	switch {
	case errors.Is(err, transport.ErrNoRoute):
		return transport.CauseNoRoute
	case ok && said.Cause != "":
		return said.Cause
	case records.Untrusted(err):
		return transport.CauseUnrecognized
	case errors.Is(err, inbox.ErrConflict):
		return transport.CauseConflict
	default:
		return transport.CauseOther
	}
}

// needsPerson reports whether trying a delivery again cannot help until a person has acted.
func needsPerson(d transport.Delivery) bool {
	failure, failed := errors.AsType[*transport.Error](d.Err)
	return d.Receipt.Permanent || failed && failure.Permanent
}

// concernsPeer reports whether any other signal to the same peer would fail in the same way.
func concernsPeer(cause transport.Cause) bool {
	switch cause {
	case transport.CauseUnreachable, transport.CauseUnavailable, transport.CauseRateLimited,
		transport.CauseAbsent, transport.CausePrivateAddress, transport.CauseAccess:
		return true
	default:
		return false
	}
}
