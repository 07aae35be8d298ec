package peers

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/keyring"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/internal/roster"
	"github.com/murmurations-ai/flyway-go/sign"
)

// A Repair is one thing that [Registry.Mend] found.
type Repair struct {
	Path string `json:"path"`
	// Text says what was wrong, and what was done or is left to do.
	Text string `json:"text"`
	// Mended is whether the file was rewritten, or would be but for a dry run.
	Mended bool `json:"mended"`
}

const restoreIt = "Restore it from version control"

// Mend restores what can be derived of our identity and recognitions, and names
// what cannot. It rebuilds did.json from the key history or from the signer's key,
// and peers.yaml after a merge: each entry that verifies stays, with its earlier date,
// unless we have unrecognized the peer. What it replaces is kept in flyway/archive/replaced.
// signer may be nil; it is needed only to tell our key, or to join two entries.
func (r *Registry) Mend(ctx context.Context, signer sign.Signer) ([]Repair, error) {
	self, _, err := r.reconstruct(ctx, publicOf(signer))
	if errors.Is(err, ErrBadIdentity) {
		return r.adviseOnUnknownKey(ctx, err)
	} else if err != nil {
		return nil, err
	}
	m := &mender{Trust: &Trust{registry: r, self: self}}
	if self.hasKeyOf(signer) {
		m.signer = signer
	} else {
		m.otherKey = signer != nil
	}
	for _, step := range []func(context.Context) error{
		m.mendRoster, // first, since it gives the Trust its list of peers
		m.mendIdentity,
		m.mendCopies,
		m.mendUnrecognitions,
		m.checkArchives,
		m.checkOwnKeys,
	} {
		if err := step(ctx); err != nil {
			return m.repairs, err
		}
	}
	return m.repairs, nil
}

// adviseOnUnknownKey says what to do when our own key cannot be told, for the given cause.
func (r *Registry) adviseOnUnknownKey(ctx context.Context, cause error) ([]Repair, error) {
	err := r.readHistory(ctx, nil, &identityFiles{})
	if errors.Is(err, ErrBadIdentity) {
		text := fmt.Sprintf("It cannot be read (%v). Restore it from version control. If two clones each added to it, "+
			"take the side that is published, and with it %s, %s and that side's key.",
			cause, layout.Document, layout.Statement)
		return []Repair{{Path: layout.KeyHistory, Text: text}}, nil
	} else if err != nil {
		return nil, err
	}
	text := fmt.Sprintf("Our key cannot be told (%v). Restore this file and %s from version control, "+
		"or mend again where our key is at hand.", cause, layout.Statement)
	return []Repair{{Path: layout.Document, Text: text}}, nil
}

// A mender is one run of Mend.
type mender struct {
	*Trust
	signer   sign.Signer // nil unless it holds our key
	otherKey bool        // whether the caller gave a signer that holds another
	repairs  []Repair
}

// report adds a repair that is left to a person.
func (m *mender) report(name, text string) {
	m.repairs = append(m.repairs, Repair{Path: name, Text: text})
}

// reportMended adds a repair that needs no person.
func (m *mender) reportMended(name, text string) {
	m.repairs = append(m.repairs, Repair{Path: name, Text: text, Mended: true})
}

// replace rewrites a record, keeps a copy of the old one, and reports the repair.
func (m *mender) replace(ctx context.Context, name string, old, data []byte, text string) error {
	m.reportMended(name, text)
	return m.registry.replaceKeeping(ctx, layout.Replaced, name, old, data)
}

// mendIdentity makes our document and our statement fit our key.
func (m *mender) mendIdentity(ctx context.Context) error {
	if err := m.checkProfile(ctx, layout.Profile, "flyway init"); err != nil {
		return err
	}
	self := m.self
	if data := self.document.Bytes(); !bytes.Equal(data, self.files.document) {
		const text = "It did not hold our key. If it could not be read at all, any inbox URL and other tools' keys " +
			"are gone from it: restore it from version control to get them back."
		if err := m.replace(ctx, layout.Document, self.files.document, data, text); err != nil {
			return err
		}
	}
	switch {
	case self.statement == nil && m.otherKey:
		m.report(layout.Document, "It does not hold the key that is here, and "+layout.Statement+
			" does not verify under it. Restore both from version control. "+
			"If the key here is the right one, delete this file and mend again.")
	case self.statement == nil:
		m.report(layout.Statement, "It is missing or damaged. Restore it from version control. "+
			"Or sign it again, which keeps our key and changes our fingerprint: "+
			"flyway init --did "+self.DID().String()+" --source-name <NAME>")
	case !bytes.Equal(self.statement, self.files.statement):
		const text = "It was not by our key. The key history had the right one."
		return m.replace(ctx, layout.Statement, self.files.statement, self.statement, text)
	}
	return nil
}

