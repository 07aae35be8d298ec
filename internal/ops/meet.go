package ops

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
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

// A MeetOutcome is what became of one murmuration in a directory.
type MeetOutcome string

// The outcomes. In a dry run, they are what would happen.
const (
	MetNew       MeetOutcome = "recognized"
	MetBefore    MeetOutcome = "unchanged"
	MetOurselves MeetOutcome = "ours"
	MetWithdrawn MeetOutcome = "withdrawn"
	MetSkipped   MeetOutcome = "skipped"
)

// A Member is one murmuration in a directory, with what became of it.
type Member struct {
	DID     flyway.DID  `json:"did"`
	Outcome MeetOutcome `json:"outcome"`
	// For a peer, these are what we have pinned, or would pin. Otherwise they are the listing's.
	Name        string    `json:"sourceName"`
	Fingerprint string    `json:"fingerprint,omitempty"`
	GitURL      string    `json:"gitUrl,omitempty"`
	InboxURL    string    `json:"inboxUrl,omitempty"`
	Since       time.Time `json:"recognizedAt,omitzero"`
	// Findings say why it was skipped, or how the directory differs from what we know.
	Findings []Finding `json:"findings,omitempty"`
}

// A Finding is something about an entry that a person should know.
type Finding struct {
	Issue  string `json:"issue"`
	Remedy string `json:"remedy,omitempty"`
}

func (m *Member) note(issue, remedy string) { m.Findings = append(m.Findings, Finding{issue, remedy}) }

func (m *Member) skip(issue, remedy string) {
	m.Outcome = MetSkipped
	m.note(issue, remedy)
}

func (m *Member) describe(outcome MeetOutcome, p peers.Peer) {
	m.Outcome, m.Name, m.Fingerprint = outcome, p.Name, p.Fingerprint
	m.GitURL, m.InboxURL, m.Since = p.GitURL, p.InboxURL, p.RecognizedAt
}

// A MeetReport has each murmuration of a directory once, in its order.
type MeetReport struct {
	Fingerprint string `json:"directoryFingerprint"`
	// Compared is whether the request gave that fingerprint.
	Compared bool      `json:"compared"`
	DryRun   bool      `json:"dryRun"`
	Members  []*Member `json:"entries"`
	// Issues are as in [peers.Directory].
	Issues []string `json:"issues"`
}

// Count returns how many members have an outcome.
func (r *MeetReport) Count(outcome MeetOutcome) (n int) {
	for _, m := range r.Members {
		if m.Outcome == outcome {
			n++
		}
	}
	return n
}

// Failed implements [Verdict]. To leave out a peer that we have unrecognized is no failure.
func (r *MeetReport) Failed() bool { return r.Count(MetSkipped) > 0 || len(r.Issues) > 0 }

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

// foldDID is the same for DIDs that could not both be recognized.
func foldDID(id flyway.DID) string { return strings.ToLower(id.String()) }

