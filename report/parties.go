package report

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/peers"
)

// A party is a murmuration that the page mentions.
type party struct {
	DID          did.DID
	Anchor, Name string
	// Aside follows the name wherever it appears: "us", or the address of a party
	// whose name could be taken for another's.
	Aside                 string
	Relation, Fingerprint string
}

type parties struct {
	Us    *party
	All   []*party
	byDID map[did.DID]*party
}

func newParties(trust *peers.Trust) *parties {
	ps := &parties{byDID: map[did.DID]*party{}}
	self := trust.Self()
	ps.Us = ps.get(self.DID())
	ps.Us.Name, ps.Us.Aside, ps.Us.Fingerprint, ps.Us.Relation = self.Name(), "us", self.Fingerprint(), "This report is ours."
	for _, id := range trust.Listed() {
		ps.get(id)
	}
	return ps
}

// get returns the party with a DID. It has no name until name has run.
func (ps *parties) get(id did.DID) *party {
	if ps.byDID[id] == nil && !id.IsZero() {
		ps.byDID[id] = &party{DID: id, Anchor: fmt.Sprint("party-", len(ps.All)+1)}
		ps.All = append(ps.All, ps.byDID[id])
	}
	return ps.byDID[id]
}

func (ps *parties) each(ids []did.DID) (all []*party) {
	for _, id := range ids {
		all = append(all, ps.get(id))
	}
	return all
}

// name gives every other party its name, and its address too if that is in doubt.
func (ps *parties) name(ctx context.Context, trust *peers.Trust) error {
	others := ps.All[1:]
	bearers := map[string]int{outline(ps.Us.Name): 1, "us": 1, "we": 1, "": 1}
	for _, p := range others {
		if err := p.lookUp(ctx, trust); err != nil {
			return err
		}
		bearers[outline(p.Name)]++
	}
	for _, p := range others {
		// Brackets could imitate an aside, and these alphabets a name in Latin letters.
		imitates := strings.ContainsFunc(p.Name, func(r rune) bool {
			return unicode.In(r, unicode.Ps, unicode.Cyrillic, unicode.Greek, unicode.Cf) || unicode.IsLetter(r) && r >= '\uff00'
		})
		if p.Name != p.address() && (imitates || bearers[outline(p.Name)] > 1) {
			p.Aside = p.address()
		}
	}
	slices.SortStableFunc(others, byName)
	return nil
}

func byName(a, b *party) int {
	return cmp.Or(strings.Compare(strings.ToLower(a.Name), strings.ToLower(b.Name)), strings.Compare(a.DID.String(), b.DID.String()))
}

func (p *party) lookUp(ctx context.Context, trust *peers.Trust) error {
	peer, err := trust.Peer(ctx, p.DID)
	switch {
	case err == nil:
		p.Relation = "Recognized since " + day(peer.RecognizedAt) + "."
	case errors.Is(err, peers.ErrBadRecognition):
		peer, p.Relation = peers.Peer{}, "Our record of this group failed our checks."
	case errors.Is(err, peers.ErrUnrecognized):
		former, err := trust.Former(ctx, p.DID)
		if err != nil && !errors.Is(err, peers.ErrBadRecognition) {
			return err
		}
		peer, p.Relation = peers.Peer{}, "We do not recognize this group, so we cannot check its signature."
		if len(former) > 0 {
			peer, p.Relation = former[len(former)-1].Peer, "We no longer recognize this group. What it signed earlier stays on record."
		}
	default:
		return err
	}
	p.Name, p.Fingerprint = cmp.Or(peer.Name, p.address()), peer.Fingerprint
	return nil
}

// inWords puts names in place of the DIDs in a sentence of the library's.
func (ps *parties) inWords(sentence string) string {
	words := strings.Fields(sentence)
	for i, word := range words {
		if id, err := did.Parse(word); err == nil && ps.byDID[id] != nil {
			p := ps.byDID[id]
			if words[i] = p.Name; p.Aside != "" {
				words[i] += " (" + p.Aside + ")"
			}
		}
	}
	return strings.Join(words, " ")
}

// address is the DID as people know it, such as github.com/acme/ops.
func (p *party) address() string {
	return strings.ReplaceAll(strings.TrimPrefix(p.DID.String(), "did:web:"), ":", "/")
}

// outline is equal for names that a reader would take for one.
func outline(name string) string {
	return strings.Map(func(r rune) rune {
		switch r = unicode.ToLower(r); {
		case r == '0':
			return 'o'
		case r == '1' || r == 'i':
			return 'l'
		case unicode.IsLetter(r) || unicode.IsDigit(r):
			return r
		default:
			return -1
		}
	}, name)
}
