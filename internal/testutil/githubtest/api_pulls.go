package githubtest

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

const (
	maxTitle = 256
	maxBody  = 65536
)

// onPull adapts a handler that needs the pull request whose number is in the path.
func onPull(serve func(exchange, *pull) reply) func(exchange) reply {
	return func(x exchange) reply {
		n, err := strconv.Atoi(x.PathValue("number"))
		if err != nil || n < 1 || n > len(x.repo.pulls) {
			return notFound()
		}
		return serve(x, x.repo.refresh(x.repo.pulls[n-1]))
	}
}

// summary is a pull request as lists give it: with merged_at, and without merged.
func (x exchange) summary(p *pull) object {
	owner, _, _ := strings.Cut(p.Head, ":")
	head := object{"label": p.Head, "ref": p.branch, "sha": p.HeadSHA, "user": account(owner), "repo": nil}
	if p.from != nil {
		head["repo"] = x.describe(p.from)
	}
	o := object{
		"number": p.Number, "html_url": p.URL, "title": p.Title, "body": p.Body, "user": account(p.Author),
		"state": p.State, "merged_at": nil, "head": head,
		"base": object{"ref": p.Base, "sha": p.baseSHA, "user": account(x.repo.owner()), "repo": x.describe(x.repo)},
	}
	if p.State == "merged" {
		o["state"], o["merged_at"] = "closed", "2026-09-01T00:00:00Z"
	}
	return o
}

func (x exchange) getPull(p *pull) reply {
	o := x.summary(p)
	o["merged"] = p.State == "merged"
	o["changed_files"] = len(x.git.diff(p.baseSHA, p.HeadSHA))
	return reply{http.StatusOK, o}
}

func (x exchange) listFiles(p *pull) reply {
	files := x.git.diff(p.baseSHA, p.HeadSHA)
	return x.page(files[:min(len(files), 3000)])
}

func (x exchange) listPulls() reply {
	if x.repo.settings.NoPulls {
		return notFound()
	}
	state := cmp.Or(x.URL.Query().Get("state"), "open")
	owner, branch, filtered := strings.Cut(x.URL.Query().Get("head"), ":") // a bare branch is ignored
	var pulls []object
	for _, p := range slices.Backward(x.repo.pulls) {
		o := x.summary(x.repo.refresh(p))
		stateMatches := state == "all" || state == o["state"]
		headMatches := p.branch == branch && strings.EqualFold(p.Head, owner+":"+branch)
		if stateMatches && (headMatches || !filtered) {
			pulls = append(pulls, o)
		}
	}
	return x.page(pulls)
}

func (x exchange) createPull() reply {
	in := struct {
		Title, Body, Head, Base string
		CanModify               bool `json:"maintainer_can_modify"`
	}{CanModify: true}
	if !x.decode(&in) || in.Title == "" {
		return badRequest()
	}
	if utf8.RuneCountInString(in.Title) > maxTitle || utf8.RuneCountInString(in.Body) > maxBody {
		return badRequest()
	}
	from, branch := x.repo, in.Head
	if owner, rest, ok := strings.Cut(in.Head, ":"); ok {
		from, branch = x.repo.inNetwork(owner), rest
	}
	custom := func(message string) reply { return invalid(object{"code": "custom", "message": message}) }
	settings := x.repo.settings
	switch {
	case settings.NoPulls:
		return notFound()
	case x.actor.confined && !x.repo.writable(x.actor):
		return x.denied()
	case settings.CollaboratorsOnly && !x.repo.writable(x.actor):
		return custom("must be a collaborator")
	case x.repo.branches[in.Base] == "":
		return invalid(object{"field": "base", "code": "invalid"})
	case from == nil || from.branches[branch] == "":
		return invalid(object{"field": "head", "code": "invalid"})
	case from != x.repo && in.CanModify && !from.writable(x.actor):
		return invalid(object{"field": "fork_collab", "code": "custom"})
	case len(x.git.ahead(x.repo.branches[in.Base], from.branches[branch])) == 0:
		return custom("No commits between " + in.Base + " and " + in.Head)
	}
	for _, p := range x.repo.pulls {
		if p.State == "open" && p.from == from && p.branch == branch && p.Base == in.Base {
			return custom("A pull request already exists for " + p.Head + ".")
		}
	}
	p := x.repo.open(from, branch, Pull{Title: in.Title, Body: in.Body, Author: x.actor.login, Base: in.Base})
	return reply{http.StatusCreated, x.getPull(p).body}
}

func (c Comment) object() object {
	return object{"id": c.ID, "body": c.Body, "user": account(c.Author)}
}

func (x exchange) listComments(p *pull) reply {
	var comments []object
	for _, c := range p.Comments {
		comments = append(comments, c.object())
	}
	return x.page(comments)
}

func (x exchange) commentBody() (string, bool) {
	var in struct{ Body string }
	ok := x.decode(&in)
	return in.Body, ok && in.Body != "" && utf8.RuneCountInString(in.Body) <= maxBody
}

func (x exchange) createComment(p *pull) reply {
	if x.actor.confined && !x.repo.writable(x.actor) {
		return x.denied()
	}
	body, ok := x.commentBody()
	if !ok {
		return badRequest()
	}
	return reply{http.StatusCreated, x.repo.comment(p, x.actor.login, body).object()}
}

// changeComment edits or deletes a comment. Whoever can write to the repository may do
// that to anyone's.
func (x exchange) changeComment() reply {
	named := func(c Comment) bool { return strconv.FormatInt(c.ID, 10) == x.PathValue("id") }
	for _, p := range x.repo.pulls {
		i := slices.IndexFunc(p.Comments, named)
		switch {
		case i < 0:
			continue
		case !x.repo.writable(x.actor) && (x.actor.confined || p.Comments[i].Author != x.actor.login):
			return x.denied()
		case x.Method == http.MethodDelete:
			p.Comments = slices.Delete(p.Comments, i, i+1)
			return reply{status: http.StatusNoContent}
		}
		body, ok := x.commentBody()
		if !ok {
			return badRequest()
		}
		p.Comments[i].Body = body
		return reply{http.StatusOK, p.Comments[i].object()}
	}
	return notFound()
}
