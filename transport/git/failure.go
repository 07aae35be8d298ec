package git

import (
	"errors"

	"github.com/murmurations-ai/flyway-go/internal/gitrun"
	"github.com/murmurations-ai/flyway-go/transport"
	"github.com/murmurations-ai/flyway-go/transport/internal/offer"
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
		return "ask the recipient for access, or use another transport"
	default:
		return ""
	}
}

// classify marks the errors that trying again cannot cure.
func classify(err error) error {
	_, notTheirs := errors.AsType[*transport.Error](err) // only checkOwner has marked its errors by now
	if notTheirs || gitrun.IsMissing(err) || errors.Is(err, errNoDefault) {
		return &transport.Error{Cause: transport.CauseAbsent, Permanent: true, Err: err}
	}
	if f, ok := errors.AsType[*gitrun.Failure](err); ok && f.Remedy() != "" {
		return offer.Permanent(err)
	}
	for _, cause := range []error{ErrNotURL, ErrBadURL, ErrTooLarge, ErrConflict} {
		if errors.Is(err, cause) {
			return offer.Permanent(err)
		}
	}
	return err
}
