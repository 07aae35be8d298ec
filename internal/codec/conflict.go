package codec

import (
	"bytes"
	"regexp"
)

// ConflictMarker matches a line with which git marks a conflict in a merge.
var ConflictMarker = regexp.MustCompile(`^(<{7}|\|{7}|={7}|>{7})`)

// Sides returns a file as it is if each conflict goes to us, and if each goes to them.
func Sides(data []byte) (ours, theirs []byte) {
	section := byte('>')
	for line := range bytes.Lines(data) {
		// Outside a conflict, only an opening marker is one.
		if ConflictMarker.Match(line) && (section != '>' || line[0] == '<') {
			section = line[0]
			continue
		}
		if section == '>' || section == '<' {
			ours = append(ours, line...)
		}
		if section == '>' || section == '=' {
			theirs = append(theirs, line...)
		}
	}
	return ours, theirs
}
