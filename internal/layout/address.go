package layout

import (
	"strings"

	"github.com/murmurations-ai/flyway-go/did"
)

// MovedOnGitHub returns the repository that a peer whose DID is on github.com has moved to, if
// its git URL is the HTTPS address of another one there. Pull requests then go to that.
func MovedOnGitHub(peer did.DID, gitURL string) (owner, name string, moved bool) {
	at, err := did.FromRepoURL(gitURL)
	if _, _, wasOnGitHub := peer.GitHubRepo(); err != nil || !wasOnGitHub || at == peer {
		return "", "", false
	}
	owner, name, onGitHub := at.GitHubRepo()
	return owner, name, onGitHub && strings.HasPrefix(gitURL, "https://")
}

// SameRepository reports whether two git URLs name one repository, as its SSH and HTTPS addresses do.
func SameRepository(a, b string) bool {
	if strings.TrimPrefix(a, "file://") == strings.TrimPrefix(b, "file://") {
		return true
	}
	first, errA := did.FromRepoURL(a)
	second, errB := did.FromRepoURL(b)
	return errA == nil && errB == nil && first == second
}
