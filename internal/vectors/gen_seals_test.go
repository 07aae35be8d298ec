package vectors

import (
	"crypto"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// The cases about sealed commits. The generator makes git's objects itself.

func gitHash(kind, content string) []byte {
	return sum(crypto.SHA1, fmt.Sprintf("%s %d\x00%s", kind, len(content), content))
}

// tree returns the hash of the tree that holds these files.
func (f files) tree() []byte {
	// Git sorts a folder as if its name ended in a slash.
	entries, folders := map[string]string{}, map[string]files{}
	for path, text := range f {
		if name, rest, isFolder := strings.Cut(path, "/"); isFolder {
			folders[name] = files{rest: text}.and(folders[name])
		} else {
			entries[name] = fmt.Sprintf("100644 %s\x00%s", name, gitHash("blob", text))
		}
	}
	for name, inside := range folders {
		entries[name+"/"] = fmt.Sprintf("40000 %s\x00%s", name, inside.tree())
	}
	var content strings.Builder
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		content.WriteString(entries[name])
	}
	return gitHash("tree", content.String())
}

// child returns the next commit, with some files written over this one's. The zero commit has no parent to give.
func (c commit) child(changed files, message string) commit {
	all := files{}.and(c.Files).and(changed)
	text := fmt.Sprintf("tree %x\n", all.tree())
	if c.Hash != "" {
		text += "parent " + c.Hash + "\n"
	}
	const who = "b <b@b.test> 1780272000 +0000"
	text += fmt.Sprintf("author %s\ncommitter %[1]s\n\n%s\n", who, message)
	return commit{fmt.Sprintf("%x", gitHash("commit", text)), text, all}
}

// seal returns the message that seals a change to this commit.
func (c commit) seal(k key, domain string, changed files) string {
	block := k.block(domain, object{"base": c.Hash, "tree": fmt.Sprintf("%x", c.Files.and(changed).tree())})
	return fmt.Sprint("Update flyway records\n\nFlyway-Seal: ", block["signature"])
}

func sealCases() []sealCase {
	root := func(h history) commit { return commit{}.child(h.published().and(files{"README.md": "b\n"}), "Start") }
	sealed := func(expect, name string, base commit, k key, changed files) sealCase {
		return sealCase{name, expect, []commit{base}, base.child(changed, base.seal(k, "commit", changed))}
	}
	base, note := root(start), files{"flyway/dismissed/x.yaml": "x\n"}
	later, more := base.child(files{"flyway/dismissed/y.yaml": "y\n"}, "Go on"), note.and(files{".gitignore": "x\n"})
	rotated := ruled.then(b3, b2, nil)
	return []sealCase{
		sealed("valid", "our own records", base, b, more),
		sealed("valid", "by the key that a rotation brings", base, b2, start.then(b2, b, nil).published()),
		sealed("valid", "under a rule, by the key alone", root(ruled), b2, note),
		sealed("valid", "by the key that an approved rotation brings",
			root(ruled), b3, rotated.approvedBy(ann, bob).published()),
		sealed("bad-seal", "another key", base, b.using(e), note),
		sealed("bad-seal", "by a key that only the commit publishes", base, b2, history{key: b2}.published()),
		sealed("bad-seal", "by the key that a rotation ends", base, b, start.then(b2, b, nil).published()),
		sealed("bad-seal", "by the key that a loss brings",
			base, b2, start.then(b2, nobody, object{"reason": "lost"}).published()),
		sealed("bad-seal", "by the key that an unapproved rotation brings", root(ruled), b3, rotated.published()),
		{"another domain", "bad-seal", []commit{base}, base.child(note, base.seal(b, "export", note))},
		{"another tree", "bad-seal", []commit{base}, base.child(more, base.seal(b, "commit", note))},
		{"the default branch has gone on",
			"bad-seal", []commit{base, later}, base.child(note, base.seal(b, "commit", note))},
		{"it does not descend from its base", "bad-seal", []commit{base, later},
			base.child(later.Files.and(note), later.seal(b, "commit", note))},
		sealed("not-records", "another file", base, b, note.and(files{"README.md": "c\n"})),
	}
}
