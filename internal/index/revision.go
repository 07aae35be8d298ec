package index

import (
	"strings"

	"github.com/murmurations-ai/flyway-go/internal/limits"
)

// revision names the rules by which records are linked and judged. Change it with
// any change to the links, to the sets or to how a state is decided, and when an
// index may have been saved with a fault.
const revision = "7"

// revise forgets all that was derived under another revision, so that catching up
// links and judges every record again.
func (tx *Tx) revise() {
	if tx.revision == revision {
		return
	}
	for i := range tx.parts {
		var kept strings.Builder
		for line := range strings.Lines(string(tx.within(i, ""))) {
			if outlastsRevision(keyOf(line)) {
				kept.WriteString(line)
			}
		}
		tx.parts[i] = part{recent: lines(kept.String())}
	}
	tx.revision = revision
	if tx.head != nil {
		tx.unsaved = limits.IndexUnsaved
	}
}

// outlastsRevision reports whether a line belongs to the journal, or says what has
// been announced. With those, cursors stay valid and no event is repeated.
func outlastsRevision(key string) bool {
	group, member, _ := strings.Cut(key, " ")
	switch {
	case group == metaGroup:
		return member == "cursor" || member == "tag"
	case strings.HasPrefix(group, factGroup):
		return member != listingTopic
	default:
		return group == partyGroup || strings.HasPrefix(group, eventGroup)
	}
}
