package peers

import (
	"context"
	"crypto/sha256"
	"errors"
	"iter"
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
	"github.com/murmurations-ai/flyway-go/sign"
	"github.com/murmurations-ai/flyway-go/store"
)

const (
	archiveSchema = "flyway-archive-v0"
	archiveHeader = "# flyway archive of a recognition that ended. What was on file then stays\n" +
		"# history under its key. Do not edit or delete.\n"
)

// A Former is a recognition that ended, by withdrawal or by a change of key.
type Former struct {
	Peer
	pin     pin
	archive keyring.Archive
	at      time.Time // when it was archived; zero if it was not
	// digest is the archive's, and withdrawal that of the withdrawal that it was for.
	digest, withdrawal string
	// keyChange is whether it is known to have ended by a change of key or of history.
	// next is then the entry that took its place, unless older software made the change.
	keyChange bool
	next      *pin
}

// Honors reports whether an exit that verifies under the former key had arrived
// while we trusted that key.
//
// Deprecated: [Trust.Standing] judges every kind of signature.
func (f Former) Honors(digest string, sentAt time.Time) bool {
	return f.archive.HoldsExit(digest, sentAt)
}

// Former returns a peer's recognitions that have ended, oldest first.
func (t *Trust) Former(ctx context.Context, id did.DID) ([]Former, error) {
	if id == t.self.DID() {
		return nil, nil
	}
	former, err := t.ended(ctx, id)
	former = slices.Clone(former)
	for i := range former {
		former[i].Key = cloneKey(former[i].Key)
	}
	return former, err
}

// ended is Former, and for our own DID has the archives of what we did not vouch for.
func (t *Trust) ended(ctx context.Context, id did.DID) ([]Former, error) {
	former, err := t.former.get(id, 0, func() ([]Former, int, error) {
		former, err := t.readArchives(ctx, id)
		if err == nil && former == nil && !t.Lists(id) && id != t.self.DID() {
			if former, err = t.unarchived(ctx, id); err == nil && former == nil {
				err = errNoKeys
			}
		}
		return former, 0, err
	})
	if errors.Is(err, errNoKeys) {
		return nil, nil
	}
	return former, err
}

// A namedRecord is an [ownRecord] on file.
type namedRecord struct {
	name string
	*ownRecord
}

// ownRecords yields the records in a folder. One that cannot be read has no tree.
func (r *Registry) ownRecords(ctx context.Context, folder string) iter.Seq2[namedRecord, error] {
	return func(yield func(namedRecord, error) bool) {
		for rec, err := range r.store.List(ctx, folder, limits.Peers) {
			if err == nil && !store.Unusable(rec.Err) {
				err = rec.Err
			}
			if !yield(namedRecord{rec.Name, r.readOwn(rec.Data)}, err) || err != nil {
				return
			}
		}
	}
}

func (t *Trust) readArchives(ctx context.Context, id did.DID) ([]Former, error) {
	if id.IsZero() {
		return nil, nil
	}
	var all []Former
	for rec, err := range t.registry.ownRecords(ctx, layout.PeerFolder(layout.Recognitions, id)) {
		if err != nil {
			return nil, err
		}
		f, err := t.readArchive(ctx, rec.ownRecord)
		if err != nil && !isDamage(err) {
			return nil, err
		}
		if err == nil && f.DID == id && !t.uncommitted[f.digest] && !slices.ContainsFunc(all, func(other Former) bool { return other.digest == f.digest }) {
			all = append(all, f)
		}
	}
	slices.SortStableFunc(all, func(a, b Former) int { return a.at.Compare(b.at) })
	// The first release does not say why it archived. If its archive is the last, and
	// we never withdrew from the peer, the key changed and has not come back.
	if n := len(all) - 1; n >= 0 && !all[n].archive.Listed && !all[n].keyChange {
		withdrawal, err := t.registry.optional(ctx, layout.Withdrawal(id), limits.Peers)
		if err != nil {
			return nil, err
		}
		all[n].keyChange = withdrawal == nil && all[n].withdrawal == ""
	}
	return all, nil
}

func (t *Trust) readArchive(ctx context.Context, rec *ownRecord) (Former, error) {
	if err := t.checkOurs(ctx, sign.Archive, rec); errors.Is(err, sign.ErrInvalid) {
		return Former{}, damage{err}
	} else if err != nil {
		return Former{}, err
	}
	digest := rec.verified.Load().Digest
	return t.registry.archives.get(digest, limits.Cache, func() (Former, int, error) {
		top := record.Read(rec.tree, nil)
		record.OneOf(top.Key("schema"), archiveSchema)
		f := Former{pin: readPin(top.Key("entry")), at: top.Key("archivedAt").Time(), digest: digest, withdrawal: rec.tree.Text("withdrawal")}
		f.archive = keyring.Archive{Key: f.pin.Key, Listed: top.Key("held").Present(), Held: keyring.ReadList(top.Key("held"))}
		for _, item := range top.Key("exits").Items() {
			f.archive.Exits = append(f.archive.Exits, item.Text())
		}
		if field := top.Key("next"); field.Present() {
			next := readPin(field)
			f.next, f.archive.Next = &next, next.Key
		}
		f.keyChange = f.next != nil || f.archive.Listed && f.withdrawal == ""
		if doc, err := did.ParseDocument([]byte(rec.tree.Text("document"))); err == nil && f.pin.InboxURL == "" {
			f.pin.InboxURL = doc.InboxURL()
		}
		if err := top.Err(); err != nil {
			return Former{}, 0, damage{err}
		}
		f.Peer = f.pin.Peer
		return f, jsonv.Size(rec.tree), nil
	})
}

