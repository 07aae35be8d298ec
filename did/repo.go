package did

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
)

// FromRepoURL returns the DID of a GitHub repository, from its address as a
// browser or git shows it: https://github.com/owner/repo, the ssh forms, or no
// scheme, each with or without .git. Text that is already a DID goes to [Parse].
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
		return DID{}, fmt.Errorf("%w: the repository URL must be like https://github.com/owner/repo: %s", ErrInvalid, fault)
	}
	return DID{text}, nil
}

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
	if !slices.Contains([]string{gitHubHost, "www." + gitHubHost, "ssh." + gitHubHost}, strings.ToLower(u.Hostname())) {
		return "", "its host is not github.com; for another host give a DID, such as did:web:example.org"
	}
	segments := strings.Split(strings.TrimSuffix(strings.Trim(u.EscapedPath(), "/"), ".git"), "/")
	if len(segments) != 2 {
		return "", "its path must be an owner and a repository, and no more"
	}
	if strings.ContainsAny(segments[0]+segments[1], ":%") {
		return "", "the owner or the repository has a character that GitHub does not allow"
	}
	text = gitHubPrefix + segments[0] + ":" + segments[1]
	return text, check(text)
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
