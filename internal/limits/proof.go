package limits

// Bounds on an export.
const (
	Export = 64 << 20 // bytes
	// ExportValues is how many JSON values it may hold. Each record in it is one.
	ExportValues = 100_000
	// ExportKeys is how many former histories and other keys one identity may bring.
	ExportKeys = 100
)
