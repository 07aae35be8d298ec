package did

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"

	"github.com/murmurations-ai/flyway-go/internal/codec"
	"github.com/murmurations-ai/flyway-go/internal/fetch"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/record"
)

var (
	// ErrNotFound means that the server answered, and has no such file. Failing to
	// get an answer is never this error.
	ErrNotFound = fetch.ErrNotFound
	// ErrPrivateAddress means that a request would have gone to a loopback, private
	// or link-local address, and was not sent.
	ErrPrivateAddress = fetch.ErrPrivateAddress
)

const (
	documentFile  = ".well-known/did.json"
	statementFile = "flyway/entity-statement.json"
	mainBranch    = "main"
)

// ResolveOptions say how to fetch. Every fetch is HTTPS, and is given 10 seconds
// and 5 redirects.
type ResolveOptions struct {
	// HTTPClient supplies TLS settings and the like; it may be nil. Unless
	// AllowPrivate is set, its proxy is not used, and its Transport must be nil or
	// an [*http.Transport] that dials only through DialContext.
	HTTPClient *http.Client
	// AllowPrivate turns off the check of the address that is dialled, and so
	// permits a proxy or any RoundTripper.
	AllowPrivate bool
	// Branch is where to read a repository on github.com. If it is empty, main is
	// tried, then the repository's default branch. Other hosts have no branches.
	Branch string
}

// A Resolution is what a DID publishes.
type Resolution struct {
	Document *Document
	// Statement is entity-statement.json. It has not been parsed or verified.
	Statement []byte
	// URL is where the document was asked for.
	URL string
	// Base is the URL, ending in a slash, under which flyway/ is published.
	Base string
}

// Resolve fetches a DID's document, checks that it names that DID, and fetches
// the entity statement beside it. The error wraps [ErrNotFound] if either file
// is missing, [ErrInvalid] if the document is not the DID's, or
// [ErrPrivateAddress].
//
// For a DID with a path, the document is did.json under that path or, failing
// that, .well-known/did.json under it, where a repository has it.
func Resolve(ctx context.Context, id DID, opts ResolveOptions) (*Resolution, error) {
	if id.IsZero() {
		return nil, fmt.Errorf("%w: it is missing", ErrInvalid)
	}
	r := resolver{id, fetch.Client{HTTP: opts.HTTPClient, AllowPrivate: opts.AllowPrivate}}
	found, err := r.resolve(ctx, opts.Branch)
	if err != nil {
		return nil, fmt.Errorf("resolving %s: %w", id, err)
	}
	return found, nil
}

// A resolver fetches what one DID publishes.
type resolver struct {
	id     DID
	client fetch.Client
}

// A site is a document that was fetched, and the base URL of its statement.
type site struct {
	base, url string
	document  *Document
}

func (r resolver) resolve(ctx context.Context, branch string) (*Resolution, error) {
	s, err := r.locate(ctx, branch)
	if err != nil {
		return nil, err
	}
	doc := s.document
	if doc.id != r.id {
		return nil, fmt.Errorf("%s: %w document: it is the document of %s", s.url, ErrInvalid, doc.id)
	}
	statement, err := r.client.Get(ctx, s.base+statementFile, limits.Record)
	if err != nil {
		return nil, fmt.Errorf("it has a DID document, but its flyway entity statement could not be read: %w", err)
	}
	return &Resolution{Document: doc, Statement: statement, URL: s.url, Base: s.base}, nil
}

func (r resolver) fetchDocument(ctx context.Context, base, file string) (site, error) {
	address := base + file
	data, err := r.client.Get(ctx, address, limits.Record)
	if err != nil {
		return site{}, err
	}
	doc, err := ParseDocument(data)
	if err != nil {
		return site{}, fmt.Errorf("%s: %w", address, err)
	}
	return site{base, address, doc}, nil
}

