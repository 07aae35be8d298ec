package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/clone"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/store"
	"github.com/murmurations-ai/flyway-go/transport/git"
)

// A RecognizeRequest is the input of [Session.Recognize].
type RecognizeRequest struct {
	Peer        string `json:"peerDid" jsonschema:"The peer's DID, its repository's path, or its name once recognized."`
	Note        string `json:"note,omitempty" jsonschema:"Why we trust it. This is signed into the entry."`
	Branch      string `json:"branch,omitempty" jsonschema:"The branch to read on github.com."`
	Since       string `json:"since,omitempty" jsonschema:"Also accept its signals from this earlier date or time."`
	Fingerprint string `json:"fingerprint,omitempty" jsonschema:"Refuse unless the peer has this fingerprint."`

	// Force accepts a key that the old one did not endorse, or replaces a damaged entry.
	Force bool `json:"-"`
	// ByAgent refuses a git URL, a peer that a person has unrecognized, and anyone under a rule.
	ByAgent bool `json:"-"`
}

// A RecognizeReport has the peer's entry, and what became of its keys.
type RecognizeReport struct {
	peers.Peer
	Again     bool             `json:"again"`
	KeyChange *keyChange       `json:"keyChange,omitempty"`
	Stale     bool             `json:"stale,omitempty"`
	Followed  []peers.KeyEntry `json:"followed,omitempty"`
	Displaced []peers.KeyEntry `json:"displaced,omitempty"`
}

// A keyChange is a change of key that was accepted by force.
type keyChange struct {
	Old     string `json:"oldKey"`
	New     string `json:"newKey"`
	Signals int    `json:"signalsNoLongerValid"`
}

// Recognize pins the key of a peer, given by a DID, a path, a git URL or, if it is
// recognized already, its name.
func (s *Session) Recognize(ctx context.Context, req RecognizeRequest) (*RecognizeReport, error) {
	since, err := parseSince(req.Since)
	if err != nil {
		return nil, err
	}
	if req.ByAgent {
		if rule, err := s.m.People(ctx, s.m.DID()); err != nil || rule != nil {
			return nil, cmp.Or(err, errors.New("we name our people, so only a person recognizes anyone, "+
				"with: flyway recognize <git URL, path or DID>"))
		}
	}
	named, err := s.recognizedByName(ctx, req.Peer)
	if err != nil {
		return nil, err
	}
	if named != nil {
		req.Peer = named.DID.String()
	}
	// RecognizeFolder reads a folder's identity for itself, but reading it here marks
	// a failure as the peer's.
	identity, gitURL, err := s.peerIdentity(ctx, req)
	if err != nil && named != nil && named.GitURL == "" {
		return s.followInFolder(ctx, named.DID, req, err)
	}
	if err != nil {
		return nil, outsideError{err}
	}
	if req.Fingerprint == "" && !strings.HasPrefix(req.Peer, "did:") {
		if err := s.checkAnnouncedBy(ctx, identity.DID(), req.Peer); err != nil {
			return nil, err
		}
	}
	if _, _, onGitHub := identity.DID().GitHubRepo(); req.Branch != "" && !onGitHub {
		return nil, Usagef("a branch is only for a peer on github.com, and %s is not one", identity.DID())
	}
	opts := &flyway.RecognizeOptions{
		Note:          req.Note,
		Since:         since,
		Fingerprint:   req.Fingerprint,
		Force:         req.Force,
		KeepWithdrawn: req.ByAgent,
		Branch:        req.Branch,
		GitURL:        gitURL,
	}
	var got *peers.Recognition
	if s.w.isFolder(req.Peer) {
		got, err = s.m.RecognizeFolder(ctx, s.w.Path(req.Peer), opts)
	} else {
		got, err = s.m.Recognize(ctx, identity, opts)
	}
	if err != nil {
		return nil, err
	}
	return recognizeReport(got), nil
}

func recognizeReport(got *peers.Recognition) *RecognizeReport {
	r := &RecognizeReport{
		Peer:      got.Peer,
		Again:     got.Again,
		Stale:     got.Stale,
		Followed:  got.Followed,
		Displaced: got.Displaced,
	}
	if c := got.KeyChange; c != nil && c.Old.Public != nil {
		r.KeyChange = &keyChange{c.Old.String(), c.New.String(), c.Signals}
	}
	return r
}

// recognizedByName returns the peer whose name an argument is. It returns nil for a DID,
// a git URL, or the path of a repository.
func (s *Session) recognizedByName(ctx context.Context, arg string) (*peers.Peer, error) {
	// A name such as "ops:north" has git's form host:path. One that looks more like an address
	// than that is never taken for a name, or a peer could get what was meant for another's URL.
	mayBeName := !strings.ContainsAny(arg, `./\@`) && strings.Contains(arg, ":") && s.IsPeerName(ctx, arg)
	if !s.w.isFolder(arg) && !mayBeName {
		return nil, nil
	}
	ref, err := s.peer(ctx, arg)
	if errors.Is(err, peers.ErrUnrecognized) {
		return nil, outsideError{err} // the usual remedy is the command that has just failed
	}
	if err != nil || ref.folder != "" {
		return nil, err
	}
	trust, err := s.m.Peers().Load(ctx)
	if err != nil {
		return nil, err
	}
	peer, err := trust.Peer(ctx, ref.did)
	if errors.Is(err, peers.ErrUnrecognized) {
		return nil, fmt.Errorf("%q is %s, and %w", arg, ref.did, peers.ErrWithdrawn)
	}
	return &peer, err
}

