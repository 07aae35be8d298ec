package git

import (
	"errors"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/murmurations-ai/flyway-go/transport"
)

// A failure is a run of git that did not succeed.
type failure struct {
	command string
	said    string // as it may be shown
	matched string // in lower case, and whole: hiding a short password breaks up words
	err     error
}

func (f *failure) Error() string {
	text := "git " + f.command + " failed: " + f.said
	if f.said == "" {
		text += f.err.Error()
	}
	if remedy := f.remedy(); remedy != "" {
		text = strings.TrimSuffix(text, ".") + "; " + remedy
	}
	return text
}

func (f *failure) Unwrap() error { return f.err }

// add notes more of git's words.
func (f *failure) add(s *session, words string) *failure {
	f.said, f.matched = strings.TrimSpace(f.said+" "+s.cause(words)), f.matched+strings.ToLower(words)
	return f
}

// says reports whether err is a failure with any of these lower-case phrases.
func says(err error, phrases ...string) bool {
	f, ok := errors.AsType[*failure](err)
	return ok && slices.ContainsFunc(phrases, func(p string) bool { return strings.Contains(f.matched, p) })
}

// remedy is empty unless a person must act. Any other failure may pass by itself.
func (f *failure) remedy() string {
	switch {
	case errors.Is(f.err, exec.ErrNotFound):
		return "install git"
	case says(f, "terminal prompts disabled", "unable to get password", "authentication failed", "returned error: 401"):
		return "flyway never prompts, so store your login with a git credential helper"
	case says(f, "host key verification failed"):
		return "connect once with ssh, to check and keep the host's key"
	case says(f, "permission denied ("):
		return "flyway never prompts, so load a key that the host knows into ssh-agent"
	case says(f, "' not found", "repository not found", "' does not exist", "does not appear to be a git repository"):
		return "check the URL, and that you may read the repository"
	case says(f, "exists; cannot create"):
		return "ask the recipient to rename the branch that is in the way"
	case wantsUser(f):
		return "the host has a rule on who commits, so set user.name, user.email and, if it wants signatures, commit.gpgSign in your global git settings"
	case says(f, "hook declined", "denied", "not allowed", "insufficient permission", "returned error: 403"):
		return "ask the recipient for access, or use another transport"
	default:
		return ""
	}
}

var userinfo = regexp.MustCompile(`(://)[^/\s]*@`)

// cause makes git's complaint one line without credentials. A host writes some
// of it, and the user's insteadOf settings can put a token in any URL.
func (s *session) cause(stderr string) string {
	stderr = userinfo.ReplaceAllString(stderr, "$1")
	if secret := s.remote.secret; secret != "" {
		stderr = strings.ReplaceAll(stderr, secret, "[hidden]")
	}
	var lines []string
	for line := range strings.Lines(stderr) {
		line = strings.Join(strings.FieldsFunc(line, func(r rune) bool { return unicode.IsSpace(r) || !unicode.IsGraphic(r) }), " ")
		if line != "" && line != "remote:" && !strings.HasPrefix(line, "hint:") {
			lines = append(lines, line)
		}
	}
	return strings.Join(lines, " ")
}

func permanent(err error) error { return &transport.Error{Permanent: true, Err: err} }

// classify marks the errors that trying again cannot cure.
func classify(err error) error {
	f, failed := errors.AsType[*failure](err)
	if failed && f.remedy() != "" || slices.ContainsFunc([]error{ErrNotURL, ErrBadURL, ErrTooLarge, ErrConflict, errNoDefault},
		func(kind error) bool { return errors.Is(err, kind) }) {
		return permanent(err)
	}
	return err
}
