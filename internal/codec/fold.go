package codec

import (
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// width counts UTF-16 units, as JavaScript does.
func width(s string) int {
	if printableASCII(s) {
		return len(s)
	}
	n := 0
	for _, r := range s {
		n += utf16.RuneLen(r)
	}
	return n
}

// A ruler measures a line in UTF-16 units, and cuts rows from it, left to right.
type ruler struct {
	units string // a byte for each unit, which is the character itself if that is ASCII
	rest  string // the line from the unit at on
	at    int
}

// In a ruler, these bytes stand for the first and the second UTF-16 unit of a
// character that is not ASCII.
const firstUnit, secondUnit = 0x80, 0x81

func newRuler(line string) ruler {
	if printableASCII(line) {
		return ruler{units: line, rest: line}
	}
	units := make([]byte, 0, len(line))
	for _, r := range line {
		units = append(units, byte(min(r, firstUnit)))
		if utf16.RuneLen(r) == 2 {
			units = append(units, secondUnit)
		}
	}
	return ruler{units: string(units), rest: line}
}

// cut returns the text from the end of the last cut up to the unit end.
func (r *ruler) cut(end int) string {
	n := end - r.at
	if len(r.rest) != len(r.units)-r.at { // some units are longer than a byte
		for n = 0; r.at < end; {
			c, size := utf8.DecodeRuneInString(r.rest[n:])
			n += size
			r.at += utf16.RuneLen(c)
		}
	}
	row := r.rest[:n]
	r.rest, r.at = r.rest[n:], end
	return row
}

// wrap breaks a line into rows at lone spaces, which a reader puts back. The
// first row has room for first units and the others for rest. A word too long
// for its row overflows, or between double quotes is cut with a backslash.
// fits is false if a word overflowed, or a cut would have halved a character.
func wrap(line string, first, rest int, doubleQuoted bool) (rows []string, fits bool) {
	r := newRuler(line)
	units := r.units
	searched := 0
	rows = make([]string, 0, 2+len(units)/rest)
	fits = true
	for edge := first; edge < len(units); edge = max(r.at+rest, edge+1) {
		gap := lastGap(units, searched, edge)
		switch {
		case gap > 0:
			rows = append(rows, r.cut(gap))
			r.cut(gap + 1)
		case doubleQuoted:
			cut := cutNear(units, r.at, edge)
			if units[cut] == secondUnit || cut <= r.at {
				return nil, false
			}
			rows = append(rows, r.cut(cut)+`\`)
			edge = max(edge, cut+1)
		default:
			fits = false
		}
		searched = edge
	}
	return append(rows, r.rest), fits
}

// lastGap finds the last lone space in (after, upto]; 0 if there is none.
func lastGap(units string, after, upto int) int {
	for i := min(upto, len(units)-2); i > after; i-- {
		if units[i] == ' ' && units[i-1] != ' ' && units[i+1] != ' ' {
			return i
		}
	}
	return 0
}

// cutNear picks where the next row begins: early enough to leave room for the
// backslash, but not inside an escape, nor at a space, which would be lost.
func cutNear(units string, start, edge int) int {
	cut := start
	for cut < edge {
		size := 1
		if units[cut] == '\\' {
			size = 2
		}
		if cut+size >= edge && (cut+size > edge || units[edge] != '\\') {
			break
		}
		cut += size
	}
	for units[cut] == ' ' {
		cut++
	}
	return cut
}

// folding says what becomes of text that is too wide for a literal block.
type folding int

const (
	foldable    folding = iota
	unbreakable         // a word is too long, so the block stays literal
	fragile             // npm's folding changes this text, so there is no layout to match
)

// foldBlock returns the rows of a ">" block for body, not yet indented.
func foldBlock(body string, indent int) (string, folding) {
	room := columns - indent
	if room < narrowest {
		return "", fragile
	}
	if !strings.Contains(body, "\n") && width(body) == room+1 {
		return body, foldable
	}
	// After text that opens with a code block, the next row is narrower.
	opening := strings.HasPrefix(body, strings.Repeat(" ", indent+1))
	outcome := foldable
	var out []byte
	var above string           // the last line that was not empty
	var spacesAfterIndent bool // above is only spaces, and follows an indented line
	for line := range strings.SplitSeq(body, "\n") {
		switch {
		case line == "":
			opening = false
			out = append(out, '\n')
			continue
		case line[0] == ' ':
			// A reader keeps the breaks in and around an indented line.
			if len(out) == 0 && !opening && width(line) > room {
				if _, fits := wrap(line, room, room, false); !fits {
					return "", unbreakable
				}
				outcome = fragile
			}
			spacesAfterIndent = strings.HasPrefix(above, " ") && strings.Trim(line, " ") == ""
			out = append(append(out, line...), '\n')
		default:
			if spacesAfterIndent {
				outcome = fragile
			}
			if above != "" && above[0] != ' ' {
				out = append(out, '\n') // a lone break would read back as a space
			}
			first := room
			if opening {
				first, opening = room-indent, false
			}
			rows, fits := wrap(line, first, room, false)
			if !fits {
				return "", unbreakable
			}
			for _, row := range rows {
				out = append(append(out, row...), '\n')
			}
		}
		above = line
	}
	return string(out[:len(out)-1]), outcome
}
