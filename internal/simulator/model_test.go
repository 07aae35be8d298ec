package simulator

import (
	"slices"
	"time"
)

// The model is the rules of docs/protocol.md on plain sets. It takes every signature
// at face value, and says where that may be wrong.

// terms has the fields of an agreement that the rules look at.
type terms struct {
	ID           string
	Participants []string
	CreatedAt    string `yaml:"createdAt"`
	ProjectID    string `yaml:"projectId"`
	Amends       struct {
		ID, Digest string
		Without    []string
	}
	digest string
}

func (t *terms) names(who string) bool { return slices.Contains(t.Participants, who) }

// An act is a party and a terms digest.
type act struct{ who, digest string }

// An offer is a proposal of some terms.
type offer struct{ from, to, digest string }

type exit struct {
	from, to, kind, target string
	at                     time.Time
	// hasCloses is whether it lists the digests that it ends, which older software does not.
	hasCloses bool
	dubious   bool
}

// A model is what one clone has on file, as sets. Terms go by their digest.
type model struct {
	us    string
	terms map[string]*terms

	signed   map[act]bool        // the signature is on file
	dates    map[act][]time.Time // of the signals that carry a signature
	listed   map[act]bool        // the signature is in some list
	told     map[act]bool        // our signature went to this party; to us, if it went to any
	gathered map[string]bool     // one list has everyone

	offers map[offer][]time.Time // when each was sent

	left       map[act]bool    // an ending of this party's lists the digest
	leftOpenly map[act]bool    // and that ending is one that may be passed on
	ended      map[string]bool // withdrawn, or answered with exit
	exits      []exit

	// dubious has the terms that a thief's or an unvouched signature touches.
	dubious map[string]bool
}

func newModel(us string) *model {
	return &model{
		us: us, terms: map[string]*terms{}, signed: map[act]bool{},
		dates: map[act][]time.Time{}, listed: map[act]bool{}, told: map[act]bool{}, gathered: map[string]bool{},
		left: map[act]bool{}, leftOpenly: map[act]bool{}, ended: map[string]bool{}, dubious: map[string]bool{},
		offers: map[offer][]time.Time{},
	}
}

func (m *model) parent(t *terms) *terms { return m.terms[t.Amends.Digest] }

// complete reports whether all have signed t. Among three or more, one list must show that.
func (m *model) complete(t *terms) bool {
	if len(t.Participants) > 2 {
		return m.gathered[t.digest]
	}
	return m.signed[act{t.Participants[0], t.digest}] && m.signed[act{t.Participants[1], t.digest}]
}

// fits reports whether t names its parent rightly, drops exactly those that it says, and
// does not both drop and add.
func fits(t, parent *terms) bool {
	for _, who := range slices.Concat(parent.Participants, t.Amends.Without) {
		if dropped := parent.names(who) && !t.names(who); dropped != slices.Contains(t.Amends.Without, who) {
			return false
		}
	}
	adds := slices.ContainsFunc(t.Participants, func(who string) bool { return !parent.names(who) })
	return t.Amends.ID == parent.ID && (!adds || len(t.Amends.Without) == 0)
}

// departed reports whether a participant has left these very terms, in a way that an auditor may see.
func (m *model) departed(who string, t *terms) bool {
	if t == nil || !t.names(who) {
		return false
	}
	return m.leftOpenly[act{who, t.digest}] || slices.ContainsFunc(m.exits, func(e exit) bool {
		return e.from == who && !e.hasCloses && e.target == "agreement:"+t.ID && m.closedByDate(e, t)
	})
}

// ready reports whether t is complete, and each party that it drops has left its parent.
func (m *model) ready(t *terms) bool {
	stays := func(who string) bool { return !m.departed(who, m.parent(t)) }
	return m.complete(t) && !slices.ContainsFunc(t.Amends.Without, stays)
}

// superseded reports whether an amendment of t has taken effect (rule 1).
func (m *model) superseded(t *terms) bool {
	for _, other := range m.terms {
		if m.parent(other) == t && fits(other, t) && m.ready(other) {
			return true
		}
	}
	return false
}

// hasLeft reports whether a participant has left t, or terms that t descends from (rule 2).
func (m *model) hasLeft(who string, t *terms) bool {
	return t != nil && t.names(who) && (m.left[act{who, t.digest}] || m.hasLeft(who, m.parent(t)))
}

