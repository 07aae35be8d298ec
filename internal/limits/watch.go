package limits

import "time"

// Bounds on what one peer may have the HTTP handler store.
const (
	// Allowance is how many new signals a peer may send at once, and again in each
	// AllowancePeriod, by default.
	Allowance       = 2000
	AllowancePeriod = time.Hour
)

// Reread is the longest that Sync relies on a store's feed alone.
const Reread = time.Hour

// Unbroken is how many bytes of a request's body are read before it takes turns with others,
// while the budget is crowded.
const Unbroken = 64 << 10
