package peers

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/keyring"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/sign"
)

const restoreIt = "Restore it from version control"

// mendCopies goes through our copies of each peer's files, which a merge may have run together.
func (m *mending) mendCopies(ctx context.Context) error {
	for _, id := range m.roster.order {
		p, err := m.pinned(ctx, id)
		if lapsed(err) || errors.Is(err, ErrBadIdentity) {
			continue
		}
		if err == nil {
			err = m.mendCopiesOf(ctx, p)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (m *mending) mendCopiesOf(ctx context.Context, p pin) error {
	again := restoreIt + ", or run: flyway recognize " + p.DID.String()
	document, documentErr := m.registry.optional(ctx, layout.PeerDocument(p.DID), limits.Record)
	statement, statementErr := m.registry.optional(ctx, layout.PeerStatement(p.DID), limits.Record)
	if err := cmp.Or(documentErr, statementErr); err != nil {
		return err
	}
	if _, bad := p.inboxIn(document); bad != nil {
		doc, err := Profile{DID: p.DID, InboxURL: p.InboxURL}.document(p.Key, nil)
		if err == nil {
			err = m.replace(ctx, layout.PeerDocument(p.DID), document, doc.Bytes(), "It did not hold the key that we pinned.")
		}
		if err != nil {
			return err
		}
		document = doc.Bytes()
	}
	if _, bad := ParseIdentity(document, statement); bad != nil && statement != nil {
		m.name(layout.PeerStatement(p.DID), "This copy, which only older software reads, is damaged. To fetch it again, run: flyway recognize "+p.DID.String())
	}
	if err := m.checkProfile(ctx, layout.PeerProfile(p.DID), "flyway recognize "+p.DID.String()); err != nil {
		return err
	}
	h, err := m.registry.pinnedHistory(ctx, p)
	if lapsed(err) {
		m.name(layout.PeerHistory(p.DID, p.head), "This copy of a key history is missing or damaged. "+again)
		return nil
	} else if err != nil {
		return err
	}
	for _, entry := range h.Entries {
		if err := m.checkList(ctx, layout.PeerKeys(p.DID), entry.Vouches, "This copy of a vouch list is missing or damaged. "+again); err != nil {
			return err
		}
	}
	return nil
}

func (m *mending) checkList(ctx context.Context, folder string, list keyring.List, text string) error {
	for _, part := range list {
		if _, err := source(m.registry.store.Get).part(ctx, folder, part); isDamage(err) {
			m.name(layout.Part(folder, part.Digest), text)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// mendWithdrawals restores each peer's file in flyway/unrecognized from the latest
// binding withdrawal. Git runs that file together when two clones withdraw.
func (m *mending) mendWithdrawals(ctx context.Context) error {
	latest := map[string]*withdrawal{}
	for rec, err := range m.registry.ownRecords(ctx, layout.Withdrawals) {
		if err != nil {
			return err
		}
		id, _ := did.Parse(rec.tree.Text("peer"))
		w, err := m.readWithdrawal(ctx, id, rec.ownRecord)
		switch name := layout.Withdrawal(id); {
		case err != nil:
			return err
		case w == nil && strings.HasPrefix(layout.ID(rec.name), "@"):
			m.name(rec.name, "This withdrawal is damaged, so a merge could undo it. "+restoreIt+". If that has no good copy, delete it.")
		case w != nil && (latest[name] == nil || w.at.After(latest[name].at)):
			latest[name] = w
		}
	}
	for _, name := range slices.Sorted(maps.Keys(latest)) {
		old, err := m.registry.optional(ctx, name, limits.Record)
		if err != nil {
			return err
		}
		if _, err = m.signedBy(ctx, sign.Unrecognition, m.registry.readOwn(old)); errors.Is(err, sign.ErrInvalid) {
			id, _ := did.Parse(latest[name].tree.Text("peer"))
			err = m.replace(ctx, name, old, latest[name].file(id), "It was missing, damaged or left from a merge. The archive had the withdrawal.")
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (m *mending) checkArchives(ctx context.Context) error {
	const lost = restoreIt + ": until then, what it held is not history."
	for rec, err := range m.registry.ownRecords(ctx, layout.Recognitions) {
		if err != nil {
			return err
		}
		f, err := m.readArchive(ctx, rec.ownRecord)
		switch {
		case isDamage(err) && rec.verified.Load() != nil:
			m.name(rec.name, "An ended key of ours signed this archive, as in a clone that had not pulled. If it is truly ours, run: flyway key vouch")
		case isDamage(err) && m.abandoned(rec.ownRecord):
		case isDamage(err):
			m.name(rec.name, "This archive is damaged. "+lost)
		case errors.Is(err, ErrBadIdentity): // checkOwnKeys names the cause
		case err != nil:
			return err
		}
		if err := m.checkList(ctx, layout.HeldLists, f.archive.Held, "This part of an archive is missing or damaged. "+lost); err != nil {
			return err
		}
	}
	return nil
}

// abandoned reports whether an archive is from a change of our key that never took
// effect. It is whole, and signed by the key that would have been ours.
func (m *mending) abandoned(rec *ownRecord) bool {
	p := readPin(record.Read(rec.tree, nil).Key("entry"))
	return p.DID == m.self.DID() && verify(p.Key, sign.Archive, rec.tree) == nil
}

// checkOwnKeys names what is lost of the records of our former keys.
func (m *mending) checkOwnKeys(ctx context.Context) error {
	for _, entry := range m.self.keys().Entries {
		if err := m.checkList(ctx, layout.VouchLists, entry.Vouches, "This part of a vouch list is missing or damaged. "+restoreIt+", or from a peer's copy in its flyway/peers/."); err != nil {
			return err
		}
	}
	name := layout.Succession(m.self.key.ID, m.self.key.Public)
	data, dataErr := m.registry.optional(ctx, name, limits.Peers)
	former, formerErr := m.registry.formerOwnKeys(ctx, m.self.key)
	switch {
	case dataErr != nil || formerErr != nil:
		return cmp.Or(dataErr, formerErr)
	case data != nil && len(former.keys) == 0:
		m.name(name, "This list of our former keys is damaged. "+restoreIt+".")
	case data != nil && !former.unlisted && m.self.files.history == nil:
		m.name(layout.KeyHistory, "It is missing, so nothing that our former keys signed is valid. "+restoreIt+".")
	}
	return nil
}