// unarchived makes do with what the TypeScript implementation leaves after a
// withdrawal: the signed record and the cached files.
func (t *Trust) unarchived(ctx context.Context, id did.DID) ([]Former, error) {
	w, err := t.lastWithdrawal(ctx, id)
	if w == nil || err != nil {
		return nil, err
	}
	// This record makes us trust the cached key, so an ended key's word is not enough.
	if standing, err := t.ownStanding(ctx, w.signed); err != nil || !standing.Valid() {
		return nil, err
	}
	var files [2][]byte
	for i, name := range []string{layout.PeerDocument(id), layout.PeerStatement(id)} {
		if files[i], err = t.registry.store.Get(ctx, name, limits.Record); store.Unusable(err) {
			return nil, nil
		} else if err != nil {
			return nil, err
		}
	}
	if cached, err := ParseIdentity(files[0], files[1]); err == nil && cached.DID() == id {
		peer := Peer{DID: id, Name: cached.name, Mode: cached.mode, Key: cached.key, Fingerprint: cached.fingerprint, RecognizedAt: w.since, InboxURL: cached.InboxURL()}
		return []Former{{Peer: peer, pin: pin{Peer: peer}, archive: keyring.Archive{Key: peer.Key, Until: w.at}, digest: w.signed.Digest}}, nil
	}
	return nil, nil
}

// An ending is what goes into an archive.
type ending struct {
	pin        pin
	marks      []keyring.Digest
	listed     bool // whether marks could be made
	exits      []string
	withdrawal string
	next       *pin // the entry that takes its place, after a change of key
}

// survey finds what counts now of all that a peer has signed.
func (c change) survey(ctx context.Context, f Former, alive func()) (end ending, err error) {
	end.pin = f.pin
	lister, ok := c.auditor.(SignatureLister)
	if !ok {
		_, end.exits, err = c.audit(ctx, f)
		return end, err
	}
	end.listed = true
	keys, err := c.ring(ctx, f.DID)
	if err != nil {
		return end, err
	}
	read := c.lists(ctx, f.DID).Held
	for s, err := range lister.Signatures(ctx, c.Trust, f.DID) {
		if err != nil {
			return end, err
		}
		if alive(); !s.Standing.Valid() && s.Standing != sign.Held {
			continue
		}
		if s.Kind == "exit" && s.Key.Equal(f.Key) {
			end.exits = append(end.exits, s.Digest)
		}
		signed := s.signed()
		if marked, err := keys.Marked(signed, read); err != nil {
			return end, err
		} else if !marked {
			end.marks = append(end.marks, signed.Mark())
		}
	}
	return end, nil
}

// audit asks an [Auditor] that cannot list signatures.
func (c change) audit(ctx context.Context, f Former) (signals int, exits []string, err error) {
	if signals, exits, err = c.auditor.Audit(ctx, c.Trust, f.Peer); err != nil || f.archive.Until.IsZero() {
		return signals, exits, err
	}
	// An exit dated after a withdrawal did not count, and must not start to.
	f.RecognizedAt = f.archive.Until.Add(time.Nanosecond)
	_, late, err := c.auditor.Audit(ctx, c.Trust, f.Peer)
	slices.Sort(late)
	return signals, slices.DeleteFunc(exits, func(digest string) bool {
		_, found := slices.BinarySearch(late, digest)
		return found
	}), err
}

// archive records a recognition that is about to end. Its name holds its hash, so
// that two clones never write different files under one name.
func (t *Trust) archive(ctx context.Context, signer sign.Signer, key sign.Key, end ending, alive func()) error {
	r, id := t.registry, end.pin.DID
	former, err := t.ended(ctx, id)
	if err != nil {
		return err
	}
	at := r.now()
	if n := len(former); n > 0 && at.Sub(former[n-1].at) < time.Millisecond {
		at = former[n-1].at.Add(time.Millisecond) // they are read in this order
	}
	entry := end.pin.signed
	if entry == nil {
		entry = end.pin.tree(t.self.DID())
	}
	slices.Sort(end.exits)
	tree := jsonv.Texts("schema", archiveSchema, "archivedAt", record.FormatTime(at), "withdrawal", end.withdrawal).
		With("entry", entry).With("exits", jsonv.Strings(slices.Compact(end.exits)))
	if end.next != nil {
		tree = tree.With("next", end.next.tree(t.self.DID()))
	}
	if end.listed {
		list, err := r.writeList(ctx, layout.HeldLists, end.marks, alive)
		if err != nil {
			return err
		}
		tree = tree.With("held", list.Tree())
	}
	for _, cached := range [][2]string{{"document", layout.PeerDocument(id)}, {"statement", layout.PeerStatement(id)}} {
		data, err := r.store.Get(ctx, cached[1], limits.Record)
		if err != nil && !store.Unusable(err) {
			return err
		}
		tree = tree.WithText(cached[0], strings.ToValidUTF8(string(data), "\ufffd"))
	}
	signed, err := seal(ctx, signer, key, sign.Archive, tree)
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
	return r.putByContent(ctx, layout.Ended(id, len(former)+1, sha256.Sum256(data)), data)
}
