// Package roster reads and writes peers.yaml, the list of the peers that we
// recognize, and recovers its entries after a merge has broken the file.
//
// It does no I/O and verifies no signature. Package peers decides which entries count.
package roster

import (
	"fmt"
	"slices"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/codec"
	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/sign"
)

const (
	schema = "flyway-peers-v0"
	header = "# flyway peers — peers this murmuration recognizes.\n" +
		"# Each entry is signed by this Source. Schema: flyway-peers-v0.\n" +
		"# Do not hand-edit signature fields; re-run `flyway recognize` instead.\n"
)

// A File is peers.yaml, parsed but not verified. The zero File lists nobody.
type File struct {
	// Data is the file as it was read, or nil if there is none.
	Data []byte
	// Peers has each DID in the file once, in the file's order.
	Peers []Listed

	top jsonv.Object
}

// A Listed is a DID with its first entry in the file.
type Listed struct {
	DID  did.DID
	Tree jsonv.Object
	// Ambiguous is whether another entry says something else about the same DID.
	Ambiguous bool
}

// Parse reads peers.yaml. data is nil if there is no such file.
func Parse(data []byte) (*File, error) {
	if data == nil {
		return &File{}, nil
	}
	document, err := codec.ParseYAML(data, limits.Peers)
	if err != nil {
		return nil, err
	}
	top := record.Read(document, nil)
	f := &File{Data: data, top: top.Object()}
	record.OneOf(top.Key("schema"), schema)

	// A bare `peers:` is what deleting the last entry by hand leaves.
	list := top.Key("peers")
	if list.Present() && list.Value() == nil {
		return f, top.Err()
	}
	position := map[did.DID]int{}
	for _, item := range list.Items() {
		id := record.Parsed(item.Key("did"), did.Parse)
		tree := item.Object()
		if i, again := position[id]; !again {
			position[id] = len(f.Peers)
			f.Peers = append(f.Peers, Listed{DID: id, Tree: tree})
		} else if !Same(f.Peers[i].Tree, tree) {
			f.Peers[i].Ambiguous = true
		}
	}
	return f, top.Err()
}

// Same reports whether two entries say the same, in whatever order of fields.
func Same(a, b jsonv.Object) bool {
	x, errX := sign.Digest(jsonv.Marshal(a))
	y, errY := sign.Digest(jsonv.Marshal(b))
	return errX == nil && errY == nil && x == y
}

// Trees returns every entry in the file, including those that repeat a DID.
func (f *File) Trees() []jsonv.Object {
	items, _ := f.top.Value("peers").([]any)
	trees := make([]jsonv.Object, len(items))
	for i, item := range items {
		trees[i], _ = item.(jsonv.Object)
	}
	return trees
}

// Encode returns the file with these entries in place of its own. Fields outside
// the list are kept.
func (f *File) Encode(trees []jsonv.Object) []byte {
	items := make([]any, len(trees))
	for i, tree := range trees {
		items[i] = tree
	}
	top := f.top.With("schema", schema).With("peers", items)
	return append([]byte(header), codec.YAML(top)...)
}

// Empty returns a file that lists nobody.
func Empty() []byte { return new(File).Encode(nil) }

// With returns the file with a peer's entry replaced or added. If replacement is nil,
// the entry is removed. Other entries stay as they are, whether they verify or not.
func (f *File) With(peer did.DID, replacement jsonv.Object) ([]byte, error) {
	isPeer := func(tree jsonv.Object) bool { return tree.Text("did") == peer.String() }
	trees := f.Trees()
	at := slices.IndexFunc(trees, isPeer)
	trees = slices.DeleteFunc(trees, isPeer)
	if at < 0 {
		at = len(trees)
	}
	if replacement != nil {
		trees = slices.Insert(trees, at, replacement)
	}
	data := f.Encode(trees)
	if len(data) > limits.Peers {
		return nil, fmt.Errorf("%s would be %d bytes, and the limit is %d", layout.Roster, len(data), limits.Peers)
	}
	return data, nil
}
