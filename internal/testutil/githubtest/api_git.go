package githubtest

import (
	"cmp"
	"encoding/base64"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"
)

func empty() reply { return refuse(http.StatusConflict, "Git Repository is empty.") }

// hasData is false for an empty repository, and for a fork that is still being made.
func (r *Repo) hasData() bool { return len(r.branches) > 0 && r.pending == 0 }

// resolve returns the commit that a SHA, a branch or "owner:branch" names, or "".
func (r *Repo) resolve(ref string) string {
	if owner, branch, ok := strings.Cut(ref, ":"); ok {
		if other := r.inNetwork(owner); other != nil {
			return other.find(branch)
		}
		return ""
	}
	if _, ok := r.s.git.commits[ref]; ok {
		return ref
	}
	return r.find(ref)
}

// find returns a branch's tip, or "" if the branch is missing or too new.
func (r *Repo) find(branch string) string {
	if r.unseen[branch] > 0 {
		r.unseen[branch]--
		return ""
	}
	return r.branches[branch]
}

// clashes reports whether git would need one name as both a file and a folder.
func (r *Repo) clashes(branch string) bool {
	for other := range r.branches {
		if strings.HasPrefix(branch, other+"/") || strings.HasPrefix(other, branch+"/") {
			return true
		}
	}
	return false
}

// bringsWorkflow reports whether a commit has a workflow file that no branch has.
func (r *Repo) bringsWorkflow(sha string) bool {
	tips := slices.Collect(maps.Values(r.branches))
	for name, f := range r.s.git.files(sha) {
		has := func(tip string) bool { return r.s.git.files(tip)[name] == f }
		if strings.HasPrefix(name, ".github/workflows/") && !slices.ContainsFunc(tips, has) {
			return true
		}
	}
	return false
}

func (x exchange) getRef() reply {
	if !x.repo.hasData() {
		x.repo.pending = max(x.repo.pending-1, 0)
		return empty()
	}
	sha := x.repo.find(x.PathValue("branch"))
	if sha == "" {
		return notFound()
	}
	return reply{http.StatusOK, describeRef(x.PathValue("branch"), sha)}
}

func describeRef(branch, sha string) object {
	return object{"ref": "refs/heads/" + branch, "object": object{"type": "commit", "sha": sha}}
}

func (x exchange) createRef() reply {
	var in struct{ Ref, SHA string }
	if !x.decode(&in) {
		return badRequest()
	}
	branch, isBranch := strings.CutPrefix(in.Ref, "refs/heads/")
	_, exists := x.git.commits[in.SHA]
	// A stale fork knows only the commits on its own branches.
	known := !x.repo.settings.Stale
	for _, tip := range x.repo.branches {
		known = known || x.git.history(tip)[in.SHA]
	}
	switch {
	case !x.repo.writable(x.actor):
		return x.denied()
	case !x.repo.hasData():
		return empty()
	case !isBranch || !legalRef(in.Ref):
		return refuse(http.StatusUnprocessableEntity, in.Ref+" is not a valid ref name.")
	case !exists:
		return refuse(http.StatusUnprocessableEntity, "Object does not exist")
	case !known, !x.actor.workflow && x.repo.bringsWorkflow(in.SHA):
		return notFound()
	case x.repo.branches[branch] != "":
		return refuse(http.StatusUnprocessableEntity, "Reference already exists")
	case x.repo.clashes(branch):
		return refuse(http.StatusUnprocessableEntity, "Reference update failed")
	}
	x.repo.branches[branch] = in.SHA
	x.repo.unseen[branch] = x.repo.settings.RefLag
	return reply{http.StatusCreated, describeRef(branch, in.SHA)}
}

func (x exchange) deleteRef() reply {
	branch := x.PathValue("branch")
	switch {
	case !x.repo.writable(x.actor):
		return x.denied()
	case x.repo.find(branch) == "":
		return refuse(http.StatusUnprocessableEntity, "Reference does not exist")
	}
	delete(x.repo.branches, branch)
	return reply{status: http.StatusNoContent}
}

func (x exchange) getCommit() reply {
	sha := x.PathValue("sha")
	c, ok := x.git.commits[sha]
	if !ok {
		return notFound()
	}
	return reply{http.StatusOK, object{"sha": sha, "message": c.message, "tree": object{"sha": TreeOf(sha)}}}
}

// TreeOf returns the hash that the server gives for a commit's tree.
func TreeOf(commit string) string { return hash("tree", commit) }

