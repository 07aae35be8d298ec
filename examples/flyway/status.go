package main

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/inbox"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/transport"
)

func (a *app) statusCommand() *cobra.Command {
	var refresh bool
	cmd := &cobra.Command{
		Use:     "status",
		Short:   "Sum up identity, peers, agreements, inbox and outbox",
		Example: "  flyway status\n  flyway status --refresh --json",
		Args:    cobra.NoArgs,
		PreRun:  func(*cobra.Command, []string) { a.cacheBytes = 16 << 20 }, // it reads some signals several times
		RunE: a.opened(func(ctx context.Context, m *flyway.Murmuration, _ []string) (report, error) {
			return a.status(ctx, m, refresh)
		}),
	}
	cmd.Flags().BoolVar(&refresh, "refresh", false, "first ask GitHub what became of your pull requests")
	return cmd
}

type entries[T any] struct {
	Count   int `json:"count"`
	Entries []T `json:"entries"`
}

type statusReport struct {
	Cwd      string          `json:"cwd"`
	Identity *peers.Identity `json:"identity"`
	// HasKey is whether this clone can sign.
	HasKey bool `json:"hasKey"`
	// ProfileDue is whether init has yet to publish the profile that asks for notices.
	ProfileDue bool                     `json:"profileDue,omitempty"`
	Peers      entries[peers.Peer]      `json:"peers"`
	Agreements entries[inbox.Agreement] `json:"agreements"`
	Inbox      inboxCounts              `json:"inbox"`
	Outbox     outboxCounts             `json:"outbox"`
	Issues     []string                 `json:"issues"`
	// RefreshFailures is why GitHub could not be asked.
	RefreshFailures []string `json:"refreshFailures,omitempty"`
}

type inboxCounts struct {
	Total    int `json:"total"`
	Verified int `json:"verified"`
	Flagged  int `json:"flagged"`
	Held     int `json:"held"`
	Disowned int `json:"disowned"`
}

type outboxCounts struct {
	Recorded int `json:"recorded"`
	Offered  int `json:"offered"`
	Accepted int `json:"accepted"`
	Declined int `json:"declined"`
}

func (a *app) status(ctx context.Context, m *flyway.Murmuration, refresh bool) (report, error) {
	var failures []string
	if refresh {
		if err := m.Refresh(ctx); err != nil {
			failures = strings.Split(err.Error(), "\n")
		}
	}
	s, err := m.Status(ctx)
	if err != nil {
		return nil, err
	}
	hasKey, err := m.HasKey(ctx)
	if err != nil {
		s.Issues = append(s.Issues, err.Error())
	}
	return statusReport{
		HasKey:     hasKey,
		ProfileDue: s.ProfileDue,
		Cwd:        a.path("."),
		Identity:   s.Identity,
		Peers:      entries[peers.Peer]{len(s.Peers), list(s.Peers)},
		Agreements: entries[inbox.Agreement]{len(s.Agreements), s.Agreements},
		Inbox:      inboxCounts{s.Verified + s.Flagged, s.Verified, s.Flagged - s.Held - s.Disowned, s.Held, s.Disowned},
		Outbox:     outboxCounts{s.Outbox[transport.Recorded], s.Outbox[transport.Offered], s.Outbox[transport.Accepted], s.Outbox[transport.Declined]},
		Issues:     list(s.Issues), RefreshFailures: failures,
	}, nil
}

func (r statusReport) failed() bool       { return len(r.RefreshFailures) > 0 }
func (r statusReport) warnings() []string { return r.RefreshFailures }

func (r statusReport) print(p *printer) {
	id := r.Identity
	p.linef("Identity: %s", id.DID())
	printIdentity(p, id.Name(), id.Mode(), id.Fingerprint(), id.InboxURL())
	if r.HasKey {
		p.linef("  signing key: here")
	} else {
		p.linef("  signing key: not here, so this clone can only read; get the current key from whoever holds it")
	}
	if r.ProfileDue {
		p.linef("  profile:     missing or not valid, so peers send no notices")
		p.linef("  Once every clone and replica is upgraded, run: flyway init")
	}
	p.linef("Peers: %d", r.Peers.Count)
	for _, peer := range r.Peers.Entries {
		p.linef("  - %s  since %s  %s", peer.DID, timestamp(peer.RecognizedAt), peer.Name)
	}
	p.linef("Agreements: %d", r.Agreements.Count)
	for _, a := range r.Agreements.Entries {
		printAgreement(p, a)
	}
	checkCounts{Total: r.Inbox.Total, Valid: r.Inbox.Verified, Held: r.Inbox.Held, Disowned: r.Inbox.Disowned}.print(p)
	if r.Inbox.Flagged > 0 {
		p.linef("  For the causes, run: flyway check")
	}
	p.linef("Outbox: %d recorded, %d offered, %d accepted, %d declined", r.Outbox.Recorded, r.Outbox.Offered, r.Outbox.Accepted, r.Outbox.Declined)
	if r.Outbox.Recorded > 0 {
		p.linef("  To deliver what is only recorded, run: flyway resend --all")
	}
	for _, issue := range r.Issues {
		p.linef("Issue: %s", issue)
	}
}
