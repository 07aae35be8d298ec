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
	signer   sign.Signer // nil unless it holds our key
	otherKey bool        // whether a signer was given that does not
	dryRun   bool
	repairs  []Repair
}

// Mend restores what can be derived of our identity and recognitions, and names
// what cannot. It rebuilds did.json from the key history or from the signer's key,
// and peers.yaml after a merge: each entry that verifies stays, with its earlier
// date, less those withdrawn. What it replaces is kept in flyway/archive/replaced.
// signer may be nil; it is needed only to tell our key, or to join two entries.
func (r *Registry) Mend(ctx context.Context, signer sign.Signer, dryRun bool) ([]Repair, error) {
	self, _, err := r.salvage(ctx, publicOf(signer))
	if errors.Is(err, ErrBadIdentity) {
		return r.unsalvaged(ctx, err)
	} else if err != nil {
		return nil, err
	}
	m := &mending{Trust: &Trust{registry: r, self: self}, dryRun: dryRun}
	if m.CheckSigner(signer) == nil {
		m.signer = signer
	}
	m.otherKey = signer != nil && m.signer == nil
	for _, step := range []func(context.Context) error{m.mendRoster, m.mendIdentity, m.mendCopies, m.mendWithdrawals, m.checkArchives, m.checkOwnKeys} {
		if err := step(ctx); err != nil {
			return m.repairs, err
		}
	}
	return m.repairs, nil
}

