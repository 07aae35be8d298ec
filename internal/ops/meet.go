package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/internal/clone"
	"github.com/murmurations-ai/flyway-go/peers"
)

// This file recognizes all who are in a directory.

// A MeetRequest is the input of [Session.Meet]. It names git URLs, so no agent may make one.
type MeetRequest struct {
	// Directory is a path, an HTTPS URL, or "-" for standard input.
	Directory string
	// Fingerprint, if set, must be the directory's.
	Fingerprint string
	// Note and Since are as in [RecognizeRequest], for each peer that is new.
	Note, Since string
	DryRun      bool
}

// A meeting is one run of [Session.Meet].
type meeting struct {
	*Session
	req   MeetRequest
	since time.Time
	// folder holds the directory's file. It is "" if the directory was fetched.
	folder string
	// trust is as it was before the meeting.
	trust *peers.Trust
}

// Meet recognizes each stranger in a directory, under its fingerprint. It changes nothing
// about any other peer.
func (s *Session) Meet(ctx context.Context, req MeetRequest) (*MeetReport, error) {
	since, err := parseSince(req.Since)
	if err != nil {
		return nil, err
	}
	if since.After(time.Now()) {
		return nil, Usagef("since: a recognition cannot start in the future")
	}
	m := meeting{Session: s, req: req, since: since}
	d, fingerprint, err := m.loadDirectory(ctx)
	if err != nil {
		return nil, outsideError{err}
	}
	if m.trust, err = s.m.Peers().Load(ctx); err != nil {
		return nil, err
	}
	listings, disputed, err := distinctListings(d.Entries)
	if err != nil {
		return nil, err
	}
	r := &MeetReport{
		Fingerprint: fingerprint, Compared: req.Fingerprint != "", DryRun: req.DryRun,
		Members: []*Member{}, Issues: List(d.Issues),
	}
	for _, l := range listings {
		member := &Member{DID: l.DID, Name: l.Name, Fingerprint: l.Fingerprint, InboxURL: l.InboxURL}
		r.Members = append(r.Members, member)
		if disputed[foldDID(l.DID)] {
			member.skip("it is listed more than once, and the entries disagree",
				"Remove the wrong entry, or "+askForCard)
			continue
		}
		err := m.meet(ctx, l, member)
		if err := cmp.Or(ctx.Err(), err); err != nil {
			return nil, err
		}
	}
	return r, nil
}

const askForCard = "ask that member to run: flyway card --add-to <FILE>"

// loadDirectory reads the directory, and checks its fingerprint if the request has one.
func (m *meeting) loadDirectory(ctx context.Context) (_ *peers.Directory, fingerprint string, _ error) {
	fetched := isFetched(m.req.Directory)
	if fetched && m.req.Fingerprint == "" {
		return nil, "", Usagef("a directory that is fetched or piped in needs --fingerprint: " +
			"ask a member for the directory's, by some other channel")
	}
	d, err := m.w.loadDirectory(ctx, m.req.Directory)
	if err != nil {
		return nil, "", err
	}
	if fingerprint, err = directoryFingerprint(d); err != nil {
		return nil, "", err
	}
	if want := strings.TrimSpace(m.req.Fingerprint); m.req.Fingerprint != "" && want != fingerprint {
		return nil, "", fmt.Errorf("%w: the directory has %s, not %q; nothing was trusted. "+
			"It changes with each new card, so get the latest directory and compare again",
			peers.ErrFingerprint, fingerprint, want)
	}
	if !fetched {
		// Members may reach one shared file through different links.
		file, err := followLinks(m.w.Path(m.req.Directory))
		if err != nil {
			return nil, "", err
		}
		m.folder = filepath.Dir(file)
	}
	return d, fingerprint, nil
}

// meet deals with one listing. A fault of the listing goes in member. An error is one of
// our own, which would spoil the other listings too.
func (m *meeting) meet(ctx context.Context, l peers.Listing, member *Member) error {
	gitURL, urlErr := listedGitURL(l.GitURL, m.folder)
	l.GitURL, member.GitURL = gitURL, gitURL
	if l.DID == m.m.DID() {
		return m.checkOurs(ctx, l, member)
	}
	peer, peerErr := m.trust.Peer(ctx, l.DID)
	stranger := errors.Is(peerErr, peers.ErrUnrecognized)
	former, err := m.trust.Former(ctx, l.DID)
	switch {
	case errors.Is(peerErr, peers.ErrBadRecognition):
		member.skip(peerErr.Error(), RemedyFor(peerErr).String())
	case peerErr != nil && !stranger:
		return peerErr
	case err != nil:
		return err
	case errors.Is(peerErr, peers.ErrWithdrawn), stranger && len(former) > 0:
		member.Outcome = MetWithdrawn
		member.note(peers.ErrWithdrawn.Error(), "Only if you mean to undo that, "+recognizeCommand(l).String())
	case l.Fingerprint == "":
		member.skip("it has no fingerprint", "To give it one, "+askForCard)
	case urlErr != nil:
		member.skip(urlErr.Error(), "For another address, "+askForCard+" --url <GIT-URL>")
	case stranger:
		return m.recognize(ctx, l, member)
	default:
		return m.compare(ctx, l, peer, member)
	}
	return nil
}

