package simulator

import (
	"maps"
	"slices"
	"strings"

	flyway "github.com/murmurations-ai/flyway-go"
	"github.com/murmurations-ai/flyway-go/internal/testutil"
	"github.com/murmurations-ai/flyway-go/store"
)

func (w *world) splitOrMerge() {
	p := pick(w, w.parties)
	if p.twin != nil {
		w.merge(p)
		return
	}
	w.t.Logf("%v makes a second clone", p)
	p.base, p.twin = w.tracked(p.main), w.copyOf(p.main)
}

// merge brings the twin's records into the main clone as git does, but by whole files.
// It then does what the docs say: mend, and vouch for what the twin signed with an old key.
func (w *world) merge(p *party) {
	if p.twin == nil {
		return
	}
	w.t.Logf("%v merges its clones", p)
	ours := w.tracked(p.main)
	for name, theirs := range w.tracked(p.twin) {
		folder, _, _ := strings.Cut(strings.TrimPrefix(name, "flyway/"), "/")
		merged := theirs
		switch {
		case theirs == p.base[name] || theirs == ours[name]:
			continue
		case ours[name] == p.base[name]:
		case slices.Contains([]string{"peers", "unrecognized", "receipts"}, folder): // merge=union
			merged = ours[name] + theirs
		case folder == "peers.yaml" || folder == "agreements":
			merged = "<<<<<<< ours\n" + ours[name] + "=======\n" + theirs + ">>>>>>> theirs\n"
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
	p.twin, p.base, p.main.changed = nil, nil, true

	must(p.main.Mend(ctx, nil))
	var ids []string
	for _, r := range testutil.Collect(w.t, p.main.Inbox().Outbox(ctx, flyway.Filter{})) {
		if r.Signal == nil && p != w.liar {
			ids = append(ids, r.Unverified.Header().ID)
		}
	}
	must(p.main.Vouch(ctx, nil))
	if len(ids) > 0 {
		w.reached["a rotation between clones"] = true
	}
	must(p.main.Mend(ctx, nil))
	w.reached["a merge"] = true
}
