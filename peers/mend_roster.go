package peers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/internal/roster"
	"github.com/murmurations-ai/flyway-go/sign"
)

// A rosterRepair builds the peers.yaml that should replace the one on file.
type rosterRepair struct {
	*mender
	entries []jsonv.Object   // of the new file
	listed  map[did.DID]bool // the peers that have one of those
	changed bool             // whether they differ from the entries on file
}

// An unverifiedEntry does not count, for the reason in fault.
type unverifiedEntry struct {
	tree  jsonv.Object
	fault error
}

// errOwnListDamaged means that we cannot tell which entries count, since a vouch list of ours is damaged.
var errOwnListDamaged = errors.New("a vouch list of ours is damaged")

// mendRoster rewrites peers.yaml with one entry for each peer that we still recognize.
func (m *mender) mendRoster(ctx context.Context) error {
	data, err := m.registry.readOptional(ctx, layout.Roster, limits.Peers)
	if err != nil {
		return err
	}
	file, parseErr := roster.Parse(data)
	broken := parseErr != nil
	if broken {
		file = &roster.File{}
	}
	m.roster = newPeerList(file)

	// A merge can garble entries and still leave a file that parses, so the search is always
	// made. If it gives up on such a file, the entries that are listed are enough to go on with.
	recovered, err := roster.Recover(ctx, data, entryVerifier{m.Trust})
	if err != nil && (broken || !errors.Is(err, roster.ErrTangled)) {
		return err
	}
	missing := recovered.Missing(file)
	if broken && len(missing) == 0 {
		m.report(layout.Roster, "It cannot be read, and no entry in it verifies. Restore it from version control, "+
			"or delete it and recognize each peer again, with --since.")
		return nil
	}
	candidates := append(file.Trees(), missing...)

	repair := &rosterRepair{mender: m, listed: map[did.DID]bool{}, changed: len(missing) > 0}
	verified, unverified, err := repair.verify(ctx, candidates)
	if errors.Is(err, errOwnListDamaged) {
		return nil // checkOwnKeys reports it
	} else if err != nil {
		return err
	}
	if err := repair.addVerified(ctx, verified); err != nil {
		return err
	}
	if err := repair.addUnverified(ctx, unverified); err != nil {
		return err
	}
	if err := m.reportLostPeers(ctx, recovered.Named, candidates); err != nil {
		return err
	}
	if !repair.changed {
		return nil
	}
	mended := file.Encode(repair.entries)
	if m.roster, err = parsePeerList(mended); err != nil {
		return err
	}
	const text = "It was left from a merge. Each entry that verifies and is not withdrawn stays."
	return m.replace(ctx, layout.Roster, data, mended, text)
}

// verify divides the candidates into those that count, joined into one for each peer, and
// the rest. Among the rest, what an ended key of ours signed comes before what none did.
func (r *rosterRepair) verify(
	ctx context.Context, candidates []jsonv.Object,
) ([]roster.Entry, []unverifiedEntry, error) {
	var verified []roster.Entry
	var unverified []unverifiedEntry
	position := map[did.DID]int{} // in verified
	for _, tree := range candidates {
		rec := &ownRecord{tree: tree}
		err := r.checkOurs(ctx, sign.Recognition, rec)
		if errors.Is(err, ErrBadIdentity) {
			return nil, nil, errOwnListDamaged
		} else if err != nil && !errors.Is(err, sign.ErrInvalid) {
			return nil, nil, err
		}
		top := record.Read(tree, nil)
		entry := roster.ReadEntry(top)
		fault := cmp.Or(err, top.Err())
		i, again := position[entry.DID]
		switch {
		case fault != nil && rec.verified.Load() != nil:
			unverified = slices.Insert(unverified, 0, unverifiedEntry{tree, fault})
		case fault != nil:
			unverified = append(unverified, unverifiedEntry{tree, fault})
		case again:
			if verified[i], err = r.join(ctx, verified[i], entry); err != nil {
				return nil, nil, err
			}
			r.changed = true
		default:
			position[entry.DID] = len(verified)
			verified = append(verified, entry)
		}
	}
	return verified, unverified, nil
}

// addVerified puts each entry in the new file, brought up to date from our archives, unless
// we have unrecognized its peer.
func (r *rosterRepair) addVerified(ctx context.Context, verified []roster.Entry) error {
	for _, listed := range verified {
		entry, err := r.catchUp(ctx, listed)
		if err != nil {
			return err
		}
		r.changed = r.changed || entry.FromArchive
		err = r.checkUnrecognitions(ctx, nil, entry)
		switch {
		case errors.Is(err, ErrWithdrawn):
			r.reportMended(layout.Roster, fmt.Sprintf("We withdrew from %s, so its entry goes.", listed.DID))
			r.changed = true
		case err != nil:
			return err
		default:
			r.add(listed.DID, entry.Signed)
		}
	}
	return nil
}

