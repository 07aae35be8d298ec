package limits

// Bounds on an application's own fields in a signal or in terms.
const (
	Custom = 64 << 10 // bytes of JSON
	// CustomDepth is how far they may nest. That leaves room, within Depth, for the records around them.
	CustomDepth = 16
)
