package courier

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/receipt"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/internal/records"
	"github.com/murmurations-ai/flyway-go/transport"
)

// Routes are the transports that a caller has. Any may be nil. Every signal, on
// its first attempt and on each later one, takes the first of these that applies:
//
//  1. Via.
//  2. The route in its receipt, which is stored before each attempt. If that is
//     none of these transports, a folder or [transport.None], the error is [transport.ErrNoRoute].
//     If we have since recognized the peer by a new git URL, Git takes its place: see [Courier.takesNewURL].
//  3. Default.
//  4. Git, if we recognized the peer by a git URL. If that is on GitHub, and we have
//     chosen a folder instead for every signal so far, only once it has been asked for.
//     An HTTPS address on GitHub, for a DID that is there, only says where rule 7 goes.
//  5. Inbox, if the peer has an inbox URL.
//  6. The peer's [Courier.Folder].
//  7. GitHub, if the peer's DID is there. If we have used a folder with the peer, or
//     may have, this applies only once a pull request to it has been asked for.
//
// Others may read a pull request or a branch, and a signal whose stored route is
// lost may have been meant to be private. So such a signal never reaches GitHub
// unasked. It takes a git URL elsewhere only after rule 6, and not at all if a
// note says that its sender chose another way.
//
// Receipts are unsigned, so a stored route is only a transport's name and a local
// folder, which must hold the recipient's identity. Every address on a network
// comes from the recipient's DID or our recognition of it.
type Routes struct {
	// Via is the caller's choice for this signal.
	Via transport.Transport
	// Default is its choice for all others.
	Default transport.Transport
	// Inbox carries a parcel to its InboxURL, and Git to its GitURL.
	Inbox, Git transport.Transport
	// GitHub opens a pull request in the repository that the recipient's DID names.
	GitHub transport.Tracker
	// NoGitHubDefault turns off rule 7, and rule 4 for a repository on GitHub.
	NoGitHubDefault bool
}

// public reports whether others may read what the transport delivers.
func (r Routes) public(via transport.Transport) bool {
	return named(r.GitHub, via.Name()) || named(r.Git, via.Name())
}

func named(via transport.Transport, name string) bool { return via != nil && via.Name() == name }

// A route is what is stored of a transport. Its zero value is no route.
type route struct{ transport, folder string }

// routeIn returns the way that a signal was last to go, from its receipt.
func routeIn(r transport.Receipt, from did.DID, id string) route {
	folder, ok := strings.CutSuffix(r.Ref, filepath.FromSlash("/"+inbox.Path(from, id)))
	if !ok || r.Transport != transport.FolderName {
		folder = ""
	}
	return route{r.Transport, safeFolder(folder)}
}

// A routing is what the choice of a route depends on, apart from the [Routes].
type routing struct {
	to recipient
	// signal is nil when the question is about one that has yet to be signed.
	signal *inbox.Signal
	stored route
	// moved is whether the recipient has a new git URL since that route was stored.
	moved bool
	// isNew is whether the signal has just been asked for, and so cannot have lost a route.
	isNew bool
}

// routingOf returns the routing of a signal whose receipt is last.
func routingOf(s *inbox.Signal, to recipient, last transport.Receipt) routing {
	return routing{to: to, signal: s, stored: routeIn(last, s.From(), s.ID()), moved: receipt.Moved(last, to.gitURL)}
}