// addUnverified keeps each entry that does not verify in the new file, and reports it, since
// Vouch may make it valid later. It drops the entry if its peer has another, or is unrecognized.
func (r *rosterRepair) addUnverified(ctx context.Context, unverified []unverifiedEntry) error {
	for _, u := range unverified {
		entry := roster.ReadEntry(record.Read(u.tree, nil))
		err := r.checkUnrecognitions(ctx, nil, entry)
		switch {
		case r.listed[entry.DID] || errors.Is(err, ErrWithdrawn):
			r.changed = true
		case err != nil:
			return err
		default:
			r.add(entry.DID, u.tree)
			r.report(layout.Roster, fmt.Sprintf("The entry for %s does not count (%v). "+
				"Restore the file from version control, or delete the entry. If you trust the peer, run: "+
				"flyway recognize %[1]s --force --since <TIME> --fingerprint <THEIRS>", entry.DID, u.fault))
		}
	}
	return nil
}

func (r *rosterRepair) add(id did.DID, tree jsonv.Object) {
	r.entries = append(r.entries, tree)
	r.listed[id] = true
}

// reportLostPeers reports each DID that the file names and that has no entry among the
// candidates, unless we have unrecognized it.
func (m *mender) reportLostPeers(ctx context.Context, named []string, candidates []jsonv.Object) error {
	for _, text := range named {
		id, err := did.Parse(text)
		hasEntry := slices.ContainsFunc(candidates, func(tree jsonv.Object) bool { return tree.Text("did") == text })
		if err != nil || hasEntry {
			continue
		}
		err = m.checkUnrecognitions(ctx, nil, roster.Entry{DID: id})
		if errors.Is(err, ErrWithdrawn) {
			continue
		} else if err != nil {
			return err
		}
		m.report(layout.Roster, fmt.Sprintf("No entry for %s verifies. If you trust it, run: "+
			"flyway recognize %[1]s --since <TIME> --fingerprint <THEIRS>", id))
	}
	return nil
}

// join makes one entry of two for the same peer, by the rules of [roster.Join]. If that
// differs from both, it needs our key to sign it.
func (m *mender) join(ctx context.Context, a, b roster.Entry) (roster.Entry, error) {
	historyA, errA := m.registry.pinnedHistory(ctx, a)
	historyB, errB := m.registry.pinnedHistory(ctx, b)
	if err := cmp.Or(errA, errB); err != nil {
		return roster.Entry{}, err
	}
	joined := roster.Join(a, b, historyA, historyB)
	entry := joined.Entry
	if joined.Forked {
		m.report(layout.Roster, fmt.Sprintf("The clones followed %s to rival keys, and one may be a thief's. "+
			"%s is kept. Ask the peer for its fingerprint; if that differs, run: "+
			"flyway recognize %[1]s --force --fingerprint <THEIRS>", entry.DID, entry.Fingerprint))
	}
	// A person named each git URL, but only the peer's profile can tell which is the later.
	history, err := m.registry.pinnedHistory(ctx, entry)
	if err != nil {
		return roster.Entry{}, err
	}
	profile, err := m.registry.readProfile(ctx, layout.PeerProfile(entry.DID), history)
	if err != nil {
		return roster.Entry{}, err
	}
	for _, url := range []string{a.GitURL, b.GitURL} {
		if profile != nil && url != "" && layout.SameAddress(url, profile.Address) {
			entry.GitURL = url
		}
	}
	if us := m.self.DID(); roster.Same(entry.Tree(us), joined.Winner.Tree(us)) {
		return joined.Winner, nil
	}
	if err := m.CheckSigner(m.signer); err != nil {
		return roster.Entry{}, fmt.Errorf("joining the two entries for %s takes our key: %w", entry.DID, err)
	}
	entry.Signed, err = m.signEntry(ctx, m.signer, entry)
	return entry, err
}

// catchUp returns the entry to list for a peer. If our archives have a later one and our key
// is at hand, it is that one, newly signed and with FromArchive set. Otherwise it is listed.
func (m *mender) catchUp(ctx context.Context, listed roster.Entry) (roster.Entry, error) {
	entry, err := m.entryInForce(ctx, listed)
	if errors.Is(err, errEnded) {
		// If we have also unrecognized the peer, the entry is about to go, and needs no remedy.
		err = cmp.Or(m.checkUnrecognitions(ctx, nil, listed), err)
	}
	problem := fmt.Sprintf("The entry for %s has a key that we have left.", listed.DID)
	switch {
	case errors.Is(err, ErrWithdrawn):
		return listed, nil
	case errors.Is(err, errEnded):
		m.report(layout.Roster, problem+" Run: flyway recognize "+listed.DID.String())
		return listed, nil
	case err != nil || !entry.FromArchive:
		return listed, err
	case m.signer == nil:
		m.report(layout.Roster, problem+" Mend again where our key is at hand.")
		return listed, nil
	}
	entry.Signed, err = m.signEntry(ctx, m.signer, entry)
	return entry, err
}

// An entryVerifier is the [roster.Verifier] for our keys.
type entryVerifier struct{ trust *Trust }

func (v entryVerifier) SignedByUs(ctx context.Context, entry jsonv.Object) (bool, error) {
	_, err := v.trust.signedBy(ctx, sign.Recognition, &ownRecord{tree: entry})
	if errors.Is(err, sign.ErrInvalid) {
		return false, nil
	}
	return err == nil, err
}

func (v entryVerifier) OwnKeyIDs(ctx context.Context) ([]string, error) {
	own, err := v.trust.ownKeys(ctx)
	if err != nil {
		return nil, err
	}
	var ids []string
	for _, key := range own.Keys() {
		ids = append(ids, key.ID)
	}
	return ids, nil
}
