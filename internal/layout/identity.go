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
	KeyHistory = "flyway/key-history.json"
	// VouchLists holds the parts of the lists that the history names.
	VouchLists = "flyway/key-history"
)

// Part names one part of a list of digests, in a folder of them.
func Part(folder string, digest [sha256.Size]byte) string {
	return fmt.Sprintf("%s/%x.txt", folder, digest)
}

var keyFile = regexp.MustCompile(`/(flyway/key-history(?:\.json|/[0-9a-f]{64}\.txt))$`)

// PublishedKeyFile returns the record that a URL's path asks for, under any
// prefix, if that is the key history or a part of a vouch list.
func PublishedKeyFile(urlPath string) (name string, ok bool) {
	if match := keyFile.FindStringSubmatch(urlPath); match != nil {
		return match[1], true
	}
	return "", false
}
