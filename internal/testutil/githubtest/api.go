package githubtest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

// An object is a JSON object.
type object = map[string]any

type reply struct {
	status int
	body   any
}

func (r reply) send(w http.ResponseWriter) {
	w.Header().Set("Content-Type", "application/json; charset=utf-8")
	w.WriteHeader(r.status)
	if r.body != nil {
		_ = json.NewEncoder(w).Encode(r.body)
	}
}

func refuse(status int, message string) reply { return reply{status, object{"message": message}} }

func notFound() reply { return refuse(http.StatusNotFound, "Not Found") }

// invalid is GitHub's 422 with a cause in its list of errors.
func invalid(cause object) reply {
	return reply{http.StatusUnprocessableEntity, object{"message": "Validation Failed", "errors": []object{cause}}}
}

func badRequest() reply { return refuse(http.StatusUnprocessableEntity, "Invalid request.") }

// An exchange is one request by a known actor, about a repository that it can see.
type exchange struct {
	*http.Request
	header http.Header // of the reply
	origin string      // the scheme and host by which the client knows the API
	actor  *actor
	repo   *Repo
	git    objects
}

func (s *Server) routes() *http.ServeMux {
	mux := http.NewServeMux()
	mux.Handle("/", s.handler(func(exchange) reply { return notFound() }))
	mux.Handle("GET /user", s.handler(exchange.user))
	for route, serve := range map[string]func(exchange) reply{
		"GET ":                               exchange.getRepo,
		"POST /forks":                        exchange.fork,
		"GET /git/ref/heads/{branch...}":     exchange.getRef,
		"POST /git/refs":                     exchange.createRef,
		"DELETE /git/refs/heads/{branch...}": exchange.deleteRef,
		"GET /git/commits/{sha}":             exchange.getCommit,
		"GET /git/trees/{sha}":               exchange.getTree,
		"GET /git/blobs/{sha}":               exchange.getBlob,
		"GET /contents/{path...}":            exchange.getContents,
		"PUT /contents/{path...}":            exchange.putContents,
		"GET /compare/{range...}":            exchange.compare,
		"GET /pulls":                         exchange.listPulls,
		"POST /pulls":                        exchange.createPull,
		"GET /pulls/{number}":                onPull(exchange.getPull),
		"GET /pulls/{number}/files":          onPull(exchange.listFiles),
		"GET /issues/{number}/comments":      onPull(exchange.listComments),
		"POST /issues/{number}/comments":     onPull(exchange.createComment),
		"PATCH /issues/comments/{id}":        exchange.changeComment,
		"DELETE /issues/comments/{id}":       exchange.changeComment,
	} {
		method, path, _ := strings.Cut(route, " ")
		mux.Handle(method+" /repos/{owner}/{name}"+path, s.handler(serve))
		mux.Handle(method+" /repositories/{repo}"+path, s.handler(serve))
	}
	return mux
}

func (s *Server) handler(serve func(exchange) reply) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		defer s.lock()()
		x := exchange{Request: r, header: w.Header(), origin: s.URL(), git: s.git}
		if r.Host == apiHost {
			x.origin = "https://" + apiHost
		}
		s.admit(x, serve).send(w)
	})
}

