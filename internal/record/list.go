package record

import (
	"fmt"
	"strings"
)

// List names things in a message, with commas between them.
func List[T fmt.Stringer](items []T) string {
	names := make([]string, len(items))
	for i, item := range items {
		names[i] = item.String()
	}
	return strings.Join(names, ", ")
}
