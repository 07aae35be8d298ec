package peers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/keyring"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/internal/roster"
	"github.com/murmurations-ai/flyway-go/sign"
	"github.com/murmurations-ai/flyway-go/store"
)

// A Peer is a murmuration as we recognized it.
type Peer struct {
	DID  did.DID `json:"did"`
	Name string  `json:"sourceName"`
	Mode Mode    `json:"mode"`
	// Key is the only key with which the peer can sign anything new.
	Key          sign.Key  `json:"-"`
	Fingerprint  string    `json:"fingerprint"`
	RecognizedAt time.Time `json:"recognizedAt,omitzero"`
	Note         string    `json:"note,omitempty"`
	// InboxURL is from the peer's document as it was when a person last recognized it.
	InboxURL string `json:"inboxUrl,omitempty"`
	// GitURL is the repository from which we recognized it, if our user named one.
	GitURL string `json:"gitUrl,omitempty"`
	// Branch is where we read its identity on github.com, if our user named one.
	Branch string `json:"branch,omitempty"`
	// KeyHistory is the digest of the last entry that we have followed, if any.
	KeyHistory string `json:"keyHistory,omitempty"`
	// KeyChangedAt is when, by our clock, we last pinned another key, and KeyChangedBy
	// is how. Both are zero if we never have.
	KeyChangedAt time.Time  `json:"keyChangedAt,omitzero"`
	KeyChangedBy ChangeKind `json:"keyChangedBy,omitempty"`
}

// A ChangeKind is how we came to pin another key for a peer.
type ChangeKind string

// The kinds of change.
const (
	// Followed, "followed", is a change that the peer's earlier key, or its recovery key, endorsed.
	Followed ChangeKind = roster.Followed
	// FollowedTheft, "stolen", is as Followed, and an earlier key now counts as stolen.
	FollowedTheft ChangeKind = roster.FollowedTheft
	// Forced, "forced", is a change that a person confirmed.
	Forced ChangeKind = roster.Forced
)

// peerOf returns what callers see of an entry. It shares no memory with our caches.
func peerOf(e roster.Entry) Peer {
	return Peer{
		DID:          e.DID,
		Name:         e.Name,
		Mode:         Mode(e.Mode),
		Key:          cloneKey(e.Key),
		Fingerprint:  e.Fingerprint,
		RecognizedAt: e.RecognizedAt,
		Note:         e.Note,
		InboxURL:     e.InboxURL,
		GitURL:       e.GitURL,
		Branch:       e.Branch,
		KeyHistory:   e.Head.String(),
		KeyChangedAt: e.KeyChangedAt,
		KeyChangedBy: ChangeKind(e.KeyChangedBy),
	}
}

// Trust is our identity and recognitions at one moment. Load a new one for each
// piece of work, so that unrecognizing a peer takes effect. It is safe for concurrent use.
type Trust struct {
	registry *Registry
	self     *Identity
	roster   *peerList
	// uncommitted has the digests of the archives that the change under way wrote in
	// attempts that failed. It starts over as if they were not there.
	uncommitted map[string]bool

	// What was read for one question is kept for the next. Strangers are not kept,
	// because there is no end to them.
	checked  memo[did.DID, checkedPeer]
	archives memo[did.DID, []archive]
	rings    memo[did.DID, *ring]
	notices  memo[did.DID, bool]
	own      atomic.Pointer[keyring.Ring]
	names    atomic.Pointer[nameIndex]
}

// A checkedPeer is what [Trust.recognized] found.
type checkedPeer struct {
	entry roster.Entry
	err   error
}

