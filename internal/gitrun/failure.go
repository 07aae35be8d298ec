package gitrun

import (
	"errors"
	"os/exec"
	"regexp"
	"strings"
	"unicode"
)

// A Failure is a run of git that did not succeed.
type Failure struct {
	command string
	// Shown is what git printed, as one line without credentials.
	Shown string
	// words is what git printed, as [Says] searches it. It is never shown. Searching
	// Shown would not do: hiding a short password breaks up words.
	words string
	err   error

	secret        string
	remotePath    string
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
	// A path of one word is left in. It cannot hold a phrase, and may be a word of the host's own.
	if len(word.FindAllString(f.remotePath, 2)) > 1 {
		output = strings.ReplaceAll(output, f.remotePath, "/")
	}
	f.words += words(output + "\n")
}

// Remedy says what a person must do about the failure. It is empty if the failure may
// pass by itself.
func (f *Failure) Remedy() string {
	if remedy := f.accessRemedy(); remedy != "" || f.callersRemedy == nil {
		return remedy
	}
	return f.callersRemedy(f)
}

// accessRemedy is the remedy if git did not get as far as the repository.
func (f *Failure) accessRemedy() string {
	noLogin := Says(f, "terminal prompts disabled", "unable to get password", "authentication failed",
		"returned error: 401")
	switch {
	case errors.Is(f.err, exec.ErrNotFound):
		return "install git"
	case Says(f, "[remote rejected]"):
		return "" // the host let us in, whatever words its hooks use
	case noLogin && f.secret != "":
		return "correct the login in the URL, or leave it out and store your login with a git credential helper"
	case noLogin:
		return "flyway never prompts, so store your login with a git credential helper"
	case Says(f, "remote host identification has changed", "has changed and you have requested strict checking"):
		return "ask the host's owner whether its key has changed; " +
			"if so, remove the old one with ssh-keygen -R, and connect once with ssh"
	case Says(f, "host key verification failed"):
		return "connect once with ssh, to check and keep the host's key"
	case Says(f, "permission denied ("):
		return "flyway never prompts, so load a key that the host knows into ssh-agent"
	case Says(f, "detected dubious ownership"):
		return "if you trust the repository's owner, add its path to safe.directory in your global git settings " +
			"on the machine that has it"
	case Says(f, "transport '' not allowed"):
		return "your git settings forbid this kind of address, so allow it with protocol.<name>.allow " +
			"or in GIT_ALLOW_PROTOCOL"
	case IsMissing(f):
		return "check the URL, and that you may read the repository"
	default:
		return ""
	}
}

// IsMissing reports whether git found no repository at an address, or none that it may read.
func IsMissing(err error) bool {
	return Says(err, "'' not found", "repository not found", "'' does not exist",
		"does not appear to be a git repository", "project you were looking for could not be found")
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
