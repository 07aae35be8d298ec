package gitrun

import (
	"errors"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// A Failure is a run of git that did not succeed.
type Failure struct {
	command string
	// Shown is what git printed, as one line without credentials.
	Shown string
	// raw is what git printed, in lower case. It is searched for phrases, and never
	// shown. Searching Shown would not do: hiding a short password breaks up words.
	raw string
	err error

	secret        string
	callersRemedy func(*Failure) string
}

func (f *Failure) Error() string {
	text := "git " + f.command + " failed: " + f.Shown
	if f.Shown == "" {
		text += f.err.Error()
	}
	if remedy := f.Remedy(); remedy != "" {
		text = strings.TrimSuffix(text, ".") + "; " + remedy
	}
	return text
}

func (f *Failure) Unwrap() error { return f.err }

// addOutput records more of what git printed.
func (f *Failure) addOutput(output string) {
	f.Shown = strings.TrimSpace(f.Shown + " " + sanitize(output, f.secret))
	f.raw += strings.ToLower(output)
}

// Says reports whether err is a failure with any of these lower-case phrases.
func Says(err error, phrases ...string) bool {
	f, ok := errors.AsType[*Failure](err)
	return ok && slices.ContainsFunc(phrases, func(p string) bool { return strings.Contains(f.raw, p) })
}

// Remedy says what a person must do about the failure. It is empty if the failure may
// pass by itself.
func (f *Failure) Remedy() string {
	switch {
	case errors.Is(f.err, exec.ErrNotFound):
		return "install git"
	case Says(f, "terminal prompts disabled", "unable to get password", "authentication failed",
		"returned error: 401"):
		return "flyway never prompts, so store your login with a git credential helper"
	case Says(f, "host key verification failed"):
		return "connect once with ssh, to check and keep the host's key"
	case Says(f, "permission denied ("):
		return "flyway never prompts, so load a key that the host knows into ssh-agent"
	case Says(f, "' not found", "repository not found", "' does not exist",
		"does not appear to be a git repository"):
		return "check the URL, and that you may read the repository"
	case f.callersRemedy != nil:
		return f.callersRemedy(f)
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

// WantsUser reports whether a host refused a commit because of its author, its
// committer or its lack of a signature.
func WantsUser(err error) bool {
	return Says(err, "[remote rejected]") &&
		Says(err, "signature", "signed", "unverified commit", "committer", "author's", "author '")
}
