package layout

import (
	"crypto/sha256"
	"fmt"
)

// Kept names the copy of a file that we overwrote, by its content.
func Kept(folder, extension string, data []byte) string {
	sum := sha256.Sum256(data)
	return fmt.Sprintf("%s/%x%s", folder, sum[:16], extension)
}

// Shared returns the folders that every clone needs. Receipts are not among them.
func Shared() []string {
	return []string{
		".well-known", "flyway", string(Inbox), string(Outbox), Agreements, PeerCache, Unrecognized, Archive, VouchLists,
		"flyway/idempotency", "flyway/dismissed", "flyway/offered",
	}
}
