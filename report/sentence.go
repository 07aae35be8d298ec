package report

import (
	"regexp"
	"strings"
)

// A sentence is one that the library wrote, with others' words set apart in it. The page
// isolates those, so that right-to-left writing cannot reorder the words around them.
type sentence []phrase

// A phrase has exactly one of its fields set.
type phrase struct {
	Text, Quoted string
	Party        *party
}

// quoted matches text in double quotes, within which a backslash escapes.
var quoted = regexp.MustCompile(`"(?:[^"\\]|\\.)*"?`)

// isolateQuotes sets apart what a text has in quotes.
func isolateQuotes(text string) (s sentence) {
	done := 0
	for _, at := range quoted.FindAllStringIndex(text, -1) {
		s = append(s, phrase{Text: text[done:at[0]]}, phrase{Quoted: text[at[0]:at[1]]})
		done = at[1]
	}
	return append(s, phrase{Text: text[done:]})
}

// nameParties puts a party in place of each word of a text that is its DID.
func (ps *parties) nameParties(text string) (s sentence) {
	for word := range strings.SplitAfterSeq(text, " ") {
		bare := strings.TrimRight(word, ", ")
		if p := ps.find(bare); p != nil {
			s = append(s, phrase{Party: p})
			word = word[len(bare):]
		}
		if word != "" {
			s = append(s, phrase{Text: word})
		}
	}
	return s
}
