package git

import (
	"cmp"
	"context"
	"net/url"
	"regexp"
	"strings"
)

// loginHelper is a credential helper that answers from the environment, which other
// users cannot read as they can arguments. It stores and erases nothing.
const loginHelper = `!f() { test "$1" != get || ` +
	`printf 'username=%s\npassword=%s\n' "$FLYWAY_GIT_USER" "$FLYWAY_GIT_PASSWORD"; }; f`

var passwordLine = regexp.MustCompile(`(?m)^password=(.*)$`)

// useLogin makes git use the login that the remote's URL came with, if any. It turns the
// user's credential helpers off, because git would have them store that login if it
// works, and erase their own if it does not.
func (s *session) useLogin(ctx context.Context) {
	login := s.remote.login
	if login == nil {
		return
	}
	password, given := login.User.Password()
	if !given {
		// The name is either a token, or says which stored password to use. Git fails if there is none.
		stored, _ := s.GitWithInput(ctx, strings.NewReader("url="+login.String()+"\n"), "credential", "fill")
		if match := passwordLine.FindStringSubmatch(stored); match != nil {
			password = match[1]
		}
	}
	// The helper is for this host alone, and not for one that it redirects to.
	host := url.URL{Scheme: login.Scheme, Host: login.Host}
	s.RepoArgs = append(s.RepoArgs, "-c", "credential.helper=")
	s.RepoArgs = append(s.RepoArgs, "-c", "credential."+host.String()+".helper="+loginHelper)
	// Git sends no login without a name. A host that asks only for a token takes any name.
	user := cmp.Or(login.User.Username(), "flyway")
	s.Env = append(s.Env, "FLYWAY_GIT_USER="+user, "FLYWAY_GIT_PASSWORD="+password)
}
