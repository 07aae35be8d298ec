package peers

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/keyring"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/sign"
	"github.com/murmurations-ai/flyway-go/store"
)

// A Repair is one thing that [Registry.Mend] found.
type Repair struct {
	Path string `json:"path"`
	// Text says what was wrong, and what was done or is left to do.
	Text string `json:"text"`
	// Mended is whether the file was rewritten, or would be but for a dry run.
	Mended bool `json:"mended"`
}

// A mending is one run of Mend.
type mending struct {
	*Trust
	signer  sign.Signer // nil unless it holds our key
	dryRun  bool
	repairs []Repair
}

// Mend restores what can be derived of our identity and recognitions, and names
// what cannot. It rebuilds did.json from the key history or from the signer's key,
// and peers.yaml after a merge: each entry that verifies stays, with its earlier
// date, less those withdrawn. What it replaces is kept in flyway/archive/replaced.
// signer may be nil; it is needed only to tell our key, or to join two entries.
func (r *Registry) Mend(ctx context.Context, signer sign.Signer, dryRun bool) ([]Repair, error) {
	self, _, err := r.salvage(ctx, publicOf(signer))
	if err != nil {
		return nil, err
	}
	m := &mending{Trust: &Trust{registry: r, self: self}, dryRun: dryRun}
	if m.CheckSigner(signer) == nil {
		m.signer = signer
	}
	for _, step := range []func(context.Context) error{m.mendRoster, m.mendIdentity, m.mendCopies, m.checkArchives} {
		if err := step(ctx); err != nil {
			return m.repairs, err
		}
	}
	return m.repairs, nil
}

func (m *mending) name(path, text string) {
	m.repairs = append(m.repairs, Repair{Path: path, Text: text})
}

func (m *mending) replace(ctx context.Context, name string, old, data []byte, text string) error {
	m.repairs = append(m.repairs, Repair{name, text, true})
	if m.dryRun {
		return nil
	}
	if err := m.registry.keep(ctx, layout.Replaced, path.Ext(name), old); err != nil {
		return err
	}
	return store.Replace(ctx, m.registry.store, name, old, data)
}

func (m *mending) mendIdentity(ctx context.Context) error {
	self := m.self
	if data := self.document.Bytes(); !bytes.Equal(data, self.files.document) {
		text := "It did not hold our key. Other tools' keys and our inbox URL are kept if it could be read; otherwise restore it from version control to get them back."
		if err := m.replace(ctx, layout.Document, self.files.document, data, text); err != nil {
			return err
		}
	}
	switch {
	case self.statement == nil:
		m.name(layout.Statement, "It is missing or damaged. Restore it from version control, or sign it again with: flyway init --did "+self.DID().String()+" --source-name <NAME>")
	case !bytes.Equal(self.statement, self.files.statement):
		return m.replace(ctx, layout.Statement, self.files.statement, self.statement, "It was not by our key. The key history had the right one.")
	}
	return nil
}

func (m *mending) mendRoster(ctx context.Context) error {
	data, err := m.registry.optional(ctx, layout.Roster, limits.Peers)
	if err != nil {
		return err
	}
	var candidates []jsonv.Object
	var named []string
	list, broken := parseRoster(data)
	if broken == nil {
		for _, item := range list.items() {
			tree, _ := item.(jsonv.Object)
			candidates = append(candidates, tree)
		}
	} else {
		list = &roster{}
		if candidates, named, err = m.untangle(ctx, data); err != nil {
			return err
		}
		if len(candidates) == 0 {
			m.name(layout.Roster, "It cannot be read, and no entry in it verifies. Restore it from version control.")
			m.roster = list
			return nil
		}
	}
	var order []did.DID
	var unverified []any
	pins, changed := map[did.DID]pin{}, broken != nil
	for _, tree := range candidates {
		top := record.Read(tree, nil)
		p := readPin(top)
		err := m.checkOurs(ctx, sign.Recognition, &ownRecord{tree: tree})
		if err != nil && !errors.Is(err, sign.ErrInvalid) {
			return err
		}
		first, again := pins[p.DID]
		switch {
		case err != nil || top.Err() != nil:
			// It counts for nothing, but vouching may yet make it count.
			m.name(layout.Roster, fmt.Sprintf("The entry for %s does not count: %v", p.DID, cmp.Or(err, top.Err())))
			unverified = append(unverified, tree)
		case again:
			if pins[p.DID], err = m.join(ctx, first, p); err != nil {
				return err
			}
			changed = true
		default:
			order, pins[p.DID] = append(order, p.DID), p
		}
	}
	var items []any
	for _, id := range order {
		if err := m.checkWithdrawals(ctx, pins[id]); errors.Is(err, ErrWithdrawn) {
			m.repairs, changed = append(m.repairs, Repair{layout.Roster, fmt.Sprintf("We withdrew from %s, so its entry goes.", id), true}), true
		} else if err != nil {
			return err
		} else {
			items = append(items, pins[id].signed)
		}
	}
	for _, item := range unverified {
		tree, _ := item.(jsonv.Object)
		if slices.ContainsFunc(order, func(id did.DID) bool { return id.String() == tree.Text("did") }) {
			changed = true
		} else {
			items = append(items, item)
		}
	}
	for _, id := range named {
		if !slices.ContainsFunc(candidates, func(tree jsonv.Object) bool { return tree.Text("did") == id }) {
			m.name(layout.Roster, fmt.Sprintf("No entry for %s verifies. Recognize it again, with --since.", record.Quote(id)))
		}
	}
	if m.roster = list; !changed {
		return nil
	}
	mended := rosterFile(list.tree, items)
	if m.roster, err = parseRoster(mended); err != nil {
		return err
	}
	return m.replace(ctx, layout.Roster, data, mended, "It was left from a merge. Each entry that verifies and is not withdrawn stays.")
}

