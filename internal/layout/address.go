package layout

import (
	"strings"

	"github.com/murmurations-ai/flyway-go/did"
)

// GitHubRepoAt returns the repository that a git URL names, if that is an HTTPS address on
// github.com and the peer's DID is there too. Signals then go to it as pull requests.
func GitHubRepoAt(peer did.DID, gitURL string) (owner, name string, ok bool) {
	at, err := did.FromRepoURL(gitURL)
	if _, _, peerOnGitHub := peer.GitHubRepo(); err != nil || !peerOnGitHub {
		return "", "", false
	}
	owner, name, onGitHub := at.GitHubRepo()
	return owner, name, onGitHub && strings.HasPrefix(gitURL, "https://")
}

// SameAddress reports whether two git URLs differ only in what people add or leave out at will.
func SameAddress(a, b string) bool {
	bare := func(url string) string {
		return strings.TrimSuffix(strings.TrimRight(strings.TrimPrefix(url, "file://"), "/"), ".git")
	}
	return bare(a) == bare(b)
}

// SameRepository reports whether two git URLs name one repository, as its SSH and HTTPS addresses do.
func SameRepository(a, b string) bool {
	first, errA := did.FromRepoURL(a)
	second, errB := did.FromRepoURL(b)
	return SameAddress(a, b) || errA == nil && errB == nil && first == second
}
