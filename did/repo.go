package did

import (
	"fmt"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// FromRepoURL returns the DID of a repository on any host, from its address as a
// browser or git shows it: https://gitlab.com/group/team/repo, the ssh forms, or
// no scheme, each with or without .git. Text that is already a DID goes to
// [Parse].
//
// The port of a web address is part of the DID, and that of an ssh address is
// not. A host that can only be an alias from ssh's or git's settings is refused,
// because it means nothing to a peer.
//
// The error wraps [ErrInvalid]. It never repeats the address, because a git
// remote may hold a token.
func FromRepoURL(address string) (DID, error) {
	address = strings.TrimSpace(address)
	if strings.HasPrefix(address, "did:") {
		return Parse(address)
	}
	text, fault := repoDID(address)
	if fault != "" {
		return DID{}, fmt.Errorf("%w: the repository URL must be like https://github.com/owner/repo, on any host: %s",
			ErrInvalid, fault)
	}
	return DID{text}, nil
}

// repoDID returns the text of the DID for a repository's address, or else what is
// wrong with the address.
func repoDID(address string) (text, fault string) {
	if address == "" {
		return "", "it is empty"
	}
	u, err := url.Parse(withScheme(address))
	if err != nil {
		return "", "it is not a URL"
	}
	if !slices.Contains([]string{"https", "http", "ssh", "git", "git+https", "git+ssh"}, u.Scheme) {
		return "", "its scheme is not https, ssh or git"
	}
	host := canonicalHost(u.Hostname())
	web := strings.Contains(u.Scheme, "http")
	// People name their ssh aliases like work.github.com or github.com.work.
	gitHubAlias := host != gitHubHost && strings.Contains("."+host+".", "."+gitHubHost+".")
	// Any other host that looks like an alias is accepted only in a full web address.
	fullWebAddress := web && strings.Contains(address, "://")
	if gitHubAlias || !isSiteName(host) && !fullWebAddress {
		return "", "its host is missing, or looks like an alias; give the address that a browser shows"
	}
	path := strings.TrimSuffix(strings.Trim(u.EscapedPath(), "/"), ".git")
	segments := strings.Split(path, "/")
	switch {
	case path == "":
		return "", "it names no repository; for a whole site give a DID, such as did:web:example.org"
	case host == gitHubHost && len(segments) != 2:
		return "", "its path must be an owner and a repository, and no more"
	case host != gitHubHost && slices.Contains(segments, "-"):
		return "", "it is a page of a repository; leave out /-/ and what follows"
	case host != gitHubHost && portOrFolder.MatchString(address):
		return "", "the number after its host may be a port or a folder; start it with https://"
	case strings.ContainsAny(host+path, ":%~"):
		return "", "its host or path has a character that a DID cannot hold; give a DID of your choice"
	}
	port := u.Port()
	usualPort := port == "" || port == "443" || port == "80"
	if web && host != gitHubHost && !usualPort {
		host += portMark + port
	}
	text = prefix + host + ":" + strings.Join(segments, ":")
	return text, check(text)
}

var (
	domainName   = regexp.MustCompile(`\.([a-z]{2,}|xn--[a-z0-9-]+)$`)
	portOrFolder = regexp.MustCompile(`^[^@/:]+:[0-9]+/`)
)

// isSiteName reports whether host is a real name or address such as gitlab.com, and
// not an alias such as work or gitlab.com-work.
func isSiteName(host string) bool {
	_, notAddress := netip.ParseAddr(host)
	return domainName.MatchString(host) || notAddress == nil || host == "localhost"
}

// canonicalHost gives all the names of one service a single spelling, because DIDs
// compare exactly.
func canonicalHost(host string) string {
	host = strings.TrimSuffix(strings.ToLower(host), ".")
	switch host {
	case "www.github.com", "ssh.github.com",
		"www.gitlab.com", "altssh.gitlab.com",
		"www.bitbucket.org", "altssh.bitbucket.org":
		_, host, _ = strings.Cut(host, ".")
	}
	return host
}

// withScheme rewrites host/path, and git's user@host:path, as URLs.
func withScheme(address string) string {
	if strings.Contains(address, "://") {
		return address
	}
	authority, _, _ := strings.Cut(address, "/")
	if colon := strings.LastIndexByte(authority, ':'); colon > strings.LastIndexByte(authority, '@') {
		return "ssh://" + address[:colon] + "/" + address[colon+1:]
	}
	return "https://" + address
}
