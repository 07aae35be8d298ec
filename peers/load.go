package peers

import (
	"cmp"
	"context"
	"fmt"
	"sync/atomic"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/internal/roster"
)

// This file reads our identity and peers.yaml, of which a [Trust] is made.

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