// distinctListings returns the first listing of each DID. disputed says, by [foldDID],
// which have another that disagrees.
func distinctListings(all []peers.Listing) (first []peers.Listing, disputed map[string]bool, _ error) {
	digests, seen := map[string]string{}, map[flyway.DID]bool{}
	disputed = map[string]bool{}
	for _, l := range all {
		digest, err := listingDigest(l)
		if err != nil {
			return nil, nil, err
		}
		folded := foldDID(l.DID)
		if earlier, ok := digests[folded]; ok && earlier != digest {
			disputed[folded] = true
		}
		digests[folded] = digest
		if !seen[l.DID] {
			seen[l.DID] = true
			first = append(first, l)
		}
	}
	return first, disputed, nil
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
	opts := &flyway.RecognizeOptions{Note: m.req.Note, Since: m.since, GitURL: storedGitURL(l), KeepWithdrawn: true}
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

// hasRotated reports whether a listing is that of a peer after endorsed changes of the key that
// we pinned. Nothing is trusted on its word.
func (m *meeting) hasRotated(ctx context.Context, l peers.Listing, peer peers.Peer) bool {
	identity, _ := m.readIdentity(ctx, l)
	if identity == nil {
		return false
	}
	for _, entry := range slices.Backward(identity.History()) {
		if peer.Key.Matches(entry.PublicKey) {
			return true
		}
		if entry.EndorsedBy == "" {
			break
		}
	}
	return false
}

// readIdentity returns the identity that a listing stands for, or else nil and the reason.
func (m *meeting) readIdentity(ctx context.Context, l peers.Listing) (*peers.Identity, Finding) {
	identity, err := m.fetchIdentity(ctx, l)
	if errors.Is(err, did.ErrPrivateAddress) {
		return nil, Finding{err.Error(), "If you trust that host, add --allow-private-host."}
	} else if err != nil {
		return nil, Finding{"its identity cannot be read: " + err.Error(),
			"Run this again once it has published its identity there. For another address, " + askForCard}
	}
	if err := checkListing(l, identity); err != nil {
		return nil, Finding{err.Error(), "If it has published all its changes, " + askForCard}
	}
	return identity, Finding{}
}

func (m *meeting) fetchIdentity(ctx context.Context, l peers.Listing) (*peers.Identity, error) {
	gitURL := storedGitURL(l)
	if gitURL == "" {
		return peers.Resolve(ctx, l.DID, did.ResolveOptions{AllowPrivate: m.w.AllowPrivate})
	}
	if m.folder == "" && !m.w.AllowPrivate {
		if err := clone.CheckPublicHost(ctx, gitURL); err != nil {
			return nil, err
		}
	}
	return m.w.git().Identity(ctx, gitURL)
}

// checkListing returns an error unless a listing is true of an identity.
func checkListing(l peers.Listing, identity *peers.Identity) error {
	if identity.DID() != l.DID {
		return fmt.Errorf("its git URL holds the identity of %s", identity.DID())
	}
	if err := identity.CheckListing(l); err != nil {
		return err
	}
	// No fingerprint of an identity covers its inbox URL, but the directory's does.
	if l.InboxURL != "" && l.InboxURL != identity.InboxURL() {
		return fmt.Errorf("the inbox URL in its identity is %q, not %q", identity.InboxURL(), l.InboxURL)
	}
	return nil
}

// storedGitURL is a listing's git URL, unless that only spells its DID: see [GitHubDID].
func storedGitURL(l peers.Listing) string {
	if id, ok := GitHubDID(l.GitURL); ok && id == l.DID {
		return ""
	}
	return l.GitURL
}

// recognizeCommand recognizes one listing alone. Its git URL is a stranger's text.
func recognizeCommand(l peers.Listing) Command {
	if l.GitURL == "" {
		return Command{"recognize", l.DID.String()}
	}
	return Command{"recognize", clone.SpellURL(l.GitURL)}
}

// earliestSignal returns the date from which to accept a member's signals. Members recognize
// each other in any order, so the first to do so may write before the others have. No honest
// signal is older than its sender's identity or, unless a clock is far out, than ours.
func earliestSignal(theirs, ours *peers.Identity) time.Time {
	const clockError = 24 * time.Hour
	candidates := []time.Time{createdAt(theirs), createdAt(ours).Add(-clockError)}
	earliest := slices.MaxFunc(candidates, time.Time.Compare)
	if earliest.After(time.Now()) {
		return time.Time{}
	}
	return earliest
}

// createdAt returns the date in an identity's statement, or the zero time if it has none.
func createdAt(identity *peers.Identity) time.Time {
	var statement struct {
		CreatedAt string `json:"createdAt"`
	}
	_, data := identity.Files()
	_ = json.Unmarshal(data, &statement) // a date that is no text is as good as none
	at, _ := envelope.ParseTime(statement.CreatedAt)
	return at
}
