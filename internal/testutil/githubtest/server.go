// Package githubtest is a GitHub on loopback that keeps state: repositories,
// forks, pull requests and comments. It refuses what GitHub is documented or
// reported to refuse, and has not been compared with github.com itself.
package githubtest

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
)

const (
	apiHost = "api.github.com"
	rawHost = "raw.githubusercontent.com"
)

// TB is the part of testing.TB that a server needs.
type TB interface {
	Helper()
	Fatalf(format string, args ...any)
	Cleanup(func())
}

// A Server is safe for concurrent use, and stops when its test ends.
type Server struct {
	t    TB
	http *httptest.Server
	mux  *http.ServeMux

	mu            sync.Mutex
	git           objects
	tokens        map[string]*actor
	repos         map[string]*Repo // by lower-case name, former names too
	byID          []*Repo
	lastCommentID int64
	requests      []Request
	intercept     func(Request) *Fault
}

// An actor is whom a token stands for.
type actor struct {
	login    string
	app      bool
	workflow bool // whether the token has the workflow scope
	// A confined token writes only to the repositories listed, and cannot fork.
	confined bool
	writes   []*Repo
}

// New starts an empty server.
func New(t TB) *Server {
	s := &Server{t: t, git: newObjects(), tokens: map[string]*actor{}, repos: map[string]*Repo{}}
	s.mux = s.routes()
	s.http = httptest.NewServer(http.HandlerFunc(s.serve))
	t.Cleanup(s.http.Close)
	return s
}

// URL returns the API's address, for GITHUB_API_URL.
func (s *Server) URL() string { return s.http.URL }

// Client returns a client that takes https://api.github.com,
// https://raw.githubusercontent.com and [Server.URL] here, and refuses any other address.
func (s *Server) Client() *http.Client { return &http.Client{Transport: router{s}} }

// A router sends requests for GitHub's hosts to the server.
type router struct{ *Server }

func (r router) RoundTrip(req *http.Request) (*http.Response, error) {
	origin := req.URL.Scheme + "://" + req.URL.Host
	if origin != "https://"+apiHost && origin != "https://"+rawHost && origin != r.URL() {
		if req.Body != nil {
			_ = req.Body.Close()
		}
		return nil, fmt.Errorf("githubtest: refusing to contact %s", origin)
	}
	local := req.Clone(req.Context())
	local.Host = req.URL.Host
	local.URL.Scheme = "http"
	local.URL.Host = r.http.Listener.Addr().String()
	resp, err := r.http.Client().Transport.RoundTrip(local)
	if err == nil {
		resp.Request = req
	}
	return resp, err
}

// User returns a classic token with the repo scope.
func (s *Server) User(login string) string { return s.issue("ghp_", &actor{login: login}) }

// UserWithWorkflowScope returns a classic token with the repo and workflow scopes.
func (s *Server) UserWithWorkflowScope(login string) string {
	return s.issue("ghp_", &actor{login: login, workflow: true})
}

// FineGrained returns a user's token that writes only to these repositories.
func (s *Server) FineGrained(login string, writes ...*Repo) string {
	return s.issue("github_pat_", &actor{login: login, confined: true, writes: writes})
}

// App returns an installation token that writes only to these repositories, as
// name[bot]. A workflow's GITHUB_TOKEN is App("github-actions", repo).
func (s *Server) App(name string, writes ...*Repo) string {
	return s.issue("ghs_", &actor{login: name + "[bot]", app: true, confined: true, writes: writes})
}

// issue returns a new token that stands for a.
func (s *Server) issue(prefix string, a *actor) string {
	defer s.lock()()
	token := prefix + "test" + rand.Text()
	s.tokens[token] = a
	return token
}

func (s *Server) lock() (unlock func()) {
	s.mu.Lock()
	return s.mu.Unlock
}

// A Request is one that the API received.
type Request struct {
	// N counts from 1.
	N            int
	Method, Path string
}

// Is reports whether the request has this method, and part in its path.
func (r Request) Is(method, part string) bool {
	return r.Method == method && strings.Contains(r.Path, part)
}

