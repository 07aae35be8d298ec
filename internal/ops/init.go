package ops

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"net/netip"
	"strings"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/store"
)

// An InitRequest is the input of [Workspace.Init].
type InitRequest struct {
	RepoURL    string `json:"repoUrl,omitempty" jsonschema:"Our repository. By default, the git remote."`
	DID        string `json:"did,omitempty" jsonschema:"Our did:web, in place of repoUrl."`
	SourceName string `json:"sourceName" jsonschema:"What peers will call us."`
	Mode       string `json:"mode,omitempty" jsonschema:"How present we are. By default, interactive."`
	InboxURL   string `json:"inboxUrl,omitempty" jsonschema:"The HTTPS address at which we take signals."`

	// Force replaces the key, as [flyway.Init] describes.
	Force bool `json:"-"`
	// SetInbox lets InboxURL replace that of an existing identity. An empty one then removes it.
	SetInbox bool `json:"-"`
}

// Modes are the values of [InitRequest].Mode.
var Modes = []string{"persistent", "interactive", "async", "ephemeral"}

// An InitOutcome says which of its jobs [Workspace.Init] did.
type InitOutcome int

// The outcomes of [Workspace.Init].
const (
	Initialized      InitOutcome = iota // it made an identity, finished one, or replaced the key
	ProfilePublished                    // it only added the profile that the identity lacked
	InboxChanged                        // it only changed the inbox URL
)

// An InitReport has the identity as it stands afterwards.
type InitReport struct {
	*peers.Identity
	Outcome InitOutcome `json:"-"`
}

// Init completes the request from what is in the folder, and calls [flyway.Init].
// The exception is a request that changes nothing but the inbox URL of an existing
// murmuration, which flyway.Init would refuse.
func (w *Workspace) Init(ctx context.Context, req InitRequest) (*InitReport, error) {
	// A missing or damaged identity supplies no defaults. The library judges the damage.
	old, _ := inRepository(ctx, w.Dir, peers.ReadIdentity)
	profile, err := w.profileFor(ctx, req, old)
	if err != nil {
		return nil, err
	}
	profileDue := old != nil && !w.hasProfile(ctx)
	if req.SetInbox && keepsIdentity(profile, old) {
		// Repeating the first init's command line must still publish a missing profile.
		publishesProfile := profileDue && profile.InboxURL == old.InboxURL()
		if !publishesProfile {
			return w.changeInbox(ctx, profile.InboxURL)
		}
	}

	m, err := flyway.Init(ctx, w.options(), profile)
	switch {
	case err != nil && profile.Validate() != nil:
		// The error matches ErrBadIdentity, whose remedy is for a damaged file. Keep only its text.
		return nil, errors.New(err.Error())
	case errors.Is(err, peers.ErrInitialized) && profileDue && w.hasProfile(ctx):
		// The library returns this error whether or not it published the profile.
		id, err := inRepository(ctx, w.Dir, peers.ReadIdentity)
		return &InitReport{Identity: id, Outcome: ProfilePublished}, err
	case err != nil:
		return nil, err
	}
	defer func() { _ = m.Close() }()
	id, err := m.Identity(ctx)
	// The library can leave an earlier inbox URL in place. For one, it never removes it.
	if err == nil && req.SetInbox && id.InboxURL() != profile.InboxURL {
		id, err = m.Peers().Advertise(ctx, profile.InboxURL)
	}
	return &InitReport{Identity: id, Outcome: Initialized}, err
}

// profileFor makes the library's input. What the request leaves out comes from the
// old identity, which may be nil. Failing that, the DID comes from the git remote.
func (w *Workspace) profileFor(ctx context.Context, req InitRequest, old *peers.Identity) (flyway.Profile, error) {
	p := flyway.Profile{Name: req.SourceName, Mode: peers.Mode(req.Mode), InboxURL: req.InboxURL, Force: req.Force}
	var err error
	switch {
	case req.DID != "" && req.RepoURL != "":
		err = Usagef("give a repository URL or a DID, not both")
	case req.DID != "":
		p.DID, err = did.Parse(req.DID)
	case req.RepoURL != "":
		p.DID, err = did.FromRepoURL(req.RepoURL)
	}
	if err != nil {
		return p, err
	}
	if old != nil {
		p.DID = cmp.Or(p.DID, old.DID())
		p.Name = cmp.Or(p.Name, old.Name())
		p.Mode = cmp.Or(p.Mode, old.Mode())
		if !req.SetInbox {
			if req.InboxURL != "" && req.InboxURL != old.InboxURL() {
				return p, fmt.Errorf("already initialized as %s; only a person can change the inbox URL, "+
					"with: flyway init --inbox-url <URL>", old.DID())
			}
			p.InboxURL = old.InboxURL()
		}
	}
	if p.Name == "" {
		return p, Usagef("--source-name is required")
	}
	if p.DID.IsZero() {
		p.DID = w.ownerOfRemains(ctx)
	}
	if p.DID.IsZero() {
		p.DID, err = w.didOfRemote(ctx)
	}
	return p, err
}

// keepsIdentity reports whether p leaves an existing identity as it is, apart from its inbox URL.
func keepsIdentity(p flyway.Profile, old *peers.Identity) bool {
	if old == nil || p.Force {
		return false
	}
	return p.DID == old.DID() && p.Name == old.Name() && p.Mode == old.Mode()
}

func (w *Workspace) changeInbox(ctx context.Context, url string) (*InitReport, error) {
	s, err := w.Open(ctx)
	if err != nil {
		return nil, err
	}
	defer s.Close()
	id, err := s.m.Peers().Advertise(ctx, url)
	return &InitReport{Identity: id, Outcome: InboxChanged}, err
}

// hasProfile reports whether we have a valid signed profile that asks peers for notices.
func (w *Workspace) hasProfile(ctx context.Context) bool {
	has, _ := inRepository(ctx, w.Dir, func(ctx context.Context, s store.Store) (bool, error) {
		trust, err := peers.New(s, peers.Options{}).Load(ctx)
		if err != nil {
			return false, err
		}
		return trust.TakesNotices(ctx, trust.Self().DID())
	})
	return has
}

// ownerOfRemains returns whose damaged identity is in the folder, or zero.
func (w *Workspace) ownerOfRemains(ctx context.Context) flyway.DID {
	owner, _ := inRepository(ctx, w.Dir, func(ctx context.Context, s store.Store) (flyway.DID, error) {
		var public ed25519.PublicKey
		if w.Key != nil {
			public = w.Key.Public()
		} else if signer, err := w.keyInFile(); err == nil {
			public = signer.Public()
		}
		owner, _, err := peers.New(s, peers.Options{}).PublishedKey(ctx, public)
		return owner, err
	})
	return owner
}

// AllWarnings implements [Warner].
func (r *InitReport) AllWarnings() (all []string) {
	hostAndPort, _, _ := strings.Cut(r.DID().Path(), "/")
	host, _, _ := strings.Cut(hostAndPort, "%")
	if _, err := netip.ParseAddr(host); err == nil {
		all = append(all, "a DID on an IP address is not a valid did:web, so other software may refuse it. "+
			"Use a host name, unless this is a trial.")
	}
	return all
}
