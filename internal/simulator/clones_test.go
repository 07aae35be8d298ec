package simulator

import (
	"errors"
	"maps"
	"slices"
	"strings"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/store"
)

// splitOrMerge gives a party a second clone, or merges the one that it has.
func (w *world) splitOrMerge() {
	p := pick(w, w.parties)
	if p.twin != nil {
		w.merge(p)
		return
	}
	if w.keysMayChange(p) {
		return
	}
	w.t.Logf("%v makes a second clone", p)
	p.base = w.tracked(p.main)
	p.twin = w.copyOf(p.main)
}

// merge brings the twin's records into the main clone as git does, but by whole files.
// It then does what the docs say: mend, and vouch for what the twin signed with an old key.
func (w *world) merge(p *party) {
	if p.twin == nil {
		return
	}
	w.settleRotation(p.main)
	w.t.Logf("%v merges its clones", p)
	ours := w.tracked(p.main)
	for name, theirs := range w.tracked(p.twin) {
		folder, _, _ := strings.Cut(strings.TrimPrefix(name, "flyway/"), "/")
		merged := theirs
		switch {
		case theirs == p.base[name] || theirs == ours[name]:
			continue
		case ours[name] == p.base[name]: // only the twin changed it
		case slices.Contains([]string{"peers", "unrecognized", "receipts"}, folder): // merge=union
			merged = ours[name] + theirs
		case folder == "peers.yaml" || folder == "agreements" || folder == "drafts":
			merged = conflict(ours[name], theirs)
		case folder == "inbox" && w.read([]byte(theirs)).Signature == w.read([]byte(ours[name])).Signature:
			continue
		default:
			w.t.Fatalf("%s conflicts", name)
		}
		testutil.Check(w.t, store.Put(ctx, p.main.opts.Store, name, []byte(merged)))
	}
	maps.Copy(p.main.knows, p.twin.knows)
	maps.Copy(p.main.sawEnd, p.twin.sawEnd)
	maps.Copy(p.main.sawEndComplete, p.twin.sawEndComplete)
	p.main.mergedSends = w.approvedSends(p.main)
	for id, theirs := range p.twin.sentAs {
		if p.main.sentAs[id] != theirs {
			delete(p.main.sentAs, id) // either signal may be the first from now on
		}
	}
	p.twin, p.base = nil, nil
	p.main.changed = true

	must(p.main.Mend(ctx, nil))
	for _, d := range testutil.Collect(w.t, p.main.Outbox(ctx, flyway.Filter{})) {
		if d.Signal == nil && p != w.liar {
			w.reached["a rotation between clones"] = true
		}
	}
	p.owesVouch = true
	w.vouch(p)
	w.reached["a merge"] = true
}

func conflict(ours, theirs string) string {
	return "<<<<<<< ours\n" + ours + "=======\n" + theirs + ">>>>>>> theirs\n"
}

// vouch finishes a merge. Under a rule that may take a draft, and then a further call.
func (w *world) vouch(p *party) {
	if !p.owesVouch {
		return
	}
	w.settleRotation(p.main)
	w.t.Logf("%v vouches", p)
	if _, err := p.main.Vouch(ctx, nil); !w.done(p.main, err) {
		return
	}
	p.owesVouch, p.main.changed = false, true
	must(p.main.Mend(ctx, nil))
	if !must(must(p.main.Peers().Load(ctx)).TakesNotices(ctx, p.did)) { // one moved while the other changed the key
		self := must(p.main.Identity(ctx))
		if _, err := flyway.Init(ctx, p.main.opts, flyway.Profile{DID: p.did, Name: self.Name()}); !errors.Is(err, peers.ErrInitialized) {
			w.t.Fatalf("signing the profile anew: %v", err)
		}
	}
}
