package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/store"
	"github.com/murmurations-ai/flyway-go/transport/git"
)

type recognizeRequest struct {
	Peer        string `json:"peerDid" jsonschema:"The peer's DID, or the path of its repository."`
	Note        string `json:"note,omitempty" jsonschema:"Why we trust it. This is signed into the entry."`
	Branch      string `json:"branch,omitempty" jsonschema:"The branch to read on github.com."`
	Since       string `json:"since,omitempty" jsonschema:"Also accept its signals from this earlier date or time."`
	Fingerprint string `json:"fingerprint,omitempty" jsonschema:"Refuse unless the peer has this fingerprint."`

	force         bool
	keepWithdrawn bool // set for an MCP client, which may name no git URL either
}

func (a *app) recognizeCommand() *cobra.Command {
	var req recognizeRequest
	cmd := &cobra.Command{
		Use:   "recognize <path, DID or git URL>",
		Short: "Trust a peer's key",
		Long: `Pin a peer's key, so that its signals verify and you can send to it.
This is the only act of trust. Compare fingerprints with the peer by some other channel.
Run it again to follow the peer's changes of key. A path is kept as a route to the peer.`,
		Example: `  flyway recognize ../design --note "Our design circle"
  flyway recognize did:web:github.com:acme:design --since 2026-07-01`,
		Args: one("a path, a DID or a git URL"),
		RunE: a.opened(func(ctx context.Context, m *flyway.Murmuration, args []string) (report, error) {
			req.Peer = args[0]
			return a.recognize(ctx, m, req)
		}),
	}
	f := cmd.Flags()
	f.StringVar(&req.Note, "note", "", "why you trust this peer; signed into the entry")
	f.StringVar(&req.Branch, "branch", "", "the branch to read on github.com (default: main, else the default branch)")
	f.StringVar(&req.Since, "since", "", "also accept signals sent from this earlier `TIME`")
	f.StringVar(&req.Fingerprint, "fingerprint", "", "refuse unless the peer has this fingerprint")
	f.BoolVar(&req.force, "force", false, "accept a key that the old one did not endorse, or replace a damaged entry")
	a.privateFlag(cmd, "allow-private-host")
	return cmd
}

func (a *app) recognize(ctx context.Context, m *flyway.Murmuration, req recognizeRequest) (report, error) {
	since, err := parseSince(req.Since)
	if err != nil {
		return nil, err
	}
	opts := flyway.RecognizeOptions{
		Note: req.Note, Since: since, Fingerprint: req.Fingerprint, Force: req.force, KeepWithdrawn: req.keepWithdrawn, Branch: req.Branch,
	}
	peer, err := a.identity(ctx, m, req, &opts)
	if err != nil {
		return nil, peerError{err}
	}
	var r *peers.Recognition
	if a.isFolder(req.Peer) {
		r, err = m.RecognizeFolder(ctx, a.path(req.Peer), &opts)
	} else {
		r, err = m.Recognize(ctx, peer, &opts)
	}
	if err != nil {
		return nil, err
	}
	result := recognizeReport{Peer: r.Peer, Again: r.Again, Stale: r.Stale, Followed: r.Followed, Displaced: r.Displaced}
	if c := r.KeyChange; c != nil {
		result.KeyChange = &keyChange{c.Old.String(), c.New.String(), c.Signals}
	}
	return result, nil
}

// isFolder reports whether an argument is a path, and neither a DID nor a git URL.
func (a *app) isFolder(arg string) bool {
	_, err := git.ParseURL(arg, a.dir)
	return !strings.HasPrefix(arg, "did:") && errors.Is(err, git.ErrNotURL)
}

// identity reads the peer's identity, and notes in opts a git URL that it came from.
func (a *app) identity(ctx context.Context, m *flyway.Murmuration, req recognizeRequest, opts *flyway.RecognizeOptions) (*peers.Identity, error) {
	if strings.HasPrefix(req.Peer, "did:") {
		id, err := did.Parse(req.Peer)
		if err != nil {
			return nil, err
		}
		return a.resolve(ctx, m, id, req.Branch)
	}
	if id, err := did.FromRepoURL(req.Peer); err == nil && strings.HasPrefix(req.Peer, "https://") {
		if _, _, onGitHub := id.GitHubRepo(); onGitHub {
			return a.resolve(ctx, m, id, req.Branch)
		}
	}
	url, err := git.ParseURL(req.Peer, a.dir)
	switch {
	case a.isFolder(req.Peer):
		return inRepository(ctx, a.path(req.Peer), peers.ReadIdentity)
	case err != nil:
		return nil, err
	case req.keepWithdrawn:
		return nil, errors.New("only a person can name a git URL, with: flyway recognize <git URL>")
	case req.Branch != "":
		return nil, errors.New("a git URL is read at its default branch, so --branch does not go with one")
	}
	if opts.GitURL = url; strings.Contains(req.Peer, "://") {
		url = req.Peer // any credentials in it serve this once
	}
	return git.New(git.Options{Logger: a.logger()}).Identity(ctx, url)
}

