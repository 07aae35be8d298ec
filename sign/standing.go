package sign

// A Standing is what a genuine signature is worth, given what has become of its
// key. It never depends on a date, because whoever holds a key chooses those.
type Standing string

// The standings.
const (
	// Current is by the pinned key.
	Current Standing = "current"
	// Vouched is by an ended key, and on a vouch list of its owner's.
	Vouched Standing = "vouched"
	// Held is not vouched for, but was on file while we trusted its key. It is
	// history: it keeps its effect, and nothing is signed on top of it.
	Held Standing = "held"
	// Disowned is as Held, but its key was declared stolen. It counts for nothing.
	Disowned Standing = "disowned"
	// Stray is by an ended key, and none of those.
	Stray Standing = "stray"
)

// Valid reports whether the standing is [Current] or [Vouched].
func (s Standing) Valid() bool { return s == Current || s == Vouched }
