package agreement

import (
	"strings"

	"github.com/murmurations-ai/flyway-go/internal/jsonv"
)

// This file has the fields that flyway acts on or requires.
// Any other field is its author's own, and what is inside such a field is never looked at.

// A knownField is a field that flyway acts on or requires.
type knownField struct {
	section string // the top-level field that it is in
	key     string
	holds   content
	// synonyms are other words for it, which may also be meant as fields of the author's own.
	synonyms []string
}

const atTop = ""

// A content is a kind of value that flyway reads. A field with none is only required.
type content int

const (
	aDate content = iota + 1
	anExitTarget
	theTerm
	theAmended
)

var knownFields = []knownField{
	{key: "id"},
	{key: "createdAt", holds: aDate},
	{key: "participants"},
	{key: "driver"},
	{section: "driver", key: "conditions"},
	{section: "driver", key: "effect"},
	{key: "purpose"},
	{key: "expectations"},
	{section: "expectations", key: "participant"},
	{section: "expectations", key: "description"},
	{key: "decisionRule"},
	{key: "review"},
	{section: "review", key: "cadence"},
	{section: "review", key: "nextDate", holds: aDate,
		synonyms: strings.Fields("next date due dueDate nextDue firstDate nextReview reviewDate nextReviewDate")},
	{key: "exit"},
	{section: "exit", key: "notice"},
	{key: "term", holds: theTerm},
	{section: "term", key: "startDate", holds: aDate, synonyms: strings.Fields("start starts from")},
	{section: "term", key: "endDate", holds: aDate,
		synonyms: strings.Fields("end ends to until expires expiry expiryDate expirationDate validUntil " +
			"duration length")},
	{key: "projectId", holds: anExitTarget},
	{key: "syndicateId", holds: anExitTarget},
	{key: "originTensionId"},
	{key: "amends", holds: theAmended},
}

// The top-level fields whose insides the format defines.
var (
	mapSections  = []string{"driver", "review", "exit", "term"}
	listSections = []string{"expectations", "metrics", "acceptanceCriteria"}
)

func (k knownField) String() string { return strings.TrimPrefix(k.section+"."+k.key, ".") }

// sectionOf returns the map of a section, or nil if the section is no map.
func sectionOf(tree jsonv.Object, section string) jsonv.Object {
	if section == atTop {
		return tree
	}
	o, _ := tree.Value(section).(jsonv.Object)
	return o
}

// unset reports whether a field is absent or was left empty.
func unset(value any) bool { return value == nil || value == "" }
