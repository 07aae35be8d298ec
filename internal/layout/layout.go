// Package layout says where each record lives in a store.
package layout

import (
	"crypto/sha256"
	"fmt"
	"path"
	"strings"
)

// Shared returns the folders that every clone needs. Receipts are not among them.
func Shared() []string {
	return []string{
		".well-known", "flyway", string(Inbox), string(Outbox), Agreements, PeerCache, Unrecognized, Archive, VouchLists,
		keyNotes, Dismissals, PullRequestMarks, privateMarks,
	}
}

// ID returns the id in the name of a signal, an agreement or a claim.
func ID(name string) string { return strings.TrimSuffix(path.Base(name), ".yaml") }

// hashed makes any text safe as a name, on any file system.
func hashed(text string) string {
	sum := sha256.Sum256([]byte(text))
	return fmt.Sprintf("%x", sum[:16])
}
