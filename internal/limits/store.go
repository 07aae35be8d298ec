package limits

import "time"

// A file system's clock moves in ticks, so two changes close together can get
// one timestamp. A file has no version until its last change is this old.
const (
	// FineTick is for timestamps with a fraction, which tick within 16 ms.
	FineTick = 40 * time.Millisecond
	// CoarseTick is for timestamps in whole seconds, which tick within two.
	CoarseTick = 2*time.Second + FineTick
)
