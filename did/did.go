// Package did names murmurations with did:web identifiers, and reads, writes and
// fetches their DID documents. Most programs need only the root package, which has the
// same DID type and flyway.ParseDID.
//
// [Parse] and [FromRepoURL] give a [DID] that is safe to use in a file path or a URL.
// [Resolve] fetches its [Document]. A document only says which keys a DID claims.
// Package peers decides whether to trust them.
package did

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/record"
)

// ErrInvalid means that a DID, a document or a key in one cannot be used.
var ErrInvalid = errors.New("invalid DID")

const (
	prefix       = "did:web:"
	gitHubHost   = "github.com"
	gitHubPrefix = prefix + gitHubHost + ":"
	portMark     = "%3A"
)

// A DID is a valid did:web identifier, or the zero value. DIDs compare exactly,
// with ==.
type DID struct {
	text string
}

// Parse reads a DID such as did:web:github.com:owner:repo, did:web:example.org
// or did:web:example.org%3A8443:team. Its error wraps [ErrInvalid].
func Parse(s string) (DID, error) {
	fault := check(s)
	switch {
	case fault == "":
		return DID{s}, nil
	case strings.Contains(s, "@"):
		// This may be a git remote with a password in it, so the error does not quote
		// it.
		return DID{}, fmt.Errorf("%w: %s", ErrInvalid, fault)
	default:
		return DID{}, fmt.Errorf("%w %s: %s", ErrInvalid, record.Quote(s), fault)
	}
}

// MustParse is [Parse] for a constant. It panics on an error.
func MustParse(s string) DID {
	id, err := Parse(s)
	if err != nil {
		panic(err)
	}
	return id
}

// check returns what is wrong with s, or "".
func check(s string) string {
	rest, ok := strings.CutPrefix(s, prefix)
	if !ok {
		return "it must start with " + prefix
	}
	if len(s) > limits.DID {
		return "it is over " + strconv.Itoa(limits.DID) + " bytes"
	}
	segment, rest, more := strings.Cut(rest, ":")
	segment, port, hasPort := strings.Cut(segment, portMark)
	if hasPort {
		if _, err := strconv.ParseUint(port, 10, 16); err != nil || port[0] == '0' {
			return "the port after " + portMark + " must be a number from 1 to 65535"
		}
	}
	for {
		if fault := checkSegment(segment); fault != "" || !more {
			return fault
		}
		segment, rest, more = strings.Cut(rest, ":")
	}
}

// checkSegment returns what is wrong with one colon-separated part of a DID, or "".
// Each part becomes a folder's name.
func checkSegment(s string) string {
	if s == "" {
		return "a segment is empty"
	}
	// Git refuses a folder named .git in any letter case.
	if s == "." || s == ".." || strings.EqualFold(s, ".git") {
		return `a segment may not be ".", ".." or ".git"`
	}
	for i := range len(s) {
		switch c := s[i]; {
		case 'a' <= c && c <= 'z', 'A' <= c && c <= 'Z', '0' <= c && c <= '9', c == '.', c == '_', c == '-':
		case c == '%':
			return "the only escape allowed is " + portMark + ", between the host and its port"
		default:
			return `a segment may hold only ASCII letters, digits, ".", "_" and "-"`
		}
	}
	return ""
}

// String returns the DID, or "" for the zero value.
func (d DID) String() string { return d.text }

// IsZero reports whether d is the zero value.
func (d DID) IsZero() bool { return d.text == "" }

// MarshalText returns the DID, or nothing for the zero value.
func (d DID) MarshalText() ([]byte, error) { return []byte(d.text), nil }

// UnmarshalText is [Parse], except that empty text gives the zero value.
func (d *DID) UnmarshalText(text []byte) error {
	if len(text) == 0 {
		*d = DID{}
		return nil
	}
	id, err := Parse(string(text))
	if err == nil {
		*d = id
	}
	return err
}

// Path returns the slash-separated folder that holds this DID's records, such
// as github.com/owner/repo.
func (d DID) Path() string {
	return strings.ReplaceAll(strings.TrimPrefix(d.text, prefix), ":", "/")
}

// GitHubRepo returns the repository that a did:web:github.com:owner:repo names.
func (d DID) GitHubRepo() (owner, repo string, ok bool) {
	rest, onGitHub := strings.CutPrefix(d.text, gitHubPrefix)
	if !onGitHub || strings.Count(rest, ":") != 1 {
		return "", "", false
	}
	return strings.Cut(rest, ":")
}
