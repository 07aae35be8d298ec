package githubtest

import (
	"cmp"
	"crypto/sha1"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// The modes of a file in git.
const (
	Regular    = "100644"
	Executable = "100755"
	Symlink    = "120000"
	Submodule  = "160000"
)

// A File is what a commit has at a path.
type File struct {
	Content string
	// Mode is Regular if empty.
	Mode string
	// Delete removes the file.
	Delete bool
}

func (f File) sha() string { return hash("blob", f.Content) }

func hash(kind, content string) string {
	return fmt.Sprintf("%x", sha1.Sum(fmt.Appendf(nil, "%s %d\x00%s", kind, len(content), content)))
}

// A snapshot is a set of files, by path.
type snapshot map[string]File

type commit struct {
	order   int // a later commit has a higher one
	parents []string
	files   snapshot
	message string
}

// objects are shared by all repositories, as they are among forks on GitHub.
type objects struct {
	commits map[string]commit
	trees   map[string]snapshot
	blobs   map[string]string
}

func newObjects() objects {
	return objects{map[string]commit{}, map[string]snapshot{}, map[string]string{}}
}

func (o objects) files(sha string) snapshot { return o.commits[sha].files }

// commit applies changes to the first parent, which is empty for a root.
func (o objects) commit(changes snapshot, parents ...string) string {
	files := snapshot{}
	maps.Copy(files, o.files(parents[0]))
	for path, f := range changes {
		f.Mode = cmp.Or(f.Mode, Regular)
		files[path] = f
		o.blobs[f.sha()] = f.Content
		if f.Delete {
			delete(files, path)
		}
	}
	sha := hash("commit", fmt.Sprint(len(o.commits)))
	parents = slices.DeleteFunc(parents, func(p string) bool { return p == "" })
	o.commits[sha] = commit{order: len(o.commits), parents: parents, files: files}
	return sha
}

// history is a commit and its ancestors.
func (o objects) history(sha string) map[string]bool {
	seen := map[string]bool{}
	for queue := []string{sha}; len(queue) > 0; queue = queue[1:] {
		if c, ok := o.commits[queue[0]]; ok && !seen[queue[0]] {
			seen[queue[0]] = true
			queue = append(queue, c.parents...)
		}
	}
	return seen
}

// ahead returns the commits that head has and base lacks.
func (o objects) ahead(base, head string) []string {
	have := o.history(base)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(o.history(head))), func(sha string) bool { return have[sha] })
}

// mergeBase is the newest commit that both have.
func (o objects) mergeBase(a, b string) string {
	best := ""
	inA := o.history(a)
	for sha := range o.history(b) {
		if inA[sha] && (best == "" || o.commits[sha].order > o.commits[best].order) {
			best = sha
		}
	}
	return best
}

// changes are what head did since its merge base with base.
func (o objects) changes(base, head string) snapshot {
	before, after := o.files(o.mergeBase(base, head)), o.files(head)
	changes := snapshot{}
	for path, f := range before {
		if _, ok := after[path]; !ok {
			changes[path] = File{Content: f.Content, Mode: f.Mode, Delete: true}
		}
	}
	for path, f := range after {
		if before[path] != f {
			changes[path] = f
		}
	}
	return changes
}

// diff lists changes as the API does, with a moved file as one rename.
func (o objects) diff(base, head string) []object {
	before := o.files(o.mergeBase(base, head))
	changes := o.changes(base, head)
	paths := slices.Sorted(maps.Keys(changes))
	items := map[string]object{}
	for _, path := range paths {
		items[path] = object{"filename": path, "sha": changes[path].sha(), "status": "modified"}
		if _, ok := before[path]; !ok {
			items[path]["status"] = "added"
		}
	}
	for _, old := range paths {
		if !changes[old].Delete {
			continue
		}
		items[old]["status"] = "removed"
		for _, path := range paths {
			if items[path]["status"] == "added" && changes[path].Content == changes[old].Content {
				items[path]["status"] = "renamed"
				items[path]["previous_filename"] = old
				delete(items, old)
				break
			}
		}
	}
	diff := []object{}
	for _, path := range slices.Sorted(maps.Keys(items)) {
		diff = append(diff, items[path])
	}
	return diff
}

// entries lists one level of a snapshot, and makes its folders known as trees.
func (o objects) entries(files snapshot) []object {
	entries := []object{}
	folders := map[string]snapshot{}
	for _, path := range slices.Sorted(maps.Keys(files)) {
		f := files[path]
		name, rest, nested := strings.Cut(path, "/")
		switch {
		case nested && folders[name] == nil:
			folders[name] = snapshot{rest: f}
		case nested:
			folders[name][rest] = f
		case f.Mode == Submodule:
			entries = append(entries, object{"path": name, "mode": f.Mode, "type": "commit", "sha": f.sha()})
		default:
			blob := object{"path": name, "mode": f.Mode, "type": "blob", "sha": f.sha(), "size": len(f.Content)}
			entries = append(entries, blob)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(folders)) {
		sha := hash("tree", fmt.Sprintf("%#v", folders[name]))
		o.trees[sha] = folders[name]
		entries = append(entries, object{"path": name, "mode": "040000", "type": "tree", "sha": sha})
	}
	return entries
}

// legalRef follows git check-ref-format.
func legalRef(ref string) bool {
	for part := range strings.SplitSeq(ref, "/") {
		if part == "" || part[0] == '.' || strings.HasSuffix(part, ".lock") {
			return false
		}
	}
	badRune := func(r rune) bool { return r <= ' ' || strings.ContainsRune("~^:?*[\\\x7f", r) }
	badSequence := strings.HasSuffix(ref, ".") || strings.Contains(ref, "..") || strings.Contains(ref, "@{")
	return len(ref) <= 255 && !badSequence && !strings.ContainsFunc(ref, badRune)
}
