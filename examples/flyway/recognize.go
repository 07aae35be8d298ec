package main

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/peers"
)

type recognizeRequest struct {
	Peer        string `json:"peerDid" jsonschema:"The peer's DID, or the path of its repository."`
	Note        string `json:"note,omitempty" jsonschema:"Why we trust it. This is signed into the entry."`
	Branch      string `json:"branch,omitempty" jsonschema:"The branch to read on github.com."`
	Since       string `json:"since,omitempty" jsonschema:"Also accept its signals from this earlier date or time."`
	Fingerprint string `json:"fingerprint,omitempty" jsonschema:"Refuse unless the peer has this fingerprint."`

	force         bool
	keepWithdrawn bool
}

func (a *app) recognizeCommand() *cobra.Command {
	var req recognizeRequest
	cmd := &cobra.Command{
		Use:   "recognize <path or DID>",
		Short: "Trust a peer's key",
		Long: `Pin a peer's key, so that its signals verify and you can send to it.
This is the only act of trust. Compare fingerprints with the peer by some other channel.`,
		Example: `  flyway recognize ../design --note "Our design circle"
  flyway recognize did:web:github.com:acme:design --since 2026-07-01`,
		Args: one("a path or a DID"),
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
	f.BoolVar(&req.force, "force", false, "accept a changed key, or replace a damaged entry")
	a.privateFlag(cmd, "allow-private-host")
	return cmd
}

func (a *app) recognize(ctx context.Context, m *flyway.Murmuration, req recognizeRequest) (report, error) {
	since, err := parseSince(req.Since)
	if err != nil {
		return nil, err
	}
	peer, err := a.identity(ctx, req)
	if err != nil {
		return nil, peerError{err}
	}
	r, err := m.Recognize(ctx, peer, &flyway.RecognizeOptions{
		Note: req.Note, Since: since, Fingerprint: req.Fingerprint, Force: req.force, KeepWithdrawn: req.keepWithdrawn,
	})
	if err != nil {
		return nil, err
	}
	result := recognizeReport{Peer: r.Peer, Again: r.Again}
	if c := r.KeyChange; c != nil {
		result.KeyChange = &keyChange{c.Old.String(), c.New.String(), c.Signals}
	}
	return result, nil
}

func (a *app) identity(ctx context.Context, req recognizeRequest) (*peers.Identity, error) {
	parse := did.Parse
	switch {
	case strings.HasPrefix(req.Peer, "https://"):
		parse = did.FromRepoURL
	case !strings.HasPrefix(req.Peer, "did:"):
		return inRepository(ctx, a.path(req.Peer), peers.ReadIdentity)
	}
	id, err := parse(req.Peer)
	if err != nil {
		return nil, err
	}
	return peers.Resolve(ctx, id, did.ResolveOptions{AllowPrivate: a.allowPrivate, Branch: req.Branch})
}

type recognizeReport struct {
	peers.Peer
	Again     bool       `json:"again"`
	KeyChange *keyChange `json:"keyChange,omitempty"`
}

type keyChange struct {
	Old     string `json:"oldKey"`
	New     string `json:"newKey"`
	Signals int    `json:"signalsNoLongerValid"`
}

func (r recognizeReport) print(p *printer) {
	if r.Again {
		p.linef("Recognized %s again, with the same key", r.DID)
	} else {
		p.linef("Recognized %s", r.DID)
	}
	printIdentity(p, r.Name, r.Mode, r.Fingerprint, r.InboxURL)
	p.linef("  since:       %s", timestamp(r.RecognizedAt))
	if c := r.KeyChange; c != nil {
		p.linef("  old key:     %s", c.Old)
		p.linef("  new key:     %s", c.New)
		p.linef("%s on file stopped verifying. Agreements stand.", count(c.Signals, "signal"))
	}
}

func (a *app) unrecognizeCommand() *cobra.Command {
	var reason string
	cmd := &cobra.Command{
		Use:               "unrecognize <DID>",
		Short:             "Withdraw your trust in a peer",
		Long:              "Sign a withdrawal, after which the peer's signals no longer verify.\nAgreements stand: to close them, use exit.",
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