// followInFolder recognizes again a peer that could not be resolved, and may be known only by
// its folder. The library keeps that path to itself, and reads there only to follow keys.
func (s *Session) followInFolder(
	ctx context.Context, id flyway.DID, req RecognizeRequest, unresolved error,
) (*RecognizeReport, error) {
	if plain := (RecognizeRequest{Peer: req.Peer, ByAgent: req.ByAgent}); req != plain {
		return nil, outsideError{fmt.Errorf("%w; if the peer is in a folder, give its path", unresolved)}
	}
	got, err := s.m.Follow(ctx, id)
	if err != nil {
		return nil, outsideError{err}
	}
	return recognizeReport(got), nil
}

// isFolder reports whether an argument is a path, and neither a DID nor a git URL.
func (w *Workspace) isFolder(arg string) bool {
	_, err := git.ParseURL(arg, w.Dir)
	return !strings.HasPrefix(arg, "did:") && errors.Is(err, git.ErrNotURL)
}

// GitHubDID returns the DID that the HTTPS address of a repository on github.com
// spells. Recognizing such an address is recognizing that DID, and does not aim git at it.
func GitHubDID(address string) (id flyway.DID, ok bool) {
	id, err := did.FromRepoURL(address)
	if err != nil || !strings.HasPrefix(address, "https://") {
		return flyway.DID{}, false
	}
	_, _, ok = id.GitHubRepo()
	return id, ok
}

// peerIdentity reads the identity that a request names. If the request gives a git
// URL, it also returns that URL in the form to store, which has no credentials.
func (s *Session) peerIdentity(ctx context.Context, req RecognizeRequest) (*peers.Identity, string, error) {
	if strings.HasPrefix(req.Peer, "did:") {
		id, err := did.Parse(req.Peer)
		if err != nil {
			return nil, "", err
		}
		identity, err := s.resolve(ctx, id, req.Branch)
		return identity, "", err
	}
	if id, ok := GitHubDID(req.Peer); ok {
		// The address is read with git, and stored, only if the peer has moved: back here from
		// another git URL, or here from a repository whose DID it has kept.
		known, _ := s.entryOf(ctx, id)
		if known.GitURL == "" || req.ByAgent {
			identity, err := s.resolve(ctx, id, req.Branch)
			if !errors.Is(err, did.ErrInvalid) || req.ByAgent {
				return identity, "", err
			}
		}
	}
	if s.w.isFolder(req.Peer) {
		identity, err := inRepository(ctx, s.w.Path(req.Peer), peers.ReadIdentity)
		return identity, "", err
	}
	gitURL, err := git.ParseURL(req.Peer, s.w.Dir)
	switch {
	case err != nil:
		return nil, "", err
	case req.ByAgent:
		return nil, "", errors.New("only a person can name a git URL, with: flyway recognize <git URL>")
	case req.Branch != "":
		return nil, "", errors.New("a git URL is read at its default branch, so --branch does not go with one")
	}
	fetchFrom := gitURL
	if strings.Contains(req.Peer, "://") {
		fetchFrom = req.Peer // any credentials in it are used for this one fetch
	}
	identity, err := s.w.git().Identity(ctx, fetchFrom)
	return identity, gitURL, err
}

// entryOf returns what we have pinned for a peer.
func (s *Session) entryOf(ctx context.Context, id flyway.DID) (peers.Peer, error) {
	trust, err := s.m.Peers().Load(ctx)
	if err != nil {
		return peers.Peer{}, err
	}
	return trust.Peer(ctx, id)
}

// resolve fetches the identity of a DID. For a peer that we recognized before, it
// uses the same git URL or branch as then, unless a branch is given.
func (s *Session) resolve(ctx context.Context, id flyway.DID, branch string) (*peers.Identity, error) {
	known, err := s.entryOf(ctx, id)
	// A missing or damaged entry is written anew, but an unreadable one may name a git URL.
	if _, unreadable := errors.AsType[*store.ReadError](err); unreadable {
		return nil, err
	}
	if known.GitURL == "" || branch != "" {
		opts := did.ResolveOptions{AllowPrivate: s.w.AllowPrivate, Branch: cmp.Or(branch, known.Branch)}
		return peers.Resolve(ctx, id, opts)
	}
	found, err := s.w.git().Identity(ctx, known.GitURL)
	if err == nil && found.DID() != id {
		return nil, fmt.Errorf("%s now holds the identity of %s, not of %s", known.GitURL, found.DID(), id)
	}
	return found, err
}

// An UnrecognizeRequest is the input of [Session.Unrecognize].
type UnrecognizeRequest struct {
	Peer   string
	Reason string
}

// Unrecognize ends our trust in a peer.
func (s *Session) Unrecognize(ctx context.Context, req UnrecognizeRequest) (*peers.Withdrawal, error) {
	peer, err := s.knownPeer(ctx, req.Peer)
	if err != nil {
		return nil, err
	}
	record, err := s.m.Unrecognize(ctx, peer.did, req.Reason)
	if err != nil {
		return nil, err
	}
	record.Path = s.w.Path(record.Path)
	return record, nil
}

// checkAnnouncedBy refuses to recognize an identity at an address that only another peer has said
// it has moved to. That peer could put a copy of anyone's identity there, and so get their signals.
func (s *Session) checkAnnouncedBy(ctx context.Context, found flyway.DID, address string) error {
	announcers, err := clone.Announcers(ctx, s.m.Inbox(), address)
	// Other damage than a failure to read may be what recognizing is to mend.
	if _, unreadable := errors.AsType[*store.ReadError](err); unreadable {
		return err
	}
	if len(announcers) == 0 || slices.Contains(announcers, found) {
		return nil
	}
	return fmt.Errorf("%s has said that it moved there, but the identity there is that of %s, so nothing was changed; "+
		"ask the first for its right address. If you do mean the second, add --fingerprint <THEIRS>",
		announcers[0], found)
}