// resolve reads a DID from where we recognized it before, if we did.
func (a *app) resolve(ctx context.Context, m *flyway.Murmuration, id flyway.DID, branch string) (*peers.Identity, error) {
	var known peers.Peer
	trust, err := m.Peers().Load(ctx)
	if err == nil {
		known, err = trust.Peer(ctx, id)
	}
	// A missing or damaged entry is written anew, but an unreadable one may name a git URL.
	if _, unreadable := errors.AsType[*store.ReadError](err); unreadable {
		return nil, err
	}
	if known.GitURL == "" || branch != "" {
		return peers.Resolve(ctx, id, did.ResolveOptions{AllowPrivate: a.allowPrivate, Branch: cmp.Or(branch, known.Branch)})
	}
	found, err := git.New(git.Options{Logger: a.logger()}).Identity(ctx, known.GitURL)
	if err == nil && found.DID() != id {
		return nil, fmt.Errorf("%s now holds the identity of %s, not of %s", known.GitURL, found.DID(), id)
	}
	return found, err
}

type recognizeReport struct {
	peers.Peer
	Again     bool             `json:"again"`
	KeyChange *keyChange       `json:"keyChange,omitempty"`
	Stale     bool             `json:"stale,omitempty"`
	Followed  []peers.KeyEntry `json:"followed,omitempty"`
	Displaced []peers.KeyEntry `json:"displaced,omitempty"`
}

type keyChange struct {
	Old     string `json:"oldKey"`
	New     string `json:"newKey"`
	Signals int    `json:"signalsNoLongerValid"`
}

func (r recognizeReport) print(p *printer) {
	switch {
	case r.Stale:
		p.linef("That is a stale copy of %s, older than the key history that we follow. Its keys were not taken.", r.DID)
	case r.Again:
		p.linef("Recognized %s again, with the same key", r.DID)
	default:
		p.linef("Recognized %s", r.DID)
	}
	printIdentity(p, r.Name, r.Mode, r.Fingerprint, r.InboxURL)
	p.linef("  since:       %s", timestamp(r.RecognizedAt))
	if r.GitURL != "" {
		p.linef("  git:         %s", r.GitURL)
	}
	for _, e := range r.Displaced {
		p.linef("  displaced:   %s", describeEntry(e))
	}
	for _, e := range r.Followed {
		p.linef("  followed:    %s", describeEntry(e))
	}
	if !r.Again && r.KeyChangedBy == peers.FollowedTheft {
		p.linef("A key of this peer was stolen. For what that touches, run: flyway check, and flyway status")
	}
	if c := r.KeyChange; c != nil {
		p.linef("  old key:     %s", c.Old)
		p.linef("  new key:     %s", c.New)
		p.linef("%s on file stopped verifying. What is on file stays as history, unless its key was declared stolen.", count(c.Signals, "signal"))
	}
}

func (a *app) unrecognizeCommand() *cobra.Command {
	var reason string
	cmd := &cobra.Command{
		Use:               "unrecognize <DID>",
		Short:             "Withdraw your trust in a peer",
		Long:              "Sign a withdrawal, after which nothing more from the peer is valid. What is on file stays\nas history, and agreements stand: to close them, use exit.",
		Example:           `  flyway unrecognize did:web:github.com:acme:design --reason "The circle has closed."`,
		Args:              one("the peer's DID"),
		ValidArgsFunction: a.completePeers,
		RunE: a.opened(func(ctx context.Context, m *flyway.Murmuration, args []string) (report, error) {
			peer, err := a.peer(ctx, m, args[0])
			if err != nil {
				return nil, err
			}
			w, err := m.Unrecognize(ctx, peer.did, reason)
			if err != nil {
				return nil, err
			}
			w.Path = a.path(w.Path)
			return withdrawalReport{w}, nil
		}),
	}
	cmd.Flags().StringVar(&reason, "reason", "", "why; signed into the withdrawal")
	return cmd
}

type withdrawalReport struct{ *peers.Withdrawal }

func (r withdrawalReport) print(p *printer) {
	p.linef("Unrecognized %s", r.Peer)
	p.linef("  wrote %s", r.Path)
}
