package git

import (
	"context"
	"errors"
	"os/exec"

	"github.com/murmurations-ai/flyway-go/internal/gitrun"
	"github.com/murmurations-ai/flyway-go/transport"
)

// ruleRemedies says how a delivery gets past each rule of a host. The sender chooses only
// who commits, so any other rule is for the recipient to change.
var ruleRemedies = map[gitrun.Rule]string{
	gitrun.RuleSignOff: "flyway signs off in your name, so set user.name and user.email in your global git settings",
	gitrun.RuleAuthorName: "set user.name in your global git settings to the full name of your account at the host, " +
		"and set user.email",
	gitrun.RuleEmailPattern: "set user.email in your global git settings to an address that fits the host's pattern, " +
		"and set user.name",
	gitrun.RuleOwnEmail: "set user.email in your global git settings to a verified address of your account " +
		"at the host, and set user.name",
	gitrun.RuleSignature: "turn on commit.gpgSign in your global git settings, with user.name, user.email " +
		"and a user.signingKey that the host knows and that needs no prompt",
	gitrun.RuleMessage:    `ask the recipient to allow commit messages that start with "flyway signal"`,
	gitrun.RuleBranchName: `ask the recipient to allow branch names that start with "flyway/inbox/"`,
	gitrun.RuleFileName:   `ask the recipient to allow file names that start with "flyway/inbox/"`,
	gitrun.RuleFileSize:   "ask the recipient to raise its limit on the size of a file, or use another transport",
}

const askForAccess = "ask the recipient for access, or use another transport"

// senderRemedy says what a sender must do about a push that the recipient's host refused.
func senderRemedy(f *gitrun.Failure) string {
	switch rule := gitrun.BrokenRule(f); {
	case rule != gitrun.NoRule:
		return ruleRemedies[rule]
	case gitrun.Says(f, "exists; cannot create", "(refname conflict)"):
		return "ask the recipient to rename the branch that is in the way"
	case gitrun.Says(f, "git-http-push failed"):
		return "this address only serves files, so recognize the recipient by one that takes a push"
	case gitrun.Says(f, "hook declined", "not allowed", "insufficient permission", "returned error: 403",
		"permission denied", "access denied", "push denied", "is denied", "denied to", "denied by",
		"unable to create temporary object directory"):
		return askForAccess
	default:
		return ""
	}
}

// classify gives a failure its cause, and marks those that trying again cannot cure.
func classify(err error) error {
	_, notTheirs := errors.AsType[*transport.Error](err) // only checkOwner has marked its errors by now
	f, ranGit := errors.AsType[*gitrun.Failure](err)
	failure := &transport.Error{Permanent: ranGit && f.Remedy() != "", Err: err}
	switch {
	case notTheirs, gitrun.IsMissing(err), errors.Is(err, errNoDefault):
		failure.Cause, failure.Permanent = transport.CauseAbsent, true
	case errors.Is(err, ErrConflict):
		failure.Cause, failure.Permanent = transport.CauseConflict, true
	case errors.Is(err, ErrNotURL), errors.Is(err, ErrBadURL), errors.Is(err, ErrTooLarge),
		errors.Is(err, exec.ErrNotFound):
		failure.Cause, failure.Permanent = transport.CauseOther, true
	case ranGit:
		failure.Cause = causeOf(f)
	case errors.Is(err, context.DeadlineExceeded):
		failure.Cause = transport.CauseUnreachable
	default:
		return err
	}
	return failure
}

// causeOf tells a host that refused a push from one that did not let us in, or did not answer.
func causeOf(f *gitrun.Failure) transport.Cause {
	switch remedy := f.Remedy(); {
	case remedy == askForAccess, remedy != senderRemedy(f):
		return transport.CauseAccess
	case remedy != "", gitrun.Says(f, "[rejected]", "[remote rejected]"):
		return transport.CauseRefused
	case gitrun.Says(f, "returned error: 429"):
		return transport.CauseRateLimited
	case gitrun.Says(f, "returned error"):
		return transport.CauseUnavailable
	default:
		return transport.CauseUnreachable
	}
}
