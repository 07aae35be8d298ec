package peers

import (
	"context"
	"crypto/sha256"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/codec"
	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/keyring"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/internal/roster"
	"github.com/murmurations-ai/flyway-go/sign"
	"github.com/murmurations-ai/flyway-go/store"
)

const (
	archiveSchema = "flyway-archive-v0"
	archiveHeader = "# flyway archive of a recognition that ended. What was on file then stays\n" +
		"# history under its key. Do not edit or delete.\n"
)

// A Former is a recognition that ended, because we unrecognized the peer or its key changed.
type Former struct {
	Peer
}

// Former returns a peer's recognitions that have ended, oldest first.
func (t *Trust) Former(ctx context.Context, id did.DID) ([]Former, error) {
	if id == t.self.DID() {
		return nil, nil
	}
	archives, err := t.archivesOf(ctx, id)
	var all []Former
	for _, a := range archives {
		all = append(all, Former{peerOf(a.entry)})
	}
	return all, err
}

// An archive is our signed record of a recognition that ended, and of the signatures
// that were on file then. Those signatures stay held.
type archive struct {
	entry      roster.Entry
	signatures keyring.Archive
	digest     string
	at         time.Time // zero if it comes from archiveFromUnrecognition
	// unrecognition is the digest of the record that ended the recognition, if one did.
	unrecognition string
	// keyChange is whether it is known to have ended by a change of key or of history.
	keyChange bool
	// next is the entry that took its place after such a change. Older software wrote none.
	next *roster.Entry
}

// archivesOf returns the archives for a DID, oldest first. Those for our own DID hold the
// signatures that a rotation did not vouch for. The caller must not alter the result.
func (t *Trust) archivesOf(ctx context.Context, id did.DID) ([]archive, error) {
	archives, err := t.archives.get(id, 0, func() ([]archive, int, error) {
		archives, err := t.readArchives(ctx, id)
		if err != nil || archives != nil || t.Lists(id) || id == t.self.DID() {
			return archives, 0, err
		}
		archives, err = t.archiveFromUnrecognition(ctx, id)
		if err == nil && archives == nil {
			err = errNoKeys // an error keeps a stranger out of the memo
		}
		return archives, 0, err
	})
	if errors.Is(err, errNoKeys) {
		return nil, nil
	}
	return archives, err
}

// readArchives is archivesOf without the memo. It passes over damaged archives.
func (t *Trust) readArchives(ctx context.Context, id did.DID) ([]archive, error) {
	if id.IsZero() {
		return nil, nil
	}
	var all []archive
	for rec, err := range t.registry.ownRecords(ctx, layout.PeerFolder(layout.Recognitions, id)) {
		if err != nil {
			return nil, err
		}
		a, err := t.readArchive(ctx, rec.ownRecord)
		if isDamage(err) {
			continue
		} else if err != nil {
			return nil, err
		}
		repeated := slices.ContainsFunc(all, func(other archive) bool { return other.digest == a.digest })
		if a.entry.DID == id && !repeated && !t.uncommitted[a.digest] {
			all = append(all, a)
		}
	}
	if all == nil {
		return nil, nil
	}
	slices.SortStableFunc(all, func(a, b archive) int { return a.at.Compare(b.at) })
	// The first release does not say why it archived. If its archive is the last, and
	// we never unrecognized the peer, the key changed and has not come back.
	if last := &all[len(all)-1]; !last.signatures.Listed && !last.keyChange {
		unrecognition, err := t.registry.readOptional(ctx, layout.LatestUnrecognition(id), limits.Peers)
		if err != nil {
			return nil, err
		}
		last.keyChange = unrecognition == nil && last.unrecognition == ""
	}
	return all, nil
}

// readArchive verifies and parses one archive. The error is a [damage] if it does not count.
func (t *Trust) readArchive(ctx context.Context, rec *ownRecord) (archive, error) {
	if err := t.checkOurs(ctx, sign.Archive, rec); errors.Is(err, sign.ErrInvalid) {
		return archive{}, damage{err}
	} else if err != nil {
		return archive{}, err
	}
	digest := rec.verified.Load().Digest
	return t.registry.archives.get(digest, limits.Cache, func() (archive, int, error) {
		a, err := parseArchive(rec.tree, digest)
		return a, jsonv.Size(rec.tree), err
	})
}

func parseArchive(tree jsonv.Object, digest string) (archive, error) {
	top := record.Read(tree, nil)
	record.OneOf(top.Key("schema"), archiveSchema)
	a := archive{
		entry:         roster.ReadEntry(top.Key("entry")),
		at:            top.Key("archivedAt").Time(),
		digest:        digest,
		unrecognition: tree.Text("withdrawal"),
	}
	held := top.Key("held")
	a.signatures = keyring.Archive{Key: a.entry.Key, Listed: held.Present(), Held: keyring.ReadList(held)}
	for _, item := range top.Key("exits").Items() {
		a.signatures.Exits = append(a.signatures.Exits, item.Text())
	}
	if field := top.Key("next"); field.Present() {
		next := roster.ReadEntry(field)
		a.next = &next
		a.signatures.Next = next.Key
	}
	if err := top.Err(); err != nil {
		return archive{}, damage{err}
	}
	a.keyChange = a.next != nil || (a.signatures.Listed && a.unrecognition == "")
	if doc, err := did.ParseDocument([]byte(tree.Text("document"))); err == nil && a.entry.InboxURL == "" {
		a.entry.InboxURL = doc.InboxURL()
	}
	return a, nil
}

