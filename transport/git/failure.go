package git

import (
	"errors"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/murmurations-ai/flyway-go/transport/internal/offer"
)

// A failure is a run of git that did not succeed.
type failure struct {
	command string
	// shown is what git printed, as one line without credentials.
	shown string
	// raw is what git printed, in lower case. It is searched for phrases, and never
	// shown. Searching shown would not do: hiding a short password breaks up words.
	raw string
	err error
}

func (f *failure) Error() string {
	text := "git " + f.command + " failed: " + f.shown
	if f.shown == "" {
		text += f.err.Error()
	}
	if remedy := f.remedy(); remedy != "" {
		text = strings.TrimSuffix(text, ".") + "; " + remedy
	}
	return text
}

func (f *failure) Unwrap() error { return f.err }

// addOutput records more of what git printed. secret, if any, is hidden in it.
func (f *failure) addOutput(output, secret string) {
	f.shown = strings.TrimSpace(f.shown + " " + sanitize(output, secret))
	f.raw += strings.ToLower(output)
}

// says reports whether err is a failure with any of these lower-case phrases.
func says(err error, phrases ...string) bool {
	f, ok := errors.AsType[*failure](err)
	return ok && slices.ContainsFunc(phrases, func(p string) bool { return strings.Contains(f.raw, p) })
}

// remedy says what a person must do about the failure. It is empty if the failure may
// pass by itself.
func (f *failure) remedy() string {
	switch {
	case errors.Is(f.err, exec.ErrNotFound):
		return "install git"
	case says(f, "terminal prompts disabled", "unable to get password", "authentication failed",
		"returned error: 401"):
		return "flyway never prompts, so store your login with a git credential helper"
	case says(f, "host key verification failed"):
		return "connect once with ssh, to check and keep the host's key"
	case says(f, "permission denied ("):
		return "flyway never prompts, so load a key that the host knows into ssh-agent"
	case says(f, "' not found", "repository not found", "' does not exist",
		"does not appear to be a git repository"):
		return "check the URL, and that you may read the repository"
	case says(f, "exists; cannot create"):
		return "ask the recipient to rename the branch that is in the way"
	case wantsUser(f):
		return "the host has a rule on who commits, so set user.name, user.email and, " +
			"if it wants signatures, commit.gpgSign in your global git settings"
	case says(f, "hook declined", "denied", "not allowed", "insufficient permission", "returned error: 403"):
		return "ask the recipient for access, or use another transport"
	default:
		return ""
	}
}

var userinfo = regexp.MustCompile(`(://)[^/\s]*@`)

// sanitize makes git's output one printable line without credentials. The host
// writes some of that output, and the user's insteadOf settings can put a token in
// any URL.
func sanitize(output, secret string) string {
	output = userinfo.ReplaceAllString(output, "$1")
	if secret != "" {
		output = strings.ReplaceAll(output, secret, "[hidden]")
	}
	blank := func(r rune) bool { return unicode.IsSpace(r) || !unicode.IsGraphic(r) }
	var lines []string
	for line := range strings.Lines(output) {
		line = strings.Join(strings.FieldsFunc(line, blank), " ")
		if line != "" && line != "remote:" && !strings.HasPrefix(line, "hint:") {
			lines = append(lines, line)
		}
	}
	return strings.Join(lines, " ")
}

// classify marks the errors that trying again cannot cure.
func classify(err error) error {
	if f, ok := errors.AsType[*failure](err); ok && f.remedy() != "" {
		return offer.Permanent(err)
	}
	for _, cause := range []error{ErrNotURL, ErrBadURL, ErrTooLarge, ErrConflict, errNoDefault} {
		if errors.Is(err, cause) {
			return offer.Permanent(err)
		}
	}
	return err
}