// checkOurs checks our own entry. One fingerprint shows only that all hold the same
// directory. It is right because each member finds its own entry right.
func (m *meeting) checkOurs(ctx context.Context, l peers.Listing, member *Member) error {
	const remedy = "Others go by this entry. To put it right, run: flyway card --add-to <FILE>"
	member.Outcome = MetOurselves
	if l.Fingerprint == "" {
		member.skip("our own entry has no fingerprint", remedy)
	} else if err := checkListing(l, m.trust.Self()); err != nil {
		member.skip("our own entry is wrong: "+err.Error(), remedy)
	}
	// This is no failure, since we may have given another address on purpose.
	ours, err := m.ownGitURL(ctx)
	if ours != "" && l.GitURL != "" && !clone.SameRepository(ours, l.GitURL) {
		member.note("our own entry has another git URL than ours, "+ours, remedy)
	}
	return err
}

// recognize pins a stranger.
func (m *meeting) recognize(ctx context.Context, l peers.Listing, member *Member) error {
	isTwin := func(id flyway.DID) bool { return foldDID(id) == foldDID(l.DID) }
	if slices.ContainsFunc(append(m.trust.Listed(), m.m.DID()), isTwin) {
		member.skip("its DID differs only by letter case from ours or a peer's", "Remove it from the directory.")
		return nil
	}
	identity, finding := m.readIdentity(ctx, l)
	if identity == nil {
		member.skip(finding.Issue, finding.Remedy)
		return nil
	}
	if identity.Name() != l.Name {
		member.note(fmt.Sprintf("the directory calls it %q", l.Name), "To list its own name, "+askForCard)
	}
	opts := &flyway.RecognizeOptions{
		Note: m.req.Note, Since: m.since, GitURL: storedGitURL(l), KeepWithdrawn: true,
		Fingerprint: identity.Fingerprint(), // which the directory has confirmed
	}
	if m.req.Since == "" {
		opts.Since = earliestSignal(identity, m.trust.Self())
	}
	if m.req.DryRun {
		member.describe(MetNew, peers.Peer{
			Name: identity.Name(), Fingerprint: identity.Fingerprint(),
			GitURL: opts.GitURL, InboxURL: identity.InboxURL(), RecognizedAt: opts.Since,
		})
		return nil
	}
	got, err := m.m.Recognize(ctx, identity, opts)
	switch {
	case errors.Is(err, flyway.ErrNoKey), errors.Is(err, peers.ErrWrongSigner):
		return err
	case err != nil:
		member.skip(err.Error(), "To try it alone, "+recognizeCommand(l).String()+" --fingerprint <THEIRS>")
	default:
		member.describe(MetNew, got.Peer)
	}
	return nil
}

// compare names the ways in which a listing differs from a recognized peer, and changes
// nothing: there is no telling whether the directory or our entry is the later.
func (m *meeting) compare(ctx context.Context, l peers.Listing, peer peers.Peer, member *Member) error {
	member.describe(MetBefore, peer)
	atListed, atKnown := recognizeCommand(l).String(), Command{"recognize", l.DID.String()}.String()
	if l.GitURL != "" && l.GitURL != peer.GitURL && storedGitURL(l) != peer.GitURL {
		member.note("the directory has another git URL, "+l.GitURL, "Only if it has moved there, "+atListed)
	}
	if l.InboxURL != "" && l.InboxURL != peer.InboxURL {
		member.note("the directory has another inbox URL, "+l.InboxURL, "To take the one it publishes, "+atKnown)
	}
	if l.Fingerprint == peer.Fingerprint {
		return nil
	}
	known, err := m.trust.Knows(ctx, l)
	switch {
	case errors.Is(err, peers.ErrBadRecognition):
		member.skip(err.Error(), RemedyFor(err).String())
	case err != nil || known:
		return err
	case m.hasRotated(ctx, l, peer):
		member.note("it has a newer key, which the one that we pinned endorsed", "To follow it, "+atListed)
	default:
		member.skip(fmt.Sprintf("the directory has another fingerprint, %q; the pinned key is kept", l.Fingerprint),
			"Ask the peer for its fingerprint, then "+atListed+" --force --fingerprint <THEIRS>")
	}
	return nil
}

// recognizeCommand recognizes one listing alone. Its git URL is a stranger's text.
func recognizeCommand(l peers.Listing) Command {
	if l.GitURL == "" {
		return Command{"recognize", l.DID.String()}
	}
	return Command{"recognize", clone.SpellURL(l.GitURL)}
}
