package limits

import "time"

// The probe of whether a store takes writes.
const (
	ProbeSize = 1 << 10 // bytes, about those of a signal
	ProbeTime = 5 * time.Second
)

// Consumers of events.
const (
	ConsumerName  = 255     // bytes
	ConsumerCause = 4 << 10 // bytes that are kept of a handler's error
	// ConsumerLease is how long a replica may be silent before another takes over, unless
	// the application chooses. It cannot choose less than ConsumerShortestLease.
	ConsumerLease         = 10 * time.Second
	ConsumerShortestLease = 100 * time.Millisecond
	// ConsumerPoll is the longest pause between two looks for news.
	ConsumerPoll = time.Second
	// ConsumerDoublings is how often the pause after a failure doubles, from that between looks.
	ConsumerDoublings = 6
)

// Reading events.
const (
	// EventDawdle is how long a caller may spend on one event before those that were judged with
	// it are judged again. No change of trust in a database is that quick.
	EventDawdle = time.Millisecond
	// EventDisorder is how much later than an event those before it in the journal are expected
	// to be dated, at most.
	EventDisorder = time.Minute
)
