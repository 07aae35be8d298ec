package layout

import (
	"crypto/sha256"
	"fmt"
	"regexp"
)

// Our identity, which we publish.
const (
	Document   = ".well-known/did.json"
	Statement  = "flyway/entity-statement.json"
	Profile    = "flyway/profile.json"
	KeyHistory = "flyway/key-history.json"
	// VouchLists holds the parts of the lists that the history names.
	VouchLists = "flyway/key-history"
)

// Part names one part of a list of digests, in a folder of them.
func Part(folder string, digest [sha256.Size]byte) string {
	return fmt.Sprintf("%s/%x.txt", folder, digest)
}

var optionalFile = regexp.MustCompile(`/(flyway/(?:profile\.json|key-history\.json|key-history/[0-9a-f]{64}\.txt))$`)

// OptionalFile returns the record that a URL's path asks for, under any prefix, if
// that is one which not every identity has: the profile, the key history or a part
// of a vouch list.
func OptionalFile(urlPath string) (name string, ok bool) {
	if match := optionalFile.FindStringSubmatch(urlPath); match != nil {
		return match[1], true
	}
	return "", false
}
