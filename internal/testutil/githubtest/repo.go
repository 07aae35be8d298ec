package githubtest

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// A Repo is a repository. Its methods act as its owner would, without the API.
type Repo struct {
	s        *Server
	id       int
	name     string
	settings Settings
	branches map[string]string
	parent   *Repo
	pending  int            // how many more reads of a ref find a new fork empty
	unseen   map[string]int // for each new branch, how many more requests miss it
	pulls    []*pull
}

// Settings are how a repository behaves. A change of DefaultBranch renames that branch.
type Settings struct {
	DefaultBranch     string
	Private, Archived bool
	NoForks, NoPulls  bool
	CollaboratorsOnly bool
	// Writers and Readers are the logins with access, besides the owner.
	Writers, Readers []string
	// NoPermissions leaves the permissions out of the repository's description.
	NoPermissions bool
	// ForkLag is how many reads of a ref a new fork answers with 409.
	ForkLag int
	// Stale makes a fork refuse a ref at a commit that none of its branches has.
	Stale bool
	// RefLag is how many requests that name a new branch do not find it. Forks inherit it.
	RefLag int
	// Rule is what a ruleset says in refusing every commit made through the API,
	// such as [SignedCommits].
	Rule string
}

// SignedCommits is the [Settings.Rule] that demands signatures.
const SignedCommits = "Commits must have verified signatures."

// A Pull is a pull request as it stands.
type Pull struct {
	Number                   int
	URL, Title, Body, Author string
	// State is "open", "closed" or "merged".
	State string
	// Head is "owner:branch", and Base a branch.
	Head, HeadSHA, Base string
	// Files are those that it adds or changes.
	Files    map[string]string
	Comments []Comment
}

// A Comment is one on a pull request.
type Comment struct {
	ID           int64
	Author, Body string
}

// A pull is a [Pull] with what the server needs to keep it up to date.
type pull struct {
	Pull
	from    *Repo // nil once that is deleted
	branch  string
	baseSHA string
}

// CreateRepo creates "owner/name", public, with files on the branch main. With
// no files it is empty.
func (s *Server) CreateRepo(name string, files map[string]string) *Repo {
	s.mu.Lock()
	r := s.create(name)
	s.mu.Unlock()
	if len(files) > 0 {
		r.Push(files)
	}
	return r
}

func (s *Server) create(name string) *Repo {
	r := &Repo{
		s:        s,
		id:       len(s.byID),
		name:     name,
		settings: Settings{DefaultBranch: "main"},
		branches: map[string]string{},
		unseen:   map[string]int{},
	}
	s.repos[strings.ToLower(name)] = r
	s.byID = append(s.byID, r)
	return r
}

// Repo returns the repository "owner/name", or nil.
func (s *Server) Repo(name string) *Repo {
	defer s.lock()()
	return s.repos[strings.ToLower(name)]
}

func (r *Repo) owner() string {
	owner, _, _ := strings.Cut(r.name, "/")
	return owner
}

func (r *Repo) tip() string { return r.branches[r.settings.DefaultBranch] }

// Configure changes the settings.
func (r *Repo) Configure(change func(*Settings)) {
	defer r.s.lock()()
	old := r.settings.DefaultBranch
	change(&r.settings)
	if tip, ok := r.branches[old]; ok {
		delete(r.branches, old)
		r.branches[r.settings.DefaultBranch] = tip
	}
}

// Rename moves the repository to "owner/name". The old name redirects.
func (r *Repo) Rename(name string) {
	defer r.s.lock()()
	r.name = name
	r.s.repos[strings.ToLower(name)] = r
}

// Delete removes the repository. Its pull requests to others are closed.
func (r *Repo) Delete() {
	defer r.s.lock()()
	delete(r.s.repos, strings.ToLower(r.name))
	if r.parent == nil {
		return
	}
	for _, p := range r.parent.pulls {
		if p.from == r {
			r.parent.refresh(p)
			p.from = nil
			if p.State == "open" {
				p.State = "closed"
			}
		}
	}
	r.parent = nil
}

// Push commits files to the default branch, and leaves the others there.
func (r *Repo) Push(files map[string]string) {
	changes := snapshot{}
	for path, content := range files {
		changes[path] = File{Content: content}
	}
	r.Commit("", changes)
}

// Commit commits to a branch, and returns the commit. An empty name is the
// default branch, which is also where a new branch starts.
func (r *Repo) Commit(branch string, changes map[string]File) string {
	defer r.s.lock()()
	branch = cmp.Or(branch, r.settings.DefaultBranch)
	r.branches[branch] = r.s.git.commit(changes, cmp.Or(r.branches[branch], r.tip()))
	return r.branches[branch]
}

// SetMessage gives a commit a message. Unlike in git, its hash stays.
func (r *Repo) SetMessage(sha, message string) {
	defer r.s.lock()()
	c := r.s.git.commits[sha]
	c.message = message
	r.s.git.commits[sha] = c
}

// Reset forces a branch to a commit.
func (r *Repo) Reset(branch, sha string) {
	defer r.s.lock()()
	r.branches[branch] = sha
}

// Branches returns the names of the branches, sorted.
func (r *Repo) Branches() []string {
	defer r.s.lock()()
	return slices.Sorted(maps.Keys(r.branches))
}

// DeleteBranch removes a branch.
func (r *Repo) DeleteBranch(branch string) {
	defer r.s.lock()()
	delete(r.branches, branch)
}

// Sync discards a fork's own commits, and brings it up to date with its parent.
func (r *Repo) Sync() {
	defer r.s.lock()()
	r.branches[r.settings.DefaultBranch] = r.parent.tip()
}

