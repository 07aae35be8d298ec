package proof

import (
	"context"
	"fmt"
	"time"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/gate"
	"github.com/murmurations-ai/flyway-go/internal/keyring"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/people"
	"github.com/murmurations-ai/flyway-go/sign"
)

// An identity is one DID's keys, as the exports give them.
type identity struct {
	*keyring.Excerpt
	// ever has every key that a signature of its may verify under.
	ever       []sign.Key
	statements []keyring.Statement
	// withdrawn is whether an exporter no longer recognizes it.
	withdrawn bool
	// onFile has each of its signatures in the exports that is not stray.
	onFile []keyring.Signed
	// claims has what a check of its keys must account for.
	claims []claim
}

func readIdentity(f *record.Field) *identity {
	id := &identity{Excerpt: keyring.ReadExcerpt(f)}
	// Proof is needed most after a quarrel. So the fact that the exporter has stopped
	// recognizing an identity is reported, but does not lower the standing of its signatures.
	id.withdrawn = id.Unrecognized
	id.Unrecognized = false
	id.ever = id.Keys()
	for _, item := range f.Key("statements").Items() {
		if f.Err() != nil {
			break
		}
		id.statements = append(id.statements, record.Parsed(item, func(text string) (keyring.Statement, error) {
			return id.ReadStatement([]byte(text), id.ever)
		}))
	}
	return id
}

// exporterKey returns the key that an export gives for its own exporter.
func exporterKey(identities *record.Field, by did.DID) sign.Key {
	for _, item := range identities.Items() {
		if item.Object().Text("did") == by.String() {
			return keyring.ReadKey(item.Key("key"))
		}
	}
	identities.Fail("lacks the exporter, %s", by)
	return sign.Key{}
}

// keys gives the gate the identities in an export.
type keys map[did.DID]*identity

func (k keys) Pinned(_ context.Context, id did.DID) (sign.Key, time.Time, error) {
	if k[id] == nil {
		return sign.Key{}, time.Time{}, gate.Refuse(gate.UnrecognizedSender, "the export has no key for %s", id)
	}
	return k[id].History.Head().Key, time.Time{}, nil
}

func (k keys) Ever(_ context.Context, id did.DID) ([]sign.Key, error) {
	if k[id] == nil {
		return nil, nil
	}
	return k[id].ever, nil
}

func (k keys) Standing(_ context.Context, id did.DID, s keyring.Signed) (sign.Standing, error) {
	return k[id].Standing(s)
}

func (k keys) Stolen(_ context.Context, id did.DID, key sign.Key) (bool, error) {
	return k[id].Stolen(key), nil
}

func (k keys) InHistory(_ context.Context, id did.DID, key sign.Key) (bool, error) {
	return k[id].History.Since(key) >= 0, nil
}

func (k keys) Rule(_ context.Context, id did.DID, key sign.Key) (*people.Rule, error) {
	return k[id].Rule(key), nil
}

// join returns the keys by which several exports are judged together. Each identity
// gets the longest history that any of them has, so a theft that one exporter knows of
// also bears on the others' records.
func join(files []*file) (keys, error) {
	joined := keys{}
	for i, f := range files {
		for party, id := range f.keys {
			all := joined[party]
			if all == nil {
				all = &identity{Excerpt: keyring.NewExcerpt(id.History)}
				joined[party] = all
			}
			if !all.Join(id.Excerpt, id.onFile) {
				return nil, fmt.Errorf("export %d gives %s keys that are not of one history with those "+
					"in the exports before it; verify each alone, with a fingerprint from %[2]s", i+1, party)
			}
			all.statements = append(all.statements, id.statements...)
			all.withdrawn = all.withdrawn || id.withdrawn
		}
	}
	for _, id := range joined {
		id.ever = id.Keys()
	}
	// A statement's fingerprint covers its key's rule, but has been checked only against its own export.
	for _, f := range files {
		for party, id := range f.keys {
			for _, s := range id.statements {
				if id.Rule(s.Key).Digest() != joined[party].Rule(s.Key).Digest() {
					return nil, fmt.Errorf("the exports differ on who approves for the key %s; "+
						"verify each alone, with a fingerprint from %s", s.Key, party)
				}
			}
		}
	}
	return joined, nil
}
