package peers

import (
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/codec"
	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/record"
)

const (
	rosterSchema = "flyway-peers-v0"
	rosterHeader = "# flyway peers — peers this murmuration recognizes.\n" +
		"# Each entry is signed by this Source. Schema: flyway-peers-v0.\n" +
		"# Do not hand-edit signature fields; re-run `flyway recognize` instead.\n"
)

// A roster is peers.yaml, parsed but not verified.
type roster struct {
	data    []byte // nil if there is no file
	tree    jsonv.Object
	order   []did.DID
	entries map[did.DID]*entry
}

type entry struct {
	ownRecord
	ambiguous bool // another entry says something else of the same DID

	read     atomic.Pointer[pin]
	inboxURL lastParse[string]
}

func parseRoster(data []byte) (*roster, error) {
	r := &roster{data: data, tree: jsonv.Texts("schema", rosterSchema), entries: map[did.DID]*entry{}}
	if data == nil {
		return r, nil
	}
	document, err := codec.ParseYAML(data, limits.Peers)
	if err != nil {
		return nil, err
	}
	top := record.Read(document, nil)
	r.tree = top.Object()
	record.OneOf(top.Key("schema"), rosterSchema)
	// A bare `peers:` is what deleting the last entry by hand leaves.
	if list := top.Key("peers"); list.Value() != nil || !list.Present() {
		for _, item := range list.Items() {
			id, tree := record.Parsed(item.Key("did"), did.Parse), item.Object()
			if first := r.entries[id]; first != nil {
				first.ambiguous = first.ambiguous || !sameJSON(first.tree, tree)
				continue
			}
			r.order = append(r.order, id)
			r.entries[id] = &entry{ownRecord: ownRecord{tree: tree}}
		}
	}
	return r, top.Err()
}

// with returns the file with the peer's entry replaced, added or, if nil,
// removed. Other entries stay as they are, whether they verify or not.
func (r *roster) with(peer did.DID, replacement jsonv.Object) ([]byte, error) {
	old := r.items()
	isPeer := func(item any) bool {
		tree, _ := item.(jsonv.Object)
		return tree.Text("did") == peer.String()
	}
	at := slices.IndexFunc(old, isPeer)
	list := slices.DeleteFunc(slices.Clone(old), isPeer)
	if at < 0 {
		at = len(list)
	}
	if replacement != nil {
		list = slices.Insert(list, at, any(replacement))
	}
	data := rosterFile(r.tree, list)
	if len(data) > limits.Peers {
		return nil, fmt.Errorf("%s would be %d bytes, and the limit is %d", layout.Roster, len(data), limits.Peers)
	}
	return data, nil
}

func (r *roster) items() []any {
	items, _ := r.tree.Value("peers").([]any)
	return items
}

// rosterFile keeps the other fields of top, which may be nil.
func rosterFile(top jsonv.Object, items []any) []byte {
	return append([]byte(rosterHeader), codec.YAML(top.With("schema", rosterSchema).With("peers", append([]any{}, items...)))...)
}

// pin returns what the entry says. It does not verify it.
func (e *entry) pin() (pin, error) {
	if p := e.read.Load(); p != nil {
		return *p, nil
	}
	top := record.Read(e.tree, nil)
	p := readPin(top)
	if err := top.Err(); err != nil {
		return pin{}, err
	}
	e.read.Store(&p)
	return p, nil
}