// pickRoute applies the rules of [Routes]. It writes nothing, and uses no network.
func (c *Courier) pickRoute(ctx context.Context, r Routes, q routing) (transport.Transport, error) {
	// Rule 1.
	if r.Via != nil {
		return r.Via, nil
	}

	// Rule 2.
	follows, err := c.takesNewURL(ctx, r, q)
	if err != nil {
		return nil, err
	}
	if follows {
		return r.Git, nil
	}
	if r.usable(q.to, q.stored.transport) {
		return c.storedRoute(ctx, r, q)
	}

	// Rule 3.
	if r.Default != nil && (q.isNew || !r.public(r.Default)) {
		return r.Default, nil
	}

	// Rule 4.
	hasGit := r.Git != nil && q.to.gitURL != "" && !q.to.takesPullRequestsAtURL()
	gitIsOnGitHub := q.to.gitIsOnGitHub()
	var onlyFolders bool
	if hasGit && gitIsOnGitHub && q.isNew {
		if onlyFolders, err = c.choseOnlyFolders(ctx, q); err != nil {
			return nil, err
		}
	}
	if hasGit && q.isNew && !onlyFolders && (!gitIsOnGitHub || !r.NoGitHubDefault) {
		return r.Git, nil
	}

	// Rule 5.
	if r.Inbox != nil && q.to.inboxURL != "" {
		return r.Inbox, nil
	}

	// Rule 6.
	folder, err := c.Folder(ctx, q.to.did)
	if err != nil {
		return nil, err
	}
	if folder != "" {
		return transport.ToDir(folder), nil
	}

	if !q.to.recognized {
		return nil, noRoute("we hold no recognition of %s, and so no address", q.to.did)
	}

	// Rule 4, for a signal whose route is lost.
	if hasGit && !gitIsOnGitHub {
		private, err := c.hasMark(ctx, layout.PrivateMark(q.to.did, q.signal.ID()))
		if err != nil {
			return nil, err
		}
		if !private {
			return r.Git, nil
		}
	}

	// Rule 7.
	switch onGitHub := r.GitHub != nil && q.to.onGitHub(); {
	case !hasGit && !onGitHub:
		return nil, noRoute("%s has no git URL, inbox URL or known folder", q.to.did)
	case !q.isNew:
		return nil, noRoute("none is on file for it, and others may read a branch or a pull request")
	case r.NoGitHubDefault, onlyFolders:
		return nil, noRoute("%s has no inbox URL or known folder, and GitHub is not used unless asked for", q.to.did)
	}
	private, err := c.keptOffGitHub(ctx, r.GitHub.Name(), q)
	if err != nil {
		return nil, err
	}
	if private {
		return nil, noRoute("we may only ever have used a folder with %s, and none is known here", q.to.did)
	}
	return r.GitHub, nil
}

// usable reports whether a stored transport is a way to reach the recipient. One
// for which the recipient has no address is not.
func (r Routes) usable(to recipient, name string) bool {
	switch {
	case named(r.GitHub, name):
		return to.onGitHub()
	case named(r.Default, name):
		return true
	case named(r.Git, name):
		return to.gitURL != ""
	case named(r.Inbox, name):
		return to.inboxURL != ""
	default:
		return name != ""
	}
}

// storedRoute is rule 2. A signal whose folder has moved follows the peer to its new one.
func (c *Courier) storedRoute(ctx context.Context, r Routes, q routing) (transport.Transport, error) {
	for _, via := range []transport.Transport{r.Default, r.Inbox, r.Git, r.GitHub, transport.None()} {
		if named(via, q.stored.transport) {
			return via, nil
		}
	}
	folder := q.stored.folder
	if q.stored.transport == transport.FolderName && transport.OwnerOf(ctx, transport.ToDir(folder)) != q.to.did {
		known, err := c.Folder(ctx, q.to.did)
		if err != nil {
			return nil, err
		}
		if known != "" {
			folder = known
		}
	}
	if folder == "" {
		return nil, noRoute("it was to go by %s, which cannot be repeated from here", record.Quote(q.stored.transport))
	}
	return transport.ToDir(folder), nil
}

func noRoute(format string, args ...any) error {
	return fmt.Errorf("%w: %s: resend it, and name a transport or a folder",
		transport.ErrNoRoute, fmt.Sprintf(format, args...))
}

// HasRoute reports whether a new signal to a peer would have a route. It uses no
// network, and does not say that the route works. A peer that is not recognized has
// none, although an ending may still reach it.
func (c *Courier) HasRoute(ctx context.Context, to did.DID, routes Routes) (bool, error) {
	peer, err := c.recipient(ctx, to, false)
	if err == nil {
		_, err = c.pickRoute(ctx, routes, routing{to: peer, isNew: true})
	}
	if errors.Is(err, transport.ErrNoRoute) || records.Untrusted(err) {
		return false, nil
	}
	return err == nil, err
}

// CheckRoute returns nil if [Courier.Resend] would have a route for a delivery. It
// uses no network. The error wraps [transport.ErrNoRoute] if there is none or its folder has
// moved, and [peers.ErrUnrecognized] or [peers.ErrBadRecognition] if the signal may
// not go to its recipient. Any other error is a failure to read.
func (c *Courier) CheckRoute(ctx context.Context, d transport.Delivery, routes Routes) error {
	s := d.Signal
	if s == nil {
		return errNotOurs
	}
	to, err := c.recipient(ctx, s.To(), isEnding(s))
	if err != nil {
		return err
	}
	via, err := c.pickRoute(ctx, routes, routingOf(s, to, d.Receipt))
	if folder := folderOf(via); folder != "" {
		return transport.Folder(folder).Check(ctx, s.To())
	}
	return err
}
