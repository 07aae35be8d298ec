package consent

import (
	"slices"
	"strings"

	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/wire"
)

// Rule 3. One live signature.
//
// A line is the terms that are joined by amends, or that share an id. Only terms that
// we have signed, and those that they amend, join anything. Otherwise anyone could tie
// two of our agreements together, by proposing terms that name both.

// lines is a union-find over the ids and digests of terms.
type lines struct {
	joined map[string]string
	// signed has, for the root of each line, the terms on which our signature stands.
	signed map[string][]*Agreement
}

// root returns the name that represents a name's line, and shortens the path to it.
func (l lines) root(name string) string {
	root := name
	for l.joined[root] != "" {
		root = l.joined[root]
	}
	for name != root {
		next := l.joined[name]
		l.joined[name], name = root, next
	}
	return root
}

// names returns what ties terms to their line. The space keeps ids apart from digests.
func (a *Agreement) names() []string {
	names := []string{a.Terms.Digest(), "id " + strings.ToLower(a.Terms.ID())}
	if ref, amends := a.Terms.Amends(); amends {
		names = append(names, ref.Digest, "id "+strings.ToLower(ref.ID))
	}
	return names
}

func (b *Book) drawLines() lines {
	l := lines{joined: map[string]string{}, signed: map[string][]*Agreement{}}
	drawn := map[*Agreement]bool{}
	for _, signed := range b.agreements {
		if !signed.Signed() {
			continue
		}
		for a := signed; a != nil && !drawn[a]; a = a.Parent() {
			drawn[a] = true
			for _, name := range a.names() {
				if from, to := l.root(name), l.root(a.Terms.Digest()); from != to {
					l.joined[from] = to
				}
			}
		}
	}
	for _, a := range b.Agreements() {
		if a.Stands() {
			root := l.root(a.Terms.Digest())
			l.signed[root] = append(l.signed[root], a)
		}
	}
	return l
}

// Rival returns other terms in the line that would be in force too, or nil. Rule 3
// keeps one clone from signing such terms, but not two clones, nor older software.
//
// Terms that are not rooted give way to those that are. So whoever gets us to sign an
// amendment of something unseen cannot put an agreement with others in dispute.
func (a *Agreement) Rival() *Agreement {
	if !a.Stands() || !a.Ready() {
		return nil
	}
	for _, other := range a.book.lines.signed[a.book.lines.root(a.Terms.Digest())] {
		if other != a && other.Ready() && other.Disowner().IsZero() && (other.isRooted() || !a.isRooted()) {
			return other
		}
	}
	return nil
}

// isRooted reports whether we can trace the terms back to ones that amend nothing,
// through fitting parents that we have signed if they name us.
func (a *Agreement) isRooted() bool {
	if a.rooted == nil {
		parent := a.Parent()
		traceable := parent != nil && a.fitsParent() && (!parent.Ours() || parent.Signed())
		a.rooted = new(a.amends == "" || traceable && parent.isRooted())
	}
	return *a.rooted
}

// An Obstacle is why we may not sign some terms.
type Obstacle struct {
	Kind ObstacleKind
	// Agreement is the one in the way: the terms themselves, their parent, or another.
	Agreement *Agreement
}

// ObstacleKind is a reason not to sign.
type ObstacleKind int

// The kinds of obstacle.
const (
	IsOver           ObstacleKind = iota // the terms themselves are superseded or closed
	ParentUnknown                        // no terms on file have the id and digest that they amend
	ParentOver                           // what they amend is superseded or closed
	ParentIncomplete                     // what they amend has not taken effect
	Misfit                               // they drop a party without saying so, or both drop and add
	MissingLink                          // they descend from terms that name us, through some that we lack
	StillStands                          // our signature stands on other terms in the line
)