// Load reads our identity and peers.yaml. If either cannot be read it fails,
// rather than report no peers.
func (r *Registry) Load(ctx context.Context) (*Trust, error) {
	fetched, err := r.takeSnapshot(ctx, layout.Document, layout.Statement, layout.Roster, layout.KeyHistory)
	if err != nil {
		return nil, err
	}
	files, err := readIdentityFiles(ctx, fetched.over(r.store))
	if err != nil {
		return nil, err
	}
	list, listErr := r.readRoster(ctx, fetched)
	// A rotation writes the key history before those files. So a history that is read after
	// them has every key that signed them.
	self, err := r.ownIdentity(ctx, fetched, files)
	if err := cmp.Or(err, listErr); err != nil {
		return nil, err
	}
	return &Trust{registry: r, self: self, roster: list}, nil
}

// Self reads our identity alone. Unlike [ReadIdentity] it parses only what has
// changed, and reads a vouch list only when one is needed.
func (r *Registry) Self(ctx context.Context) (*Identity, error) {
	fetched, err := r.takeSnapshot(ctx, layout.Document, layout.Statement, layout.KeyHistory)
	if err != nil {
		return nil, err
	}
	files, err := readIdentityFiles(ctx, fetched.over(r.store))
	if err != nil {
		return nil, err
	}
	return r.ownIdentity(ctx, fetched, files)
}

// ownIdentity reads our key history, and makes our identity of it and the other files.
func (r *Registry) ownIdentity(ctx context.Context, fetched snapshot, files identityFiles) (*Identity, error) {
	if err := r.readHistory(ctx, fetched, &files); err != nil {
		return nil, err
	}
	if self := r.self.Load(); self != nil && self.files.equal(files) {
		return self, nil
	}
	self, err := files.identity()
	if err != nil {
		return nil, err
	}
	if n := self.keys().Bypassed(); n > 0 {
		return nil, fmt.Errorf("%w: %s: from entry %d on, it lacks approvals of our people, so peers refuse it; "+
			"restore .well-known/, this file and %s as they were before their last change, and put back the "+
			"key that we had then. Unless older software of ours made that change, our key is stolen",
			ErrBadIdentity, layout.KeyHistory, n, layout.Statement)
	}
	self.get = r.store.Get
	r.self.Store(self)
	return self, nil
}

// readHistory adds our key history, if we have one, to files.
func (r *Registry) readHistory(ctx context.Context, fetched snapshot, files *identityFiles) error {
	file, err := r.history.get(ctx, r, fetched, layout.KeyHistory, limits.KeyHistory, parseHistory)
	if err != nil {
		return err
	}
	files.historyFile = file.data
	files.history = file.value
	return file.err
}

// A peerList is peers.yaml, with room to remember what was checked about each entry.
type peerList struct {
	*roster.File
	byDID map[did.DID]*listedPeer
}

type listedPeer struct {
	ownRecord
	ambiguous bool
	entry     atomic.Pointer[roster.Entry]
	inboxURL  lastParse[string]
}

func newPeerList(file *roster.File) *peerList {
	list := &peerList{File: file, byDID: make(map[did.DID]*listedPeer, len(file.Peers))}
	for _, peer := range file.Peers {
		list.byDID[peer.DID] = &listedPeer{ownRecord: ownRecord{tree: peer.Tree}, ambiguous: peer.Ambiguous}
	}
	return list
}

func parsePeerList(data []byte) (*peerList, error) {
	file, err := roster.Parse(data)
	if err != nil {
		return nil, err
	}
	return newPeerList(file), nil
}

// parse returns what the entry says. It does not verify it.
func (p *listedPeer) parse() (roster.Entry, error) {
	if entry := p.entry.Load(); entry != nil {
		return *entry, nil
	}
	top := record.Read(p.tree, nil)
	entry := roster.ReadEntry(top)
	if err := top.Err(); err != nil {
		return roster.Entry{}, err
	}
	p.entry.Store(&entry)
	return entry, nil
}

func (r *Registry) readRoster(ctx context.Context, fetched snapshot) (*peerList, error) {
	file, err := r.roster.get(ctx, r, fetched, layout.Roster, limits.Peers, parsePeerList)
	if err != nil {
		return nil, err
	}
	if file.err != nil {
		return nil, damage{fmt.Errorf("%s: %w; after a merge run flyway mend, or else restore it from version control",
			layout.Roster, file.err)}
	}
	return file.value, nil
}