// archiveFromUnrecognition stands in for the archive that the TypeScript implementation
// does not write when it unrecognizes a peer. It goes by the signed record of that and by
// our copies of the peer's files. The result has one archive, or is nil.
func (t *Trust) archiveFromUnrecognition(ctx context.Context, id did.DID) ([]archive, error) {
	u, err := t.lastUnrecognition(ctx, id)
	if u == nil || err != nil {
		return nil, err
	}
	// This record makes us trust the copied key, so an ended key's word is not enough.
	if standing, err := t.ownStanding(ctx, u.signed); err != nil || !standing.Valid() {
		return nil, err
	}
	var files [2][]byte
	for i, name := range []string{layout.PeerDocument(id), layout.PeerStatement(id)} {
		files[i], err = t.registry.store.Get(ctx, name, limits.Record)
		if store.Unusable(err) {
			return nil, nil
		} else if err != nil {
			return nil, err
		}
	}
	copied, _ := parseTwoFiles(files[0], files[1])
	if copied == nil || copied.DID() != id {
		return nil, nil
	}
	entry := roster.Entry{RecognizedAt: u.recognizedAt}
	pinIdentity(&entry, copied)
	signatures := keyring.Archive{Key: entry.Key, Until: u.at}
	return []archive{{entry: entry, signatures: signatures, digest: u.signed.Digest}}, nil
}

// An archiveDraft is what goes into a new archive.
type archiveDraft struct {
	entry roster.Entry
	marks []keyring.Digest // of the signatures that stay held
	exits []string         // the digests of the exits among them, which the first release goes by

	unrecognition string        // the digest of that record, if we unrecognize the peer
	next          *roster.Entry // the entry that takes its place, if the key changes
}

// draftArchive finds the signatures of a peer that are valid or held now, and that no
// earlier archive has.
func (c change) draftArchive(ctx context.Context, entry roster.Entry, heartbeat func()) (archiveDraft, error) {
	draft := archiveDraft{entry: entry}
	keys, err := c.ring(ctx, entry.DID)
	if err != nil {
		return draft, err
	}
	readHeld := c.lists(ctx, entry.DID).Held
	for s, err := range c.auditor.Signatures(ctx, c.Trust, entry.DID) {
		if err != nil {
			return draft, err
		}
		heartbeat()
		if !s.Standing.Valid() && s.Standing != sign.Held {
			continue
		}
		if s.Kind == kindExit && s.Key.Equal(entry.Key) {
			draft.exits = append(draft.exits, s.Digest)
		}
		archived, err := keys.Marked(s.signed(), readHeld)
		if err != nil {
			return draft, err
		}
		if !archived {
			draft.marks = append(draft.marks, s.mark())
		}
	}
	return draft, nil
}

// writeArchive signs and stores an archive. Its name holds its hash, so that two clones
// never write different files under one name.
func (t *Trust) writeArchive(
	ctx context.Context, signer sign.Signer, key sign.Key, draft archiveDraft, heartbeat func(),
) error {
	r := t.registry
	id := draft.entry.DID
	earlier, err := t.archivesOf(ctx, id)
	if err != nil {
		return err
	}
	// Archives are read in the order of their times, so this one must come after the last.
	at := r.now()
	if n := len(earlier); n > 0 && at.Sub(earlier[n-1].at) < time.Millisecond {
		at = earlier[n-1].at.Add(time.Millisecond)
	}
	held, err := r.writeList(ctx, layout.HeldLists, draft.marks, heartbeat)
	if err != nil {
		return err
	}
	tree := draft.tree(t.self.DID(), at).With("held", held.Tree())
	for _, copied := range []struct{ field, name string }{
		{"document", layout.PeerDocument(id)},
		{"statement", layout.PeerStatement(id)},
	} {
		data, err := r.store.Get(ctx, copied.name, limits.Record)
		if err != nil && !store.Unusable(err) {
			return err
		}
		tree = tree.WithText(copied.field, strings.ToValidUTF8(string(data), "\ufffd"))
	}
	signed, err := signRecord(ctx, signer, key, sign.Archive, tree)
	if err != nil {
		return err
	}
	if t.uncommitted != nil {
		digest, err := keyring.DigestOf(signed)
		if err != nil {
			return err
		}
		t.uncommitted[digest.String()] = true
	}
	data := append([]byte(archiveHeader), codec.YAML(signed)...)
	return r.putByContent(ctx, layout.Ended(id, len(earlier)+1, sha256.Sum256(data)), data)
}

// tree returns those fields of the archive that need no other record.
func (d archiveDraft) tree(us did.DID, at time.Time) jsonv.Object {
	entry := d.entry.Signed
	if entry == nil {
		entry = d.entry.Tree(us)
	}
	slices.Sort(d.exits)
	tree := jsonv.Texts("schema", archiveSchema, "archivedAt", record.FormatTime(at), "withdrawal", d.unrecognition).
		With("entry", entry).
		With("exits", jsonv.Strings(slices.Compact(d.exits)))
	if d.next != nil {
		tree = tree.With("next", d.next.Tree(us))
	}
	return tree
}
