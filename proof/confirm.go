package proof

import (
	"context"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/consent"
	"github.com/murmurations-ai/flyway-go/internal/gate"
	"github.com/murmurations-ai/flyway-go/internal/keyring"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/peers"
	"github.com/murmurations-ai/flyway-go/sign"
)

// This file checks whether the keys in an export really are their DIDs'.

// A claim is a signature that the exports attribute to a DID. To confirm the DID, a
// check must account for each of its claims.
type claim struct {
	keyring.Signed
	// mayBeHeld is set if it is enough that the key was once the DID's, and was not
	// stolen. That is so for the signature over an export, which no list can vouch
	// for, and for a record that is shown as resting on the exporter's word.
	mayBeHeld bool
	// unvouched is set for a co-signature of the agreement that is neither current nor
	// vouched even by the keys in the exports. No check can confirm such a signature.
	unvouched bool
}

// noteClaims gives each identity the signatures that it has in the exports.
func (k keys) noteClaims(readings []*reading, subject *consent.Agreement) {
	exporters := map[did.DID]bool{}
	for _, r := range readings {
		exporters[r.by] = true
		exportKey := r.keys[r.by].History.Head().Key
		k[r.by].claims = append(k[r.by].claims, claim{Signed: keyring.Signed{Key: exportKey}, mayBeHeld: true})
	}
	for _, s := range subject.Signers() {
		id := k[s.Participant]
		signed := coSigned(s, subject.Terms.Digest())
		id.claims = append(id.claims, claim{Signed: signed, unvouched: !s.Standing.Valid()})
	}
	note := func(party did.DID, s keyring.Signed, standing sign.Standing) {
		id := k[party]
		if standing != sign.Stray {
			id.onFile = append(id.onFile, s)
		}
		// An exporter's held records need no claim, because it has signed the whole
		// export, which includes them.
		if standing.Valid() || standing == sign.Held && !exporters[party] {
			id.claims = append(id.claims, claim{Signed: s, mayBeHeld: standing == sign.Held})
		}
	}
	for _, r := range readings {
		for _, list := range r.lists {
			for _, s := range list.Signers {
				note(s.Participant, coSigned(s, list.Terms.Digest()), s.Standing)
			}
		}
		for _, s := range slices.Concat(r.signals, r.enclosed) {
			signed := keyring.Signed{Key: s.Key, Digest: s.Env.Digest(), Kind: string(s.Kind), SentAt: s.SentAt}
			note(s.From, signed, s.Standing)
		}
	}
}

func coSigned(s gate.Signer, termsDigest string) keyring.Signed {
	at, _ := record.ParseTime(s.SignedAt)
	return keyring.Signed{Key: s.Key, Digest: termsDigest, Kind: gate.CoSignature, SentAt: at}
}

// fault says why a claim does not hold, or returns "". trusted is what its signature is
// worth by a history that came from its owner.
func (c claim) fault(trusted sign.Standing) string {
	switch {
	case trusted == sign.Disowned:
		return fmt.Sprintf("it has declared a key stolen, and does not vouch for a signature by %s", c.Key)
	case trusted == sign.Held && !c.mayBeHeld:
		return fmt.Sprintf("it has ended the key %s, and does not vouch for a signature by it", c.Key)
	case c.unvouched:
		return fmt.Sprintf("only the exporter says that it signed, with the key %s", c.Key)
	}
	return ""
}

// publicKeyText returns a key as a JWK spells it, which is how people compare keys.
func publicKeyText(key sign.Key) string { return base64.RawURLEncoding.EncodeToString(key.Public) }

// named returns the key that a fingerprint or a public key stands for.
func (id *identity) named(value string) (sign.Key, bool) {
	for _, s := range id.statements {
		if s.Fingerprint == value {
			return s.Key, true
		}
	}
	for _, key := range slices.Backward(id.ever) {
		if key.Matches(value) {
			return key, true
		}
	}
	return sign.Key{}, false
}