// Self returns our identity.
func (t *Trust) Self() *Identity { return t.self }

// CheckSigner returns [ErrWrongSigner] unless the signer holds our key.
func (t *Trust) CheckSigner(signer sign.Signer) error { return t.self.checkSigner(signer) }

// Listed returns the DIDs in peers.yaml, whether or not their entries hold.
func (t *Trust) Listed() []did.DID {
	ids := slices.Grow([]did.DID(nil), len(t.roster.Peers))
	for _, peer := range t.roster.Peers {
		ids = append(ids, peer.DID)
	}
	return ids
}

// Lists reports whether peers.yaml has an entry for the DID, valid or not.
func (t *Trust) Lists(id did.DID) bool { return t.roster.byDID[id] != nil }

// Peer returns a recognized peer. Its error wraps [ErrUnrecognized] if there is
// no entry, and also [ErrWithdrawn] if a merge brought back a peer that we unrecognized.
// It wraps [ErrBadRecognition] if we did not sign the entry, or our copy of the peer's
// document does not hold the pinned key. If a merge brought back an entry whose key we have
// left, the peer is as our archive last had it, or else that too is [ErrBadRecognition].
func (t *Trust) Peer(ctx context.Context, id did.DID) (Peer, error) {
	entry, err := t.recognized(ctx, id)
	if err != nil {
		return Peer{}, err
	}
	return peerOf(entry), nil
}

// Find returns the recognized peer with this DID or, failing that, this source
// name, matched as in [Trust.Named]. Peers choose their own names, so one that
// several have is refused.
func (t *Trust) Find(ctx context.Context, didOrName string) (Peer, error) {
	// A peer that names itself after another's DID must not stand in for it.
	if strings.HasPrefix(didOrName, "did:") {
		id, err := did.Parse(didOrName)
		if err != nil {
			return Peer{}, err
		}
		return t.Peer(ctx, id)
	}
	var found []string
	for _, id := range t.listedNames().matching(didOrName) {
		found = append(found, id.String())
	}
	switch len(found) {
	case 0:
		return Peer{}, fmt.Errorf("%s is %w", record.Quote(didOrName), ErrUnrecognized)
	case 1:
		return t.Find(ctx, found[0])
	}
	return Peer{}, fmt.Errorf("several peers are named %s; give the DID: %s",
		record.Quote(didOrName), record.Choices(found))
}

// notRecognized reports whether an error says that a peer does not count, as opposed to
// a failure to find out.
func notRecognized(err error) bool {
	return errors.Is(err, ErrUnrecognized) || errors.Is(err, ErrBadRecognition)
}

func errNotListed(id did.DID) error {
	if id.IsZero() {
		return fmt.Errorf("the zero DID is %w", ErrUnrecognized)
	}
	return fmt.Errorf("%s is %w", id, ErrUnrecognized)
}

// recognized returns the entry that counts for a peer, or an error of [Trust.Peer]. If the
// peer does not count, but we did sign its entry, it returns that entry with the error.
func (t *Trust) recognized(ctx context.Context, id did.DID) (roster.Entry, error) {
	if id.IsZero() || !t.Lists(id) {
		return roster.Entry{}, errNotListed(id)
	}
	checked, err := t.checked.get(id, 0, func() (checkedPeer, int, error) {
		entry, err := t.checkPeer(ctx, id)
		if notRecognized(err) {
			return checkedPeer{entry, err}, 0, nil // an answer, which is worth remembering
		}
		return checkedPeer{entry: entry}, 0, err
	})
	return checked.entry, cmp.Or(err, checked.err)
}