// join makes one entry of two for the same peer: the one that knows more of its
// keys, with the earlier date and all that either undoes.
func (m *mending) join(ctx context.Context, a, b pin) (pin, error) {
	ha, errA := m.registry.pinnedHistory(ctx, a)
	hb, errB := m.registry.pinnedHistory(ctx, b)
	if err := cmp.Or(errA, errB); err != nil {
		return a, err
	}
	leads := func(from, to *keyring.History) bool {
		relation := keyring.Compare(from, to).Relation
		return relation == keyring.Extends || relation == keyring.Displaces
	}
	later := cmp.Or(b.KeyChangedAt.Compare(a.KeyChangedAt), len(b.undoes)-len(a.undoes), a.RecognizedAt.Compare(b.RecognizedAt)) > 0
	if leads(ha, hb) || !leads(hb, ha) && later {
		a, b, ha, hb = b, a, hb, ha
	}
	joined := a
	if move := keyring.Compare(hb, ha); !b.head.IsZero() && move.Theft {
		joined.left = append(slices.Clip(joined.left), branch{b.head, move.Shared})
	}
	if b.RecognizedAt.Before(a.RecognizedAt) {
		joined.RecognizedAt = b.RecognizedAt
	}
	joined.undoes = union(a.undoes, b.undoes)
	if sameJSON(joined.tree(m.self.DID()), a.tree(m.self.DID())) {
		return a, nil
	}
	if m.signer == nil {
		return a, fmt.Errorf("joining the two entries for %s takes our key: %w", a.DID, m.CheckSigner(nil))
	}
	var err error
	joined.signed, err = seal(ctx, m.signer, m.self.key, sign.Recognition, joined.tree(m.self.DID()))
	return joined, err
}

// mendCopies restores the files that older readers use, which a merge may have run together.
func (m *mending) mendCopies(ctx context.Context) error {
	for _, id := range m.roster.order {
		p, err := m.pinned(ctx, id)
		if lapsed(err) {
			continue
		}
		old, readErr := m.registry.optional(ctx, layout.PeerDocument(id), limits.Record)
		if err := cmp.Or(err, readErr); err != nil {
			return err
		}
		if _, bad := p.inboxIn(old); bad != nil {
			doc, err := Profile{DID: id, InboxURL: p.InboxURL}.document(p.Key, nil)
			if err == nil {
				err = m.replace(ctx, layout.PeerDocument(id), old, doc.Bytes(), "It did not hold the key that we pinned.")
			}
			if err != nil {
				return err
			}
		}
		if _, err := m.registry.pinnedHistory(ctx, p); lapsed(err) {
			m.name(layout.PeerHistory(id, p.head), "It is missing or damaged. Recognize the peer again.")
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (m *mending) checkArchives(ctx context.Context) error {
	const lost = " Restore it from version control: until then, what it held is not history."
	for rec, err := range m.registry.ownRecords(ctx, layout.Recognitions) {
		if err != nil {
			return err
		}
		f, err := m.readArchive(ctx, rec.ownRecord)
		if isDamage(err) {
			m.name(rec.name, fmt.Sprintf("This archive does not count: %v.%s", err, lost))
		} else if err != nil {
			return err
		}
		for _, part := range f.archive.Held {
			if _, err := source(m.registry.store.Get).part(ctx, layout.HeldLists, part); isDamage(err) {
				m.name(layout.Part(layout.HeldLists, part.Digest), "This part of an archive is missing or damaged."+lost)
			} else if err != nil {
				return err
			}
		}
	}
	for _, entry := range m.self.keys().Entries {
		for _, part := range entry.Vouches {
			if _, err := m.self.part(ctx, entry, part); errors.Is(err, ErrBadIdentity) {
				m.name(layout.Part(layout.VouchLists, part.Digest), "This part of a vouch list is missing or damaged. Restore it from version control, or from a peer's copy.")
			} else if err != nil {
				return err
			}
		}
	}
	return nil
}
