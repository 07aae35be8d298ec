package offer

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/store"
)

// An Entry is one name in a git tree, with the fields that GitHub's API gives it.
type Entry struct {
	Name string `json:"path"`
	Mode string `json:"mode"`
	Type string `json:"type"`
	SHA  string `json:"sha"`
	// Size is zero where the listing does not tell it.
	Size int `json:"size"`
}

// IsFolder reports whether the entry is a tree.
func (e Entry) IsFolder() bool { return e.Type == "tree" }

// IsFile reports whether the entry is a regular file, executable or not.
func (e Entry) IsFile() bool { return strings.HasPrefix(e.Mode, "100") }

// ErrTooLarge means that an object is over its limit, and was not read.
var ErrTooLarge = store.ErrTooLarge

// Objects reads a repository as data: no symlink is followed, and no filter runs.
type Objects interface {
	// Tree lists a tree, or the top of a commit.
	Tree(ctx context.Context, sha string) ([]Entry, error)
	// Blob returns a file's bytes, or ErrTooLarge.
	Blob(ctx context.Context, file Entry, limit int) ([]byte, error)
}

// A folder holds a tree's entries under their lower-case names.
type folder map[string][]Entry

// entriesIgnoringCase returns the entries that are called name, in upper or lower case, in
// a tree of the base or the head commit. An empty sha is a folder that does not exist.
func (r *Review) entriesIgnoringCase(ctx context.Context, commit, sha, name string) ([]Entry, error) {
	read := &r.headFolders
	if commit == r.Base {
		read = &r.baseFolders
	}
	f, ok := (*read)[sha]
	if !ok && sha != "" {
		entries, err := r.Objects.Tree(ctx, sha)
		if err != nil {
			return nil, err
		}
		f = make(folder, len(entries))
		for _, e := range entries {
			key := strings.ToLower(e.Name)
			f[key] = append(f[key], e)
		}
		if *read == nil {
			*read = map[string]folder{}
		}
		(*read)[sha] = f
	}
	return f[strings.ToLower(name)], nil
}

// Find returns what the base or the head commit has at a path, or the zero entry.
func (r *Review) Find(ctx context.Context, commit, path string) (Entry, error) {
	e := Entry{SHA: commit, Type: "tree"}
	for name := range strings.SplitSeq(path, "/") {
		if !e.IsFolder() {
			return Entry{}, nil
		}
		entries, err := r.entriesIgnoringCase(ctx, commit, e.SHA, name)
		if err != nil {
			return Entry{}, err
		}
		e = Named(entries, name)
	}
	return e, nil
}

// file returns the content of a plain file in the base or the head commit, or nil if there is none.
func (r *Review) file(ctx context.Context, commit, path string, limit int) ([]byte, error) {
	e, err := r.Find(ctx, commit, path)
	if err != nil || !e.IsFile() {
		return nil, err
	}
	return r.Objects.Blob(ctx, e, limit)
}

// locate returns the head's entry for an added file, or the reason why it cannot be
// merged into the base. It follows the path in both commits: a diff calls a file
// added if the merge base lacks it, but the base may have gained one there since.
func (r *Review) locate(ctx context.Context, path string) (Entry, *Problem, error) {
	names := strings.SplitN(path, "/", limits.Depth+1)
	if len(names) > limits.Depth {
		return Entry{}, &Problem{"not-a-signal", fmt.Sprintf("its path has more than %d parts", limits.Depth)}, nil
	}
	head, base := Entry{SHA: r.Head}, Entry{SHA: r.Base}
	for i, name := range names {
		inHead, err := r.entriesIgnoringCase(ctx, r.Head, head.SHA, name)
		if err != nil {
			return Entry{}, nil, err
		}
		inBase, err := r.entriesIgnoringCase(ctx, r.Base, base.SHA, name)
		if err != nil {
			return Entry{}, nil, err
		}
		head, base = Named(inHead, name), Named(inBase, name)
		here := strings.Join(names[:i+1], "/")
		last := i == len(names)-1
		isNew := base.SHA == ""
		switch {
		case head.SHA == "", !last && !head.IsFolder():
			return Entry{}, &Problem{"not-added", "the file is not in the head commit"}, nil
		case isNew && len(inHead)+len(inBase) > 1:
			return Entry{}, caseCollision(here), nil
		case !isNew && base.Mode != head.Mode, !isNew && last && base.SHA != head.SHA:
			return Entry{}, &Problem{"conflict", "the default branch has other content at " + here}, nil
		}
	}
	return head, nil, nil
}

func caseCollision(path string) *Problem {
	detail := path + " differs only by case from another name, and some systems cannot check out both"
	return &Problem{"case-collision", detail}
}

// Named returns the entry with exactly this name, or the zero entry.
func Named(entries []Entry, name string) Entry {
	if i := slices.IndexFunc(entries, func(e Entry) bool { return e.Name == name }); i >= 0 {
		return entries[i]
	}
	return Entry{}
}
