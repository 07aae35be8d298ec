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
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/strict"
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
	v, err := b.view(ctx)
	if err != nil {
		return nil, err
	}
	theirs = strict.Wrap(theirs)
	peer, err := peers.Owner(ctx, theirs)
	if err != nil {
		return nil, fmt.Errorf("the peer's copy: %w", err)
	}
	if _, err := v.trust.Peer(ctx, peer); err != nil {
		return nil, err
	}
	us := v.trust.Self().DID()
	r := &Reconciliation{Peer: peer, Differences: []Difference{}}
	for _, s := range []layout.Side{layout.Outbox, layout.Inbox} {
		ourCopies, err := v.signalsIn(ctx, v.store, s.Folder(peer), s, peer)
		if err != nil {
			return nil, err
		}
		theirCopies, err := v.signalsIn(ctx, theirs, s.Opposite().Folder(us), s, peer)
		if err != nil {
			return nil, fmt.Errorf("the peer's copy: %w", err)
		}
		from := peer
		if s == layout.Outbox {
			from = us
		}
		r.compare(from, ourCopies, theirCopies)
	}
	ourFiles, err := v.agreementFiles(ctx, v.store)
	if err != nil {
		return nil, err
	}
	theirFiles, err := v.agreementFiles(ctx, theirs)
	if err != nil {
		return nil, fmt.Errorf("the peer's copy: %w", err)
	}
	// Either side may also have agreements with others, which are none of the other's business.
	shared := map[string]bool{}
	for _, a := range slices.Concat(ourFiles, theirFiles) {
		if slices.Contains(a.participants, us) && slices.Contains(a.participants, peer) {
			shared[a.path] = true
		}
	}
	r.compare(did.DID{}, agreementHoldings(ourFiles, shared), agreementHoldings(theirFiles, shared))
	return r, nil
}

// signalsIn reads a folder of signals that would be on this layout.Side of our store.
func (v view) signalsIn(ctx context.Context, st store.Store, folder string, s layout.Side, peer did.DID) (map[string]holding, error) {
	found := map[string]holding{}
	for rec, err := range st.List(ctx, folder, envelope.MaxSize) {
		if err != nil {
			return nil, err
		}
		// Deeper folders belong to other DIDs.
		if !considered(rec) || path.Dir(rec.Name) != folder && len(rec.Name) > len(folder) {
			continue
		}
		h, id := holding{path: rec.Name}, layout.ID(rec.Name)
		rec.Name = s.Signal(peer, id)
		res, err := v.gate.Judge(ctx, s, toJudge(rec))
		switch {
		case err != nil:
			return nil, err
		case res.Signal.Counts() || Code(res.Refusal.Code).AfterSignature():
			// A later step may fail only because of a record that one side lacks.
			h.digest = res.Env.Digest()
		default:
			h.issue = res.Refusal.Error()
		}
		found[id] = h
	}
	return found, nil
}

func agreementHoldings(all []judgedFile, shared map[string]bool) map[string]holding {
	found := map[string]holding{}
	for _, a := range all {
		if h := (holding{path: a.path, issue: a.issue()}); shared[a.path] {
			if a.file != nil {
				h.digest = a.file.Digest
			}
			// Not its id, or a copy in a deeper folder would hide the file itself.
			found[strings.TrimSuffix(strings.TrimPrefix(a.path, layout.Agreements+"/"), ".yaml")] = h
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
