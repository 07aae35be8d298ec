package inbox

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/envelope"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/store"
)

// Discrepancy is how two copies of a record differ.
type Discrepancy string

// The discrepancies.
const (
	TheyLack Discrepancy = "they-lack"
	WeLack   Discrepancy = "we-lack"
	// Conflict means that both copies are signed, and their content differs.
	Conflict      Discrepancy = "conflict"
	OursInvalid   Discrepancy = "ours-invalid"
	TheirsInvalid Discrepancy = "theirs-invalid"
)

// A Difference is one record on which we and a peer do not agree.
type Difference struct {
	Kind Discrepancy `json:"kind"`
	ID   string      `json:"id"`
	// From is the signal's sender, or zero for an agreement.
	From      did.DID `json:"from,omitzero"`
	OurPath   string  `json:"ourPath,omitempty"`
	TheirPath string  `json:"theirPath,omitempty"`
	Detail    string  `json:"detail,omitempty"`
}

// A Reconciliation compares our records with a peer's.
type Reconciliation struct {
	Peer did.DID `json:"peer"`
	// Matched counts the signals and agreements that both sides hold alike.
	Matched     int          `json:"matched"`
	Differences []Difference `json:"differences"`
}

// A holding is one side's copy of a record. It has a digest or an issue.
type holding struct{ path, digest, issue string }

// Reconcile compares our records with a copy of a recognized peer's repository.
// It trusts only the keys that we pinned, and changes nothing.
func (b *Box) Reconcile(ctx context.Context, theirs store.Store) (*Reconciliation, error) {
	g, err := b.gate(ctx)
	if err != nil {
		return nil, err
	}
	peer, err := peers.Owner(ctx, theirs)
	if err != nil {
		return nil, fmt.Errorf("the peer's copy: %w", err)
	}
	if _, err := g.trust.Peer(ctx, peer); err != nil {
		return nil, err
	}
	us := g.trust.Self().DID()
	r := &Reconciliation{Peer: peer, Differences: []Difference{}}
	for _, s := range []side{sent, received} {
		ourCopies, err := g.signalsIn(ctx, g.store, s.folder(peer), s, peer)
		if err != nil {
			return nil, err
		}
		theirCopies, err := g.signalsIn(ctx, theirs, s.opposite().folder(us), s, peer)
		if err != nil {
			return nil, fmt.Errorf("the peer's copy: %w", err)
		}
		from := peer
		if s == sent {
			from = us
		}
		r.compare(from, ourCopies, theirCopies)
	}
	ourFiles, err := g.listAgreements(ctx, g.store)
	if err != nil {
		return nil, err
	}
	theirFiles, err := g.listAgreements(ctx, theirs)
	if err != nil {
		return nil, fmt.Errorf("the peer's copy: %w", err)
	}
	// Either side may also have agreements with others, which are none of the other's business.
	shared := map[string]bool{}
	for _, a := range slices.Concat(ourFiles, theirFiles) {
		if slices.Contains(a.named, us) && slices.Contains(a.named, peer) {
			shared[a.Path] = true
		}
	}
	r.compare(did.DID{}, agreementHoldings(ourFiles, shared), agreementHoldings(theirFiles, shared))
	return r, nil
}

func idOf(name string) string { return strings.TrimSuffix(path.Base(name), ".yaml") }

// signalsIn reads a folder of signals that would be on this side of our store.
func (g gate) signalsIn(ctx context.Context, st store.Store, folder string, s side, peer did.DID) (map[string]holding, error) {
	found := map[string]holding{}
	for rec, err := range st.List(ctx, folder, envelope.MaxSize) {
		if err != nil {
			return nil, err
		}
		// Deeper folders belong to other DIDs.
		if !considered(rec) || path.Dir(rec.Name) != folder && len(rec.Name) > len(folder) {
			continue
		}
		h, id := holding{path: rec.Name}, idOf(rec.Name)
		rec.Name = s.path(peer, id)
		res, err := g.judge(ctx, s, rec)
		switch {
		case err != nil:
			return nil, err
		case res.Signal != nil || res.Refusal.Code.AfterSignature():
			// A later step may fail only because of a record that one side lacks.
			h.digest = res.Unverified.Digest()
		default:
			h.issue = res.Refusal.Error()
		}
		found[id] = h
	}
	return found, nil
}

func agreementHoldings(all []Agreement, shared map[string]bool) map[string]holding {
	found := map[string]holding{}
	for _, a := range all {
		if h := (holding{path: a.Path, issue: a.Issue}); shared[a.Path] {
			if a.file != nil {
				h.digest = a.file.Digest
			}
			// Not a.ID, or a copy in a deeper folder would hide the file itself.
			found[strings.TrimSuffix(strings.TrimPrefix(a.Path, agreementsFolder+"/"), ".yaml")] = h
		}
	}
	return found
}

func (r *Reconciliation) compare(from did.DID, ours, theirs map[string]holding) {
	ids := slices.AppendSeq(slices.Collect(maps.Keys(ours)), maps.Keys(theirs))
	slices.Sort(ids)
	for _, id := range slices.Compact(ids) {
		a, b := ours[id], theirs[id]
		report := func(kind Discrepancy, detail string) {
			r.Differences = append(r.Differences, Difference{kind, id, from, a.path, b.path, detail})
		}
		if a.issue != "" {
			report(OursInvalid, a.issue)
		}
		if b.issue != "" {
			report(TheirsInvalid, b.issue)
		}
		switch {
		case cmp.Or(a.issue, b.issue) != "":
		case a.path == "":
			report(WeLack, "")
		case b.path == "":
			report(TheyLack, "")
		case a.digest != b.digest:
			report(Conflict, "the digests are "+a.digest+" here and "+b.digest+" there")
		default:
			r.Matched++
		}
	}
}
