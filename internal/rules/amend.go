package rules

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/murmurations-ai/flyway-go/agreement"
	"github.com/murmurations-ai/flyway-go/did"
	"github.com/murmurations-ai/flyway-go/internal/consent"
	"github.com/murmurations-ai/flyway-go/internal/remedy"
	"github.com/murmurations-ai/flyway-go/internal/thread"
)

// This file starts an amendment from the terms that it amends.

// Amendment returns the terms of the agreement with this id under a new id, without some
// parties. Whether we may sign them is decided when they are proposed.
func Amendment(g *thread.Graph, id string, without []did.DID) (*agreement.Terms, error) {
	if invalid := g.InvalidFile(id); invalid != nil {
		return nil, notAllowed("%s cannot be amended, because its file does not verify: %v", id, invalid.Fault)
	}
	parent, err := Meant(g, id)
	if err != nil {
		return nil, err
	}
	if slices.Contains(without, g.Us()) {
		return nil, notAllowed("we cannot propose terms without ourselves; to leave, run: %s",
			remedy.Exit(parent.Handle()))
	}
	if tryAgain := parent.WentOnInVain() && len(without) > 0; parent.SupersededBy != nil && !tryAgain {
		return nil, errSuperseded(parent, "amend")
	}
	return parent.Terms.Amendment(amendmentID(g, parent, without), without...)
}

// generatedID matches the ids that amendmentID makes, such as charter-2-7f3a.
var generatedID = regexp.MustCompile(`^(.+)-([0-9]{1,6})-[0-9a-f]{4}$`)

// amendmentID picks an id that counts on from the parent's. Its last part differs between
// proposers, so that two who propose at once do not take one id. It is the same each time
// that we ask, so that repeating a proposal finishes its round, until a file has taken it.
func amendmentID(g *thread.Graph, parent *consent.Agreement, without []did.DID) string {
	const maxBase = 100 // which leaves room for the rest in a valid id
	base, number := parent.Terms.ID(), 1
	if parts := generatedID.FindStringSubmatch(base); parts != nil {
		base = parts[1]
		number, _ = strconv.Atoi(parts[2]) // the pattern lets only digits through
	}
	dropped := slices.SortedFunc(slices.Values(without), func(a, b did.DID) int {
		return strings.Compare(a.String(), b.String())
	})
	hasFile := func(a *consent.Agreement) bool { return a.File != nil }
	for try := 0; ; try++ {
		sum := sha256.Sum256(fmt.Append(nil, parent.Terms.Digest(), g.Us(), dropped, try))
		id := fmt.Sprintf("%.*s-%d-%x", maxBase, base, number+1, sum[:2])
		if !slices.ContainsFunc(g.Under(id), hasFile) {
			return id
		}
	}
}