// unsalvaged says what to do when our own key cannot be told.
func (r *Registry) unsalvaged(ctx context.Context, cause error) ([]Repair, error) {
	if err := r.readHistory(ctx, &published{}); errors.Is(err, ErrBadIdentity) {
		return []Repair{{Path: layout.KeyHistory, Text: fmt.Sprintf("It cannot be read (%v). Restore it from version control. If two clones each added to it, "+
			"take the side that is published, and with it %s, %s and that side's key.", cause, layout.Document, layout.Statement)}}, nil
	} else if err != nil {
		return nil, err
	}
	return []Repair{{Path: layout.Document, Text: fmt.Sprintf("Our key cannot be told (%v). Restore this file and %s from version control, "+
		"or mend again where our key is at hand.", cause, layout.Statement)}}, nil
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
	if err := m.checkProfile(ctx, layout.Profile, "flyway init"); err != nil {
		return err
	}
	self := m.self
	if data := self.document.Bytes(); !bytes.Equal(data, self.files.document) {
		text := "It did not hold our key. If it could not be read at all, any inbox URL and other tools' keys are gone from it: restore it from version control to get them back."
		if err := m.replace(ctx, layout.Document, self.files.document, data, text); err != nil {
			return err
		}
	}
	switch {
	case self.statement == nil && m.otherKey:
		m.name(layout.Document, "It does not hold the key that is here, and "+layout.Statement+" does not verify under it. "+
			"Restore both from version control. If the key here is the right one, delete this file and mend again.")
	case self.statement == nil:
		m.name(layout.Statement, "It is missing or damaged. Restore it from version control. Or sign it again, which keeps our key and changes our fingerprint: flyway init --did "+self.DID().String()+" --source-name <NAME>")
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
	// A merge can garble entries and still leave a file that parses.
	list, broken := parseRoster(data)
	candidates, named, err := m.untangle(ctx, data)
	if err != nil && (broken != nil || !errors.Is(err, errTangled)) {
		return err
	}
	changed := broken != nil
	if broken == nil {
		var listed []jsonv.Object
		texts := map[string]bool{}
		for _, item := range list.items() {
			tree, _ := item.(jsonv.Object)
			listed, texts[string(jsonv.Marshal(tree))] = append(listed, tree), true
		}
		candidates = slices.DeleteFunc(candidates, func(tree jsonv.Object) bool { return texts[string(jsonv.Marshal(tree))] })
		candidates, changed = append(listed, candidates...), len(candidates) > 0
	} else {
		if list = (&roster{}); len(candidates) == 0 {
			m.name(layout.Roster, "It cannot be read, and no entry in it verifies. Restore it from version control, or delete it and recognize each peer again, with --since.")
			m.roster = list
			return nil
		}
	}
	m.roster = list
	var order []did.DID
	var unverified []jsonv.Object
	var faults []error
	pins := map[did.DID]pin{}
	for _, tree := range candidates {
		top := record.Read(tree, nil)
		p := readPin(top)
		rec := &ownRecord{tree: tree}
		err := m.checkOurs(ctx, sign.Recognition, rec)
		if errors.Is(err, ErrBadIdentity) {
			return nil // a vouch list of ours is damaged, which checkOwnKeys names
		} else if err != nil && !errors.Is(err, sign.ErrInvalid) {
			return err
		}
		first, again := pins[p.DID]
		switch {
		case err != nil || top.Err() != nil:
			// It counts for nothing, but vouching may yet make it count.
			// What an ended key of ours signed goes before what none did.
			at := len(unverified)
			if rec.verified.Load() != nil {
				at = 0
			}
			unverified, faults = slices.Insert(unverified, at, tree), slices.Insert(faults, at, cmp.Or(err, top.Err()))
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
		p, caughtUp, err := m.catchUp(ctx, pins[id])
		if err != nil {
			return err
		}
		changed = changed || caughtUp
		if err := m.checkWithdrawals(ctx, p); errors.Is(err, ErrWithdrawn) {
			m.repairs, changed = append(m.repairs, Repair{layout.Roster, fmt.Sprintf("We withdrew from %s, so its entry goes.", id), true}), true
			delete(pins, id)
		} else if err != nil {
			return err
		} else {
			items = append(items, p.signed)
		}
	}
	for i, tree := range unverified {
		p := readPin(record.Read(tree, nil))
		_, superseded := pins[p.DID]
		withdrawn := m.checkWithdrawals(ctx, p)
		switch {
		case superseded || errors.Is(withdrawn, ErrWithdrawn):
			changed = true
		case withdrawn != nil:
			return withdrawn
		default:
			items, pins[p.DID] = append(items, tree), p
			m.name(layout.Roster, fmt.Sprintf("The entry for %s does not count (%v). Restore the file from version control, or delete the entry. "+
				"If you trust the peer, run: flyway recognize %[1]s --force --since <TIME> --fingerprint <THEIRS>", p.DID, faults[i]))
		}
	}
	for _, text := range named {
		id, bad := did.Parse(text)
		if bad != nil || slices.ContainsFunc(candidates, func(tree jsonv.Object) bool { return tree.Text("did") == text }) {
			continue
		}
		if err := m.checkWithdrawals(ctx, pin{Peer: Peer{DID: id}}); err != nil && !errors.Is(err, ErrWithdrawn) {
			return err
		} else if err == nil {
			m.name(layout.Roster, fmt.Sprintf("No entry for %s verifies. If you trust it, run: flyway recognize %[1]s --since <TIME> --fingerprint <THEIRS>", id))
		}
	}
	if !changed {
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
	later := cmp.Or(b.KeyChangedAt.Compare(a.KeyChangedAt), len(b.undoes)-len(a.undoes), a.RecognizedAt.Compare(b.RecognizedAt)) > 0
	relation := keyring.Compare(ha, hb).Relation
	forked := !leads(ha, hb) && !leads(hb, ha) && (relation == keyring.Forks || relation == keyring.Unrelated)
	if forked && (a.KeyChangedBy == Forced) != (b.KeyChangedBy == Forced) {
		later = b.KeyChangedBy == Forced // a person chose that side, and a thief can always move later
	}
	if leads(ha, hb) || !leads(hb, ha) && later {
		a, b, ha, hb = b, a, hb, ha
	}
	if forked {
		m.name(layout.Roster, fmt.Sprintf("The clones followed %s to rival keys, and one may be a thief's. %s is kept. Ask the peer for its fingerprint; "+
			"if that differs, run: flyway recognize %[1]s --force --fingerprint <THEIRS>", a.DID, a.Fingerprint))
	}
	joined := a.with(b)
	if move := keyring.Compare(hb, ha); !b.head.IsZero() && move.Theft {
		joined.left = append(slices.Clip(joined.left), branch{b.head, move.Shared})
	}
	if sameJSON(joined.tree(m.self.DID()), a.tree(m.self.DID())) {
		return a, nil
	}
	if m.signer == nil {
		return a, fmt.Errorf("joining the two entries for %s takes our key: %w", a.DID, m.CheckSigner(nil))
	}
	var err error
	joined.signed, err = m.sign(ctx, joined)
	return joined, err
}

func (m *mending) sign(ctx context.Context, p pin) (jsonv.Object, error) {
	return seal(ctx, m.signer, m.self.key, sign.Recognition, p.tree(m.self.DID()))
}
