package main

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"net/netip"
	"strings"

	"github.com/spf13/cobra"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/store"
)

type initRequest struct {
	RepoURL    string `json:"repoUrl,omitempty" jsonschema:"Our repository. By default, the git remote."`
	DID        string `json:"did,omitempty" jsonschema:"Our did:web, in place of repoUrl."`
	SourceName string `json:"sourceName" jsonschema:"What peers will call us."`
	Mode       string `json:"mode,omitempty" jsonschema:"How present we are. By default, interactive."`
	InboxURL   string `json:"inboxUrl,omitempty" jsonschema:"The HTTPS address at which we take signals."`

	force    bool
	setInbox bool // also when the URL is empty, which removes it
}

func (a *app) identityCommands() []*cobra.Command {
	return []*cobra.Command{a.initCommand(), a.keyCommand(), a.discoverCommand(), a.recognizeCommand(), a.unrecognizeCommand()}
}

func (a *app) initCommand() *cobra.Command {
	var req initRequest
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Create this murmuration's key and identity",
		Long: `Create this murmuration's key and identity, or finish an interrupted init.
The key goes in flyway/keys/, which git is told to ignore: back it up yourself.
In an existing murmuration, publish the signed profile that asks peers for notices,
if it has none: upgrade every clone and replica first.
With only --inbox-url, change where an existing murmuration takes signals.`,
		Example: `  flyway init --repo-url https://github.com/acme/ops --source-name Ops
  flyway init --did did:web:ops.example.org --source-name Ops --inbox-url https://ops.example.org/flyway/inbox`,
		Args: cobra.NoArgs,
	}
	cmd.RunE = a.action(func(ctx context.Context, _ []string) (report, error) {
		if err := checkExpanded(a.dir, a.dir); err != nil {
			return nil, err
		}
		req.setInbox = cmd.Flags().Changed("inbox-url")
		return a.init(ctx, req)
	})
	f := cmd.Flags()
	f.StringVar(&req.RepoURL, "repo-url", "", "this repository's `URL` (default: the git remote)")
	f.StringVar(&req.DID, "did", "", "any did:web, in place of --repo-url")
	f.StringVar(&req.SourceName, "source-name", "", "what peers will call you")
	f.StringVar(&req.Mode, "mode", "", "persistent, interactive, async or ephemeral (default interactive)")
	f.StringVar(&req.InboxURL, "inbox-url", "", "the HTTPS `URL` at which you take signals")
	f.BoolVar(&req.force, "force", false, "as key rotate --lost: peers must recognize you again with --force")
	choices(cmd, "mode", modes...)
	return cmd
}

var modes = []string{"persistent", "interactive", "async", "ephemeral"}

