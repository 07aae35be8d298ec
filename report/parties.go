package report

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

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

// parties collects the murmurations that the page mentions. All starts with Us.
type parties struct {
	Us    *party
	All   []*party
	byDID map[did.DID]*party
}

func newParties(trust *peers.Trust) *parties {
	ps := &parties{byDID: map[did.DID]*party{}}
	self := trust.Self()
	ps.Us = ps.get(self.DID())
	ps.Us.Name = self.Name()
	ps.Us.Aside = "us"
	ps.Us.Fingerprint = self.Fingerprint()
	ps.Us.Relation = "This report is ours."
	for _, id := range trust.Listed() {
		ps.get(id)
	}
	return ps
}

// get returns the party with a DID, which it adds if it is new, or nil for the zero DID.
// A party has no name until assignNames has run.
func (ps *parties) get(id did.DID) *party {
	if ps.byDID[id] == nil && !id.IsZero() {
		ps.byDID[id] = &party{DID: id, Anchor: fmt.Sprint("party-", len(ps.All)+1)}
		ps.All = append(ps.All, ps.byDID[id])
	}
	return ps.byDID[id]
}

func (ps *parties) getAll(ids []did.DID) (all []*party) {
	for _, id := range ids {
		all = append(all, ps.get(id))
	}
	return all
}

// assignNames gives every party but us its name, and sorts them. A party whose name
// could be taken for another's also gets its address, as an aside.
func (ps *parties) assignNames(ctx context.Context, trust *peers.Trust) error {
	others := ps.All[1:]
	for _, p := range others {
		if err := p.lookUp(ctx, trust); err != nil {
			return err
		}
		unambiguous, err := trust.Name(ctx, p.DID)
		if err != nil {
			return err
		}
		if unambiguous == "" && p.Name != p.address() {
			p.Aside = p.address()
		}
	}
	slices.SortStableFunc(others, byName)
	return nil
}

func byName(a, b *party) int {
	return cmp.Or(
		strings.Compare(strings.ToLower(a.Name), strings.ToLower(b.Name)),
		strings.Compare(a.DID.String(), b.DID.String()),
	)
}

// lookUp sets the party's name, fingerprint and relation to us from our list of peers.
// If we have no name for it that we trust, its address serves as one.
func (p *party) lookUp(ctx context.Context, trust *peers.Trust) error {
	peer, err := trust.Peer(ctx, p.DID)
	switch {
	case err == nil:
		p.Relation = "Recognized since " + day(peer.RecognizedAt) + "."
	case errors.Is(err, peers.ErrBadRecognition):
		peer = peers.Peer{}
		p.Relation = "Our record of this group failed our checks."
	case errors.Is(err, peers.ErrUnrecognized):
		former, err := trust.Former(ctx, p.DID)
		if err != nil && !errors.Is(err, peers.ErrBadRecognition) {
			return err
		}
		peer = peers.Peer{}
		p.Relation = "We do not recognize this group, so we cannot check its signature."
		if len(former) > 0 {
			peer = former[len(former)-1].Peer
			p.Relation = "We no longer recognize this group. What it signed earlier stays on record."
		}
	default:
		return err
	}
	p.Name = cmp.Or(peer.Name, p.address())
	p.Fingerprint = peer.Fingerprint
	return nil
}

// find returns the party whose DID the text is, or nil. It adds none.
func (ps *parties) find(text string) *party {
	id, err := did.Parse(text)
	if err != nil {
		return nil
	}
	return ps.byDID[id]
}

// address is the DID as people know it, such as github.com/acme/ops.
func (p *party) address() string {
	return strings.ReplaceAll(strings.TrimPrefix(p.DID.String(), "did:web:"), ":", "/")
}
