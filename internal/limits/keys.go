package limits

import "time"

// Bounds on a key history.
const (
	KeyHistory = 4 << 20 // bytes
	KeyEntries = 2000
	// PartDigests is how many digests one file of a list holds, within Record.
	PartDigests = 20_000
	// Vouched is how many digests all the lists of one history may hold.
	Vouched = 4_000_000
	// FormerHistories is how often a peer's history may be displaced before a person
	// must confirm it. Each one stays on file, and is read to judge old signals.
	FormerHistories = 8
	// ListCache is how many bytes of lists are remembered.
	ListCache = 160 << 20
)

// Bounds on a writer that meets a change of trust under way.
const (
	// FenceGrace is how long the change may show no sign of life before it is taken
	// for interrupted.
	FenceGrace = time.Second
	FencePoll  = 10 * time.Millisecond
	// FenceRescans is how often a change starts over for writers that wait.
	FenceRescans = 3
)

// MendTries is how many ways to put its entries together are tried on a peers.yaml
// that a merge has broken. Each costs a signature check.
const MendTries = 200_000
