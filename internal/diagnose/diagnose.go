// Package diagnose finds the faults around a murmuration's records that only a person
// can put right: git settings that hide them, and files that cannot be read.
package diagnose

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/strict"
	"github.com/murmurations-ai/flyway-go/store"
	"github.com/murmurations-ai/flyway-go/transport/git"
)

// GitWarnings asks git what it would do wrong with the records in the repository at dir.
// Where there is no git, or no repository, there is nothing to warn of.
func GitWarnings(ctx context.Context, dir string) []string {
	ctx, cancel := context.WithTimeout(ctx, limits.GitTimeout)
	defer cancel()
	ask := func(args ...string) []string {
		var out strings.Builder
		// A repository's own settings can name a monitor, which is a program that git would run.
		args = append([]string{"-C", dir, "-c", "core.fsmonitor=false"}, args...)
		_ = git.Run(ctx, git.Command{Args: args, Env: os.Environ(), Stdout: &out})
		return strings.Fields(out.String())
	}
	missing := func(name string) bool {
		_, err := os.Lstat(filepath.Join(dir, name))
		return err != nil
	}

	var warnings []string
	folders := slices.DeleteFunc(layout.Shared(), missing)
	ignored := ask(append([]string{"check-ignore", "--no-index", "--"}, folders...)...)
	allIgnored := slices.Contains(ignored, "flyway")
	for _, name := range ignored {
		if allIgnored && strings.HasPrefix(name, "flyway/") {
			continue // the warning about flyway/ covers it
		}
		warnings = append(warnings, fmt.Sprintf("git ignores %s/, so other clones do not get its records. "+
			"Unless you mean that, remove the rule that this shows: git check-ignore -v --no-index %[1]s", name))
	}
	// flyway/.gitignore protects the other records from a rule such as *.json, but not the profile.
	if !missing(layout.Profile) && !allIgnored && len(ask("check-ignore", "--", layout.Profile)) > 0 {
		warnings = append(warnings, fmt.Sprintf("git ignores %s, so peers send us no notices. "+
			"Commit after: git add --force %[1]s", layout.Profile))
	}
	if len(ask("ls-files", "--", layout.Claims)) > 0 {
		warnings = append(warnings, fmt.Sprintf("git tracks %s/, which belongs to one clone. "+
			"To untrack it, commit after: git rm -r --cached %[1]s", layout.Claims))
	}
	return warnings
}

// Unreadable returns first, followed by the failure for each other record that cannot be
// opened, so that a person can see to them all in one go.
func Unreadable(ctx context.Context, s store.Store, first *store.ReadError) []*store.ReadError {
	all := []*store.ReadError{first}
	for _, dir := range []string{".well-known", "flyway"} {
		for rec, err := range strict.Survey(ctx, s, dir, 0) {
			if err != nil {
				break // the caller reports the first failure in any case
			}
			if failure, ok := errors.AsType[*store.ReadError](rec.Err); ok && failure.Name != first.Name {
				all = append(all, failure)
			}
		}
	}
	return all
}