// CheckFingerprint confirms a party's signatures with a value that came from the party
// itself: its identity's fingerprint, or one of its public keys if that has no rule.
//
// A key confirms the history before it, and that after it while each change is
// endorsed. So a value outlives a rotation, and a forger gains nothing by putting
// that key in a history of its own. Keys with no such link need a value each. The
// party's co-signature must be current or vouched by that much of the history.
// The error wraps [ErrUnconfirmed].
func (p *Proof) CheckFingerprint(party did.DID, value string, more ...string) error {
	id, err := p.identity(party)
	if err != nil {
		return err
	}
	var trusted []*keyring.History
	byBareKey := false
	for _, value := range append([]string{value}, more...) {
		key, found := id.named(strings.TrimSpace(value))
		if !found {
			return fmt.Errorf("%w: the export gives %s the fingerprint %s, not %s",
				ErrUnconfirmed, party, id.party().Fingerprint, record.Quote(value))
		}
		if key.Matches(strings.TrimSpace(value)) {
			if id.Rule(key) != nil {
				return fmt.Errorf("%w: %s names its people, and a public key does not show who they are; "+
					"ask it for its fingerprint", ErrUnconfirmed, party)
			}
			byBareKey = true
		}
		trusted = append(trusted, id.History.Reach(key))
	}
	for _, c := range id.claims {
		if why := id.faultBy(trusted, c); why != "" {
			return fmt.Errorf("%w for %s: %s", ErrUnconfirmed, party, why)
		}
	}
	last := id.History.Head().Key
	reachedLast := slices.ContainsFunc(trusted, func(h *keyring.History) bool { return h.Since(last) >= 0 })
	p.confirm(party, check{strings.TrimSpace(value), reachedLast, byBareKey})
	return nil
}

// faultBy says why none of the trusted histories accounts for a claim, or returns "".
func (id *identity) faultBy(trusted []*keyring.History, c claim) string {
	why := fmt.Sprintf("the export has it sign with the key %s, "+
		"and no endorsed change links that key to the fingerprint", c.Key)
	for _, h := range trusted {
		// An error means that the export lacks a part of a list, which then vouches for nothing.
		if standing, err := h.Standing(c.Signed, id.Vouched); err == nil && standing != sign.Stray {
			why = c.fault(standing)
			if why == "" {
				break
			}
		}
	}
	return why
}

// CheckIdentity confirms a party's signatures with the identity that it publishes now,
// as from [peers.Resolve]. Its co-signature must be by the published key, or on a
// published vouch list, parts of which it may fetch. Unlike an old fingerprint, that
// also shows a key that has ended or been declared stolen since.
// The error wraps [ErrUnconfirmed], unless it is a failure to fetch.
func (p *Proof) CheckIdentity(ctx context.Context, published *peers.Identity) error {
	party := published.DID()
	id, err := p.identity(party)
	if err != nil {
		return err
	}
	for _, c := range id.claims {
		standing, err := published.Standing(ctx, peers.Signed(c.Signed))
		if err != nil {
			return err
		}
		why := c.fault(standing)
		switch rule, listed := publishedRule(published, c.Key); {
		case standing == sign.Stray && listed:
			why = fmt.Sprintf("its people have not approved the change to the key %s, "+
				"so only a fingerprint from them can confirm it", c.Key)
		case standing == sign.Stray:
			why = "it has never published the key " + c.Key.String()
		case rule.Digest() != id.Rule(c.Key).Digest():
			why = fmt.Sprintf("the export does not give the key %s the people who approve for it", c.Key)
		}
		if why != "" {
			return fmt.Errorf("%w by %s: %s", ErrUnconfirmed, party, why)
		}
	}
	last := publicKeyText(id.History.Head().Key)
	reachedLast := slices.ContainsFunc(published.History(), func(e peers.KeyEntry) bool { return e.PublicKey == last })
	p.confirm(party, check{value: published.Fingerprint(), reachedLast: reachedLast})
	return nil
}

func (p *Proof) identity(party did.DID) (*identity, error) {
	if p.keys[party] == nil {
		return nil, fmt.Errorf("%w: %s signed nothing in this export", ErrUnconfirmed, party)
	}
	return p.keys[party], nil
}

// A check is how a party was confirmed.
type check struct {
	value string
	// reachedLast says whether it covered the last key of the party's history. If it did not, that
	// key may be a forger's, and so may the name and fingerprint that it signed.
	reachedLast bool
	byBareKey   bool
}

// confirm marks a party as confirmed.
func (p *Proof) confirm(id did.DID, c check) {
	p.doubts = slices.DeleteFunc(slices.Clone(p.doubts), func(d doubt) bool { return d.party == id })
	p.setIssue()
	mark := func(party *Party) {
		if party.DID != id {
			return
		}
		party.ByBareKey = c.byBareKey && (!party.Confirmed || party.ByBareKey)
		party.Confirmed = true
		if !c.reachedLast && party.Fingerprint != c.value {
			party.Name, party.Fingerprint = "", c.value
		}
	}
	for i := range p.Signers {
		mark(&p.Signers[i].Party)
	}
	for i := range p.Others {
		mark(&p.Others[i])
	}
}
