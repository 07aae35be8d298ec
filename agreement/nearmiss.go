package agreement

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/record"
)

// This file finds fields that were probably meant as known ones, and are misspelled or misplaced.

// ordinaryWords are one letter away from a known key, and no typo of it.
var ordinaryWords = []string{record.Skeleton("team"), record.Skeleton("projected"), record.Skeleton("syndicated")}

// A likeness is how much a key looks like a known one.
type likeness int

const (
	unlike  likeness = iota
	oneTypo          // a letter is added, dropped, changed or swapped with the next
	alike            // they differ at most in case, punctuation, and characters that the eye would miss
)

// likenessOf is the one rule for "near". It takes the skeletons of two keys.
func likenessOf(key, known string) likeness {
	if key == known {
		return alike
	}
	if len(key) > 2*len(known)+2 || slices.Contains(ordinaryWords, key) {
		return unlike
	}
	a, b := []rune(key), []rune(known)
	for len(a) > 0 && len(b) > 0 && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	for len(a) > 0 && len(b) > 0 && a[len(a)-1] == b[len(b)-1] {
		a, b = a[:len(a)-1], b[:len(b)-1]
	}
	swapped := len(a) == 2 && len(b) == 2 && a[0] == b[1] && a[1] == b[0]
	if swapped || len(a) <= 1 && len(b) <= 1 {
		return oneTypo
	}
	return unlike
}

// couldHold reports whether a value under another name or in another place may have been
// meant for this field. It tells `terms:` with dates in it from `terms:` with clauses.
func (k knownField) couldHold(value any) bool {
	o, isMap := value.(jsonv.Object)
	switch k.holds {
	case theTerm:
		return slices.ContainsFunc(o, func(m jsonv.Member) bool {
			key := record.Skeleton(m.Key)
			near := func(known string) bool { return likenessOf(key, record.Skeleton(known)) != unlike }
			return near("startDate") || near("endDate")
		})
	case theAmended:
		id, _ := value.(string)
		return record.ValidID(id) || isMap && o.Value("id") != nil
	default:
		return true
	}
}

// A lookout watches for near misses of one known field.
type lookout struct {
	knownField
	skeleton, pathSkeleton string // of "nextDate", and of "review.nextDate"
	missing                bool
}

// A suspect is a field of the terms that may be a near miss.
type suspect struct {
	*record.Field
	section, key, skeleton string
}

// nearMisses looks at every key at the top of the terms and in their sections.
func (in *inspection) nearMisses() {
	lookouts := make([]lookout, len(knownFields))
	for i, k := range knownFields {
		section := sectionOf(in.terms.tree, k.section)
		missing := unset(section.Value(k.key)) && !slices.Contains(listSections, k.section)
		lookouts[i] = lookout{k, record.Skeleton(k.key), record.Skeleton(k.String()), missing}
	}
	in.nearMissesIn(in.top, atTop, lookouts)
	for _, section := range mapSections {
		in.nearMissesIn(in.top.Key(section), section, lookouts)
	}
	for _, section := range listSections {
		if _, isList := in.terms.tree.Value(section).([]any); isList {
			in.nearMissesInItems(section, slices.Clone(lookouts))
		}
	}
}

// nearMissesInItems works out for each item of a list which of its own fields are missing.
func (in *inspection) nearMissesInItems(section string, lookouts []lookout) {
	for _, item := range in.top.Key(section).Items() {
		o, _ := item.Value().(jsonv.Object)
		for i := range lookouts {
			if known := &lookouts[i]; known.section == section {
				known.missing = unset(o.Value(known.key))
			}
		}
		in.nearMissesIn(item, section, lookouts)
	}
}

func (in *inspection) nearMissesIn(parent *record.Field, section string, lookouts []lookout) {
	for key, field := range parent.Members() {
		s := suspect{field, section, key, record.Skeleton(key)}
		for _, known := range lookouts {
			switch {
			case known.section == section && key != known.key:
				in.misspelled(s, known)
			case known.section != section && known.missing:
				in.misplaced(s, known)
			}
		}
		in.swallowed(field, lookouts)
	}
}

