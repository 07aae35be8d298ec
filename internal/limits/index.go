package limits

// The index.
const (
	IndexParts  = 256     // records that its lines are spread over
	IndexRecord = 1 << 30 // bytes in its head or in one part
	// IndexFold is how many bytes of changes to a part wait in the head, at least.
	IndexFold = 384
	// IndexUnsaved is how many records a process indexes before it saves again.
	IndexUnsaved = 64
	IndexTries   = 100  // attempts, while other processes save first
	IndexBulk    = 256  // records, from which one listing may beat reading each
	IndexReport  = 1000 // records between two reports of progress
	EventPage    = 128  // events that are kept, and read, together
)