func (a *app) init(ctx context.Context, req initRequest) (report, error) {
	p := flyway.Profile{Name: req.SourceName, Mode: peers.Mode(req.Mode), InboxURL: req.InboxURL, Force: req.force}
	var err error
	switch {
	case req.DID != "" && req.RepoURL != "":
		err = usagef("give a repository URL or a DID, not both")
	case req.DID != "":
		p.DID, err = did.Parse(req.DID)
	case req.RepoURL != "":
		p.DID, err = did.FromRepoURL(req.RepoURL)
	}
	if err != nil {
		return nil, err
	}
	// What is not given stays as it is.
	var was flyway.DID
	var profileDue bool
	if old, err := inRepository(ctx, a.dir, peers.ReadIdentity); err == nil {
		was = old.DID()
		p.DID, p.Name, p.Mode = cmp.Or(p.DID, old.DID()), cmp.Or(p.Name, old.Name()), cmp.Or(p.Mode, old.Mode())
		profileDue = !a.hasProfile(ctx)
		if !req.setInbox || profileDue && p.InboxURL == old.InboxURL() {
			p.InboxURL = old.InboxURL()
		} else if !p.Force && p.DID == old.DID() && p.Name == old.Name() && p.Mode == old.Mode() {
			return a.with(ctx, func(m *flyway.Murmuration) (report, error) {
				id, err := m.Peers().Advertise(ctx, p.InboxURL)
				return initReport{Identity: id, verb: "Updated", next: []string{"Publish .well-known/did.json; peers see the change when they recognize you again."}}, err
			})
		}
	}
	if p.Name == "" {
		return nil, usagef("--source-name is required")
	}
	if p.DID.IsZero() {
		if p.DID, err = a.didOfRemote(ctx); err != nil {
			return nil, err
		}
	}
	if err := p.Validate(); err != nil {
		return nil, errors.New(err.Error()) // the remedy for a damaged identity would mislead
	}
	if was.IsZero() {
		was = a.formerOwner(ctx)
	}
	m, err := flyway.Init(ctx, a.options(), p)
	if errors.Is(err, peers.ErrInitialized) && profileDue && a.hasProfile(ctx) {
		id, err := inRepository(ctx, a.dir, peers.ReadIdentity)
		return initReport{Identity: id, verb: "Published the profile of", next: []string{
			"Nothing else changed. Commit and publish flyway/profile.json; peers send notices once they sync or recognize you again.",
		}}, err
	}
	if err != nil {
		return nil, err
	}
	defer func() { _ = m.Close() }()
	id, err := m.Peers().Self(ctx)
	if err == nil && req.setInbox && id.InboxURL() != p.InboxURL {
		id, err = m.Peers().Advertise(ctx, p.InboxURL)
	}
	next := "Commit .well-known/, flyway/ and .gitignore. Back up flyway/keys/, which git ignores."
	if file := a.options().KeyFile; file != "" {
		next = "Commit .well-known/ and flyway/. Back up " + file + "."
	} else if a.pipedKey != nil {
		next = "Commit .well-known/ and flyway/. Back up the key, which flyway has not stored."
	}
	if p.Force {
		next += " Peers must recognize you again, with --force."
	}
	return initReport{id, "Initialized", append([]string{next}, publishingNotes(p.DID)...), was}, err
}

// hasProfile reports whether our signed profile is known to ask for notices.
func (a *app) hasProfile(ctx context.Context) bool {
	takes, _ := inRepository(ctx, a.dir, func(ctx context.Context, s store.Store) (bool, error) {
		trust, err := peers.New(s, peers.Options{}).Load(ctx)
		if err != nil {
			return false, err
		}
		return trust.TakesNotices(ctx, trust.Self().DID())
	})
	return takes
}

// formerOwner returns whose the repository was, if a damaged identity still tells.
func (a *app) formerOwner(ctx context.Context) flyway.DID {
	owner, _ := inRepository(ctx, a.dir, func(ctx context.Context, s store.Store) (flyway.DID, error) {
		var held ed25519.PublicKey
		if a.pipedKey != nil {
			held = a.pipedKey.Public()
		} else if signer, err := flyway.ReadKey(cmp.Or(a.options().KeyFile, a.path("flyway/keys/source.key"))); err == nil {
			held = signer.Public()
		}
		owner, _, err := peers.New(s, peers.Options{}).PublishedKey(ctx, held)
		return owner, err
	})
	return owner
}

type initReport struct {
	*peers.Identity
	verb string
	next []string
	was  flyway.DID
}

func (r initReport) print(p *printer) {
	p.linef("%s %s", r.verb, r.DID())
	printIdentity(p, r.Name(), r.Mode(), r.Fingerprint(), r.InboxURL())
	for _, line := range r.next {
		p.linef("%s", line)
	}
}

func (r initReport) warnings() (all []string) {
	if !r.was.IsZero() && r.was != r.DID() {
		all = append(all, fmt.Sprintf("this was %s, and a new DID is a new murmuration. No signal on file is ours or to us any more, "+
			"so check will flag them all, and every agreement on file is now invalid here. To undo this, restore .well-known/ and flyway/ "+
			"from version control, and the old key from beside flyway/keys/source.key. The old identity files are in flyway/archive/replaced/.", r.was))
	}
	host, _, _ := strings.Cut(r.DID().Path(), "/")
	host, _, _ = strings.Cut(host, "%")
	if _, err := netip.ParseAddr(host); err == nil {
		all = append(all, "a DID on an IP address is not a valid did:web, so other software may refuse it. Use a host name, unless this is a trial.")
	}
	return all
}

func printIdentity(p *printer, name string, mode peers.Mode, fingerprint, inboxURL string) {
	p.linef("  source:      %s (%s)", name, mode)
	p.linef("  fingerprint: %s", fingerprint)
	if inboxURL != "" {
		p.linef("  inbox:       %s", inboxURL)
	}
}