// checkProfile reports a file of signed profiles in which none can be read. command
// is what writes the file anew.
func (m *mender) checkProfile(ctx context.Context, name, command string) error {
	data, err := m.registry.readOptional(ctx, name, limits.Peers)
	if data == nil || err != nil {
		return err
	}
	for _, text := range profilesIn(data) {
		if _, err := keyring.ParseProfile(text); err == nil {
			return nil
		}
	}
	m.report(name, "This profile is damaged, so its owner gets no notices. "+restoreIt+", or run: "+command)
	return nil
}

// mendCopies goes through our copies of each peer's files, which a merge may have run together.
func (m *mender) mendCopies(ctx context.Context) error {
	for _, peer := range m.roster.Peers {
		entry, err := m.listedEntry(ctx, peer.DID)
		if notRecognized(err) || errors.Is(err, ErrBadIdentity) {
			continue // another step reports it
		} else if err != nil {
			return err
		}
		recognize := "flyway recognize " + entry.DID.String()
		if err := m.mendIdentityCopy(ctx, entry, recognize); err != nil {
			return err
		}
		if err := m.checkProfile(ctx, layout.PeerProfile(entry.DID), recognize); err != nil {
			return err
		}
		if err := m.checkHistoryCopy(ctx, entry, recognize); err != nil {
			return err
		}
	}
	return nil
}

// mendIdentityCopy rebuilds our copy of a peer's document from its entry, and checks our
// copy of its statement. command is what fetches both anew.
func (m *mender) mendIdentityCopy(ctx context.Context, e roster.Entry, command string) error {
	documentName, statementName := layout.PeerDocument(e.DID), layout.PeerStatement(e.DID)
	document, documentErr := m.registry.readOptional(ctx, documentName, limits.Record)
	statement, statementErr := m.registry.readOptional(ctx, statementName, limits.Record)
	if err := cmp.Or(documentErr, statementErr); err != nil {
		return err
	}
	if _, bad := inboxIn(document, e); bad != nil {
		doc, err := makeDocument(e.DID, e.Key, e.InboxURL, nil)
		if err != nil {
			return err
		}
		const text = "It did not hold the key that we pinned."
		if err := m.replace(ctx, documentName, document, doc.Bytes(), text); err != nil {
			return err
		}
		document = doc.Bytes()
	}
	if _, bad := parseTwoFiles(document, statement); bad != nil && statement != nil {
		m.report(statementName, "This copy, which only older software reads, is damaged. "+
			"To fetch it again, run: "+command)
	}
	return nil
}

// checkHistoryCopy checks our copies of a peer's key history and vouch lists. command is
// what fetches them anew.
func (m *mender) checkHistoryCopy(ctx context.Context, e roster.Entry, command string) error {
	remedy := restoreIt + ", or run: " + command
	h, err := m.registry.pinnedHistory(ctx, e)
	if notRecognized(err) {
		m.report(layout.PeerHistory(e.DID, e.Head), "This copy of a key history is missing or damaged. "+remedy)
		return nil
	} else if err != nil {
		return err
	}
	return m.checkVouchLists(ctx, h, layout.PeerKeys(e.DID), "This copy of a vouch list is missing or damaged. "+remedy)
}

func (m *mender) checkVouchLists(ctx context.Context, h *keyring.History, folder, text string) error {
	for _, entry := range h.Entries {
		if err := m.checkList(ctx, entry.Vouches, folder, text); err != nil {
			return err
		}
	}
	return nil
}

