package layout

import (
	"slices"
	"strings"

	"github.com/murmurations-ai/flyway-go/internal/disk"
)

// Committed returns the folders that flyway commits to git.
func Committed() []string { return []string{".well-known", "flyway"} }

// IsCommitted reports whether a path is in one of the [Committed] folders.
func IsCommitted(path string) bool {
	top, _, inFolder := strings.Cut(path, "/")
	return inFolder && slices.Contains(Committed(), top)
}

// The texts of the .gitignore and .gitattributes that folders get. They must never change,
// or clones that add them would conflict.
const (
	gitHeading = "# Written by flyway, which never replaces this file.\n"
	// TakeOurs is how each .gitignore starts, apart from TakeNothing.
	TakeOurs = gitHeading + disk.TempPrefix + "*\n!/.gitignore\n!/.gitattributes\n"
	// TakeRecords is needed because peers' names become folders, which rules such as build/ or *.com would hide.
	TakeRecords = TakeOurs + "!*/\n!*.yaml\n!*.json\n!*.txt\n"
	TakeNothing = gitHeading + "*\n"
	KeepBoth    = gitHeading + "* merge=union\n"
)

// The branches that flyway pushes start with these.
const (
	// DeliveryBranches offer one signal each to the repository's owner.
	DeliveryBranches = "flyway/inbox/"
	// RecordsBranches hold the owner's own records, where the default branch is protected.
	RecordsBranches = "flyway/records/"
)
