package agreement

import (
	"fmt"
	"iter"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/murmurations-ai/flyway-go/internal/limits"
	"github.com/murmurations-ai/flyway-go/internal/record"
	"github.com/murmurations-ai/flyway-go/internal/seqdiff"
)

// This file decides which characters the eye would miss, and spells them out.

// A spelling is one line of safe text.
type spelling struct {
	strings.Builder
	found []rune // the first few characters that were spelled out for being hard to see
}

// contrast spells two texts so that their differences can be seen.
func contrast(before, after string) (a, b *spelling) {
	a, b = &spelling{}, &spelling{}
	if before == "" || after == "" {
		a.writeDifferent(before, true, true)
		b.writeDifferent(after, true, true)
		return a, b
	}
	same := func(text string) {
		a.writeSame(text)
		b.writeSame(text)
	}
	// The whole is judged too, since the gaps need not set a word against its imitation.
	allAlike := mayLookAlike(outline(before), outline(after))
	wordsA, wordsB := slices.Collect(wordsOf(before)), slices.Collect(wordsOf(after))
	done := 0
	for _, gap := range seqdiff.Gaps(wordsA, wordsB) {
		same(strings.Join(wordsA[done:gap.StartA], ""))
		done = gap.EndA
		x, y := strings.Join(wordsA[gap.StartA:gap.EndA], ""), strings.Join(wordsB[gap.StartB:gap.EndB], "")
		alike := allAlike || mayLookAlike(outline(x), outline(y))
		var head, tail string
		if alike || len(x) > limits.ShownRun {
			head, x, y, tail = cutSameEnds(x, y)
		}
		same(head)
		if alike {
			hard := tellsApart(x + y)
			a.write(x, hard)
			b.write(y, hard)
		} else {
			a.writeDifferent(x, gap.StartA == 0, gap.EndA == len(wordsA) && tail == "")
			b.writeDifferent(y, gap.StartB == 0, gap.EndB == len(wordsB) && tail == "")
		}
		same(tail)
	}
	same(strings.Join(wordsA[done:], ""))
	return a, b
}

// wordsOf cuts text into words, runs of spaces, and single other characters. Marks and
// invisible characters stay with what they follow.
func wordsOf(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		start, inWord, inSpace := 0, false, false
		for i, r := range text {
			space := unicode.IsSpace(r)
			if !space && (unicode.IsMark(r) || isUnseen(r)) {
				continue
			}
			// Chinese has no spaces, so each of its characters counts as a word.
			word := unicode.IsDigit(r) || unicode.IsLetter(r) && !unicode.Is(unicode.Han, r)
			if continues := word && inWord || space && inSpace; !continues && i > 0 {
				if !yield(text[start:i]) {
					return
				}
				start = i
			}
			inWord, inSpace = word, space
		}
		yield(text[start:])
	}
}

// cutSameEnds takes from two texts the characters that both start with and end with.
func cutSameEnds(a, b string) (head, restA, restB, tail string) {
	x, y := []rune(a), []rune(b)
	most, start, end := min(len(x), len(y)), 0, 0
	for start < most && x[start] == y[start] {
		start++
	}
	for start+end < most && x[len(x)-1-end] == y[len(y)-1-end] {
		end++
	}
	return string(x[:start]), string(x[start : len(x)-end]), string(y[start : len(y)-end]), string(x[len(x)-end:])
}

// write adds text, and spells out each character that is hard to see or unsafe to print.
// Our own bracket counts as unsafe, so that nobody can fake a spelling.
func (s *spelling) write(text string, hard func(rune) bool) {
	for _, r := range text {
		isHard := hard(r)
		if isHard && len(s.found) < limits.NotedCharacters && !slices.Contains(s.found, r) {
			s.found = append(s.found, r)
		}
		switch {
		case r == '\n':
			s.WriteString("⟨new line⟩")
		case isHard || r == '⟨' || !unicode.IsGraphic(r) && !isJoiner(r):
			fmt.Fprintf(s, "⟨%U⟩", r)
		default:
			s.WriteRune(r)
		}
	}
}

// writeSame adds text that both sides have.
func (s *spelling) writeSame(text string) {
	never := func(rune) bool { return false }
	if utf8.RuneCountInString(text) > limits.ShownRun {
		all := []rune(text)
		s.write(string(all[:limits.ShownContext]), never)
		s.WriteString("⟨…⟩")
		text = string(all[len(all)-limits.ShownContext:])
	}
	s.write(text, never)
}