// checkList reports, with a text, each part of a list that is missing from a folder or damaged.
func (m *mender) checkList(ctx context.Context, list keyring.List, folder, text string) error {
	for _, part := range list {
		if _, err := readPart(ctx, m.registry.store.Get, folder, part); isDamage(err) {
			m.report(layout.Part(folder, part.Digest), text)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// mendUnrecognitions restores each peer's file in flyway/unrecognized from the latest
// binding copy. Git runs that file together when two clones unrecognize the same peer.
func (m *mender) mendUnrecognitions(ctx context.Context) error {
	latest := map[string]*unrecognition{} // by the name of that file
	for rec, err := range m.registry.ownRecords(ctx, layout.Unrecognitions) {
		if err != nil {
			return err
		}
		id, _ := did.Parse(rec.tree.Text("peer"))
		u, err := m.readUnrecognition(ctx, id, rec.ownRecord)
		if err != nil {
			return err
		}
		if u == nil {
			// Only a binding copy has such a name. The rest are files that were once replaced.
			if strings.HasPrefix(layout.ID(rec.name), "@") {
				m.report(rec.name, "This withdrawal is damaged, so a merge could undo it. "+
					restoreIt+". If that has no good copy, delete it.")
			}
			continue
		}
		if name := layout.LatestUnrecognition(id); latest[name] == nil || u.at.After(latest[name].at) {
			latest[name] = u
		}
	}
	for _, name := range slices.Sorted(maps.Keys(latest)) {
		old, err := m.registry.readOptional(ctx, name, limits.Record)
		if err != nil {
			return err
		}
		_, err = m.signedBy(ctx, sign.Unrecognition, m.registry.parseOwn(old))
		if errors.Is(err, sign.ErrInvalid) {
			const text = "It was missing, damaged or left from a merge. The archive had the withdrawal."
			err = m.replace(ctx, name, old, latest[name].file(), text)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// checkArchives reports the archives that do not count, and the lost parts of their lists.
func (m *mender) checkArchives(ctx context.Context) error {
	const remedy = restoreIt + ": until then, what it held is not history."
	for rec, err := range m.registry.ownRecords(ctx, layout.Recognitions) {
		if err != nil {
			return err
		}
		a, err := m.readArchive(ctx, rec.ownRecord)
		switch {
		case err == nil:
			const text = "This part of an archive is missing or damaged. " + remedy
			if err := m.checkList(ctx, a.signatures.Held, layout.HeldLists, text); err != nil {
				return err
			}
		case isDamage(err) && rec.verified.Load() != nil:
			m.report(rec.name, "An ended key of ours signed this archive, as in a clone that had not pulled. "+
				"If it is truly ours, run: flyway key vouch")
		case isDamage(err):
			if !m.fromAbandonedRotation(rec.ownRecord) {
				m.report(rec.name, "This archive is damaged. "+remedy)
			}
		case errors.Is(err, ErrBadIdentity):
			// A vouch list of ours is damaged, which checkOwnKeys reports.
		default:
			return err
		}
	}
	return nil
}

// fromAbandonedRotation reports whether an archive is from a change of our key that never
// took effect. It is then whole, and signed by the key that would have been ours.
func (m *mender) fromAbandonedRotation(rec *ownRecord) bool {
	entry := roster.ReadEntry(record.Read(rec.tree, nil).Key("entry"))
	return entry.DID == m.self.DID() && verifyRecord(entry.Key, sign.Archive, rec.tree) == nil
}

// checkOwnKeys reports what is lost of the records of our former keys.
func (m *mender) checkOwnKeys(ctx context.Context) error {
	const text = "This part of a vouch list is missing or damaged. " + restoreIt +
		", or from a peer's copy in its flyway/peers/."
	if err := m.checkVouchLists(ctx, m.self.keys(), layout.VouchLists, text); err != nil {
		return err
	}
	name := layout.FormerKeysOf(m.self.key.ID, m.self.key.Public)
	data, dataErr := m.registry.readOptional(ctx, name, limits.Peers)
	former, formerErr := m.registry.readFormerKeys(ctx, m.self.key)
	if err := cmp.Or(dataErr, formerErr); err != nil || data == nil {
		return err
	}
	switch {
	case len(former.keys) == 0:
		m.report(name, "This list of our former keys is damaged. "+restoreIt+".")
	case !former.unlisted && m.self.files.history == nil:
		m.report(layout.KeyHistory, "It is missing, so nothing that our former keys signed is valid. "+restoreIt+".")
	}
	return nil
}
