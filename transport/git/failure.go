package git

import (
	"errors"

	"github.com/murmurations-ai/flyway-go/internal/gitrun"
	"github.com/murmurations-ai/flyway-go/transport"
	"github.com/murmurations-ai/flyway-go/transport/internal/offer"
)

// senderRemedy says what a sender must do about a push that the recipient's host refused.
func senderRemedy(f *gitrun.Failure) string {
	switch {
	case gitrun.Says(f, "exists; cannot create"):
		return "ask the recipient to rename the branch that is in the way"
	case gitrun.WantsUser(f):
		return "the host has a rule on who commits, so set user.name, user.email and, " +
			"if it wants signatures, commit.gpgSign in your global git settings"
	case gitrun.Says(f, "hook declined", "denied", "not allowed", "insufficient permission", "returned error: 403"):
		return "ask the recipient for access, or use another transport"
	default:
		return ""
	}
}

// classify marks the errors that trying again cannot cure.
func classify(err error) error {
	_, notTheirs := errors.AsType[*transport.Error](err) // only checkOwner has marked its errors by now
	missing := gitrun.Says(err, "' not found", "repository not found", "' does not exist",
		"does not appear to be a git repository")
	if notTheirs || missing || errors.Is(err, errNoDefault) {
		return &transport.Error{Cause: transport.CauseAbsent, Permanent: true, Err: err}
	}
	if f, ok := errors.AsType[*gitrun.Failure](err); ok && f.Remedy() != "" {
		return offer.Permanent(err)
	}
	for _, cause := range []error{ErrNotURL, ErrBadURL, ErrTooLarge, ErrConflict, errNoDefault} {
		if errors.Is(err, cause) {
			return offer.Permanent(err)
		}
	}
	return err
}