// Files returns the files of the default branch.
func (r *Repo) Files() map[string]string {
	defer r.s.lock()()
	return r.s.git.files(r.tip()).contents()
}

func (s snapshot) contents() map[string]string {
	contents := map[string]string{}
	for path, f := range s {
		if !f.Delete {
			contents[path] = f.Content
		}
	}
	return contents
}

// Fork returns a user's fork, which it creates if there is none.
func (r *Repo) Fork(login string) *Repo {
	defer r.s.lock()()
	return r.fork(login)
}

func (r *Repo) fork(login string) *Repo {
	if fork := r.inNetwork(login); fork != nil {
		return fork
	}
	stem := login + strings.TrimPrefix(r.name, r.owner())
	name := stem
	for n := 1; r.s.repos[strings.ToLower(name)] != nil; n++ {
		name = fmt.Sprintf("%s-%d", stem, n)
	}
	fork := r.s.create(name)
	fork.parent = r
	fork.pending = r.settings.ForkLag
	fork.settings = Settings{
		DefaultBranch: r.settings.DefaultBranch,
		Private:       r.settings.Private,
		RefLag:        r.settings.RefLag,
	}
	fork.branches[r.settings.DefaultBranch] = r.tip()
	return fork
}

// inNetwork returns whichever of r and its forks belongs to owner, or nil.
func (r *Repo) inNetwork(owner string) *Repo {
	for _, other := range r.s.byID {
		if (other == r || other.parent == r) && strings.EqualFold(other.owner(), owner) {
			return other
		}
	}
	return nil
}

// OpenPull opens a pull request from a branch of from, which is r or a fork of
// it, and returns its number. An empty base is the default branch.
func (r *Repo) OpenPull(from *Repo, branch, base string) int {
	defer r.s.lock()()
	fields := Pull{Title: branch, Author: from.owner(), Base: cmp.Or(base, r.settings.DefaultBranch)}
	return r.open(from, branch, fields).Number
}

func (r *Repo) open(from *Repo, branch string, fields Pull) *pull {
	p := &pull{Pull: fields, from: from, branch: branch}
	p.Number = len(r.pulls) + 1
	p.State = "open"
	p.Head = from.owner() + ":" + branch
	r.pulls = append(r.pulls, p)
	return r.refresh(p)
}

// refresh has an open pull request follow its branches.
func (r *Repo) refresh(p *pull) *pull {
	p.URL = fmt.Sprintf("https://github.com/%s/pull/%d", r.name, p.Number)
	if p.State == "open" {
		p.HeadSHA, p.baseSHA = p.from.branches[p.branch], r.branches[p.Base]
	}
	return p
}

// Pulls returns the pull requests, oldest first.
func (r *Repo) Pulls() []Pull {
	defer r.s.lock()()
	var pulls []Pull
	for _, p := range r.pulls {
		view := r.refresh(p).Pull
		view.Files = r.s.git.changes(p.baseSHA, p.HeadSHA).contents()
		view.Comments = slices.Clone(p.Comments)
		pulls = append(pulls, view)
	}
	return pulls
}

func (r *Repo) mustBeOpen(number int) *pull {
	r.s.t.Helper()
	if number < 1 || number > len(r.pulls) || r.pulls[number-1].State != "open" {
		r.s.t.Fatalf("%s has no open pull request %d", r.name, number)
	}
	return r.refresh(r.pulls[number-1])
}

// Merge merges an open pull request. A conflict ends the test.
func (r *Repo) Merge(number int) {
	r.s.t.Helper()
	defer r.s.lock()()
	p := r.mustBeOpen(number)
	git := r.s.git
	ours, theirs := git.changes(p.HeadSHA, p.baseSHA), git.changes(p.baseSHA, p.HeadSHA)
	for path, f := range theirs {
		if other, ok := ours[path]; ok && other != f {
			r.s.t.Fatalf("pull request %d conflicts at %s", number, path)
		}
	}
	r.branches[p.Base] = git.commit(theirs, p.baseSHA, p.HeadSHA)
	p.State = "merged"
}

// UpdateBranch merges a pull request's base into its head.
func (r *Repo) UpdateBranch(number int) {
	r.s.t.Helper()
	defer r.s.lock()()
	p := r.mustBeOpen(number)
	git := r.s.git
	p.from.branches[p.branch] = git.commit(git.changes(p.HeadSHA, p.baseSHA), p.HeadSHA, p.baseSHA)
}

// Close closes an open pull request unmerged.
func (r *Repo) Close(number int) {
	r.s.t.Helper()
	defer r.s.lock()()
	r.mustBeOpen(number).State = "closed"
}

// Comment comments on an open pull request. A login that ends in [bot] is an app's.
func (r *Repo) Comment(number int, login, body string) {
	r.s.t.Helper()
	defer r.s.lock()()
	r.comment(r.mustBeOpen(number), login, body)
}

func (r *Repo) comment(p *pull, login, body string) Comment {
	r.s.lastCommentID++
	c := Comment{r.s.lastCommentID, login, body}
	p.Comments = append(p.Comments, c)
	return c
}

// member reports whether a user's role lets them push, whatever their token.
func (r *Repo) member(a *actor) bool {
	return !a.app && (strings.EqualFold(r.owner(), a.login) || slices.Contains(r.settings.Writers, a.login))
}

// writable reports whether both the role and the token allow writing.
func (r *Repo) writable(a *actor) bool {
	roleAllows := a.app || r.member(a)
	tokenAllows := !a.confined || slices.Contains(a.writes, r)
	return roleAllows && tokenAllows
}

func (r *Repo) visible(a *actor) bool {
	reader := !a.confined && slices.Contains(r.settings.Readers, a.login)
	return !r.settings.Private || r.writable(a) || reader
}
