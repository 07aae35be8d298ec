package transport

import (
	"context"
	"fmt"
	"path"
	"path/filepath"
	"strings"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/record"
)

// Routes are the transports that a caller has. Any may be nil. A signal takes
// the first of these that applies:
//
//  1. Via.
//  2. The route in its receipt, which is stored before each attempt. If that is
//     none of these transports, a folder or [None], the error is [ErrNoRoute].
//  3. When it is first sent: Default, Git, Inbox, then GitHub, as far as the peer
//     has an address for each. With no address, the route last used with the peer.
//  4. Later, when its route is lost: Default, then Inbox. Never a pull request,
//     which others may read, since the signal may have been meant to be private.
//
// Receipts are unsigned, so a stored route is only a transport's name and a local
// folder, which must hold the recipient's identity. Every address on a network
// comes from the recipient's DID or our recognition of it.
type Routes struct {
	// Via is the caller's choice for this signal.
	Via Transport
	// Default is its choice for all others.
	Default Transport
	// Inbox carries a parcel to its InboxURL, and Git to its GitURL.
	Inbox, Git Transport
	// GitHub opens a pull request in the repository that the recipient's DID names.
	GitHub Tracker
	// NoGitHubDefault keeps rule 3 from choosing GitHub, or Git for a repository there.
	NoGitHubDefault bool
}

// NoneName is the name of the transport [None].
const NoneName = "none"

// None returns the transport that delivers nothing, for a signal whose file a
// person hands over. Its error is [ErrHandOver], and it is never retried.
func None() Transport { return none{} }

type none struct{}

func (none) Name() string { return NoneName }

func (none) Deliver(context.Context, Parcel) (Receipt, error) {
	return Receipt{}, &Error{Permanent: true, Err: ErrHandOver}
}

// A route is what is stored of a transport. Its zero value is no route.
type route struct{ transport, folder string }

// A chooser picks the transport for a parcel, given the route in its receipt.
type chooser func(Parcel, route) (Transport, error)

// or applies rules 1 and 2, and leaves the rest to otherwise.
func (r Routes) or(otherwise func(Parcel) (Transport, error)) chooser {
	return func(p Parcel, stored route) (Transport, error) {
		switch {
		case r.Via != nil:
			return r.Via, nil
		case r.usable(p, stored):
			return r.repeat(stored)
		default:
			return otherwise(p)
		}
	}
}

// usable is false for no route, and for GitHub as the last resort for a peer
// that is not there, which was never a way to reach it.
func (r Routes) usable(p Parcel, stored route) bool {
	_, _, onGitHub := p.To.GitHubRepo()
	return stored.transport != "" && (onGitHub || !named(r.GitHub, stored.transport))
}

// repeat is rule 2.
func (r Routes) repeat(stored route) (Transport, error) {
	for _, via := range []Transport{r.Default, r.Inbox, r.Git, r.GitHub, None()} {
		if named(via, stored.transport) {
			return via, nil
		}
	}
	// On Windows, a path that starts with two separators is another host's.
	if filepath.IsAbs(stored.folder) && !strings.HasPrefix(filepath.ToSlash(stored.folder), "//") {
		return ToDir(stored.folder), nil
	}
	return nil, noRoute("it was to go by %s, which cannot be repeated from here", record.Quote(stored.transport))
}

// first is rule 3.
func (r Routes) first(p Parcel) (Transport, error) {
	barred := r.NoGitHubDefault && strings.Contains(strings.ToLower(p.GitURL), "github.com")
	switch {
	case r.Default != nil:
		return r.Default, nil
	case r.Git != nil && p.GitURL != "" && !barred:
		return r.Git, nil
	case r.Inbox != nil && p.InboxURL != "":
		return r.Inbox, nil
	case r.GitHub != nil && !r.NoGitHubDefault:
		return r.GitHub, nil
	default:
		return nil, noRoute("%s has no inbox URL, and GitHub is not used unless asked for", p.To)
	}
}

// lost is rule 4.
func (r Routes) lost(p Parcel) (Transport, error) {
	switch {
	case r.Default != nil && !named(r.GitHub, r.Default.Name()) && !named(r.Git, r.Default.Name()):
		return r.Default, nil
	case r.Inbox != nil && p.InboxURL != "":
		return r.Inbox, nil
	default:
		return nil, noRoute("none is on file for it, and %s has no inbox URL", p.To)
	}
}

func named(via Transport, name string) bool { return via != nil && via.Name() == name }

func noRoute(format string, args ...any) error {
	return fmt.Errorf("%w: %s: resend it, and name a transport or a folder", ErrNoRoute, fmt.Sprintf(format, args...))
}

// rememberRoute notes how we last sent to a peer. The note has the form of a
// receipt whose Ref is the folder, and is written only when the route changes.
func (c *Courier) rememberRoute(ctx context.Context, to did.DID, via Transport) {
	next := route{via.Name(), folderOf(via)}
	last, err := c.read(ctx, layout.LastRoute(to))
	if err == nil {
		_, err = c.update(ctx, last, func(note Receipt) (Receipt, bool) {
			return c.stamp(Receipt{State: Recorded, Ref: next.folder}, via), next != route{note.Transport, note.Ref}
		})
	}
	c.warn(ctx, layout.LastRoute(to), err)
}

// lastRoute returns how we last sent to the parcel's recipient, if we have.
func (c *Courier) lastRoute(ctx context.Context, p Parcel) (route, error) {
	note, err := c.read(ctx, layout.LastRoute(p.To))
	if err != nil || note.Transport != "" {
		return route{note.Transport, note.Ref}, err
	}
	// The first release kept no such note, so its receipts for this peer must tell.
	var latest Receipt
	var found route
	for rec, err := range c.store.List(ctx, path.Dir(note.name), limits.Record) {
		if err != nil {
			return route{}, err
		}
		id := layout.ID(rec.Name)
		if r := decodeReceipt(rec.Data); rec.Name == layout.Receipt(p.To, id) && r.At.After(latest.At) {
			latest, found = r, r.route(p.From, id)
		}
	}
	return found, nil
}
