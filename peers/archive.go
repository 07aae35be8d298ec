package peers

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/codec"
	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/sign"
	"github.com/murmurations-ai/flyway-go/store"
)

const (
	archiveSchema = "flyway-archive-v0"
	archiveHeader = "# flyway archive of a recognition that ended. Agreements, and the exits listed\n" +
		"# here, go on verifying under its key. Do not edit or delete.\n"
)

// A Former is a recognition that ended, by withdrawal or by a change of key.
type Former struct {
	Peer
	archived bool
	exits    []string  // sorted
	until    time.Time // when it is not archived
}

// Honors reports whether an exit that verifies under the former key had arrived
// while we trusted that key. A stolen old key can sign no new exit.
func (f Former) Honors(digest string, sentAt time.Time) bool {
	if !f.archived {
		return !sentAt.After(f.until)
	}
	_, found := slices.BinarySearch(f.exits, digest)
	return found
}

// Former returns a peer's recognitions that have ended, oldest first.
func (t *Trust) Former(ctx context.Context, id did.DID) ([]Former, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	former, ok := t.former[id]
	if !ok {
		var err error
		if former, err = t.readArchive(ctx, id); err != nil {
			return nil, err
		}
		// Strangers are not remembered: there is no end to them.
		if former != nil || t.Lists(id) {
			t.former[id] = former
		}
	}
	former = slices.Clone(former)
	for i := range former {
		former[i].Key = cloneKey(former[i].Key)
	}
	return former, nil
}

func (t *Trust) readArchive(ctx context.Context, id did.DID) ([]Former, error) {
	var all []Former
	for rec, err := range t.registry.store.List(ctx, layout.PeerFolder(layout.Recognitions, id), limits.Peers) {
		if err != nil {
			return nil, err
		}
		if rec.Err != nil && !store.Unusable(rec.Err) {
			return nil, rec.Err
		}
		top, err := t.readOwn(ctx, rec.Data, sign.Archive)
		if err != nil {
			return nil, err
		}
		record.OneOf(top.Key("schema"), archiveSchema)
		f := Former{Peer: readPeer(top.Key("entry")), archived: true}
		for _, item := range top.Key("exits").Items() {
			f.exits = append(f.exits, item.Text())
		}
		if doc, err := did.ParseDocument([]byte(top.Object().Text("document"))); err == nil {
			f.InboxURL = doc.InboxURL()
		}
		if top.Err() == nil && f.DID == id {
			all = append(all, f)
		}
	}
	if all != nil || t.Lists(id) {
		return all, nil
	}
	return t.unarchived(ctx, id)
}

// readOwn returns a record that we signed. Anything else reads as a mistake in
// the field; the error is for a failure to find out.
func (t *Trust) readOwn(ctx context.Context, data []byte, domain sign.Domain) (*record.Field, error) {
	tree, _ := parseObject(data, limits.Peers)
	key, err := t.signerOf(ctx, tree)
	if err != nil && !errors.Is(err, sign.ErrInvalid) {
		return nil, err
	}
	top := record.Read(tree, nil)
	if verify(key, domain, tree) != nil {
		top.Fail("is not signed by us")
	}
	return top, nil
}

// unarchived makes do with what the TypeScript implementation leaves after a
// withdrawal: the signed record and the cached files.
func (t *Trust) unarchived(ctx context.Context, id did.DID) ([]Former, error) {
	var files [3][]byte
	for i, name := range []string{layout.Withdrawal(id), layout.PeerDocument(id), layout.PeerStatement(id)} {
		var err error
		if files[i], err = t.registry.store.Get(ctx, name, limits.Record); store.Unusable(err) {
			return nil, nil
		} else if err != nil {
			return nil, err
		}
	}
	top, err := t.readOwn(ctx, files[0], sign.Unrecognition)
	if err != nil {
		return nil, err
	}
	since, until := top.Key("priorRecognizedAt").Time(), top.Key("unrecognizedAt").Time()
	named := record.Parsed(top.Key("peer"), did.Parse)
	if cached, err := ParseIdentity(files[1], files[2]); err == nil && top.Err() == nil && named == id && cached.DID() == id {
		peer := Peer{DID: id, Name: cached.name, Mode: cached.mode, Key: cached.key, Fingerprint: cached.fingerprint, RecognizedAt: since, InboxURL: cached.InboxURL()}
		return []Former{{Peer: peer, until: until}}, nil
	}
	return nil, nil
}

// archive records a recognition that is about to end, under the next free number.
func (c change) archive(ctx context.Context, peer Peer, exits []string) error {
	entry := peer.tree(c.self.DID())
	if e := c.roster.entries[peer.DID]; e != nil {
		entry = e.tree
	}
	tree := jsonv.Texts("schema", archiveSchema, "archivedAt", record.FormatTime(c.registry.now())).
		With("entry", entry).
		With("exits", jsonv.Strings(slices.Sorted(slices.Values(exits))))
	for _, cached := range [][2]string{{"document", layout.PeerDocument(peer.DID)}, {"statement", layout.PeerStatement(peer.DID)}} {
		data, err := c.registry.store.Get(ctx, cached[1], limits.Record)
		if err != nil && !store.Unusable(err) {
			return err
		}
		tree = tree.WithText(cached[0], strings.ToValidUTF8(string(data), "\ufffd"))
	}
	signed, err := seal(ctx, c.signer, c.self.key, sign.Archive, tree)
	if err != nil {
		return err
	}
	data := append([]byte(archiveHeader), codec.YAML(signed)...)
	for n := 1; ; n++ {
		err := c.registry.store.Create(ctx, fmt.Sprintf("%s/@%06d.yaml", layout.PeerFolder(layout.Recognitions, peer.DID), n), data)
		if !errors.Is(err, store.ErrExists) {
			return err
		}
	}
}