// misspelled notes a field that is where a known one belongs, under a name like its own.
// A typo counts only if the known field is missing, so `reviews` may stand beside `review`.
func (in *inspection) misspelled(s suspect, known lookout) {
	like := likenessOf(s.skeleton, known.skeleton)
	// In a review or a term, a date under any other name is likely meant for the one that we act on.
	actedOn := known.key == "nextDate" || known.key == "endDate"
	strayDate := actedOn && known.missing && !s.isKnown() && !s.looksBack() && s.holdsDate()
	switch {
	case like == alike, like == oneTypo && known.missing && known.couldHold(s.Value()):
		in.fault(s.Field, s.notReadAs(known), "write "+known.key+orRename)
	case known.missing && (s.isSynonymOf(known) || strayDate):
		in.doubt(s.Field, s.notReadAs(known))
	}
}

// misplaced notes a field that has the name of a missing one, in another place. An item of
// a list may well have dates or a project of its own, so there it is at most a doubt.
func (in *inspection) misplaced(s suspect, known lookout) {
	named := s.skeleton == known.skeleton || s.skeleton == known.pathSkeleton
	// A short word such as "date" or "to" says too little, outside the section where it belongs.
	telling := s.section == atTop && len(s.key) > len("until") && known.holds == aDate
	switch {
	case telling && s.isSynonymOf(known) && s.holdsDate():
		in.doubt(s.Field, s.notReadAs(known))
	case !named || !known.couldHold(s.Value()):
	case !slices.Contains(listSections, s.section):
		in.fault(s.Field, s.notReadAs(known), known.howToPlace()+orRename)
	case known.section == atTop:
		in.doubt(s.Field, s.notReadAs(known))
	}
}

func (s suspect) isSynonymOf(known lookout) bool {
	return slices.ContainsFunc(known.synonyms, func(word string) bool { return record.Skeleton(word) == s.skeleton })
}

func (s suspect) isKnown() bool {
	return slices.ContainsFunc(knownFields, func(k knownField) bool { return k.section == s.section && k.key == s.key })
}

// looksBack reports whether the key speaks of the past, as `lastDate` does.
func (s suspect) looksBack() bool {
	key := strings.ToLower(s.key)
	return strings.HasPrefix(key, "last") || strings.HasPrefix(key, "prev")
}

func (s suspect) holdsDate() bool {
	text, _ := s.Value().(string)
	_, err := readDate(text)
	return err == nil
}

// swallowed notes a block of text whose last line is a missing field that was indented too far.
func (in *inspection) swallowed(f *record.Field, lookouts []lookout) {
	text, _ := f.Value().(string)
	words := strings.Fields(text[max(0, len(text)-limits.Phrase):])
	if len(words) < 3 {
		return
	}
	key, hasColon := strings.CutSuffix(words[len(words)-2], ":")
	for _, known := range lookouts {
		holdsOneWord := known.holds == aDate || known.holds == anExitTarget
		if hasColon && key == known.key && known.missing && holdsOneWord {
			in.fault(f, "has "+key+" at the end of its text, where flyway does not read it", known.howToPlace())
		}
	}
}

const orRename = ", or give it another name if it is a field of your own"

func (k knownField) howToPlace() string {
	if k.section == atTop {
		return fmt.Sprintf("write %s at the start of a line, with no indent", k.key)
	}
	return fmt.Sprintf("write %s below %q, indented with ordinary spaces", k.key, k.section+":")
}

// notReadAs says that the field is not the known one, and names a character that may not show.
func (s suspect) notReadAs(known lookout) string {
	for _, r := range s.key {
		if r > unicode.MaxASCII {
			return fmt.Sprintf("has the character %U, so flyway does not read it as %s", r, known)
		}
	}
	return fmt.Sprintf("is not read as %s, which it may be meant for", known)
}
