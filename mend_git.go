package flyway

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/transport/git"
)

// gitWarnings asks git what it would do wrong with a folder of records. Where there
// is no git, or no repository, there is nothing to warn of.
func gitWarnings(ctx context.Context, dir string) (warnings []string) {
	ctx, cancel := context.WithTimeout(ctx, limits.GitTimeout)
	defer cancel()
	ask := func(args ...string) []string {
		var out strings.Builder
		// A repository's own settings can name a monitor, which is a program.
		args = append([]string{"-C", dir, "-c", "core.fsmonitor=false"}, args...)
		_ = git.Run(ctx, git.Command{Args: args, Env: os.Environ(), Stdout: &out})
		return strings.Fields(out.String())
	}
	folders := slices.DeleteFunc(layout.Shared(), func(name string) bool {
		_, err := os.Lstat(filepath.Join(dir, name))
		return err != nil
	})
	ignored := ask(append([]string{"check-ignore", "--no-index", "--"}, folders...)...)
	for _, name := range ignored {
		if !strings.HasPrefix(name, "flyway/") || !slices.Contains(ignored, "flyway") {
			warnings = append(warnings, fmt.Sprintf("git ignores %s/, so other clones do not get its records. "+
				"Unless you mean that, remove the rule that this shows: git check-ignore -v --no-index %[1]s", name))
		}
	}
	// flyway/.gitignore is older than the profile, and so does not take it back from a rule such as *.json.
	_, err := os.Lstat(filepath.Join(dir, layout.Profile))
	if err == nil && !slices.Contains(ignored, "flyway") && len(ask("check-ignore", "--", layout.Profile)) > 0 {
		warnings = append(warnings, fmt.Sprintf("git ignores %s, so peers send us no notices. Commit after: git add --force %[1]s", layout.Profile))
	}
	if len(ask("ls-files", "--", layout.Claims)) > 0 {
		warnings = append(warnings, fmt.Sprintf("git tracks %s/, which belongs to one clone. To untrack it, commit after: git rm -r --cached %[1]s", layout.Claims))
	}
	return warnings
}