// Requests returns what the API has received, in order.
func (s *Server) Requests() []Request {
	defer s.lock()()
	return slices.Clone(s.requests)
}

// Writes returns the requests other than GET.
func (s *Server) Writes() []Request {
	return slices.DeleteFunc(s.Requests(), func(r Request) bool { return r.Method == http.MethodGet })
}

// A Fault replaces the reply to a request.
type Fault struct {
	// After lets the request take effect first.
	After bool
	// Status is the reply's. Zero drops the connection.
	Status  int
	Header  http.Header
	Message string
}

// RateLimited is the reply of a secondary rate limit, with a Retry-After header
// if seconds is not zero.
func RateLimited(seconds int) *Fault {
	f := &Fault{
		Status:  http.StatusForbidden,
		Header:  http.Header{},
		Message: "You have exceeded a secondary rate limit.",
	}
	if seconds != 0 {
		f.Header.Set("Retry-After", fmt.Sprint(seconds))
	}
	return f
}

// Exhausted is the reply of the primary rate limit, which ends at a Unix time.
func Exhausted(reset int64) *Fault {
	header := http.Header{"X-Ratelimit-Remaining": {"0"}, "X-Ratelimit-Reset": {fmt.Sprint(reset)}}
	return &Fault{Status: http.StatusForbidden, Header: header, Message: "API rate limit exceeded"}
}

// Intercept shows each API request to f first, which returns a fault or nil. f may call
// the methods of the server and its repositories. A nil f ends the interception.
func (s *Server) Intercept(f func(Request) *Fault) {
	defer s.lock()()
	s.intercept = f
}

// Fail answers with fault to the next requests that have this method, and part in their
// path. times says how many. It replaces the function given to [Server.Intercept].
func (s *Server) Fail(method, part string, times int, fault *Fault) {
	s.Intercept(func(r Request) *Fault {
		defer s.lock()()
		if times <= 0 || !r.Is(method, part) {
			return nil
		}
		times--
		return fault
	})
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	if r.Host == rawHost {
		s.serveRaw(w, r)
		return
	}
	s.mu.Lock()
	request := Request{N: len(s.requests) + 1, Method: r.Method, Path: r.URL.Path}
	intercept := s.intercept
	s.requests = append(s.requests, request)
	s.mu.Unlock()

	var fault *Fault
	if intercept != nil {
		fault = intercept(request)
	}
	if fault == nil {
		s.mux.ServeHTTP(w, r)
		return
	}
	if fault.After {
		s.mux.ServeHTTP(httptest.NewRecorder(), r)
	}
	if fault.Status == 0 {
		panic(http.ErrAbortHandler)
	}
	maps.Copy(w.Header(), fault.Header)
	refuse(fault.Status, cmp.Or(fault.Message, http.StatusText(fault.Status))).send(w)
}

// serveRaw plays raw.githubusercontent.com.
func (s *Server) serveRaw(w http.ResponseWriter, r *http.Request) {
	defer s.lock()()
	file, ok := s.rawFile(r.URL.Path)
	if !ok || r.Method != http.MethodGet {
		http.Error(w, "404: Not Found", http.StatusNotFound)
		return
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	fmt.Fprint(w, file.Content)
}

// rawFile finds /owner/name/branch/path in a public repository.
func (s *Server) rawFile(urlPath string) (File, bool) {
	parts := strings.SplitN(urlPath, "/", 4)
	if len(parts) != 4 {
		return File{}, false
	}
	repo := s.repos[strings.ToLower(parts[1]+"/"+parts[2])]
	if repo == nil || repo.settings.Private {
		return File{}, false
	}
	// A branch's name may have slashes, so try each branch as a prefix.
	branchAndPath := strings.TrimPrefix(parts[3], "refs/heads/")
	tips := maps.Clone(repo.branches)
	tips["HEAD"] = repo.tip()
	for branch, tip := range tips {
		path, onBranch := strings.CutPrefix(branchAndPath, branch+"/")
		if file, ok := s.git.files(tip)[path]; onBranch && ok {
			return file, true
		}
	}
	return File{}, false
}
