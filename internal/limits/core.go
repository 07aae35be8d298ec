package limits

import "time"

// Participants is the most that an agreement may have.
const Participants = 100

// Ahead is how far in the future a signal may be dated for us to sign on top of it.
const Ahead = 24 * time.Hour

// Bounds on a writer that has claimed a signal, and has yet to record it.
const (
	ClaimWrite = 20 * time.Second // for all its writes
	ClaimLease = time.Minute      // after which a different signal may take the claim
)

// IdempotencyKey is the most bytes in one.
const IdempotencyKey = 1 << 10

// AgendaWindow is how far the agenda looks ahead, and back for news, by default.
const AgendaWindow = 30 * 24 * time.Hour
