package clone

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/murmurations-ai/flyway-go/internal/gitrun"
	"github.com/murmurations-ai/flyway-go/internal/layout"
)

// merge merges two commits in memory. The only conflicts that it lets pass are those that mend
// resolves, and the tree then has their markers. unrelated allows commits with no history in common.
func (c *Clone) merge(ctx context.Context, ours, theirs string, unrelated bool) (tree string, _ []string, _ error) {
	args := []string{"merge-tree", "--write-tree", "-z", "--no-messages"}
	if unrelated {
		args = append(args, "--allow-unrelated-histories")
	}
	out, err := c.run(ctx, append(args, ours, theirs)...)
	printed := fields(out)
	switch {
	case gitrun.Says(err, "usage: git merge-tree"):
		return "", nil, errors.New("sync --git needs git 2.38 or later")
	case gitrun.Says(err, "unrelated histories"):
		return "", nil, errors.New("this clone and the origin share no history; check the origin's URL, " +
			"or join them with: git pull --no-rebase --allow-unrelated-histories origin HEAD")
	case err != nil && len(printed) < 2:
		return "", nil, err
	}
	tree, versions := printed[0], readConflicts(printed[1:])
	conflicts := slices.Sorted(maps.Keys(versions))
	unmendable := slices.DeleteFunc(slices.Clone(conflicts), func(name string) bool {
		return name == layout.Roster || path.Dir(name) == layout.Agreements
	})
	switch {
	case slices.ContainsFunc(unmendable, func(name string) bool { return !layout.IsCommitted(name) }):
		return "", nil, fmt.Errorf("your commits conflict with the origin's in %s, so nothing was changed; "+
			"merge them with git pull --no-rebase, and run this again", named(unmendable))
	case slices.Contains(unmendable, layout.Statement):
		return "", nil, errors.New("this clone and another have each made or changed our key, " +
			"so nothing was changed; peers go by the origin's, so clone that anew, " +
			"get the key from whoever pushed it, and send again what this clone has signed")
	case len(unmendable) > 0:
		return "", nil, fmt.Errorf("this clone and another have both changed %s, so nothing was changed; "+
			"commit your records, merge with git pull --no-rebase, keep one side of each such file, "+
			"and run flyway mend", named(unmendable))
	}
	if roster, conflicted := versions[layout.Roster]; conflicted {
		tree, err = c.mergeByEntry(ctx, tree, roster)
		return tree, conflicts, err
	}
	return tree, conflicts, nil
}

// mergeTrees is [Clone.merge] for two trees that started from a third.
func (c *Clone) mergeTrees(ctx context.Context, base, ours, theirs string) (string, []string, error) {
	start, err := c.draft(ctx, base, "Base")
	if err != nil {
		return "", nil, err
	}
	ourSide, err := c.draft(ctx, ours, "Ours", start)
	if err != nil {
		return "", nil, err
	}
	theirSide, err := c.draft(ctx, theirs, "Theirs", start)
	if err != nil {
		return "", nil, err
	}
	return c.merge(ctx, ourSide, theirSide, false)
}

// A conflict has the hashes of a file's three versions: the base's, ours and theirs. A missing one is "".
type conflict [3]string

// readConflicts reads the lines "mode hash stage", a tab and a path, which git merge-tree prints.
func readConflicts(lines []string) map[string]conflict {
	all := map[string]conflict{}
	for _, line := range lines {
		info, name, _ := strings.Cut(line, "\t")
		words := strings.Fields(info)
		versions := all[name]
		versions[words[2][0]-'1'] = words[1]
		all[name] = versions
	}
	return all
}

// mergeByEntry returns a tree in which peers.yaml is merged again, with each entry as a whole.
// Git merges by lines, and so can mix two versions of an entry until neither verifies.
func (c *Clone) mergeByEntry(ctx context.Context, tree string, roster conflict) (string, error) {
	// An entry's fields go on one line. Its first stays apart, so that neighbours do not conflict.
	const field, folded = "\n    ", "\x01"
	firstLine := regexp.MustCompile(`(?m)^(  - .*?)` + folded)
	var files [3]string
	for i, sha := range roster {
		var text strings.Builder
		if sha != "" {
			if err := c.git.Stream(ctx, nil, &text, "cat-file", "blob", sha); err != nil {
				return "", err
			}
		}
		files[i] = filepath.Join(c.notePath(scratch), rand.Text())
		oneLine := firstLine.ReplaceAllString(strings.ReplaceAll(text.String(), field, folded), "$1"+field)
		if err := os.WriteFile(files[i], []byte(oneLine), 0o600); err != nil {
			return "", err
		}
	}
	// Its exit status is the number of conflicts, so only a lack of output is a failure.
	merged, err := c.run(ctx, "merge-file", "--stdout", "-L", "ours", "-L", "base", "-L", "theirs",
		files[1], files[0], files[2])
	if merged == "" {
		return tree, err
	}
	unfolded := strings.NewReader(strings.ReplaceAll(merged, folded, field) + "\n")
	file := change{path: layout.Roster, mode: "100644"}
	if file.sha, err = c.git.GitWithInput(ctx, unfolded, "hash-object", "-w", "--stdin"); err != nil {
		return "", err
	}
	return c.edit(ctx, tree, func(x index) error { return x.set(ctx, file) })
}