// covers reports whether an exit's target takes in t, and both its parties are participants.
func (m *model) covers(e exit, t *terms) bool {
	about := e.kind == "peer" || e.target == t.ProjectID || e.target == "agreement:"+t.ID
	return about && t.names(e.from) && t.names(e.to)
}

// closedByDate reports whether an exit ends t without listing its digest.
func (m *model) closedByDate(e exit, t *terms) bool {
	if !m.covers(e, t) || date(t.CreatedAt).After(e.at) {
		return false
	}
	theirs := act{e.from, t.digest}
	byThen := func(at time.Time) bool { return !at.After(e.at) }
	offers := slices.Concat(m.offers[offer{e.from, e.to, t.digest}], m.offers[offer{e.to, e.from, t.digest}])
	signedBefore := slices.ContainsFunc(m.dates[theirs], byThen)
	offeredBefore := e.kind == "peer" && slices.ContainsFunc(offers, byThen)
	onlyInAList := !e.hasCloses && m.listed[theirs] && !m.told[theirs]
	return signedBefore || offeredBefore || onlyInAList
}

func (m *model) closed(t *terms) bool {
	return m.ended[t.digest] ||
		slices.ContainsFunc(t.Participants, func(who string) bool { return m.hasLeft(who, t) }) ||
		slices.ContainsFunc(m.exits, func(e exit) bool { return m.closedByDate(e, t) })
}

// stands reports whether we have signed t, and t is not over.
func (m *model) stands(t *terms) bool {
	return m.signed[act{m.us, t.digest}] && !m.superseded(t) && !m.closed(t)
}

// ancestry returns the ids and digests of t and of all that it amends.
func (m *model) ancestry(t *terms) (names []string) {
	for ; t != nil; t = m.parent(t) {
		names = append(names, t.ID, t.digest)
		if t.Amends.ID != "" {
			names = append(names, t.Amends.ID, t.Amends.Digest)
		}
	}
	return names
}

// line returns t, followed by the terms that share an id or an ancestor with it, directly
// or through others. It includes and follows only the terms that pass the test.
func (m *model) line(t *terms, through func(*terms) bool) []*terms {
	found := []*terms{t}
	for i := 0; i < len(found); i++ {
		names := m.ancestry(found[i])
		for _, other := range m.terms {
			joined := slices.ContainsFunc(m.ancestry(other), func(name string) bool { return slices.Contains(names, name) })
			if joined && through(other) && !slices.Contains(found, other) {
				found = append(found, other)
			}
		}
	}
	return found
}

// rivals returns the other terms in t's line on which our signature stands (rule 3).
func (m *model) rivals(t *terms) []*terms {
	line := m.line(t, func(other *terms) bool { return m.signed[act{m.us, other.digest}] })
	return slices.DeleteFunc(line[1:], func(other *terms) bool { return !m.stands(other) })
}

// rooted reports whether we can trace t to first terms, through fitting amendments
// that we signed if they name us.
func (m *model) rooted(t *terms) bool {
	if t.Amends.ID == "" {
		return true
	}
	parent := m.parent(t)
	if parent == nil || !fits(t, parent) {
		return false
	}
	lacksOurSignature := parent.names(m.us) && !m.signed[act{m.us, parent.digest}]
	return !lacksOurSignature && m.rooted(parent)
}

// state returns the effective state that the library must show for t.
func (m *model) state(t *terms) string {
	contests := func(other *terms) bool { return m.ready(other) && (m.rooted(other) || !m.rooted(t)) }
	switch {
	case m.superseded(t):
		return "superseded"
	case m.closed(t):
		return "closed"
	case !m.ready(t):
		return "incomplete"
	case slices.ContainsFunc(m.rivals(t), contests):
		return "disputed"
	}
	return "agreed"
}

// unsure reports whether the state of t may depend on what a dubious signature is worth.
func (m *model) unsure(t *terms) bool {
	return slices.ContainsFunc(m.line(t, func(*terms) bool { return true }), func(other *terms) bool {
		return m.dubious[other.digest] ||
			slices.ContainsFunc(m.exits, func(e exit) bool { return e.dubious && m.covers(e, other) })
	})
}

// amendsDubious reports whether a dubious signature touches anything that t descends from.
func (m *model) amendsDubious(t *terms) bool {
	parent := m.parent(t)
	return parent != nil && (m.dubious[parent.digest] || m.amendsDubious(parent))
}