// locate finds the DID's document. On GitHub it reads the given branch or, if there is
// none, main and then the repository's default branch.
func (r resolver) locate(ctx context.Context, branch string) (site, error) {
	owner, repo, onGitHub := r.id.GitHubRepo()
	if !onGitHub {
		return r.fetchFromHost(ctx)
	}
	repo = owner + "/" + repo
	s, missing := r.fetchFromBranch(ctx, repo, cmp.Or(branch, mainBranch))
	if branch != "" || !errors.Is(missing, ErrNotFound) {
		return s, missing
	}
	branch, askErr := r.defaultBranch(ctx, repo)
	if branch == mainBranch {
		return site{}, missing
	}
	// GitHub's API allows few anonymous calls, so asking for the default branch may
	// have failed. The name HEAD works without the API, but is not documented. So it
	// is the last resort, and finding nothing there does not prove that there is no
	// document.
	s, err := r.fetchFromBranch(ctx, repo, cmp.Or(branch, "HEAD"))
	switch {
	case askErr == nil || !errors.Is(err, ErrNotFound):
		return s, err
	case errors.Is(askErr, ErrNotFound):
		return site{}, fmt.Errorf("%w: the repository does not exist or is private", missing)
	default:
		return site{}, fmt.Errorf("main has no %s and the default branch is unknown, so name the branch: %w",
			documentFile, askErr)
	}
}

// fetchFromHost fetches the document from the DID's own host. For a DID with a path,
// did:web puts it at did.json under that path. A repository that is served as it is
// has it in .well-known instead, so that is tried second.
func (r resolver) fetchFromHost(ctx context.Context) (site, error) {
	path := r.id.Path()
	base := "https://" + strings.Replace(path, portMark, ":", 1) + "/"
	if !strings.Contains(path, "/") {
		return r.fetchWellKnown(ctx, base)
	}
	// Static hosts answer for a missing file with 404, with 403 or with a web page.
	s, first := r.fetchDocument(ctx, base, "did.json")
	_, noAnswer := errors.AsType[net.Error](first)
	unreachable := noAnswer || ctx.Err() != nil || errors.Is(first, ErrPrivateAddress)
	if first == nil || unreachable {
		return s, first
	}
	s, second := r.fetchWellKnown(ctx, base)
	if second == nil {
		return s, nil
	}
	// Only one of the two errors is wrapped, so that the result is ErrNotFound only if
	// both files are missing.
	const hint = "a repository on a git host is named by its git URL, not by its DID"
	if errors.Is(first, ErrNotFound) {
		return site{}, fmt.Errorf("%s; %w; %s", first.Error(), second, hint)
	}
	return site{}, fmt.Errorf("%w; %s; %s", first, second.Error(), hint)
}

// fetchWellKnown fetches .well-known/did.json under base.
func (r resolver) fetchWellKnown(ctx context.Context, base string) (site, error) {
	s, err := r.fetchDocument(ctx, base, documentFile)
	if errors.Is(err, ErrNotFound) {
		err = fmt.Errorf("%w (some hosts hide folders that start with a dot: "+
			"on GitHub Pages, the publisher must add a file named .nojekyll)", err)
	}
	return s, err
}

// fetchFromBranch fetches the document from a branch of the GitHub repository
// "owner/name".
func (r resolver) fetchFromBranch(ctx context.Context, repo, branch string) (site, error) {
	parts := strings.Split(branch, "/")
	for i, part := range parts {
		// Git allows none of these, and a server may read them as steps to another repository.
		if part == "" || part[0] == '.' || strings.Contains(part, `\`) {
			return site{}, fmt.Errorf("%s is not a branch name", record.Quote(branch))
		}
		parts[i] = url.PathEscape(part)
	}
	base := "https://raw.githubusercontent.com/" + repo + "/" + strings.Join(parts, "/") + "/"
	return r.fetchDocument(ctx, base, documentFile)
}

// defaultBranch asks GitHub's API for a repository's default branch.
func (r resolver) defaultBranch(ctx context.Context, repo string) (string, error) {
	address := "https://api.github.com/repos/" + repo
	data, err := r.client.Get(ctx, address, limits.Record)
	if err != nil {
		return "", err
	}
	tree, err := codec.ParseJSON(data, limits.Record)
	if err != nil {
		return "", fmt.Errorf("%s: %w", address, err)
	}
	field := record.Read(tree, nil).Key("default_branch")
	branch := field.Text()
	if err := field.Err(); err != nil {
		return "", fmt.Errorf("%s: %w", address, err)
	}
	return branch, nil
}
