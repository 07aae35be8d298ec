package limits

// Bounds on comparing two sets of terms. A map, list or text that would take the
// comparison past one of them is listed as one change, with both of its values whole.
const (
	// Changes is how many fields, items and lines may differ below the top level.
	Changes = 100_000
	// ChangePaths is how many bytes their paths may repeat. A long key would otherwise
	// be copied once for each change beneath it.
	ChangePaths = 4 << 20
)

// Bounds on the search for the fewest changes. Past them, more are listed than need be.
const (
	DiffSteps = 16   // for each item, to find the items that stayed
	DiffEdits = 1024 // that one such search may find; its memory grows with their square
	DiffPairs = 8    // tried for each item, to find what it was changed into
	DiffEnds  = 256  // bytes compared at each end of such a pair
)

// Bounds on showing the unchanged parts of a line, in characters.
const (
	ShownRun     = 200 // a longer run is cut in the middle
	ShownContext = 60  // what stays at each end of it
)

// NotedCharacters is how many characters a change's note names for each side.
const NotedCharacters = 8

// Bounds on the changes that the report lists.
const (
	// ReportChanges is how many are listed for each field. With one limit for the whole
	// list, a flood of trivial changes could push a new notice period off the page.
	ReportChanges = 100
	// ReportChange is how many characters are shown of each part of a change.
	ReportChange = 2000
)

// ReportExamined is for how many further waiting proposals in one thread the report lists changes.
const ReportExamined = 20

// Bounds on comparing a peer's proposals with much larger terms, whose cost the peer does not
// bear. An honest amendment is about as large as its parent, and so costs nothing against these.
const (
	CompareRatio  = 4       // times the later terms' size that the earlier may have for free
	CompareExcess = 8 << 20 // bytes beyond that, for one peer in one call
)
