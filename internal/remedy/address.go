package remedy

import (
	"regexp"
	"strings"

	"github.com/murmurations-ai/flyway-go/internal/limits"
)

// plainAddress matches a git URL that no shell acts on, once any spaces are inside double quotes.
var plainAddress = regexp.MustCompile(`^[\pL\pN/]([\pL\pM\pN_@+:,./~ \[\]()=-]|%[0-9A-Fa-f]{2})*$`)

// CanSpell reports whether a git URL may stand in a command, even if a peer chose it.
func CanSpell(gitURL string) bool {
	return len(gitURL) <= limits.GitURL && plainAddress.MatchString(gitURL)
}

// FollowMove recognizes a peer at the git URL that it has moved to, which must pass [CanSpell].
func FollowMove(gitURL string) Command {
	if strings.ContainsAny(gitURL, " [](),") {
		gitURL = `"` + gitURL + `"`
	}
	return command("recognize", gitURL)
}
