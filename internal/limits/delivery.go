package limits

import "time"

// Bounds on trying a delivery again.
const (
	FirstBackoff  = time.Second      // after the second failure; it then doubles
	MaxBackoff    = 30 * time.Minute // the longest wait that we choose
	MaxRetryAfter = 24 * time.Hour   // the longest that a recipient or a receipt can ask for
	// AttemptLease is how long other replicas leave a signal to the one that is
	// delivering it. It outlasts FetchTimeout.
	AttemptLease = 15 * time.Second
	// RouteGrace is how long a sender gets to store the route of a signal that it
	// has just recorded.
	RouteGrace = time.Second
	// NewKeyAttempts is how often a signal is tried, over some hours, while its
	// recipient has yet to follow our change of key.
	NewKeyAttempts = 20
)

// Bounds on Sync and Run.
const (
	SyncEvery  = 5 * time.Second
	SyncPasses = 8  // under way at once, while slow peers keep earlier ones waiting
	SyncPeers  = 64 // contacted at once in a pass
	// FollowEvery is the time between two looks at a peer's keys, and FollowSoonest
	// the least that a signal under an unknown key can shorten it to.
	FollowEvery   = time.Hour
	FollowSoonest = time.Minute
)
