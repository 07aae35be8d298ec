package peers

import (
	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/keyring"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/sign"
)

// A pin is all that an entry of peers.yaml says.
type pin struct {
	Peer
	head   keyring.Digest // of the history that we follow; zero if there is none
	left   []branch       // the histories that we followed before, oldest first
	undoes []string       // the digests of withdrawals, and of archives that ended its key
	signed jsonv.Object   // the entry as it was read, if it was
	// fromArchive is whether an archive has this entry, and peers.yaml an earlier one.
	fromArchive bool
}

type branch struct {
	head       keyring.Digest
	stolenFrom int
}

func readPin(f *record.Field) pin {
	tree := f.Object()
	p := pin{signed: tree, Peer: Peer{
		DID:          record.Parsed(f.Key("did"), did.Parse),
		Name:         tree.Text("sourceName"),
		Mode:         Mode(tree.Text("mode")),
		Key:          sign.Key{ID: f.Key("peerVerificationKeyId").Text(), Public: keyring.ReadJWK(f.Key("peerPublicKey"))},
		Fingerprint:  tree.Text("entityStatementFingerprint"),
		RecognizedAt: f.Key("recognizedAt").Time(),
		Note:         tree.Text("note"),
		InboxURL:     tree.Text("inboxUrl"),
		GitURL:       tree.Text("gitUrl"),
		Branch:       tree.Text("branch"),
		KeyHistory:   tree.Text("keyHistory"),
		KeyChangedBy: ChangeKind(tree.Text("keyChangedBy")),
	}}
	if p.KeyHistory != "" {
		p.head = record.Parsed(f.Key("keyHistory"), keyring.ParseDigest)
	}
	if p.KeyChangedBy != "" {
		p.KeyChangedAt = f.Key("keyChangedAt").Time()
	}
	optional := func(key string) []*record.Field {
		if list := f.Key(key); list.Present() {
			return list.Items()
		}
		return nil
	}
	for _, item := range optional("formerHistories") {
		b := branch{record.Parsed(item.Key("keyHistory"), keyring.ParseDigest), keyring.NoTheft}
		if n, ok := item.Key("stolenFrom").Value().(float64); ok {
			b.stolenFrom = int(n)
		}
		p.left = append(p.left, b)
	}
	for _, item := range optional("undoes") {
		p.undoes = append(p.undoes, item.Text())
	}
	return p
}

// with adds what another entry for the peer knows besides its keys: an earlier date,
// and all that it undoes.
func (p pin) with(other pin) pin {
	if other.RecognizedAt.Before(p.RecognizedAt) {
		p.RecognizedAt = other.RecognizedAt
	}
	p.undoes = union(p.undoes, other.undoes)
	return p
}

// tree has only the reference's fields for a peer that needs no others.
func (p pin) tree(by did.DID) jsonv.Object {
	tree := jsonv.Texts("did", p.DID.String(), "sourceName", p.Name, "mode", string(p.Mode), "peerVerificationKeyId", p.Key.ID).
		With("peerPublicKey", keyring.JWK(p.Key.Public)).
		WithText("entityStatementFingerprint", p.Fingerprint).
		With("recognizedAt", record.FormatTime(p.RecognizedAt)).
		With("recognizedBy", by.String())
	tree = append(tree, jsonv.Texts("note", p.Note, "inboxUrl", p.InboxURL, "gitUrl", p.GitURL, "branch", p.Branch, "keyHistory", p.KeyHistory)...)
	if p.KeyChangedBy != "" {
		tree = tree.With("keyChangedAt", record.FormatTime(p.KeyChangedAt)).With("keyChangedBy", string(p.KeyChangedBy))
	}
	if len(p.left) > 0 {
		tree = tree.With("formerHistories", jsonv.List(p.left, func(b branch) any {
			item := jsonv.Texts("keyHistory", b.head.String())
			if b.stolenFrom != keyring.NoTheft {
				item = item.With("stolenFrom", float64(b.stolenFrom))
			}
			return item
		}))
	}
	if len(p.undoes) > 0 {
		tree = tree.With("undoes", jsonv.Strings(p.undoes))
	}
	return tree
}
