package git

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/transport/internal/offer"
)

// ParseURL returns a repository's address as it may be stored and shown: without
// credentials, and absolute if it is a path. It takes https://, ssh://,
// [user@]host:path, file://, http:// on loopback, and the path of a bare
// repository, which starts at dir if it is relative.
//
// The error wraps [ErrNotURL] for text that may be something else, such as a DID,
// a name or another folder. It wraps [ErrBadURL] for a URL of any other kind, or
// one that git or ssh could take for an option or a helper. It never repeats the
// text, which may hold a token.
func ParseURL(text, dir string) (string, error) {
	path := text
	if !filepath.IsAbs(path) {
		path = filepath.Join(dir, path)
	}
	if text != "" && isBare(path) {
		absolute, err := filepath.Abs(path)
		if err != nil {
			return "", err
		}
		text = absolute
	} else if _, err := os.Stat(path); err == nil || filepath.IsAbs(text) {
		return "", ErrNotURL
	}
	r, err := parseRemote(text)
	return r.shown, err
}

// isBare reports whether a folder looks like a bare repository.
func isBare(folder string) bool {
	for _, name := range []string{"HEAD", "objects", "refs"} {
		if _, err := os.Stat(filepath.Join(folder, name)); err != nil {
			return false
		}
	}
	return true
}

// A remote is an address that is safe to give to git.
type remote struct {
	shown  string   // without credentials, for git, people and records
	path   string   // as the host may repeat it
	local  bool     // whether the repository is on this machine
	login  *url.URL // the whole URL, if it has a login for HTTP
	secret string   // the password, or else a user name that may be a token
}

// newRemote returns the remote at an address without credentials, which ends in path.
func newRemote(address, path string, local bool) remote {
	path = strings.TrimSuffix(strings.Trim(path, "/"), ".git")
	return remote{shown: address, path: path, local: local}
}

var (
	schemeForm = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9+.-]*://`)
	helperForm = regexp.MustCompile(`^[A-Za-z0-9+.-]*::`)
	// scpForm is [user@]host:path. The host has two letters or more, because a single
	// letter is a drive on Windows.
	scpForm  = regexp.MustCompile(`^(?:([^/]*)@)?(\[[^/\]]*\]|[^/\\:@ ]{2,}):(.*)$`)
	hostForm = regexp.MustCompile(`^(\w[\w.-]*|\[[0-9A-Fa-f:.]+\])(:[0-9]{1,5})?$`)
	userForm = regexp.MustCompile(`^(\w[\w.+@-]*)?$`)
)

func badURL(why string) (remote, error) { return remote{}, fmt.Errorf("%w: %s", ErrBadURL, why) }

// parseRemote checks an address as [ParseURL] describes. It does not look at the disk,
// so it takes any absolute path for a repository.
func parseRemote(text string) (remote, error) {
	if !filepath.IsAbs(text) {
		text = strings.TrimSpace(text)
	}
	switch {
	case strings.HasPrefix(text, "did:"), !filepath.IsAbs(text) && !strings.Contains(text, ":"):
		return remote{}, ErrNotURL
	case len(text) > limits.GitURL:
		return badURL(fmt.Sprintf("it is longer than %d bytes", limits.GitURL))
	case !printable(text):
		return badURL("it holds a control character, or one that cannot be seen")
	case filepath.IsAbs(text):
		return newRemote(text, text, true), nil
	case helperForm.MatchString(text):
		return badURL("it names a remote helper; give an https or ssh address")
	case schemeForm.MatchString(text):
		return parseWithScheme(text)
	default:
		return parseSCP(text)
	}
}

// parseSCP checks an address of the form [user@]host:path.
func parseSCP(text string) (remote, error) {
	match := scpForm.FindStringSubmatch(text)
	if match == nil {
		return remote{}, ErrNotURL
	}
	user, host, path := match[1], match[2], match[3]
	switch {
	case strings.HasPrefix(path, " "): // a name such as "Design: core"
		return remote{}, ErrNotURL
	case !userForm.MatchString(user) || !hostForm.MatchString(host):
		return badURL("its user or host is not a plain name; write it like git@example.org:group/repo.git")
	case path == "" || path[0] == '-' || strings.Contains(text, "://"):
		return badURL("its path is empty, starts with a dash or holds a URL")
	default:
		return newRemote(text, path, false), nil
	}
}

// parseWithScheme checks an address of the form scheme://host/path.
func parseWithScheme(text string) (remote, error) {
	u, err := url.Parse(text)
	if err != nil {
		return badURL("it is malformed")
	}
	loopbackHTTP := u.Scheme == "http" && offer.IsLoopback(u.Hostname())
	switch {
	case strings.ContainsAny(text, "?#"):
		return badURL("it has a query or a fragment; give the address that you would clone")
	case strings.Trim(u.Path, "/") == "" || !printable(u.Path):
		return badURL("its path names no repository")
	case u.Scheme == "file" && (u.Host != "" || u.User != nil):
		return badURL("a file URL names no host; write it like file:///srv/repo.git")
	case u.Scheme == "file":
		return newRemote(u.String(), u.Path, true), nil
	case u.Scheme != "https" && u.Scheme != "ssh" && !loopbackHTTP:
		return badURL("its scheme is not https, ssh or file, and http is for loopback only")
	case !hostForm.MatchString(u.Host):
		return badURL("its host is not a plain name or address")
	case u.Scheme == "ssh" && !userForm.MatchString(u.User.Username()):
		return badURL("its user is not a plain name")
	}
	switch {
	case u.User == nil:
	case u.Scheme == "ssh":
		u.User = url.User(u.User.Username()) // ssh needs the user, and takes no password
	default:
		return parseWithLogin(u)
	}
	return newRemote(u.String(), u.Path, false), nil
}

// parseWithLogin takes the login out of an address for HTTP.
func parseWithLogin(u *url.URL) (remote, error) {
	user := u.User.Username()
	password, _ := u.User.Password()
	if !printable(user + password) {
		return badURL("its login holds a control character, or one that cannot be seen")
	}
	bare := *u
	bare.User = nil
	r := newRemote(bare.String(), u.Path, false)
	r.login, r.secret = u, password
	if password == "" || password == "x-oauth-basic" {
		r.secret = user
	}
	return r, nil
}

func printable(text string) bool {
	return utf8.ValidString(text) && !strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsGraphic(r) })
}
