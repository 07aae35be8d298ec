package carried

import (
	"slices"
	"strings"

	"github.com/murmurations-ai/flyway-go/people"
)

// Longest returns stand-ins for as many approvals as a rule requires. They take at least as
// much room in a signal as real ones would, whoever gives those. They do not verify.
func Longest(rule *people.Rule, of people.Statement) []people.Approval {
	var sizes []int
	for _, person := range rule.People() {
		longest := 0
		for _, key := range person.Keys {
			longest = max(longest, approvalSize(key))
		}
		sizes = append(sizes, longest)
	}
	slices.Sort(sizes)
	var all []people.Approval
	for _, size := range sizes[len(sizes)-rule.Required():] {
		all = append(all, people.Approval{Statement: of, Signature: strings.Repeat("A", size)})
	}
	return all
}

// approvalSize bounds the length, as a JSON string, of a signature that OpenSSH makes with a key.
func approvalSize(key string) int {
	const (
		// frame is the format's own fields, in bytes, with the flags and counter of a hardware key.
		frame = 60
		// growth is how much longer than its key a signature or an algorithm's name can be.
		growth = 18
		// armor is the first and last lines, and width that of the others.
		armor, width = 62, 64
	)
	keyType, encoded, _ := strings.Cut(key, " ")
	public := len(encoded) * 3 / 4
	text := (frame + public + len(keyType) + public + growth + 2) / 3 * 4
	return armor + text + len(`\n`)*(text/width+1)
}
