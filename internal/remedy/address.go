package remedy

import (
	"regexp"
	"strings"

	"github.com/murmurations-ai/flyway-go/internal/limits"
)

// plainAddress matches text that no shell acts on, once it is inside double quotes.
var plainAddress = regexp.MustCompile(`^[\pL\pN/]([\pL\pM\pN_@+:,./~ \[\]()=-]|%[0-9A-Fa-f]{2})*$`)

// IsPlainAddress reports whether a git URL may stand in a command, even if a peer chose it.
// It must not read as a flag, a DID, a relative path or, on Windows, a path on another host.
func IsPlainAddress(gitURL string) bool {
	isPath := strings.HasPrefix(gitURL, "/") && !strings.HasPrefix(gitURL, "//")
	isURL := strings.Contains(gitURL, ":") && !strings.HasPrefix(gitURL, "did:") && !strings.HasPrefix(gitURL, "/")
	return (isPath || isURL) && len(gitURL) <= limits.GitURL && plainAddress.MatchString(gitURL)
}

// SpellURL returns a git URL as one word for any shell, or <URL> if it is no plain address.
func SpellURL(gitURL string) string {
	switch {
	case !IsPlainAddress(gitURL):
		return "<URL>"
	case strings.ContainsAny(gitURL, " [](),"):
		return `"` + gitURL + `"`
	default:
		return gitURL
	}
}

// RecognizeURL recognizes the peer at a git URL.
func RecognizeURL(gitURL string) Command { return RecognizeAt(SpellURL(gitURL)) }