// MaySign says whether we may sign terms, by proposing or else by accepting them. If so,
// it returns the proposals of ours that have to be withdrawn first. Those are blocked by an
// objection, or yield to these terms, but our signature on them stands until they are over.
func (b *Book) MaySign(terms *agreement.Terms, proposing bool) (withdrawFirst []*Agreement, _ *Obstacle) {
	a := b.agreements[terms.Digest()]
	if a == nil {
		a = b.newAgreement(terms)
		a.findEndings()
	}
	if obstacle := a.checkParent(proposing); obstacle != nil {
		return nil, obstacle
	}
	if a.Over() {
		return nil, &Obstacle{Kind: IsOver, Agreement: a}
	}
	if skipped := a.skippedAncestor(); skipped != nil {
		return nil, &Obstacle{Kind: MissingLink, Agreement: skipped}
	}
	for _, other := range a.othersSignedInLine() {
		givesWay := !other.Blocker().IsZero() || other.YieldsTo() == a
		if other.OurProposal() == nil || !givesWay {
			return nil, &Obstacle{Kind: StillStands, Agreement: other}
		}
		withdrawFirst = append(withdrawFirst, other)
	}
	return withdrawFirst, nil
}

// Line returns the digests of what the parent of some terms amends, and so on, for a
// proposal to list. It stops at a link that dropped the recipient, who is then being added
// anew, and has never seen that link.
func (b *Book) Line(terms *agreement.Terms, recipient did.DID) (digests []string) {
	ref, _ := terms.Amends()
	for a := b.agreements[ref.Digest]; a != nil && !slices.Contains(a.without, recipient); a = a.Parent() {
		if a.amends != "" {
			digests = append(digests, a.amends)
		}
	}
	return digests
}

// skippedAncestor returns terms that name us, and from which the proposer says that an
// amendment descends by way of a link that we lack, or nil. We are then not being added:
// a thief or another clone signed that link for us. Accepting would leave us bound by
// both terms, or by an amendment of what we have left.
func (a *Agreement) skippedAncestor() *Agreement {
	traced := map[*Agreement]bool{}
	for each := a; each != nil; each = each.Parent() {
		traced[each] = true
	}
	for _, p := range a.Proposals {
		for _, digest := range wire.Line(p.Env) {
			if other := a.book.agreements[digest]; other != nil && !traced[other] && other.Ours() {
				return other
			}
		}
	}
	return nil
}

// checkParent returns what is wrong with the terms that an amendment amends, or nil.
func (a *Agreement) checkParent(proposing bool) *Obstacle {
	parent := a.Parent()
	switch {
	case a.amends == "", parent == nil && !proposing && len(a.without) == 0:
		// A party that is being added has not seen the parent. If it has signed
		// something under that id, the two are in one line.
		return nil
	case parent == nil || !a.namesParent():
		return &Obstacle{Kind: ParentUnknown}
	case parent.Over() && parent.SupersededBy != a && !a.followsExit():
		return &Obstacle{Kind: ParentOver, Agreement: parent}
	case !parent.Ready():
		return &Obstacle{Kind: ParentIncomplete, Agreement: parent}
	case !a.fitsParent():
		return &Obstacle{Kind: Misfit, Agreement: parent}
	}
	return nil
}

// othersSignedInLine returns the terms in a's line on which our signature stands, apart
// from a and those that it would replace.
func (a *Agreement) othersSignedInLine() (found []*Agreement) {
	replaced, roots := map[*Agreement]bool{a: true}, map[string]bool{}
	for each := a; each != nil; each = each.Parent() {
		// A grandparent stands only if a thief signed the parent.
		if replaced[each] && each.Parent() != nil && each.fitsParent() && each.Parent().Complete() {
			replaced[each.Parent()] = true
		}
		for _, name := range each.names() {
			roots[a.book.lines.root(name)] = true
		}
	}
	for root := range roots {
		found = append(found, a.book.lines.signed[root]...)
	}
	slices.SortFunc(found, byID)
	return slices.DeleteFunc(found, func(other *Agreement) bool { return replaced[other] })
}
