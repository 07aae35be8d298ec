package gitrun

import (
	"errors"
	"regexp"
)

// A Rule is something that a host demands of the commits that are pushed to it.
type Rule int

// The rules that we know by a host's words.
const (
	NoRule Rule = iota
	RuleSignOff
	RuleMessage
	RuleBranchName
	RuleAuthorName
	RuleEmailPattern
	RuleOwnEmail
	RuleSignature
	RuleFileName
	RuleFileSize
)

// ruleWords has GitLab's words for each of its push rules, and then those of other hosts.
// The first rule that matches counts.
var ruleWords = []struct {
	rule    Rule
	phrases []string
}{
	{RuleSignOff, []string{
		"dco signoff", "dco sign-off", "missing signed-off-by", "no signed-off-by", "a signed-off-by",
	}},
	{RuleMessage, []string{"commit message"}},
	{RuleBranchName, []string{"branch name '' does not follow", "branch name does not follow"}},
	{RuleAuthorName, []string{"author name is inconsistent", "username is inconsistent"}},
	{RuleEmailPattern, []string{"email '' does not follow", "author's email", "committer's email"}},
	{RuleOwnEmail, []string{
		"committer email", "own verified emails", "author ''", "committer ''",
		"author email", "invalid author", "invalid committer", "unknown committer",
	}},
	{RuleSignature, []string{
		"be signed", "not signed", "signed commits", "unsigned commit", "unsigned commits", "is unsigned",
		"unverified commit", "verified signature", "verified signatures", "valid signature", "gpg signature",
		"no signature", "missing signature",
	}},
	{RuleFileName, []string{"prohibited by the pattern", "blacklisted by the pattern"}},
	{RuleFileSize, []string{"larger than the allowed size", "file size limit"}},
}

// BrokenRule returns the rule for which a host refused a push, or NoRule.
func BrokenRule(err error) Rule {
	for _, r := range ruleWords {
		if Says(err, "[remote rejected]") && Says(err, r.phrases...) {
			return r.rule
		}
	}
	return NoRule
}

// signOffPattern matches a rule on commit messages whose pattern asks for a sign-off.
var signOffPattern = regexp.MustCompile(`(?i)does not follow the pattern '[^']*signed-off-by`)

// WantsSignOff reports whether a host refused a commit because its message has no
// Signed-off-by line.
func WantsSignOff(err error) bool {
	f, _ := errors.AsType[*Failure](err)
	rule := BrokenRule(err)
	return rule == RuleSignOff || rule == RuleMessage && signOffPattern.MatchString(f.Shown)
}

// WantsUser reports whether a host refused a commit because of its author, its
// committer, or its lack of their signature or sign-off.
func WantsUser(err error) bool {
	switch BrokenRule(err) {
	case RuleAuthorName, RuleEmailPattern, RuleOwnEmail, RuleSignature:
		return true
	default:
		return WantsSignOff(err)
	}
}