func (x exchange) getTree() reply {
	files, ok := x.git.trees[x.PathValue("sha")]
	if !ok {
		files = x.git.files(x.repo.resolve(x.PathValue("sha")))
	}
	if files == nil {
		return notFound()
	}
	return reply{http.StatusOK, object{"tree": x.git.entries(files), "truncated": false}}
}

// encoded is base64 in lines of 60 characters.
func encoded(content string) string {
	var b strings.Builder
	for line := range slices.Chunk([]byte(content), 45) {
		b.WriteString(base64.StdEncoding.EncodeToString(line) + "\n")
	}
	return b.String()
}

func (x exchange) getBlob() reply {
	content, ok := x.git.blobs[x.PathValue("sha")]
	if !ok {
		return notFound()
	}
	return reply{http.StatusOK, object{
		"sha": x.PathValue("sha"), "size": len(content), "encoding": "base64", "content": encoded(content),
	}}
}

func (x exchange) getContents() reply {
	name := x.PathValue("path")
	files := x.git.files(x.repo.resolve(cmp.Or(x.URL.Query().Get("ref"), x.repo.settings.DefaultBranch)))
	f, ok := files[name]
	if !ok {
		var listing []object
		for other := range files {
			if strings.HasPrefix(other, name+"/") {
				listing = append(listing, object{"path": other})
			}
		}
		if listing == nil {
			return notFound()
		}
		return reply{http.StatusOK, listing}
	}
	// As on GitHub, a symlink to a file in the repository is followed.
	if target, ok := files[path.Join(path.Dir(name), f.Content)]; ok && f.Mode == Symlink {
		f = target
	}
	kind := cmp.Or(map[string]string{Symlink: "symlink", Submodule: "submodule"}[f.Mode], "file")
	o := object{"type": kind, "path": name, "sha": f.sha(), "size": len(f.Content), "encoding": "none", "content": ""}
	if len(f.Content) <= 1_000_000 {
		o["encoding"], o["content"] = "base64", encoded(f.Content)
	}
	return reply{http.StatusOK, o}
}

func (x exchange) putContents() reply {
	var in struct {
		Message, Branch, SHA string
		Content              []byte
	}
	if !x.decode(&in) || in.Message == "" || in.Content == nil {
		return badRequest()
	}
	name := x.PathValue("path")
	branch := cmp.Or(in.Branch, x.repo.settings.DefaultBranch)
	tip := x.repo.find(branch)
	old, exists := x.git.files(tip)[name]
	switch {
	case !x.repo.writable(x.actor):
		return x.denied()
	case tip == "" || !x.repo.hasData():
		return refuse(http.StatusNotFound, "Branch "+branch+" not found")
	case exists && in.SHA == "":
		return refuse(http.StatusUnprocessableEntity, "Invalid request.\n\n\"sha\" wasn't supplied.")
	case exists && in.SHA != old.sha():
		return refuse(http.StatusConflict, name+" does not match "+in.SHA)
	case x.repo.settings.Rule != "":
		return refuse(http.StatusConflict, "Repository rule violations found\n\n"+x.repo.settings.Rule+"\n\n")
	}
	f := File{Content: string(in.Content)}
	x.repo.branches[branch] = x.git.commit(snapshot{name: f}, tip)
	body := object{"content": object{"path": name, "sha": f.sha()}, "commit": object{"sha": x.repo.branches[branch]}}
	if exists {
		return reply{http.StatusOK, body}
	}
	return reply{http.StatusCreated, body}
}

func (x exchange) compare() reply {
	from, to, _ := strings.Cut(x.PathValue("range"), "...")
	base, head := x.repo.resolve(from), x.repo.resolve(to)
	// Across forks, only the names of branches are documented.
	_, fromCommit := x.git.commits[from]
	if base == "" || head == "" || fromCommit && strings.Contains(to, ":") {
		return notFound()
	}
	common := x.git.mergeBase(base, head)
	if common == "" {
		return refuse(http.StatusNotFound, "No common ancestor between "+from+" and "+to+".")
	}
	commits := []object{}
	for _, sha := range x.git.ahead(base, head) {
		parents := []object{}
		for _, parent := range x.git.commits[sha].parents {
			parents = append(parents, object{"sha": parent})
		}
		commits = append(commits, object{"sha": sha, "parents": parents})
	}
	files := x.git.diff(base, head)
	return reply{http.StatusOK, object{
		"merge_base_commit": object{"sha": common},
		"ahead_by":          len(commits),
		"behind_by":         len(x.git.ahead(head, base)),
		"total_commits":     len(commits),
		"commits":           commits[:min(len(commits), 250)],
		"files":             files[:min(len(files), 300)],
	}}
}
