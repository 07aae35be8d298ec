package limits

import "time"

// Bounds on the requests that the HTTP handler holds, in bytes.
const (
	Budget      = 32 << 20   // all of them together, by default
	LeastBudget = 2 * Record // leaves room for the largest signal
	Request     = 16 << 10   // charged for each beside its body, for its goroutine and buffers
	FirstChunk  = 2 << 10    // set aside for a body before any of it has come
	Chunk       = 32 << 10   // the most that is set aside ahead of its arrival
)

// Bounds on how long the HTTP handler keeps a request.
const (
	BodyTimeout = 20 * time.Second // for a body to arrive, by default
	TurnTimeout = 30 * time.Second // for its turn at the gate after that
	RetryAfter  = 5 * time.Second  // what a sender that was shed is asked to wait
	// Head is added to a request's age, so that among new ones size decides which is shed.
	Head = 100 * time.Millisecond
)

// Bounds on parsing requests. A body's weight is its bytes, plus NodeWeight for
// each character that may start a YAML node.
const (
	NodeWeight    = 32
	LeastWeight   = 2 << 10
	KeyFileWeight = 64 << 10 // of reading a key history or a vouch list
	LightestLane  = 8 << 10  // the heaviest body of the first lane; each next takes four times that
	QuickLanes    = 6
	SlowLanes     = 5         // so that yaml.v3 has only one body that can take it 50 MB
	QuickLane     = 512 << 10 // weight at work in one lane of the quick reader
	SlowLane      = 128 << 10 // and in one of yaml.v3
)

// Bounds on what a stranger can make the HTTP handler log or hand to a hook.
const (
	LogLines  = 10 // of one kind in a LogPeriod
	LogPeriod = time.Minute
	KeyID     = 1 << 10 // bytes
)