// writeDifferent adds text that is plainly unlike the other side's, and spells out what may
// hide in it. An indent is no such thing, and nor is a joiner in a script that needs one.
func (s *spelling) writeDifferent(text string, startsLine, endsLine bool) {
	var previous rune
	inIndent, left := startsLine, len(text)
	for word := range wordsOf(text) {
		stray := strayLetters(word)
		s.write(word, func(r rune) (hard bool) {
			left -= utf8.RuneLen(r)
			switch {
			case r == ' ':
				hard = previous == ' ' && !inIndent || left == 0 && endsLine
			case isJoiner(r):
				endsEmoji := previous == '\ufe0f' && r == '\u200d'
				hard = previous < unicode.MaxLatin1 || isUnseen(previous) && !endsEmoji
			default:
				hard = r != '\n' && isUnseen(r) || stray(r)
			}
			inIndent, previous = r == '\n' || r == ' ' && inIndent, r
			return hard
		})
	}
}

// isUnseen reports whether r shows as nothing, or as a space without being the usual one.
func isUnseen(r rune) bool {
	return !unicode.IsPrint(r) || r > unicode.MaxLatin1 && record.Invisible(r)
}

// isJoiner reports whether r is one of the invisible characters that Persian, the scripts
// of India and emoji are written with.
func isJoiner(r rune) bool { return r == '\u200c' || r == '\u200d' || r == '\ufe0f' }

// strayLetters picks out the rarer sort of letter in a word that mixes Latin with another
// alphabet that has capitals, such as Cyrillic or Greek.
func strayLetters(word string) func(rune) bool {
	var latin, other int
	for _, r := range word {
		if isLatinLetter(r) {
			latin++
		} else if isOtherCasedLetter(r) {
			other++
		}
	}
	switch {
	case latin == 0 || other == 0:
		return func(rune) bool { return false }
	case latin < other:
		return isLatinLetter
	default:
		return isOtherCasedLetter
	}
}

func isLatinLetter(r rune) bool { return unicode.Is(unicode.Latin, r) }

func isOtherCasedLetter(r rune) bool {
	return (unicode.IsLower(r) || unicode.IsUpper(r)) && !isLatinLetter(r)
}

// outline reduces text to what the eye surely takes in. It has one way to write each letter,
// single spaces between words, and no invisible characters or marks that fit no letter.
func outline(text string) []rune {
	// A ligature may stand for a whole sentence. A long one stays as it is, to bound the work.
	const longestDecomposition = 6
	text = norm.NFC.String(text)
	seen, afterSpace := make([]rune, 0, len(text)), false
	for i, r := range text {
		if unicode.IsSpace(r) {
			afterSpace = true
			continue
		}
		if isUnseen(r) || r > unicode.MaxLatin1 && unicode.Is(unicode.Inherited, r) {
			continue
		}
		if afterSpace && len(seen) > 0 {
			seen = append(seen, ' ')
		}
		afterSpace = false
		parts := norm.NFKD.PropertiesString(text[i:]).Decomposition()
		if 0 < len(parts) && len(parts) <= longestDecomposition {
			seen = append(seen, []rune(string(parts))...)
		} else {
			seen = append(seen, r)
		}
	}
	return seen
}

func outlines(texts []string) (all [][]rune) {
	for _, text := range texts {
		all = append(all, outline(text))
	}
	return all
}

// mayLookAlike reports whether one outline could pass for another.
//
// It has no table of look-alikes, which would never be complete. An alphabet lies within one
// block of 128 code points, and its letters are made to be told apart. So a character is taken
// to imitate any character from another block. That errs on the side of spelling out.
func mayLookAlike(a, b []rune) bool {
	return slices.EqualFunc(a, b, func(x, y rune) bool {
		switch {
		case x == y || x == ' ' || y == ' ':
			return x == y
		case max(x, y) <= unicode.MaxASCII:
			both := func(set string) bool { return strings.ContainsRune(set, x) && strings.ContainsRune(set, y) }
			return both("0O") || both("1Il|")
		case unicode.IsPunct(x) && unicode.IsPunct(y):
			return true
		default:
			inOneSet := func(set *unicode.RangeTable) bool { return unicode.Is(set, x) && unicode.Is(set, y) }
			return x/128 != y/128 && !slices.ContainsFunc(setsOfManyBlocks, inOneSet)
		}
	})
}

// setsOfManyBlocks are too large or scattered for one block, but are told apart as an
// alphabet's letters are: Chinese, Korean, currency signs and emoji.
var setsOfManyBlocks = []*unicode.RangeTable{unicode.Han, unicode.Hangul, unicode.Sc, unicode.So}

// tellsApart picks the characters to spell out in two texts that may look alike, given both.
// ASCII stays as it is, unless the likeness lies within ASCII.
func tellsApart(both string) func(rune) bool {
	notPlain := func(r rune) bool { return r <= ' ' || r > '~' }
	if strings.ContainsFunc(both, notPlain) {
		return notPlain
	}
	return func(r rune) bool { return strings.ContainsRune("OIl|", r) }
}
