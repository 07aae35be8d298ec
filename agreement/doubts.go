package agreement

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/murmurations-ai/flyway-go/internal/jsonv"
	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/record"
)

// This file finds where terms say something that flyway will not act on.

// Doubts returns a sentence for each place where the terms seem to say something that flyway
// will not act on, such as a misspelled nextDate or a cadence that brings no reminder. Show them
// to whoever is about to sign. Most of these are refused in our own terms, but never in a peer's.
// There are at most ten, and a peer's text in them is quoted.
func (t *Terms) Doubts() []string {
	t.doubts.once.Do(func() {
		if t.tree == nil {
			return // the zero value
		}
		in := inspect(record.Read(t.tree, nil))
		in.reminders()
		all := slices.Concat(in.faults, in.doubts)
		for _, f := range all[:min(len(all), limits.Doubts)] {
			t.doubts.sentences = append(t.doubts.sentences, f.sentence())
		}
	})
	return slices.Clone(t.doubts.sentences)
}

type lazyDoubts struct {
	once      sync.Once
	sentences []string
}

// A finding is something wrong with a field. Its problem reads on from the field's name.
type finding struct {
	field           *record.Field
	problem, remedy string
}

func (f finding) sentence() string {
	text := f.field.Name() + " " + f.problem
	if len(text) >= limits.Doubt {
		return strings.ToValidUTF8(text[:limits.Doubt-len("...")], "") + "..."
	}
	return text + "."
}

// An inspection collects what is wrong with terms of any shape.
type inspection struct {
	top    *record.Field
	terms  *Terms    // for its accessors
	faults []finding // refused in terms that we propose
	doubts []finding // allowed in any terms
}

func inspect(top *record.Field) *inspection {
	in := &inspection{top: top, terms: &Terms{tree: top.Object()}}
	in.placeholders()
	in.nearMisses()
	for _, known := range knownFields {
		if !unset(sectionOf(in.terms.tree, known.section).Value(known.key)) {
			in.content(known)
		}
	}
	in.termOrder()
	return in
}

// fault and doubt keep no more findings than can be shown, since a peer can send very many.
func (in *inspection) fault(f *record.Field, problem, remedy string) {
	if len(in.faults) < limits.Doubts {
		in.faults = append(in.faults, finding{f, problem, remedy})
	}
}

func (in *inspection) doubt(f *record.Field, problem string) {
	if len(in.doubts) < limits.Doubts {
		in.doubts = append(in.doubts, finding{field: f, problem: problem})
	}
}

// refuse notes the first fault as the document's mistake.
func (in *inspection) refuse() {
	if len(in.faults) > 0 {
		first := in.faults[0]
		first.field.FailAtKey("%s: %s", first.problem, first.remedy)
	}
}

// content checks that a known field, which is set, holds what flyway can act on.
func (in *inspection) content(known knownField) {
	f := in.top
	if known.section != atTop {
		f = f.Key(known.section)
	}
	f = f.Key(known.key)
	switch known.holds {
	case aDate:
		in.date(f)
	case anExitTarget:
		in.exitTarget(f)
	case theTerm:
		if _, isMap := f.Value().(jsonv.Object); !isMap {
			in.fault(f, "must be a map with a startDate or an endDate, not "+f.Found(),
				`write it as "term: {endDate: 2028-03-25}"`)
		}
	case theAmended:
		if _, ok := in.terms.Amends(); !ok {
			in.fault(f, "does not name an agreement by just its id and digest, so these terms would replace none",
				"remove it, since it is filled in when you propose terms as an amendment"+orRename)
		}
	}
}

func (in *inspection) date(f *record.Field) {
	const remedy = "write it as year-month-day, such as 2028-03-25"
	text, isText := f.Value().(string)
	if !isText {
		in.fault(f, "must be a date, not "+f.Found(), remedy)
		return
	}
	switch _, err := readDate(text); {
	case err == nil:
	case errors.Is(err, errWords):
		in.doubt(f, fmt.Sprintf("is %s, which is no date that flyway can act on, such as 2028-03-25", f.Found()))
	case errors.Is(err, errNoSuchDay):
		in.fault(f, "must be a date that exists, not "+f.Found(), remedy)
	default:
		in.fault(f, fmt.Sprintf("is %s, which flyway cannot read as a date, because %v", f.Found(), err), remedy)
	}
}

// exitTarget checks the id of a project or syndicate, which an exit has to match exactly.
func (in *inspection) exitTarget(f *record.Field) {
	const remedy = "write one plain name, such as build-farm"
	switch id := f.Value().(type) {
	case float64:
	case string:
		first, _ := utf8.DecodeRuneInString(id)
		unseen := id != strings.TrimSpace(id) || strings.ContainsFunc(id, isUnseen)
		if unseen || unicode.In(first, unicode.Pi, unicode.Pf) {
			in.fault(f, fmt.Sprintf("is %+.160q, which has curly quotes, a stray space or an invisible character, "+
				"so an exit would not match it", id), remedy)
		}
		if strings.ContainsAny(id, ",;") {
			in.doubt(f, fmt.Sprintf("is %s, which is read as one name, and not as several", f.Found()))
		}
		if left, ok := strings.CutPrefix(id, "agreement:"); ok && record.ValidID(left) {
			in.fault(f, fmt.Sprintf("is %s, which is how an exit names an agreement", f.Found()), remedy)
		}
	default:
		in.fault(f, fmt.Sprintf("must be a name that an exit can give, not %s", f.Found()), remedy)
	}
}

func (in *inspection) termOrder() {
	term := sectionOf(in.terms.tree, "term")
	start, startErr := readDate(term.Text("startDate"))
	end, endErr := readDate(term.Text("endDate"))
	if startErr != nil || endErr != nil {
		return
	}
	if begins, _, _ := record.DateSpan(start); hasPassed(end, begins) {
		in.fault(in.top.Key("term").Key("endDate"),
			fmt.Sprintf("is %s, so the term ends before its startDate, %s", end, start), "correct one of the two")
	}
}

// reminders notes that the agenda will bring up no review, or only one.
func (in *inspection) reminders() {
	review := in.terms.Review()
	_, nextErr := readDate(review.NextDate)
	_, createdErr := readDate(in.terms.tree.Text("createdAt"))
	// Our own terms get their createdAt when they are proposed.
	dated := createdErr == nil || in.terms.tree.Value("createdAt") == nil
	readable := readCadence(review.Cadence) != cadence{}
	unread := fmt.Sprintf("has the cadence %s, which is not one that flyway reads (such as weekly, quarterly "+
		"or every 6 months, up to yearly)", record.Quote(review.Cadence))

	var problem string
	switch {
	case !readable && nextErr == nil:
		problem = unread + ", so there will be one reminder only, for its nextDate"
	case !readable:
		problem = unread + ", and no date as its nextDate, so there will be no reminder"
	case nextErr != nil && !dated:
		problem = "has no date as its nextDate, and createdAt is no date to count from, so there will be no reminder"
	default:
		return
	}
	in.doubt(in.top.Key("review"), problem)
}
