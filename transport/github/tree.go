package github

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/murmurations-ai/flyway-go/internal/limits"
)

// An entry is one name in a git tree. Trees are read because the contents API
// follows symlinks and does not tell modes.
type entry struct {
	Name string `json:"path"`
	Mode string `json:"mode"`
	Type string `json:"type"`
	SHA  string `json:"sha"`
	Size int    `json:"size"`
}

// A folder holds a tree's entries under their lower-case names.
type folder map[string][]entry

// alike returns the entries of a tree or commit that are called name, in any
// case. An empty sha is a folder that does not exist.
func (r *review) alike(ctx context.Context, sha, name string) ([]entry, error) {
	f, ok := r.folders[sha]
	if !ok && sha != "" {
		var tree struct {
			Tree      []entry
			Truncated bool
		}
		if err := r.get(ctx, r.repo.Name.path("git/trees", sha), &tree); err != nil {
			return nil, err
		}
		if tree.Truncated {
			return nil, fmt.Errorf("a folder of %s has more files than GitHub lists; check out the pull request and run `flyway check` instead", r.repo.Name)
		}
		f = make(folder, len(tree.Tree))
		for _, e := range tree.Tree {
			key := strings.ToLower(e.Name)
			f[key] = append(f[key], e)
		}
		r.folders[sha] = f
	}
	return f[strings.ToLower(name)], nil
}

// locate returns the head's entry for an added file, or why it cannot join the
// default branch. It walks both, since the file may be new only to an old base.
func (r *review) locate(ctx context.Context, path string) (entry, *Problem, error) {
	names := strings.SplitN(path, "/", limits.Depth+1)
	if len(names) > limits.Depth {
		return entry{}, &Problem{"not-a-signal", fmt.Sprintf("its path has more than %d parts", limits.Depth)}, nil
	}
	head, base := entry{SHA: r.verdict.Head}, entry{SHA: r.base}
	for i, name := range names {
		inHead, err := r.alike(ctx, head.SHA, name)
		if err != nil {
			return entry{}, nil, err
		}
		inBase, err := r.alike(ctx, base.SHA, name)
		if err != nil {
			return entry{}, nil, err
		}
		head, base = exactly(inHead, name), exactly(inBase, name)
		here, last := strings.Join(names[:i+1], "/"), i == len(names)-1
		switch {
		case head.SHA == "", !last && head.Type != "tree":
			return entry{}, &Problem{"not-added", "the file is not in the head commit"}, nil
		case base.SHA == "" && len(inHead)+len(inBase) > 1:
			return entry{}, &Problem{"case-collision", here + " differs only by case from another name, and some systems cannot check out both"}, nil
		case base.SHA != "" && (base.Mode != head.Mode || last && base.SHA != head.SHA):
			return entry{}, &Problem{"conflict", "the default branch has other content at " + here}, nil
		}
	}
	return head, nil, nil
}

// exactly returns the zero entry if none has this very name.
func exactly(entries []entry, name string) entry {
	if i := slices.IndexFunc(entries, func(e entry) bool { return e.Name == name }); i >= 0 {
		return entries[i]
	}
	return entry{}
}
