package layout

import "fmt"

// Index holds what is derived to save reading. It is outside flyway/, so that
// no copy of the records takes it along.
const Index = ".flyway-index"

// IndexHead names the record that says what the index's parts must hold.
const IndexHead = Index + "/head"

// IndexPart names one part of the index.
func IndexPart(n int) string { return fmt.Sprintf("%s/parts/%02x", Index, n) }

// Fence lists the changes of trust that are under way. Git never takes it.
const Fence = Index + "/fence"