// checkPeer decides whether a listed peer counts:
//  1. We signed its entry.
//  2. No archive ended that entry, or an archive names the one that took its place.
//  3. The entry undoes each unrecognition of the peer.
//  4. Our copy of the peer's document holds the pinned key. An entry that pins a history,
//     or is from an archive, needs no copy, so no kill or merge can make the two disagree.
func (t *Trust) checkPeer(ctx context.Context, id did.DID) (roster.Entry, error) {
	entry, err := t.listedEntry(ctx, id) // Rule 1.
	if err != nil {
		return entry, err
	}
	fetched, err := t.snapshotOfPeer(ctx, id)
	if err != nil {
		return roster.Entry{}, err
	}
	entry, err = t.entryInForce(ctx, entry) // Rule 2.
	if err != nil && !errors.Is(err, errEnded) {
		return entry, err
	}
	// Rule 3. If it fails along with rule 2, it is the one to report.
	if err := cmp.Or(t.checkUnrecognitions(ctx, fetched, entry), err); err != nil {
		return entry, err
	}
	if entry.Head.IsZero() && !entry.FromArchive {
		err = t.checkDocumentCopy(ctx, fetched, &entry) // Rule 4.
	}
	return entry, err
}

// snapshotOfPeer fetches all that checkPeer reads about a listed peer with no archives, which is
// the usual case. For any other it returns nil.
func (t *Trust) snapshotOfPeer(ctx context.Context, id did.DID) (snapshot, error) {
	archives := layout.PeerFolder(layout.Recognitions, id) + "/"
	fetched, err := t.registry.takeSnapshot(ctx, archives, layout.LatestUnrecognition(id), layout.PeerDocument(id))
	if !errors.Is(fetched[archives].Err, store.ErrNotFound) {
		return nil, err
	}
	// This spares archivesOf the listing.
	_, err = t.archives.get(id, 0, func() ([]archive, int, error) { return nil, 0, nil })
	return fetched, err
}

// listedEntry returns the entry that peers.yaml has for a listed peer, if we signed it.
func (t *Trust) listedEntry(ctx context.Context, id did.DID) (roster.Entry, error) {
	bad := func(cause error) (roster.Entry, error) {
		return roster.Entry{}, fmt.Errorf("%w: the entry for %s in %s: %w", ErrBadRecognition, id, layout.Roster, cause)
	}
	listed := t.roster.byDID[id]
	err := t.checkOurs(ctx, sign.Recognition, &listed.ownRecord)
	switch {
	case err != nil && !errors.Is(err, sign.ErrInvalid):
		return roster.Entry{}, err
	case listed.ambiguous:
		return bad(errors.New("it is listed more than once; run flyway mend"))
	case err != nil:
		return bad(err)
	}
	entry, err := listed.parse()
	if err != nil {
		return bad(err)
	}
	return entry, nil
}

// checkDocumentCopy requires our copy of the peer's document to hold the pinned key. For an
// entry that pins no route, it takes the inbox URL from there.
func (t *Trust) checkDocumentCopy(ctx context.Context, fetched snapshot, e *roster.Entry) error {
	name := layout.PeerDocument(e.DID)
	data, err := fetched.over(t.registry.store)(ctx, name, limits.Record)
	if store.Unusable(err) {
		return fmt.Errorf("%w: %w", ErrBadRecognition, err)
	} else if err != nil {
		return err
	}
	url, err := t.roster.byDID[e.DID].inboxURL.get(data, nil, func() (string, error) { return inboxIn(data, *e) })
	if err != nil {
		return fmt.Errorf("%w: %s: %w", ErrBadRecognition, name, err)
	}
	if e.InboxURL == "" && e.GitURL == "" {
		e.InboxURL = url
	}
	return nil
}

// inboxIn returns the inbox URL in a document. It fails unless that holds an entry's DID and key.
func inboxIn(document []byte, e roster.Entry) (string, error) {
	doc, err := did.ParseDocument(document)
	if err != nil {
		return "", err
	}
	public, err := doc.Key(e.Key.ID)
	if err != nil {
		return "", err
	}
	if doc.ID() != e.DID || !public.Equal(e.Key.Public) {
		return "", errors.New("it does not hold the DID and key that we pinned")
	}
	return doc.InboxURL(), nil
}