// admit makes the checks that apply to every request, finds its actor and repository, and
// calls serve. Unlike GitHub, it wants a token for reading too, so that a test notices a
// missing one.
func (s *Server) admit(x exchange, serve func(exchange) reply) reply {
	scheme, token, _ := strings.Cut(x.Header.Get("Authorization"), " ")
	x.actor = s.tokens[token]
	switch {
	case x.UserAgent() == "":
		return refuse(http.StatusForbidden, "Request forbidden by administrative rules. "+
			"Please make sure your request has a User-Agent header")
	case !slices.Contains([]string{"", "2022-11-28", "2026-03-10"}, x.Header.Get("X-GitHub-Api-Version")):
		return refuse(http.StatusBadRequest, "Unsupported API version")
	case token == "":
		return refuse(http.StatusUnauthorized, "Requires authentication")
	case x.actor == nil || scheme != "Bearer" && scheme != "token":
		return refuse(http.StatusUnauthorized, "Bad credentials")
	}
	name := x.PathValue("owner") + "/" + x.PathValue("name")
	if id, err := strconv.Atoi(x.PathValue("repo")); err == nil && id >= 0 && id < len(s.byID) {
		name = s.byID[id].name
	} else if name == "/" && x.PathValue("repo") == "" {
		return serve(x) // the route names no repository
	}
	x.repo = s.repos[strings.ToLower(name)]
	switch {
	case x.repo == nil || !x.repo.visible(x.actor):
		return notFound()
	case !strings.EqualFold(x.repo.name, name):
		// The repository was renamed.
		rest := strings.TrimPrefix(x.URL.RequestURI(), "/repos/"+name)
		x.header.Set("Location", fmt.Sprintf("%s/repositories/%d%s", x.origin, x.repo.id, rest))
		if x.Method == http.MethodGet {
			return refuse(http.StatusMovedPermanently, "Moved Permanently")
		}
		return refuse(http.StatusTemporaryRedirect, "Moved Permanently")
	case x.repo.settings.Archived && x.Method != http.MethodGet && !strings.HasSuffix(x.URL.Path, "/forks"):
		return refuse(http.StatusForbidden, "Repository was archived so is read-only.")
	}
	return serve(x)
}

func (x exchange) decode(into any) bool { return json.NewDecoder(x.Body).Decode(into) == nil }

// denied is the answer to a write that the token may not make.
func (x exchange) denied() reply {
	switch {
	case x.actor.app:
		return refuse(http.StatusForbidden, "Resource not accessible by integration")
	case x.actor.confined:
		return refuse(http.StatusForbidden, "Resource not accessible by personal access token")
	default:
		return notFound()
	}
}

// page returns the part of a list that the query asks for.
func (x exchange) page(items []object) reply {
	query := x.URL.Query()
	size, err := strconv.Atoi(query.Get("per_page"))
	if err != nil || size < 1 {
		size = 30
	}
	size = min(size, 100)
	n, _ := strconv.Atoi(query.Get("page"))
	n = max(n, 1)
	if n*size < len(items) {
		query.Set("page", strconv.Itoa(n+1))
		x.header.Set("Link", fmt.Sprintf(`<%s%s?%s>; rel="next"`, x.origin, x.URL.EscapedPath(), query.Encode()))
	}
	start, end := min((n-1)*size, len(items)), min(n*size, len(items))
	// The copy makes an empty page [] in JSON, and not null.
	return reply{http.StatusOK, append([]object{}, items[start:end]...)}
}

func account(login string) object {
	if strings.HasSuffix(login, "[bot]") {
		return object{"login": login, "type": "Bot"}
	}
	return object{"login": login, "type": "User"}
}

func (x exchange) user() reply {
	if x.actor.app {
		return x.denied()
	}
	return reply{http.StatusOK, account(x.actor.login)}
}

func (x exchange) describe(r *Repo) object {
	o := object{
		"id": r.id, "full_name": r.name, "owner": account(r.owner()), "fork": r.parent != nil,
		"default_branch": r.settings.DefaultBranch, "private": r.settings.Private, "archived": r.settings.Archived,
		"has_pull_requests": !r.settings.NoPulls, "pull_request_creation_policy": "all",
	}
	if r.settings.CollaboratorsOnly {
		o["pull_request_creation_policy"] = "collaborators_only"
	}
	if !r.settings.NoPermissions {
		o["permissions"] = object{"pull": !x.actor.app, "push": r.member(x.actor)}
	}
	return o
}

func (x exchange) getRepo() reply { return reply{http.StatusOK, x.describe(x.repo)} }

func (x exchange) fork() reply {
	switch {
	case x.actor.confined:
		return x.denied()
	case x.repo.settings.NoForks:
		return refuse(http.StatusForbidden, "The repository exists, but forking is disabled.")
	case len(x.repo.branches) == 0:
		return refuse(http.StatusForbidden, "The repository exists, but it contains no Git content. "+
			"Empty repositories cannot be forked.")
	}
	return reply{http.StatusAccepted, x.describe(x.repo.fork(x.actor.login))}
}
