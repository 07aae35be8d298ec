package peers

import (
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/codec"
	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/layout"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/sign"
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
	tree      jsonv.Object
	ambiguous bool // another entry says something else of the same DID

	verified atomic.Pointer[verifiedEntry]
	inboxURL lastParse[string]
}

type verifiedEntry struct {
	by   sign.Key
	peer Peer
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
			r.entries[id] = &entry{tree: tree}
		}
	}
	return r, top.Err()
}

// with returns the file with the peer's entry replaced, added or, if nil,
// removed. Other entries stay as they are, whether they verify or not.
func (r *roster) with(peer did.DID, replacement jsonv.Object) ([]byte, error) {
	old, _ := r.tree.Value("peers").([]any)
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
	data := append([]byte(rosterHeader), codec.YAML(r.tree.With("peers", list))...)
	if len(data) > limits.Peers {
		return nil, fmt.Errorf("%s would be %d bytes, and the limit is %d", layout.Roster, len(data), limits.Peers)
	}
	return data, nil
}

// verify returns what the entry pins, if ours signed it.
func (e *entry) verify(ours sign.Key) (Peer, error) {
	if e.ambiguous {
		return Peer{}, errors.New("it is listed more than once")
	}
	if v := e.verified.Load(); v != nil && v.by.Equal(ours) {
		return v.peer, nil
	}
	if err := verify(ours, sign.Recognition, e.tree); err != nil {
		return Peer{}, err
	}
	top := record.Read(e.tree, nil)
	peer := readPeer(top)
	if err := top.Err(); err != nil {
		return Peer{}, err
	}
	e.verified.Store(&verifiedEntry{ours, peer})
	return peer, nil
}

func readPeer(f *record.Field) Peer {
	tree := f.Object()
	return Peer{
		DID:          record.Parsed(f.Key("did"), did.Parse),
		Name:         tree.Text("sourceName"),
		Mode:         Mode(tree.Text("mode")),
		Key:          readKey(f.Key("peerVerificationKeyId"), f.Key("peerPublicKey")),
		Fingerprint:  tree.Text("entityStatementFingerprint"),
		RecognizedAt: f.Key("recognizedAt").Time(),
		Note:         tree.Text("note"),
		GitURL:       tree.Text("gitUrl"),
	}
}

func (p Peer) tree(by did.DID) jsonv.Object {
	return jsonv.Texts("did", p.DID.String(), "sourceName", p.Name, "mode", string(p.Mode), "peerVerificationKeyId", p.Key.ID).
		With("peerPublicKey", jwk(p.Key)).
		WithText("entityStatementFingerprint", p.Fingerprint).
		With("recognizedAt", record.FormatTime(p.RecognizedAt)).
		With("recognizedBy", by.String()).
		WithText("note", p.Note).
		WithText("gitUrl", p.GitURL)
}

func readKey(id, jwk *record.Field) sign.Key {
	key := sign.Key{ID: id.Text()}
	var err error
	if key.Public, err = did.ParseJWK(jsonv.Marshal(jwk.Object())); err != nil {
		jwk.Fail("is not valid: %v", err)
	}
	return key
}

// jwk is built here because the order of its keys is part of the format.
func jwk(k sign.Key) jsonv.Object {
	return jsonv.Texts("kty", "OKP", "crv", "Ed25519", "x", base64.RawURLEncoding.EncodeToString(k.Public))
}
