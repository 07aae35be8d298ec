package proof

import (
	"context"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/gate"
	"github.com/murmurations-ai/flyway-go/internal/keyring"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/sign"
)

// An identity is one DID's keys, as an export gives them.
type identity struct {
	*keyring.Excerpt
	ever       []sign.Key
	statements []keyring.Statement
	// signed has its signatures that count. Confirming the DID must account for each.
	signed []keyring.Signed
}

func readIdentity(f *record.Field) *identity {
	id := &identity{Excerpt: keyring.ReadExcerpt(f)}
	id.ever = id.Keys()
	for _, item := range f.Key("statements").Items() {
		if f.Err() != nil {
			break
		}
		id.statements = append(id.statements, record.Parsed(item, func(text string) (keyring.Statement, error) {
			return keyring.ReadStatement([]byte(text), id.History.DID, id.ever)
		}))
	}
	return id
}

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
	if k[id] == nil || k[id].Withdrawn {
		return sign.Key{}, time.Time{}, gate.Refuse(gate.UnrecognizedSender, "the export has no key in force for %s", id)
	}
	return k[id].History.Head().Key, time.Time{}, nil
}

func (k keys) Ever(_ context.Context, id did.DID) ([]sign.Key, error) {
	if k[id] == nil {
		return nil, nil
	}
	return k[id].ever, nil
}

func (k keys) Standing(_ context.Context, id did.DID, s gate.Signed) (sign.Standing, error) {
	return k[id].Standing(keyring.Signed(s))
}

func (k keys) Stolen(_ context.Context, id did.DID, key sign.Key) (bool, error) {
	return k[id].History.Stolen(key), nil
}

// standsBy reports whether a history has the key of a signature, or vouches for it.
// A list that the export lacks vouches for nothing.
func (id *identity) standsBy(h *keyring.History, s keyring.Signed) bool {
	if h.Since(s.Key) >= 0 {
		return true
	}
	vouched, err := h.StandsBy(s, id.Vouched)
	return vouched && err == nil
}

// party describes the identity by the key that accounts for its signatures.
func (id *identity) party(isExporter bool) Party {
	key := id.History.Head().Key
	if s, found := id.unaccounted(isExporter, id.History); found {
		key = s.Key
	}
	p := Party{DID: id.History.DID, Fingerprint: spell(key), Withdrawn: id.Withdrawn}
	if i := slices.IndexFunc(id.statements, func(s keyring.Statement) bool { return s.Key.Equal(key) }); i >= 0 {
		p.Name, p.Fingerprint = id.statements[i].Name, id.statements[i].Fingerprint
	}
	return p
}

func spell(key sign.Key) string { return base64.RawURLEncoding.EncodeToString(key.Public) }

// unaccounted returns a signature that none of the trusted histories stands by. The
// exporter's last key signed the whole export, and so answers for all its others.
func (id *identity) unaccounted(isExporter bool, trusted ...*keyring.History) (keyring.Signed, bool) {
	for _, s := range id.claims(isExporter) {
		if !slices.ContainsFunc(trusted, func(h *keyring.History) bool { return id.standsBy(h, s) }) {
			return s, true
		}
	}
	return keyring.Signed{}, false
}

func (id *identity) claims(isExporter bool) []keyring.Signed {
	if isExporter {
		return []keyring.Signed{{Key: id.History.Head().Key}}
	}
	return id.signed
}

// named returns the key that a fingerprint or a public key stands for.
func (id *identity) named(value string) (sign.Key, bool) {
	for _, s := range id.statements {
		if s.Fingerprint == value {
			return s.Key, true
		}
	}
	for _, key := range slices.Backward(id.ever) {
		if spell(key) == value {
			return key, true
		}
	}
	return sign.Key{}, false
}

// CheckFingerprint confirms a party's keys with a value that came from the party
// itself: its identity's fingerprint, or one of its public keys.
//
// A key confirms those before it in the history, and those after it while each change
// is endorsed. So a value outlives a rotation, and a forger gains nothing by putting
// that key in a history of its own. Keys with no such link need a value each.
// The error wraps [ErrUnconfirmed].
func (p *Proof) CheckFingerprint(party did.DID, value string, more ...string) error {
	id, err := p.identity(party)
	if err != nil {
		return err
	}
	var trusted []*keyring.History
	for _, value := range append([]string{value}, more...) {
		key, found := id.named(strings.TrimSpace(value))
		if !found {
			return fmt.Errorf("%w: the export gives %s the fingerprint %s, not %s", ErrUnconfirmed, party, id.party(party == p.ExportedBy).Fingerprint, record.Quote(value))
		}
		trusted = append(trusted, id.History.Reach(key))
	}
	if s, found := id.unaccounted(party == p.ExportedBy, trusted...); found {
		return fmt.Errorf("%w: the export has %s sign with the key %s, and no endorsed change links that key to the fingerprint", ErrUnconfirmed, party, s.Key)
	}
	last := id.History.Head().Key
	p.confirm(party, slices.ContainsFunc(trusted, func(h *keyring.History) bool { return h.Since(last) >= 0 }), strings.TrimSpace(value))
	return nil
}

// CheckIdentity confirms a party's keys with the identity that it publishes now, as
// from [peers.Resolve]. Unlike an old fingerprint, that also shows a key that has been
// declared stolen since. It may fetch parts of the identity's vouch lists.
// The error wraps [ErrUnconfirmed], unless it is a failure to fetch.
func (p *Proof) CheckIdentity(ctx context.Context, published *peers.Identity) error {
	party := published.DID()
	id, err := p.identity(party)
	if err != nil {
		return err
	}
	for _, s := range id.claims(party == p.ExportedBy) {
		if why, err := published.Disputes(ctx, peers.Signed(s)); err != nil {
			return err
		} else if why != "" {
			return fmt.Errorf("%w by %s: %s", ErrUnconfirmed, party, why)
		}
	}
	last := spell(id.History.Head().Key)
	p.confirm(party, slices.ContainsFunc(published.History(), func(e peers.KeyEntry) bool { return e.PublicKey == last }), published.Fingerprint())
	return nil
}

func (p *Proof) identity(party did.DID) (*identity, error) {
	if p.keys[party] == nil {
		return nil, fmt.Errorf("%w: %s signed nothing in this export", ErrUnconfirmed, party)
	}
	return p.keys[party], nil
}

// confirm marks a party. Unless the check reached the last key of its history, what
// that key says of it may be a forger's, and gives way to the value that was checked.
func (p *Proof) confirm(id did.DID, reachedLast bool, checked string) {
	mark := func(party *Party) {
		if party.DID != id {
			return
		}
		if party.Confirmed = true; !reachedLast && party.Fingerprint != checked {
			party.Name, party.Fingerprint = "", checked
		}
	}
	for i := range p.Signers {
		mark(&p.Signers[i].Party)
	}
	for i := range p.Others {
		mark(&p.Others[i])
	}
}
